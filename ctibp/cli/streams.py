"""stdout and stderr, on which no name, path or cell can give the terminal an order."""

import io
import sys
from typing import TextIO

import click

from ctibp.text import inert, printable


def say(*lines: str) -> None:
    """Each stays one line, whatever a name in it holds."""
    for line in lines:
        click.echo(printable(line))


def make_streams_inert() -> None:
    for name in ("stdout", "stderr"):
        stream = getattr(sys, name)
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")  # a column's name must not fail under an ASCII locale
            setattr(sys, name, _Inert(stream))


class _Inert(io.TextIOBase):
    def __init__(self, stream: TextIO) -> None:
        # rich looks for this name and writes there, so its colours and bars get through. Give it `printable` text.
        self.rich_proxied_file = self._stream = stream

    def write(self, text: str) -> int:
        self._stream.write(inert(text))
        return len(text)

    def flush(self) -> None:
        self._stream.flush()

    def isatty(self) -> bool:
        return self._stream.isatty()

    def fileno(self) -> int:
        return self._stream.fileno()
