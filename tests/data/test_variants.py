"""Variant lists, and samples that stand for patients."""

import numpy as np
import pandas as pd
import pytest

from ctibp.data.load import load_cohort
from ctibp.data.read.new_patients import load_new_patients
from ctibp.errors import InputError
from ctibp.settings.load import load_settings
from tests.data import exports
from tests.data.exports import column, refusal, small_trial, write_pipeline

IDS = list(small_trial()["id"])
COLUMNS = {"age": "real", "mut_*": "categorical", "variant_burden": "count"}


def load(*arguments, **options):
    return exports.load(*arguments, **options)[0]


def maf(suffix=""):
    """TP53 in the first ten, twice in the first; KRAS in the first two; only a silent TP53 in the eleventh."""
    rows = [(patient, "TP53", "Missense_Mutation") for patient in IDS[:10]]
    rows += [(IDS[0], "TP53", "Nonsense_Mutation"), (IDS[10], "TP53", "Silent")]
    rows += [(patient, "KRAS", "Missense_Mutation") for patient in IDS[:2]]
    table = pd.DataFrame(rows, columns=["Tumor_Sample_Barcode", "Hugo_Symbol", "Variant_Classification"])
    table["Tumor_Sample_Barcode"] += suffix
    return "#version 2.4\n" + table.to_csv(sep="\t", index=False)


def pipeline(sequenced, files=None, columns=COLUMNS, **options):
    source = {
        "path": "v.maf",
        "patient": "Tumor_Sample_Barcode",
        "prefix": "mut_",
        "variants": {"sequenced": sequenced},
    }
    files = {"trial.csv": small_trial(), "v.maf": maf()} | (files or {})
    return {"files": files, "data": ["trial.csv", source | options], "columns": columns}


@pytest.mark.parametrize(
    ("sequenced", "listing", "wild_type"),
    [
        ("all", "", 30),
        ("listed", "", 1),
        ("list.txt", "\n".join(IDS[:25]), 15),
        ("list.txt", "id\r\n" + "\r\n".join(IDS[:25]), 15),
        ("list.txt", "stable_id: x_sequenced\ncase_list_ids: " + "\t".join(IDS[:25]), 15),
        ({"path": "list.txt", "where": {"wes": "Y"}}, pd.DataFrame({"id": IDS, "wes": ["Y"] * 25 + ["N"] * 15}), 15),
    ],
)
def test_only_the_sequenced_are_wild_type(tmp_path, sequenced, listing, wild_type):
    trial = load(tmp_path, **pipeline(sequenced, {"list.txt": listing}))
    unknown = [None] * (30 - wild_type)
    assert column(trial, "mut_TP53") == ["yes"] * 10 + ["no"] * wild_type + unknown
    assert column(trial, "variant_burden") == [3, 2] + [1] * 8 + [0] * wild_type + unknown
    assert "mut_KRAS" not in trial.measurements.names


def test_a_rare_gene_counts_where_it_is_named(tmp_path):
    either = {"either": {"any_of": ["mut_KRAS", "mut_TP53"], "is": "yes"}, "mut_KRAS": "categorical"}
    trial = load(tmp_path, **pipeline("all", columns=either))
    assert column(trial, "mut_KRAS").count("yes") == 2
    assert column(trial, "either").count("no") == 30


def test_a_where_on_the_class_decides_what_counts(tmp_path):
    trial = load(tmp_path, **pipeline("all", where={"Variant_Classification": ["Silent", "Missense_Mutation"]}))
    assert column(trial, "mut_TP53").count("yes") == 11


@pytest.mark.parametrize(
    ("name", "variant", "harmless"),
    [
        ("Consequence", "missense_variant&splice_region_variant", "splice_region_variant&synonymous_variant"),
        ("Variant_Classification", "stop_gained", "3_prime_UTR_variant"),
        ("ExonicFunc.refGene", "nonsynonymous SNV", "synonymous SNV"),
        ("result", "Detected", "Not detected"),
        ("Mutation_Status", "", "Wildtype"),
    ],
)
def test_a_silent_or_wild_type_row_makes_no_carrier(tmp_path, name, variant, harmless):
    rows = {"Tumor_Sample_Barcode": IDS[:12], "Hugo_Symbol": "TP53", name: [variant] * 5 + [harmless] * 7}
    trial = load(tmp_path, **pipeline("listed", {"v.maf": pd.DataFrame(rows).to_csv(sep="\t", index=False)}))
    assert column(trial, "mut_TP53") == ["yes"] * 5 + ["no"] * 7 + [None] * 28
    assert column(trial, "variant_burden")[:12] == [1] * 5 + [0] * 7


