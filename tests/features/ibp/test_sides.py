"""The shift of a group's side, against a twin that evaluates the whole density in double precision."""

from collections import Counter

import numba
import numpy as np

from ctibp.compiled.draws import uniform
from ctibp.features.ibp.kernels.sides import APART, _shift_side
from tests.features.ibp import geweke

BASE_TIGHTNESS = 0.8
ORDINARY_COLUMNS = 4  # real with a missing cell, censored, ordinal and binary


@numba.njit
def next_uniforms(stream):
    return uniform(stream), uniform(stream), uniform(stream), uniform(stream)


@numba.njit
def shift(problem, state, scratch, k, d):
    _shift_side(problem, state, scratch, k, d, BASE_TIGHTNESS)


def twin(problem, state, tightness, k, d):
    """What became of the proposal, and then the column's cells and loadings."""
    size, sign, side, chance = next_uniforms(state.stream.copy())
    cells, own, base = problem.cells, slice(*problem.cells.start[d : d + 2]), state.layer[k]
    y, loadings, variance = state.y[d].astype(float), state.loadings[:, d].astype(float), float(state.variance[d])
    amount, members, rows = variance**0.5 * size * (2 * sign - 1), state.shapes.members[k], cells.patient[own]
    new_y, new_loadings = y.copy(), loadings.copy()
    new_y[rows] += amount * (state.design[base] - members if side < 0.5 else members)[rows]
    new_loadings[[base, k]] += (amount, -amount) if side < 0.5 else (0, amount)

    def log_density(y, loadings):
        squares = ((y - loadings @ state.design) ** 2).sum()
        return -(squares + tightness * loadings[k] ** 2 + BASE_TIGHTNESS * loadings[base] ** 2) / (2 * variance)

    if abs(new_loadings[k]) <= APART * variance**0.5:
        return "no way back", y, loadings
    if ((new_y[rows] < cells.low[own]) | (new_y[rows] > cells.high[own])).any():
        return "out of an interval", y, loadings
    if np.log(chance) > log_density(new_y, new_loadings) - log_density(y, loadings):
        return "refused", y, loadings
    return "accepted", new_y, new_loadings


def test_a_shift_is_its_twins():
    rng, fates = np.random.default_rng(1), Counter()
    for _ in range(400):
        chain = geweke.chain_at_a_draw(rng)
        state, tightness = chain.state, chain.scratch.tightness
        tightness[:] = rng.uniform(0.1, 1, tightness.shape)
        for k in np.flatnonzero(state.shapes.gap):
            for d in range(ORDINARY_COLUMNS):
                state.loadings[k, d] = rng.choice([-1, 1]) * (APART + rng.exponential()) * state.variance[d] ** 0.5
                fate, y, loadings = twin(chain.problem, state, tightness[k, d], k, d)
                shift(chain.problem, state, chain.scratch, k, d)
                np.testing.assert_allclose(state.y[d], y, atol=1e-4, err_msg=fate)
                np.testing.assert_allclose(state.loadings[:, d], loadings, atol=1e-4, err_msg=fate)
                np.testing.assert_allclose(state.squares[d], y @ y, rtol=1e-4)
                fates[fate] += 1
    assert len(fates) == 4
    assert min(fates.values()) > 50, fates
