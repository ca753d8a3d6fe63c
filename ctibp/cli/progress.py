"""What a command shows on stderr while it works: progress bars on a terminal, and notices anywhere."""

import logging
import sys
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

import click

from ctibp.text import inert
from ctibp.work import NOTICE, Progress, no_progress

QUIET = "ctibp.quiet"  # in click's `meta`


@contextmanager
def progress_bars(quiet: bool) -> Iterator[Progress]:
    """Yield a progress callback."""
    if quiet or not sys.stderr.isatty():
        yield no_progress
    else:
        with _bars() as progress:
            yield progress


@contextmanager
def notices(meta: Mapping[str, object]) -> Iterator[None]:
    """Show each of the package's warnings once, even under --quiet, and otherwise its notices too."""
    logger, handler = logging.getLogger("ctibp"), _Notices(meta)
    level = logger.level
    logger.setLevel(NOTICE)
    logger.addHandler(handler)
    try:
        yield
    finally:
        logger.removeHandler(handler)
        logger.setLevel(level)


class _Notices(logging.Handler):
    def __init__(self, meta: Mapping[str, object]) -> None:
        super().__init__()
        self._meta = meta
        self._warned: set[str] = set()

    def emit(self, record: logging.LogRecord) -> None:
        """Errors are raised too, and shown by main. rich swaps sys.stderr while bars are up, to print above them."""
        message = inert(record.getMessage())
        if record.levelno == NOTICE and not self._meta.get(QUIET):
            click.echo(message, file=sys.stderr)
        elif record.levelno == logging.WARNING and message not in self._warned:
            self._warned.add(message)
            click.echo(f"Warning: {message}", file=sys.stderr)


@contextmanager
def _bars() -> Iterator[Progress]:
    from rich import progress as rich
    from rich.console import Console

    bars = rich.Progress(
        rich.TextColumn("{task.description}", markup=False),
        rich.BarColumn(),
        rich.TaskProgressColumn(),
        rich.TimeElapsedColumn(),
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=False,
    )
    tasks: dict[str, rich.TaskID] = {}
    lock = threading.Lock()

    def advance(stage: str, done: int, total: int) -> None:
        with lock:
            if stage not in tasks:
                tasks[stage] = bars.add_task(inert(stage), total=total)
            bars.update(tasks[stage], completed=done, total=total)

    with bars:
        yield advance
