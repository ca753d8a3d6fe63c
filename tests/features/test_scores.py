import numpy as np
from scipy import stats

from ctibp.data.types import ABOVE, BELOW, Column, Measurements
from ctibp.features.scores import RANKED, marker_scores, normal_scores


def test_normal_scores_agree_with_scipy_on_ties_and_missing_cells():
    rng = np.random.default_rng(0)
    values = rng.integers(0, 6, (40, 7)).astype(float)
    values[rng.random(values.shape) < 0.2] = np.nan
    values[:, 0] = np.nan
    ranks = stats.rankdata(values, axis=0, nan_policy="omit")
    expected = stats.norm.ppf((ranks - 0.5) / np.maximum(np.isfinite(values).sum(axis=0), 1))
    np.testing.assert_allclose(normal_scores(values), expected)


def test_unordered_levels_get_an_indicator_each_and_limits_rank_beyond_their_value():
    columns = (
        Column("region", "categorical", ("a", "b", "c")),
        Column("afp", "positive"),
        Column("sex", "categorical", ("f", "m")),
    )
    values = np.array([[0, 5, 1], [2, 5, 0], [np.nan, 5, 1]])
    bounds = np.zeros((3, 3), dtype=np.int8)
    bounds[:, 1] = ABOVE, BELOW, 0
    scores = marker_scores(Measurements(columns, values, bounds))
    assert scores.column.tolist() == [0, 0, 0, 1, 2]
    assert scores.level.tolist() == [0, 1, 2, RANKED, 1]
    np.testing.assert_array_equal(scores.values[:, :3], [[1, 0, 0], [0, 0, 1], [np.nan] * 3])
    assert np.sign(scores.values[:, 3]).tolist() == [1, -1, 0]
    assert scores.values[:, 4].tolist() == [1, 0, 1]
