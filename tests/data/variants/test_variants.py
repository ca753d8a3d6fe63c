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


def listing(columns, ids):
    rows = pd.DataFrame({"Tumor_Sample_Barcode": ids, "Hugo_Symbol": "TP53"} | columns)
    return {"v.maf": rows.to_csv(sep="\t", index=False)}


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
    ("sequenced", "listed", "wild_type"),
    [
        ("all", "", 30),
        ("listed", "", 1),
        ("list.txt", "\n".join(IDS[:25]), 15),
        ("list.txt", "id\r\n" + "\r\n".join(IDS[:25]), 15),
        ("list.txt", "stable_id: x_sequenced\ncase_list_ids: " + "\t".join(IDS[:25]), 15),
        ({"path": "list.txt", "where": {"wes": "Y"}}, pd.DataFrame({"id": IDS, "wes": ["Y"] * 25 + ["N"] * 15}), 15),
    ],
)
def test_only_the_sequenced_are_wild_type(tmp_path, sequenced, listed, wild_type):
    trial = load(tmp_path, **pipeline(sequenced, {"list.txt": listed}))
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
        ("mutationType", "Missense_Mutation", "Silent"),
        ("Annotation", "frameshift_variant", "intron_variant"),
        ("HGVSp_Short", "p.R175H", "p.R175R"),
        ("result", "Detected", "Not detected"),
        ("PFSTRESC", "MUTANT", "NEGATIVE"),
        ("Mutation detected", "Y", "N"),
        ("Test result", "KRAS mutation detected", "KRAS mutation not detected"),
        ("Variant effect", "Dominant negative", "Wild-type (no mutation)"),
        ("mutated", "1", "0"),
        ("mutated", "1.0", "0.0"),
        ("Alteration", "G12D", "No mutation detected"),
        ("Mutation_Status", "", "Wildtype"),
    ],
)
def test_a_silent_or_wild_type_row_makes_no_carrier(tmp_path, name, variant, harmless):
    trial = load(tmp_path, **pipeline("listed", listing({name: [variant] * 5 + [harmless] * 7}, IDS[:12])))
    assert column(trial, "mut_TP53") == ["yes"] * 5 + ["no"] * 7 + [None] * 28
    assert column(trial, "variant_burden")[:12] == [1] * 5 + [0] * 7


def test_a_carrier_whose_id_lost_its_zeros_does_not_become_wild_type(tmp_path):
    files = {"v.maf": maf().replace("\n003", "\n3"), "list.txt": "\n".join(IDS)}
    assert "restore the leading zeros" in refusal(tmp_path, **pipeline("list.txt", files))


def test_a_carrier_whose_id_has_a_suffix_does_not_become_wild_type(tmp_path):
    files = {"v.maf": maf().replace("\n003", "\n003-T")}
    assert "'003-T', which looks like a sample" in refusal(tmp_path, **pipeline("all", files))


@pytest.mark.parametrize("sample", ["003T", "T-003", "bam/003.bam"])
@pytest.mark.parametrize("sequenced", ["all", "list.txt"])
def test_nor_does_one_whose_id_is_part_of_a_samples_name(tmp_path, sequenced, sample):
    files = {"v.maf": maf().replace("\n003", f"\n{sample}"), "list.txt": "\n".join(IDS)}
    assert f"'{sample}', which looks like a sample of '003'" in refusal(tmp_path, **pipeline(sequenced, files))


def test_a_patient_whose_only_sample_is_not_chosen_is_not_wild_type(tmp_path):
    by_name = {"v.maf": maf("_Pre").replace("003_Pre", "003_On")}
    by_visit = listing({"visit": ["Screening"] * 2 + ["Week 6"] + ["Screening"] * 7}, IDS[:10])
    for files, choice in ((by_name, {"samples": "{patient}_Pre"}), (by_visit, {"where": {"visit": "Screening"}})):
        trial = load(tmp_path, **pipeline("all", files, **choice))
        assert column(trial, "mut_TP53") == ["yes"] * 2 + [None] + ["yes"] * 7 + ["no"] * 30
        assert column(trial, "variant_burden")[2] is None


def test_a_list_of_the_sequenced_outranks_another_samples_rows(tmp_path):
    files = {"v.maf": maf("_Pre").replace("003_Pre", "003_On"), "list.txt": "\n".join(f"{each}_Pre" for each in IDS)}
    assert column(load(tmp_path, **pipeline("list.txt", files, samples="{patient}_Pre")), "mut_TP53")[2] == "no"


