"""The update of each feature's shape, memberships and scores, given the other features."""

import math

import numpy as np
from numpy import float32

from ctibp.compiled.draws import fill_normal, fill_uniform, shuffle, uniform
from ctibp.compiled.options import step
from ctibp.compiled.special import ONE, ZERO, exp
from ctibp.features.ibp.kernels.linear import (
    ROWS_AT_ONCE,
    add_rows,
    add_scaled,
    copy,
    dot,
    fill,
    multiply,
    rescale,
    subtract_rows,
)
from ctibp.features.ibp.kernels.shapes import (
    Shape,
    draw_share,
    likelihood_odds,
    loadings_odds,
    log_weights,
    membership_odds,
    propose_shape,
)
from ctibp.features.ibp.kernels.state import STRIP, TILE, Blocks, Problem, Scratch, State


@step
def update_scores(problem: Problem, state: State, scratch: Scratch, jumps: bool) -> None:
    """A block that a patient lacks is integrated out, or its imputed cells would pin the patient for ever.

    The cells are therefore to be drawn next. Without `jumps`, groups stay groups and continua continua.
    """
    _project(problem.blocks, problem.covariates, state, scratch)
    _couple(problem.blocks, state, scratch)
    shuffle(state.stream, scratch.order, problem.covariates, state.slots[0])
    for position in range(problem.covariates, state.slots[0]):
        k = scratch.order[position]
        eligible = problem.eligible[state.layer[k]]
        _isolate(problem.blocks.measured, state.design, state.slots[0], scratch, k)
        shape = _next_shape(problem, state, scratch, k, jumps)
        if shape.gap == 0 or _draw_members(state.stream, scratch, shape, eligible):
            _draw_scores(state, scratch, k, shape, eligible)
            _adopt(state, scratch.coupling, k, shape, problem.priors.graded)
        else:
            copy(scratch.field[k], state.design[k])


@step
def _project(blocks: Blocks, first_feature: int, state: State, scratch: Scratch) -> None:
    """field = (loadings / variance) y, over the blocks that each patient has."""
    slots, weighted, loaded = state.slots[0], scratch.weighted, scratch.loaded
    for k in range(first_feature, slots):
        fill(scratch.field[k], ZERO, state.y.shape[1])
        row, loadings = weighted[k], state.loadings[k]
        for d in range(len(row)):
            row[d] = loadings[d] / state.variance[d]
    for k in range(slots, slots + -(slots - first_feature) % ROWS_AT_ONCE):
        fill(weighted[k], ZERO, len(state.variance))
    for block in range(len(blocks.sparsity)):
        end = blocks.start[block + 1]
        for first in range(blocks.start[block], end, STRIP):
            for k in range(first_feature, slots, ROWS_AT_ONCE):
                a, b, c, e, count = weighted[k], weighted[k + 1], weighted[k + 2], weighted[k + 3], 0
                for d in range(np.uint64(first), np.uint64(min(first + STRIP, end))):
                    loaded[count] = d
                    count += abs(a[d]) + abs(b[d]) + abs(c[d]) + abs(e[d]) > ZERO
                if count:
                    add_rows(weighted, k, state.y, loaded[:count], blocks.measured[block], scratch.field)


@step
def _couple(blocks: Blocks, state: State, scratch: Scratch) -> None:
    """coupling = (loadings / variance) loadings', for each block."""
    slots = state.slots[0]
    for block in range(len(blocks.sparsity)):
        coupling, end = scratch.coupling[block], blocks.start[block + 1]
        for k in range(slots):
            fill(coupling[k], ZERO, slots)
        for first in range(blocks.start[block], end, TILE):
            multiply(scratch.weighted, slots, state.loadings, slots, first, min(first + TILE, end), scratch.gram)
            for k in range(slots):
                add_scaled(coupling[k], ONE, scratch.gram[k][:slots])


