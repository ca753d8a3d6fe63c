"""Output that appears whole or not at all, and never at the cost of someone else's file.

Each job (`run`, `explain`, ...) lists what it wrote in `.ctibp/<job>.json`, and replaces only that.
"""

import json
import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from ctibp.errors import InputError
from ctibp.store import access, log, switch
from ctibp.store.lock import locked
from ctibp.store.switch import STATE, digest, is_plain_file

# It names no patient and is made to be passed on, so a user may open it to more readers than the data have.
SHAREABLE = "report.html"
PIPELINE_SUFFIXES = (".yaml", ".yml")


@contextmanager
def publish(folder: Path, job: str, *, inputs: Iterable[Path]) -> Iterator[Path]:
    """Lock `folder` and yield an empty staging folder, whose files replace the job's earlier ones."""
    with hold(Path(folder), inputs=inputs) as held, held.stage(job) as staging:
        yield staging


@contextmanager
def hold(folder: Path, *, inputs: Iterable[Path]) -> Iterator["Folder"]:
    """Lock `folder`, keep its log, and put right whatever a killed run left.

    `inputs` are the files and the runs' folders that the command reads. None of them is replaced or removed, and
    no output is open to more users than they are.
    """
    held = Folder(folder, inputs)
    held.inputs.spare(folder / log.NAME)
    with locked(folder / STATE, folder), log.logging_to(folder):
        switch.finish(folder)
        yield held


class Inputs:
    """What a command reads. A run's folder stands for the patients that it stores."""

    def __init__(self, paths: Iterable[Path]) -> None:
        self.files = [file for path in paths for file in (_stored_patients(path) if path.is_dir() else [path])]
        self.data = [file for file in self.files if file.suffix.lower() not in PIPELINE_SUFFIXES]

    def spare(self, output: Path) -> None:
        """Refuse an output that is an input, under any of its names."""
        if output.exists() and any(file.exists() and file.samefile(output) for file in self.files):
            raise InputError(
                f"{output} is in the way: this command reads it, and would replace or remove it. "
                "Choose another --out, or read from a copy."
            )


def _stored_patients(run: Path) -> list[Path]:
    return [run / "patients.csv", *(run / "trial").glob("*")]


class Folder:
    """An output folder. Only the holder of its lock may change it."""

    def __init__(self, path: Path, inputs: Iterable[Path] = ()) -> None:
        self.path = path
        self.inputs = Inputs(inputs)

    def files(self, job: str) -> dict[str, str]:
        """The digest of each file that the job wrote."""
        return self._manifest(job).get("files", {})

    def is_current(self, job: str, key: str) -> bool:
        """Whether the job's files were made under this key, and are all still as written."""
        return self._manifest(job).get("key") == key and all(
            is_plain_file(self.path / name) and digest(self.path / name) == written
            for name, written in self.files(job).items()
        )

    def claim(self, job: str, names: Iterable[str]) -> None:
        """Refuse if writing these files would cost an input, or a file that the job did not write."""
        ours = self.files(job)
        taken = {obstacle for name in names if (obstacle := self._obstacle(name, name in ours))}
        if taken:
            raise InputError(*(_not_ours(path) for path in sorted(taken)))
        self._check_replaceable(ours)

    def restrict(self, job: str) -> None:
        """Close the job's files to whoever has been shut out of the inputs since they were written."""
        for name in self.files(job).keys() - {SHAREABLE}:
            access.restrict(self.path / name, self.inputs.data)

    @contextmanager
    def stage(self, job: str, key: str = "", outdates: Iterable[str] = ()) -> Iterator[Path]:
        """Yield a folder to write the job's files in. Those of the jobs that it `outdates` are removed."""
        staging = self.path / switch.NEW
        staging.mkdir(parents=True)
        try:
            self._check_replaceable(self.files(job))
            access.restrict(self.path / switch.WORK, self.inputs.data, regroup=True)
            yield staging
            switch.begin(self.path, self._plan(job, key, outdates))
        finally:
            switch.finish(self.path)

    def _plan(self, job: str, key: str, outdates: Iterable[str]) -> dict[str, list[str]]:
        staging = self.path / switch.NEW
        paths = sorted(path for path in staging.rglob("*") if path.is_file())
        new = {path.relative_to(staging).as_posix(): digest(path) for path in paths}
        self.claim(job, new)
        for name in new:
            switch.flush(staging / name)
            _set_access(staging / name, self.path / name, self.inputs)
            if not (self.path / name).exists():  # a new question's patients.csv is as closed as the first one's
                access.restrict(staging / name, [self.path / Path(name).name])
        manifest = _manifest_name(job)
        switch.write_json(staging / manifest, {"key": key, "files": new}, self.path / switch.WORK / "scratch")
        new[manifest] = digest(staging / manifest)
        old = {name: written for each in (job, *outdates) for name, written in self._removable(each).items()}
        self._check_replaceable(old)
        return {name: [old.get(name, ""), new.get(name, "")] for name in old | new}

    def _check_replaceable(self, names: Iterable[str]) -> None:
        for name in names:
            self.inputs.spare(self.path / name)
            switch.check_closed(self.path / name)

    def _removable(self, job: str) -> dict[str, str]:
        manifest = _manifest_name(job)
        if not (self.path / manifest).exists():
            return {}
        files = self.files(job) | {manifest: digest(self.path / manifest)}
        return {name: written for name, written in files.items() if not self._obstacle(name, ours=True)}

    def _obstacle(self, name: str, ours: bool) -> Path | None:
        for parent in Path(name).parents[:-1]:
            path = self.path / parent
            if parent.name == ".." or path.is_symlink() or path.is_file():
                return path
        path = self.path / name
        return path if os.path.lexists(path) and not (ours and is_plain_file(path)) else None

    def _manifest(self, job: str) -> dict:
        return _read_record(self.path / _manifest_name(job))


