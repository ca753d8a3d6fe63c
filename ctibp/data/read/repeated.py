"""A file's repeated rows as series in time, which summaries and trajectories start from."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ctibp.data.read.codes import UNMATCHED, is_missing
from ctibp.data.read.dates import Roster, calendar_days, moments
from ctibp.data.read.ledger import Ledger
from ctibp.data.read.long_names import mixed_names, qualifiers
from ctibp.data.read.numerals import NOT_A_NUMBER
from ctibp.data.read.sentinels import refuse_sentinels
from ctibp.data.read.table import NO_CELL, Table
from ctibp.errors import InputError
from ctibp.settings.repeated import Repeated
from ctibp.settings.units import days_in
from ctibp.text import counted, fold, quoted

MOST_DISPUTED = 0.1  # share of visits with several values, beyond which they are not mere repeats of a test
_MEASUREMENT = re.compile(r"paramcd|..testcd")


class Series(NamedTuple):
    """In order of owner and time. An owner is a patient, or a patient's one kind of measurement."""

    owners: np.ndarray
    times: np.ndarray
    values: np.ndarray

    def select(self, kept: np.ndarray) -> "Series":
        return Series(self.owners[kept], self.times[kept], self.values[kept])

    def reduced(self, starts: np.ndarray, how: str) -> np.ndarray:
        """The sum, mean, min or max of each run of values."""
        found = {"min": np.minimum, "max": np.maximum}.get(how, np.add).reduceat(self.values, starts)
        return found / np.diff(starts, append=len(self.values)) if how == "mean" else found

    @property
    def is_first(self) -> np.ndarray:
        return np.diff(self.owners, prepend=-1) != 0

    @property
    def is_last(self) -> np.ndarray:
        return np.diff(self.owners, append=-1) != 0


