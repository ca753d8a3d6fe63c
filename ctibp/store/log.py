"""The log that stays in a run's folder."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from ctibp.errors import CtibpError

NAME = "ctibp.log"

log = logging.getLogger(__name__)


@contextmanager
def logging_to(folder: Path) -> Iterator[None]:
    """Append what this package and its libraries log, and any failure, to the folder's log."""
    handler = _LogFile(folder / NAME, encoding="utf-8", errors="backslashreplace")
    handler.setFormatter(_Lines("%(asctime)s +%(elapsed).2f s %(levelname)s %(message)s", "%Y-%m-%dT%H:%M:%S%z"))
    root, package = logging.getLogger(), logging.getLogger("ctibp")
    level = package.level
    root.addHandler(handler)
    package.setLevel(logging.INFO)
    try:
        yield
    except BaseException as error:
        is_bug = isinstance(error, Exception) and not isinstance(error, CtibpError | OSError)
        log.error("%s", str(error) or type(error).__name__, exc_info=is_bug)
        raise
    finally:
        package.setLevel(level)
        root.removeHandler(handler)
        with suppress(OSError):
            handler.close()


class _Lines(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        record.elapsed = record.relativeCreated / 1000  # since the process loaded `logging`
        return super().format(record)


class _LogFile(logging.FileHandler):
    def handleError(self, record: logging.LogRecord) -> None:
        """On a full disk the run reports its own failure; a traceback for each lost line would bury that."""
