from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from ctibp.data.cohort import Cohort
from ctibp.data.endpoints import Binary, Continuous
from ctibp.evaluate.confirm.findings import Finding, estimable
from ctibp.evaluate.confirm.verdicts import BY_RISK, Attempt, Loss, judge
from ctibp.features.groups import Group
from ctibp.outcomes.confirmatory import Contrast, confirmatory, contrast
from ctibp.outcomes.kinds import outcome_of
from ctibp.outcomes.sizing import Design
from ctibp.simulation.scenarios import simulate
from ctibp.stats.multiplicity import holm, weighted_holm
from tests.evaluate.trials import make_trial, outcomes

PLACE = np.arange(400)
TREATED, INSIDE = PLACE % 2 == 0, PLACE < 120
GROUP = Group.of_subgroup("g", np.where(PLACE > 380, np.nan, INSIDE))


def outcome_with(endpoint):
    return outcome_of(replace(make_trial(np.ones(400), np.ones(400), TREATED), endpoint=endpoint))


@pytest.mark.parametrize("claim", ["predictive", "prognostic"])
def test_lifelines_and_the_run_s_own_cox_model_agree(claim):
    time, event = outcomes(np.random.default_rng(1), -0.8 * (TREATED & INSIDE))
    outcome = outcome_of(make_trial(np.ceil(time), event, TREATED, strata=PLACE % 3))
    own = contrast(outcome, GROUP, claim)
    assert confirmatory(outcome, GROUP, claim, own._replace(inside=0.0)) == pytest.approx(own, abs=1e-4)


def test_no_responder_among_controls_is_evidence_and_no_obstacle():
    success = np.where(INSIDE, TREATED & (PLACE < 80), PLACE % 7 == 0)
    outcome = outcome_with(Binary("Response", "", success.astype(float)))
    assert np.isnan(contrast(outcome, GROUP, "predictive").inside)
    tested = estimable(outcome, GROUP, "predictive")
    assert tested.inside == pytest.approx(np.log(40 / 20 * 59 / 1), rel=1e-3)
    assert tested.difference / tested.error > 3


def test_weighted_holm():
    p = np.array([0.01, 0.04, 0.03, 0.5])
    np.testing.assert_allclose(weighted_holm(p, np.ones(4)), holm(p))
    np.testing.assert_allclose(
        weighted_holm(p, np.array([0.05, 0.9, 0.05, 0])), [0.04 / 0.9, 0.04 / 0.9, 0.04 / 0.9, np.nan]
    )


def test_sizes_agree_with_r():
    everyone = np.ones(400, dtype=bool)
    rates = outcome_with(Binary("Response", "", 1.0 * (PLACE % 10 < 5)))
    # power.prop.test(p1 = 0.4, p2 = 0.6, power = 0.8)
    assert Design(rates, everyone, 0.5, 0.025).patients(np.log(2.25), 0.8) == pytest.approx(2 * 96.92364, rel=1e-4)
    values = np.repeat(stats.zscore(np.arange(200.0), ddof=1), 2)
    means = Design(outcome_with(Continuous("Pain", "", values, "lower")), everyone, 0.5, 0.025)
    # power.t.test(delta = 0.5, power = 0.8)
    assert means.patients(-0.5, 0.8) == pytest.approx(2 * 63.76576, rel=1e-3)
    assert np.isnan(means.patients(0.5, 0.8))


def test_events_for_a_mild_hazard_ratio_are_schoenfeld_s():
    outcome = outcome_of(make_trial(*outcomes(np.random.default_rng(2), np.zeros(400), 10), TREATED))
    design, effect = Design(outcome, outcome.everyone[:, 0], 0.5, 0.025), np.log(0.8)
    patients = design.patients(effect, 0.9)
    assert patients * design.event_share(effect) == pytest.approx(4 * (1.96 + 1.2816) ** 2 / effect**2, rel=0.005)
    np.testing.assert_allclose(design.power(np.array([effect, 0]), patients), [0.9, 0.025])


def verdict(trial, group, direction):
    outcome, claimed = outcome_of(trial), Contrast.of(direction, 0.1, 0.0, 0.1)
    question = Cohort.of(trial).questions[0]
    finding = Finding(question, outcome, "predictive", group, None, group.titles, "", claimed, claimed, leads=True)
    return judge([Attempt.of(finding, outcome, group, Loss())], 0.05).iloc[0]


@pytest.mark.parametrize("scenario", ["dropout", "cure"])
def test_risk_alone_is_not_confirmed_however_large_the_trial(scenario):
    trial = simulate(scenario, patients=20_000).trial
    row = verdict(trial, Group.of_subgroup("g", 1.0 * (trial.measurements.values[:, 0] > 0)), 1.0)
    assert (row.adjusted_p < 0.05 < row.guarded_p, row.verdict, row.note) == (True, "inconclusive", BY_RISK)


def test_a_true_group_is_confirmed_although_it_is_strongly_prognostic():
    inside, treated = np.arange(2000) < 800, np.arange(2000) % 2 > 0
    trial = make_trial(*outcomes(np.random.default_rng(3), -1.5 * inside - 0.35 * (inside & treated)), treated)
    assert verdict(trial, Group.of_subgroup("g", 1.0 * inside), -1.0).confirmed
