"""Who is inside each declared subgroup: 1, 0, or NaN for a patient of whom it cannot be told."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ctibp.data.read.codes import ABSENT, match_codes, unused_codes
from ctibp.data.read.declared import known_at
from ctibp.data.read.ledger import Ledger
from ctibp.data.read.sentinels import refuse_sentinels, refuse_spreadsheet_errors
from ctibp.data.read.table import Table
from ctibp.data.types import ABOVE, BELOW, Column, Measurements
from ctibp.errors import InputError
from ctibp.settings.files import Condition
from ctibp.settings.pipeline import Settings
from ctibp.text import fold, quoted, shorten, suggestion


def read_subgroups(
    table: Table, measurements: Measurements, settings: Settings, ledger: Ledger, *, new_patients: bool = False
) -> dict[str, np.ndarray]:
    """New patients need not have every column or code that the conditions name."""
    if not settings.subgroups:
        return {}
    declared = {fold(column.name): index for index, column in enumerate(measurements.columns)}
    reader = _SubgroupReader(table, measurements, declared, settings, ledger, new_patients)
    subgroups = {}
    for name, conditions in settings.subgroups.items():
        with ledger.gathering():
            subgroups[name] = _all_hold([reader.holds(name, *each) for each in conditions.items()])
    return subgroups


def _all_hold(answers: Sequence[np.ndarray]) -> np.ndarray:
    """One condition that fails decides, even if another cannot be told."""
    return np.where((np.array(answers) == 0).any(axis=0), 0.0, np.min(answers, axis=0))


@dataclass(frozen=True)
class _SubgroupReader:
    """A declared column is taken as it was typed, and any other from the table."""

    table: Table
    measurements: Measurements
    declared: dict[str, int]
    settings: Settings
    ledger: Ledger
    new_patients: bool

    def holds(self, subgroup: str, name: str, condition: Condition) -> np.ndarray:
        index = self.declared.get(fold(name))
        self._refuse_if_not_baseline(subgroup, name, index)
        if self.new_patients and index is None and not self.table.find(name):
            return np.full(len(self.measurements.values), np.nan)
        answers = [self._listed(subgroup, name, index, codes, wanted) for codes, wanted in condition.lists]
        if condition.has_range:
            answers.append(_within(*self._numbers(name, index), condition))
        return _all_hold(answers)

    def _refuse_if_not_baseline(self, subgroup: str, name: str, index: int | None) -> None:
        on_treatment = index is not None and self.measurements.columns[index].measured_at is not None
        later = known_at(self.table, self.table.find(name), self.settings.columns)
        if on_treatment or later or fold(name) in map(fold, self.settings.reserved[1:]):
            raise InputError(
                f"The subgroup '{shorten(subgroup)}' depends on '{shorten(name)}', which was not known before "
                "randomization, so the arms cannot be compared in it. Define it by baseline columns."
            )

    def _listed(self, subgroup: str, name: str, index: int | None, codes: list[str], wanted: bool) -> np.ndarray:
        cells, texts = self._labels(name, index)
        matches = match_codes(texts, codes, self.settings.missing)
        if "" in codes:  # being untested is then what the condition asks about
            matches[matches == ABSENT] = codes.index("")
        if not self.new_patients and (unused := unused_codes(codes, matches)):
            raise InputError(
                f"{self.table.label}, column '{shorten(name)}': no patient has {quoted(unused)}, which the subgroup "
                f"'{shorten(subgroup)}' names. {suggestion(unused[0], texts[1:])}"
            )
        return np.where(matches == ABSENT, np.nan, (matches >= 0) == wanted)[cells]

    def _labels(self, name: str, index: int | None) -> tuple[np.ndarray, list[str]]:
        """As `Table.labels`."""
        if index is None:
            cells = self.table.column(name, "subgroups")
            refuse_spreadsheet_errors(self.table, cells, self.settings.missing, self.ledger)
            return self.table.labels(cells)
        values = self.measurements.values[:, index]
        if levels := self.measurements.columns[index].levels:
            return np.nan_to_num(values, nan=-1).astype(int) + 1, ["", *levels]
        distinct = np.unique(values[~np.isnan(values)])
        return np.where(np.isnan(values), 0, np.searchsorted(distinct, values) + 1), ["", *map(repr, distinct.tolist())]

    def _numbers(self, name: str, index: int | None) -> tuple[np.ndarray, np.ndarray]:
        if index is None:
            cells = self.table.column(name, "subgroups")
            values, bounds = self.table.checked_numbers(cells, self.settings.missing, self.ledger)
            refuse_sentinels(self.table, cells, values, (), self.ledger)
            return values, bounds
        column, values = self.measurements.columns[index], self.measurements.values[:, index]
        if column.levels:
            values = np.append(_level_numbers(column), np.nan)[np.nan_to_num(values, nan=-1).astype(int)]
        return values, self.measurements.bounds[:, index]


def _level_numbers(column: Column) -> list[float]:
    try:
        return [float(level) for level in column.levels]
    except ValueError:
        raise InputError(
            f"`subgroups` gives `min` or `max` for '{shorten(column.name)}', whose levels are not numbers. "
            f"List those that are inside, from {quoted(column.levels)}."
        ) from None


def _within(values: np.ndarray, bounds: np.ndarray, condition: Condition) -> np.ndarray:
    """A result such as "<50" is inside or outside only if all that it might stand for is."""
    low, high = condition.range
    least = np.select([bounds == BELOW, bounds == ABOVE], [-np.inf, np.nextafter(values, np.inf)], values)
    most = np.select([bounds == ABOVE, bounds == BELOW], [np.inf, np.nextafter(values, -np.inf)], values)
    return np.select([(least >= low) & (most <= high), (most < low) | (least > high)], [1.0, 0.0], np.nan)
