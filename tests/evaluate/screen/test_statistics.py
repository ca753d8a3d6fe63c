"""The vectorised pieces, against lifelines, R and enumeration."""

import itertools

import numpy as np
import pandas as pd
import pytest
from lifelines import CoxPHFitter
from scipy import optimize, stats

from ctibp.data.endpoints import TimeToEvent
from ctibp.evaluate.screen.tails import coin_tail
from ctibp.outcomes.survival.residuals import CoxArms, Hazards
from ctibp.outcomes.working import common_slope
from ctibp.simulation.scenarios import simulate
from tests.evaluate.screen.cox_screen import interaction_p


def patients(size, tied=False):
    rng = np.random.default_rng(3)
    x, treated = rng.standard_normal(size), rng.binomial(1, 0.6, size)
    time = rng.exponential(np.exp(0.7 * treated - x))
    table = {"time": np.ceil(time * 2) if tied else time, "event": rng.random(size) < 0.8}
    return pd.DataFrame(table | {"x": x, "treated": treated})


def arms_of(table):
    return CoxArms(TimeToEvent("PFS", "", table.time.to_numpy(), table.event.to_numpy()), table.treated.to_numpy() > 0)


def hazards_at(slope, table, present=None):
    arms = arms_of(table)
    present = np.ones((len(table), 1)) if present is None else present[arms.order, None] * 1.0
    x = table.x.to_numpy()[arms.order, None] * present
    return Hazards(arms, np.exp(slope * x), present), x


@pytest.mark.parametrize("tied", [False, True])
def test_score_and_information_agree_with_lifelines_among_those_who_have_the_marker(tied):
    table, present = patients(90, tied), np.arange(90) % 4 > 0
    cox = CoxPHFitter().fit(table[present], "time", "event", strata="treated", fit_options={"precision": 1e-12})
    hazards, x = hazards_at(cox.params_["x"], table, present)
    residuals, information = hazards.scores(x)
    assert residuals.sum() == pytest.approx(0, abs=1e-3)
    assert information.sum() ** -0.5 == pytest.approx(cox.standard_errors_["x"], rel=1e-4)


def test_score_residuals_agree_with_r():
    """head(residuals(coxph(Surv(time, event) ~ x + strata(treated), table), "score"))"""
    expected = [-0.494205656, 0.509896563, -2.281242872, 0.582247163, -0.076775359, -0.301823964]
    table = patients(60)
    hazards, x = hazards_at(CoxPHFitter().fit(table, "time", "event", strata="treated").params_["x"], table)
    found = hazards.scores(x)[0][np.argsort(hazards.arms.order), 0]
    np.testing.assert_allclose(found[:6], expected, atol=1e-5)


def test_many_columns_score_as_each_does_alone():
    arms, rng = arms_of(patients(301, tied=True)), np.random.default_rng(0)
    present = 1.0 * (rng.random((301, 70)) < 0.9)
    x, model = rng.standard_normal(present.shape) * present, arms.model(rng.standard_normal(301))
    alone = [model.among(present[:, [each]]).scores(x[:, [each]])[0] for each in range(70)]
    np.testing.assert_allclose(model.among(present).scores(x)[0], np.hstack(alone), atol=1e-10)


def test_patients_alike_in_risk_with_no_event_between_them_stay_tied():
    table = patients(6000).assign(time=np.arange(6000.0), event=np.arange(6000) % 5 == 0)
    assert len(np.unique(arms_of(table).at_equal_risk(np.zeros(6000)).endpoint.time)) == 1200


def test_a_slope_is_not_flattened_by_coarse_ties():
    table = patients(20_000, tied=True).assign(event=True)
    arms = arms_of(table)
    x = table.x.to_numpy()[arms.order]

    def score(slope):
        return arms.model(slope * x).residuals[:, 0] @ x

    assert optimize.brentq(score, 0, 2) == pytest.approx(1, abs=0.03)
    assert CoxPHFitter().fit(table, "time", "event", strata="treated").params_["x"] < 0.93


def test_common_slope_reaches_the_maximum_however_far_it_is():
    table = patients(400)
    cox = CoxPHFitter().fit(table, "time", "event", strata="treated")
    hazards, x = hazards_at(cox.params_["x"], table)
    found = common_slope(hazards.arms.model(np.zeros(400)), x, np.ones((400, 1)))
    expected = hazards.arms.totals(hazards.scores(x)[0])
    np.testing.assert_allclose(hazards.arms.totals(found.residuals), expected, atol=0.3)


@pytest.mark.parametrize("z", [-2.2, 1.5, 2.5, 3.2])
def test_coin_tail_agrees_with_enumeration(z):
    terms, chance = np.random.default_rng(1).exponential(size=16) - 0.5, 0.3
    coins = np.array(list(itertools.product([0, 1], repeat=16)))
    weights = stats.bernoulli(chance).pmf(coins).prod(axis=1)
    sums = (coins - chance) @ terms / np.sqrt(chance * (1 - chance) * terms @ terms)
    exact = weights[sums * np.sign(z) >= abs(z)].sum()
    assert coin_tail(terms[:, None], np.array([chance]), np.array([z]))[0] == pytest.approx(exact, rel=0.2)


def test_coin_tail_far_out_and_at_the_largest_sum():
    z = (np.array([29.5, 200]) - 10) / np.sqrt(200 * 0.05 * 0.95)
    tail = coin_tail(np.ones((200, 2)), np.full(2, 0.05), z)
    assert tail[0] == pytest.approx(stats.binom.sf(29, 200, 0.05), rel=0.1)
    assert 0 < tail[1] < 1e-200


def test_the_screen_that_we_compare_with_agrees_with_lifelines():
    trial = simulate("unstructured", patients=150).trial
    x = trial.measurements.values[:, 0]
    table = pd.DataFrame({"time": trial.endpoint.time, "event": trial.endpoint.event, "x": x})
    cox = CoxPHFitter().fit(table.assign(arm=trial.treated, both=trial.treated * x), "time", "event")
    assert interaction_p(trial, x[:, None])[0] == pytest.approx(cox.summary.p["both"], rel=1e-3)
