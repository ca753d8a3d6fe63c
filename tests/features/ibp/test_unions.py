from dataclasses import replace

import numpy as np
import pytest
from scipy.special import expit

from ctibp.data.types import Column
from ctibp.features.ibp import store
from ctibp.features.ibp.exclusion import find_unions, union_replicability
from ctibp.features.ibp.fit import fit
from ctibp.features.ibp.redundancy import are_one_variable, is_recoding
from ctibp.features.ibp.unions import Alteration, Union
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


def test_a_reflex_panel_of_rare_alterations_joins_the_first_assay():
    cells, _ = mutations(1, 1100, union=(0.4, 0.05, 0.03, 0.025, 0.02), others=15)
    cells.values[cells.values[:, 0] == 1, 1:5] = np.nan
    assert columns_of(cells) == [[0, 1, 2, 3, 4]]


def test_questions_that_only_women_are_asked_are_no_reflex_tests():
    cells, _ = mutations(1, union=(0.45,), others=12, rarest=0.05)
    cells.values[cells.values[:, 0] == 1, 1:] = np.nan
    assert columns_of(cells) == []


def test_a_union_is_found_among_many_commoner_findings():
    findings = table(np.random.default_rng(1).random((600, 80)) < 0.4, "categorical")
    assert columns_of(side_by_side(mutations(1, others=0)[0], findings)) == [[0, 1, 2, 3, 4]]


def test_each_variant_of_a_gene_is_an_alteration_and_a_failed_assay_is_none():
    values, rng = mutations(2, others=20)[0].values, np.random.default_rng(0)
    values[:, 0] = np.where(rng.random(600) < 0.08, 4, values[:, 0] * rng.integers(1, 4, 600))
    (found,) = find_unions(table(values, "categorical"))
    assert sorted(found.union.alterations) == [(0, (1, 2, 3)), *((column, (1,)) for column in range(1, 5))]


@pytest.mark.parametrize("shares", [[0.25] * 4, [0.6, 0.2, 0.12, 0.08], [0.1] * 10])
@pytest.mark.parametrize("coding", ["dummies", "some unknown", "the categorical for the first"])
def test_dummies_of_one_categorical_are_no_union(shares, coding):
    category = np.random.default_rng(3).choice(len(shares), 600, p=shares)
    values = np.eye(len(shares))[category]
    if coding == "some unknown":
        values[:12] = 0
    elif coding != "dummies":
        values[:, 0] = category
    cells = side_by_side(table(values, "categorical"), mutations(3, union=(), others=20)[0])
    assert columns_of(cells) == []
    assert are_one_variable(cells, np.arange(3))


@pytest.mark.parametrize(
    ("assays", "error", "expected"),
    [
        (["call", "call"], 0.02, True),
        (["variant", "call"], 0.02, True),
        (["variant", "variant", "grade"], 0.02, True),
        (["grade", "grade"], 0.02, False),
        (["call"] * 3, 0.1, False),
        (["call"] * 6, 0.02, False),
    ],
)
def test_few_columns_that_agree_closely_are_assays_of_one_thing(assays, error, expected):
    rng = np.random.default_rng(4)
    calls = (rng.random((600, 1)) < 0.4) != (rng.random((600, len(assays))) < error)
    values = calls * np.where(np.equal(assays, "call"), 1, rng.integers(1, 4, calls.shape))
    cells = table(values, ["ordinal" if assay == "grade" else "categorical" for assay in assays])
    assert are_one_variable(cells, np.arange(len(assays))) == expected


def test_a_union_that_the_halves_lack_does_not_borrow_another_ones_replicability():
    cells, _ = mutations(1, others=20, rarest=0.1)
    unions = [Union.fitted(cells, tuple(Alteration(each, (1,)) for each in own)) for own in (range(5), (3, 5, 6))]
    real, made_up = union_replicability(cells, unions, np.random.default_rng(1))
    assert real > 0.9 and made_up == 0


def test_the_union_is_a_feature_and_duplicate_assays_are_none(fitted):
    _, truth, result = fitted
    assert [(each.name, each.shape) for each in result.features] == [("F1", "distinct group"), ("F2", "union")]
    union = result.features[1]
    np.testing.assert_array_equal(union.membership, truth)
    assert sorted(union.alterations) == [(f"gene{k}", (1,)) for k in range(5)] and union.replicability > 0.8


def test_dummies_and_an_assay_repeated_by_variant_give_the_sampler_no_feature():
    rng = np.random.default_rng(6)
    mutant = rng.random((600, 1)) < 0.3
    assays = (mutant != (rng.random((600, 3)) < 0.02)) * np.column_stack([np.ones((600, 2)), rng.integers(1, 4, 600)])
    cells = table(np.hstack([assays, np.eye(3)[rng.choice(3, 600, p=[0.45, 0.4, 0.15])]]), "categorical")
    assert fit(side_by_side(cells, table(rng.normal(size=(600, 4)), prefix="x")), TREATED, QUICK).features == ()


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


@pytest.mark.parametrize("unseen", [{"measured_at": 1.0}, {"derived": True}], ids=str)
def test_a_column_that_features_may_not_see_completes_no_set_of_dummies(unseen):
    genes, truth = mutations(1, others=5)
    cells = side_by_side(genes, table(truth[:, None], "categorical", **unseen))
    assert columns_of(cells) == [[0, 1, 2, 3, 4]]
    assert not are_one_variable(cells, np.arange(3))


def test_a_diagnosis_and_its_recodings_are_no_union():
    diagnosis = np.random.default_rng(4).choice(6, 600, p=[0.45, 0.15, 0.1, 0.1, 0.1, 0.1])
    recodings = np.column_stack([diagnosis, np.take([0, 0, 0, 1, 1, 2], diagnosis), diagnosis == 2])
    assert columns_of(side_by_side(table(recodings, "categorical"), mutations(3, union=(), others=20)[0])) == []


def test_assays_that_only_two_patients_share_are_no_recodings():
    values = np.full((60, 2), np.nan)
    values[:30, 0], values[30:, 1], values[:2] = 0, 0, [[1, 0], [0, 1]]
    assert not is_recoding(table(values, "categorical"), 0, 1)
