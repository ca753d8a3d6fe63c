"""Swaps a set of files in a folder for another set, so that a reader always finds one whole set.

The folder may hold other people's files, so it cannot simply be renamed. For the moment of the switch each
file becomes a link through `current`, which points at the old set. One rename points it at the new set, and
real files then take the links' place. Every step can be repeated, so the next run finishes a killed switch.

    .ctibp/work/new/       the new files
    .ctibp/work/plan.json  {path: [old digest, new digest]}, "" for none; once written, the switch is on
    .ctibp/work/old/       hard links to the old files
    .ctibp/work/current    a link to old, then to new
"""

import hashlib
import json
import logging
import os
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from ctibp.errors import BusyError
from ctibp.store import access
from ctibp.work import NOTICE

STATE = Path(".ctibp")
WORK = STATE / "work"
NEW, OLD, CURRENT, PLAN = WORK / "new", WORK / "old", WORK / "current", WORK / "plan.json"
EDITED = STATE / "edited"

log = logging.getLogger(__name__)


def digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def flush(path: Path) -> None:
    """Get a file onto the disk before a rename makes it count. Network disks report being full only here."""
    with path.open("rb+") as file:
        os.fsync(file.fileno())


def write_json(path: Path, content: object, scratch: Path) -> None:
    scratch.write_text(json.dumps(content, indent=1), encoding="utf-8")
    flush(scratch)
    _move(scratch, path)


def is_plain_file(path: Path) -> bool:
    return path.is_file() and not path.is_symlink()


def check_closed(path: Path) -> None:
    """Windows refuses to rename a file that a program has open, even to its own name."""
    if is_plain_file(path):
        with replacing(path):
            path.replace(path)


@contextmanager
def replacing(path: Path) -> Iterator[None]:
    try:
        yield
    except PermissionError:
        raise BusyError(
            f"{path} cannot be replaced: it is open in another program, or you may not change its folder. "
            "Close it, and try again."
        ) from None


def begin(folder: Path, plan: Mapping[str, list[str]]) -> None:
    write_json(folder / PLAN, plan, folder / WORK / "scratch")


def finish(folder: Path) -> None:
    """Carry out the planned switch, if there is one, and clear away the work."""
    if (folder / PLAN).exists():
        plan = json.loads((folder / PLAN).read_text(encoding="utf-8"))
        for name, digests in plan.items():
            _keep_if_edited(folder, name, digests)
        try:
            _flip(folder, list(plan))
        except OSError:  # without links (Windows, some network disks) the files are renamed one after another
            _make_way(folder, plan)
        for name, digests in plan.items():
            _settle(folder, name, digests)
        (folder / PLAN).unlink()
    if (folder / WORK).exists():
        shutil.rmtree(folder / WORK)


def _keep_if_edited(folder: Path, name: str, digests: list[str]) -> None:
    """Someone's notes in one of our tables are their work, so they outlive the table."""
    path = folder / name
    if is_plain_file(path) and (found := digest(path)) not in digests:
        kept = folder / EDITED / Path(name).with_stem(f"{path.stem}.{found[:8]}")
        kept.parent.mkdir(parents=True, exist_ok=True)
        kept.unlink(missing_ok=True)
        kept.touch()
        access.restrict(kept, [path], regroup=True)
        shutil.copyfile(path, kept)
        log.log(NOTICE, "%s had changed since it was written; that version is kept as %s.", path, kept)


def _flip(folder: Path, names: list[str]) -> None:
    if (folder / CURRENT).resolve() == (folder / NEW).resolve():
        return
    _link(folder, folder / CURRENT, OLD.name)
    for name in names:
        path, old = folder / name, folder / OLD / name
        if is_plain_file(path) and not old.exists():
            old.parent.mkdir(parents=True, exist_ok=True)
            old.hardlink_to(path)
        if is_plain_file(path) or not os.path.lexists(path):
            _link(folder, path, _route(name))
    _link(folder, folder / CURRENT, NEW.name)


def _make_way(folder: Path, plan: Mapping[str, list[str]]) -> None:
    """Move every old file aside before a new one comes in, so that if one will not move, all can go back."""
    unsettled = [name for name, digests in plan.items() if digests[-1] == "" or (folder / NEW / name).exists()]
    try:
        for name in unsettled:
            if is_plain_file(folder / name):
                with replacing(folder / name):
                    _move(folder / name, folder / OLD / name)
    except BusyError:
        if len(unsettled) == len(plan):  # once a new file is in, the only way is forward
            _call_off(folder, unsettled)
        raise


def _call_off(folder: Path, names: list[str]) -> None:
    for name in names:
        path, old = folder / name, folder / OLD / name
        if old.exists() and not is_plain_file(path):
            _move(old, path)
        elif _is_routed(folder, name):
            path.unlink()
    (folder / PLAN).unlink()
    shutil.rmtree(folder / WORK, ignore_errors=True)  # it may hold a hard link to the open file


def _settle(folder: Path, name: str, digests: list[str]) -> None:
    path, new = folder / name, folder / NEW / name
    if new.exists():
        _move(new, path)
    elif digests[-1] == "":  # not in the new set
        if is_plain_file(path) or _is_routed(folder, name):
            path.unlink()
        with suppress(OSError):  # stops at the first folder that still holds something
            os.removedirs(path.parent)


def _is_routed(folder: Path, name: str) -> bool:
    return (folder / name).is_symlink() and (folder / name).readlink() == _route(name)


def _route(name: str) -> Path:
    """From a file's own place to the same file in the current set."""
    return Path(*[".."] * name.count("/"), CURRENT, name)


def _link(folder: Path, path: Path, target: Path | str) -> None:
    scratch = folder / WORK / "scratch"
    scratch.unlink(missing_ok=True)
    scratch.symlink_to(target)
    _move(scratch, path)


def _move(source: Path, path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    source.replace(path)
