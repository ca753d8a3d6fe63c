"""The forest, its check and the curves, on trials whose truth is plain."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.special import expit

from ctibp.data.endpoints import Binary, Continuous
from ctibp.data.types import BELOW
from ctibp.evaluate.benefit.candidates import choose_markers
from ctibp.evaluate.benefit.check import HeldOut, deal_folds, group_table, targeting
from ctibp.evaluate.benefit.curves.fit import fit_curves
from ctibp.evaluate.benefit.curves.summary import curve_table, likely_ranges
from ctibp.evaluate.benefit.estimate import Grower, estimate_benefit
from ctibp.evaluate.benefit.forest.fit import Schedule
from ctibp.evaluate.benefit.forest.inputs import Baseline, Binning, Input
from ctibp.features.markers import Markers
from ctibp.outcomes.kinds import outcome_of
from ctibp.outcomes.likelihoods import likelihood_of
from tests.evaluate.trials import make_trial, outcomes

PATIENTS, HORIZON = 1500, 12.0
QUICK = Schedule(chains=2, warm_up=100, draws=100, thinning=1)
RNG = np.random.default_rng(3)
X, TREATED = RNG.standard_normal((5, PATIENTS)), RNG.random(PATIENTS) < 0.6
RISK, STEP = 0.5 * X[0], np.where(X[1] > 0, -1.0, 0.6)


def planted(kind, effect=STEP, risk=RISK, treated=TREATED, columns=X, strata=None):
    """An outcome whose linear predictor is bad for the patient, and each one's true benefit."""
    rng, linear = np.random.default_rng(4), risk + treated * effect
    trial = make_trial(*outcomes(rng, linear, 20), treated, {f"x{k}": x for k, x in enumerate(columns)}, strata)
    if kind == "survival":
        control, drug = (-np.expm1(-HORIZON * np.exp(f) / 8) * 8 / np.exp(f) for f in (risk, risk + effect))
        return outcome_of(trial, HORIZON), drug - control
    if kind == "continuous":
        endpoint = Continuous("Pain", "", 50 + 10 * rng.normal(linear), "lower")
        return outcome_of(replace(trial, endpoint=endpoint)), -10 * effect + 0 * risk
    level = {"rare": -0.7, "common": 1.0}[kind]
    endpoint = Binary("Response", "", 1.0 * (rng.random(len(risk)) < expit(level - linear)))
    return outcome_of(replace(trial, endpoint=endpoint)), expit(level - risk - effect) - expit(level - risk)


def grower(outcome):
    cells = outcome.trial.measurements
    return Grower(outcome, Baseline(cells, {}), Markers(cells), seed=1)


def predicted(outcome):
    own = grower(outcome)
    return own.grow(np.arange(len(outcome.treated)), QUICK).predict(own.baseline)


@pytest.mark.parametrize("kind", ["survival", "rare", "common", "continuous"])
def test_benefit_is_found_in_the_outcomes_own_units_and_pays_in_held_out_patients(kind):
    outcome, truth = planted(kind)
    own = grower(outcome)
    benefit = estimate_benefit(outcome, np.ones(PATIENTS, bool), own.baseline, own.markers, 1)
    found = benefit.prediction
    assert np.sqrt(np.mean((found.benefit - truth) ** 2)) < 0.5 * truth.std()
    assert np.mean((found.benefit_lower <= truth) & (truth <= found.benefit_upper)) > 0.8
    assert benefit.shares.argmax() == 1 and benefit.mimic.fidelity > 0.8
    assert benefit.mimic.rule_list.rules[0][0].column == 1
    value, groups = targeting(benefit.held_out), group_table(benefit.held_out)
    error = (value["over_treating_all_upper"] - value["over_treating_all_lower"]) / 4
    true_value = np.mean(-truth * (benefit.held_out.predicted <= 0))
    assert value["pays"] and value["over_treating_all"] == pytest.approx(true_value, abs=3 * error)
    assert groups.observed_upper.iloc[0] < 0 < groups.observed_lower.iloc[-1]


@pytest.mark.parametrize("kind", ["survival", "rare", "common", "continuous"])
def test_a_curve_finds_where_benefit_begins_and_its_size(kind):
    outcome = planted(kind)[0]
    curve = curve_table(outcome, fit_curves(outcome, X[1], 2, 200, 1))
    (likely,) = likely_ranges(curve).itertuples()
    assert abs(likely.lowest) < 0.5 and likely.highest > 1.5
    effect = outcome.drug_effects((X[1] > 0)[:, None])
    middle = curve[curve.value.between(0.4, 1.5)].effect
    middle = np.log(middle) if outcome.measure.is_ratio else middle
    assert middle.mean() == pytest.approx(effect.estimate[0], abs=1.5 * effect.error[0])


def test_a_uniform_effect_is_shrunk_to_one_value():
    found = predicted(planted("continuous", effect=-0.5)[0])
    assert found.benefit.mean() == pytest.approx(5, abs=1) and found.benefit.std() < 0.5


def test_a_late_effect_is_not_taken_for_a_proportional_one():
    rng = np.random.default_rng(1)
    time = rng.exponential(8, PATIENTS)
    time = np.where(TREATED & (time > 6), 6 + 6 * (time - 6), time)
    outcome = outcome_of(make_trial(np.minimum(time, 40), time < 40, TREATED, {"x": X[0]}), 6.0)
    assert predicted(outcome).benefit.mean() == pytest.approx(outcome.gain(np.ones(PATIENTS, bool))[0], abs=0.3)


