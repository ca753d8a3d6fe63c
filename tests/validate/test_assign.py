"""`assign` on the samples' own patients, and the false alarms and power of its shift check."""

import numpy as np
import pytest

import ctibp
from ctibp.commands.assign import assign
from ctibp.describe.shift import shift_table
from ctibp.settings.load import load_settings
from ctibp.simulation.scenarios import simulate
from tests.commands.support import ROOT

TRIALS = 400


@pytest.mark.parametrize("sample", ["simulated", "gbsg2", "prostate"])
def test_the_trials_own_patients_come_back(sample, tmp_path, figure):
    pipeline = ROOT / f"pipelines/{sample}.yaml"
    expected = ctibp.run(pipeline, tmp_path, report=False, jobs=1).table("patients")
    found = assign(tmp_path, load_settings(pipeline).input_paths()[0], tmp_path / "own.csv").memberships
    lowest = min(np.corrcoef(expected[name], found[name])[0, 1] for name in found)
    figure(f"`assign`, {sample}: lowest correlation with `patients.csv`", f"{lowest:.4f}", "above 0.98", lowest > 0.98)
    assert lowest > 0.98


def cohorts(patients):
    for seed in range(1000, 1000 + TRIALS):
        everyone = simulate(patients=180 + patients, seed=seed).trial.measurements.baseline()
        order = np.random.default_rng(seed).permutation(180 + patients)
        yield everyone.of_patients(order[:180]), everyone.of_patients(order[180:])


@pytest.mark.parametrize("patients", [1, 10, 100, 1000])
def test_false_alarms_of_the_shift_check(patients, figure):
    rate = np.mean([shift_table(*pair)["moved"].any() for pair in cohorts(patients)])
    check = f"Shift check, 180 x 80 against {patients:,} like patients: any alarm ({TRIALS} trials)"
    figure(check, f"{rate:.1%}", "at most 5%", rate <= 0.05)
    assert rate <= 0.05


def test_power_of_the_shift_check(figure):
    named = []
    for trial, new in cohorts(100):
        index = [column.type for column in new.columns].index("real")
        new.values[:, index] += np.nanstd(trial.values[:, index])
        named.append(shift_table(trial, new)["moved"][index])
    power = np.mean(named)
    check = f"Shift check, 100 new patients: a column that moved by 1 SD is named ({TRIALS} trials)"
    figure(check, f"{power:.1%}", "at least 90%", power >= 0.9)
    assert power >= 0.9
