"""A reversible jump that adds a feature from the prior or removes one, with its loadings integrated out.

The buffet's features are a Poisson process with mean alpha H(n), so a birth among K features is accepted with
odds alpha H(n) / (K + 1) times its Bayes factor, and a death with the inverse.
"""

import math

import numpy as np

from ctibp.compiled.draws import fill_uniform, uniform
from ctibp.compiled.options import step
from ctibp.compiled.special import ONE, ZERO
from ctibp.features.ibp.kernels.linear import copy, fill
from ctibp.features.ibp.kernels.state import Problem, State


@step
def propose_feature(problem: Problem, state: State, layer: int) -> None:
    """Draw from the prior into the first free slot: customer i takes a new dish with weight 1 / i."""
    k, eligible = state.slots[0], problem.eligible[layer]
    first, remaining = 0, uniform(state.stream) * problem.harmonic[layer] - 1
    while remaining > 0 and first < eligible - 1:
        first += 1
        remaining -= 1 / (first + 1)
    share = np.float32(_beta_of_one(state.stream, first + 1.0))
    members = state.design[k]
    fill_uniform(state.stream, members, eligible)
    for n in range(eligible):
        members[n] = ONE if members[n] < share else ZERO
    fill(members, ZERO, first)
    fill(members[eligible:], ZERO, len(members) - eligible)
    members[first] = ONE
    state.layer[k] = layer
    fill(state.loadings[k], ZERO, len(state.variance))
    for block in range(len(problem.sparsity)):
        closed = problem.optional[block] and uniform(state.stream) < 0.5
        state.rate[k, block] = 0.0 if closed else _beta_of_one(state.stream, problem.sparsity[block])


@step
def _beta_of_one(stream: np.ndarray, b: float) -> float:
    """Beta(1, b), which is 1 when b is 0."""
    return -math.expm1(math.log(uniform(stream)) / b)


@step
def count_features(layers: np.ndarray, slots: int, layer: int) -> int:
    count = 0
    for k in range(slots):
        count += layers[k] == layer
    return count


@step
def find_feature(layers: np.ndarray, layer: int, rank: int) -> int:
    k = -1
    while rank >= 0:
        k += 1
        rank -= layers[k] == layer
    return k


@step
def move_row(array: np.ndarray, source: int, target: int) -> None:
    """Leaves the source zero, even if it is the target."""
    copy(array[target], array[source])
    fill(array[source], ZERO, array.shape[1])
