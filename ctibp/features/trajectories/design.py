"""From visits to what the sampler sees: a scale for the values, and a spline basis for the times."""

from dataclasses import dataclass

import numpy as np

from ctibp.data.visits import Scale, Visits
from ctibp.features.trajectories.kernels.state import TERMS, Priors, Problem
from ctibp.features.trajectories.partition import smallest_cluster

LEAST_NOISE = 0.05  # of the typical change within a patient; without a floor, repeated values would have none


@dataclass(frozen=True)
class Spline:
    """Natural cubic, without an intercept, and orthonormal over the visits. Terms that few times cannot fill are 0."""

    knots: np.ndarray
    rotation: np.ndarray  # (knots - 1, TERMS)

    @classmethod
    def of(cls, times: np.ndarray) -> "Spline":
        distinct = np.unique(times)
        knots = np.quantile(distinct, np.linspace(0, 1, min(len(distinct), TERMS + 1)))
        terms = _natural_terms(times, knots)
        _, lengths, axes = np.linalg.svd(terms - terms.mean(axis=0), full_matrices=False)
        rotation = axes.T / np.maximum(lengths, 1e-6 * lengths[0]) * np.sqrt(len(times))
        return cls(knots, np.pad(rotation, ((0, 0), (0, TERMS - len(lengths)))))

    def __call__(self, times: np.ndarray) -> np.ndarray:
        """(times, TERMS), and 0 at the first knot: a curve is a change from there."""
        return _natural_terms(times, self.knots) @ self.rotation


@dataclass(frozen=True)
class SplineDesign:
    problem: Problem
    spline: Spline
    scale: Scale
    scaled: np.ndarray  # (visits,) the values on that scale
    unit: float  # of the problem's values, on that scale


def lay_out(visits: Visits) -> SplineDesign:
    """Every patient has two visits or more."""
    starts, scale = visits.starts, visits.scale or choose_scale(visits)
    scaled = _logarithm(visits.values) if scale == "log" else visits.values
    changes = _centred(scaled, starts)
    unit = _typical_size(changes, starts)
    steps = np.diff(np.unique(scaled))
    rounding = np.median(steps) / unit / 2 if steps.size else 0.0
    priors = Priors(most_precision=float(max(LEAST_NOISE, rounding) ** -2))
    spline = Spline.of(visits.times)
    return SplineDesign(Problem(starts, spline(visits.times), changes / unit, priors), spline, scale, scaled, unit)


def choose_scale(visits: Visits) -> Scale:
    """Logarithms if patients vary in proportion to their first value, more nearly than by a fixed amount.

    That is the slope of Tukey's spread-against-level plot. On the wrong scale, a level would pass for a shape.
    """
    starts = visits.starts
    spread = np.add.reduceat(np.abs(_centred(visits.values, starts)), starts[:-1]) / np.diff(starts)
    level = visits.values[starts[:-1]]
    usable = (level > 0) & (spread > 0)
    if visits.values.min() < 0 or len(np.unique(level[usable])) < 3:
        return "linear"
    slope = np.polyfit(np.log(level[usable]), np.log(spread[usable]), 1)[0]
    return "log" if slope > 0.5 else "linear"


def _logarithm(values: np.ndarray) -> np.ndarray:
    """A zero, such as a tumour that has gone, counts as half of the smallest other value."""
    return np.log(np.maximum(values, values[values > 0].min(initial=np.finfo(float).max) / 2))


def _centred(values: np.ndarray, starts: np.ndarray) -> np.ndarray:
    counts = np.diff(starts)
    values = values - np.repeat(values[starts[:-1]], counts)  # so that a constant patient's are exactly 0
    return values - np.repeat(np.add.reduceat(values, starts[:-1]) / counts, counts)


def _typical_size(changes: np.ndarray, starts: np.ndarray) -> float:
    """Their root mean square. A real cluster has its say, and a few patients with mistyped values have not."""
    squares = np.sort(np.add.reduceat(changes**2, starts[:-1]) / np.diff(starts))
    squares = np.minimum(squares, squares[-smallest_cluster(len(squares))])
    return float(np.sqrt(squares.mean())) or 1.0


def _natural_terms(times: np.ndarray, knots: np.ndarray) -> np.ndarray:
    """Hastie, Tibshirani and Friedman (2009), equations 5.4 and 5.5, with the knots' range as the unit."""
    times, knots = ((each - knots[0]) / np.ptp(knots) for each in (times, knots))
    cubes = np.maximum(times[:, None] - knots, 0) ** 3
    divided = (cubes[:, :-1] - cubes[:, -1:]) / (1 - knots[:-1])
    return np.column_stack([times, divided[:, :-1] - divided[:, -1:]])
