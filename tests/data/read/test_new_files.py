"""A stored run reads new patients as it read its own."""

import json

import numpy as np
import pandas as pd
import pytest

from ctibp.data.load import load_cohort
from ctibp.data.read.new_patients import load_new_patients
from ctibp.errors import InputError
from ctibp.settings.load import load_settings
from tests.data.exports import column, small_trial, write_pipeline

FRAME = small_trial()


def assigned(folder, files, new, name=None, **changes):
    settings = load_settings(write_pipeline(folder, files, **changes))
    cohort, audit = load_cohort(settings)
    for file, content in new.items():
        (folder / file).write_bytes(content.encode() if isinstance(content, str) else content)
    inferred = json.loads(json.dumps(audit.inferred))
    return load_new_patients(folder / (name or next(iter(new))), settings, cohort.measurements.columns, inferred)


@pytest.mark.parametrize("options", [{}, {"decimal": ","}])
@pytest.mark.parametrize("name", ["new.tsv", "new.yaml"])
def test_the_decimal_mark_whether_declared_or_shown(tmp_path, options, name):
    files = {"trial.csv": FRAME.infer_objects().to_csv(index=False, sep="\t", decimal=",")}
    new = {"new.tsv": "id\tafp\nx\t4.151\n", "new.yaml": "data: new.tsv"}
    assert column(assigned(tmp_path, files, new, name, data={"path": "trial.csv"} | options), "afp") == [4151]
    for other in ("id\tafp\nx\t4.151\ny\t2.5\n", "id,afp\nx,4.151\n"):
        with pytest.raises(InputError, match="decimals or thousands"):
            assigned(tmp_path, files, new | {"new.tsv": other}, name, data={"path": "trial.csv"} | options)


def test_the_encoding(tmp_path):
    files = {"trial.csv": FRAME.to_csv(index=False).replace("Female", "Жен").encode("cp1251")}
    new = assigned(
        tmp_path, files, {"n.csv": "id,sex\nx,Жен\n".encode("cp1251")}, data={"path": "trial.csv", "encoding": "cp1251"}
    )
    assert column(new, "sex") == ["Жен"]


def test_the_sheet_if_the_new_workbook_has_it(tmp_path):
    with pd.ExcelWriter(tmp_path / "a.xlsx") as book:
        FRAME[:20].to_excel(book, sheet_name="Interim")
        FRAME.to_excel(book, sheet_name="Final")
    FRAME[:3].to_excel(tmp_path / "b.xlsx")
    for name, patients in (("a.xlsx", 40), ("b.xlsx", 3)):
        assert len(assigned(tmp_path, {}, {}, name, data={"path": "a.xlsx", "sheet": "Final"}).patients) == patients


TUMOUR = {
    "data": ["trial.csv", {"path": "tumour.csv", "prefix": "tumour_"}],
    "columns": {"age": "real", "tumour_afp": "real"},
}


@pytest.mark.parametrize(
    ("new", "value"),
    [
        ({"new.csv": "id,age,afp\nx,50,3\n"}, None),
        ({"new.csv": "id,age,afp,tumour_afp\nx,50,3,4\n"}, 4),
        ({"n.yaml": "data: [a.csv, b.csv]", "a.csv": "id,age,afp\nx,50,3\n", "b.csv": "id,afp\nx,4\n"}, 4),
        ({"n.yaml": "data: [a.csv, b.csv]", "a.csv": "id,age\nx,50\n", "b.csv": "id,tumour_afp\nx,4\n"}, 4),
        ({"tumour.tsv": "id\tafp\nx\t4\n"}, 4),
    ],
)
def test_a_prefix_goes_to_its_own_files_columns_alone(tmp_path, new, value):
    files = {"trial.csv": FRAME, "tumour.csv": FRAME[["id", "afp"]]}
    assert column(assigned(tmp_path, files, new, **TUMOUR), "tumour_afp") == [value]


def test_names_that_the_run_swapped(tmp_path):
    data = {"path": "trial.csv", "rename": {"age": "afp", "afp": "age"}}
    new = assigned(tmp_path, FRAME, {"n.csv": "id,age,afp\nx,50,3\n"}, data=data)
    assert (column(new, "age"), column(new, "afp")) == ([3], [50])


def test_a_long_file_keeps_its_shape_and_its_baseline_rows(tmp_path):
    labs = pd.DataFrame({"id": FRAME.id, "test": "ALT", "value": FRAME.afp, "day": 0})
    source = {"path": "labs.csv", "where": {"day": {"max": 1}}, "long": {"name": "test", "value": "value"}}
    new = {"n.yaml": "data: [a.csv, b.csv]", "a.csv": "id\nx\n", "b.csv": "id,test,value,day\nx,ALT,5,0\nx,ALT,9,30\n"}
    files = {"trial.csv": FRAME, "labs.csv": labs}
    found = assigned(tmp_path, files, new, data=["trial.csv", source | {"prefix": "l_"}], columns={"l_*": "real"})
    assert column(found, "l_ALT") == [5]


def test_what_meant_no_in_the_trial_is_all_that_means_no(tmp_path):
    frame = FRAME.assign(kras=np.resize(["Mutant", "Germline", "Germline", "Germline", "Mutant"], 40))
    new = assigned(tmp_path, frame, {"n.csv": "id,kras\nx,G12D\n"}, columns={"ras": {"any_of": "kras", "is": "Mutant"}})
    assert (column(new, "ras"), new.unseen) == ([None], {"ras": ("G12D",)})


def test_a_lone_patients_code_for_a_missing_value(tmp_path):
    with pytest.raises(InputError, match="looks like a code for a missing value"):
        assigned(tmp_path, FRAME, {"n.csv": "id,age\nx,-999\n"})
