from dataclasses import replace

import numpy as np
import pytest

from ctibp.data.types import ABOVE
from ctibp.features.ibp.align import match
from ctibp.features.ibp.fit import fit, fit_joint
from ctibp.features.ibp.problem import lay_out
from ctibp.features.ibp.search import search
from ctibp.features.types import Options
from tests.features.ibp.tables import (
    INDEPENDENT,
    four_images,
    memberships,
    observe,
    planted,
    recovery,
    side_by_side,
    table,
    wide_block,
    with_treatment,
)

QUICK = Options(draws=200, max_draws=200)


def arms(cells):
    return np.arange(len(cells.values)) % 3 > 0


def quick_fit(cells, **options):
    return fit(cells, arms(cells), replace(QUICK, **options))


def test_planted_features_come_back_as_distinct_minorities_and_the_fit_converges():
    cells, truth = planted(101, patients=400)
    result = fit(cells, arms(cells), Options())
    correlation, spurious = recovery(result, truth)
    assert correlation.min() > 0.8 and spurious == 0
    assert all(
        f.membership.mean() < 0.5 and f.stability > 0.95 and f.shape == "distinct group" for f in result.features
    )
    assert result.diagnostics.converged and not result.diagnostics.warnings
    assert result.diagnostics.stages["global"]["number_of_features"]["4"] > 0.8
    # 32 columns carry a feature that explains about a fifth of them; the other 48 carry nothing.
    held_out = np.sort(result.diagnostics.held_out_fit)
    assert held_out[:48].mean() == pytest.approx(0, abs=0.02) and 0.1 < held_out[48:].mean() < 0.3


def test_strong_features_that_share_columns_are_told_apart():
    cells, truth = planted(102, patients=1000, shift=3, pool=16)
    correlation, spurious = recovery(quick_fit(cells), truth)
    assert correlation.min() > 0.95 and spurious == 0


@pytest.mark.parametrize("options", [{"missing": 0.4}, {"kinds": ("binary",)}], ids=["missing", "binary"])
def test_features_are_found_in_cells_that_say_little(options):
    cells, truth = planted(114, patients=500, **options)
    assert recovery(quick_fit(cells), truth)[0].min() > 0.7


@pytest.mark.parametrize("loadings", ["sparse", "gaussian"])
def test_the_four_images(loadings):
    cells, truth = four_images(103)
    correlation, spurious = recovery(quick_fit(cells, loadings=loadings), truth)
    assert correlation.min() > 0.9 and spurious == 0


@pytest.mark.parametrize("kind", INDEPENDENT)
def test_independent_columns_give_no_feature(kind):
    assert quick_fit(INDEPENDENT[kind](np.random.default_rng(104), (180, 40))).features == ()


def test_plain_correlation_is_called_a_cut_continuum():
    rng = np.random.default_rng(105)
    result = quick_fit(observe(0.7 * rng.standard_normal((300, 1)) + rng.standard_normal((300, 8)), rng))
    assert {feature.shape for feature in result.features} == {"cut continuum"}


def test_a_wide_block_keeps_its_own_features_and_does_not_drown_the_others():
    clinical, clinical_truth = planted(106, features=2, columns=30)
    genes, gene_truth = wide_block(106, columns=1500, features=1, factors=1)
    correlation, _ = recovery(quick_fit(side_by_side(genes, clinical), chains=2), [*clinical_truth, *gene_truth])
    assert correlation.min() > 0.8


def test_patients_who_lack_a_wide_block_are_not_measured():
    genes, truth = wide_block(107, columns=600, features=1)
    genes.values[:40] = np.nan
    (feature,) = quick_fit(genes).features
    assert np.isnan(feature.membership[:40]).all() and np.isnan(feature.score[:40]).all()
    assert np.corrcoef(feature.membership[40:], truth[0, 40:])[0, 1] > 0.95
    assert np.corrcoef(feature.score[40:], truth[0, 40:])[0, 1] > 0.9


def test_a_single_arm_has_global_and_on_treatment_features():
    cells, treated, responds = with_treatment(116, patients=300)
    result = fit(cells.of_patients(treated), np.ones(treated.sum(), dtype=bool), QUICK)
    assert [feature.kind for feature in result.features] == ["global", "global", "treatment"]
    assert recovery(result, [responds[treated]], "treatment")[0][0] > 0.8


