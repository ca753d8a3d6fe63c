from dataclasses import replace

import numpy as np
import pytest
from sklearn.metrics import adjusted_rand_score

from ctibp.data.visits import Visits
from ctibp.features.trajectories.design import Spline, choose_scale
from ctibp.features.trajectories.fit import fit_trajectory
from tests.features.trajectories.courses import SHAPES, continuum, one_shape, three_shapes


@pytest.fixture(scope="module")
def three():
    visits, truth = three_shapes(0, 150)
    return fit_trajectory(visits, 150, seed=1), truth


def test_three_shapes_are_found_and_named(three):
    found, truth = three
    assert found.labels == ("falling", "falling, then rising", "rising")
    assert adjusted_rand_score(truth, found.clusters) > 0.95
    assert found.probability.mean() > 0.95
    assert found.as_column().columns[0].levels == found.labels


def test_curves_are_percent_changes_with_bands(three):
    found, _ = three
    truth = 100 * np.expm1([SHAPES[shape](found.times) for shape in (1, 2, 0)])
    middle, lower, upper = found.curves
    assert np.abs(middle - truth).max() < 10
    assert (lower[:, 1:] < middle[:, 1:]).all() and (middle[:, 1:] < upper[:, 1:]).all()
    assert found.changes[:2] == pytest.approx([0, 100 * (found.visits.values[1] / found.visits.values[0] - 1)])


def test_levels_change_nothing():
    visits, _ = three_shapes(1, 60)
    visits = replace(visits, scale="log")
    moved = replace(visits, values=visits.values * np.where(visits.rows % 2, 1000, 1))
    assert np.array_equal(fit_trajectory(visits, 60, 1).clusters, fit_trajectory(moved, 60, 1).clusters)


@pytest.mark.parametrize("visits", [one_shape(0, 150), one_shape(1, 150, additive=True), continuum(2, 150)])
def test_one_shape_gives_one_cluster_and_a_graded_column(visits):
    found = fit_trajectory(visits, 150, 1)
    assert len(found.shapes) == 1
    assert found.as_column().names == ["size fitted change"]
    assert found.final_change.std() > 0


def test_the_scale_follows_how_patients_vary():
    assert [choose_scale(one_shape(3, additive=additive)) for additive in (False, True)] == ["log", "linear"]


def test_a_patient_with_one_visit_or_none_has_no_cluster():
    visits, _ = three_shapes(2, 40)
    found = fit_trajectory(visits.select((visits.rows > 1) | (visits.rows == 1) & (visits.times == 0)), 41, 1)
    assert np.flatnonzero(np.isnan(found.clusters)).tolist() == [0, 1, 40]


@pytest.mark.parametrize("kind", ["constant", "grades", "zeros", "mistyped"])
def test_awkward_values_give_finite_results(kind):
    rng, rows, times = np.random.default_rng(0), np.repeat(np.arange(40), 3), np.tile([0.0, 1, 2], 40)
    sizes = rng.lognormal(3, 1, 40)[rows] * rng.lognormal(0, 0.1, 120)
    values = {
        "constant": np.full(120, 5.0),
        "grades": 1.0 * (rng.uniform(size=120) < 0.1),
        "zeros": np.where((rows < 10) & (times > 0), 0, sizes),
        "mistyped": np.where(np.arange(120) == 7, 1e9, sizes),
    }[kind]
    found = fit_trajectory(Visits("x", 2.0, None, rows, times, values), 40, 1)
    assert np.isfinite(found.curves).all() and np.isfinite(found.final_change).all()
    if kind != "grades":
        assert len(found.shapes) == 1 + (kind == "zeros")


def test_two_times_give_a_straight_line():
    basis = Spline.of(np.array([0.0, 6, 0, 6]))(np.array([0.0, 3, 6]))
    assert np.abs(basis[:, 0]) == pytest.approx([0, 1, 2])
    assert not basis[:, 1:].any()