@dataclass(frozen=True)
class SeriesReader:
    table: Table
    ids: Sequence[str]  # each row's patient
    roster: Roster | None
    options: Repeated
    missing: Sequence[str]
    ledger: Ledger

    def rows(self, owners: np.ndarray, kinds: np.ndarray) -> Series:
        """Those up to `until` that have a time and a value. An owner of -1 marks a row to pass over."""
        times = self._times(owners >= 0)
        wanted = (owners >= 0) & (times <= self.options.until)
        values = self._values(wanted, kinds)
        kept = np.flatnonzero(wanted & ~np.isnan(values))
        return Series(owners, times, values).select(kept[np.lexsort((values[kept], times[kept], owners[kept]))])

    def visits(self, owners: np.ndarray, kinds: np.ndarray) -> Series:
        """With one value for each owner and time."""
        rows = self.rows(owners, kinds)
        starts = np.flatnonzero(rows.is_first | (np.diff(rows.times, prepend=np.nan) != 0))
        if not self.options.time or len(starts) == len(rows.times):
            return rows
        if not self.options.same_time and not self.options.grades:
            self._check_repeats(rows.reduced(starts, "min") != rows.reduced(starts, "max"))
        return rows.select(starts)._replace(values=rows.reduced(starts, self.options.at_one_time))

    def _times(self, wanted: np.ndarray) -> np.ndarray:
        if not (name := self.options.time):
            return np.full(len(wanted), self.options.until)
        cells = np.where(wanted, self.table.column(name, "time"), NO_CELL)
        times = self._elapsed(cells, self.options.origin) if self.options.origin else self._stated_times(name, cells)
        undated = wanted & np.isnan(times)
        if self.options.value:
            undated[undated] = ~is_missing(self.table.texts(self._value_cells[undated]), self.missing)
        if undated.any():
            lacking = f"a full date in {name} or {self.options.origin}" if self.options.origin else name
            text = f"{self.table.label} has {counted(int(undated.sum()), 'row')} without {lacking}, left unused."
            self.ledger.remark("repeated rows", name, text)
        return times

    def _stated_times(self, name: str, cells: np.ndarray) -> np.ndarray:
        worded = cells[self.table.numbers(cells, self.missing)[1] == NOT_A_NUMBER]
        if worded.size and not np.isnan(moments(self.table.labels(worded)[1])).all():
            raise InputError(
                f"{self.table.place(worded)}: `time` holds dates. Name the column with the date of randomization, in "
                "this file or the first, as `origin`; or name a study day as `time`."
            )
        return self._numbers(name, cells)

    def _elapsed(self, cells: np.ndarray, origin: str) -> np.ndarray:
        """Since the day of randomization, which is 0."""
        if self.roster and not self.table.find(origin):
            table, starts = self.roster.table, self.roster.cells(origin, self.ids)
        else:
            table, starts = self.table, self.table.column(origin, "origin")
        dates = calendar_days(self.table, cells, self.missing, self.ledger)
        starts = np.where(np.isnan(dates), NO_CELL, starts)
        days = dates - calendar_days(table, starts, self.missing, self.ledger)
        return days / (days_in(self.options.time_unit) or 1)

    @property
    def _value_cells(self) -> np.ndarray:
        return self.table.column(self.options.value or "", "value")

    def _values(self, wanted: np.ndarray, kinds: np.ndarray) -> np.ndarray:
        if not (name := self.options.value):
            return np.ones(len(wanted))
        cells = np.where(wanted, self._value_cells, NO_CELL)
        if self.options.grades:
            return self._ranks(cells)
        values = self._numbers(name, cells)
        if np.isnan(values).all() and not is_missing(self.table.labels(cells)[1], self.missing).all():
            self.ledger.refuse(f"If '{name}' holds grades, give its summary their `levels`, from the lowest.")
        kinds = np.where(np.isnan(values), -1, kinds)
        order = np.argsort(kinds, kind="stable")
        for rows in np.split(order, np.flatnonzero(np.diff(kinds[order])) + 1):
            refuse_sentinels(self.table, cells[rows], values[rows], self.options.not_missing, self.ledger)
        self._refuse_mixtures(name, kinds)
        return values

    def _ranks(self, cells: np.ndarray) -> np.ndarray:
        ranks = self.table.match(cells, self.options.grades, self.missing)
        remedy = "Add it to the summary's `levels`, or list it under `missing:`."
        self.table.refuse(
            cells, ranks == UNMATCHED, f"is not among {quoted(self.options.grades)}. {remedy}", self.ledger
        )
        return np.where(ranks >= 0, ranks, np.nan)

    def _numbers(self, name: str, cells: np.ndarray) -> np.ndarray:
        values, bounds = self.table.checked_numbers(cells, self.missing, self.ledger)
        if bounds.any():
            text = f"In {self.table.label}, {counted(int((bounds != 0).sum()), 'value')} of {name} beyond a limit"
            self.ledger.remark("repeated rows", name, f"{text} counted as the limit.")
        return values

    def _refuse_mixtures(self, value: str, kinds: np.ndarray) -> None:
        names, pooled = self.table.names, set(map(fold, self.options.pool))
        columns = [name for name in names if _MEASUREMENT.fullmatch(fold(name)) and fold(name) not in pooled]
        for column in (*columns, *qualifiers(names, value, self.options.pool)):
            for cells in mixed_names(self.table, column, kinds).values():
                self.ledger.refuse(
                    f"{self.table.place(cells)}: the values of '{value}' mix {quoted(self.table.texts(cells))}. "
                    f"Select one kind with `where`, or give `pool: [{column}]` if they are the same measurement."
                )
                return

    def _check_repeats(self, disputed: np.ndarray) -> None:
        if not disputed.any():
            return
        found = f"{self.table.label} has different values of {self.options.value} for one patient and time"
        if disputed.mean() > MOST_DISPUTED:
            self.ledger.refuse(
                f"{found}, at {disputed.mean():.0%} of the visits. Select one measurement with `where`; or give "
                "`same_time: mean` for repeated readings, `same_time: sum` for parts such as lesions, or "
                "`same_time: max` for the grades of several events."
            )
        else:
            text = f"{found}, at {counted(int(disputed.sum()), 'visit')}; their {self.options.at_one_time} was taken."
            self.ledger.remark("repeated rows", self.options.value or "", text)
