"""Each cell's log-likelihood as a parabola in its latent mean m: shift * m - precision * m^2 / 2.

That is exact for an observed y, and zero for a missing cell. For a level or an interval the parabola passes through
the lowest and highest mean that the features allow, which is exact too for one feature without spread. Where scores
are graded, an interval's is then refined by expectation propagation (Minka, 2001).
"""

import numpy as np
from numpy.polynomial.hermite_e import hermegauss
from scipy.special import log_ndtr, ndtr

from ctibp.features.ibp.links import NO_LEVEL
from ctibp.features.ibp.parameters import Parameters
from ctibp.features.ibp.problem import choice_runs
from ctibp.features.ibp.solve import fitted_variances, quadratic, relaxed
from ctibp.work import chunks

NODES, WEIGHTS = hermegauss(24)
WEIGHTS /= WEIGHTS.sum()
REFINEMENTS, STEP = 5, 0.8  # a fixed number, so that a patient's result does not depend on the others


def parabolas(
    parameters: Parameters, low: np.ndarray, high: np.ndarray, covariates: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Shift and precision, (columns, patients), of the cells from `low` to `high`."""
    exact, design = low == high, parameters.prior_design(covariates)
    precision = exact / parameters.variance[:, None]
    shift = np.where(exact, low, 0) * precision
    bounded = ~exact & (np.isfinite(low) | np.isfinite(high)) & (parameters.links.level[:, None] == NO_LEVEL)
    for rows in chunks(*low.shape):
        cells = bounded[rows]
        shift[rows][cells], precision[rows][cells] = _secants(parameters, rows, cells, low[rows], high[rows], design)
    _add_levels(parameters, low, design.mean(axis=1), shift, precision)
    bounded &= np.count_nonzero(parameters.loadings[parameters.spread > 0], axis=0)[:, None] > 0
    for _ in range(REFINEMENTS * bool(bounded.any())):
        _refine(parameters, covariates, bounded, low, high, shift, precision)
    return shift, precision


def cavity(
    mean: np.ndarray, variance: np.ndarray, shift: np.ndarray, precision: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The moments of a cell's latent mean without the cell's own parabola."""
    others = np.maximum(1 - precision * variance, 1e-3)
    return (mean - variance * shift) / others, variance / others


def _secants(
    parameters: Parameters, rows: slice, cells: np.ndarray, low: np.ndarray, high: np.ndarray, design: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    column = np.nonzero(cells)[0]
    offset, step = (each[column] for each in _spans(parameters, rows))
    middle = (parameters.loadings[:, rows].T @ design)[cells] + offset
    deviation = np.sqrt(parameters.variance[rows][column])
    heights = [
        _log_mass((low[cells] - mean) / deviation, (high[cells] - mean) / deviation)
        for mean in (middle - step, middle, middle + step)
    ]
    return _through(heights, middle, step)


def _add_levels(
    parameters: Parameters, low: np.ndarray, mean_design: np.ndarray, shift: np.ndarray, precision: np.ndarray
) -> None:
    """Each level's parabola holds the other levels at their typical means."""
    for first, last in choice_runs(parameters.links):
        level, patients = np.nonzero(np.isfinite(low[first:last]))
        typical = parameters.loadings[:, first:last].T @ mean_design
        for index, (offset, step) in enumerate(zip(*_spans(parameters, slice(first, last)), strict=True)):
            middle, means = typical[index] + offset, np.repeat(typical[None], 3, axis=0)
            means[:, index] = middle + step * np.array([-1, 0, 1])
            by_level = _through(list(np.log(level_probabilities(means))), middle, step)
            shift[first + index, patients], precision[first + index, patients] = (each[level] for each in by_level)


def _refine(
    parameters: Parameters,
    covariates: np.ndarray,
    bounded: np.ndarray,
    low: np.ndarray,
    high: np.ndarray,
    shift: np.ndarray,
    precision: np.ndarray,
) -> None:
    """Move each parabola toward the one that has its interval's effect, given the patient's other cells."""
    first = parameters.covariates
    likelihood = quadratic(parameters, covariates, shift, precision)
    scores = relaxed(parameters, parameters.possible(covariates)[first:], likelihood)
    design, columns = np.vstack([covariates, scores.mean.T]), np.flatnonzero(bounded.any(axis=1))
    for part in chunks(len(columns), low.shape[1]):
        loadings, inside = parameters.loadings[:, columns[part]], bounded[columns[part]]
        position, patient = np.nonzero(inside)
        cells = (columns[part][position], patient)
        fitted = (loadings.T @ design)[inside], fitted_variances(loadings[first:], scores.covariance)[inside]
        mean, variance = cavity(*fitted, shift[cells], precision[cells])
        slope, curvature = _derivatives(low[cells], high[cells], mean, variance + parameters.variance[cells[0]])
        shift[cells] += STEP * ((slope + curvature * mean) / (1 - curvature * variance) - shift[cells])
        precision[cells] += STEP * (curvature / (1 - curvature * variance) - precision[cells])


def _derivatives(
    low: np.ndarray, high: np.ndarray, mean: np.ndarray, variance: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The slope and the negative curvature, in the mean, of a normal's log mass on an interval."""
    a, b = (np.clip((limit - mean) / np.sqrt(variance), -1e3, 1e3) for limit in (low, high))
    scale = _log_mass(a, b) + np.log(2 * np.pi) / 2
    at_a, at_b = np.exp(-a * a / 2 - scale), np.exp(-b * b / 2 - scale)
    narrowing = np.clip((at_a - at_b) ** 2 - a * at_a + b * at_b, 0, 1)
    return (at_a - at_b) / np.sqrt(variance), narrowing / variance


def level_probabilities(means: np.ndarray) -> np.ndarray:
    """The chance that each of unit normals with these means (..., levels) is the largest."""
    gaps = means[..., :, None, None] - means[..., None, :, None] + NODES
    wins = (np.maximum(ndtr(gaps), 1e-12).prod(axis=-2) / ndtr(NODES)) @ WEIGHTS + 1e-300
    return wins / wins.sum(axis=-1, keepdims=True)


def _spans(parameters: Parameters, columns: slice) -> tuple[np.ndarray, np.ndarray]:
    """Where the middle of each column's range of means lies from the prior mean, and half the range."""
    features = slice(parameters.covariates, None)
    loadings, share = parameters.loadings[features, columns], parameters.share[features, None]
    steps = loadings * parameters.gap[features, None]
    likely = np.maximum(2.5 * np.sqrt((steps**2 * share * (1 - share)).sum(0)), np.abs(steps).max(0, initial=0))
    lowest = np.maximum(np.minimum(-share * steps, (1 - share) * steps).sum(axis=0), -likely)
    highest = np.minimum(np.maximum(-share * steps, (1 - share) * steps).sum(axis=0), likely)
    graded = 3 * ((loadings * parameters.spread[features, None]) ** 2).sum(axis=0)
    return (lowest + highest) / 2, np.maximum(np.sqrt((highest - lowest) ** 2 / 4 + graded), 0.05)


def _log_mass(low: np.ndarray, high: np.ndarray) -> np.ndarray:
    """Of a standard normal; mirrored into the lower tail, where it keeps its precision."""
    upper, lower = log_ndtr(np.minimum(high, -low)), log_ndtr(np.minimum(low, -high))
    return upper + np.log(-np.expm1(np.minimum(lower - upper, -1e-300)))


def _through(heights: list[np.ndarray], middle: np.ndarray, step: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    left, centre, right = heights
    precision = np.maximum((2 * centre - left - right) / step**2, 0)
    return (right - left) / (2 * step) + precision * middle, precision
