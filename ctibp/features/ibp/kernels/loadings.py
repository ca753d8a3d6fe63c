"""Gibbs updates of the loadings and noise variances, from the Gram matrices and with the intercept integrated out."""

import math

import numpy as np
from numpy import float32

from ctibp.compiled.draws import fill_normal, fill_uniform, gamma, gamma_below
from ctibp.compiled.options import inlined, step
from ctibp.compiled.special import ONE, ZERO, exp, log
from ctibp.features.ibp.kernels.linear import START, add_scaled, copy, fill, multiply, subtract_rows
from ctibp.features.ibp.kernels.state import TILE, Problem, Scratch, State

NEVER = -1e30  # the logarithm of 0


@inlined
def _log(p: float) -> float:
    return math.log(p) if p > 0 else NEVER


@step
def summarise(state: State, scratch: Scratch, slots: int, intercept_precision: float) -> None:
    """Gram matrices of the first `slots`. All rows but the intercept's are centred, which integrates it out."""
    gram, cross = scratch.gram, scratch.cross
    multiply(state.design, slots, state.design, slots, START, state.y.shape[1], gram)
    multiply(state.design, slots, state.y, len(state.y), START, state.y.shape[1], cross)
    for k in range(1, slots):
        share = gram[0, k] / intercept_precision
        add_scaled(cross[k], float32(-share), cross[0])
        for j in range(1, slots):
            gram[k, j] -= share * gram[0, j]


@step
def weigh_slot(problem: Problem, state: State, scratch: Scratch, k: int, redraw: bool) -> float:
    """Redraw slot k's loadings and rates; or else give its log Bayes factor, with the loadings integrated out."""
    signal, chance, noise = scratch.lines[0], scratch.lines[1], scratch.lines[2]
    precision = scratch.gram[k, k] + 1 / problem.priors.slab
    spread, gain = float32(1 / precision), float32(0.5 / precision)
    evidence = 0.0
    for block in range(len(problem.sparsity)):
        rate, start, end = state.rate[k, block], problem.block_start[block], problem.block_start[block + 1]
        spike = float32(_log(1 - rate))
        slab = float32(_log(rate) - math.log(precision * problem.priors.slab) / 2)
        included = 0.0
        for first in range(start, end if rate > 0 else start, TILE):
            last = first + TILE if first + TILE < end else end
            variance, loadings, total = state.variance[first:last], state.loadings[k][first:last], ZERO
            # Slot k times the residuals that the other slots leave.
            copy(signal, scratch.cross[k][first:last])
            subtract_rows(scratch.gram[k], state.loadings, state.slots[0], first, last, signal)
            add_scaled(signal, scratch.gram[k, k], loadings)
            if redraw:
                fill_uniform(state.stream, chance, last - first)
                fill_normal(state.stream, noise, last - first)
                for i in range(last - first):
                    against = exp(spike - slab - gain * signal[i] * signal[i] / variance[i])
                    value = spread * signal[i] + np.sqrt(spread * variance[i]) * noise[i]
                    loads = ONE if chance[i] * (ONE + against) < ONE else ZERO
                    loadings[i] = loads * value
                    total += loads
                included += float(total)
            else:
                for i in range(last - first):
                    loaded = slab + gain * signal[i] * signal[i] / variance[i]
                    total += (loaded if loaded > spike else spike) + log(ONE + exp(-abs(loaded - spike)))
                evidence += float(total)
        if redraw and 0 < rate < 1:
            odds = gamma(state.stream, 1 + included)
            rest = gamma(state.stream, problem.sparsity[block] + end - start - included)
            state.rate[k, block] = odds / (odds + rest)
    return evidence


@step
def update_noise(problem: Problem, state: State, scratch: Scratch, intercept_precision: float) -> None:
    """Draw each column's noise variance and then its intercept."""
    signal, fit, included, intercept = scratch.lines[0], scratch.lines[1], scratch.lines[2], scratch.lines[3]
    priors, columns, slots = problem.priors, len(state.variance), state.slots[0]
    ridge, spread = float32(1 / priors.slab), float32(1 / intercept_precision)
    for first in range(0, columns, TILE):
        last = first + TILE if first + TILE < columns else columns
        count, sums, variance = last - first, scratch.cross[0][first:last], state.variance[first:last]
        for line in range(1, 4):
            fill(scratch.lines[line], ZERO, count)
        for k in range(1, slots):
            loadings, own = state.loadings[k][first:last], scratch.gram[k, k]
            copy(signal, scratch.cross[k][first:last])
            subtract_rows(scratch.gram[k], state.loadings, k, first, last, signal)
            for i in range(count):
                fit[i] += loadings[i] * (signal[i] + signal[i] - (own + ridge) * loadings[i])
                included[i] += ZERO if loadings[i] == ZERO else ONE
            add_scaled(intercept, -scratch.gram[0, k], loadings)
        for i in range(count):
            if problem.learns_variance[first + i]:
                residual = abs(state.squares[first + i] - sums[i] * sums[i] * spread - fit[i])
                shape = priors.noise_shape + (problem.patients + np.float64(included[i])) / 2
                scale = priors.noise_scale + residual / 2
                variance[i] = scale / gamma_below(state.stream, shape, scale / problem.least_noise[first + i])
        fill_normal(state.stream, signal, count)
        out = state.loadings[0][first:last]
        for i in range(count):
            out[i] = spread * (sums[i] + intercept[i]) + np.sqrt(spread * variance[i]) * signal[i]
