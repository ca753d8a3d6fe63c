"""Shapes of benefit, the joint test and its guards, as the tables show them."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from lifelines import CoxPHFitter
from scipy import stats

from ctibp.data.endpoints import Binary, Continuous
from ctibp.evaluate.screen.contrasts import Contrasts
from ctibp.evaluate.screen.guard import guarded_statistics
from ctibp.evaluate.screen.predictive import predictive_tests
from ctibp.evaluate.screen.rerandomization import Effort
from ctibp.evaluate.screen.screen import screen
from ctibp.evaluate.subgroups.declared import subgroup_table
from ctibp.evaluate.subgroups.shrinkage import Pooled, shrink
from ctibp.features.groups import MEMBERS, Group
from ctibp.features.markers import Markers
from ctibp.outcomes.kinds import outcome_of
from ctibp.simulation.scenarios import simulate
from ctibp.stats.estimates import Estimate
from tests.evaluate.trials import analyse_trial, exact_fit, make_trial, outcomes, redrawn

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def analysed(scenario, **changes):
    trial = simulate(scenario, **changes).trial
    analysis = analyse_trial(trial, exact_fit(trial, {}))
    return analysis, analysis.biomarkers.set_index("column")


def declared(trial, inside):
    return subgroup_table(outcome_of(trial), [Group.of_subgroup("S", 1.0 * inside)], 0.05).iloc[0]


def with_values(values, treated, columns):
    trial = make_trial(np.ones(len(values)), np.ones(len(values)), treated, columns)
    return replace(trial, endpoint=Continuous("Value", "", values))


def test_a_benefit_in_the_middle_is_flagged_and_shown_against_both_ends():
    analysis, columns = analysed("middle", patients=1500)
    m = columns.loc["m"]
    assert columns.index[columns.predictive].tolist() == ["m"]
    assert (m.predictive_shape, m.patients_inside, m.predictive_z < 0) == ("middle", 750, True)
    assert (m.hazard_ratio_inside, m.hazard_ratio_outside) == pytest.approx((0.45, 1), rel=0.2)
    assert analysis.forest.query("name == 'm'").subgroup.tolist() == [m.subgroup, "either end"]
    assert analysis.shown[0].split.sides == (m.subgroup, "either end")


def test_many_weak_modifiers_fire_the_joint_test_alone():
    runs = [analysed("many", seed=seed) for seed in range(1, 7)]
    alone = [(each.summary, columns) for each, columns in runs if each.summary["heterogeneity"]["joint_only"]]
    assert alone
    for summary, columns in alone:
        assert summary["heterogeneity_p"] <= 0.05 and not columns.predictive.any()
        assert columns.heterogeneity_share.sum() == pytest.approx(1)
        assert summary["heterogeneity"]["carriers"][0] == columns.heterogeneity_share.idxmax()


@pytest.mark.parametrize("scenario", ["cure", "responders"])
def test_risk_alone_is_shown_but_not_flagged(scenario):
    analysis, columns = analysed(scenario, patients=20_000)
    assert columns.predictive_p["x"] < 1e-4 and not columns.predictive.any()
    assert analysis.summary["heterogeneity"]["withheld"]["x"] == columns.withheld["x"] == "prognosis"
    trial = simulate(scenario, patients=20_000).trial
    row = declared(trial, trial.measurements.values[:, 0] > 0)
    assert (row.interaction_p < 0.01, row.predictive, row.withheld) == (True, False, "prognosis")


def test_a_true_modifier_does_not_make_the_prognostic_markers_predictive():
    trial = simulate("middle", patients=30_000, effect=0.25, slopes=(0.7, 0.7, 0.0)).trial
    markers = Markers(trial.measurements.select([0, 20, 21]))
    columns = screen(markers, outcome_of(trial), fdr=0.05, seed=1).columns
    assert columns.withheld.tolist() == ["prognosis", "", "prognosis"] and columns.predictive_q[1] < 1e-6


def test_a_prognostic_marker_whose_slope_the_drug_triples_is_flagged():
    rng = np.random.default_rng(1)
    x, treated = rng.standard_normal(1000), np.arange(1000) % 2
    trial = make_trial(*outcomes(rng, x * (0.3 + 0.6 * treated)), treated, {"x": x})
    assert screen(Markers(trial.measurements), outcome_of(trial), fdr=0.05, seed=1).columns.predictive_q[0] < 0.001
    assert declared(trial, x > 0).predictive


@pytest.mark.parametrize("scans", [False, True])
def test_a_drug_that_cures_a_random_third_makes_no_marker_predictive(scans):
    rng = np.random.default_rng(2)
    x, treated = rng.standard_normal(6000), np.arange(6000) % 2 > 0
    time = np.where(treated & (rng.random(6000) < 1 / 3), np.inf, rng.exponential(np.exp(-0.7 * x)))
    time = np.ceil(time * 4) / 4 if scans else time
    trial = make_trial(np.minimum(time, 3), time <= 3, treated, {"x": x})
    column = screen(Markers(trial.measurements), outcome_of(trial), fdr=0.05, seed=1).columns.iloc[0]
    assert (column.predictive_p < 1e-4, column.predictive_q > 0.05, column.withheld) == (True, True, "prognosis")
    assert declared(trial, x > 0).withheld == "prognosis"


@pytest.mark.parametrize(("ratio", "flagged"), [(0.85, False), (1.18, False), (0.6, True), (1.6, True)])
def test_a_response_s_slopes_must_differ_beyond_the_margin(ratio, flagged):
    rng = np.random.default_rng(2)
    x, treated = rng.standard_normal(30_000), np.arange(30_000) % 3 > 0
    success = rng.logistic(size=30_000) < x * np.where(treated, ratio, 1)
    trial = replace(with_values(x, treated, {"x": x}), endpoint=Binary("Response", "", 1.0 * success))
    column = screen(Markers(trial.measurements), outcome_of(trial), fdr=0.05, seed=1).columns.iloc[0]
    assert (column.predictive_p < 0.001, column.predictive_q <= 0.05) == (True, flagged)


def test_a_declared_subgroup_has_about_the_p_of_a_cox_interaction():
    simulated = simulate("threshold", effect=0.7)
    trial, inside = simulated.trial, simulated.subgroup
    table = pd.DataFrame({"time": trial.endpoint.time, "event": trial.endpoint.event, "inside": inside})
    cox = CoxPHFitter().fit(table.assign(arm=trial.treated, both=trial.treated & inside), "time", "event")
    assert stats.norm.isf(declared(trial, inside).interaction_p / 2) == pytest.approx(abs(cox.summary.z.both), abs=0.2)


def test_a_drug_that_multiplies_every_value_keeps_its_p_but_gets_no_flag():
    rng = np.random.default_rng(3)
    x, treated = rng.standard_normal(1000), np.arange(1000) % 2
    trial = with_values(np.exp(0.4 * x + rng.normal(0, 0.4, 1000)) * (1 + 2 * treated), treated, {"x": x})
    column = screen(Markers(trial.measurements), outcome_of(trial), fdr=0.05, seed=1).columns.iloc[0]
    assert (column.predictive_p < 1e-6, column.predictive_q > 0.05, column.withheld) == (True, True, "ranks")
    row = declared(trial, x > 0)
    assert (row.interaction_p < 1e-6, row.predictive, row.withheld) == (True, False, "ranks")


@pytest.mark.parametrize("spreads", [(0.01, 1), (1, 3), (3, 1)])
def test_an_arm_that_is_noisier_than_the_other_leaves_the_statistic_standard(spreads):
    rng, treated = np.random.default_rng(4), np.arange(240) % 3 > 0
    columns = {f"x{number}": rng.standard_normal(240) for number in range(100)}
    trials = [with_values(rng.normal(0, np.where(treated, *spreads[::-1])), treated, columns) for _ in range(10)]
    contrasts = Contrasts(Markers(trials[0].measurements))
    z = [guarded_statistics(contrasts, outcome_of(trial)).own_scale.z[:100] for trial in trials]
    assert np.std(z) == pytest.approx(1, abs=0.08)


def test_controls_who_all_have_one_value_give_no_predictive_test():
    rng, treated = np.random.default_rng(4), np.arange(240) % 3 > 0
    trial = with_values(treated * rng.normal(1, 1, 240), treated, {"x": rng.standard_normal(240)})
    found = screen(Markers(trial.measurements), outcome_of(trial), fdr=0.05, seed=1)
    assert np.isnan(found.heterogeneity_p) and "no variation" in found.columns.note[0]


def test_components_of_more_columns_than_patients_are_standard_under_the_null():
    simulated, rng = simulate("null", wide_columns=400, effect=0.6), np.random.default_rng(7)
    contrasts = Contrasts(Markers(simulated.trial.measurements))
    z = [predictive_tests(contrasts, outcome_of(redrawn(simulated, rng)), Effort(1)).components.z for _ in range(30)]
    assert np.var(z) == pytest.approx(1, abs=0.12)


def test_copies_of_a_column_are_not_paid_for_twice():
    simulated = simulate("threshold", effect=0.65)
    trial, m = simulated.trial, simulated.trial.measurements.values[:, 20]

    def q(copies):
        copied = make_trial(
            trial.endpoint.time, trial.endpoint.event, trial.treated, {f"m{k}": m for k in range(copies)}
        )
        return screen(Markers(copied.measurements), outcome_of(copied), fdr=0.05, seed=1).columns.predictive_q[0]

    assert 0.001 < q(1) < 0.2
    assert q(20) < 1.6 * q(1)


def test_a_feature_is_found_through_its_graded_score():
    rng = np.random.default_rng(5)
    score, treated = rng.standard_normal(600), np.arange(600) % 2
    trial = make_trial(*outcomes(rng, -0.5 * score * treated), treated)
    feature = Group("F1", "global", MEMBERS, membership=1.0 * (score > 1.3), score=score)
    found = screen(Markers(trial.measurements).with_groups([feature]), outcome_of(trial), fdr=0.05, seed=1).features
    assert (found.predictive_shape[0], found.predictive_z[0] < -4) == ("trend", True)


def test_stopping_the_draws_early_changes_no_verdict():
    simulated, rng = simulate("threshold", patients=200), np.random.default_rng(6)
    contrasts = Contrasts(Markers(simulated.trial.measurements))
    tried = [outcome_of(redrawn(simulated, rng)) for _ in range(20)]
    whole, early = (
        [predictive_tests(contrasts, each, Effort(999, level)).heterogeneity_p <= 0.05 for each in tried]
        for level in (1.0, 0.05)
    )
    assert whole == early and 0 < sum(whole) < 20


def test_a_modifier_that_the_pooled_arms_point_to_is_shrunk_less():
    differences, errors = np.r_[-1.2, np.linspace(-0.6, 0.6, 79)], np.full(80, 0.25)
    sides = Estimate(differences, errors), Estimate(0 * differences, errors)
    even, weighted = (shrink(*sides, 1, Pooled(each)).interaction.estimate[0] for each in (1.0, np.r_[50, np.ones(79)]))
    assert -1.2 < weighted < -0.85 < even


@pytest.mark.parametrize(
    ("slope", "least", "most"),
    [(-1.0, 1.2, 1.45), (-0.5, 0.7, 1.0), (0.0, 0.7, 1.1), (6.0, 0.7, 1.1)],
    ids=["a larger effect under the drug alone", "a smaller one", "no trend", "strongly prognostic"],
)
def test_the_pooled_slope_measures_an_interaction_a_second_time(slope, least, most):
    differences, errors = np.array([-1.1, 0.1, -0.15, 0.05]), np.full(4, 0.25)
    pooled = Pooled(1.0, np.array([slope, 0, 0, 0]), np.full(4, 0.16))
    found = shrink(Estimate(differences, errors), Estimate(0 * differences, errors), 1, pooled, 2 / 3).interaction
    assert least < -found.estimate[0] < most


def test_a_lone_subgroup_s_chance_difference_is_shrunk_too():
    inside, outside = (Estimate(np.array([each]), np.array([0.2])) for each in (-0.3, 0.0))
    assert -0.18 < shrink(inside, outside).interaction.estimate[0] < 0


def test_shrinkage_learns_its_scale():
    def ratio(first, error):
        differences, errors = np.array([np.log(first), 0.1, -0.15, 0.05]), np.full(4, error / np.sqrt(2))
        found = shrink(Estimate(differences, errors), Estimate(0 * differences, errors)).interaction
        return np.exp(found.estimate[0]), found.error[0]

    assert ratio(1.54, 0.22)[0] < 1.25
    assert ratio(4.3, 0.3) == pytest.approx((4.0, 0.3), rel=0.08)
    assert ratio(30, 0.5)[0] > 25
