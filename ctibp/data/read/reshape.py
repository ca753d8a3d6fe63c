"""One entry of `data:` as a table with a row for each patient."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import compress

import numpy as np
import pyarrow as pa

from ctibp.data.limits import check_size
from ctibp.data.read.dates import Roster
from ctibp.data.read.endpoint_rows import EndpointRows, collapsed, select, served_by
from ctibp.data.read.ledger import Ledger
from ctibp.data.read.long import pivoted
from ctibp.data.read.needs import Needs, final_names
from ctibp.data.read.samples import Owners
from ctibp.data.read.sheet import UNNAMED, Sheet
from ctibp.data.read.summaries import summarised
from ctibp.data.read.table import Table
from ctibp.data.read.variants import by_gene, refuse_variant_list
from ctibp.data.read.where import first_failed
from ctibp.errors import InputError
from ctibp.settings.files import ROW_NUMBER, Files, Source
from ctibp.settings.questions import EndpointSettings
from ctibp.text import fold, listing, quoted


@dataclass(frozen=True)
class PatientTable:
    table: Table  # without the column of ids
    patients: list[str]
    filtered: dict[str, str]  # patients of whom `where` left no row, and why
    selections: tuple[EndpointRows, ...]  # the rows of endpoints that have a `where`
    absent: np.ndarray | None = field(default=None, kw_only=True)  # (columns,) the cells of a patient without a row


@dataclass(frozen=True)
class Reading:
    """What the rest of the pipeline file says of how to read one file."""

    patient: str
    missing: Sequence[str] = ()
    needs: Needs = field(default_factory=Needs)
    patients: frozenset[str] | None = None  # the first file's ids, folded; None for the first file itself
    roster: Roster | None = None  # that file's table
    endpoints: Sequence[EndpointSettings] = ()
    repeats: bool = False  # whether a patient may have several rows, though no endpoint selects among them
    partial: bool = False  # whether columns may be absent, as new patients' may
    expected_mark: str = ""  # for new patients, the decimal mark of the trial's file
    time_unit: str = ""  # of the endpoints
    files: Files | None = None  # which locate a source's side files

    def counts(self, ids: Sequence[str]) -> np.ndarray:
        """Which ids are patients'. No fault in the rows of another, such as a control sample, matters."""
        if self.patients is None:
            return np.ones(len(ids), bool)
        known = {text for text in set(ids) if fold(text) in self.patients}
        return np.array([text in known for text in ids], bool)


def key_names(source: Source, patient: str) -> list[str]:
    """What the file may call the column that identifies its rows."""
    if source.transpose:
        return [source.transpose]
    patient = source.patient or patient
    return [*(old for old, new in source.rename.items() if fold(new) == fold(patient)), patient]


def identify(
    sheet: Sheet, source: Source, reading: Reading, ledger: Ledger
) -> tuple[Table, int, np.ndarray, np.ndarray]:
    """The rows that hold anything, the column of ids, each row's id, and the first condition that it fails or -1."""
    if reading.patient == ROW_NUMBER and ROW_NUMBER not in sheet.names:
        sheet = _numbered(sheet)
    table = Table.of(sheet)
    key = _key_column(table, source, reading.patient)
    table, ids = _identified_rows(table, key, source, reading.needs, ledger)
    served = served_by(final_names(source, table.names), reading.endpoints)
    ordering = _ordering_columns(table, source)
    if (ordering or served) and not source.decimal:
        numeric = _numeric_columns(final_names(source, table.names), reading.needs)
        table = table.with_mark(table.cells[[*ordering, *(set(numeric) - {key})]], reading.expected_mark)
    failed = first_failed(table, source.where, reading.missing, ledger)
    if not (failed < 0).any():
        raise InputError(f"{table.label}: no row passes `where`. Loosen it.")
    if source.samples and not source.transpose and not source.variants:
        ids = np.array(_owners(source, reading).of(ids.tolist(), failed < 0), object)
        table, ids, failed = table.of_rows(np.flatnonzero(ids != "")), ids[ids != ""], failed[ids != ""]
    return table, key, ids, failed


def _owners(source: Source, reading: Reading) -> Owners:
    return Owners(source, reading.files or Files(data=[source]), reading.patient, reading.counts)


