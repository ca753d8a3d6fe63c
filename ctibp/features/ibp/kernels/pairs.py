"""Moves that mix two features, or scale one, and leave every cell's mean as it is (Liu and Sabatti, 2000).

Scores and loadings pin each other, so that updating them in turn barely turns a pair. Along these moves only the
priors change. They follow the loadings' update, whose choice of markers they hold fixed.
"""

import math

import numpy as np
from numpy import float32

from ctibp.compiled.draws import gamma, normal, shuffle, uniform, von_mises
from ctibp.compiled.options import step
from ctibp.compiled.special import ZERO
from ctibp.features.ibp.kernels.linear import add_scaled, dot, rescale, rotate
from ctibp.features.ibp.kernels.shapes import slab_odds
from ctibp.features.ibp.kernels.state import CONTINUUM_SPREAD, Problem, Scratch, Sparsity, State

CELLS_A_PAIR = 30  # on the shorter side of y; the moves then take a small part of a sweep
LEAST_CONCENTRATION = 2.0  # a freer turn would only swap the labels of two like features


@step
def mix_pairs(problem: Problem, state: State, scratch: Scratch) -> None:
    """The features sit in a circle in random order, and each meets the next few. Turns reach twice as far as shears."""
    first, count = problem.covariates, state.slots[0] - problem.covariates
    partners = 1 + min(problem.patients, len(state.y)) // CELLS_A_PAIR
    shuffle(state.stream, scratch.order, first, state.slots[0])
    for seat in range(count):
        for distance in range(1, 1 + min(2 * partners, count // 2)):
            j, k = scratch.order[first + seat], scratch.order[first + (seat + distance) % count]
            if state.layer[j] != state.layer[k] or not _can_absorb(state.sparsity, k, j):
                continue
            if state.shapes.gap[j] == state.shapes.gap[k] == 0 and _can_absorb(state.sparsity, j, k):
                _turn(state, scratch.tightness, j, k, float32(_aspect(problem, state.sparsity, j, k)))
            if state.shapes.spread[j] > 0 and distance <= partners:
                _shear(state, scratch.tightness[k], j, k)


@step
def scale_continua(problem: Problem, state: State) -> None:
    """Draw each one's scale from its scores' prior. Loadings and slabs follow, and the slabs' prior accepts."""
    rate, slab = state.sparsity.rate, state.sparsity.slab
    for k in range(problem.covariates, state.slots[0]):
        if state.shapes.gap[k] > 0:
            continue
        squares = 2 * gamma(state.stream, problem.eligible[state.layer[k]] / 2) * CONTINUUM_SPREAD**2
        growth, odds = dot(state.design[k], state.design[k]) / squares, 0.0  # of the slabs
        for block in range(rate.shape[1]):
            odds += slab_odds(problem.priors, slab[k, block], math.log(growth)) if rate[k, block] > 0 else 0.0
        if math.log(uniform(state.stream)) < odds:
            rescale(state.design[k], float32(1 / math.sqrt(growth)))
            rescale(state.loadings[k], float32(math.sqrt(growth)))
            for block in range(rate.shape[1]):
                slab[k, block] *= growth if rate[k, block] > 0 else 1.0


@step
def _can_absorb(sparsity: Sparsity, k: int, j: int) -> bool:
    """Whether slot k has no exact zero in the blocks that are open to slot j."""
    for block in range(sparsity.rate.shape[1]):
        if sparsity.rate[j, block] > 0 and (sparsity.rate[k, block] == 0 or sparsity.background[k, block] <= 0):
            return False
    return True


@step
def _aspect(problem: Problem, sparsity: Sparsity, j: int, k: int) -> float:
    """The ratio of scales at which two features turn most freely.

    Many patients keep the scores uncorrelated, which is a ratio of 1. Many columns keep the loadings so.
    """
    blocks = problem.blocks
    for block in range(len(blocks.sparsity)):
        if blocks.background[block] == 0 and sparsity.rate[j, block] > 0:
            columns = blocks.start[block + 1] - blocks.start[block]
            ratio = math.sqrt(sparsity.slab[j, block] / sparsity.slab[k, block])
            ratio *= sparsity.background[j, block] / sparsity.background[k, block]
            return ratio ** (columns / (columns + problem.patients))
    return 1.0


@step
def _turn(state: State, tightness: np.ndarray, j: int, k: int, aspect: float32) -> None:
    """Rotate two continua, after scaling k by the aspect. The log prior is a sinusoid in twice the angle."""
    first, second, tight_first, tight_second = state.loadings[j], state.loadings[k], tightness[j], tightness[k]
    along = across = ZERO
    for d in range(len(first)):
        a, b = first[d], second[d] * aspect
        contrast = (tight_second[d] / (aspect * aspect) - tight_first[d]) / state.variance[d]
        along += contrast * (a * a - b * b)
        across += contrast * a * b
    scores, others, contrast = state.design[j], state.design[k], float32((aspect * aspect - 1) / CONTINUUM_SPREAD**2)
    for n in range(len(scores)):
        a, b = scores[n], others[n] / aspect
        along += contrast * (a * a - b * b)
        across += contrast * a * b
    concentration = math.hypot(along / 4, across / 2)
    if concentration > LEAST_CONCENTRATION:
        angle = (math.atan2(across / 2, along / 4) + von_mises(state.stream, concentration)) / 2
        cosine, sine = float32(math.cos(angle)), float32(math.sin(angle))
        rotate(first, second, cosine, sine * aspect, sine / aspect)
        rotate(scores, others, cosine, sine / aspect, sine * aspect)


@step
def _shear(state: State, tightness: np.ndarray, j: int, k: int) -> None:
    """Add some of k's scores to j's, and take as much of j's loadings from k's. The amount is Gaussian."""
    scores, added, members = state.design[j], state.design[k], state.shapes.members[j]
    taken, loadings = state.loadings[j], state.loadings[k]
    overlap = squares = pull = stiffness = ZERO
    for n in range(len(scores)):
        overlap += (scores[n] - members[n]) * added[n]
        squares += added[n] * added[n]
    for d in range(len(loadings)):
        weighted = tightness[d] / state.variance[d] * taken[d]
        pull += weighted * loadings[d]
        stiffness += weighted * taken[d]
    variance = state.shapes.spread[j] ** 2
    precision = squares / variance + stiffness
    amount = float32((pull - overlap / variance) / precision + normal(state.stream) / math.sqrt(precision))
    add_scaled(scores, amount, added)
    add_scaled(loadings, -amount, taken)
