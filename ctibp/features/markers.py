"""Features, declared subgroups and columns on one scale. Nothing here depends on arms or outcomes."""

import copy
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import combinations

import numpy as np

from ctibp.data.types import Column, Measurements
from ctibp.features.groups import RANKED, Group, Split, is_inside
from ctibp.stats.ranks import normal_scores
from ctibp.stats.rounding import as_text, round_between
from ctibp.work import chunks

MOST_LISTED = 1000  # a glob of more columns is an omics panel, which is summarised and never listed whole
FEWEST_DIFFERING = 5  # patients who must differ from the rest, for a marker to be tested
CACHED_CELLS = 1 << 16
PER_DEVIATION = "per SD"  # the contrast of an ordered column's effect
ENDS = "either end"  # the outside of a column's middle
OTHER_LEVELS = "other levels"  # the outside of one level among several


class Markers:
    """A marker is a group's membership, a column's rank-normal score, or one level of a categorical column.

    The groups come first. Each group and each column is the *owner* of its markers, and only a column with three
    or more unordered levels has several. Arrays are (markers,) unless they say otherwise.
    """

    def __init__(self, measurements: Measurements) -> None:
        self.measurements = measurements
        self.groups: tuple[Group, ...] = ()
        self._scale: Markers | None = None  # whose transforms these patients were given
        self.column, self.level = _lay_out(measurements.columns)  # a group has neither: -1 and RANKED
        self.family = _families(measurements.columns)[self.column]  # 0 for groups
        self.cut = _cuts(measurements.values, 0.5)  # (columns,) a round value at which the patients split most evenly
        self.quartiles = _quartiles(measurements)  # (2, columns) round values too; NaN in an unlisted glob
        scores = np.empty((len(measurements.values), len(self.column)), order="F")
        for chunk in chunks(*scores.T.shape):
            scores[:, chunk] = self._column_scores(chunk)
        self._standardise(scores, np.ones(len(self.column)))

    def with_groups(self, groups: Sequence[Group]) -> "Markers":
        markers, count = copy.copy(self), len(groups)
        markers.groups = (*groups, *self.groups)
        markers.column = np.r_[np.full(count, -1), self.column]
        markers.level = np.r_[np.full(count, RANKED), self.level]
        markers.family = np.r_[np.full(count, 0), self.family]
        scores = np.vstack([*(group.membership for group in groups), self.scores(slice(None)).T]).T
        markers._standardise(scores, np.r_[np.ones(count), self.spread])
        return markers

    def of_patients(self, rows: np.ndarray) -> "Markers":
        """With the same transforms and cut-offs, so that every question splits the patients alike."""
        if rows.all():
            return self
        markers = copy.copy(self)
        markers.measurements = self.measurements.of_patients(rows)
        markers.groups = tuple(group.of_patients(rows) for group in self.groups)
        markers._standardise(np.asfortranarray(np.where(self.present[rows], self.values[rows], np.nan)), self.spread)
        return markers

    def applied(self, measurements: Measurements) -> "Markers":
        """The columns' markers of other patients, who have the same columns, on the scale of these patients.

        A value between two of theirs gets a score between theirs, and one beyond them all gets the last.
        """
        markers, known, new = copy.copy(self), self._raw(self.measurements), self._raw(measurements)
        markers.measurements, markers.present, markers.values = measurements, ~np.isnan(new), np.zeros(new.shape)
        for marker in np.flatnonzero(self.varies):
            seen, rows = self.present[:, marker], markers.present[:, marker]
            knots, first = np.unique(known[seen, marker], return_index=True)
            markers.values[rows, marker] = np.interp(new[rows, marker], knots, self.values[seen, marker][first])
        markers.counts, markers._scale = markers.present.sum(axis=0), self
        return markers

    def extremes(self, markers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The lowest and highest scores, among the patients who set the scale."""
        scores = (self._scale or self).scores(markers)
        return np.fmin.reduce(scores), np.fmax.reduce(scores)

    @property
    def owners(self) -> int:
        return len(self.groups) + len(self.measurements.columns)

    def chunks(self) -> list[slice]:
        """Of the columns' markers."""
        first = len(self.groups)
        runs = chunks(len(self.column) - first, len(self.values), CACHED_CELLS)
        return [slice(run.start + first, run.stop + first) for run in runs]

    def scores(self, markers: np.ndarray | slice) -> np.ndarray:
        """As `values`, with NaN where missing."""
        return np.where(self.present[:, markers], self.values[:, markers], np.nan)

    def strongest(self, strength: np.ndarray) -> np.ndarray:
        """For each column, its marker with the largest absolute strength."""
        order = np.lexsort((-np.nan_to_num(np.abs(strength), nan=-1), self.column))
        return order[np.flatnonzero(np.diff(self.column, prepend=-1))]

    def of_levels(self, levels: Iterable[str]) -> np.ndarray:
        """For each column, the marker of the named level; without a name, the one that varies most."""
        columns = zip(self.measurements.columns, levels, strict=True)
        wanted = np.array([*(column.levels.index(name) if name else RANKED for column, name in columns), RANKED])
        return self.strongest(np.where(self.level == wanted[self.column], np.inf, self.spread))

    def sides(self, markers: np.ndarray | slice) -> tuple[np.ndarray, np.ndarray]:
        """(patients, markers) masks of those with a column's level or above its cut, and of the rest."""
        cells, columns = self.measurements, self.column[markers]
        inside = is_inside(cells.values[:, columns], cells.bounds[:, columns], self.level[markers], self.cut[columns])
        return inside == 1, inside == 0

    def side_names(self, markers: np.ndarray) -> list[tuple[str, str]]:
        columns = self.column[markers]
        return [
            side_names(self.measurements.columns[column], level, cut) if varies else ("", "")
            for column, level, cut, varies in zip(
                columns, self.level[markers], self.cut[columns].tolist(), self.varies[markers], strict=True
            )
        ]

    def group(self, marker: int) -> Group:
        """The marker as a split of the patients in two, with the definition that applies it to others."""
        if marker < len(self.groups):
            return self.groups[marker]
        column, level = self.column[marker], int(self.level[marker])
        cut = float(self.cut[column]) if level == RANKED else None
        sides = self.side_names(np.array([marker]))[0]
        return Split(self.measurements.columns[column].name, "column", sides, level, cut).applied(self.measurements, {})

    def parts(self, markers: np.ndarray) -> np.ndarray:
        """(patients, markers) 0, 1 or 2 for the low end, the middle or the high end of ordered columns; or NaN."""
        cells, columns = self.measurements, self.column[markers]
        low, high = (
            is_inside(cells.values[:, columns], cells.bounds[:, columns], RANKED, cuts[columns])
            for cuts in self.quartiles
        )
        return low + high

    def middle(self, marker: int) -> Group:
        """The middle half of an ordered column, against both ends."""
        column = self.column[marker]
        split = _middle(self.measurements.columns[column], *self.quartiles[:, column].tolist())
        return split.applied(self.measurements, {})

    def _column_scores(self, chunk: slice) -> np.ndarray:
        scores, ranked = self._raw(self.measurements, chunk), self.level[chunk] == RANKED
        scores[:, ranked] = normal_scores(scores[:, ranked])
        return scores

    def _raw(self, measurements: Measurements, chunk: slice = slice(None)) -> np.ndarray:
        """An ordered column's values, and 1 or 0 for a level."""
        columns, level = self.column[chunk], self.level[chunk]
        cells = _beyond_limits(measurements.values[:, columns], measurements.bounds[:, columns])
        return np.where((level == RANKED) | np.isnan(cells), cells, cells == level)

    def _standardise(self, scores: np.ndarray, earlier_spread: np.ndarray) -> None:
        """Takes over `scores`, and sets all that follows from them."""
        self.values = scores  # (patients, markers) with mean 0 and variance 1; 0 where missing
        self.present = ~np.isnan(scores)  # (patients, markers)
        self.counts = self.present.sum(axis=0)
        self.owner = np.r_[np.arange(len(self.groups)), len(self.groups) + self.column[len(self.groups) :]]
        self.testable, self.two_valued = np.empty((2, len(self.column)), dtype=bool)
        spread = np.empty(len(self.column))
        for chunk in chunks(scores.shape[1], len(scores), CACHED_CELLS):
            own, present, counts = scores[:, chunk], self.present[:, chunk], np.maximum(self.counts[chunk], 1)
            self.testable[chunk], self.two_valued[chunk] = _variety(own)
            own[~present] = 0
            own -= own.sum(axis=0) / counts * present
            spread[chunk] = np.sqrt((own * own).sum(axis=0) / counts)
            own /= np.where(spread[chunk] > 1e-9, spread[chunk], np.inf)
        self.varies = spread > 1e-9
        self.spread = spread * earlier_spread  # of the score before it was first standardised


def unlisted_blocks(columns: tuple[Column, ...]) -> np.ndarray:
    """(columns,) the number of each column's glob, from 1, if that is too large to list; else 0."""
    sizes = Counter(column.block for column in columns if column.block)
    numbers = {block: k for k, block in enumerate((b for b, size in sizes.items() if size > MOST_LISTED), 1)}
    return np.array([numbers.get(column.block, 0) for column in columns], dtype=int)


def is_skewed(values: np.ndarray) -> bool:
    """Whether observed values are better drawn on a logarithmic axis."""
    low, middle, high = np.quantile(values, [0.05, 0.5, 0.95])
    return bool(values.min() > 0 and high > 10 * low and high - middle > 2 * (middle - low))


def side_names(column: Column, level: int, cut: float) -> tuple[str, str]:
    if np.isnan(cut):
        return "", ""
    if column.type == "categorical":
        return column.levels[level], column.levels[0] if len(column.levels) == 2 else OTHER_LEVELS
    if column.type == "ordinal":
        below, above = column.levels[: int(cut) + 1], column.levels[int(cut) + 1 :]
        return above[0] + " or above" * (len(above) > 1), below[-1] + " or below" * (len(below) > 1)
    return f"above {as_text(cut)}", as_text(cut) + " or below" * bool(cut or column.type == "real")


def split_named(column: Column, inside: str) -> Split:
    """The split of which a table shows this side. It undoes `side_names`, so stored results need nothing more."""
    if column.type == "categorical":
        level = column.levels.index(inside)
        return Split(column.name, "column", side_names(column, level, 0.0), level)
    if column.levels:
        cuts = np.arange(len(column.levels) - 1.0).tolist()
        splits = (*(_above(column, cut) for cut in cuts), *(_middle(column, *pair) for pair in combinations(cuts, 2)))
        return next(split for split in splits if split.sides[0] == inside)
    low, *high = map(float, inside.removeprefix("above ").split(" up to "))
    return _middle(column, low, *high) if high else _above(column, low)


def _above(column: Column, cut: float) -> Split:
    return Split(column.name, "column", side_names(column, RANKED, cut), RANKED, cut)


def _middle(column: Column, low: float, high: float) -> Split:
    name = f"above {as_text(low)} up to {as_text(high)}"
    if levels := column.levels[int(low) + 1 : int(high) + 1]:
        name = levels[0] if len(levels) == 1 else f"{levels[0]} to {levels[-1]}"
    return Split(column.name, "column", (name, ENDS), RANKED, low, high)


def _lay_out(columns: Sequence[Column]) -> tuple[np.ndarray, np.ndarray]:
    """Each marker's column, and the level that it indicates: the second of two, or RANKED."""
    levels = np.array([len(column.levels) * (column.type == "categorical") for column in columns], dtype=int)
    markers = np.where(levels > 2, levels, 1)
    column = np.repeat(np.arange(len(levels)), markers)
    position = np.arange(len(column)) - (np.cumsum(markers) - markers)[column]
    return column, np.where(levels[column] > 2, position, levels[column] - 1)


def _families(columns: Sequence[Column]) -> np.ndarray:
    """1 for the columns declared by name, then a number for each glob."""
    blocks = {"": 1}
    return np.array([blocks.setdefault(column.block, len(blocks) + 1) for column in columns], dtype=int)


def _quartiles(measurements: Measurements) -> np.ndarray:
    quartiles, listed = np.full((2, len(measurements.columns)), np.nan), unlisted_blocks(measurements.columns) == 0
    quartiles[:, listed] = [_cuts(measurements.values[:, listed], below) for below in (0.25, 0.75)]
    return quartiles


def _cuts(values: np.ndarray, below: float) -> np.ndarray:
    """For each column, a round value that as nearly as possible this share of the patients do not exceed."""
    gaps = np.full((2, values.shape[1]), np.nan)
    for chunk in chunks(*values.T.shape) if len(values) > 1 else ():
        ordered = np.sort(values[:, chunk].T, axis=1)
        uneven = np.abs(np.arange(1, len(values)) - np.isfinite(ordered).sum(axis=1, keepdims=True) * below)
        place = np.where(ordered[:, 1:] > ordered[:, :-1], uneven, np.inf).argmin(axis=1)
        low, high = np.take_along_axis(ordered, place[:, None] + [0, 1], axis=1).T
        gaps[:, chunk] = np.where(high > low, [low, high], np.nan)
    # Through text, so that the cut-off that is applied is the one that is printed.
    printed = np.array([float(as_text(cut)) for cut in round_between(*gaps).tolist()])
    return np.where((gaps[0] <= printed) & (printed < gaps[1]), printed, gaps[0])


def _variety(scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    above, below = scores > np.fmin.reduce(scores), scores < np.fmax.reduce(scores)
    return np.minimum(above.sum(axis=0), below.sum(axis=0)) >= FEWEST_DIFFERING, ~(above & below).any(axis=0)


def _beyond_limits(cells: np.ndarray, bounds: np.ndarray) -> np.ndarray:
    """Rank "<5" just below 5, and ">200" just above 200."""
    if not bounds.any():
        return cells
    return np.where(bounds == 0, cells, np.nextafter(cells, np.copysign(np.inf, bounds)))
