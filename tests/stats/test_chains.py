import numpy as np
import pytest
from arviz_stats.base import array_stats
from scipy.signal import lfilter

from ctibp.stats.chains import effective_size, r_hat

SHAPES = {
    "as drawn": lambda x: x,
    "few values": np.round,
    "apart": lambda x: x + np.arange(len(x))[:, None],
    "one is wider": lambda x: np.vstack([5 * x[:1], x[1:]]),
    "drifting": lambda x: x + np.linspace(0, 3, x.shape[1]),
}


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("memory", [-0.6, 0, 0.7, 0.99])
def test_both_agree_with_arviz(shape, memory):
    rng = np.random.default_rng(1)
    for size in [(2, 50), (4, 101), (3, 202), (4, 2000)]:
        draws = SHAPES[shape](lfilter([1], [1, -memory], rng.normal(size=size)))
        assert r_hat(draws) == pytest.approx(array_stats.rhat(draws), rel=1e-9)
        assert effective_size(draws) == pytest.approx(array_stats.ess(draws), rel=1e-9)


def test_chains_that_are_stuck_apart_have_not_mixed():
    draws = np.repeat([[1.0], [2.0]], 100, axis=1)
    assert r_hat(draws) > 100 and effective_size(draws) < 5


def test_two_equally_common_values_are_judged_by_their_bulk():
    draws = np.random.default_rng(1).permutation(np.arange(400) % 2).reshape(4, -1)
    assert r_hat(draws) == pytest.approx(array_stats.rhat(draws, method="z_scale"))
