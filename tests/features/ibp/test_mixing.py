"""Many columns or patients make some conditionals very sharp, and the chain must still move through them."""

import numpy as np
import pytest

from ctibp.features.ibp.problem import lay_out
from ctibp.features.ibp.sampling import started_chain
from ctibp.features.types import Options
from tests.features.ibp.tables import table, wide_block

COLUMNS, SWEEPS = 30_000, 500
FAINT = 0.044  # the other columns' loadings, at which it is in doubt whether there are any


def warm_chain(cells):
    stage = lay_out(cells, np.ones((1, len(cells.values))), None)
    chain, _ = started_chain(stage, Options(), np.random.default_rng(1))
    chain.run(100)
    return chain


@pytest.fixture(scope="module")
def traces():
    """The spread and the background of a group with 1,000 markers."""
    cells, [members] = wide_block(1, columns=COLUMNS, features=1, markers=1000)
    cells.values[:] += FAINT * np.outer(members, np.random.default_rng(2).standard_normal(COLUMNS))
    chain, draws = warm_chain(cells), []
    for _ in range(SWEEPS):
        chain.run(1)
        draws.append((chain.state.shapes.spread[1], chain.state.sparsity.background[1, 0]))
    return np.transpose(draws)


def test_a_sharp_groups_spread_moves(traces):
    assert np.mean(np.diff(traces[0]) != 0) > 0.04


def test_a_faint_background_comes_and_goes(traces):
    is_on = traces[1] > 0
    switches_if_independent = 2 * is_on.var()
    assert np.mean(is_on[1:] != is_on[:-1]) > 0.5 * switches_if_independent > 0


def test_a_side_that_is_all_zeros_moves_freely():
    """As days of earlier therapy, among patients who had none."""
    rng = np.random.default_rng(1)
    members = rng.random((3000, 1)) < 0.5
    values = np.hstack([members * rng.lognormal(size=members.shape), 3 * members + rng.standard_normal((3000, 6))])
    chain, loadings = warm_chain(table(values, ["positive", *["real"] * 6])), []
    for _ in range(200):
        chain.run(20)
        loadings.append(abs(chain.state.loadings[1, 0]))
    assert np.diff(loadings).std() > 0.25  # cells and loadings in turn give about half of that
