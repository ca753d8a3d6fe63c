from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from ctibp.data.cohort import Cohort
from ctibp.data.endpoints import Binary, Continuous
from ctibp.data.types import Column, Measurements
from ctibp.evaluate.features import LEFT_EARLY, feature_results
from ctibp.evaluate.on_treatment import on_treatment_facts, on_treatment_table
from ctibp.evaluate.screen.screen import screen
from ctibp.features.groups import MEMBERS, Group
from ctibp.outcomes.kinds import outcome_of
from ctibp.report.schemas import SCHEMAS
from tests.evaluate.trials import make_trial, markers_of, outcomes

RASH = Column("rash", "categorical", ("no", "yes"), 2.0)
SHRINKAGE, LEVEL = Column("shrinkage", "real", measured_at=4.0), Column("level", "real", measured_at=1.0)


@pytest.fixture(scope="module")
def trial():
    """Rash follows the arm, and shrinkage the outcome of the treated. Only they have a drug level."""
    rng, treated = np.random.default_rng(0), np.arange(400) % 2 == 1
    shrinkage, rash = rng.normal(size=400), rng.uniform(size=400) < np.where(treated, 0.8, 0.15)
    columns = {RASH: rash, SHRINKAGE: shrinkage, LEVEL: np.where(treated, rng.normal(size=400), np.nan)}
    return make_trial(*outcomes(rng, 0.7 * shrinkage * treated), treated, columns)


def table_of(trial):
    return on_treatment_table(outcome_of(trial), 0.05, Cohort.of(trial).first_ends)


def results(trial):
    return SCHEMAS["on_treatment"].conform(table_of(trial), outcome_of(trial).measure).set_index("column")


def test_arms_are_compared_and_the_outcome_is_related_within_each(trial):
    facts = on_treatment_facts(table_of(trial))
    assert facts == {"columns": 3, "differs": ["rash"], "related_control": [], "related_treated": ["shrinkage"]}
    table, (rash, shrinkage, _) = results(trial), trial.measurements.values.T
    assert table.loc["rash", ["level", "treated"]].tolist() == ["yes", rash[trial.treated].mean()]
    assert table.at["shrinkage", "control"] == np.median(shrinkage[~trial.treated])
    limits = stats.quantile_test(shrinkage[~trial.treated]).confidence_interval()
    assert table.loc["shrinkage", ["control_lower", "control_upper"]].tolist() == list(limits)
    assert "the arms cannot be compared" in table.at["level", "note"]


def test_each_column_has_its_own_landmark(trial):
    table, endpoint = results(trial), trial.endpoint
    followed = [(trial.treated & (endpoint.time > landmark)).sum() for landmark in (2, 4, 1)]
    assert table["landmark_patients_treated"].tolist() == followed
    rows, rash = ~trial.treated & (endpoint.time > 2), trial.measurements.values[:, 0] == 1
    (expected,), _ = outcome_of(trial).compare(rows, rash)[0]
    assert table.at["rash", "landmark_hazard_ratio_control"] == pytest.approx(np.exp(expected), rel=1e-3)


def test_an_event_that_only_survivors_live_to_have_is_not_flagged():
    rng, treated = np.random.default_rng(1), np.arange(2000) % 2 == 1
    time, event = outcomes(rng, np.zeros(2000))
    rash = rng.exponential(3, 2000) < np.minimum(time, 6)
    assert results(make_trial(time, event, treated, {replace(RASH, measured_at=0.01): rash}))["related_treated"].all()
    table = results(make_trial(time, event, treated, {replace(RASH, measured_at=6.0): rash}))
    assert not table[["related_control", "related_treated"]].any(axis=None)


def seen_until_progression(seed, patients, kind):
    """A trial, and its patients' first ends. The rash means nothing, and shrinkage goes with the outcome."""
    rng, treated = np.random.default_rng(seed), np.arange(patients) % 2 == 1
    shrinkage, pfs = rng.normal(size=patients), rng.exponential(4, patients)
    rash = rng.exponential(3, patients) < np.minimum(pfs, 4)
    death = pfs + rng.exponential(4 * np.exp(0.3 * shrinkage))
    columns = {replace(RASH, measured_at=4.0): rash, SHRINKAGE: shrinkage}
    trial = make_trial(death, np.ones(patients, bool), treated, columns)
    progression = replace(trial.endpoint, name="PFS", time=pfs)
    if kind == "response":
        trial = replace(trial, endpoint=Binary("Response", "", 1.0 * (pfs > 3) * (rng.normal(shrinkage) > 0)))
    return trial, replace(Cohort.of(trial), endpoints=(trial.endpoint, progression)).first_ends


