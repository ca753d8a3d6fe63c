"""The Gibbs update of who has each feature."""

import math

import numpy as np
from numpy import float32

from ctibp.compiled.draws import fill_uniform, gamma, uniform
from ctibp.compiled.options import inlined, step
from ctibp.compiled.special import HALF, ONE, ZERO, exp, log
from ctibp.features.ibp.kernels.linear import START, add_scaled, dot, fill, multiply, subtract_rows
from ctibp.features.ibp.kernels.state import STRIP, TILE, Problem, Scratch, State


@step
def _project(problem: Problem, state: State, scratch: Scratch) -> None:
    """field = (loadings / variance) y, over the blocks that each patient has."""
    slots, width = state.slots[0], state.y.shape[1]
    for k in range(problem.covariates, slots):
        fill(scratch.field[k], ZERO, width)
        weighted, loadings = scratch.weighted[k], state.loadings[k]
        for d in range(len(weighted)):
            weighted[d] = loadings[d] / state.variance[d]
    loaded = scratch.loaded
    for block in range(len(problem.sparsity)):
        measured, end = problem.measured[block], problem.block_start[block + 1]
        for first in range(problem.block_start[block], end, STRIP):
            for k in range(problem.covariates, slots):
                weights, field, count = scratch.weighted[k], scratch.field[k], 0
                for d in range(first, first + STRIP if first + STRIP < end else end):
                    loaded[count] = d
                    count += weights[d] != ZERO
                for i in range(0, count, 3):  # three columns a pass, the last of them perhaps with no weight
                    a, b, c = loaded[i], loaded[i + (i + 1 < count)], loaded[i + 2 * (i + 2 < count)]
                    weight_a = weights[a]
                    weight_b, weight_c = weights[b] if b > a else ZERO, weights[c] if c > a else ZERO
                    y_a, y_b, y_c = state.y[a], state.y[b], state.y[c]
                    for n in range(width):
                        field[n] += measured[n] * (weight_a * y_a[n] + weight_b * y_b[n] + weight_c * y_c[n])


@step
def _couple(problem: Problem, state: State, scratch: Scratch) -> None:
    """coupling = (loadings / variance) loadings', for each block."""
    slots = state.slots[0]
    for block in range(len(problem.sparsity)):
        coupling, end = scratch.coupling[block], problem.block_start[block + 1]
        for k in range(slots):
            fill(coupling[k], ZERO, slots)
        for first in range(problem.block_start[block], end, TILE):
            last = first + TILE if first + TILE < end else end
            multiply(scratch.weighted, slots, state.loadings, slots, first, last, scratch.gram)
            for k in range(slots):
                add_scaled(coupling[k], ONE, scratch.gram[k][:slots])


@step
def _isolate(problem: Problem, state: State, scratch: Scratch, k: int, contrast: np.ndarray) -> None:
    """Take the other slots out of field k. A patient's log likelihood ratio is then field - contrast / 2."""
    field, others, width = scratch.field[k], scratch.lines[0], state.y.shape[1]
    fill(contrast, ZERO, width)
    for block in range(len(problem.sparsity)):
        coupling, measured, members = scratch.coupling[block, k], problem.measured[block], state.design[k]
        fill(others, -coupling[0], width)
        subtract_rows(coupling, state.design, state.slots[0], START, width, others)
        own = coupling[k]
        add_scaled(contrast, own, measured)
        for n in range(width):
            field[n] += measured[n] * (others[n] + own * members[n])


@inlined
def _softplus(x: float32) -> float32:
    return (x if x > ZERO else ZERO) + log(ONE + exp(-abs(x)))


