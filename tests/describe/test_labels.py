import numpy as np
import pandas as pd
import pytest

from ctibp.data.load import load_cohort
from ctibp.describe.labels import Labels
from ctibp.errors import InputError
from ctibp.settings.load import load_settings

PIPELINE = """
data: trial.csv
patient: id
arm: {column: rx, control: 0, treated: [1, 2], labels: {0: Placebo, 1: Low dose}}
endpoint: {name: OS, label: overall survival, time: time, status: died, event: 1, censored: 0}
columns:
  age: {type: real, label: Age, unit: years}
  hx: {type: categorical, label: Heart disease, level_labels: {0.0: absent, 1: present}}
  ecog: {type: ordinal, level_labels: {0: ECOG 0, 1: ECOG 1, 2: ECOG 2, 4: bedridden}}
  "gene_*": {type: real, label: Expression}
"""


def load(folder, pipeline=PIPELINE):
    rng = np.random.default_rng(0)
    whole = {"rx": 3, "died": 2, "hx": 2, "ecog": 3}
    table = {name: rng.integers(levels, size=60) for name, levels in whole.items()}
    table |= {name: rng.random(60) for name in ("time", "age", "gene_a", "gene_b")}
    pd.DataFrame(table).to_csv(folder / "trial.csv", index_label="id")
    (folder / "trial.yaml").write_text(pipeline)
    return load_cohort(load_settings(folder / "trial.yaml"))[0]


def test_readers_get_labels_and_tables_keep_names(tmp_path):
    cohort = load(tmp_path)
    labels = Labels(cohort)
    assert (cohort.arm_names, cohort.measurements.columns[1].levels) == (("0", "1 + 2"), ("0", "1"))
    assert labels.arms(cohort.questions[0]) == ("Placebo", "Low dose or 2")
    assert (labels.trial, labels.question(cohort.questions[0])) == ("trial.csv", "overall survival")
    assert labels.condition("hx", "1") == "Heart disease: present"
    assert labels.condition("age", "70.5 or below") == "Age: 70.5 years or below"
    assert labels.condition("ecog", "1 or above") == "ecog: ECOG 1 or above"
    assert labels.column("gene_b") == "Expression (gene_b)"


def test_a_bare_code_says_which_arm_it_is(tmp_path):
    cohort = load(tmp_path, PIPELINE.replace(", labels: {0: Placebo, 1: Low dose}", ""))
    assert Labels(cohort).arms(cohort.questions[0]) == ("control (0)", "treatment (1 or 2)")


@pytest.mark.parametrize(
    ("right", "wrong", "message"),
    [
        ("1: Low dose", "3: Low dose", "'3', which is no listed arm"),
        ("1: Low dose", "1: Placebo, 2: Placebo", "two arms have the same label"),
        ("0.0: absent, 1: present", "1: absent, 2: present", "has '2', but its levels are '0', '1'"),
        ("1: present", "1: absent", "two levels have the same label"),
        ("unit: years", "level_labels: {1: old}", "only ordinal and categorical"),
    ],
)
def test_labels_that_would_mislead_are_refused(right, wrong, message, tmp_path):
    with pytest.raises(InputError, match=message):
        load(tmp_path, PIPELINE.replace(right, wrong))
