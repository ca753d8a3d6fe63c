"""What `init` makes of the usual omics files."""

import numpy as np
import pandas as pd
import pytest

from ctibp.data.draft.write import draft
from ctibp.data.load import load_cohort
from ctibp.data.read.new_patients import load_new_patients
from ctibp.errors import InputError
from ctibp.settings.load import load_settings
from tests.data.omics.sequencing import sequenced

TRIAL = sequenced(patients=60)
CLINICAL, COUNTS, IDS = TRIAL.clinical, TRIAL.counts, list(TRIAL.clinical["id"])
SYMBOLS = [f"SYM{number}" for number in range(len(COUNTS))]
ENSEMBL = [f"ENSG{number:011d}.3" for number in range(len(COUNTS))]
GMT = "T_CELLS\tna\t" + "\t".join(SYMBOLS[:20]) + "\n"


def tsv(*columns, **named):
    parts = [pd.DataFrame(named), *(part.reset_index(drop=True) for part in columns)]
    return pd.concat(parts, axis=1).to_csv(sep="\t", index=False)


def drafted(folder, files):
    files = {"clinical.csv": CLINICAL.to_csv(index=False)} | files
    for name, text in files.items():
        (folder / name).write_text(text)
    text = draft([folder / name for name in reversed(files)], folder / "pipelines")
    return text.replace("event: [CHOOSE]", "event: [1]").replace("censored: [CHOOSE]", "censored: [0]")


def loaded(folder, text):
    (folder / "pipelines").mkdir(exist_ok=True)
    (folder / "pipelines/draft.yaml").write_text(text)
    return load_cohort(load_settings(folder / "pipelines/draft.yaml"))[0]


BAMS = COUNTS.rename(columns=lambda patient: f"/data/run_{patient[-1]}/{patient}.sorted.bam")
FORMS = {
    "featureCounts": {
        "counts.txt": '# Program:featureCounts v2.0.6; Command:"featureCounts" "-a"\n'
        + tsv(BAMS, Geneid=SYMBOLS, Chr="chr1;chr1", Start="1;5", End="3;9", Strand="+;+", Length=900)
    },
    "salmon": {"salmon.tsv": tsv(COUNTS + 0.375 * (COUNTS % 2), gene_id=ENSEMBL, gene_name=SYMBOLS)},
    "gct": {"reads.gct": "#1.2\n300\t60\n" + tsv(COUNTS, Name=ENSEMBL, Description=SYMBOLS)},
    "chip": {
        "counts.tsv": tsv(COUNTS, probe=COUNTS.index),
        "genes.chip": tsv(**{"Probe Set ID": COUNTS.index, "Gene Symbol": SYMBOLS}),
    },
}


@pytest.mark.parametrize("form", FORMS)
def test_counts_are_normalised_adjusted_and_given_their_sets(tmp_path, form):
    cohort = loaded(tmp_path, drafted(tmp_path, FORMS[form] | {"sets.gmt": GMT}))
    (block,), (sets,) = cohort.omics.blocks, cohort.omics.gene_sets
    assert (block.recipe.scale, block.recipe.factors, block.values.shape) == ("reads", ["batch"], (60, 300))
    assert np.corrcoef(block.log_sizes, np.log(TRIAL.depth))[0, 1] > 0.98
    assert len(sets.members["T_CELLS"]) == 20


def test_a_new_table_of_counts_has_no_patient_called_length(tmp_path):
    table = {"counts.txt": tsv(COUNTS, Geneid=SYMBOLS, Chr="chr1;chr1", Strand="+;+", Length=900)}
    cohort = loaded(tmp_path, drafted(tmp_path, table))
    settings = load_settings(tmp_path / "pipelines/draft.yaml")
    new = load_new_patients(tmp_path / "counts.txt", settings, cohort.measurements.columns, {}, cohort.omics)
    assert list(new.patients) == IDS


def test_a_name_alone_makes_no_batch(tmp_path):
    idle = np.random.default_rng(0).integers(0, 3, 60)
    clinical = CLINICAL.assign(protein_batch=idle, drug_batch=CLINICAL["batch"]).rename(columns={"batch": "SeqBatch"})
    text = drafted(tmp_path, FORMS["gct"] | {"clinical.csv": clinical.to_csv(index=False)})
    assert "adjust_for: SeqBatch," in text
    assert "not adjusted for protein_batch" in text


def test_a_batch_that_follows_the_arm_awaits_a_choice(tmp_path):
    trial = sequenced(patients=60, batch_follows_arm=True)
    text = drafted(tmp_path, {"clinical.csv": trial.clinical.to_csv(index=False), "reads.csv": trial.counts.to_csv()})
    assert "adjust_for: CHOOSE" in text
    assert "batch, which is confounded with the arm" in text


def test_a_geo_series_is_joined_by_the_accessions_in_the_clinical_file(tmp_path):
    accessions = [f"GSM{7000 + number}" for number in range(60)]
    logs = np.log2(1 + COUNTS).round(3).set_axis(accessions, axis=1)
    table = tsv(logs, ID_REF=[f"{1000 + number}_at" for number in range(300)])
    files = {
        "clinical.csv": CLINICAL.assign(geo=accessions).to_csv(index=False),
        "GSE1_series_matrix.txt": f'!Series_title\t"x"\n!series_matrix_table_begin\n{table}!series_matrix_table_end\n',
    }
    (block,) = loaded(tmp_path, drafted(tmp_path, files)).omics.blocks
    assert block.recipe.scale != "reads"
    assert np.array_equal(block.values, logs.T)