@step
def _move_cut(
    problem: Problem, state: State, scratch: Scratch, k: int, contrast: np.ndarray, odds: float
) -> tuple[float, float32, float32]:
    """A Metropolis step on a feature's share of patients, with its memberships summed out.

    Gibbs steps alone move the share by a patient or two at a time. The loadings stretch, and the intercept shifts
    along them, so that the columns keep their means and about their variances. Returns the log-odds of the share,
    the stretch and the shift; the last two are for the caller to apply.
    """
    size = 2 * uniform(state.stream) ** 2
    new_odds = odds + size * (2 * uniform(state.stream) - 1)
    share, new_share = 1 / (1 + math.exp(-odds)), 1 / (1 + math.exp(-new_odds))
    log_rest = math.log((1 + math.exp(odds)) / (1 + math.exp(new_odds)))  # of (1 - new_share) / (1 - share)
    log_stretch = (odds - new_odds) / 2 - log_rest + size * (uniform(state.stream) - 0.5) / 2
    stretch = float32(math.exp(log_stretch))
    shift = float32(share - stretch * new_share)

    field, before, after, likelihood = scratch.field[k], float32(odds), float32(new_odds), ZERO
    for n in range(problem.patients):
        u, h = field[n], contrast[n]
        moved = _softplus(after + stretch * (u - (shift + HALF * stretch) * h))
        likelihood += moved - _softplus(before + u - HALF * h) + shift * (u - HALF * shift * h)
    loadings, loaded = state.loadings[k], ZERO
    for d in range(len(loadings)):
        loaded += ZERO if loadings[d] == ZERO else ONE
    own = along = 0.0
    for block in range(len(problem.sparsity)):
        own, along = own + scratch.coupling[block, k, k], along + scratch.coupling[block, k, 0]
    prior = (1 - stretch * stretch) * own / (2 * problem.priors.slab) + loaded * log_stretch
    prior -= shift * (along + shift * own / 2) / problem.priors.intercept
    if math.log(uniform(state.stream)) < likelihood + (problem.patients + 1) * log_rest + prior:
        return new_odds, stretch, shift
    return odds, ONE, ZERO


@step
def _apply_cut(state: State, scratch: Scratch, k: int, stretch: float32, shift: float32) -> None:
    add_scaled(state.loadings[0], shift, state.loadings[k])
    loadings = state.loadings[k]
    for d in range(len(loadings)):
        loadings[d] *= stretch
    for block in range(len(scratch.coupling)):
        for j in range(state.slots[0]):
            scratch.coupling[block, j, 0] += shift * scratch.coupling[block, j, k]
            scratch.coupling[block, j, k] *= stretch


@step
def update_memberships(problem: Problem, state: State, scratch: Scratch) -> None:
    """Given its share of patients, a feature's memberships are independent, unless nobody would be left.

    A block that a patient lacks is integrated out, or its imputed cells would pin the patient for ever.
    The cells are therefore to be drawn next.
    """
    _project(problem, state, scratch)
    _couple(problem, state, scratch)
    width, proposal, contrast = state.y.shape[1], scratch.lines[1], scratch.lines[2]
    for position in range(problem.covariates, state.slots[0]):
        k = scratch.order[position]
        field, members, eligible = scratch.field[k], state.design[k], problem.eligible[state.layer[k]]
        _isolate(problem, state, scratch, k, contrast)
        size = np.float64(dot(members, members))
        odds = math.log(gamma(state.stream, size) / gamma(state.stream, eligible - size + 1))
        stretch, shift = ONE, ZERO
        if state.layer[k] == 0:
            odds, stretch, shift = _move_cut(problem, state, scratch, k, contrast, odds)
        prior = float32(odds)
        for n in range(width):
            field[n] = ONE / (ONE + exp(-prior - stretch * (field[n] - (shift + HALF * stretch) * contrast[n])))
        fill(field[eligible:], ZERO, width - eligible)
        fill_uniform(state.stream, proposal, width)
        anyone = False
        for n in range(width):
            anyone |= proposal[n] < field[n]
        if anyone:
            for n in range(width):
                members[n] = ONE if proposal[n] < field[n] else ZERO
            if stretch != ONE:
                _apply_cut(state, scratch, k, stretch, shift)
