"""Files that say what the data mean: tables of samples, lists of the sequenced, gene sets and annotations."""

from collections.abc import Sequence

import numpy as np

from ctibp.data.read.files import read_bytes
from ctibp.data.read.formats import read_sheet
from ctibp.data.read.ledger import Ledger
from ctibp.data.read.table import Table
from ctibp.data.read.where import first_failed
from ctibp.data.types import InputFile
from ctibp.errors import InputError
from ctibp.settings.files import Files, SideFile, Source
from ctibp.text import quoted, to_utf8


def side_inputs(files: Files) -> tuple[InputFile, ...]:
    return tuple(InputFile(file.path, read_bytes(files.locate(file), file.path)[1]) for file in files.side_files)


def side_text(files: Files, file: SideFile) -> str:
    return to_utf8(read_bytes(files.locate(file), file.path)[0], file.path, file.encoding)[0].decode()


def side_table(files: Files, file: SideFile, keys: Sequence[str]) -> Table:
    """The rows that meet its `where`. Its header is the row that has one of the `keys`."""
    source = Source(path=file.path, sheet=file.sheet, encoding=file.encoding)
    table, ledger = Table.of(read_sheet(files.locate(file), source, keys)[0]), Ledger()
    failed = first_failed(table, file.where, (), ledger)
    ledger.stop_if_refused()
    return table.of_rows(np.flatnonzero(failed < 0))


def texts_of(table: Table, chosen: str | None, usual: Sequence[str], setting: str) -> list[str]:
    """The cells of the chosen column, or else of the first that has a usual name."""
    name = chosen or next((name for name in usual if table.find(name)), None)
    if not name:
        raise InputError(f"{table.label}: name one of its columns under `{setting}`. It has {quoted(table.names)}.")
    return table.texts(table.column(name, setting))
