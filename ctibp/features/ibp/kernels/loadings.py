"""Updates of the loadings and their priors, from the Gram matrices and with the intercept integrated out."""

import numpy as np
from numpy import float32

from ctibp.compiled.draws import beta, fill_normal, fill_uniform, shuffle
from ctibp.compiled.options import step
from ctibp.compiled.special import ONE, ZERO, exp
from ctibp.features.ibp.kernels.linear import add_scaled, copy, multiply, subtract_rows
from ctibp.features.ibp.kernels.mixture import components, evidence, mixture_of, update_mixture
from ctibp.features.ibp.kernels.state import TILE, Problem, Scratch, State


@step
def intercept_precision(problem: Problem) -> float:
    """Given the other loadings, times the column's noise variance."""
    return problem.patients + 1 / problem.priors.intercept


@step
def summarise(problem: Problem, state: State, scratch: Scratch, slots: int) -> None:
    """Gram matrices of the first `slots`. All rows but the intercept's are centred, which integrates it out."""
    gram, cross = scratch.gram, scratch.cross
    multiply(state.design, slots, state.design, slots, 0, state.y.shape[1], gram)
    multiply(state.design, slots, state.y, len(state.y), 0, state.y.shape[1], cross)
    for k in range(1, slots):
        share = gram[0, k] / intercept_precision(problem)
        add_scaled(cross[k], float32(-share), cross[0])
        for j in range(1, slots):
            gram[k, j] -= share * gram[0, j]


@step
def update_loadings(problem: Problem, state: State, scratch: Scratch, has_newborn: bool) -> None:
    """A newborn's first, and then all in random order: following the order of birth would bias the chain."""
    scratch.order[0] = state.slots[0] - 1
    shuffle(state.stream, scratch.order, 1, state.slots[0])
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
            update_mixture(problem, state, scratch, k, block)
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
            halved_squares = scratch.total[: starts[block + 1] - starts[block]]
            total += evidence(mixture_of(sparsity, k, block), scratch.gram[k, k], halved_squares)
    return total


@step
def _isolate(state: State, scratch: Scratch, k: int, start: int, end: int) -> None:
    """signal = slot k times the residuals that the others leave in these columns, and total = signal^2 / 2 noise."""
    for first in range(start, end, TILE):
        last = min(first + TILE, end)
        signal, total = scratch.signal[first - start :], scratch.total[first - start :]
        variance = state.variance[first:]
        copy(signal, scratch.cross[k][first:last])
        subtract_rows(scratch.gram[k], state.loadings, state.slots[0], first, last, signal)
        add_scaled(signal, scratch.gram[k, k], state.loadings[k][first:last])
        for i in range(last - first):
            total[i] = signal[i] * signal[i] / (variance[i] + variance[i])


@step
def _draw_block(state: State, scratch: Scratch, k: int, block: int, start: int, end: int) -> float:
    """Draw which columns are markers, and the loadings. Returns the number of markers."""
    count, markers = end - start, ZERO
    marker, other = components(mixture_of(state.sparsity, k, block), scratch.gram[k, k])
    signal, halved_squares, uniforms, normals = scratch.signal, scratch.total, scratch.uniforms, scratch.normals
    variance = state.variance[start:end]
    loadings, tightness = state.loadings[k][start:end], scratch.tightness[k][start:]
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
