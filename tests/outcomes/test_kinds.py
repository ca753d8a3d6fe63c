"""Expected numbers are in from_r/other_outcomes.csv, and the R calls that made them beside it."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from ctibp.data.endpoints import Binary, Continuous
from ctibp.evaluate.subgroups.effects import overall_effect
from ctibp.outcomes.kinds import outcome_of
from ctibp.stats.estimates import Z
from tests.evaluate.trials import ROOT, make_trial

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

FROM_R = pd.read_csv(Path(__file__).parent / "from_r/other_outcomes.csv", index_col=0)
ROWS = pd.read_csv(ROOT / "sample_data/gbsg2.csv")
X = np.log(ROWS.pnodes.to_numpy(float))[:, None]
ENDPOINTS = {
    "logistic": Binary("Recurred", "", ROWS.cens.to_numpy(float)),
    "linear": Continuous("Size", "mm", ROWS.tsize.to_numpy(float)),
}


def outcome(model=None, strata=None):
    trial = make_trial(ROWS.time, ROWS.cens, ROWS.horTh == "yes", strata=strata)
    return outcome_of(replace(trial, endpoint=ENDPOINTS[model]) if model else trial)


def assert_as_in_r(found, name):
    """A linear model's error is stretched to Student's t, which adds about 1% with so many patients."""
    estimate, error = np.ravel(found)
    assert estimate == pytest.approx(FROM_R["first"][name], rel=1e-5)
    assert error == pytest.approx(FROM_R["second"][name], rel=0.012 if name.startswith("linear") else 1e-4)


@pytest.mark.parametrize("model", ENDPOINTS)
def test_effects_and_slopes(model):
    plain, stratified = outcome(model), outcome(model, ROWS.tgrade)
    assert_as_in_r(stratified.drug_effects(plain.everyone), f"{model}_drug")
    assert_as_in_r(plain.drug_effects((ROWS.age > 55).to_numpy()[:, None]), f"{model}_old")
    assert_as_in_r(stratified.slopes(X), f"{model}_slope")
    assert_as_in_r(plain.slopes(X, arm=True), f"{model}_treated_slope")
    design = np.column_stack([plain.treated, X, plain.treated[:, None] * X])
    assert_as_in_r(stratified.regression(plain.everyone[:, 0], design).term(2), f"{model}_interaction")


@pytest.mark.parametrize(("model", "key"), [("logistic", "rate"), ("linear", "mean")])
def test_an_arm_s_interval(model, key):
    series = outcome(model).panel("").series[1]
    assert [series.typical_lower, series.typical_upper] == pytest.approx(list(FROM_R.loc[f"treated_{key}_limits"]))


def test_the_overall_p_of_a_binary_outcome_is_mantel_and_haenszel_s():
    assert overall_effect(outcome("logistic", ROWS.tgrade))["p"] == pytest.approx(FROM_R["first"]["logistic_p"])


@pytest.mark.parametrize(
    ("treated", "control", "limits"),
    [((56, 70), (48, 80), (0.0524, 0.3339)), ((5, 56), (0, 29), (-0.0381, 0.1926))],  # Newcombe (1998), table II
)
def test_a_difference_in_rates_has_an_interval_even_without_an_odds_ratio(treated, control, limits):
    success = np.concatenate([np.arange(size) < successes for successes, size in (control, treated)])
    trial = make_trial(success, success, np.arange(len(success)) >= control[1])
    found = overall_effect(outcome_of(replace(trial, endpoint=Binary("Response", "", 1.0 * success))))
    assert (found["risk_difference_lower"], found["risk_difference_upper"]) == pytest.approx(limits, abs=1e-4)
    assert np.isnan(found["odds_ratio"]) == (control[0] == 0) == ("too few responders" in found["note"])


@pytest.mark.parametrize("model", ENDPOINTS)
def test_no_number_for_a_side_that_lacks_an_arm_or_has_one_patient_in_it(model):
    found = outcome(model)
    lone = ~found.treated | (np.arange(686) == found.treated.argmax())
    subgroups = np.column_stack([found.treated, lone, ~found.everyone])
    assert np.isnan(found.drug_effects(subgroups)).all()


def test_hazard_ratios_by_arm_and_by_period_and_milestone_rates():
    found = outcome()
    assert_as_in_r(found.slopes(X, arm=True), "cox_treated_slope")
    tables = found.more_tables({"All": found.everyone[:, 0]})
    periods, at = tables["periods"].iloc[0], tables["milestones"].set_index("time").loc[1000]
    assert periods.split == 640
    assert [periods.early_hazard_ratio, periods.late_hazard_ratio] == pytest.approx(list(FROM_R.loc["early_and_late"]))
    assert_as_in_r([at.difference, (at.difference_upper - at.difference) / Z], "milestone_difference")


@pytest.mark.parametrize("controls", [2, 3, 8])
def test_a_mean_difference_s_interval_holds_with_few_patients_in_an_arm(controls):
    size, trials = 30, 400
    place, values = np.arange(size * trials), np.random.default_rng(1).normal(size=size * trials)
    trial = replace(make_trial(values, values, place % size >= controls), endpoint=Continuous("Size", "", values))
    effect, error = outcome_of(trial).drug_effects(place[:, None] // size == np.arange(trials))
    assert (np.abs(effect) < Z * error).mean() > 0.925
    sides, sizes = np.split(values[:size], [controls]), np.array([controls, size - controls])
    freedom = (1 / sizes).sum() ** 2 / (1 / (sizes**2 * (sizes - 1))).sum()  # Imbens and Kolesár (2016)
    assert Z * error[0] == pytest.approx(stats.t.ppf(0.975, freedom) * np.hypot(*map(stats.sem, sides)))


def test_strata_do_not_inflate_the_odds_ratio_of_a_small_subgroup():
    rng, place = np.random.default_rng(1), np.arange(12_000)
    treated = rng.random(len(place)) < 0.5
    success = 1.0 * (rng.random(len(place)) < np.where(treated, 2 / 3, 1 / 3))
    trial = replace(make_trial(success, success, treated, strata=place % 20), endpoint=Binary("Response", "", success))
    four_in_each_stratum = place[:, None] // 80 == np.arange(150)
    odds_ratios = np.exp(outcome_of(trial).drug_effects(four_in_each_stratum).estimate)
    assert np.median(odds_ratios) == pytest.approx(4, rel=0.15)
