import pickle

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from scipy import stats

from ctibp.cli.calibrate import command
from ctibp.commands import replicates
from ctibp.commands.replicates import find_targets, make_bench
from ctibp.evaluate.screen.power import detectable_effect, rate
from ctibp.simulation.outcomes import drop_out
from ctibp.simulation.scenarios import simulate
from tests.commands.support import contents, tiny_table, write_trial
from tests.evaluate.trials import markers_of


def calibrate(pipeline, out, *options):
    arguments = [str(pipeline), "--out", str(out), *options]
    return CliRunner().invoke(command, arguments, catch_exceptions=False).output


def test_tables_plot_and_page_are_the_same_on_any_number_of_cores(tmp_path):
    pipeline = write_trial(tmp_path, tiny_table(200))
    shown = calibrate(pipeline, tmp_path / "one", "--replicates", "8", "--jobs", "1")
    assert calibrate(pipeline, tmp_path / "two", "--replicates", "8", "--jobs", "2", "--quiet") == ""
    files = contents(tmp_path / "one")
    assert files == contents(tmp_path / "two")
    assert set(files) == {"false_flags.csv", "power.csv", "detectable.csv", "power.svg", "calibration.html"}
    assert pd.read_csv(tmp_path / "one/false_flags.csv").rate.max() < 0.4
    found = pd.read_csv(tmp_path / "one/detectable.csv").set_index("subgroup")
    assert found.index.tolist()[:3] == ["F1", "one column", "one column of nk_*"]
    assert found.kind.tolist()[3:] == ["crossover", "middle", "corner"]
    assert 0.1 < found.hazard_ratio["F1"] < 0.5
    assert f"{found.hazard_ratio['F1']:.2f}" in shown


def test_with_nowhere_to_plant_an_effect_false_flags_are_still_measured(tmp_path):
    table = tiny_table().assign(rare=np.arange(90) < 8)
    pipeline = write_trial(tmp_path, table, columns={"rare": "categorical"})
    calibrate(pipeline, tmp_path / "out", "--replicates", "5")
    assert pd.read_csv(tmp_path / "out/detectable.csv").empty
    assert "no effect was planted" in (tmp_path / "out/calibration.html").read_text()


def test_sparing_unrelated_columns_the_test_changes_few_verdicts(monkeypatch):
    simulated = simulate("null", wide_columns=600)
    features = {name: members * 1.0 for name, members in simulated.truth.items()}
    bench = pickle.loads(
        pickle.dumps(make_bench(simulated.trial, markers_of(simulated.trial, features), 0.05))
    )  # as a cluster gets it
    target = next(each for each in find_targets(bench) if each.name == "one column of gene_*")

    def found():
        return [bench.planted(target, np.log(0.15), np.random.default_rng(seed))[0] for seed in range(20)]

    spared = found()
    monkeypatch.setattr(replicates, "TESTED_CELLS", 10**9)
    assert np.mean(np.equal(spared, found())) >= 0.85
    assert 0 < sum(spared) < 20


def test_dropout_loses_high_risk_controls_and_a_corner_fires_the_joint_test():
    simulated, rng = simulate("threshold", patients=2000), np.random.default_rng(1)
    trial, x = simulated.trial, simulated.trial.measurements.values[:, 0]
    lost = drop_out(trial.endpoint, x, trial.treated, rng).time < trial.endpoint.time
    assert (
        lost[trial.treated].mean()
        < 0.08
        < lost[~trial.treated & (x < 0)].mean()
        < lost[~trial.treated & (x > 0)].mean()
    )
    bench = make_bench(trial, markers_of(trial, {}), 0.05)
    assert sum(bench.dropout(rng)[0] for _ in range(10)) <= 2
    corner = find_targets(bench)[-1]
    assert corner.name == "a corner of 4 columns"
    assert [bench.planted(corner, effect, rng)[0] for effect in (0.0, -1.2)] == [False, True]


def test_rates_have_wilsons_interval():
    expected = stats.binomtest(7, 200).proportion_ci(method="wilson")
    found = rate("rate", 7, 200)
    assert (found["rate_lower"], found["rate_upper"]) == pytest.approx(tuple(expected))


def test_the_detectable_effect_is_where_a_normal_power_curve_crosses_the_goal():
    effects = -0.3 * np.arange(2, 8)
    power = stats.norm.cdf(np.arange(2, 8) - 2.5)
    assert detectable_effect(effects, power) == pytest.approx(-0.3 * (2.5 + stats.norm.ppf(0.8)))
    assert np.isnan(detectable_effect(effects, power / 2))
