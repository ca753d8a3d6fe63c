"""The drug's effect along a continuous marker, with no cut-point to optimise."""

import numpy as np
import pandas as pd

from ctibp.evaluate.types import MarkerEffect
from ctibp.features.markers import Markers, is_skewed
from ctibp.outcomes.outcome import Outcome

MOST_MARKERS, CANDIDATES = 6, 50
FEWEST_VALUES, FEWEST_EVENTS = 10, 20
POINTS, RUG = 60, 200
KNOTS = (0.1, 0.5, 0.9)  # Harrell's quantiles for a restricted cubic spline


def effects_along(outcome: Outcome, markers: Markers, marker_table: pd.DataFrame) -> tuple[MarkerEffect, ...]:
    """For the continuous markers with the smallest predictive p."""
    continuous = marker_table[marker_table["type"].isin(["real", "positive", "count"])]
    effects: list[MarkerEffect] = []
    for marker in continuous.dropna(subset="predictive_p").nsmallest(CANDIDATES, "predictive_p")["marker"]:
        if len(effects) < MOST_MARKERS and (effect := effect_along(outcome, markers, marker)):
            effects.append(effect)
    return tuple(effects)


def effect_along(outcome: Outcome, markers: Markers, marker: int) -> MarkerEffect | None:
    """A regression with a spline in the rank-normal score for each arm; None if the data cannot carry one."""
    column, rows = markers.column[marker], markers.present[:, marker]
    values, scores = markers.measurements.values[rows, column], markers.values[rows, marker]
    distinct, first = np.unique(values, return_index=True)
    if len(distinct) < FEWEST_VALUES or min(outcome.counts(rows[:, None]).values()) < FEWEST_EVENTS:
        return None
    knots = np.quantile(scores, KNOTS)
    basis = _spline(scores, knots)
    design = np.hstack([outcome.treated[rows, None] * basis, basis[:, 1:]])
    (coefficients,), (covariance,) = outcome.regression(rows, design)
    ranked = np.quantile(values, np.linspace(0.05, 0.95, min(RUG, len(values))), method="nearest")
    if np.isnan(covariance).any() or ranked[0] == ranked[-1]:
        return None
    grid = np.unique(np.quantile(values, np.linspace(0.05, 0.95, POINTS)))
    at, size = _spline(np.interp(grid, distinct, scores[first]), knots), basis.shape[1]
    error = np.sqrt(np.einsum("ij,jk,ik->i", at, covariance[:size, :size], at))
    estimate, lower, upper = outcome.measure.interval("{}", at @ coefficients[:size], error).values()
    rug = ranked[(grid[0] <= ranked) & (ranked <= grid[-1])]
    name = markers.measurements.columns[column].name
    return MarkerEffect(name, grid, estimate, lower, upper, rug, is_skewed(values))


def _spline(x: np.ndarray, knots: np.ndarray) -> np.ndarray:
    """A constant, a line and, if the knots differ, a bend that is straight beyond them."""
    low, middle, high = knots
    if not low < middle < high:
        return np.column_stack([np.ones(len(x)), x])
    cubes = np.maximum(x[:, None] - knots, 0) ** 3
    bend = cubes @ [high - middle, low - high, middle - low] / ((high - middle) * (high - low) ** 2)
    return np.column_stack([np.ones(len(x)), x, bend])
