"""Expected numbers are in from_r/from_r.csv, and the R calls that made them in from_r/from_r.R."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from ctibp.evaluate.subgroups.effects import overall_effect
from ctibp.outcomes.kinds import outcome_of
from ctibp.outcomes.survival.kaplan_meier import KaplanMeier
from tests.evaluate.trials import ROOT, make_trial

DATA = Path(__file__).parent / "from_r"
FROM_R = pd.read_csv(DATA / "from_r.csv", index_col=0)


def read_case(name):
    if name.startswith("gbsg2"):
        rows = pd.read_csv(ROOT / "sample_data/gbsg2.csv")
        return make_trial(rows.time, rows.cens, rows.horTh == "yes", strata=rows.tgrade if "grade" in name else None)
    if name == "prostate":
        rows = pd.read_csv(ROOT / "sample_data/prostate.csv")
        return make_trial(rows.dtime, rows.died, rows.rx.isin(["1.0 mg estrogen", "5.0 mg estrogen"]))
    rows = pd.read_csv(DATA / "small_trials.csv").query("case == @name")
    return make_trial(rows.time, rows.event, rows.treated)


@pytest.fixture(params=FROM_R.columns)
def case(request):
    return read_case(request.param), FROM_R[request.param]


def assert_same(found, expected):
    assert found == pytest.approx(expected[list(found)].to_dict(), rel=1e-5, abs=1e-9, nan_ok=True)


@pytest.mark.parametrize("arm", [1, 2])
def test_medians_and_restricted_means(case, arm):
    trial, expected = case
    rows = trial.treated == (arm == 2)
    curve = KaplanMeier(trial.endpoint.time[rows], trial.endpoint.event[rows])
    lower, upper = curve.median_interval()
    found = {"median": curve.median(), "median_lower": lower, "median_upper": upper}
    found |= {"mean": curve.mean(expected.horizon), "mean_error": curve.mean_error(expected.horizon)}
    assert_same({f"{name}{arm}": float(value) for name, value in found.items()}, expected)


def test_cox_log_rank_and_proportional_hazards(case):
    trial, expected = case
    found = overall_effect(outcome_of(trial))
    names = ["hazard_ratio", "hazard_ratio_lower", "hazard_ratio_upper", "p", "proportional_hazards_p"]
    assert_same({name: found[name] for name in names}, expected)


def test_follow_up(case):
    trial, expected = case
    assert_same({"follow_up": float(outcome_of(trial).facts()["follow_up"]["median"])}, expected)


def test_fractional_patients_get_the_robust_band(case):
    trial, expected = case
    weights = 1 / (1 + np.arange(1, len(trial.treated) + 1) % 4)
    curve = KaplanMeier(trial.endpoint.time, trial.endpoint.event, weights)
    at = np.searchsorted(curve.time, expected.horizon, side="right") - 1
    values = (curve.survival[at], curve.band[0][at], curve.band[1][at])
    assert_same(dict(zip(("fractional", "fractional_lower", "fractional_upper"), values, strict=True)), expected)


def test_difference_of_restricted_means():
    expected = FROM_R["gbsg2"]
    found = overall_effect(outcome_of(read_case("gbsg2"), expected.horizon))
    difference, error = expected.mean2 - expected.mean1, np.hypot(expected.mean_error1, expected.mean_error2)
    assert found["mean_difference"] == pytest.approx(difference)
    assert found["mean_difference_lower"] == pytest.approx(difference - 1.959964 * error, rel=1e-5)
