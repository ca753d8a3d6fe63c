"""One entry of `data:` as a table with a row for each patient."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from ctibp.data.limits import check_shape, check_size
from ctibp.data.read.codes import is_missing, match_codes, meaning, unused_codes
from ctibp.data.read.numerals import NOT_A_NUMBER
from ctibp.data.read.sheet import UNNAMED, Sheet
from ctibp.data.read.table import NO_CELL, Findings, Table
from ctibp.errors import InputError
from ctibp.settings.files import ROW_NUMBER, Condition, Long, Source
from ctibp.text import fold, quoted, shorten, suggestion

_MIDNIGHT = re.compile(r"[ T]00:00:00(\.0+)?$")  # one format's date is another's timestamp


@dataclass(frozen=True)
class Part:
    table: Table  # without the column of ids
    patients: list[str]
    filtered: dict[str, str]  # patients of whom `where` left no row, and why


def key_names(source: Source, patient: str) -> list[str]:
    """What the file may call the column that identifies its rows."""
    if source.transpose:
        return [source.transpose]
    patient = source.patient or patient
    return [*(old for old, new in source.rename.items() if fold(new) == fold(patient)), patient]


def reshape(sheet: Sheet, source: Source, patient: str, missing: Sequence[str], findings: Findings) -> Part:
    if patient == ROW_NUMBER and ROW_NUMBER not in sheet.names:
        sheet = _numbered(sheet)
    table = Table.of(sheet)
    key = _key_column(table, source, patient)
    table, ids = _identified_rows(table, key, source, findings)
    failed = _apply_where(table, source, missing, findings)
    kept = np.flatnonzero(failed < 0)
    if not kept.size:
        raise InputError(f"{table.label}: no row passes `where`. Loosen it.")
    part_ids = ids[kept].tolist()
    table = table.of_rows(kept)
    others = np.delete(np.arange(len(table.names)), key)
    if source.transpose:
        patients = _without_point_zero([table.names[index] for index in others])
        table, part_ids = _transposed(table, others, part_ids, patients)
    elif source.long:
        table, part_ids = _pivoted(table, part_ids, source.long, missing, findings)
    else:
        table, part_ids = _one_row_each(table, key, part_ids, findings)
        table = Table(table.sheets, [table.names[index] for index in others], _cells_of(table, others))
    check_size(table.label, patients=len(part_ids))
    filtered = {} if source.transpose else _filtered(ids, failed, list(source.where), set(part_ids))
    return Part(_renamed(table, source, sheet.names[key], findings), part_ids, filtered)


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


def _identified_rows(table: Table, key: int, source: Source, findings: Findings) -> tuple[Table, np.ndarray]:
    """Without empty rows, and the id of each row that is left."""
    codes, texts = table.labels(table.cells[key])
    ids = np.array(_without_point_zero(texts), object)[codes]
    # A spreadsheet pads a comment with separators, so that it looks like a row.
    doubtful = np.flatnonzero(np.array([not text or text[0] == "#" for text in texts])[codes])
    cells = table.cells[:, doubtful]
    filled = ~table.sheets[0].blank(cells.ravel()).reshape(cells.shape)
    filled[0] &= ~np.char.startswith(np.array(table.texts(cells[0]), str), "#")
    used = filled.any(axis=0)
    if (nameless := doubtful[used & (codes[doubtful] == 0)]).size:
        what = "name" if source.transpose else "patient id"
        findings.refuse(f"{table.place(table.cells[key, nameless])}: no {what}. Fill it in, or remove the row.")
    rows = np.setdiff1d(np.flatnonzero(codes), doubtful[~used], assume_unique=True)
    if not rows.size:
        raise InputError(f"{table.label} has no rows of data below its header. Export it again.")
    return table.of_rows(rows), ids[rows]


def _apply_where(table: Table, source: Source, missing: Sequence[str], findings: Findings) -> np.ndarray:
    """For each row, the index of the first condition that it fails; -1 if it passes all."""
    failed = np.full(table.cells.shape[1], -1)
    # Ranges come last, so that text in rows that other conditions drop is no fault.
    ordered = sorted(enumerate(source.where.items()), key=lambda item: not (item[1][1].is_ or item[1][1].not_))
    for order, (name, condition) in ordered:
        with findings.gathering():
            cells = table.column(name, "where")
            passes = _listed(table, cells, name, condition)
            if condition.min is not None or condition.max is not None:
                values, _ = table.checked_numbers(np.where(passes & (failed < 0), cells, NO_CELL), missing, findings)
                passes &= values >= (-np.inf if condition.min is None else condition.min)
                passes &= values <= (np.inf if condition.max is None else condition.max)
            failed[~passes & (failed < 0)] = order
    return failed


def _listed(table: Table, cells: np.ndarray, name: str, condition: Condition) -> np.ndarray:
    passes = np.ones(len(cells), bool)
    for declared, wanted in ((condition.is_, True), (condition.not_, False)):
        if not declared:
            continue
        codes, texts = table.labels(cells)
        matches = match_codes(texts, declared)
        if "" in declared:
            matches[is_missing(texts, ()) & (matches < 0)] = declared.index("")
        if unused := unused_codes(declared, matches):
            raise InputError(
                f"{table.label}, column '{name}': no row holds {quoted(unused)}, which `where` names. "
                f"{suggestion(unused[0], texts[1:])}"
            )
        passes &= (matches[codes] >= 0) == wanted
    return passes


def _filtered(ids: np.ndarray, failed: np.ndarray, names: list[str], kept: set[str]) -> dict[str, str]:
    last: dict[str, int] = {}
    for patient, order in zip(ids[failed >= 0], failed[failed >= 0].tolist(), strict=True):
        if patient not in kept:
            last[patient] = max(order, last.get(patient, order))
    return {patient: f"left out by `where` on {names[order]}" for patient, order in last.items()}


def _one_row_each(table: Table, key: int, ids: list[str], findings: Findings) -> tuple[Table, list[str]]:
    if len(set(ids)) == len(ids):
        return table, ids
    counts = Counter(ids)
    remedy = "Keep one row for each patient: select rows with `where`, or pivot them with `long`."
    repeated = np.array([counts[patient] > 1 for patient in ids])
    table.refuse(table.cells[key], repeated, f"is a repeated patient. {remedy}", findings)
    rows = {patient: row for row, patient in enumerate(ids)}  # carry on, to find the other problems too
    return table.of_rows(np.array(list(rows.values()))), list(rows)


def _transposed(table: Table, columns: np.ndarray, names: list[str], patients: list[str]) -> tuple[Table, list[str]]:
    if repeated := [patient for patient, count in Counter(patients).items() if count > 1]:
        raise InputError(f"{table.label}: the header repeats the patient {quoted(repeated)}. Keep one column each.")
    named = [order for order, patient in enumerate(patients) if not patient.startswith(UNNAMED)]
    if not named:
        raise InputError(f"{table.label} has no patient ids in its header. Export it again, or remove `transpose`.")
    check_size(table.label, columns=len(names))
    return Table(table.sheets, names, _cells_of(table, columns[named]).T), [patients[order] for order in named]


def _pivoted(
    table: Table, ids: list[str], long: Long, missing: Sequence[str], findings: Findings
) -> tuple[Table, list[str]]:
    """A column for each name. Of several values, the last that is not missing counts."""
    rows = {patient: row for row, patient in enumerate(dict.fromkeys(ids))}
    name_cells, cells = table.column(long.name, "long.name"), table.column(long.value, "long.value")
    codes, texts = table.labels(name_cells)
    spelled = {fold(texts[code]): texts[code] for code in np.argsort(np.bincount(codes), kind="stable") if code}
    columns = {name: index for index, name in enumerate(spelled)}
    check_shape(table.label, len(rows), len(columns))
    values, kinds = table.numbers(cells, missing)
    known = ~np.isnan(values) | (kinds >= NOT_A_NUMBER)
    table.refuse(name_cells, known & (codes == 0), "names no measurement. Fill it in, or remove the row.", findings)
    slots = np.array([columns.get(fold(text), -1) for text in texts])[codes] * len(rows)
    slots += np.fromiter(map(rows.get, ids), int, len(ids))
    when = _order_of(table, long.last_by, missing, findings) if long.last_by else np.zeros(len(ids))
    order = np.lexsort((when, known, slots))
    order = order[slots[order] >= 0]
    last = order[np.searchsorted(slots[order], slots[order], side="right") - 1]
    rivals = (order != last) & known[order] & ~(when[order] < when[last])
    clash = differing(table, cells[order[rivals]], cells[last[rivals]])
    if clash.any():
        first = np.flatnonzero(rivals)[clash][0]
        findings.refuse(
            f"{table.place(cells[[order[first], last[first]]])}: patient '{shorten(ids[last[first]])}' has "
            f"different values of '{shorten(texts[codes[last[first]]])}' (such clashes: {clash.sum():,}). "
            "Select one with `where`, or name a `last_by` column that orders them."
        )
    grid = np.full(len(columns) * len(rows), NO_CELL, np.int32)
    grid[slots[last]] = cells[last]
    return Table(table.sheets, list(spelled.values()), grid.reshape(len(columns), len(rows))), list(rows)


def _order_of(table: Table, name: str, missing: Sequence[str], findings: Findings) -> np.ndarray:
    """Numbers, or dates whose order is beyond doubt; NaN where there is neither."""
    import pandas as pd

    cells = table.column(name, "long.last_by")
    when, kinds = table.numbers(cells, missing)
    if (written := kinds >= NOT_A_NUMBER).any():
        if not np.isnan(when).all():  # a year alone is a partial date
            written |= ~np.isnan(when)
        codes, texts = table.labels(cells[written])
        dates = pd.Series(pd.to_datetime(texts, format="ISO8601", errors="coerce", utc=True))
        dates = dates.fillna(pd.Series(pd.to_datetime(texts, format="%d%b%Y", errors="coerce", utc=True)))
        when[written] = dates.rank(method="dense").to_numpy()[codes]
        remedy = "Order by a study day, or by dates such as 2024-01-31 or 31JAN2024."
        table.refuse(cells, written & np.isnan(when), f"is not a number or a clear date. {remedy}", findings)
    return when


def differing(table: Table, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Which pairs of cells disagree, as numbers (to the digits that exports keep) and as text."""
    (one, one_kind), (other, other_kind) = table.numbers(first), table.numbers(second)
    differ = ~(np.isclose(one, other, rtol=1e-6, atol=0) & (one_kind == other_kind))
    codes, texts = table.labels(np.stack([first[differ], second[differ]]))
    meanings = np.array([meaning(_MIDNIGHT.sub("", text)) for text in texts], object)
    differ[differ] = meanings[codes[0]] != meanings[codes[1]]
    return differ


def _renamed(table: Table, source: Source, key: str, findings: Findings) -> Table:
    if not source.rename and not source.prefix:
        return table
    names = list(table.names)
    for old, new in source.rename.items():
        if fold(old) != fold(key):
            with findings.gathering():
                names[table.index(old, "rename")] = new
    return replace(table, names=[name if name.startswith(UNNAMED) else source.prefix + name for name in names])
