"""Raw counts and batches, from the files to the analysed columns."""

import numpy as np
import pandas as pd
import pytest

from ctibp.data.load import load_cohort
from ctibp.data.omics import counts
from ctibp.data.read.new_patients import load_new_patients
from ctibp.errors import InputError
from ctibp.settings.load import load_settings
from ctibp.stats.ranks import normal_scores
from tests.data.exports import load, small_trial
from tests.data.omics.sequencing import RNA, sequenced


def refusal(trial, folder, rna, **changes):
    with pytest.raises(InputError) as caught:
        trial.load(folder, rna, **changes)
    return caught.value.problems


def genes_of(cohort):
    return cohort.measurements.values[:, 1:]


def strongest_tie(values, covariate):
    """Of the five leading principal components of the columns' ranks."""
    components = np.linalg.svd(normal_scores(values), full_matrices=False)[0][:, :5]
    return np.abs(np.corrcoef(components.T, covariate)[-1, :-1]).max()


def test_size_factors_are_those_of_pydeseq2():
    random = np.random.RandomState(0)  # whose stream is frozen
    reads = random.negative_binomial(5, 5 / (5 + np.exp(random.normal(4, 1.5, 101)) * random.uniform(0.4, 2, (6, 1))))
    # pydeseq2 0.5.4: pydeseq2.preprocessing.deseq2_norm(reads)[1]
    expected = [
        0.47241433578669,
        0.95280218819078,
        1.70429345909804,
        0.98809255215068,
        1.61471220318199,
        1.12854789624834,
    ]
    assert np.exp(counts.log_size_factors(reads, counts.reference_of(reads))) == pytest.approx(expected, rel=1e-12)


@pytest.mark.parametrize("kind", ["count", "positive", "real"])
def test_raw_counts_are_never_analysed_unasked(tmp_path, kind):
    (problem,) = refusal(sequenced(), tmp_path, kind)
    assert "normalise: library_size" in problem
    cohort, _ = sequenced().load(tmp_path, {"type": kind, "normalise": "none"})
    assert np.array_equal(genes_of(cohort), sequenced().counts.T)


def test_a_gene_declared_by_name_does_not_stay_raw_unasked(tmp_path):
    columns = {"rna_G00001": {"type": "count", "label": "CD8A"}, "rna_*": RNA}
    assert "would stay raw counts" in refusal(sequenced(), tmp_path, RNA, columns=columns)[0]


def test_new_patients_counts_are_no_codes_for_a_missing_value(tmp_path):
    trial = sequenced()
    trial.counts.iloc[-1] = np.resize([0, 1, 0, 2, 1, 0, 0, 1, 9], 90)
    settings = load_settings(path := trial.write(tmp_path))
    cohort, audit = load_cohort(settings)
    new = load_new_patients(path, settings, cohort.measurements.columns, audit.inferred, cohort.omics)
    assert np.array_equal(new.measurements.values, cohort.measurements.values)


def test_other_blocks_are_not_taken_for_raw_counts():
    random, reads = np.random.default_rng(0), sequenced().counts.T.to_numpy(float)
    shared = np.exp(random.normal(0, 0.5, (90, 1)))
    genotypes, lesions = random.integers(0, 3, (90, 200)), random.poisson(2 * shared, (90, 200))
    level = random.poisson(np.exp(random.normal(4, 2, 200)), (90, 200))
    per_million = (1e6 * reads / reads.sum(axis=1, keepdims=True)).round(2)
    for values in (genotypes, lesions, level, np.log2(1 + reads), per_million, np.zeros((90, 60))):
        assert counts.depths_if_raw(values * 1.0) is None


