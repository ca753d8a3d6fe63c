"""The log that stays in an output folder. Logs get passed around, so it holds no id and no cell's text."""

import logging
import re
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from ctibp.errors import CtibpError, InputError, Stopped
from ctibp.text import counted, inert
from ctibp.work import NOTICE

NAME = "ctibp.log"

log = logging.getLogger(__name__)


@contextmanager
def logging_to(folder: Path) -> Iterator[None]:
    """Append what this package and its libraries log, and any failure, to the folder's log."""
    handler = _LogFile(folder / NAME, encoding="utf-8", errors="backslashreplace", delay=True)
    handler.setFormatter(_Lines())
    root, package = logging.getLogger(), logging.getLogger("ctibp")
    level = package.level
    root.addHandler(handler)
    package.setLevel(logging.INFO)
    try:
        yield
    except BaseException as error:
        log.error("%s", _without_data(error))
        raise
    finally:
        package.setLevel(level)
        root.removeHandler(handler)
        with suppress(OSError):
            handler.close()


def _without_data(error: BaseException) -> str:
    """A refusal quotes the cell at fault, and a bug's message may quote anything."""
    if isinstance(error, InputError):
        return f"Refused for bad input ({counted(len(error.problems), 'problem')}). The details went to stderr."
    if isinstance(error, CtibpError | OSError | Stopped):
        return str(error)
    places = (f"{frame.filename}:{frame.lineno}" for frame in traceback.extract_tb(error.__traceback__))
    return f"{type(error).__name__}, at {' > '.join(places)}"


class _Lines(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        elapsed = record.relativeCreated / 1000  # since the process loaded `logging`
        message = record.getMessage() if record.name.partition(".")[0] == "ctibp" else _origin(record)
        level = "NOTICE" if record.levelno == NOTICE else record.levelname
        line = f"{self.formatTime(record, '%Y-%m-%dT%H:%M:%S%z')} +{elapsed:.2f} s {level} {message}"
        return inert(line).replace("\n", r"\n")


def _origin(record: logging.LogRecord) -> str:
    """Where a library spoke, since what it said may quote the data."""
    warning = re.match(r".*?:\d+: \w+", record.getMessage()) if record.name == "py.warnings" else None
    return warning[0] if warning else f"{record.pathname}:{record.lineno}: a message of {record.name}"


class _LogFile(logging.FileHandler):
    def emit(self, record: logging.LogRecord) -> None:
        with suppress(OSError):  # the file is opened here, and one that cannot be is no reason to lose the results
            super().emit(record)

    def handleError(self, record: logging.LogRecord) -> None:
        """On a full disk the run reports its own failure; a traceback for each lost line would bury that."""
