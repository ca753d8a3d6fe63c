"""Each cell's log-likelihood as a parabola in its latent mean m: shift * m - precision * m^2 / 2.

That is exact for an observed y, and zero for a missing cell. For a level or an interval the parabola passes through
the lowest and highest mean that the features allow, so it is exact there too if one feature loads on the column.
"""

import numpy as np
from numpy.polynomial.hermite_e import hermegauss
from scipy.special import log_ndtr, ndtr

from ctibp.features.ibp.links import NO_LEVEL
from ctibp.features.ibp.parameters import Parameters
from ctibp.features.ibp.problem import choice_runs
from ctibp.work import chunks

NODES, WEIGHTS = hermegauss(24)
WEIGHTS /= WEIGHTS.sum()


def parabolas(
    parameters: Parameters, low: np.ndarray, high: np.ndarray, design: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Shift and precision, (columns, patients), of the cells from `low` to `high`, around the prior's `design`."""
    shift, precision = np.zeros((2, *low.shape), dtype=np.float32)
    offset, half_span = _spans(parameters)
    for rows in chunks(*low.shape):
        exact = low[rows] == high[rows]
        precision[rows] = exact / parameters.variance[rows, None]
        shift[rows] = np.where(exact, low[rows], 0) * precision[rows]
        bounded = ~exact & (np.isfinite(low[rows]) | np.isfinite(high[rows]))
        column, patient = np.nonzero(bounded & (parameters.links.level[rows, None] == NO_LEVEL))
        middle = (parameters.loadings[:, rows].T @ design)[column, patient]
        column += rows.start
        cells, step = (column, patient), half_span[column]
        middle = middle + offset[column]
        deviation = np.sqrt(parameters.variance[column])
        heights = [
            _log_mass((low[cells] - mean) / deviation, (high[cells] - mean) / deviation)
            for mean in (middle - step, middle, middle + step)
        ]
        shift[cells], precision[cells] = _through(heights, middle, step)
    typical = parameters.loadings.T @ design.mean(axis=1)
    for first, last in choice_runs(parameters.links):
        level, patients = np.nonzero(np.isfinite(low[first:last]))
        for d in range(first, last):
            middle = typical[d] + offset[d]
            means = np.repeat(typical[None, first:last], 3, axis=0)
            means[:, d - first] = middle + half_span[d] * np.array([-1, 0, 1])
            by_level = _through(list(np.log(level_probabilities(means))), middle, half_span[d])
            shift[d, patients], precision[d, patients] = by_level[0][level], by_level[1][level]
    return shift, precision


def level_probabilities(means: np.ndarray) -> np.ndarray:
    """The chance that each of unit normals with these means (..., levels) is the largest."""
    gaps = means[..., :, None, None] - means[..., None, :, None] + NODES
    wins = (np.maximum(ndtr(gaps), 1e-12).prod(axis=-2) / ndtr(NODES)) @ WEIGHTS + 1e-300
    return wins / wins.sum(axis=-1, keepdims=True)


def _spans(parameters: Parameters) -> tuple[np.ndarray, np.ndarray]:
    """Where the middle of each column's range of means lies from the prior mean, and half the range."""
    loadings = parameters.loadings[parameters.covariates :].astype(float)
    share = parameters.share[parameters.covariates :, None]
    likely = np.maximum(2.5 * np.sqrt((loadings**2 * share * (1 - share)).sum(0)), np.abs(loadings).max(0, initial=0))
    lowest = np.maximum(np.minimum(-share * loadings, (1 - share) * loadings).sum(axis=0), -likely)
    highest = np.minimum(np.maximum(-share * loadings, (1 - share) * loadings).sum(axis=0), likely)
    return (lowest + highest) / 2, np.maximum((highest - lowest) / 2, 0.05)


def _log_mass(low: np.ndarray, high: np.ndarray) -> np.ndarray:
    """Of a standard normal; mirrored into the lower tail, where it keeps its precision."""
    upper, lower = log_ndtr(np.minimum(high, -low)), log_ndtr(np.minimum(low, -high))
    return upper + np.log(-np.expm1(np.minimum(lower - upper, -1e-300)))


def _through(heights: list[np.ndarray], middle: np.ndarray, step: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    left, centre, right = heights
    precision = np.maximum((2 * centre - left - right) / step**2, 0)
    return (right - left) / (2 * step) + precision * middle, precision
