"""Columns that record one thing between them: several assays of an alteration, or the dummies of a categorical."""

import numpy as np

from ctibp.data.read.codes import levels_not_known
from ctibp.data.types import Column, Measurements
from ctibp.stats.estimates import divide

SAME_CALL = 0.75  # the correlation from which two yes-or-no results count as assays of one thing
MOST_ASSAYS = 4  # more columns than this that agree are a syndrome
FEWEST_DUMMIES = 3
FEWEST_WITH_BOTH = 20  # in fewer patients, two columns can look like recodings by chance
UNCODED = 0.1  # of the patients outside the commonest category, those who may have no dummy, as when it is unknown


def are_one_variable(cells: Measurements, columns: np.ndarray) -> bool:
    if len(columns) < 2 or not all(cells.columns[column].levels for column in columns):
        return False
    simplest = min(columns.tolist(), key=lambda column: len(cells.columns[column].levels))
    return _are_duplicates(cells, columns) or Categories(cells).dummy_set(simplest).issuperset(columns.tolist())


def is_unordered(column: Column) -> bool:
    return column.type == "categorical" or len(column.levels) == 2


def is_recoding(cells: Measurements, coarse: int, fine: int) -> bool:
    """Whether each result in one column always comes with the same result in another, as a diagnosis with its class."""
    both = np.all([_has_result(cells, column) for column in (coarse, fine)], axis=0)
    pairs = np.unique(cells.values[:, [fine, coarse]][both], axis=0)
    is_function = len(pairs) == len(np.unique(pairs[:, 0])) and len(np.unique(pairs[:, 1])) > 1
    return is_function and both.sum() >= FEWEST_WITH_BOTH


def call_correlations(call: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Of (patients,) 0s and 1s with each of (patients, calls), in the patients who have both. NaN is no result."""
    paired, positive = np.isfinite(others), others == 1
    patients, own = paired[np.isfinite(call)].sum(axis=0), paired[call == 1].sum(axis=0)
    theirs, both = positive[np.isfinite(call)].sum(axis=0), positive[call == 1].sum(axis=0)
    spread = np.sqrt(own * (patients - own)) * np.sqrt(theirs * (patients - theirs))
    return divide(patients * both - own * theirs, spread, 0.0)


class Categories:
    """Every level of every unordered column, among which to look for dummies.

    Those of a baseline column are baseline columns too, or what happened on treatment could change a global feature.
    """

    def __init__(self, cells: Measurements) -> None:
        counts = np.array([len(each.levels) * (is_unordered(each) and not each.derived) for each in cells.columns])
        columns = np.argsort(counts, kind="stable")  # so that a dummy goes before the level that it repeats
        self.column = np.repeat(columns, counts[columns])
        values = cells.values[:, self.column]
        self.known = np.isfinite(values)  # (patients, categories)
        self.inside = values == np.concatenate([np.arange(count) for count in counts[columns]])
        self.sizes, self.is_binary = self.inside.sum(axis=0), counts[self.column] == 2
        self.at_baseline = cells.at_baseline[self.column]

    def dummy_set(self, column: int) -> frozenset[int]:
        """The columns that, with this one, put each patient in exactly one category. Empty if there are none.

        All have two levels, but for the categorical that they were made from, which may supply the reference level.
        """
        for start in np.flatnonzero((self.column == column) & self.is_binary).tolist():
            chosen, patients = self._disjoint(start), self.known[:, start].sum()
            uncoded, not_commonest = patients - self.sizes[chosen].sum(), patients - self.sizes[chosen].max()
            if len(chosen) >= FEWEST_DUMMIES and uncoded <= UNCODED * not_commonest:
                return frozenset(self.column[chosen].tolist())
        return frozenset()

    def _disjoint(self, start: int) -> list[int]:
        """Adds the largest category that is known in the same patients and shares none with those so far."""
        chosen, possible = [start], (self.sizes > 0) & (self.known == self.known[:, [start]]).all(axis=0)
        possible &= self.at_baseline == self.at_baseline[start]
        while True:
            last = chosen[-1]
            possible &= ~self.inside[self.inside[:, last]].any(axis=0)
            possible &= self.column != self.column[last] if self.is_binary[last] else self.is_binary
            if not possible.any():
                return chosen
            chosen.append(int(np.argmax(self.sizes * possible)))


def _has_result(cells: Measurements, column: int) -> np.ndarray:
    """(patients,) A reflex test's "not done" tells the result before it, and is none itself."""
    values = cells.values[:, column]
    return np.isfinite(values) & ~np.isin(values, levels_not_known(cells.columns[column].levels))


def _are_duplicates(cells: Measurements, columns: np.ndarray) -> bool:
    """Whether one column makes a call that every other repeats. Graded scales alone make none."""
    if len(columns) > MOST_ASSAYS:
        return False
    calls = [_calls(cells, column) for column in columns]
    unordered = (own for own, column in zip(calls, columns, strict=True) if is_unordered(cells.columns[column]))
    return any(
        all(np.abs(call_correlations(call, other)).max() > SAME_CALL for other in calls)
        for own in unordered
        for call in own.T
    )


def _calls(cells: Measurements, column: int) -> np.ndarray:
    """(patients, levels) 1 for having each level or, on a graded scale, for reaching it."""
    values, levels = cells.values[:, [column]], np.arange(len(cells.columns[column].levels))
    calls = values == levels if is_unordered(cells.columns[column]) else values >= levels
    return np.where(np.isnan(values), np.nan, calls)
