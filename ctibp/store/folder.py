"""Output that appears whole or not at all, and never at the cost of someone else's file.

Each job (`run`, `explain`, ...) lists what it wrote in `.ctibp/<job>.json`, and replaces only that.
"""

import json
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from ctibp.errors import BusyError, InputError
from ctibp.store import switch
from ctibp.store.switch import STATE, digest, is_plain_file


@contextmanager
def publish(folder: Path, job: str = "results") -> Iterator[Path]:
    """Lock `folder` and yield an empty staging folder, whose files replace the job's earlier ones."""
    with hold(Path(folder)) as held, held.stage(job) as staging:
        yield staging


@contextmanager
def hold(folder: Path) -> Iterator["Folder"]:
    """Lock `folder`, and put right whatever a killed run left."""
    with _lock(folder / STATE / "lock", folder):
        switch.finish(folder)
        yield Folder(folder)


class Folder:
    """An output folder whose lock we hold."""

    def __init__(self, path: Path) -> None:
        self.path = path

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
        """Refuse if writing these files would cost one that the job did not write."""
        ours = self.files(job)
        taken = {obstacle for name in names if (obstacle := self._obstacle(name, name in ours))}
        if taken:
            raise InputError(*(_not_ours(path) for path in sorted(taken)))

    @contextmanager
    def stage(self, job: str, key: str = "", outdates: Iterable[str] = ()) -> Iterator[Path]:
        """Yield a folder to write the job's files in. Those of the jobs that it `outdates` are removed."""
        staging = self.path / switch.NEW
        staging.mkdir(parents=True)
        try:
            yield staging
            switch.begin(self.path, self._plan(job, key, outdates))
        finally:
            switch.finish(self.path)

    def _plan(self, job: str, key: str, outdates: Iterable[str]) -> dict[str, list[str]]:
        staging = self.path / switch.NEW
        paths = sorted(path for path in staging.rglob("*") if path.is_file())
        new = {path.relative_to(staging).as_posix(): digest(path) for path in paths}
        self.claim(job, new)
        for path in paths:
            switch.flush(path)
        manifest = _manifest_name(job)
        switch.write_json(staging / manifest, {"key": key, "files": new}, self.path / switch.WORK / "scratch")
        new[manifest] = digest(staging / manifest)
        old = {name: written for each in (job, *outdates) for name, written in self._removable(each).items()}
        return {name: [old.get(name, ""), new.get(name, "")] for name in old | new}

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
def publish_file(path: Path) -> Iterator[Path]:
    """Yield a staging path whose file replaces `path`, if that is absent or just as we last wrote it."""
    if not path.name:
        raise InputError(f"{path} is a folder. Give --out the name of a file.")
    state = path.parent / STATE / "files" / path.name
    record, staging = state / "written.json", state / f"new-{path.name}"
    if not state.exists():
        _own_digest(path, record)  # refuse before leaving anything beside someone else's file
    with _lock(state / "lock", path):
        _own_digest(path, record)
        try:
            yield staging
            switch.flush(staging)
            # A kill before the rename leaves the old file, so both digests count as ours.
            digests = [_own_digest(path, record), digest(staging)]
            switch.write_json(record, {"digests": digests}, state / "scratch")
            staging.replace(path)
        finally:
            staging.unlink(missing_ok=True)


def _own_digest(path: Path, record: Path) -> str:
    if not os.path.lexists(path):
        return ""
    if is_plain_file(path) and (found := digest(path)) in _read_record(record).get("digests", ()):
        return found
    raise InputError(_not_ours(path))


@contextmanager
def _lock(path: Path, output: Path) -> Iterator[None]:
    """The operating system frees this lock when its holder dies, so none is ever stale."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        lock = FileLock(path).acquire(blocking=False)
    except Timeout:
        raise BusyError(f"{output} is busy: another ctibp command is writing to it. Try again later.") from None
    except (FileExistsError, NotADirectoryError, PermissionError) as error:
        raise InputError(f"Cannot write to {output} ({error.strerror}). Choose another --out.") from None
    with lock:
        yield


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
