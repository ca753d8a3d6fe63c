from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from ctibp.data.types import Column, Measurements
from ctibp.evaluate.screen import statistics
from ctibp.evaluate.screen.contrasts import Contrasts
from ctibp.evaluate.screen.guard import guarded_statistics
from ctibp.evaluate.screen.prognostic import prognostic_z
from ctibp.evaluate.screen.screen import screen
from ctibp.outcomes.kinds import outcome_of
from ctibp.simulation.outcomes import event_times, follow_up
from ctibp.simulation.scenarios import simulate
from tests.evaluate.screen.nulls import NULLS
from tests.evaluate.screen.rates import predictive, prognostic
from tests.evaluate.trials import markers_of

pytestmark = pytest.mark.filterwarnings("error")


def features_of(simulated):
    return {name: members * 1.0 for name, members in simulated.truth.items() if name != "treatment"}


def screen_trial(trial, features, **options):
    return screen(markers_of(trial, features), outcome_of(trial), **options)


def screened(simulated, trial=None, seed=1):
    return screen_trial(trial or simulated.trial, features_of(simulated), fdr=0.05, seed=seed)


def with_columns(trial, **columns):
    values = np.column_stack(list(columns.values())).astype(float)
    declared = tuple(Column(name, "real") for name in columns)
    return replace(trial, measurements=Measurements(declared, values, np.zeros(values.shape, dtype=np.int8)))


@pytest.fixture(scope="module")
def reference():
    return simulate(patients=500)


def test_planted_effects_are_flagged_in_their_direction(reference):
    found = screened(reference)
    features, columns = found.features.set_index("feature"), found.columns.set_index("column")
    assert (features.predictive_q <= 0.05).tolist() == [True, False]
    assert features.predictive_z["predictive"] < 0 < features.prognostic_z["prognostic"]
    assert features.support["predictive"] > 0.95 > 0.5 > features.support["prognostic"]
    assert found.heterogeneity_p <= min(features.predictive_q.min(), columns.predictive_q.min())
    leading = {*columns.index[columns.predictive_q <= 0.05], *columns.predictive_p.nsmallest(4).index}
    assert leading <= set(reference.predictive_columns)
    assert not (columns.predictive_q < columns.predictive_p).any()
    assert columns.level["region"] in ("Americas", "Asia", "Europe")
    assert "drug_peak" not in columns.index


def test_the_tables_hold_the_verdicts_that_validation_counts(reference):
    found = screened(reference)
    contrasts = Contrasts(markers_of(reference.trial, features_of(reference)))
    both = pd.concat([found.features, found.columns])
    np.testing.assert_array_equal(both.predictive_q <= 0.05, predictive(contrasts, reference.trial)[1])
    np.testing.assert_array_equal(both.prognostic_q <= 0.05, prognostic(contrasts, reference.trial))


def test_only_support_depends_on_the_seed(reference):
    first, again, other = (screened(reference, seed=seed).columns for seed in (1, 1, 2))
    assert first.equals(again)
    assert first.columns[[not first[name].equals(other[name]) for name in first]].tolist() == ["support"]


def test_ties_are_not_broken_by_the_order_of_patients():
    null, rng = NULLS["six-week scans"], np.random.default_rng(1)
    trial, order = null.trial(null.patients(1), rng), rng.permutation(180)
    endpoint = replace(trial.endpoint, time=trial.endpoint.time[order], event=trial.endpoint.event[order])
    measurements = trial.measurements.of_patients(order)
    shuffled = replace(trial, treated=trial.treated[order], endpoint=endpoint, measurements=measurements)
    tables = [screen_trial(each, {}, fdr=0.05, seed=1).columns.drop(columns="support") for each in (trial, shuffled)]
    pd.testing.assert_frame_equal(*tables, atol=1e-4)


def test_chunks_do_not_change_the_result(reference, monkeypatch):
    whole = screened(reference).columns
    monkeypatch.setattr(statistics, "CHUNK_CELLS", 1500)
    pd.testing.assert_frame_equal(screened(reference).columns, whole, atol=1e-4)