def test_neither_depth_nor_batch_is_left_even_among_zeros(tmp_path):
    trial = sequenced(genes=1500)
    trial.counts.iloc[500:] = np.random.default_rng(0).binomial(trial.counts.iloc[500:], 0.05)
    cohort, _ = trial.load(tmp_path)
    for covariate in (np.log(trial.depth), *(trial.clinical["batch"] == name for name in "ABC")):
        assert strongest_tie(genes_of(cohort), covariate) < 0.2
    assert (
        strongest_tie(genes_of(trial.load(tmp_path, RNA | {"adjust_for": []})[0]), trial.clinical["batch"] == "A") > 0.7
    )
    assert np.corrcoef(genes_of(cohort)[:, :20].mean(axis=1), trial.members)[0, 1] > 0.85


def test_arms_and_outcomes_change_nothing(tmp_path):
    trial = sequenced()
    before = genes_of(trial.load(tmp_path)[0])
    for name in ("arm", "pfs", "status"):
        trial.clinical[name] = np.random.default_rng(0).permutation(trial.clinical[name])
    assert genes_of(trial.load(tmp_path)[0]).tobytes() == before.tobytes()
    assert "the arm or an endpoint" in refusal(trial, tmp_path, RNA | {"adjust_for": "arm"})[0]
    trial.clinical["bath"] = trial.clinical["age"] % 3
    for name in ("batch", "bat*"):
        columns = {"rna_*": RNA, name: {"type": "categorical", "measured_at": 1}}
        assert "measured on treatment" in refusal(trial, tmp_path, RNA, columns=columns)[0]


def test_silent_genes_and_failed_libraries_are_left_out(tmp_path):
    trial = sequenced()
    trial.counts.iloc[-1], trial.counts.iloc[:, 0] = 1, 0
    trial.counts = trial.counts.drop(columns="P002") + 0.5 * (trial.counts.drop(columns="P002") > 50)
    cohort, audit = trial.load(tmp_path)
    assert "rna_G00300" not in cohort.measurements.names
    assert np.isnan(genes_of(cohort)).any(axis=1).tolist() == [True] * 2 + [False] * 88
    assert any("almost no reads for 1 patient," in remark.text for remark in audit.remarks)


def test_a_counters_totals_are_no_genes(tmp_path):
    trial = sequenced()
    for name in ("__no_feature", "N_unmapped", "Total", "N_GENE"):
        trial.counts.loc[name] = trial.counts.iloc[:50].sum()
    names = trial.load(tmp_path)[0].measurements.names
    assert [name for name in names if not name.startswith("rna_G")] == ["age", "rna_N_GENE"]


def test_a_batch_that_follows_the_arm_is_named_once(tmp_path):
    trial = sequenced(batch_follows_arm=True)
    (problem,) = refusal(trial, tmp_path, RNA | {"adjust_for": []})
    assert "The batch 'batch' is confounded with the arm" in problem
    _, audit = trial.load(tmp_path)
    assert [remark.column for remark in audit.remarks if "arm" in remark.text] == ["batch"]
    trial.clinical = trial.clinical.drop(columns="batch")
    (problem,) = refusal(trial, tmp_path, RNA | {"adjust_for": []})
    assert "columns of 'rna_*'" in problem


def test_other_columns_are_adjusted_in_their_own_units(tmp_path):
    table = small_trial().assign(plate=["1"] * 20 + ["2.0"] * 9 + ["2"] * 9 + ["3", ""])
    second = table["plate"].str.startswith("2").to_numpy()
    table.loc[0, "afp"] = 0
    table["age"], table["afp"] = table["age"] + 30 * second, table["afp"] * (1 + 4 * second)
    columns = {"age": {"type": "real", "adjust_for": "plate"}, "afp": {"type": "positive", "adjust_for": "plate"}}
    trial, audit = load(tmp_path, table, columns=columns)
    age, afp = trial.measurements.values.T
    assert age[:20].mean() == pytest.approx(age[20:38].mean())
    assert age[:38].mean() == pytest.approx(table["age"][:38].mean())
    assert (afp[0], np.log(afp[1:20]).mean()) == (0, pytest.approx(np.log(afp[20:38]).mean(), abs=0.01))
    assert pd.Series(age[38:]).tolist() == table["age"][38:].tolist()
    assert any("not adjusted for 2 patients" in remark.text for remark in audit.remarks)
