"""A file with a row for each measurement, as a table with a column for each."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial

import numpy as np

from ctibp.data.limits import check_shape
from ctibp.data.read.dates import EXAMPLES, moments
from ctibp.data.read.ids import numbered
from ctibp.data.read.ledger import Ledger
from ctibp.data.read.long_names import measurement_names, mixed_names, qualifiers, text_twin
from ctibp.data.read.needs import final_names
from ctibp.data.read.numerals import NOT_A_NUMBER
from ctibp.data.read.reading import Reading
from ctibp.data.read.table import NO_CELL, Table
from ctibp.data.types import ABOVE, BELOW
from ctibp.settings.files import Long, Source
from ctibp.text import fold, quoted, shorten

_STUDY_DAY = re.compile(r"ady|..dy|study[_ .]?day")  # the first dose is on day 1
_LATEST_BASELINE_DAY = 14  # for a patient with no earlier value


@dataclass
class _Pivot:
    table: Table
    long: Long
    names: list[str]
    # One item for each row of the table.
    columns: np.ndarray  # its name's index, or -1
    patients: np.ndarray
    cells: np.ndarray  # of its value
    known: np.ndarray
    when: np.ndarray
    grid: np.ndarray  # (names, patients) cells
    faults: list[Callable[[], str]] = field(default_factory=list)

    @cached_property
    def rows(self) -> tuple[np.ndarray, np.ndarray]:
        """The named rows in order, and for each the row that counts for its name and patient."""
        slots = self.columns * self.grid.shape[1] + self.patients
        order = np.lexsort((self.when, self.known, slots))
        order = order[self.columns[order] >= 0]
        return order, order[np.searchsorted(slots[order], slots[order], side="right") - 1]

    def fill(self) -> None:
        _, last = self.rows
        self.grid[self.columns[last], self.patients[last]] = self.cells[last]

    def spoil_clashes(self, ids: list[str]) -> None:
        order, last = self.rows
        rivals = (order != last) & self.known[order] & ~(self.when[order] < self.when[last])
        rivals[rivals] = self.table.differing(self.cells[order[rivals]], self.cells[last[rivals]])
        for name, pairs in _by_name(self.columns[last[rivals]], np.column_stack([order[rivals], last[rivals]])):
            message = partial(_clash, self.table, self.cells[pairs[0]], ids[pairs[0, 0]], self.names[name], len(pairs))
            self._spoil(name, self.patients[pairs[:, 0]], message)

    def spoil_lost_limits(self) -> None:
        (order, last), (value, *others) = self.rows, self.long.value
        if not others and (twin := text_twin(self.table, value)):
            written = self.table.cells[self.table.find(twin)[0]]
            limits = np.isin(self.table.numbers(written[order])[1], (BELOW, ABOVE))
            lost = order[limits & ~self.known[order] & ~(self.known[last] & (self.when[order] < self.when[last]))]
            for name, rows in _by_name(self.columns[lost], lost):
                self._spoil(name, self.patients[rows], partial(_lost_limits, self.table, written[rows], value, twin))

    def spoil_late_baselines(self, at_baseline: Callable[[str], bool]) -> None:
        (order, last), day = self.rows, self.long.last_by or ""
        if _STUDY_DAY.fullmatch(fold(day)):
            displaced = self.known[order] & (self.when[order] <= 1) & (self.when[last] > 1)
            late = last[self.known[last] & (displaced | (self.when[last] > _LATEST_BASELINE_DAY))]
            days = self.table.column(day, "long.last_by")
            for name, rows in _by_name(self.columns[late], late):
                if at_baseline(self.names[name]):
                    self._spoil(
                        name, self.patients[rows], partial(_late, self.table, days[rows], self.names[name], day)
                    )

    def spoil_mixtures(self) -> None:
        stated = [*self.long.name, *self.long.value, *self.long.pool]
        for qualifier in reversed(qualifiers(self.table.names, self.long.value[0], stated)):
            for name, kinds in mixed_names(self.table, qualifier, np.where(self.known, self.columns, -1)).items():
                self._spoil(
                    name, slice(None), partial(_mixture, self.table, kinds, self.names[name], qualifier, self.long)
                )

    def _spoil(self, name: int, patients: np.ndarray | slice, message: Callable[[], str]) -> None:
        self.faults.append(message)
        self.grid[name, patients] = NO_CELL - len(self.faults)


def pivoted(table: Table, ids: list[str], source: Source, reading: Reading, ledger: Ledger) -> tuple[Table, list[str]]:
    """A column for each name. Of several values, the last that is not missing counts."""
    long, missing, of_patients = source.long, reading.missing, reading.are_patients(ids)
    assert long
    patients, distinct = numbered(ids)
    columns, names = measurement_names(table, long.name, "long.name")
    check_shape(table.label, len(distinct), len(names))
    cells, known = _values(table, long, missing)
    known &= of_patients
    complaint = "names no measurement. Fill it in, or remove the row."
    table.refuse(table.column(long.name[0], "long.name"), known & (columns < 0), complaint, ledger)
    when = _order_of(table, long.last_by, of_patients, missing, ledger) if long.last_by else np.zeros(len(ids))
    grid = np.full((len(names), len(distinct)), NO_CELL, np.int32)
    pivot = _Pivot(table, long, names, columns, patients, cells, known, when, grid)
    pivot.fill()
    pivot.spoil_clashes(ids)
    pivot.spoil_lost_limits()
    pivot.spoil_late_baselines(lambda name: final_names(source, [name])[0] in reading.needs.baseline)
    pivot.spoil_mixtures()
    return Table(table.sheets, names, grid, tuple(pivot.faults)), distinct


def _values(table: Table, long: Long, missing: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
    """Each row's first cell that is not missing, and whether it has one."""
    cells = np.array([table.column(name, "long.value") for name in long.value])
    known = table.known(cells, missing)
    if len(cells) == 1:
        return cells[0], known[0]
    written = table.labels(cells)[0] > 0  # NA or None may yet be a level
    return np.take_along_axis(cells, (2 * known + written).argmax(axis=0)[None], axis=0)[0], known.max(axis=0)