@pytest.mark.parametrize("beside", [{"shared": 0.3}, {"placebo": 0, "drug": 4}], ids=["correlation", "a large effect"])
def test_a_treatment_feature_comes_back(beside):
    cells, treated, responds = with_treatment(108, **beside)
    result = fit(cells, treated, QUICK)
    correlation, spurious = recovery(result, [responds], "treatment", treated)
    assert correlation[0] > 0.8 and spurious == 0
    assert not memberships(result, "treatment")[:, ~treated].any()


@pytest.mark.parametrize("confusion", [{"shared": 0.5}, {"exposure_shift": 2}, {"shared": 0.4, "drug": 4}])
def test_other_structure_on_treatment_is_no_treatment_feature(confusion):
    cells, treated, _ = with_treatment(109, responders=0, **confusion)
    assert [feature.name for feature in fit(cells, treated, QUICK).features] == ["F1", "F2"]


def test_global_memberships_know_nothing_of_arms_or_later_columns():
    cells, treated, _ = with_treatment(110)
    shuffled = fit(cells.baseline(), np.random.default_rng(0).permutation(treated), QUICK)
    np.testing.assert_array_equal(memberships(fit(cells, treated, QUICK)), memberships(shuffled))


def test_the_joint_fit_uses_censored_times():
    cells, treated, responds = with_treatment(111)
    time = np.exp(2 * responds + np.random.default_rng(0).standard_normal(180))
    endpoint = table(np.minimum(time, 10)[:, None], "positive", prefix="time")
    endpoint.bounds[time > 10] = ABOVE
    cells = side_by_side(cells, endpoint)
    result = fit_joint(cells, treated, QUICK)
    assert [feature.name for feature in result.features] == ["F1", "F2", "T1"]
    assert recovery(result, [responds], "treatment", treated)[0][0] > 0.8
    assert len(cells.columns) - 1 in result.model.evidence("T1", cells, treated).columns


def test_a_cap_and_a_spent_budget_are_told():
    diagnostics = quick_fit(planted(112)[0], max_features=2, draws=16, max_draws=48).diagnostics
    assert diagnostics.stages["global"]["spent"] == 48 and not diagnostics.converged
    assert "not converged in 48 draws" in diagnostics.warnings[0]
    assert "cap of 2 features" in diagnostics.warnings[1]


def test_one_chain_is_judged_by_its_parts():
    cells, truth = planted(113)
    assert recovery(quick_fit(cells, chains=1), truth)[0].min() > 0.8


@pytest.mark.parametrize("values", [np.ones((30, 2)), np.arange(30.0)[:, None], np.full((30, 1), np.nan)])
def test_too_little_to_fit_gives_no_features(values):
    result = quick_fit(table(values))
    assert result.features == () and result.diagnostics.converged
    assert result.model.memberships(table(values)) == {}


def test_matching_sees_through_order_and_complements():
    a = np.random.default_rng(0).random((3, 50))
    assert match(a, np.array([a[2], 1 - a[0]])) == [(0, 1, pytest.approx(-1)), (2, 0, pytest.approx(1))]


def test_a_sub_study_gives_the_same_feature_as_its_patients_alone():
    clinical, _ = planted(117, patients=600, columns=12, features=1)
    genes, _ = planted(118, patients=600, columns=20, features=1, kinds=("real",), prefix="gene")
    measured = np.arange(600) % 10 < 3
    genes.values[~measured] = np.nan
    cells = side_by_side(clinical, genes)
    (feature,) = (each for each in quick_fit(cells).features if np.isnan(each.membership).any())
    np.testing.assert_array_equal(np.isnan(feature.membership), ~measured)
    assert recovery(quick_fit(cells.of_patients(measured)), [feature.membership[measured]])[0] > 0.98


def test_the_search_follows_the_seed():
    stage = lay_out(planted(119)[0], np.ones((1, 180)), None)
    first, again, other = (search(stage, 30, np.random.default_rng(seed))[0].design for seed in (1, 1, 2))
    assert (first == again).all() and (first != other).any()


def test_a_small_sub_study_is_not_doubted_for_the_patients_who_lack_it():
    genes, _ = planted(120, patients=3000, columns=6, features=1, markers=6, kinds=("real",))
    genes.values[150:] = np.nan
    loadings = []
    for cells in (genes, genes.of_patients(np.arange(150))):
        result = quick_fit(cells)
        assert [feature.stability > 0.95 for feature in result.features] == [True]
        parameters = result.model.stages["global"]
        loadings.append(np.abs(parameters.loadings[parameters.row("F1")] / np.sqrt(parameters.variance)).mean())
    assert loadings[0] == pytest.approx(loadings[1], rel=0.08)
