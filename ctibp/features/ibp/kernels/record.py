"""What a kept sweep leaves behind: sums for the posterior means, and a few label-free numbers."""

import math

import numpy as np
from numpy import float32

from ctibp.compiled.options import step
from ctibp.compiled.special import ONE, ZERO
from ctibp.features.ibp.kernels.linear import add_scaled, copy, dot
from ctibp.features.ibp.kernels.loadings import intercept_precision
from ctibp.features.ibp.kernels.state import FEWEST_MEMBERS, LEAST_STRENGTH, Problem, Scratch, State, Totals


@step
def record(problem: Problem, state: State, scratch: Scratch, totals: Totals, out: np.ndarray) -> None:
    """Add this sweep to the totals, and write its QUANTITIES."""
    _add_columns(problem, state, scratch, totals)
    column_variance = scratch.total
    copy(column_variance, state.variance)
    for k in range(problem.covariates, state.slots[0]):
        variance = _add_feature(problem, state, scratch, totals, k)
        _explained(problem.cells.choice_columns, state.loadings[k], variance, scratch.weighted[k])
        add_scaled(column_variance, ONE, scratch.weighted[k])

    total, strongest, weighted_share, count = 0.0, 0.0, 0.0, 0
    for k in range(problem.covariates, state.slots[0]):
        layer, members = state.layer[k], state.shapes.members[k]
        strength = _strength(
            problem.cells.choice_columns, problem.coverage[layer], scratch.weighted[k], column_variance
        )
        totals.strength[k] += strength
        size, eligible = dot(members, members), problem.eligible[layer]
        minority = min(size, eligible - size) if state.shapes.gap[k] else eligible / 2
        excess = strength - LEAST_STRENGTH  # so that nuisance does not count
        if excess > 0 and minority >= FEWEST_MEMBERS:
            total, strongest, count = total + excess, max(strongest, excess), count + 1
            weighted_share += excess * minority / eligible
    # In single precision, or a share that never moves would be ranked by its rounding errors.
    out[0], out[1], out[2] = total, strongest, float32(weighted_share / total if count else 0.0)
    out[3], out[4], out[5] = _mean(state.variance), (state.alpha[0] + state.alpha[-1]) / 2, count


@step
def _mean(values: np.ndarray) -> np.float64:
    total = ZERO
    for i in range(len(values)):
        total += values[i]
    return np.float64(total) / len(values)


@step
def _add_columns(problem: Problem, state: State, scratch: Scratch, totals: Totals) -> None:
    add_scaled(totals.variance, ONE, state.variance)
    for layer in range(len(totals.sums)):  # undo the centring of the arm's row
        add_scaled(totals.sums[layer], ONE, scratch.cross[layer])
        share = layer * scratch.gram[0, layer] / intercept_precision(problem)
        add_scaled(totals.sums[layer], float32(share), scratch.cross[0])
    for k in range(1, problem.covariates):
        add_scaled(totals.loadings[k], ONE, state.loadings[k])


@step
def _add_feature(problem: Problem, state: State, scratch: Scratch, totals: Totals, k: int) -> float32:
    """Returns the variance of its scores."""
    shapes, scores, eligible = state.shapes, state.design[k], problem.eligible[state.layer[k]]
    variance = max(dot(scores, scores) / eligible - (scratch.gram[0, k] / eligible) ** 2, 1e-6)
    deviation = math.sqrt(variance)
    add_scaled(totals.score[k], float32(1 / deviation), scratch.field[k][:eligible])
    add_scaled(totals.loadings[k], float32(deviation), state.loadings[k])
    if shapes.gap[k]:
        totals.grouped[k] += 1
        totals.share[k] += dot(shapes.members[k], shapes.members[k]) / eligible
        totals.gap[k] += 1 / deviation
        totals.spread[k] += shapes.spread[k] / deviation
    return float32(variance)


@step
def _explained(choice_columns: np.ndarray, loadings: np.ndarray, score_variance: float32, out: np.ndarray) -> None:
    """The variance that a feature gives each column. A shift that all of a categorical's levels share is not seen."""
    copy(out, loadings)
    for c in range(len(choice_columns)):
        levels = out[choice_columns[c, 0] : choice_columns[c, 1]]
        common = float32(_mean(levels))
        for i in range(len(levels)):
            levels[i] -= common
    for d in range(len(out)):
        out[d] *= score_variance * out[d]


@step
def _strength(choice_columns: np.ndarray, coverage: np.ndarray, explained: np.ndarray, variance: np.ndarray) -> float:
    """The squared correlation that a feature gives a pair of columns, times their patients, summed over the pairs.

    A categorical's levels count as one column. `explained` is overwritten.
    """
    for d in range(len(explained)):
        explained[d] *= coverage[d] / variance[d]
    for c in range(len(choice_columns)):
        for d in range(choice_columns[c, 0] + 1, choice_columns[c, 1]):
            explained[d], explained[d - 1] = explained[d] + explained[d - 1], ZERO
    return ((_mean(explained) * len(explained)) ** 2 - dot(explained, explained)) / 2