@step
def _isolate(measured: np.ndarray, design: np.ndarray, slots: int, scratch: Scratch, k: int) -> None:
    """Take the other slots out of field k. A score x then has log likelihood signal x - precision x^2 / 2."""
    signal, precision, others, width = scratch.signal, scratch.precision, scratch.total, design.shape[1]
    field, scores = scratch.field[k], design[k]
    for n in range(width):
        signal[n], precision[n] = field[n], ZERO
    for block in range(len(measured)):
        coupling, has_block = scratch.coupling[block, k], measured[block]
        own = coupling[k]
        fill(others, -coupling[0], width)
        subtract_rows(coupling, design, slots, 0, width, others)
        add_scaled(precision, own, has_block)
        for n in range(width):
            signal[n] += has_block[n] * (others[n] + own * scores[n])


@step
def _next_shape(problem: Problem, state: State, scratch: Scratch, k: int, jumps: bool) -> Shape:
    """A Metropolis step with the scores summed out. Given them, a shape could move by a patient or two at a time."""
    shapes, layer = state.shapes, state.layer[k]
    eligible = problem.eligible[layer]
    if shapes.gap[k]:
        size = np.float64(dot(shapes.members[k], shapes.members[k]))
        shapes.share[k] = draw_share(state.stream, shapes.share[k], shapes.spread[k], size, eligible)
    now = Shape(shapes.share[k], shapes.gap[k], shapes.spread[k], 1.0, 0.0)
    new, odds = propose_shape(state.stream, problem.priors, now, eligible, problem.harmonic[layer], jumps)
    odds += loadings_odds(problem.priors, state.sparsity, problem.blocks.start, scratch.coupling, k, layer, new)
    odds += likelihood_odds(now, new, scratch.signal, scratch.precision, eligible)
    return new if math.log(uniform(state.stream)) < odds else now


@step
def _draw_members(stream: np.ndarray, scratch: Scratch, shape: Shape, eligible: int) -> bool:
    """Into `uniforms`, and their chances into `total`. False if nobody is left, which the buffet forbids."""
    signal, precision, drawn, chances = scratch.signal, scratch.precision, scratch.uniforms, scratch.total
    prior, size = membership_odds(shape), ZERO
    fill_uniform(stream, drawn, eligible)
    for n in range(eligible):
        outside, inside, _ = log_weights(shape, signal[n], precision[n])
        chance = ONE / (ONE + exp(outside - inside - prior))
        member = ONE if drawn[n] < chance else ZERO
        chances[n], drawn[n] = chance, member
        size += member
    return bool(size > ZERO)


@step
def _draw_scores(state: State, scratch: Scratch, k: int, shape: Shape, eligible: int) -> None:
    """Their means are over the memberships too, or patients who lack the columns would fill averages with noise."""
    signal, precision, normals, drawn = scratch.signal, scratch.precision, scratch.normals, scratch.uniforms
    chances = scratch.total
    members, scores, means = state.shapes.members[k], state.design[k], scratch.field[k]
    gap, spread = float32(shape.gap), float32(shape.spread)
    stretch, shift = float32(shape.stretch), float32(shape.shift)
    for n in range(eligible):
        members[n] = drawn[n] if gap > ZERO else ZERO
    fill_normal(state.stream, normals, eligible)
    for n in range(eligible):
        variance = spread * spread / (ONE + precision[n] * (stretch * spread) ** 2)
        outside = variance * stretch * (signal[n] - precision[n] * shift)
        rise = gap - gap * variance * stretch * stretch * precision[n]  # of a member's mean over that
        means[n] = outside + rise * chances[n]
        normals[n] = outside + rise * members[n] + np.sqrt(variance) * normals[n]
    copy(scores, normals[:eligible])


@step
def _adopt(state: State, coupling: np.ndarray, k: int, shape: Shape, learns_slab: bool) -> None:
    """Keep the shape, stretch the loadings, and shift the layer's base along them."""
    state.shapes.share[k], state.shapes.gap[k], state.shapes.spread[k] = shape.share, shape.gap, shape.spread
    if shape.stretch == 1:
        return
    base, stretch, shift = state.layer[k], float32(shape.stretch), float32(shape.shift)
    add_scaled(state.loadings[base], shift, state.loadings[k])
    rescale(state.loadings[k], stretch)
    for block in range(len(coupling)):
        if learns_slab and state.sparsity.rate[k, block] > 0:
            state.sparsity.slab[k, block] *= shape.stretch**2
        for j in range(state.slots[0]):
            coupling[block, j, base] += shift * coupling[block, j, k]
            coupling[block, j, k] *= stretch
