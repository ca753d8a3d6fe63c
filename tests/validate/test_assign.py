"""`assign` on the samples' own patients, and the false alarms and power of its shift check."""

import numpy as np
import pytest

import ctibp
from ctibp.commands.assign import assign
from ctibp.describe.shift import shift_table
from ctibp.settings.load import load_settings
from ctibp.simulation.scenarios import simulate
from tests.commands.support import ROOT
from tests.evaluate.screen.rates import seeds

SAMPLES, SIZES = ("simulated", "gbsg2", "prostate"), (1, 10, 100, 1000)
SEEDS = seeds(400, 1000)

pytestmark = pytest.mark.table("commands")


def correlations(sample, folder):
    pipeline = ROOT / f"pipelines/{sample}.yaml"
    expected = ctibp.run(pipeline, folder, report=False, jobs=1).table("patients")
    found = assign(folder, load_settings(pipeline).input_paths()[0], folder / "own.csv").memberships
    return [np.corrcoef(expected[name], found[name])[0, 1] for name in found]


def test_the_trials_own_patients_come_back(tmp_path, figure):
    lowest = np.min([np.min(correlations(sample, tmp_path / sample)) for sample in SAMPLES])
    check = "`assign`, the three samples' own patients: lowest correlation with `patients.csv`"
    assert figure(check, f"{lowest:.4f}", "above 0.98", lowest > 0.98)


def cohorts(patients):
    for seed in SEEDS:
        everyone = simulate(patients=180 + patients, seed=seed).trial.measurements.baseline()
        order = np.random.default_rng(seed).permutation(180 + patients)
        yield everyone.of_patients(order[:180]), everyone.of_patients(order[180:])


def test_false_alarms_of_the_shift_check(figure):
    rates = [np.mean([shift_table(*pair)["moved"].any() for pair in cohorts(patients)]) for patients in SIZES]
    check = f"Shift check, 180 x 80 against 1, 10, 100 and 1,000 like patients: any alarm ({len(SEEDS)} trials each)"
    assert figure(check, ", ".join(f"{rate:.1%}" for rate in rates), "at most 5%", max(rates) <= 0.05)


def test_power_of_the_shift_check(figure):
    named = []
    for trial, new in cohorts(100):
        index = [column.type for column in new.columns].index("real")
        new.values[:, index] += np.nanstd(trial.values[:, index])
        named.append(shift_table(trial, new)["moved"][index])
    power = np.mean(named)
    check = f"Shift check, 100 new patients: a column that moved by 1 SD is named ({len(SEEDS)} trials)"
    figure(check, f"{power:.1%}", "at least 90%", power >= 0.9)
    assert power >= 0.9
