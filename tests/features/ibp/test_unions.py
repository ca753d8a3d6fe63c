from dataclasses import replace

import numpy as np
import pytest
from scipy.special import expit

from ctibp.data.types import Column
from ctibp.features.ibp import store
from ctibp.features.ibp.exclusion import find_unions
from ctibp.features.ibp.fit import fit
from ctibp.features.types import Options
from tests.features.ibp.tables import mutations, planted, recovery, side_by_side, table

QUICK = Options(draws=100, max_draws=100, chains=2)
TREATED = np.arange(600) % 2 == 0


def columns_of(cells):
    return [sorted(each.column for each in found.union.alterations) for found in find_unions(cells)]


def second_assay(cells, column, seed):
    """It misses a twentieth of the carriers."""
    values = cells.values[:, [column]] * (np.random.default_rng(seed).random((600, 1)) > 0.05)
    return table(values, "categorical", prefix=f"again{column}_")


@pytest.fixture(scope="module")
def fitted():
    genes, truth = mutations(1, others=20, reflex=True)
    cells = side_by_side(genes, second_assay(genes, 0, 1), second_assay(genes, 24, 2), planted(1, 600, 10, 1)[0])
    return cells, truth, fit(cells, TREATED, QUICK)


@pytest.mark.parametrize("reflex", [False, True])
def test_exclusive_mutations_are_found_among_others(reflex):
    assert columns_of(mutations(2, reflex=reflex)[0]) == [[0, 1, 2, 3, 4]]


def test_independent_mutations_give_no_union():
    assert [columns_of(mutations(seed, union=())[0]) for seed in range(10)] == [[]] * 10


def test_panels_run_on_different_patients_do_not_exclude_each_other():
    cells, _ = mutations(3, union=(), others=12, rarest=0.25)
    cells.values[np.arange(600)[:, None] % 4 != np.arange(12) % 4] = np.nan
    assert columns_of(cells) == []


def test_a_level_for_an_assay_that_was_not_done_is_no_alteration():
    cells, _ = mutations(4, others=5, reflex=True)
    columns = tuple(Column(name, "categorical", ("wild", "mutant", "not done")) for name in cells.names)
    (found,) = find_unions(replace(cells, columns=columns, values=np.nan_to_num(cells.values, nan=2)))
    assert sorted(found.union.alterations) == [(column, (1,)) for column in range(5)]


def test_the_union_is_a_feature_and_duplicate_assays_are_none(fitted):
    _, truth, result = fitted
    assert [(each.name, each.shape) for each in result.features] == [("F1", "distinct group"), ("F2", "union")]
    union = result.features[1]
    np.testing.assert_array_equal(union.membership, truth)
    assert sorted(union.alterations) == [(f"gene{k}", (1,)) for k in range(5)] and union.replicability > 0.8


def test_a_saved_union_weighs_the_assays_that_a_new_patient_lacks(fitted, tmp_path):
    cells, truth, result = fitted
    store.save(result.model, tmp_path)
    model, first = store.load(tmp_path), cells.values[:, 0]
    assert model.feature_names == ["F1", "F2"]
    np.testing.assert_array_equal(model.scores(cells)["F2"], result.features[1].score)
    from_first = model.memberships(cells.select([0]))["F2"]
    np.testing.assert_allclose(from_first, np.where(first, 1, truth[first == 0].mean()), atol=0.01)
    assert np.isnan(model.memberships(cells.select([4]))["F2"][cells.values[:, 4] != 1]).all()
    np.testing.assert_allclose(expit(model.evidence("F2", cells, TREATED).log_odds), truth, atol=1e-4)


def test_hundreds_of_sparse_mutations_leave_clinical_features_alone():
    clinical, truth = planted(5, 300, columns=12, features=2, markers=4, shift=1.6)
    sparse = table(
        np.random.default_rng(5).random((300, 250)) < np.geomspace(0.01, 0.09, 250), "categorical", prefix="m"
    )
    correlation, spurious = recovery(fit(side_by_side(sparse, clinical), TREATED[:300], QUICK), truth)
    assert correlation.min() > 0.75 and spurious == 0
