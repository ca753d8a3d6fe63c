"""Columns as the descriptive tables see them: as scores, and as a split of the patients in two."""

from collections import Counter
from collections.abc import Iterable
from functools import cached_property

import numpy as np

from ctibp.data.types import Column, Measurements
from ctibp.features.scores import RANKED, marker_scores
from ctibp.stats.estimates import divide
from ctibp.stats.rounding import as_text, round_between
from ctibp.work import chunks

WIDE = 1000  # a block of more columns is an omics panel, which is summarised and never listed whole


class Markers:
    """A marker is a column, or one level of a categorical column with three or more."""

    def __init__(self, measurements: Measurements) -> None:
        self.measurements = measurements
        scores = marker_scores(measurements)
        self.column, self.level = scores.column, scores.level
        self.scores = scores.values  # (patients, markers), with mean 0 and variance 1; NaN if missing
        self.observed = np.empty(len(self.column), dtype=int)
        self.varies = np.empty(len(self.column), dtype=bool)
        self.spread = np.empty(len(self.column))  # of the score before it was standardised
        for chunk in self.chunks():
            self._standardise(chunk)

    def chunks(self) -> list[slice]:
        return chunks(len(self.column), len(self.scores), cells=1 << 16)

    def strongest(self, strength: np.ndarray) -> np.ndarray:
        """For each column, its marker with the largest absolute strength."""
        order = np.lexsort((-np.nan_to_num(np.abs(strength), nan=-1), self.column))
        return order[np.flatnonzero(np.diff(self.column, prepend=-1))]

    def of_levels(self, levels: Iterable[str]) -> np.ndarray:
        """For each column, the marker of the named level; without a name, the one that varies most."""
        columns = zip(self.measurements.columns, levels, strict=True)
        wanted = np.array([column.levels.index(name) if name else RANKED for column, name in columns], dtype=int)
        return self.strongest(np.where(self.level == wanted[self.column], np.inf, self.spread))

    def sides(self, markers: np.ndarray | slice) -> tuple[np.ndarray, np.ndarray]:
        """(patients, markers) masks of those with the level or above the median, and of the rest."""
        values = self.measurements.values[:, self.column[markers]]
        level = self.level[markers]
        inside = np.where(level == RANKED, values > self._gaps[0, self.column[markers]], values == level)
        return inside, ~inside & ~np.isnan(values)

    def side_names(self, markers: np.ndarray) -> list[tuple[str, str]]:
        columns = self.column[markers]
        cuts = round_between(*self._gaps[:, columns])
        return [
            side_names(self.measurements.columns[column], level, cut) if varies else ("", "")
            for column, level, cut, varies in zip(
                columns, self.level[markers], cuts.tolist(), self.varies[markers], strict=True
            )
        ]

    @cached_property
    def _gaps(self) -> np.ndarray:
        """(2, columns): the neighbouring values between which the patients split most evenly."""
        values = self.measurements.values
        gaps = np.full((2, values.shape[1]), np.nan)
        for chunk in chunks(*values.T.shape) if len(values) > 1 else ():
            ordered = np.sort(values[:, chunk].T, axis=1)
            uneven = np.abs(np.arange(1, len(values)) - np.isfinite(ordered).sum(axis=1, keepdims=True) / 2)
            place = np.where(ordered[:, 1:] > ordered[:, :-1], uneven, np.inf).argmin(axis=1)
            low, high = np.take_along_axis(ordered, place[:, None] + [0, 1], axis=1).T
            gaps[:, chunk] = np.where(high > low, [low, high], np.nan)
        return gaps

    def _standardise(self, chunk: slice) -> None:
        scores = self.scores[:, chunk]
        observed = self.observed[chunk] = np.isfinite(scores).sum(axis=0)
        scores -= divide(np.nansum(scores, axis=0), observed)
        spread = self.spread[chunk] = np.sqrt(divide(np.nansum(scores**2, axis=0), observed))
        self.varies[chunk] = spread > 1e-9
        scores /= np.where(self.varies[chunk], spread, np.inf)


def wide_blocks(columns: tuple[Column, ...]) -> np.ndarray:
    """(columns,) the number of each column's wide block, from 1; 0 for all other columns."""
    sizes = Counter(column.block for column in columns)
    numbers = {block: k for k, block in enumerate((b for b, size in sizes.items() if size > WIDE), 1)}
    return np.array([numbers.get(column.block, 0) for column in columns], dtype=int)


def is_skewed(values: np.ndarray) -> bool:
    """Whether observed values are better drawn on a logarithmic axis."""
    low, middle, high = np.quantile(values, [0.05, 0.5, 0.95])
    return bool(values.min() > 0 and high > 10 * low and high - middle > 2 * (middle - low))


def side_names(column: Column, level: int, cut: float) -> tuple[str, str]:
    if np.isnan(cut):
        return "", ""
    if column.type == "categorical":
        return column.levels[level], column.levels[0] if len(column.levels) == 2 else "other levels"
    if column.type == "ordinal":
        below, above = column.levels[: int(cut) + 1], column.levels[int(cut) + 1 :]
        return above[0] + " or above" * (len(above) > 1), below[-1] + " or below" * (len(below) > 1)
    return f"above {as_text(cut)}", as_text(cut) + " or below" * bool(cut or column.type == "real")
