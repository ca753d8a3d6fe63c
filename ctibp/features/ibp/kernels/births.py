"""A reversible jump that adds a feature from the prior or removes one, with its loadings integrated out.

The buffet's features are a Poisson process with mean alpha H(n), so a birth among K features is accepted with
odds alpha H(n) / (K + 1) times its Bayes factor, and a death with the inverse.
"""

import math

import numpy as np
from numpy import float32

from ctibp.compiled.draws import fill_normal, fill_uniform, gamma, normal, uniform
from ctibp.compiled.options import step
from ctibp.compiled.special import ONE, ZERO
from ctibp.features.ibp.kernels.linear import copy, fill
from ctibp.features.ibp.kernels.loadings import log_bayes_factor
from ctibp.features.ibp.kernels.shapes import widest_spread
from ctibp.features.ibp.kernels.state import CONTINUUM_SPREAD, Problem, Scratch, State, Totals

NOBODY = 0  # in place of a feature's slot


@step
def propose_jump(problem: Problem, state: State, scratch: Scratch, totals: Totals, layer: int) -> int:
    """The slot of a feature to bury, or the first free one, into which a newborn is drawn from the prior."""
    k, features = state.slots[0], _count_features(state, layer)
    if uniform(state.stream) < 0.5:
        return _find_feature(state.layer, layer, int(uniform(state.stream) * features)) if features else NOBODY
    if k == len(state.layer):
        totals.refused_births[0] += 1
        return NOBODY
    state.layer[k] = layer
    _draw_shape(problem, state, k)
    _draw_scores(state, k, problem.eligible[layer])
    _draw_sparsity(problem, state, k)
    if _overfills(problem, state.sparsity.rate, k):
        return NOBODY
    fill(state.loadings[k], ZERO, len(state.variance))
    fill(scratch.field[k], ZERO, state.y.shape[1])
    return k


@step
def judge_jump(problem: Problem, state: State, scratch: Scratch, totals: Totals, k: int) -> bool:
    """Returns whether a feature was born. Its loadings are then the next thing to draw."""
    layer, is_birth = state.layer[k], k == state.slots[0]
    odds = math.log(state.alpha[layer] * problem.harmonic[layer] / (_count_features(state, layer) + is_birth))
    odds += log_bayes_factor(problem.blocks.start, state, scratch, k)
    accepted = math.log(uniform(state.stream)) < (odds if is_birth else -odds)
    if accepted and is_birth:
        state.slots[0] += 1
    elif accepted:
        _remove(state, scratch, totals, k)
    return accepted and is_birth


@step
def update_alpha(problem: Problem, state: State, layer: int) -> None:
    shape = problem.priors.alpha_shape + _count_features(state, layer)
    state.alpha[layer] = gamma(state.stream, shape) / (problem.priors.alpha_rate + problem.harmonic[layer])


@step
def _draw_shape(problem: Problem, state: State, k: int) -> None:
    """Customer i is the first to take a new dish with weight 1 / i."""
    shapes, priors, layer, members = state.shapes, problem.priors, state.layer[k], state.shapes.members[k]
    fill(members, ZERO, len(members))
    if priors.graded and uniform(state.stream) < priors.continuum:
        shapes.share[k], shapes.gap[k], shapes.spread[k] = 0.5, 0.0, CONTINUUM_SPREAD
        return
    eligible, first, remaining = problem.eligible[layer], 0, uniform(state.stream) * problem.harmonic[layer] - 1
    while remaining > 0 and first < eligible - 1:
        first += 1
        remaining -= 1 / (first + 1)
    share = _beta_of_one(state.stream, first + 1.0)
    later = members[first + 1 : eligible]
    fill_uniform(state.stream, later, len(later))
    for n in range(len(later)):
        later[n] = ONE if later[n] < float32(share) else ZERO
    members[first] = ONE
    shapes.share[k], shapes.gap[k] = share, 1.0
    shapes.spread[k] = priors.graded * uniform(state.stream) * widest_spread(share)


@step
def _draw_scores(state: State, k: int, eligible: int) -> None:
    scores, members, spread = state.design[k], state.shapes.members[k], float32(state.shapes.spread[k])
    fill(scores, ZERO, len(scores))
    fill_normal(state.stream, scores, eligible)
    for n in range(eligible):
        scores[n] = members[n] + spread * scores[n]


@step
def _draw_sparsity(problem: Problem, state: State, k: int) -> None:
    blocks, priors, sparsity, stream = problem.blocks, problem.priors, state.sparsity, state.stream
    for block in range(len(blocks.sparsity)):
        closed, fixed = blocks.optional[block] and uniform(stream) < 0.5, blocks.background[block]
        sparsity.rate[k, block] = 0.0 if closed else _beta_of_one(stream, blocks.sparsity[block])
        sparsity.slab[k, block] = priors.slab * math.exp(priors.graded * priors.slab_deviation * normal(stream))
        sparsity.background[k, block] = fixed if fixed else 2 * uniform(stream) - 1


@step
def _overfills(problem: Problem, rate: np.ndarray, k: int) -> bool:
    """Whether a newborn in slot k is one too many for some block."""
    for block in range(rate.shape[1]):
        others = 0
        for j in range(problem.covariates, k):
            others += rate[j, block] > 0
        if rate[k, block] > 0 and others >= problem.blocks.room[block]:
            return True
    return False


@step
def _beta_of_one(stream: np.ndarray, b: float) -> float:
    """Beta(1, b), which is 1 when b is 0."""
    return -math.expm1(math.log(uniform(stream)) / b)


@step
def _count_features(state: State, layer: int) -> int:
    count = 0
    for k in range(state.slots[0]):
        count += state.layer[k] == layer
    return count


@step
def _find_feature(layers: np.ndarray, layer: int, rank: int) -> int:
    k = -1
    while rank >= 0:
        k += 1
        rank -= layers[k] == layer
    return k


@step
def _remove(state: State, scratch: Scratch, totals: Totals, k: int) -> None:
    """The last feature takes over slot k, and its own slot is left zero."""
    last, shapes = state.slots[0] - 1, state.shapes
    state.slots[0], state.layer[k] = last, state.layer[last]
    for rows in (state.design, shapes.members, state.loadings, scratch.cross, scratch.field, scratch.gram):
        _move_row(rows, last, k)
    _move_row(totals.score, last, k)
    _move_row(totals.loadings, last, k)
    for values in (shapes.share, shapes.gap, shapes.spread):
        values[k] = values[last]
    for values in (totals.strength, totals.grouped, totals.share, totals.gap, totals.spread):
        values[k] = values[last]
        values[last] = 0
    for by_block in state.sparsity:
        for block in range(by_block.shape[1]):
            by_block[k, block] = by_block[last, block]
    for j in range(last):
        scratch.gram[j, k] = scratch.gram[j, last]


@step
def _move_row(rows: np.ndarray, source: int, target: int) -> None:
    """Leaves the source zero, even if it is the target."""
    copy(rows[target], rows[source])
    fill(rows[source], ZERO, rows.shape[1])
