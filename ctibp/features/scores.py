"""Columns as markers on a common scale, which skew and outliers cannot sway."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from ctibp.data.types import Measurements
from ctibp.work import chunks

RANKED = -1


@dataclass(frozen=True)
class Scores:
    """Every column gives one marker, in order, except that three or more unordered levels give one each."""

    values: np.ndarray  # (patients, markers); NaN if missing; constant if the column is
    column: np.ndarray  # (markers,) index of the marker's column
    level: np.ndarray  # (markers,) the level that a 0/1 marker indicates (the second of two), or RANKED


def marker_scores(measurements: Measurements) -> Scores:
    """Rank-normal scores of ordered columns, and 0/1 indicators for categorical ones."""
    levels = np.array([len(c.levels) * (c.type == "categorical") for c in measurements.columns], dtype=int)
    markers = np.where(levels > 2, levels, 1)
    column = np.repeat(np.arange(len(levels)), markers)
    position = np.arange(len(column)) - (np.cumsum(markers) - markers)[column]
    level = np.where(levels[column] > 2, position, levels[column] - 1)
    values = np.empty((len(measurements.values), len(column)), order="F")
    for chunk in chunks(*values.T.shape):
        cells, bounds = measurements.values[:, column[chunk]], measurements.bounds[:, column[chunk]]
        ranked = level[chunk] == RANKED
        scores = np.where(np.isnan(cells), np.nan, cells == level[chunk])
        scores[:, ranked] = normal_scores(_beyond_limits(cells, bounds)[:, ranked])
        values[:, chunk] = scores
    return Scores(values, column, level)


def normal_scores(values: np.ndarray) -> np.ndarray:
    """The normal quantile of each cell's mid-rank in its column (patients, columns); NaN stays NaN."""
    missing = np.isnan(values.T)
    filled = np.ascontiguousarray(np.where(missing, np.inf, values.T))
    order = np.argsort(filled, axis=1)
    in_order = np.take_along_axis(filled, order, axis=1)
    place = np.arange(len(values))
    starts = np.ones(filled.shape, dtype=bool)
    starts[:, 1:] = in_order[:, 1:] != in_order[:, :-1]
    first = np.maximum.accumulate(np.where(starts, place, 0), axis=1)
    ends = np.roll(starts, -1, axis=1)
    last = np.minimum.accumulate(np.where(ends, place, len(values))[:, ::-1], axis=1)[:, ::-1]
    observed = np.maximum(len(values) - missing.sum(axis=1, keepdims=True), 1)
    scores = np.empty(filled.shape)
    np.put_along_axis(scores, order, ndtri((first + last + 1) / (2 * observed)), axis=1)
    scores[missing] = np.nan
    return scores.T


def _beyond_limits(cells: np.ndarray, bounds: np.ndarray) -> np.ndarray:
    """Rank "<5" just below 5, and ">200" just above 200."""
    if not bounds.any():
        return cells
    return np.where(bounds == 0, cells, np.nextafter(cells, np.copysign(np.inf, bounds)))
