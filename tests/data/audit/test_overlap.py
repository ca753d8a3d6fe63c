from dataclasses import replace

import numpy as np
import pytest

from ctibp.data.audit.overlap import shared_patients
from ctibp.data.cohort import Cohort
from tests.evaluate.trials import sample_trial


def part(trial, rows, columns, prefix=""):
    """Numbered from 0, as every trial is."""
    cohort = Cohort.of(trial)
    cells = cohort.measurements.of_patients(rows).select(columns)
    patients = tuple(f"{prefix}{number}" for number in range(len(rows)))
    return replace(cohort, patients=patients, measurements=cells, endpoints=(trial.endpoint.of_patients(rows),))


def shared(first, second):
    return shared_patients(first, second, [(first.endpoints[0], second.endpoints[0])])


@pytest.mark.parametrize("name", ["gbsg2", "prostate"])
def test_strangers_with_the_same_ids_are_not_taken_for_each_other(name):
    trial, rng = sample_trial(name), np.random.default_rng(1)
    for width in (1, 2, 3, 5, 7) * 4:
        halves = np.array_split(rng.permutation(len(trial.patients)), 2)
        columns = rng.choice(len(trial.measurements.columns), width, replace=False)
        assert not shared(*(part(trial, np.sort(rows), columns) for rows in halves)).any()


@pytest.mark.parametrize(("prefix", "columns", "common"), [("", [1], 300), ("x", [0, 1], 100), ("x", range(7), 1)])
def test_patients_in_both_are_found(prefix, columns, common):
    trial = sample_trial("gbsg2")
    first = part(trial, np.arange(300), columns)
    found = shared(first, part(trial, np.r_[:common, 300:686], columns, prefix))
    assert found[:common].all() and found[common:].mean() < 0.01


def test_patients_whose_samples_were_assayed_anew_are_found_by_id_and_outcome():
    first = part(sample_trial("gbsg2"), np.arange(300), range(7))
    cells = first.measurements
    assert shared(first, replace(first, measurements=replace(cells, values=cells.values + 1.5))).all()
