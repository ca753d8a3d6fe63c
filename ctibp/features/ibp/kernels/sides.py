"""A move of one side of a group in one column, together with its cells (Liu and Sabatti, 2000).

If all on one side have a column's lowest level, or a zero, nothing says how far below the threshold they lie. Their
cells and their mean then pin each other, and updating them in turn takes as many sweeps as there are patients.
"""

import math

import numpy as np
from numpy import float32

from ctibp.compiled.draws import uniform
from ctibp.compiled.options import step
from ctibp.compiled.special import ONE, ZERO
from ctibp.features.ibp.kernels.cells import column_mean
from ctibp.features.ibp.kernels.linear import copy, dot
from ctibp.features.ibp.kernels.state import Problem, Scratch, State

APART = 2.5  # noise deviations between a group's sides, below which their cells have no room to move


@step
def shift_sides(problem: Problem, state: State, scratch: Scratch) -> None:
    """In the ordinary blocks. It follows the loadings' update, whose choice of markers it holds fixed."""
    blocks, starts = problem.blocks, problem.cells.start
    for block in range(len(blocks.sparsity)):
        for k in range(problem.covariates, state.slots[0]):
            if state.shapes.gap[k] > 0 and state.sparsity.rate[k, block] > 0 and blocks.background[block] > 0:
                for d in range(blocks.start[block], blocks.start[block + 1]):
                    if _is_apart(state.loadings[k, d], state.variance[d]) and starts[d + 1] > starts[d]:
                        _shift_side(problem, state, scratch, k, d, 1 / state.sparsity.slab[state.layer[k], block])


@step
def _is_apart(loading: float32, variance: float32) -> bool:
    return bool(loading * loading > float32(APART**2) * variance)


@step
def _shift_side(problem: Problem, state: State, scratch: Scratch, k: int, d: int, base_tightness: float) -> None:
    """A Metropolis step. Either the members move, by the loading, or the others do, by the base against it."""
    cells, base, y, variance = problem.cells, state.layer[k], state.y[d], state.variance[d]
    amount = float32(math.sqrt(variance) * uniform(state.stream) * (2 * uniform(state.stream) - 1))
    of_others = ONE if uniform(state.stream) < 0.5 else ZERO
    of_base, of_loading = of_others * amount, (ONE - of_others - of_others) * amount
    if not _is_apart(state.loadings[k, d] + of_loading, variance):
        return
    moved, mean = scratch.signal, scratch.total
    copy(moved, y)
    for cell in range(cells.start[d], cells.start[d + 1]):
        n = cells.patient[cell]
        moved[n] += of_base * state.design[base, n] + of_loading * state.shapes.members[k, n]
        if moved[n] != y[n] and not cells.low[cell] < moved[n] < cells.high[cell]:
            return
    column_mean(state.design, state.loadings, state.slots[0], d, mean)
    bases, scores, growth = state.design[base], state.design[k], ZERO  # of the squared residuals
    for n in range(problem.patients):
        change = moved[n] - y[n] - of_base * bases[n] - of_loading * scores[n]
        growth += change * (change + (y[n] - mean[n]) + (y[n] - mean[n]))
    prior = base_tightness * of_base * (of_base + 2 * state.loadings[base, d])
    prior += scratch.tightness[k, d] * of_loading * (of_loading + 2 * state.loadings[k, d])
    if math.log(uniform(state.stream)) < -(np.float64(growth) + prior) / (2 * variance):
        state.loadings[base, d] += of_base
        state.loadings[k, d] += of_loading
        copy(y, moved[: len(y)])
        state.squares[d] = dot(y, y)
