"""One sweep of the sampler."""

import math

import numpy as np

from ctibp.compiled.draws import gamma, uniform
from ctibp.compiled.options import kernel, step
from ctibp.compiled.special import ONE
from ctibp.features.ibp.kernels.births import count_features, find_feature, move_row, propose_feature
from ctibp.features.ibp.kernels.cells import update_choices, update_intervals
from ctibp.features.ibp.kernels.linear import add_scaled
from ctibp.features.ibp.kernels.loadings import summarise, update_noise, weigh_slot
from ctibp.features.ibp.kernels.memberships import update_memberships
from ctibp.features.ibp.kernels.record import accumulate, monitor
from ctibp.features.ibp.kernels.state import Problem, Scratch, State, Totals

# What a call updates. Only the last leaves the posterior invariant; the search uses the others.
CELLS, PARAMETERS, MEMBERSHIPS, EVERYTHING = range(4)


@kernel
def run_sweeps(problem: Problem, state: State, scratch: Scratch, totals: Totals, scope: int, trace: np.ndarray) -> None:
    """A sweep for each row of `trace`, which receives the QUANTITIES."""
    intercept_precision = problem.patients + 1 / problem.priors.intercept
    for sweep in range(len(trace)):
        if scope >= MEMBERSHIPS:
            _shuffle(state.stream, scratch.order, problem.covariates, state.slots[0])
            update_memberships(problem, state, scratch)
            for k in range(problem.covariates, state.slots[0]):
                add_scaled(totals.membership[k], ONE, scratch.field[k])
        update_intervals(problem, state, scratch.lines)
        update_choices(problem, state, scratch.lines)
        if scope == CELLS:
            continue

        layer = int(uniform(state.stream) * len(state.alpha))
        features, slots = count_features(state.layer, state.slots[0], layer), state.slots[0]
        expected = state.alpha[layer] * problem.harmonic[layer]
        birth = scope == EVERYTHING and uniform(state.stream) < 0.5
        death = scope == EVERYTHING and not birth and features > 0
        if birth and slots == len(state.layer):
            totals.refused_births[0] += 1
            birth = False
        if birth:
            propose_feature(problem, state, layer)
        summarise(state, scratch, slots + birth, intercept_precision)
        if birth or death:
            k = slots if birth else find_feature(state.layer, layer, int(uniform(state.stream) * features))
            odds = math.log(expected / (features + birth)) + weigh_slot(problem, state, scratch, k, np.bool_(0))
            if math.log(uniform(state.stream)) < (odds if birth else -odds):
                if birth:
                    state.slots[0] += 1
                    weigh_slot(problem, state, scratch, k, np.bool_(1))
                else:
                    _remove(state, scratch, totals, k)
                features += 1 if birth else -1
        shape = problem.priors.alpha_shape + features
        state.alpha[layer] = gamma(state.stream, shape) / (problem.priors.alpha_rate + problem.harmonic[layer])

        _shuffle(state.stream, scratch.order, np.int64(1), state.slots[0])
        for position in range(1, state.slots[0]):
            weigh_slot(problem, state, scratch, scratch.order[position], np.bool_(1))
        update_noise(problem, state, scratch, intercept_precision)
        accumulate(state, scratch, totals)
        monitor(problem, state, scratch, trace[sweep])


@step
def _shuffle(stream: np.ndarray, order: np.ndarray, first: int, last: int) -> None:
    """Slots are in order of birth, and updating them in that order would bias the chain."""
    for i in range(first, last):
        j = first + int(uniform(stream) * (i - first + 1))
        order[i] = order[j]
        order[j] = i


@step
def _remove(state: State, scratch: Scratch, totals: Totals, k: int) -> None:
    """The last feature takes over slot k."""
    last = state.slots[0] - 1
    state.slots[0] = last
    state.layer[k] = state.layer[last]
    for block in range(state.rate.shape[1]):
        state.rate[k, block] = state.rate[last, block]
    for array in (state.design, state.loadings, scratch.cross, totals.membership, totals.loadings, totals.included):
        move_row(array, last, k)
    move_row(scratch.gram, last, k)
    for j in range(last):
        scratch.gram[j, k] = scratch.gram[j, last]
