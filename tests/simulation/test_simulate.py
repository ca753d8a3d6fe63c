import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from lifelines import CoxPHFitter

from ctibp.cli.simulate import command
from ctibp.errors import InputError
from ctibp.settings.load import load_settings
from ctibp.simulation.designs import SCENARIOS
from ctibp.simulation.outcomes import deal_outcomes, rerandomize
from ctibp.simulation.scenarios import simulate
from tests.evaluate.trials import load_trial

ROOT = Path(__file__).parents[2]


def write(folder, *options):
    return CliRunner().invoke(command, ["--out", str(folder), *options], catch_exceptions=False)


def ratios(endpoint, **covariates):
    table = pd.DataFrame({"time": endpoint.time, "event": endpoint.event} | covariates)
    return CoxPHFitter().fit(table, "time", "event").hazard_ratios_.tolist()


@pytest.mark.parametrize("scenario", SCENARIOS)
def test_the_files_load_as_the_trial_that_was_simulated(scenario, tmp_path):
    write(tmp_path, "--scenario", scenario, "--patients", "120", "--wide-columns", "3", "--seed", "5")
    simulated = simulate(scenario, patients=120, wide_columns=3, seed=5)
    loaded, expected = load_trial(load_settings(tmp_path / "simulated.yaml"))[0], simulated.trial
    assert loaded.measurements.columns == expected.measurements.columns
    np.testing.assert_array_equal(loaded.measurements.values, expected.measurements.values)
    np.testing.assert_array_equal(loaded.endpoint.time, expected.endpoint.time)
    np.testing.assert_array_equal(loaded.endpoint.event, expected.endpoint.event)
    np.testing.assert_array_equal(loaded.treated, expected.treated)
    np.testing.assert_array_equal(pd.read_csv(tmp_path / "truth.csv").subgroup, simulated.subgroup)
    truth = json.loads((tmp_path / "truth.json").read_text())
    assert bool(truth["predictive_columns"]) == (SCENARIOS[scenario].elsewhere is not None)


def test_the_sample_is_what_the_command_writes(tmp_path):
    write(tmp_path, "--seed", "10")
    tables = [pd.read_csv(folder / "simulated.csv") for folder in (tmp_path, ROOT / "sample_data")]
    pd.testing.assert_frame_equal(*tables)
    pipeline = (ROOT / "pipelines/simulated.yaml").read_text().replace("../sample_data/", "")
    assert pipeline == (tmp_path / "simulated.yaml").read_text()


def test_the_latent_scenario_has_the_stated_effects():
    simulated = simulate("latent", patients=8000)
    trial, truth = simulated.trial, simulated.truth
    inside, outside = trial.treated & truth["predictive"], trial.treated & ~truth["predictive"]
    found = ratios(trial.endpoint, inside=inside, outside=outside, prognostic=truth["prognostic"])
    assert found == pytest.approx([0.3, 1, 2], rel=0.07)
    assert (trial.treated.mean(), trial.endpoint.event.mean()) == pytest.approx((2 / 3, 0.9), abs=0.001)
    table = pd.DataFrame(trial.measurements.values, columns=trial.measurements.names)
    for name, members in truth.items():
        assert 0.3 <= members.mean() <= 0.45
        correlations = table.corrwith(pd.Series(members)).abs()
        assert set(correlations.index[correlations > 0.1]) == set(simulated.carriers[name])


def test_wide_features_shift_their_columns_by_the_stated_amount():
    simulated = simulate("latent", wide_columns=500, wide_features=1, shift=0.8, patients=2000)
    cells, members = simulated.trial.measurements, simulated.truth["predictive"]
    values = cells.values[:, np.isin(cells.names, simulated.carriers["predictive"])]
    assert values.shape[1] == 200
    assert np.abs(values[members].mean(axis=0) - values[~members].mean(axis=0)).mean() == pytest.approx(0.8, 0.02)


def test_dealt_outcomes_are_the_trials_own_and_carry_the_planted_ratio():
    trial, rng = simulate("null", patients=8000, event_share=0.6).trial, np.random.default_rng(1)
    group = rng.random(8000) < 0.4
    endpoint, dealt = trial.endpoint, deal_outcomes(trial, np.zeros(8000), np.log(0.4) * group, rng)
    assert sorted(zip(dealt.time, dealt.event, strict=True)) == sorted(zip(endpoint.time, endpoint.event, strict=True))
    assert ratios(dealt, group=group) == pytest.approx([0.4], rel=0.07)


def test_new_arms_keep_each_stratums_sizes():
    strata = np.arange(90) % 3
    treated = np.arange(90) < 20 * (strata + 1)
    shuffled = rerandomize(treated, strata, np.random.default_rng(1))
    assert (shuffled != treated).any()
    np.testing.assert_array_equal(np.bincount(strata, shuffled), np.bincount(strata, treated))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--patients", "12"], "An arm would have fewer"),
        (["--effect", "nan"], "--effect is nan"),
        (["--allocation", "0"], "--allocation is 0"),
        (["--patients", "100000", "--wide-columns", "48000"], "limit of"),
    ],
)
def test_impossible_trials_are_refused_before_anything_is_written(options, message, tmp_path):
    with pytest.raises(InputError, match=message):
        write(tmp_path / "out", *options)
    assert not (tmp_path / "out").exists()
