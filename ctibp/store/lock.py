"""One writer at a time, with never a lock to remove by hand."""

import errno
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import AcquireReturnProxy, FileLock, SoftFileLease, Timeout

from ctibp.errors import BusyError, InputError

NO_FLOCK = (errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP)  # from Lustre, NFS without its lock daemon, and FUSE
LEASE_SECONDS = 30.0


@contextmanager
def locked(state: Path, output: Path) -> Iterator[None]:
    """Hold the lock of `output`, which is kept in the folder `state`."""
    try:
        state.mkdir(parents=True, exist_ok=True)
        lock = _acquire(state)
    except Timeout:
        raise BusyError(f"{output} is busy: another ctibp command is writing to it. Try again later.") from None
    except (FileExistsError, NotADirectoryError, PermissionError) as error:
        raise InputError(f"Cannot write to {output} ({error.strerror}). Choose another --out.") from None
    with lock:
        yield


def _acquire(state: Path) -> AcquireReturnProxy:
    """The operating system frees its own lock when the holder dies. On a disk without one, a lease runs out."""
    try:
        # filelock's own fallback stays locked for good if its holder dies on another machine.
        return FileLock(state / "lock", fallback_to_soft=False).acquire(blocking=False)
    except OSError as error:
        if error.errno not in NO_FLOCK:
            raise
    # Only by watching a lease for its whole length can one tell that nobody renews it.
    return SoftFileLease(state / "lease", lease_duration=LEASE_SECONDS).acquire(timeout=1.2 * LEASE_SECONDS)
