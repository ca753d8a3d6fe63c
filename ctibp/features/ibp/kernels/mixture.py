"""A loading's prior is a mixture of two normals, the markers' and the other columns'. Its evidence, and its updates."""

import math
from typing import NamedTuple

import numpy as np
from numpy import float32

from ctibp.compiled.draws import uniform
from ctibp.compiled.options import step
from ctibp.compiled.special import LOG2_E, ONE, ZERO, clip, exp, log
from ctibp.features.ibp.kernels.linear import fill
from ctibp.features.ibp.kernels.shapes import slab_odds
from ctibp.features.ibp.kernels.state import BINS, TILE, Priors, Problem, Scratch, Sparsity, State

NEVER = -1e30  # the logarithm of 0
BINS_AN_OCTAVE, LOWEST_BIN = float32(4), 1 / 8  # of half a squared z statistic
COLUMNS_A_STEP, MOST_STEPS = 128, 128  # of a walk, which then takes a small part of a sweep
FLIPS = 0.4  # of the proposals for a background


class Mixture(NamedTuple):
    """One slot's in one block, as in Sparsity."""

    rate: float
    slab: float
    background: float


class Component(NamedTuple):
    """Its log evidence is weight + posterior x signal^2 / 2 noise."""

    weight: float32
    posterior: float32  # the loading's conditional variance, over the noise's
    tightness: float32  # its prior precision; 0 if it is exactly zero


@step
def mixture_of(sparsity: Sparsity, k: int, block: int) -> Mixture:
    return Mixture(sparsity.rate[k, block], sparsity.slab[k, block], sparsity.background[k, block])


@step
def _component(chance: float, variance: float, squares: float) -> Component:
    weight = math.log(chance * chance / (1 + squares * variance)) / 2 if chance > 0 else NEVER
    tightness = 1 / variance if variance > 0 else 0.0
    return Component(float32(weight), float32(variance / (1 + squares * variance)), float32(tightness))


@step
def components(mixture: Mixture, squares: float32) -> tuple[Component, Component]:
    """The markers' and the other columns', for a slot with this sum of squares."""
    rate, slab, background = mixture
    other = _component(1 - rate, slab * max(background, 0.0) ** 2, np.float64(squares))
    return _component(rate, slab, np.float64(squares)), other


@step
def _log_evidence(marker: Component, other: Component, halved_square: float32) -> float32:
    a, b = marker.weight + marker.posterior * halved_square, other.weight + other.posterior * halved_square
    return (a if a > b else b) + log(ONE + exp(-abs(a - b)))


@step
def evidence(mixture: Mixture, squares: float32, halved_squares: np.ndarray) -> float:
    """The log Bayes factor of a slot's loadings on some columns, from each one's signal^2 / 2 noise."""
    (marker, other), whole = components(mixture, squares), 0.0
    for first in range(0, len(halved_squares), TILE):  # single precision holds a tile's sum, but not a wide block's
        tile, total = halved_squares[first : first + TILE], ZERO
        for i in range(len(tile)):
            total += _log_evidence(marker, other, tile[i])
        whole += np.float64(total)
    return whole


@step
def update_mixture(problem: Problem, state: State, scratch: Scratch, k: int, block: int) -> None:
    """A Metropolis step with the loadings integrated out, whose proposal is a walk on a histogram of the signals.

    Thousands of columns pin each parameter given the other two, so it takes many small steps to move all three. The
    walk is reversible, and only the histogram's error is left to accept (surrogate transitions: Liu, 2001).
    """
    blocks, sparsity, squares = problem.blocks, state.sparsity, scratch.gram[k, k]
    halved_squares = scratch.total[: blocks.start[block + 1] - blocks.start[block]]
    is_wide, columns = blocks.background[block] == 0, len(halved_squares)
    if is_wide:
        _fill_histogram(scratch, halved_squares, squares)
    start = now = mixture_of(sparsity, k, block)
    first = latest = _binned_evidence(now, squares, scratch) if is_wide else 0.0
    for _ in range(min(2 + columns // COLUMNS_A_STEP, MOST_STEPS) if is_wide else 1):
        new, odds = _propose(state.stream, problem.priors, now, blocks.sparsity[block], columns, is_wide)
        binned = _binned_evidence(new, squares, scratch) if is_wide else 0.0
        if abs(new.background) < 1 and math.log(uniform(state.stream)) < odds + binned - latest:
            now, latest = new, binned
    gain = evidence(now, squares, halved_squares) - evidence(start, squares, halved_squares)
    if math.log(uniform(state.stream)) < gain - (latest - first):
        sparsity.rate[k, block], sparsity.slab[k, block], sparsity.background[k, block] = now


@step
def _propose(
    stream: np.ndarray, priors: Priors, now: Mixture, sparsity: float, columns: int, is_wide: bool
) -> tuple[Mixture, float]:
    """A change in one parameter, and its log prior ratio and Jacobian. In other blocks, only the slab needs this."""
    rate, slab, background = now
    change = 2 * uniform(stream) - 1
    change *= columns ** (-uniform(stream) / 2)  # from the prior's width down to about a standard error
    which = 3 * uniform(stream) * is_wide
    if which > 3 - FLIPS:  # between no background and a faint one; small steps get lost in the idle negative range
        ratio = abs(change) if background < 0 else 1 / abs(change)
        return Mixture(rate, slab, -background * ratio), math.log(ratio)
    if which > 2:
        return Mixture(rate, slab, background + change / 4), 0.0
    if which > 1 and rate < 1:
        new = 1 / (1 + (1 / rate - 1) * math.exp(3 * change))
        return Mixture(new, slab, background), math.log(new / rate) + sparsity * math.log((1 - new) / (1 - rate))
    narrowing = 1.5 * change * is_wide  # the other columns' variance stays
    odds = slab_odds(priors, slab, 3 * change) - narrowing
    return Mixture(rate, slab * math.exp(3 * change), background * math.exp(-narrowing)), odds


@step
def _fill_histogram(scratch: Scratch, halved_squares: np.ndarray, squares: float32) -> None:
    counts, means, places = scratch.bin_counts, scratch.bin_means, scratch.uniforms
    scale = ONE / (squares * float32(LOWEST_BIN) + float32(1e-9))
    fill(counts, ZERO, len(counts))
    fill(means, ZERO, len(means))
    for i in range(len(halved_squares)):
        places[i] = clip(BINS_AN_OCTAVE * LOG2_E * log(scale * halved_squares[i]), ZERO, float32(BINS - 1))
    for i in range(len(halved_squares)):
        place = np.uint32(places[i])
        counts[place] += ONE
        means[place] += halved_squares[i]
    for i in range(len(means)):
        means[i] /= counts[i] if counts[i] > ZERO else ONE


@step
def _binned_evidence(mixture: Mixture, squares: float32, scratch: Scratch) -> float:
    (marker, other), total = components(mixture, squares), 0.0
    counts, means = scratch.bin_counts, scratch.bin_means
    for i in range(len(counts)):
        total += np.float64(counts[i] * _log_evidence(marker, other, means[i]))
    return total
