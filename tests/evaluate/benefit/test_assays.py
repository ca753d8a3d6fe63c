import numpy as np

from ctibp.data.types import Column
from ctibp.evaluate.benefit.assays import choose_assays
from ctibp.features.markers import Markers
from tests.evaluate.trials import make_trial

PATIENTS, ASSAYED = 600, 80
X = np.random.default_rng(1).standard_normal((6, PATIENTS))
LACKING = np.arange(PATIENTS) >= ASSAYED


def choose(assay, count=60, column="assay", eligible=None, others=X[1:]):
    columns = {column: np.where(LACKING, np.nan, assay)} | {f"x{k}": x for k, x in enumerate(others)}
    cells = make_trial(np.ones(PATIENTS), np.ones(PATIENTS), LACKING, columns).measurements
    return choose_assays(Markers(cells), 0, np.ones(PATIENTS, bool) if eligible is None else eligible, count, 1)


def test_the_batch_takes_both_ends_of_the_assay():
    assay = (X[0] + X[1]) / np.sqrt(2)
    choice = choose(assay)
    assert LACKING[choice.patients].all() and len(set(choice.patients)) == 60
    assert 0.3 < np.mean(X[1, choice.patients] > 0) < 0.7 and assay[choice.patients].var() > 1.6
    assert choice.random_needed > 80 and (np.diff(choice.variance_left) < 0).all()


def test_near_copies_of_the_best_patient_do_not_fill_the_batch():
    others, copies = X[1:].copy(), np.arange(PATIENTS) >= 500
    others[:, copies] = 3 + 0.001 * others[:, copies]
    assert 0 < copies[choose(X[0] + others[0], others=others).patients].sum() < 40


def test_an_assay_that_nothing_predicts_promises_no_saving():
    choice = choose(X[0])
    assert choice.predictability < 0.05 and choice.random_needed < 66


def test_a_rare_level_is_sought_out():
    level = np.where(X[1] + 0.3 * X[0] > 1, 2, X[0] > 0)
    choice = choose(level, column=Column("type", "categorical", ("a", "b", "rare")))
    assert np.mean(level[choice.patients] == 2) > 1.5 * np.mean(level == 2)


def test_no_more_are_chosen_than_are_eligible():
    assert sorted(choose(X[0] + X[1], eligible=np.arange(PATIENTS) < 85).patients) == [80, 81, 82, 83, 84]
