"""A file's repeated rows as series in time, which summaries and trajectories start from."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ctibp.data.read.long_names import mixed_names, qualifiers
from ctibp.data.read.sentinels import refuse_sentinels
from ctibp.data.read.table import NO_CELL, Findings, Table
from ctibp.settings.files import Long
from ctibp.settings.repeated import Repeated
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

    @property
    def is_first(self) -> np.ndarray:
        return np.diff(self.owners, prepend=-1) != 0

    @property
    def is_last(self) -> np.ndarray:
        return np.diff(self.owners, append=-1) != 0


@dataclass(frozen=True)
class SeriesReader:
    table: Table
    options: Repeated
    missing: Sequence[str]
    findings: Findings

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
        sums, counts = np.add.reduceat(rows.values, starts), np.diff(starts, append=len(rows.times))
        if not self.options.same_time:
            self._check_repeats(rows.values[starts] != rows.values[starts + counts - 1])
        return rows.select(starts)._replace(values=sums if self.options.same_time == "sum" else sums / counts)

    def _times(self, wanted: np.ndarray) -> np.ndarray:
        if not (name := self.options.time):
            return np.full(len(wanted), self.options.until)
        times = self._numbers(name, "time", wanted)
        undated = wanted & np.isnan(times)
        if self.options.value:
            undated &= ~np.isnan(self.table.numbers(self.table.column(self.options.value, "value"), self.missing)[0])
        if undated.any():
            text = f"{self.table.label} has {counted(int(undated.sum()), 'row')} without {name}, left unused."
            self.findings.remark("repeated rows", name, text)
        return times

    def _values(self, wanted: np.ndarray, kinds: np.ndarray) -> np.ndarray:
        if not (name := self.options.value):
            return np.ones(len(wanted))
        values, cells = self._numbers(name, "value", wanted), self.table.column(name, "value")
        kinds = np.where(np.isnan(values), -1, kinds)
        order = np.argsort(kinds, kind="stable")
        for rows in np.split(order, np.flatnonzero(np.diff(kinds[order])) + 1):
            refuse_sentinels(self.table, cells[rows], values[rows], self.options.not_missing, self.findings)
        self._refuse_mixtures(name, kinds)
        return values

    def _numbers(self, name: str, setting: str, wanted: np.ndarray) -> np.ndarray:
        cells = np.where(wanted, self.table.column(name, setting), NO_CELL)
        values, bounds = self.table.checked_numbers(cells, self.missing, self.findings)
        if bounds.any():
            text = f"In {self.table.label}, {counted(int((bounds != 0).sum()), 'value')} of {name} beyond a limit"
            self.findings.remark("repeated rows", name, f"{text} counted as the limit.")
        return values

    def _refuse_mixtures(self, value: str, kinds: np.ndarray) -> None:
        names, pooled = self.table.names, set(map(fold, self.options.pool))
        columns = [name for name in names if _MEASUREMENT.fullmatch(fold(name)) and fold(name) not in pooled]
        for column in (*columns, *qualifiers(names, Long(name=[value], value=[value], pool=self.options.pool))):
            for cells in mixed_names(self.table, column, kinds).values():
                self.findings.refuse(
                    f"{self.table.place(cells)}: the values of '{value}' mix {quoted(self.table.texts(cells))}. "
                    f"Select one kind with `where`, or give `pool: [{column}]` if they are the same measurement."
                )
                return

    def _check_repeats(self, disputed: np.ndarray) -> None:
        if not disputed.any():
            return
        found = f"{self.table.label} has different values of {self.options.value} for one patient and time"
        if disputed.mean() > MOST_DISPUTED:
            self.findings.refuse(
                f"{found}, at {disputed.mean():.0%} of the visits. Select one measurement with `where`; or give "
                "`same_time: mean` for repeated readings, or `same_time: sum` for parts such as lesions."
            )
        else:
            text = f"{found}, at {counted(int(disputed.sum()), 'visit')}; their mean was taken."
            self.findings.remark("repeated rows", self.options.value or "", text)