def _by_name(columns: np.ndarray, items: np.ndarray) -> list[tuple[int, np.ndarray]]:
    """`columns` are sorted."""
    names, starts = np.unique(columns, return_index=True)
    return list(zip(names.tolist(), np.split(items, starts[1:]), strict=False))


def _clash(table: Table, cells: np.ndarray, patient: str, name: str, count: int) -> str:
    return (
        f"{table.place(cells)}: patient '{shorten(patient)}' has different values of '{shorten(name)}' "
        f"(such clashes: {count:,}). Select one with `where`, or name a `last_by` column that orders them."
    )


def _lost_limits(table: Table, cells: np.ndarray, value: str, twin: str) -> str:
    return (
        f"{table.place(cells)}: {quoted(dict.fromkeys(table.texts(cells)), 3)} is a result beyond a limit, "
        f"which {value} leaves empty. Give `long` the `value: [{value}, {twin}]`."
    )


def _late(table: Table, cells: np.ndarray, name: str, day: str) -> str:
    return (
        f"{table.place(cells)}: '{shorten(name)}' is declared as baseline, but its last value follows day 1. "
        f"Give the file `where: {{{day}: {{max: 1}}}}`, or the column `measured_at` or `known_baseline: true`."
    )


def _mixture(table: Table, cells: np.ndarray, name: str, qualifier: str, long: Long) -> str:
    return (
        f"{table.place(cells)}: the rows of '{shorten(name)}' mix {quoted(table.texts(cells))}. Select one kind with "
        f"`where`; or give `long` the `name: [{', '.join(long.name)}, {qualifier}]` to keep them apart, "
        f"or `pool: [{qualifier}]` if they are the same measurement."
    )


def _order_of(table: Table, name: str, wanted: np.ndarray, missing: Sequence[str], ledger: Ledger) -> np.ndarray:
    """Numbers, or dates whose order is beyond doubt; NaN where there is neither."""
    cells = np.where(wanted, table.column(name, "long.last_by"), NO_CELL)
    when, kinds = table.numbers(cells, missing)
    if (written := kinds >= NOT_A_NUMBER).any():
        if not np.isnan(when).all():  # a year alone is a partial date
            written |= ~np.isnan(when)
        codes, texts = table.labels(cells[written])
        when[written] = moments(texts)[codes]
        remedy = f"Order by a study day, or by {EXAMPLES}."
        table.refuse(cells, written & np.isnan(when), f"is not a number or a clear date. {remedy}", ledger)
    return when
