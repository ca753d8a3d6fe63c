"""`ctibp init` takes labels and units from the files."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet
import pyreadstat
import pytest

from ctibp.data.load import load_cohort
from ctibp.settings.load import load_settings
from tests.data.test_commands import drafted

RANDOM, IDS = np.random.default_rng(3), [f"S{number:02d}" for number in range(80)]
SUBJECTS = pd.DataFrame(
    {
        "USUBJID": IDS,
        "TRT01P": np.resize(["Placebo", "Drug"], 80),
        "AGE": RANDOM.normal(60, 9, 80).round(),
        "AGEU": "YEARS",
        "WEIGHTBL": RANDOM.normal(70, 9, 80).round(1),
        "SCORE": RANDOM.normal(10, 2, 80).round(1),
    }
)
LABELS = {"AGE": "Age", "WEIGHTBL": "Baseline Weight (kg)", "SCORE": "Risk: #1, it's (central)"}
TIMES = {"PARAMCD": "OS", "PARAM": "Overall Survival (Months)", "AVAL": RANDOM.exponential(9, 80).round(1) + 1}
LABS = {"ALB": "Albumin (g/L)", "HGB": "Haemoglobin (mmol/L)"}


def write_subjects(path):
    if path.suffix == ".xpt":
        pyreadstat.write_xport(SUBJECTS, path, column_labels=LABELS)
        return
    table = pa.Table.from_pandas(SUBJECTS)
    fields = [field.with_metadata({"label": LABELS.get(field.name, "")}) for field in table.schema]
    pyarrow.parquet.write_table(table.cast(pa.schema(fields)), path)


@pytest.mark.parametrize("subjects", ["adsl.xpt", "adsl.parquet"])
def test_labels_come_from_the_files_and_from_param(subjects, tmp_path):
    write_subjects(tmp_path / subjects)
    labs = pd.concat(
        pd.DataFrame({"USUBJID": IDS, "PARAMCD": code, "PARAM": name, "AVAL": RANDOM.normal(30, 3, 80), "ABLFL": "Y"})
        for code, name in LABS.items()
    )
    times = pd.DataFrame({"USUBJID": IDS, **TIMES, "CNSR": np.resize([0, 0, 1], 80)})
    text = drafted(tmp_path, {subjects: None, "adtte.csv": times, "adlb.csv": labs})
    path = tmp_path / "pipelines" / "draft.yaml"
    path.write_text(text.replace("event: [CHOOSE]", "event: [0]").replace("censored: [CHOOSE]", "censored: [1]"))
    cohort = load_cohort(load_settings(path))[0]
    assert cohort.titles.endpoints == {"OS": "Overall Survival"}
    assert {column.name: (column.label, column.unit) for column in cohort.measurements.columns} == {
        "AGE": ("Age", "years"),
        "WEIGHTBL": ("Baseline Weight", "kg"),
        "SCORE": ("Risk: #1, it's (central)", ""),
        "adlb_ALB": ("Albumin", "g/L"),
        "adlb_HGB": ("Haemoglobin", "mmol/L"),
    }