def reshape(sheet: Sheet, source: Source, reading: Reading, ledger: Ledger) -> PatientTable:
    table, key, ids, failed = identify(sheet, source, reading, ledger)
    kept, key_name = np.flatnonzero(failed < 0), table.names[key]
    table, own_ids = table.of_rows(kept), ids[kept].tolist()
    if source.summaries:
        counts, unit = reading.counts(own_ids), reading.time_unit
        table, patients = summarised(
            table, own_ids, counts, reading.roster, source.summaries, reading.missing, unit, ledger
        )
        own = _renamed(table, source, key_name, reading, ledger).of_rows(np.arange(len(patients)))
        return PatientTable(
            own, patients, _filtered(ids, failed, [*source.where], {*patients}), (), absent=table.cells[:, -1]
        )
    if source.variants:
        table, patients, absent = by_gene(table, own_ids, _owners(source, reading), reading.needs, ledger)
        return PatientTable(table, patients, {}, (), absent=absent)
    served = served_by(final_names(source, table.names), reading.endpoints)
    named = replace(table, names=final_names(source, table.names))
    selections = tuple(select(named, key, own_ids, endpoint, reading.missing) for endpoint in served)
    if (served or reading.repeats) and not source.long and not source.transpose:
        table, own_ids = collapsed(table, own_ids, [reading.needs.reads(source, name) for name in table.names])
    table, patients = _by_patient(table, key, own_ids, source, reading, ledger)
    check_size(table.label, patients=len(patients))
    table = _renamed(table, source, key_name, reading, ledger)
    if not source.decimal:
        numeric = _numeric_columns(table.names, reading.needs)
        table = table.with_mark(_cells_of(table, np.array(numeric, int)), reading.expected_mark)
    filtered = {} if source.transpose else _filtered(ids, failed, list(source.where), set(patients))
    return PatientTable(table, patients, filtered, selections)


def _by_patient(
    table: Table, key: int, ids: list[str], source: Source, reading: Reading, ledger: Ledger
) -> tuple[Table, list[str]]:
    others = np.delete(np.arange(len(table.names)), key)
    if source.transpose:
        patients = _without_point_zero([table.names[index] for index in others])
        if source.samples:
            owners = _owners(source, reading).of(patients)
            others, patients = others[np.array(owners) != ""], list(filter(None, owners))
        return _transposed(table, others, ids, patients, reading)
    if source.long:
        refuse_variant_list(table, ids, source.long, ledger)

        def at_baseline(name: str) -> bool:
            return final_names(source, [name])[0] in reading.needs.baseline

        return pivoted(table, ids, reading.counts(ids), source.long, reading.missing, ledger, at_baseline)
    table, ids = _one_row_each(table, key, ids, reading, ledger)
    return replace(table, names=[table.names[index] for index in others], cells=_cells_of(table, others)), ids


def _ordering_columns(table: Table, source: Source) -> list[int]:
    """Those whose numbers select rows, or are summarised."""
    names = [name for name, test in source.where.items() if test.min is not None or test.max is not None]
    names += [source.long.last_by] if source.long and source.long.last_by else []
    return [index for name in (*names, *source.series_columns) for index in table.find(name)]


def _numeric_columns(names: list[str], needs: Needs) -> list[int]:
    return [index for index, name in enumerate(names) if name in needs.numeric and not name.startswith(UNNAMED)]


def _cells_of(table: Table, columns: np.ndarray) -> np.ndarray:
    """Without a copy if the columns are adjacent, as they are when the ids come first."""
    adjacent = columns.size and columns[-1] - columns[0] == columns.size - 1
    return table.cells[columns[0] : columns[-1] + 1] if adjacent else table.cells[columns]


def _numbered(sheet: Sheet) -> Sheet:
    """With a last column that counts the rows that hold anything."""
    blank = sheet.blank(np.arange(len(sheet.texts))).reshape(len(sheet.names), len(sheet.rows)).all(axis=0)
    numbers = pa.array(np.cumsum(~blank), mask=blank).cast(pa.string())
    stored = None if sheet.stored is None else np.append(sheet.stored, np.full(len(numbers), np.nan))
    texts = pa.concat_arrays([sheet.texts, numbers])
    return replace(sheet, header=[*sheet.header, ROW_NUMBER], texts=texts, stored=stored)


def _key_column(table: Table, source: Source, patient: str) -> int:
    names = key_names(source, patient)
    name = next((name for name in names if table.find(name)), names[-1])
    if source.transpose and not table.find(name) and table.names[0] == f"{UNNAMED}1":
        return 0
    return table.index(name, "transpose" if source.transpose else "patient")


def _without_point_zero(ids: list[str]) -> list[str]:
    """Ids stay text, but a whole column of 1015.0 is a program's way of writing 1015."""
    if all(re.fullmatch(r"\d+[.,]0+|", text) for text in ids):
        return [re.split("[.,]", text)[0] for text in ids]
    return ids


def _in_one_case(ids: list[str]) -> list[str]:
    """P01 and p01 are one patient, within a file as in a join."""
    spelled = {fold(text): text for text in sorted(ids, reverse=True)}
    return ids if len(spelled) == len(set(ids)) else [spelled[fold(text)] for text in ids]