def test_what_cannot_be_tested_says_why_and_costs_no_budget():
    simulated = simulate("latent")
    trial, x = simulated.trial, simulated.subgroup + np.linspace(0, 1, 180)
    hopeless = {
        "constant": np.ones(180),
        "empty": np.full(180, np.nan),
        "rare": np.arange(180) < 3,
        "treated_only": np.where(trial.treated, x[::-1], np.nan),
        "censored_only": np.where(trial.endpoint.event, np.nan, x),
        "the_arm": trial.treated,
    }
    found = screen_trial(with_columns(trial, x=x, **hopeless), {}, fdr=0.05, seed=1).columns.set_index("column")
    assert found.predictive_p.notna().tolist() == (found.note == "").tolist() == [True] + [False] * 6
    assert found.index[found.prognostic_p.notna()].tolist() == ["x", "treated_only"]
    alone = screen_trial(with_columns(trial, x=x), {}, fdr=0.05, seed=1).columns
    assert found.predictive_q["x"] == pytest.approx(alone.predictive_q[0], rel=0.05)


def test_no_baseline_column_gives_no_p_value(reference):
    trial = replace(reference.trial, measurements=reference.trial.measurements.on_treatment())
    found = screen_trial(trial, {}, fdr=0.05, seed=1)
    assert np.isnan(found.heterogeneity_p) and found.features.empty and found.columns.predictive_q.isna().all()


def test_a_marker_that_orders_the_events_perfectly_gives_finite_results():
    trial = simulate("null").trial
    time = trial.endpoint.time
    trial = with_columns(trial, time=time, early=time < 2, crossing=np.where(trial.treated, time, -time))
    found = screen_trial(trial, {}, fdr=0.05, seed=1).columns
    assert (found.prognostic_p[:2] < 1e-10).all() and found.predictive_p[2] < 1e-4
    assert np.isfinite(found.predictive_z).all()


def test_shares_add_up_to_one_and_a_wide_glob_does_not_drown_the_rest():
    simulated = simulate("latent", wide_columns=3000)
    contrasts = Contrasts(markers_of(simulated.trial, features_of(simulated)))
    by_family = np.bincount(contrasts.markers.family[contrasts.marker], contrasts.shares(contrasts.testable))
    np.testing.assert_allclose(by_family, [0.5, 0.5 * 80 / 180, 0.5 * 100 / 180])


@pytest.mark.parametrize("name", ["strong uniform effect (HR 0.25), 70% events", "27 events", "six-week scans"])
def test_p_values_of_null_columns_are_uniform(name):
    null, rng = replace(NULLS[name], design={"wide_columns": 1500}), np.random.default_rng(2)
    simulated = null.patients(1)
    markers = markers_of(simulated.trial, features_of(simulated))
    contrasts, outcomes = Contrasts(markers), [outcome_of(null.trial(simulated, rng)) for _ in range(12)]
    genes = np.flatnonzero(markers.family == 2)
    for z in (
        [guarded_statistics(contrasts, outcome).found.deviates(genes) for outcome in outcomes],
        [prognostic_z(markers, outcome)[genes] for outcome in outcomes],
    ):
        p = 2 * stats.norm.sf(np.abs(z)).ravel()
        assert stats.kstest(p, "uniform").statistic < 0.03
        assert 0.006 < np.mean(p < 0.01) < 0.013


def test_allocation_that_differs_by_stratum_fakes_no_interaction():
    """The marker matters in one stratum only, where most patients are treated."""
    rng, trial = np.random.default_rng(4), simulate("null", patients=2000).trial
    strata, x = np.arange(2000) % 2, rng.standard_normal(2000)
    treated = rng.random(2000) < np.where(strata, 0.8, 0.2)
    endpoint = follow_up(event_times(0.6 * x * strata, rng), 0.9, rng)
    trial = replace(with_columns(trial, x=x), treated=treated, endpoint=endpoint)
    assert screen_trial(trial, {}, fdr=0.05, seed=1).heterogeneity_p < 1e-4
    assert screen_trial(replace(trial, strata=strata), {}, fdr=0.05, seed=1).heterogeneity_p > 0.05


def test_a_prognostic_column_that_one_arm_lacks_fakes_no_interaction_of_its_relative():
    rng, trial = np.random.default_rng(5), simulate("null", patients=2000).trial
    cause, noise = rng.standard_normal((2, 2000))
    trial = replace(trial, endpoint=follow_up(event_times(cause, rng), 0.9, rng))
    known = np.where(trial.treated | (rng.random(2000) < 0.3), cause, np.nan)
    found = screen_trial(with_columns(trial, cause=known, relative=cause + noise), {}, fdr=0.05, seed=1)
    assert found.heterogeneity_p > 0.05
