"""Who may read a result: nobody who cannot read its inputs, and nobody whom the user has shut out."""

import os
import stat
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

GROUP, OTHERS = 0o070, 0o007
ACL = "system.posix_acl_access"
HAS_MODES = os.name == "posix"  # on Windows a file takes its folder's access list


def inherit(path: Path, earlier: Path) -> None:
    """Give a file the group and permissions of the one that it replaces."""
    if not HAS_MODES or not earlier.is_file():
        return
    status = earlier.stat()
    _join_group(path, status.st_gid)
    with suppress(OSError, AttributeError):  # most files have no access list, and only Linux has these calls
        os.removexattr(path, ACL)
    if acl := _acl(earlier):
        os.setxattr(path, ACL, acl)
    _set_mode(path, _for_group_of(path, stat.S_IMODE(status.st_mode), status.st_gid))


def restrict(path: Path, inputs: Iterable[Path], *, regroup: bool = False) -> None:
    """Shut out whoever is shut out of an input. With `regroup`, keep an input's group in by joining it."""
    if not HAS_MODES:
        return
    limits = [(_admitted(each), each.stat().st_gid) for source in inputs for each in _barriers(source, path)]
    groups = [group for admitted, group in limits if admitted & stat.S_IRGRP and not admitted & stat.S_IROTH]
    if regroup and groups:
        _join_group(path, groups[0])
    for admitted, group in limits:
        if path.is_dir():
            admitted |= _spread(admitted & 0o444)
        _set_mode(path, stat.S_IMODE(path.stat().st_mode) & (_for_group_of(path, admitted, group) | ~0o077))


def _barriers(source: Path, output: Path) -> list[Path]:
    """An input and the folders that hide it, but for those that hide the output too."""
    source, shared = source.resolve(), output.resolve().parents
    return [each for each in (source, *source.parents) if each not in shared and each.exists()]


def _admitted(barrier: Path) -> int:
    """What each class of user may do with data behind this file or folder."""
    mode = stat.S_IMODE(barrier.stat().st_mode)
    if barrier.is_dir():
        mode = _spread((mode & 0o111) << 2)
    if _acl(barrier):  # the group's bits then speak for named users, whom an output would not name
        mode = _group_as_others(mode)
    return mode


def _spread(read_bits: int) -> int:
    """Every right, for the classes that may read."""
    return read_bits | read_bits >> 1 | read_bits >> 2


def _for_group_of(path: Path, mode: int, group: int) -> int:
    """Rights that were given to one group must not pass to another."""
    return mode if path.stat().st_gid == group else _group_as_others(mode)


def _group_as_others(mode: int) -> int:
    return mode & (~GROUP | (mode & OTHERS) << 3)


def _join_group(path: Path, group: int) -> None:
    with suppress(OSError):  # only a member may; the group's rights are then withheld
        os.chown(path, -1, group)


def _set_mode(path: Path, mode: int) -> None:
    if mode != stat.S_IMODE(path.stat().st_mode):
        with suppress(PermissionError):  # a disk with one mode for all its files, or a colleague's file
            path.chmod(mode)


def _acl(path: Path) -> bytes:
    with suppress(OSError, AttributeError):
        return os.getxattr(path, ACL)
    return b""
