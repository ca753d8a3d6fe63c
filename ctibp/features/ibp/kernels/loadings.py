"""Updates of the loadings and their priors, from the Gram matrices and with the intercept integrated out."""

import math
from typing import NamedTuple

import numpy as np
from numpy import float32

from ctibp.compiled.draws import beta, fill_normal, fill_uniform, shuffle, uniform
from ctibp.compiled.options import step
from ctibp.compiled.special import ONE, ZERO, exp, log
from ctibp.features.ibp.kernels.linear import START, add_scaled, copy, multiply, subtract_rows
from ctibp.features.ibp.kernels.shapes import slab_odds
from ctibp.features.ibp.kernels.state import TILE, Priors, Problem, Scratch, State

NEVER = -1e30  # the logarithm of 0


class Component(NamedTuple):
    """One of the two normals in a loading's prior. Its log evidence is weight + posterior x signal^2 / 2 noise."""

    weight: float32
    posterior: float32  # the loading's conditional variance, over the noise's
    tightness: float32  # its prior precision; 0 if it is exactly zero


@step
def _component(chance: float, variance: float, squares: float) -> Component:
    weight = math.log(chance * chance / (1 + squares * variance)) / 2 if chance > 0 else NEVER
    tightness = 1 / variance if variance > 0 else 0.0
    return Component(float32(weight), float32(variance / (1 + squares * variance)), float32(tightness))


@step
def _mixture(rate: float, slab: float, background: float, squares: float) -> tuple[Component, Component]:
    """The markers' component and the other columns', for a slot with this sum of squares."""
    return _component(rate, slab, squares), _component(1 - rate, slab * max(background, 0.0) ** 2, squares)


@step
def summarise(problem: Problem, state: State, scratch: Scratch, slots: int) -> None:
    """Gram matrices of the first `slots`. All rows but the intercept's are centred, which integrates it out."""
    gram, cross = scratch.gram, scratch.cross
    multiply(state.design, slots, state.design, slots, START, state.y.shape[1], gram)
    multiply(state.design, slots, state.y, len(state.y), START, state.y.shape[1], cross)
    for k in range(1, slots):
        share = gram[0, k] / (problem.patients + 1 / problem.priors.intercept)
        add_scaled(cross[k], float32(-share), cross[0])
        for j in range(1, slots):
            gram[k, j] -= share * gram[0, j]


@step
def update_loadings(problem: Problem, state: State, scratch: Scratch, has_newborn: bool) -> None:
    """A newborn's first, and then all in random order: following the order of birth would bias the chain."""
    scratch.order[0] = state.slots[0] - 1
    shuffle(state.stream, scratch.order, np.int64(1), state.slots[0])
    for position in range(1 - has_newborn, state.slots[0]):
        _draw_slot(problem, state, scratch, scratch.order[position])


@step
def _draw_slot(problem: Problem, state: State, scratch: Scratch, k: int) -> None:
    blocks, sparsity = problem.blocks, state.sparsity
    for block in range(len(blocks.sparsity)):
        start, end, rate = blocks.start[block], blocks.start[block + 1], sparsity.rate[k, block]
        if rate == 0:
            continue
        _isolate(state, scratch, k, start, end)
        if problem.priors.graded:
            _update_widths(problem.priors, state, scratch, k, block, end - start, blocks.background[block] == 0)
        markers = _draw_block(state, scratch, k, block, start, end)
        if rate < 1:
            sparsity.rate[k, block] = beta(state.stream, 1 + markers, blocks.sparsity[block] + end - start - markers)


@step
def log_bayes_factor(starts: np.ndarray, state: State, scratch: Scratch, k: int) -> float:
    """For slot k against its absence, with its loadings integrated out."""
    sparsity, total = state.sparsity, 0.0
    for block in range(len(starts) - 1):
        if sparsity.rate[k, block] > 0:
            _isolate(state, scratch, k, starts[block], starts[block + 1])
            rate, slab, background = sparsity.rate[k, block], sparsity.slab[k, block], sparsity.background[k, block]
            marker, other = _mixture(rate, slab, background, np.float64(scratch.gram[k, k]))
            total += _evidence(marker, other, scratch.total, starts[block + 1] - starts[block])
    return total


