import json

import numpy as np
import pytest
from scipy import stats

from ctibp.data.types import ABOVE, BELOW, Column, Measurements
from ctibp.features.groups import RANKED, Split
from ctibp.features.markers import Markers
from ctibp.stats.ranks import normal_scores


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
    markers = Markers(Measurements(columns, values, bounds))
    assert markers.column.tolist() == [0, 0, 0, 1, 2]
    assert markers.level.tolist() == [0, 1, 2, RANKED, 1]
    np.testing.assert_array_equal(markers.scores(slice(3)), [[1, 0, -1], [-1, 0, 1], [np.nan] * 3])
    assert np.sign(markers.values[:, 3]).tolist() == [1, -1, 0]
    assert np.sign(markers.values[:, 4]).tolist() == [1, -1, 1]


def ages(values, bounds=0):
    return Measurements.of_column(Column("age", "real"), np.array(values, dtype=float), np.array(bounds))


def test_a_stored_split_keeps_its_cut_in_other_patients():
    group = Markers(ages([41, 52, 58.5, 61.5, 70, 83])).group(0)
    assert (group.sides, group.membership.tolist()) == (("above 60", "60 or below"), [0, 0, 0, 1, 1, 1])
    frozen = Split.from_json(json.loads(json.dumps(group.to_json())))
    others = ages([60, 60.1, np.nan, 65, 55, 60, 55], [0, 0, 0, BELOW, BELOW, ABOVE, ABOVE])
    np.testing.assert_array_equal(frozen.applied(others, {}).membership, [0, 1, np.nan, np.nan, 0, 1, np.nan])


def test_some_patients_markers_are_standardised_again_but_split_as_everyone_s():
    some = Markers(ages(range(100))).of_patients(np.arange(100) >= 40)
    assert (some.values.mean(), some.values.std()) == pytest.approx((0, 1))
    assert (some.group(0).sides[0], some.group(0).membership.sum()) == ("above 49", 50)