def test_a_table_of_other_samples_makes_nobody_wild_type(tmp_path):
    files = {"samples.csv": pd.DataFrame({"sample": [f"S{number}" for number in range(40)], "id": IDS})}
    assert "the same ids" in refusal(tmp_path, **pipeline("all", files, samples="samples.csv"))


def test_a_patients_samples_are_not_pooled_unasked(tmp_path):
    files = listing({"Timepoint": ["Baseline"] * 5 + ["Relapse"] * 2}, [*IDS[:6], IDS[0]])
    assert "several samples ('Baseline', 'Relapse')" in refusal(tmp_path, **pipeline("all", files))
    pooled = pipeline("all", files, variants={"sequenced": "all", "pool": "Timepoint"})
    assert column(load(tmp_path, **pooled), "mut_TP53").count("yes") == 6


def test_a_condition_on_the_variant_leaves_its_patient_sequenced(tmp_path):
    files = listing({"VAF": [0.3] * 5 + [0.01] * 2}, IDS[:7])
    trial = load(tmp_path, **pipeline("listed", files, where={"VAF": {"min": 0.05}}))
    assert column(trial, "mut_TP53") == ["yes"] * 5 + ["no"] * 2 + [None] * 33


@pytest.mark.parametrize(
    "columns",
    [
        {"Chr": 17, "Start": [10, 10, 10, 20], "Hugo_Symbol": ["TP53", "TP53", "WRAP53", "TP53"]},
        {"Uploaded_variation": ["a", "a", "a", "b"]},
        {"Feature": ["T1", "T2", "T3", "T1"], "HGVSp": ["p.R175H", "p.R136H", "p.R43H", "p.R273C"]},
        {"Protein change": ["R175H", "R175H", "R175H", "R273C"]},
    ],
)
def test_a_variant_counts_once_however_often_it_is_listed(tmp_path, columns):
    named = {"mut_TP53": "categorical", "variant_burden": "count"}
    trial = load(tmp_path, **pipeline("all", listing(columns, IDS[:1] * 4), named))
    assert column(trial, "variant_burden")[:2] == [2, 0]


def test_a_variant_in_two_genes_is_in_each(tmp_path):
    trial = load(tmp_path, **pipeline("all", listing({"Hugo_Symbol": "TP53;WRAP53"}, IDS[:5])))
    assert [column(trial, name)[0] for name in ("mut_TP53", "mut_WRAP53", "variant_burden")] == ["yes", "yes", 1]


def test_annovars_two_classes_are_read_together(tmp_path):
    classes = {
        "Func.ensGene": ["exonic"] * 4 + ["splicing", "exonic", "intronic", "UTR3", "ncRNA_exonic"],
        "ExonicFunc.ensGene": ["stopgain"] * 4 + [".", "synonymous SNV", ".", ".", "."],
    }
    trial = load(tmp_path, **pipeline("listed", listing(classes, IDS[:9])))
    assert column(trial, "mut_TP53")[:9] == ["yes"] * 5 + ["no"] * 4


def test_a_test_without_a_result_is_neither_carrier_nor_wild_type(tmp_path):
    rows = {"Hugo_Symbol": ["TP53"] * 7 + ["KRAS", ""], "Result": ["Positive"] * 5 + ["WT", "Failed", "WT", "QNS"]}
    files = listing(rows, [*IDS[:7], IDS[6], IDS[7]])
    for where in ({}, {"Result": {"not": "Failed"}}, {"Result": "Positive"}):
        trial = load(tmp_path, **pipeline("listed", files, where=where))
        assert column(trial, "mut_TP53")[:8] == ["yes"] * 5 + ["no", None, None]
        assert column(trial, "variant_burden")[:8] == [1] * 5 + [0, 0, None]


def test_negative_under_an_unknown_heading_needs_a_choice(tmp_path):
    files = listing({"ER": ["Positive"] * 5 + ["Negative"] * 2}, IDS[:7])
    assert "give `variants` the `result: ER`" in refusal(tmp_path, **pipeline("all", files))
    for result, carriers in (("ER", 5), ([], 7)):
        trial = load(tmp_path, **pipeline("all", files, variants={"sequenced": "all", "result": result}))
        assert column(trial, "mut_TP53").count("yes") == carriers