def test_a_carrier_whose_id_lost_its_zeros_does_not_become_wild_type(tmp_path):
    files = {"v.maf": maf().replace("\n003", "\n3"), "list.txt": "\n".join(IDS)}
    assert "restore the leading zeros" in refusal(tmp_path, **pipeline("list.txt", files))


def test_a_carrier_whose_id_has_a_suffix_does_not_become_wild_type(tmp_path):
    files = {"v.maf": maf().replace("\n003", "\n003-T")}
    assert "'003-T', which looks like a sample" in refusal(tmp_path, **pipeline("all", files))


def test_who_was_sequenced_is_never_guessed(tmp_path):
    assert "say who was `sequenced`" in refusal(tmp_path, **pipeline(None))
    assert "shares no patient" in refusal(tmp_path, **pipeline("all", {"v.maf": maf("-T")}))
    assert "the same ids" in refusal(tmp_path, **pipeline("list.txt", {"list.txt": "a\nb"}))


def test_long_refuses_a_variant_list_but_not_results_with_wild_type(tmp_path):
    long = {"name": "gene", "value": "result"}
    carriers = pd.DataFrame({"id": IDS[:20], "gene": "KRAS", "result": "Mutant"})

    def read(how, table, long):
        files = {"trial.csv": small_trial(), "v.csv": table}
        return how(
            tmp_path, files, data=["trial.csv", {"path": "v.csv", "long": long}], columns={"KRAS": "categorical"}
        )

    assert "would make wild type missing" in read(refusal, carriers, long)
    assert "would make wild type missing" in read(refusal, carriers.assign(result=1), long)
    terms = carriers.assign(result=["missense_variant", "synonymous_variant", "stop_gained", "stop_gained"] * 5)
    assert "would make wild type missing" in read(refusal, terms, long)
    assert column(read(load, carriers, long | {"absent": "missing"}), "KRAS").count(None) == 20
    assert column(read(load, carriers.assign(result=["Mutant"] * 2 + ["WT"] * 18), long), "KRAS").count("WT") == 18


def test_a_patient_with_several_samples_needs_a_choice(tmp_path):
    samples = pd.DataFrame({"SAMPLE_ID": [f"{each}-T" for each in IDS[:30]], "PATIENT_ID": IDS[:30], "TYPE": "Primary"})
    samples.loc[30] = [f"{IDS[0]}-M", IDS[0], "Metastasis"]
    files = {"v.maf": maf("-T"), "samples.csv": samples}
    assert "several samples for 1 patient" in refusal(tmp_path, **pipeline("all", files, samples="samples.csv"))
    chosen = {"path": "samples.csv", "where": {"TYPE": "Primary"}}
    trial = load(tmp_path, **pipeline("all", files, samples=chosen))
    assert column(trial, "mut_TP53") == ["yes"] * 10 + ["no"] * 20 + [None] * 10
    assert tmp_path / "samples.csv" in load_settings(tmp_path / "trial.yaml").input_paths()


@pytest.mark.parametrize("transposed", [True, False])
def test_a_pattern_takes_the_patient_from_a_samples_name(tmp_path, transposed):
    names = [f"/bam/{patient}_{when}_x.bam" for when in ("Pre", "On") for patient in IDS]
    table = pd.DataFrame({"name": names, "CD8A": np.random.default_rng(0).permutation(80)})
    source = {"path": "g.csv", "transpose" if transposed else "patient": "name"}
    files = {"trial.csv": small_trial(), "g.csv": table.T.to_csv(header=False) if transposed else table}

    def read(how, pattern):
        return how(tmp_path, files, data=["trial.csv", source | {"samples": pattern}], columns={"CD8A": "real"})

    assert column(read(load, "*/{patient}_Pre_*"), "CD8A") == list(table["CD8A"][:40])
    assert "Narrow the pattern" in read(refusal, "*/{patient}_*")
    assert "none of its samples" in read(refusal, "{patient}.fastq")


def test_a_new_patient_is_wild_type_in_genes_that_their_file_lacks(tmp_path):
    settings = load_settings(write_pipeline(tmp_path, **pipeline("all")))
    cohort, audit = load_cohort(settings)
    (tmp_path / "new").mkdir()
    (tmp_path / "new/v.maf").write_text("Tumor_Sample_Barcode\tHugo_Symbol\nN1\tEGFR\n")
    new = load_new_patients(tmp_path / "new/v.maf", settings, cohort.measurements.columns, audit.inferred)
    assert (column(new, "mut_TP53"), column(new, "variant_burden")) == (["no"], [1])


def test_a_missing_side_file_is_named(tmp_path):
    with pytest.raises(InputError, match=r"gone\.txt"):
        load(tmp_path, **pipeline("gone.txt"))