@pytest.mark.parametrize("kind", ["survival", "response"])
def test_visits_that_stop_at_another_endpoint_make_no_relation(kind):
    trial, first_ends = seen_until_progression(1, 4000, kind)
    alone, table = table_of(trial), on_treatment_table(outcome_of(trial), 0.05, first_ends)
    assert (alone["related_control"] | alone["related_treated"]).all()
    assert table["related_control"].tolist() == table["related_treated"].tolist() == [False, True]
    assert table["withheld"].tolist() == ["follow-up", ""]
    assert table["landmark_p_treated"].equals(alone["landmark_p_treated"])


def among_the_treated(trial, members, first_ends):
    outcome, feature = outcome_of(trial), Group("T1", "treatment", MEMBERS, membership=1.0 * members * trial.treated)
    tests = screen(markers_of(trial, {}), outcome, fdr=0.05, seed=1).features
    return feature_results(outcome, [feature], tests, 0.05, first_ends).iloc[0]


@pytest.mark.parametrize("kind", ["survival", "response"])
def test_a_treatment_feature_has_the_same_guard(kind):
    trial, first_ends = seen_until_progression(1, 4000, kind)
    rash, shrinkage = (trial.measurements.values > 0).T
    assert among_the_treated(trial, rash, Cohort.of(trial).first_ends)["landmark_p"] < 0.05
    idle, real = (among_the_treated(trial, members, first_ends) for members in (rash, shrinkage))
    assert idle["landmark_p"] > 0.05 and LEFT_EARLY in idle["note"]
    assert real["landmark_p"] < 0.001 and LEFT_EARLY not in real["note"]
    assert np.isnan(among_the_treated(trial, shrinkage, np.ones(4000))["landmark_p"])


def test_a_column_that_only_tells_who_progressed_is_withheld():
    trial, pfs = seen_until_progression(1, 400, "survival")
    visits = Measurements.of_column(replace(SHRINKAGE, name="visits"), np.floor(np.minimum(pfs, 4)))
    row = on_treatment_table(outcome_of(replace(trial, measurements=visits)), 0.05, pfs).iloc[0]
    assert (row["related_control"], row["related_treated"], row["withheld"]) == (False, False, "follow-up")


def test_a_difference_between_strata_is_none_between_arms():
    rng, stratum = np.random.default_rng(2), np.arange(600) % 2
    treated, columns = rng.uniform(size=600) < 0.2 + 0.6 * stratum, {SHRINKAGE: rng.normal(2 * stratum)}
    assert not results(make_trial(*outcomes(rng, np.zeros(600)), treated, columns, stratum))["differs"].any()


@pytest.mark.parametrize("single_arm", [False, True])
@pytest.mark.parametrize("kind", ["binary", "continuous"])
def test_other_outcomes_and_single_arms(trial, kind, single_arm):
    value = trial.measurements.values[:, 1] + np.random.default_rng(3).normal(size=400)
    endpoint = Binary("Response", "", 1.0 * (value > 0)) if kind == "binary" else Continuous("CD4", "", value)
    row = results(replace(trial, endpoint=endpoint, treated=trial.treated | single_arm)).loc["shrinkage"]
    assert row["related_treated"] and row["related_control"] != single_arm
    assert np.isnan(row["difference_p"]) == single_arm
    assert row["note"] == ""
    if kind == "continuous":
        assert row["landmark_mean_difference_treated"] == pytest.approx(1, abs=0.2)


def test_levels_grades_and_columns_without_information():
    rng = np.random.default_rng(4)
    columns = {
        Column("response", "categorical", ("PD", "SD", "PR"), 1.0): rng.integers(0, 3, 60),
        Column("grade", "ordinal", ("0", "1", "2", "3"), 1.0): np.arange(60) // 15,
        Column("constant", "real", measured_at=1.0): np.ones(60),
        Column("empty", "categorical", measured_at=1.0): np.full(60, np.nan),
    }
    table = results(make_trial(*outcomes(rng, np.zeros(60)), np.arange(60) % 2, columns))
    assert table["level"].tolist() == ["PD", "SD", "PR", "2 or above", "", ""]
    assert table["note"].str.startswith("not tested").tolist() == [False] * 4 + [True] * 2