def _identified_rows(table: Table, key: int, source: Source, needs: Needs, ledger: Ledger) -> tuple[Table, np.ndarray]:
    """Without empty rows and comments, and the id of each row that is left."""
    codes, texts = table.labels(table.cells[key])
    ids = np.array(texts if source.transpose else _in_one_case(texts), object)[codes]
    hashed = np.array([text.startswith("#") for text in texts])[codes]
    doubtful = np.flatnonzero(hashed | (codes == 0))
    idle = doubtful[~_hold_data(table, doubtful, source, needs)]
    nameless = np.setdiff1d(np.flatnonzero(codes == 0), idle)
    if nameless.size and source.transpose:
        ledger.remark("reading", "", f"{table.place(table.cells[key, nameless])}: left out, for lack of a name.")
    elif nameless.size:
        ledger.refuse(f"{table.place(table.cells[key, nameless])}: no patient id. Fill it in, or remove the row.")
    rows = np.setdiff1d(np.flatnonzero(codes), idle, assume_unique=True)
    if not rows.size:
        raise InputError(f"{table.label} has no rows of data below its header. Export it again.")
    if not source.transpose and not hashed[rows].all():
        complaint = "could be a patient or a row that was commented out. Remove the # or the row."
        table.refuse(table.cells[key, rows], hashed[rows], complaint, ledger)
    sheet = table.sheets[0]
    if comments := sorted([*sheet.comments, *sheet.rows[idle[hashed[idle]]].tolist()]):
        ledger.remark("reading", "", f"{table.label}, row {listing(comments)}: skipped as a comment.")
    spellings = list(dict.fromkeys(ids[rows]))
    plain = dict(zip(spellings, _without_point_zero(spellings), strict=True))
    return table.of_rows(rows), np.array([plain[text] for text in ids[rows]], object)


def _hold_data(table: Table, rows: np.ndarray, source: Source, needs: Needs) -> np.ndarray:
    """Whether rows have anything in a needed column. A spreadsheet pads a comment so that it looks like a row."""
    if not rows.size:
        return np.zeros(0, bool)
    cells = table.cells[:, rows]
    filled = ~table.sheets[0].blank(cells.ravel()).reshape(cells.shape)
    filled[0] &= ~np.char.startswith(np.array(table.texts(cells[0]), str), "#")
    return filled[[needs.reads(source, name) for name in table.names]].sum(axis=0) > 0


def _filtered(ids: np.ndarray, failed: np.ndarray, names: list[str], kept: set[str]) -> dict[str, str]:
    last: dict[str, int] = {}
    for patient, order in zip(ids[failed >= 0], failed[failed >= 0].tolist(), strict=True):
        if patient not in kept:
            last[patient] = max(order, last.get(patient, order))
    return {patient: f"left out by `where` on {names[order]}" for patient, order in last.items()}


def _one_row_each(table: Table, key: int, ids: list[str], reading: Reading, ledger: Ledger) -> tuple[Table, list[str]]:
    if len(set(ids)) == len(ids):
        return table, ids
    counts = Counter(ids)
    remedy = "Keep one row for each patient: select rows with `where`, or pivot them with `long`."
    repeated = np.array([counts[patient] > 1 for patient in ids]) & reading.counts(ids)
    table.refuse(table.cells[key], repeated, f"is a repeated patient. {remedy}", ledger)
    rows = {patient: row for row, patient in enumerate(ids)}  # carry on, to find the other problems too
    return table.of_rows(np.array(list(rows.values()))), list(rows)


def _transposed(
    table: Table, columns: np.ndarray, names: list[str], patients: list[str], reading: Reading
) -> tuple[Table, list[str]]:
    patients = _in_one_case(patients)
    counted = Counter(compress(patients, reading.counts(patients)))
    if repeated := [patient for patient, count in counted.items() if count > 1]:
        raise InputError(f"{table.label}: the header repeats the patient {quoted(repeated)}. Keep one column each.")
    named = [order for order, patient in enumerate(patients) if not patient.startswith(UNNAMED)]
    if not named:
        raise InputError(f"{table.label} has no patient ids in its header. Export it again, or remove `transpose`.")
    check_size(table.label, columns=len(names))
    return Table(table.sheets, names, _cells_of(table, columns[named]).T), [patients[order] for order in named]


def _renamed(table: Table, source: Source, key: str, reading: Reading, ledger: Ledger) -> Table:
    if not source.rename and not source.prefix:
        return table
    names = list(table.names)
    for old, new in source.rename.items():
        if fold(old) != fold(key) and (table.find(old) or not reading.partial):
            with ledger.gathering():
                names[table.index(old, "rename")] = new
    return replace(table, names=[name if name.startswith(UNNAMED) else source.prefix + name for name in names])
