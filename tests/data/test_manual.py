"""The manual's pipeline files load, on files with the names and columns that they mention."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pyreadstat
import pytest
import yaml

from ctibp.data.load import load_cohort
from ctibp.settings.load import load_settings
from tests.data.exports import write_pipeline
from tests.data.omics.sequencing import sequenced

DOCS = Path(__file__).parents[2] / "docs"
TRIAL = sequenced(patients=60, genes=80)
IDS, RANDOM = TRIAL.clinical["id"], np.random.default_rng(0)
# By page, a column that each example gives, in order.
GIVES = {
    "input.md": ["age"],
    "omics.md": ["rna_set_MODULE", "mut_TP53"],
    "pipeline-file.md": ["trough", "hx", "lab_ALB"],
}


def among(*values):
    return RANDOM.choice(values, len(IDS))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder, clinical = tmp_path_factory.mktemp("manual"), TRIAL.clinical
    clinical.to_csv(folder / "clinical.csv", index=False)
    times = pd.DataFrame({"id": IDS, "AVAL": clinical["pfs"], "CNSR": 1 - clinical["status"]})
    transported = {
        "adsl": clinical.assign(ITTFL="Y"),
        "adtte": pd.concat([times.assign(PARAMCD="PFS"), times.assign(PARAMCD="OS")]),
        "adrs": pd.DataFrame({"id": IDS, "PARAMCD": "BOR", "AVALC": among("CR", "PR", "SD", "PD")}),
    }
    for name, table in transported.items():
        pyreadstat.write_xport(table, folder / f"{name}.xpt")
    pd.DataFrame({"SUBJID": IDS, "RES1": among("WT", "G12D")}).to_excel(folder / "assays.xlsx", sheet_name="Tumour")
    pd.DataFrame({"id": IDS, "PARAMCD": "ALB", "AVAL": among(38, 41, 44), "ADY": -2}).to_csv(folder / "adlb.csv")
    TRIAL.counts.to_csv(folder / "counts.tsv", sep="\t", index_label="gene_id")
    np.log1p(TRIAL.counts).to_csv(folder / "expression.tsv", sep="\t", index_label="gene_id")
    (folder / "hallmark.gmt").write_text(TRIAL.gmt)
    pd.DataFrame({"id": TRIAL.counts.index, "symbol": "S" + TRIAL.counts.index}).to_csv(
        folder / "genes.csv", index=False
    )
    pd.DataFrame({"Hugo_Symbol": "TP53", "Tumor_Sample_Barcode": IDS[:9]}).to_csv(folder / "variants.maf", sep="\t")
    (folder / "sequenced.txt").write_text("\n".join(IDS[:50]))
    return folder


def one_file():
    table = TRIAL.clinical.assign(rx=among(0, 1, 2), region=among("EU", "US"), sex=among("F", "M"))
    table = table.assign(patient_id=IDS, dtime=table["pfs"], progressed=table["status"], died=table["status"])
    return table.assign(**{name: among(0, 1) for name in ("afp", "lesions", "ecog", "gene_1", "trough", "hx")})


@pytest.mark.parametrize(("page", "order"), [(page, order) for page in GIVES for order in range(len(GIVES[page]))])
def test_an_example_loads(folder, page, order):
    examples = re.findall(r"```yaml\n(.*?)```", (DOCS / page).read_text(), re.DOTALL)
    assert len(examples) == len(GIVES[page])
    example, column = yaml.load(examples[order], yaml.BaseLoader), GIVES[page][order]
    rest = {"columns": {column: "real"}} | ({"endpoint": None} if "endpoints" in example else {})
    cohort, _ = load_cohort(load_settings(write_pipeline(folder, one_file(), **rest | example)))
    assert len(cohort.patients) == 60
    assert column in cohort.measurements.names
