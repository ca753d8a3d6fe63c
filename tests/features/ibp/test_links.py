import numpy as np
import pytest
from scipy.special import ndtri

from ctibp.data.types import ABOVE, BELOW
from ctibp.features.ibp.links import encode, fit_links, to_values, typical_latent
from tests.features.ibp.tables import INDEPENDENT, observe, table


@pytest.mark.parametrize("kind", ["skewed", "heavy-tailed"])
def test_any_continuous_column_becomes_a_standard_normal(kind):
    cells = INDEPENDENT[kind](np.random.default_rng(0), (500, 5))
    low, high = encode(fit_links(cells), cells)
    np.testing.assert_array_equal(low, high)
    errors = np.abs(np.sort(low, axis=1) - ndtri((np.arange(500) + 0.5) / 500))
    assert errors[:, 5:-5].max() < 0.2 and errors.max() < 0.6  # the most extreme values share a knot


def test_a_pile_at_a_limit_is_the_lower_tail():
    cells = table(np.maximum(np.arange(100.0), 29)[:, None], "positive")
    low, high = encode(fit_links(cells), cells)
    assert np.isneginf(low[0, :30]).all()
    np.testing.assert_allclose(high[0, :30], ndtri(0.3), rtol=1e-6)
    assert (low[0, 30:] == high[0, 30:]).all() and (low[0, 30:] > high[0, 0]).all()


def test_censored_and_missing_cells_are_open_intervals():
    cells = table(np.arange(50.0)[:, None])
    cells.bounds[10], cells.bounds[20], cells.values[30] = BELOW, ABOVE, np.nan
    (low,), (high,) = encode(fit_links(cells), cells)
    assert np.isneginf(low[10]) and high[9] < high[10] < high[11]
    assert np.isposinf(high[20]) and low[19] < low[20] < low[21]
    assert (low[30], high[30]) == (-np.inf, np.inf)


def test_constant_and_empty_columns_get_no_link_and_levels_one_each():
    values = np.column_stack([np.ones(9), np.full(9, np.nan), np.arange(9) % 3 * 2, np.arange(9) % 2])
    links = fit_links(table(values, ["real", "real", "categorical", "categorical"]))
    assert links.source.tolist() == [2, 2, 2, 3]
    assert links.level.tolist() == [0, 2, 4, -1]


@pytest.mark.parametrize("seed", range(3))
def test_values_come_back_from_the_latent_scale(seed):
    rng = np.random.default_rng(seed)
    kinds = ("real", "positive", "count", "ordinal", "binary")
    cells = observe(rng.standard_normal((rng.integers(20, 400), 10)), rng, kinds, missing=0)
    links = fit_links(cells)
    within = cells.values.clip(links.knots[:, 0], links.knots[:, -1])
    np.testing.assert_allclose(to_values(links, typical_latent(*encode(links, cells))).T, within, rtol=1e-4)
    assert (within != cells.values).sum(axis=0).max() <= 6


def test_a_wild_new_value_counts_as_the_most_extreme_one_seen():
    links = fit_links(table(np.arange(50.0)[:, None]))
    (low,), _ = encode(links, table([[1e9], [49], [-1e9], [0]]))
    assert low[0] == low[1] and low[2] == low[3]


@pytest.mark.parametrize("patients", [7, 20, 33, 200])
def test_no_knot_is_a_value_that_fewer_than_three_patients_have(patients):
    rng = np.random.default_rng(patients)
    values = np.maximum(rng.lognormal(size=(patients, 30)), np.linspace(0, 1, 30))
    values[rng.random(values.shape) < 0.1] = np.nan
    links = fit_links(table(values, "positive"))
    assert len(links) > 5 and (np.diff(links.knots) >= 0).all()
    for knots, column in zip(links.knots, values.T[links.source], strict=True):
        assert not np.isin((knots[:, None] == column).sum(axis=1), (1, 2)).any()
