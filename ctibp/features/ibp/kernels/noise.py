"""The Gibbs update of each column's noise variance and intercept."""

import numpy as np
from numpy import float32

from ctibp.compiled.draws import fill_normal, fill_uniform, gamma_from
from ctibp.compiled.options import step
from ctibp.compiled.special import ONE, ZERO
from ctibp.features.ibp.kernels.linear import add_scaled, copy, fill, subtract_rows
from ctibp.features.ibp.kernels.loadings import intercept_precision
from ctibp.features.ibp.kernels.state import TILE, Problem, Scratch, State


@step
def update_noise(problem: Problem, state: State, scratch: Scratch) -> None:
    columns, priors = len(state.variance), problem.priors
    explained, nonzero = scratch.total, scratch.precision
    leverage = float32(1 / intercept_precision(problem))
    for first in range(0, columns, TILE):
        last = min(first + TILE, columns)
        sums, variance = scratch.cross[0][first:last], state.variance[first:last]
        _explain(state, scratch, first, last, explained, nonzero)
        fill_normal(state.stream, scratch.normals, last - first)
        fill_uniform(state.stream, scratch.uniforms, last - first)
        for i in range(last - first):
            if problem.learns_variance[first + i]:
                doubters = priors.doubters * problem.coverage[0, first + i] ** 2
                residual = abs(state.squares[first + i] - sums[i] * sums[i] * leverage - explained[i])
                shape = priors.noise_shape + (problem.patients + doubters + nonzero[i]) / 2
                residual += doubters * problem.usual_noise[first + i]
                x, u = np.float64(scratch.normals[i]), np.float64(scratch.uniforms[i])
                variance[i] = (priors.noise_scale + residual / 2) / gamma_from(state.stream, shape, x, u)
        _draw_intercepts(state, scratch, first, last, leverage)


@step
def _explain(state: State, scratch: Scratch, first: int, last: int, explained: np.ndarray, nonzero: np.ndarray) -> None:
    """The squares that these columns' loadings remove, less their prior's, and how many of them are not zero."""
    signal = scratch.signal
    fill(explained, ZERO, last - first)
    fill(nonzero, ZERO, last - first)
    for k in range(1, state.slots[0]):
        loadings, tightness, own = state.loadings[k][first:last], scratch.tightness[k][first:last], scratch.gram[k, k]
        copy(signal, scratch.cross[k][first:last])
        subtract_rows(scratch.gram[k], state.loadings, k, first, last, signal)
        for i in range(last - first):
            explained[i] += loadings[i] * (signal[i] + signal[i] - (own + tightness[i]) * loadings[i])
            nonzero[i] += ZERO if loadings[i] == ZERO else ONE


@step
def _draw_intercepts(state: State, scratch: Scratch, first: int, last: int, leverage: float32) -> None:
    intercepts, variance, normals = state.loadings[0][first:last], state.variance[first:last], scratch.normals
    copy(intercepts, scratch.cross[0][first:last])
    for k in range(1, state.slots[0]):
        add_scaled(intercepts, -scratch.gram[0, k], state.loadings[k][first:last])
    fill_normal(state.stream, normals, last - first)
    for i in range(last - first):
        intercepts[i] = leverage * intercepts[i] + np.sqrt(leverage * variance[i]) * normals[i]
