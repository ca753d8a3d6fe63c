"""What a kept sweep leaves behind: sums for the posterior means, and a few label-free numbers."""

import numpy as np
from numpy import float32

from ctibp.compiled.options import step
from ctibp.compiled.special import ONE, ZERO
from ctibp.features.ibp.kernels.linear import add_scaled, copy, dot
from ctibp.features.ibp.kernels.state import FEWEST_MEMBERS, LEAST_STRENGTH, Problem, Scratch, State, Totals


@step
def accumulate(state: State, scratch: Scratch, totals: Totals) -> None:
    for k in range(1, state.slots[0]):
        loadings, included = state.loadings[k], totals.included[k]
        add_scaled(totals.loadings[k], ONE, loadings)
        for d in range(len(loadings)):
            included[d] += ZERO if loadings[d] == ZERO else ONE
    add_scaled(totals.moments[0], ONE, state.variance)
    for layer in range(len(state.alpha)):
        add_scaled(totals.moments[1 + layer], ONE, scratch.cross[layer])


@step
def monitor(problem: Problem, state: State, scratch: Scratch, out: np.ndarray) -> None:
    """The QUANTITIES. A feature counts by how far it is above the least strength, so that nuisance does not."""
    columns, features = len(state.variance), range(problem.covariates, state.slots[0])
    total_variance, noise = scratch.weighted[0], ZERO
    for d in range(columns):
        total_variance[d] = state.variance[d]
        noise += state.variance[d]
    for k in features:
        explained, spread = scratch.weighted[k], float32(scratch.gram[k, k] / problem.patients)
        copy(explained, state.loadings[k])
        for c in range(len(problem.choice)):  # a shift that all of a categorical's levels share cannot be seen
            first, last, common = problem.choice_columns[c, 0], problem.choice_columns[c, 1], ZERO
            for d in range(first, last):
                common += explained[d] / float32(last - first)
            for d in range(first, last):
                explained[d] -= common
        for d in range(columns):
            explained[d] *= spread * explained[d]
            total_variance[d] += explained[d]
    total, strongest, weighted_size, count = 0.0, 0.0, 0.0, 0
    for k in features:
        shares, size, eligible = scratch.weighted[k], scratch.gram[0, k], problem.eligible[state.layer[k]]
        for d in range(columns):
            shares[d] /= total_variance[d]
        for c in range(len(problem.choice)):  # its levels are one column
            for d in range(problem.choice_columns[c, 0] + 1, problem.choice_columns[c, 1]):
                shares[d], shares[d - 1] = shares[d] + shares[d - 1], ZERO
        summed = ZERO
        for d in range(columns):
            summed += shares[d]
        excess = problem.patients * (summed * summed - dot(shares, shares)) / 2 - LEAST_STRENGTH
        if excess > 0 and FEWEST_MEMBERS <= size <= eligible - FEWEST_MEMBERS:
            total += excess
            strongest = excess if excess > strongest else strongest
            weighted_size += excess * (0.5 - abs(size / eligible - 0.5))
            count += 1
    out[0], out[1], out[2] = total, strongest, weighted_size / total if count else 0.0
    out[3], out[4], out[5] = noise / columns, (state.alpha[0] + state.alpha[-1]) / 2, count
