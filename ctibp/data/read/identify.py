"""Which rows of a file hold data, and whose they are."""

from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from ctibp.data.read.endpoint_rows import served_by
from ctibp.data.read.ids import in_one_case, without_point_zero
from ctibp.data.read.ledger import Ledger
from ctibp.data.read.needs import Needs, final_names
from ctibp.data.read.reading import Reading
from ctibp.data.read.samples import Owners
from ctibp.data.read.sheet import UNNAMED, Sheet
from ctibp.data.read.table import Table
from ctibp.data.read.where import first_failed
from ctibp.errors import InputError
from ctibp.settings.files import ROW_NUMBER, Source
from ctibp.text import listing


@dataclass(frozen=True)
class Rows:
    table: Table
    key: int  # the column of ids
    ids: np.ndarray  # (rows,) texts
    failed: np.ndarray  # (rows,) the first condition of `where` that each fails, or -1

    @property
    def passing(self) -> np.ndarray:
        return self.failed < 0

    def select(self, kept: np.ndarray) -> "Rows":
        return Rows(self.table.of_rows(np.flatnonzero(kept)), self.key, self.ids[kept], self.failed[kept])


def identify(sheet: Sheet, source: Source, reading: Reading, ledger: Ledger) -> Rows:
    """The ids are patients', but samples' in a list of variants, and measurements' in a transposed file."""
    if reading.patient == ROW_NUMBER and ROW_NUMBER not in sheet.names:
        sheet = _with_row_numbers(sheet)
    table = Table.of(sheet)
    key = _key_column(table, source, reading)
    table, ids = _rows_with_data(table, key, source, reading.needs, ledger)
    table = _with_early_mark(table, key, source, reading)
    rows = Rows(table, key, ids, first_failed(table, source.where, reading.missing, ledger, reading.new_patients))
    if not rows.passing.any() and not (source.variants and reading.new_patients):
        raise InputError(f"{table.label}: no row passes `where`. Loosen it.")
    if source.samples and not source.transpose and not source.variants:
        owners = np.array(in_one_case(Owners(source, reading).of(ids.tolist(), rows.passing)), object)
        return replace(rows, ids=owners).select(owners != "")
    return rows


def _with_early_mark(table: Table, key: int, source: Source, reading: Reading) -> Table:
    """Numbers that select rows, or are summarised, need their decimal mark before the file has its shape."""
    names = [name for name, condition in source.where.items() if condition.has_range]
    names += [source.long.last_by] if source.long and source.long.last_by else []
    early = [index for name in (*names, *source.series_columns) for index in table.find(name)]
    final = final_names(source, table.names)
    if source.decimal or not (early or served_by(final, reading.endpoints)):
        return table
    numeric = [index for index in reading.needs.numeric_among(final) if index != key]
    return table.with_mark([*early, *numeric], reading.expected_mark)


def _with_row_numbers(sheet: Sheet) -> Sheet:
    """With a last column that counts the rows that hold anything."""
    blank = sheet.blank(np.arange(len(sheet.texts))).reshape(len(sheet.names), len(sheet.rows)).all(axis=0)
    numbers = pa.array(np.cumsum(~blank), mask=blank).cast(pa.string())
    stored = None if sheet.stored is None else np.append(sheet.stored, np.full(len(numbers), np.nan))
    texts = pa.concat_arrays([sheet.texts, numbers])
    return replace(sheet, header=[*sheet.header, ROW_NUMBER], texts=texts, stored=stored)


def _key_column(table: Table, source: Source, reading: Reading) -> int:
    names = reading.key_names(source)
    name = next((name for name in names if table.find(name)), names[-1])
    if source.transpose and not table.find(name) and table.names[0] == f"{UNNAMED}1":
        return 0
    return table.index(name, "transpose" if source.transpose else "patient")


def _rows_with_data(table: Table, key: int, source: Source, needs: Needs, ledger: Ledger) -> tuple[Table, np.ndarray]:
    """Without empty rows and comments, and the id of each row that is left."""
    codes, texts = table.labels(table.cells[key])
    hashed = np.array([text.startswith("#") for text in texts])[codes]
    idle = hashed | (codes == 0)
    idle[idle] = ~_hold_data(table, idle, source, needs)
    _note_nameless(table, table.cells[key, (codes == 0) & ~idle], source, ledger)
    _remark_on_comments(table.sheets[0], idle & hashed, ledger)
    rows = np.flatnonzero((codes > 0) & ~idle)
    if not rows.size:
        raise InputError(f"{table.label} has no rows of data below its header. Export it again.")
    if not source.transpose and not hashed[rows].all():
        complaint = "could be a patient or a row that was commented out. Remove the # or the row."
        table.refuse(table.cells[key, rows], hashed[rows], complaint, ledger)
    used, places = np.unique(codes[rows], return_inverse=True)
    ids = without_point_zero([texts[code] for code in used.tolist()])
    return table.of_rows(rows), np.array(ids if source.transpose else in_one_case(ids), object)[places]


def _note_nameless(table: Table, cells: np.ndarray, source: Source, ledger: Ledger) -> None:
    if cells.size and source.transpose:
        ledger.remark("reading", "", f"{table.place(cells)}: left out, for lack of a name.")
    elif cells.size:
        ledger.refuse(f"{table.place(cells)}: no patient id. Fill it in, or remove the row.")


def _remark_on_comments(sheet: Sheet, padded: np.ndarray, ledger: Ledger) -> None:
    if comments := sorted([*sheet.comments, *sheet.rows[padded].tolist()]):
        ledger.remark("reading", "", f"{sheet.label}, row {listing(comments)}: skipped as a comment.")


def _hold_data(table: Table, rows: np.ndarray, source: Source, needs: Needs) -> np.ndarray:
    """Whether rows have anything in a needed column. A spreadsheet pads a comment so that it looks like a row."""
    if not rows.any():
        return np.zeros(0, bool)
    cells = table.cells[:, rows]
    filled = ~table.sheets[0].blank(cells.ravel()).reshape(cells.shape)
    filled[0] &= ~np.char.startswith(np.array(table.texts(cells[0]), str), "#")
    return filled[[needs.reads(source, name) for name in table.names]].max(axis=0, initial=False)
