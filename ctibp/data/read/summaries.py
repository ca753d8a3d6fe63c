"""A file's `summaries`, as a table with a row for each patient."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from ctibp.data.limits import check_shape
from ctibp.data.read.ids import numbered
from ctibp.data.read.ledger import Ledger
from ctibp.data.read.long_names import measurement_names
from ctibp.data.read.reading import PatientTable, Reading
from ctibp.data.read.repeated import Series, SeriesReader
from ctibp.data.read.sheet import Sheet
from ctibp.data.read.table import Table
from ctibp.errors import InputError
from ctibp.settings.repeated import COUNTING, EXTREMES, Summary
from ctibp.text import fold, quoted


def summarised(
    table: Table, ids: list[str], summaries: Sequence[Summary], reading: Reading, ledger: Ledger
) -> PatientTable:
    (patients, distinct), of_patients = numbered(ids), reading.are_patients(ids)
    columns: list[tuple[str, Summary]] = []
    values, height = [], len(distinct) + 1  # the last stands for any patient without a row
    for summary in summaries:
        kinds, names = _kinds(table, summary)
        columns += [(summary.column_name(name), summary) for name in names]
        check_shape(table.label, height, len(columns))
        owners = np.where(of_patients & (kinds >= 0), kinds * height + patients, -1)
        reader = SeriesReader(table, ids, reading.roster, summary, reading.missing, ledger)
        series = reader.rows(owners, kinds) if summary.take in COUNTING else reader.visits(owners, kinds)
        values.append(_summary_of(series, summary, len(names) * height))
    whole = Table.of(_sheet(table.sheets[0], columns, np.concatenate(values), reading.time_unit))
    return PatientTable(whole.of_rows(np.arange(len(distinct))), distinct, absent=whole.cells[:, -1])


def _kinds(table: Table, summary: Summary) -> tuple[np.ndarray, list[str]]:
    if not summary.by:
        return np.zeros(table.cells.shape[1], int), [""]
    return measurement_names(table, [summary.by], "by")


def _summary_of(series: Series, summary: Summary, owners: int) -> np.ndarray:
    window = series.select(series.times > summary.start)
    sizes = np.bincount(window.owners, minlength=owners)
    if summary.take in COUNTING:
        return 1.0 * (sizes > 0 if summary.take == "any" else sizes)
    if summary.quantity != "value":
        before = _taken(series.select(series.times <= summary.baseline), "last", owners)[window.owners]
        unit = np.where(before == 0, np.nan, np.abs(before)) / 100 if summary.quantity == "percent_change" else 1
        window = window._replace(values=(window.values - before) / unit)
    return np.where(sizes > 0, _taken(window, summary.take, owners), summary.absent_value)


def _taken(series: Series, take: str, owners: int) -> np.ndarray:
    """A change is that of the last value."""
    found, starts = np.full(owners, np.nan), np.flatnonzero(series.is_first)
    if take in ("mean", *EXTREMES):
        own = series.reduced(starts, take)
    else:
        own = series.values[series.is_first if take == "first" else series.is_last]
    found[series.owners[starts]] = own
    return found


def _sheet(read: Sheet, columns: list[tuple[str, Summary]], values: np.ndarray, time_unit: str) -> Sheet:
    names = [name for name, _ in columns]
    if not names:
        raise InputError(f"{read.label}: the column that `by` names is empty. Name another, or remove `by`.")
    if repeated := [name for name, count in Counter(map(fold, names)).items() if count > 1]:
        raise InputError(f"{read.label}: several `summaries` give {quoted(repeated)}. Give each a `name` of its own.")
    height = len(values) // len(names)
    words = [("no", "yes") if summary.take == "any" else summary.grades for _, summary in columns]
    in_words = np.repeat([bool(each) for each in words], height)
    return Sheet(
        label=f"{read.label} (summarised)",
        header=names,
        rows=np.arange(1, height + 1),
        texts=pa.concat_arrays([*map(_worded, values.reshape(-1, height), words)]),
        stored=np.where(in_words, np.nan, values),
        mark=read.mark,
        encoding=read.encoding,
        known_at=tuple(summary.landmark(time_unit) if summary.on_treatment else 0.0 for _, summary in columns),
        grades=tuple(summary.grades for _, summary in columns),
    )


def _worded(values: np.ndarray, words: tuple[str, ...]) -> pa.Array:
    if not words:
        return pa.nulls(len(values), pa.string())
    return pa.array(words).take(pa.array(np.nan_to_num(values).astype(int), mask=np.isnan(values)))