@contextmanager
def publish_file(path: Path, *, inputs: Iterable[Path]) -> Iterator[Path]:
    """Yield a staging path whose file replaces `path`, if that is absent or just as we last wrote it.

    `inputs` are as for `hold`.
    """
    if not path.name:
        raise InputError(f"{path} is a folder. Give --out the name of a file.")
    read = Inputs(inputs)
    read.spare(path)
    state = path.parent / STATE / "files" / path.name
    record, staging = state / "written.json", state / "work" / path.name
    if not state.exists():
        _own_digest(path, record)  # refuse before leaving anything beside someone else's file
    with locked(state, path):
        _own_digest(path, record)
        switch.check_closed(path)
        with _private_folder(staging.parent, read):
            yield staging
            switch.flush(staging)
            # A kill before the rename leaves the old file, so both digests count as ours.
            digests = [_own_digest(path, record), digest(staging)]
            switch.write_json(record, {"digests": digests}, state / "scratch")
            _set_access(staging, path, read)
            with switch.replacing(path):
                staging.replace(path)


@contextmanager
def _private_folder(path: Path, inputs: Inputs) -> Iterator[None]:
    shutil.rmtree(path, ignore_errors=True)  # what a killed command left
    path.mkdir()
    try:
        access.restrict(path, inputs.data, regroup=True)
        yield
    finally:
        shutil.rmtree(path)


def _set_access(staged: Path, destination: Path, inputs: Inputs) -> None:
    is_new = not destination.exists()
    access.inherit(staged, destination)
    if is_new or destination.name != SHAREABLE:
        access.restrict(staged, inputs.data, regroup=is_new)


def _own_digest(path: Path, record: Path) -> str:
    if not os.path.lexists(path):
        return ""
    if is_plain_file(path) and (found := digest(path)) in _read_record(record).get("digests", ()):
        return found
    raise InputError(_not_ours(path))


def _manifest_name(job: str) -> str:
    return (STATE / f"{job}.json").as_posix()


def _read_record(path: Path) -> dict:
    """A lost or damaged record owns nothing, which errs towards keeping files."""
    try:
        return dict(json.loads(path.read_text(encoding="utf-8")))
    except (FileNotFoundError, NotADirectoryError, ValueError, TypeError):
        return {}


def _not_ours(path: Path) -> str:
    return f"{path} is in the way, and is not as this command wrote it. Move it, or choose another --out."