@pytest.mark.parametrize("result", ["Mutation negative", "TP53 WT", "Not amplified", "No fusion", "QC fail", "./."])
def test_a_denial_in_other_words_makes_no_carrier(tmp_path, result):
    files = listing({"Result": ["Positive"] * 5 + [result] * 2}, IDS[:7])
    assert f"'{result}' does not look like a variant" in refusal(tmp_path, **pipeline("listed", files))
    remedies = {
        "no": pipeline("listed", files, where={"Result": {"not": result}}),
        None: pipeline("listed", files) | {"missing": [result]},
        "yes": pipeline("listed", files, where={"Result": ["Positive", result]}),
    }
    for expected, options in remedies.items():
        assert column(load(tmp_path, **options), "mut_TP53")[:7] == ["yes"] * 5 + [expected] * 2


@pytest.mark.parametrize(("name", "text"), [("Variant_zygosity", "LOH"), ("Variant in germline", "Not detected")])
def test_a_remark_on_a_variant_makes_no_wild_type(tmp_path, name, text):
    files = listing({"Result": ["Detected"] * 5 + ["Not detected"], name: text}, IDS[:6])
    assert "something else, `result: [Result]`" in refusal(tmp_path, **pipeline("listed", files))
    trial = load(tmp_path, **pipeline("listed", files, variants={"sequenced": "listed", "result": "Result"}))
    assert column(trial, "mut_TP53")[:6] == ["yes"] * 5 + ["no"]


def test_a_status_that_is_said_to_be_no_result_and_a_lost_protein_leave_carriers(tmp_path):
    files = listing({"Status": "Negative", "HGVSp": "p.0"}, IDS[:5])
    trial = load(tmp_path, **pipeline("all", files, variants={"sequenced": "all", "result": []}))
    assert column(trial, "mut_TP53").count("yes") == 5


def test_samples_that_map_to_one_patient_can_be_pooled(tmp_path):
    files = listing({}, [*(f"{each}_A" for each in IDS[:5]), f"{IDS[0]}_B"])
    pooled = {"sequenced": "listed", "pool": "Tumor_Sample_Barcode"}
    trial = load(tmp_path, **pipeline("listed", files, samples="{patient}_?", variants=pooled))
    assert column(trial, "variant_burden")[:6] == [2, 1, 1, 1, 1, None]


def test_a_number_in_the_name_of_a_later_sample_is_not_its_patient(tmp_path):
    files = listing({}, [*(f"{number}_Pre" for number in range(20, 25)), "5_C1D15"])
    files["trial.csv"] = small_trial().assign(id=range(1, 41))
    trial = load(tmp_path, **pipeline("all", files, samples="{patient}_Pre"))
    found = dict(zip(trial.patients, column(trial, "mut_TP53"), strict=True))
    assert (found["5"], found["15"]) == (None, "no")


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


def test_a_new_patient_need_not_have_each_class_that_counted(tmp_path):
    counted = {"Variant_Classification": ["Missense_Mutation", "Nonsense_Mutation"]}
    settings = load_settings(write_pipeline(tmp_path, **pipeline("listed", where=counted)))
    cohort, audit = load_cohort(settings)
    (path := tmp_path / "new/v.maf").parent.mkdir()
    for kind, expected in (("Nonsense_Mutation", "yes"), ("Silent", "no")):
        path.write_text(listing({"Variant_Classification": kind}, ["N1"])["v.maf"])
        new = load_new_patients(path, settings, cohort.measurements.columns, audit.inferred)
        assert column(new, "mut_TP53") == [expected]


def test_a_new_patient_without_a_row_is_not_in_the_trials_table_of_samples(tmp_path):
    files = {"samples.csv": pd.DataFrame({"sample": IDS, "id": IDS})}
    settings = load_settings(write_pipeline(tmp_path, **pipeline("all", files, samples="samples.csv")))
    cohort, audit = load_cohort(settings)
    (tmp_path / "new.yaml").write_text("data: [trial.csv, v.maf]")
    new = load_new_patients(tmp_path / "new.yaml", settings, cohort.measurements.columns, audit.inferred)
    assert column(new, "mut_TP53") == ["yes"] * 10 + ["no"] + [None] * 29


def test_a_missing_side_file_is_named(tmp_path):
    with pytest.raises(InputError, match=r"gone\.txt"):
        load(tmp_path, **pipeline("gone.txt"))