def test_unequal_allocation_in_strata_is_no_benefit():
    sick = X[4] > 0
    treated = np.random.default_rng(2).random(PATIENTS) < np.where(sick, 0.2, 0.8)
    outcome = planted("continuous", 0.0, 1.0 * sick, treated, X[:2], sick)[0]
    assert abs(predicted(outcome).benefit.mean()) < 1.5  # the arms' means differ by 6


@pytest.mark.parametrize("kind", ["survival", "common", "continuous"])
def test_unequal_allocation_in_strata_is_no_effect_along_a_curve(kind):
    sick = X[4] > 0
    treated = np.random.default_rng(2).random(PATIENTS) < np.where(sick, 0.2, 0.8)
    outcome = planted(kind, 0.0, 1.0 * sick, treated, X[:2], sick)[0]
    effects = fit_curves(outcome, X[1], 2, 200, 1).effect.mean(axis=1) / (10 if kind == "continuous" else 1)
    assert abs(effects.mean()) < 0.25  # the arms differ by about 0.6


def test_being_missing_can_itself_mark_who_gains():
    columns = np.where((np.arange(5) == 1)[:, None] & (X[1] > 0), np.nan, X)
    outcome, truth = planted("survival", columns=columns)
    assert np.corrcoef(predicted(outcome).benefit, truth)[0, 1] > 0.9


def test_a_new_patient_without_the_marker_gets_a_benefit_between_and_a_wider_interval():
    own = grower(planted("continuous")[0])
    forest, cells = own.grow(np.arange(PATIENTS), QUICK), own.baseline.measurements
    known, lacking = (forest.predict(Baseline(each, {})) for each in (cells, cells.select([0, 2, 3, 4])))
    assert (np.abs(lacking.benefit - 2) < 4).all()
    assert np.min(lacking.benefit_upper - lacking.benefit_lower) > np.median(known.benefit_upper - known.benefit_lower)


def test_a_folds_forest_sees_none_of_its_outcomes():
    outcome, folds = (
        planted("survival", columns=np.vstack([X, RNG.standard_normal((300, PATIENTS))]))[0],
        deal_folds(TREATED, 1),
    )
    endpoint = replace(outcome.trial.endpoint, time=np.where(folds == 0, 1.0, outcome.time))
    growers = grower(outcome), grower(outcome_of(replace(outcome.trial, endpoint=endpoint), HORIZON))
    first, second = (each.grow_without(folds, 0).predict(each.baseline).benefit for each in growers)
    assert np.array_equal(first, second) and np.corrcoef(first, STEP)[0, 1] < -0.8


def test_a_folds_columns_are_chosen_from_pseudo_values_that_owe_nothing_to_it(monkeypatch):
    outcome, folds, given = planted("survival")[0], deal_folds(TREATED, 1), []
    endpoint = replace(outcome.trial.endpoint, time=np.where(folds == 0, 1.0, outcome.time))

    def recording(markers, observed, treated, patients):
        given.append(observed[patients])
        return markers.testable

    monkeypatch.setattr("ctibp.evaluate.benefit.estimate.choose_markers", recording)
    monkeypatch.setattr("ctibp.evaluate.benefit.estimate.fit_forest", lambda *_: None)
    for each in (outcome, outcome_of(replace(outcome.trial, endpoint=endpoint), HORIZON)):
        grower(each).grow_without(folds, 0)
    assert np.array_equal(*given) and given[0].std() > 0


def test_of_many_columns_only_the_clear_ones_are_given():
    outcome = planted("survival", columns=np.vstack([X, np.random.default_rng(1).standard_normal((1000, PATIENTS))]))[0]
    observed = likelihood_of(outcome).observed(outcome)
    chosen = choose_markers(Markers(outcome.trial.measurements), observed, TREATED, np.arange(PATIENTS))
    assert np.flatnonzero(chosen).tolist() == [0, 1]


def test_sparing_everyone_a_harmful_drug_is_not_targeting():
    found = targeting(HeldOut(np.arange(PATIENTS) % 5, X[0] - 1.5, X[1] - 1))
    assert found["over_treating_all_lower"] > 0 and not found["pays"]


def test_pseudo_values_are_the_restricted_times_without_censoring_and_keep_the_mean_with_it():
    time = np.random.default_rng(1).exponential(8, PATIENTS).round()
    outcome = outcome_of(make_trial(time, np.ones(PATIENTS), TREATED), HORIZON)
    assert likelihood_of(outcome).observed(outcome) == pytest.approx(np.minimum(time, HORIZON))
    outcome = planted("survival")[0]
    values = likelihood_of(outcome).observed(outcome)
    assert values[TREATED].mean() - values[~TREATED].mean() == pytest.approx(outcome.gain(np.ones(PATIENTS, bool))[0])


def test_bins_keep_a_limit_below_its_value_and_the_missing_apart():
    cells = make_trial(np.ones(4), np.ones(4), [0, 0, 1, 1], {"x": [5, 5, np.nan, 9], "same": np.ones(4)}).measurements
    cells.bounds[1, 0] = BELOW
    binning = Binning.of(Baseline(cells, {}), [Input(name, "column") for name in cells.names])
    assert binning.bins(Baseline(cells, {})).tolist() == [[2, 1, 0, 3]]
