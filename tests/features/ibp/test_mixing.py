"""Many columns make some conditionals very sharp, and the chain must still move through them."""

import numpy as np
import pytest

from ctibp.features.ibp.problem import lay_out
from ctibp.features.ibp.sampling import started_chain
from ctibp.features.types import Options
from tests.features.ibp.tables import wide_block

COLUMNS, SWEEPS = 30_000, 500
FAINT = 0.044  # the other columns' loadings, at which it is in doubt whether there are any


@pytest.fixture(scope="module")
def traces():
    """The spread and the background of a group with 1,000 markers."""
    cells, [members] = wide_block(1, columns=COLUMNS, features=1, markers=1000)
    cells.values[:] += FAINT * np.outer(members, np.random.default_rng(2).standard_normal(COLUMNS))
    chain, _ = started_chain(lay_out(cells, np.ones((1, len(members))), None), Options(), np.random.default_rng(1))
    chain.run(100)
    draws = []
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
