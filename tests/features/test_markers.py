import json

import numpy as np
import pytest
from scipy import stats

from ctibp.data.types import ABOVE, BELOW, Column, Measurements
from ctibp.features.groups import RANKED, Split
from ctibp.features.markers import Markers, split_named
from ctibp.stats.ranks import normal_scores
from tests.evaluate.trials import make_trial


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


def mixed_cells():
    rng = np.random.default_rng(3)
    columns = {
        "crp": rng.lognormal(size=90).round(1),
        Column("ecog", "ordinal", ("0", "1", "2", "3")): rng.integers(4, size=90),
        Column("site", "categorical", ("lung", "bone", "skin")): rng.integers(3, size=90),
        Column("ras", "categorical", ("wild", "mutant")): rng.integers(2, size=90),
    }
    cells = make_trial(*np.ones((3, 90)), columns).measurements
    cells.values[:4], cells.bounds[4:9, 0] = np.nan, -1
    return cells


def test_other_patients_get_the_scores_of_the_first_whoever_comes_with_them():
    cells = mixed_cells()
    markers, some = Markers(cells), ~(cells.values[:, 0] > 0.8)
    applied = markers.applied(cells.of_patients(some))
    np.testing.assert_allclose(applied.scores(slice(None)), markers.scores(slice(None))[some])
    np.testing.assert_array_equal(applied.extremes(np.arange(2)), markers.extremes(np.arange(2)))
    beyond = cells.of_patients(some)
    beyond.values[-1, 0] = 1e6
    assert markers.applied(beyond).values[-1, 0] == markers.values[:, 0].max()


def test_a_middle_comes_back_from_its_name():
    values = np.column_stack([np.arange(1.0, 41), np.arange(40) % 4, np.arange(40) % 3])
    columns = Column("age", "real"), Column("stage", "ordinal", tuple("ABCD")), Column("ecog", "ordinal", tuple("012"))
    cells = Measurements(columns, values, np.zeros(values.shape, dtype=np.int8))
    middles = [Markers(cells).middle(marker) for marker in range(3)]
    assert [middle.sides[0] for middle in middles] == ["above 10 up to 30", "B to C", "1"]
    assert [middle.membership.sum() for middle in middles] == [20, 20, 13]
    for column, middle in zip(columns, middles, strict=True):
        np.testing.assert_array_equal(
            split_named(column, middle.sides[0]).applied(cells, {}).membership, middle.membership
        )


def test_a_split_comes_back_from_its_name():
    cells = mixed_cells()
    markers = Markers(cells)
    for marker, column in enumerate(markers.column):
        shown = markers.group(marker)
        frozen = split_named(cells.columns[column], shown.sides[0]).applied(cells, {})
        assert frozen.sides == shown.sides
        np.testing.assert_array_equal(frozen.membership, shown.membership)