@step
def _isolate(state: State, scratch: Scratch, k: int, start: int, end: int) -> None:
    """signal = slot k times the residuals that the others leave in these columns, and total = signal^2 / 2 noise."""
    for first in range(start, end, TILE):
        last = min(first + TILE, end)
        signal, total, variance = (
            scratch.signal[first - start :],
            scratch.total[first - start :],
            state.variance[first:],
        )
        copy(signal, scratch.cross[k][first:last])
        subtract_rows(scratch.gram[k], state.loadings, state.slots[0], first, last, signal)
        add_scaled(signal, scratch.gram[k, k], state.loadings[k][first:last])
        for i in range(last - first):
            total[i] = signal[i] * signal[i] / (variance[i] + variance[i])


@step
def _evidence(marker: Component, other: Component, halved_squares: np.ndarray, count: int) -> float:
    evidence = 0.0
    for first in range(0, count, TILE):  # single precision holds a tile's sum, but not a wide block's
        tile, total = halved_squares[first : min(first + TILE, count)], ZERO
        for i in range(len(tile)):
            a, b = marker.weight + marker.posterior * tile[i], other.weight + other.posterior * tile[i]
            total += (a if a > b else b) + log(ONE + exp(-abs(a - b)))
        evidence += np.float64(total)
    return evidence


@step
def _update_widths(
    priors: Priors, state: State, scratch: Scratch, k: int, block: int, columns: int, learns_background: bool
) -> None:
    """A Metropolis step on the slab or the background, with the loadings integrated out."""
    sparsity, stream, squares = state.sparsity, state.stream, np.float64(scratch.gram[k, k])
    rate, slab, background = sparsity.rate[k, block], sparsity.slab[k, block], sparsity.background[k, block]
    change = (2 * uniform(stream) - 1) * columns ** (-uniform(stream) / 2)
    new_slab, new_background, odds = slab, background, 0.0
    if learns_background and uniform(stream) < 0.5:
        new_background += change / 4
    else:
        new_slab, odds = slab * math.exp(3 * change), slab_odds(priors, slab, 3 * change)
        if learns_background:  # the other columns' variance stays, since thousands of them pin it
            new_background, odds = background * math.exp(-1.5 * change), odds - 1.5 * change
    marker, other = _mixture(rate, slab, background, squares)
    new_marker, new_other = _mixture(rate, new_slab, new_background, squares)
    odds += _evidence(new_marker, new_other, scratch.total, columns) - _evidence(marker, other, scratch.total, columns)
    if abs(new_background) < 1 and math.log(uniform(stream)) < odds:
        sparsity.slab[k, block], sparsity.background[k, block] = new_slab, new_background


@step
def _draw_block(state: State, scratch: Scratch, k: int, block: int, start: int, end: int) -> float:
    """Draw which columns are markers, and the loadings. Returns the number of markers."""
    sparsity, count, markers = state.sparsity, end - start, ZERO
    rate, slab, background = sparsity.rate[k, block], sparsity.slab[k, block], sparsity.background[k, block]
    marker, other = _mixture(rate, slab, background, np.float64(scratch.gram[k, k]))
    signal, halved_squares, uniforms, normals = scratch.signal, scratch.total, scratch.uniforms, scratch.normals
    variance, loadings, tightness = (
        state.variance[start:end],
        state.loadings[k][start:end],
        scratch.tightness[k][start:],
    )
    fill_uniform(state.stream, uniforms, count)
    fill_normal(state.stream, normals, count)
    for i in range(count):
        against = exp(other.weight - marker.weight + (other.posterior - marker.posterior) * halved_squares[i])
        uniforms[i] = ONE if uniforms[i] * (ONE + against) < ONE else ZERO
        markers += uniforms[i]
    for i in range(count):
        posterior = marker.posterior if uniforms[i] > ZERO else other.posterior
        loadings[i] = posterior * signal[i] + np.sqrt(posterior * variance[i]) * normals[i]
    for i in range(count):
        tightness[i] = marker.tightness if uniforms[i] > ZERO else other.tightness
    return np.float64(markers)
