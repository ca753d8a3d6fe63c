"""Gibbs moves that mix two features and leave every cell's mean as it is (Liu and Sabatti, 2000).

Scores and loadings pin each other, so that updating them in turn barely turns a pair. Along these moves only the
priors change. They follow the loadings' update, whose choice of markers they hold fixed.
"""

import math

import numpy as np
from numpy import float32

from ctibp.compiled.draws import normal, uniform, von_mises
from ctibp.compiled.options import step
from ctibp.compiled.special import ZERO
from ctibp.features.ibp.kernels.linear import add_scaled, rotate
from ctibp.features.ibp.kernels.state import Problem, Scratch, Sparsity, State

CELLS_A_PAIR = 60  # on the shorter side of y; the moves then take a small part of a sweep
LEAST_CONCENTRATION = 2.0  # a freer turn would only swap the labels of two like features


@step
def mix_pairs(problem: Problem, state: State, scratch: Scratch) -> None:
    first, count = problem.covariates, state.slots[0] - problem.covariates
    partners = 0.5 + min(problem.patients, len(state.y)) / CELLS_A_PAIR
    for _ in range(int(min(count * partners, count * (count - 1) / 2))):
        j = int(uniform(state.stream) * count)
        k = (j + 1 + int(uniform(state.stream) * (count - 1))) % count
        j, k = first + j, first + k
        if state.layer[j] != state.layer[k] or not _can_absorb(state.sparsity, k, j):
            continue
        if state.shapes.gap[j] == state.shapes.gap[k] == 0 and _can_absorb(state.sparsity, j, k):
            _turn(state, scratch.tightness, j, k)
        if state.shapes.spread[j] > 0:
            _shear(state, scratch.tightness[k], j, k)


@step
def _can_absorb(sparsity: Sparsity, k: int, j: int) -> bool:
    """Whether slot k has no exact zero in the blocks that are open to slot j."""
    for block in range(sparsity.rate.shape[1]):
        if sparsity.rate[j, block] > 0 and (sparsity.rate[k, block] == 0 or sparsity.background[k, block] <= 0):
            return False
    return True


@step
def _turn(state: State, tightness: np.ndarray, j: int, k: int) -> None:
    """Rotate two continua. The loadings' log prior is a sinusoid in twice the angle."""
    a, b, tight_a, tight_b, along, across = state.loadings[j], state.loadings[k], tightness[j], tightness[k], ZERO, ZERO
    for d in range(len(a)):
        contrast = (tight_b[d] - tight_a[d]) / state.variance[d]
        along += contrast * (a[d] * a[d] - b[d] * b[d])
        across += contrast * a[d] * b[d]
    concentration = math.hypot(along / 4, across / 2)
    if concentration > LEAST_CONCENTRATION:
        angle = (math.atan2(across / 2, along / 4) + von_mises(state.stream, concentration)) / 2
        cosine, sine = float32(math.cos(angle)), float32(math.sin(angle))
        rotate(a, b, cosine, sine)
        rotate(state.design[j], state.design[k], cosine, sine)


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