def test_several_samples_in_a_header_await_a_choice(tmp_path):
    both = pd.concat([COUNTS.add_suffix("_Pre_A1"), (COUNTS + 1).add_suffix("_On_B2")], axis=1)
    text = drafted(tmp_path, {"counts.tsv": tsv(both, gene=SYMBOLS)})
    assert "samples: CHOOSE" in text
    assert "'{patient}_Pre_*', '{patient}_On_*'" in text
    (block,) = loaded(tmp_path, text.replace("samples: CHOOSE", 'samples: "{patient}_Pre_*"')).omics.blocks
    assert block.values.sum() == COUNTS.to_numpy().sum()


def test_a_cbioportal_study(tmp_path):
    samples = [f"S-{number}" for number in range(61)]
    variants = {"Hugo_Symbol": ["TP53"] * 12 + ["KRAS"] * 6, "Tumor_Sample_Barcode": samples[:18]}
    files = {
        "data_clinical_sample.txt": "#Patient\tSample\tType\n#STRING\tSTRING\tSTRING\n"
        + tsv(PATIENT_ID=[*IDS, IDS[0]], SAMPLE_ID=samples, SAMPLE_TYPE=["Primary"] * 60 + ["Metastasis"]),
        "data_mutations.txt": tsv(**variants, Variant_Classification="Missense_Mutation"),
        "cases_sequenced.txt": "stable_id: x_sequenced\ncase_list_ids: " + "\t".join(samples[:50]),
        "data_mrna.txt": tsv(
            COUNTS.set_axis(samples[:60], axis=1), Hugo_Symbol=["A1BG", *SYMBOLS[1:]], Entrez_Gene_Id=range(300)
        ),
    }
    text = drafted(tmp_path, files)
    cohort = loaded(tmp_path, text.replace("SAMPLE_TYPE: CHOOSE", "SAMPLE_TYPE: Primary"))
    tp53 = cohort.measurements.values[:, cohort.measurements.names.index("data_mutations_TP53")]
    assert [(tp53 == 1).sum(), (tp53 == 0).sum(), np.isnan(tp53).sum()] == [12, 38, 10]
    assert [(block.recipe.name, block.recipe.scale) for block in cohort.omics.blocks] == [("data_mrna_*", "reads")]


def test_a_variant_list_awaits_who_was_sequenced(tmp_path):
    text = drafted(tmp_path, {"ngs.tsv": tsv(id=IDS[:20], gene=["TP53", "KRAS"] * 10, alteration="p.G12D")})
    with pytest.raises(InputError, match=r"sequenced.*CHOOSE"):
        loaded(tmp_path, text)
    names = loaded(tmp_path, text.replace("sequenced: CHOOSE", "sequenced: all")).measurements.names
    assert {"ngs_KRAS", "ngs_TP53", "variant_burden"} < set(names)


def test_olink_is_adjusted_for_its_own_plates_and_shown_by_its_assays(tmp_path):
    rows = pd.merge(
        pd.DataFrame({"SampleID": [*IDS, "CONTROL_1"], "PlateID": np.resize(["p1", "p1", "p2"], 61)[::-1]}),
        pd.DataFrame({"OlinkID": [f"OID{number:05d}" for number in range(60)], "Assay": SYMBOLS[:60]}),
        how="cross",
    )
    rows["NPX"] = np.random.default_rng(0).normal(2.0 * (rows["PlateID"] == "p1")).round(3)
    cohort = loaded(tmp_path, drafted(tmp_path, {"npx.csv": rows.to_csv(sep=";", index=False)}))
    (block,) = cohort.omics.blocks
    assert (block.recipe.factors, block.recipe.columns[0].title) == (["PlateID"], "SYM0")
    assert "NPX" not in cohort.measurements.names


def test_olinks_controls_are_left_out_and_its_visits_await_a_choice(tmp_path):
    samples = pd.DataFrame({"Subject": [*IDS, "PC1"], "SampleType": ["SAMPLE"] * 60 + ["PLATE_CONTROL"]})
    assays = pd.DataFrame({"OlinkID": [f"OID{n:05d}" for n in range(61)], "AssayType": ["assay"] * 60 + ["ext_ctrl"]})
    rows = samples.merge(assays, how="cross").merge(pd.DataFrame({"Time": ["Week.6", "Baseline"]}), how="cross")
    rows["NPX"] = np.random.default_rng(0).normal(9.0 * (rows["Time"] == "Week.6")).round(3)
    text = drafted(tmp_path, {"npx.csv": rows.to_csv(index=False)})
    cells = loaded(tmp_path, text.replace("Time: CHOOSE", "Time: Baseline")).measurements
    assert cells.names == ["age", *assays["OlinkID"][:60]]
    assert abs(cells.values[:, 1:].mean()) < 0.1


def test_age_among_genes_without_a_prefix_is_not_normalised(tmp_path):
    counts = COUNTS.T.set_axis(
        ["".join(chr(97 + int(digit)) for digit in f"{n:03d}") + "x" for n in range(300)], axis=1
    )
    cohort = loaded(tmp_path, drafted(tmp_path, {"clinical.csv": CLINICAL.join(counts, on="id").to_csv(index=False)}))
    assert (cohort.measurements.values[:, cohort.measurements.names.index("age")] == CLINICAL["age"]).all()
    assert cohort.omics.blocks[0].values.shape == (60, 300)
