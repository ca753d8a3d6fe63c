import numpy as np
import pandas as pd
import pytest

from ctibp.data.types import Exclusion
from tests.data.exports import column, load, refusal, small_trial, with_cells

FRAME = small_trial()


def joined(tmp_path, other, columns, how=load, **options):
    files = {"trial.csv": FRAME, "b.csv": other}
    return how(tmp_path, files, data=["trial.csv", {"path": "b.csv", **options}], columns=columns)


def test_left_join_with_rename_and_prefix_reports_what_did_not_match(tmp_path):
    other = "SUBJID,RES1\n002,5\n001,7\n900,1\n"
    trial, audit = joined(tmp_path, other, {"t_kras": "real"}, patient="SUBJID", rename={"RES1": "kras"}, prefix="t_")
    assert column(trial, "t_kras") == [7, 5, *[None] * 38]
    assert [remark.text for remark in audit.remarks if remark.topic == "unmatched join"] == [
        "b.csv has no row for 38 patients of the first file.",
        "b.csv has 1 id that the first file lacks, left unused.",
    ]
    assert [item.path for item in audit.inputs] == ["trial.csv", "b.csv"]


@pytest.mark.parametrize(
    ("other", "message"),
    [
        ("id,x\n1,5\n2,6\n", "'1' where the first file has '001'. Ids are text: restore the leading zeros"),
        ("id,x\nA,5\nB,6\n", "b.csv shares no patient with the first file"),
        ("id,x\n001,5\n001,6\n", "b.csv, column 'id', rows 2, 3: '001' is a repeated patient"),
        ("id,x\n001,5\n,6\n", "b.csv, column 'id', row 3: no patient id"),
        ("id,x,x\n001,5,6\n", "2 columns named 'x'"),
    ],
)
def test_joins_that_cannot_be_trusted(tmp_path, other, message):
    assert message in joined(tmp_path, other, {"x": "real"}, refusal)


def test_shared_columns_agree_across_spellings_and_fill_each_others_gaps(tmp_path):
    other = FRAME.assign(age=FRAME.age.astype(float), sex=FRAME.sex.str.upper())
    files = {"trial.csv": with_cells(FRAME, "age", "NA", ""), "b.parquet": other.infer_objects().to_parquet()}
    trial, _ = load(tmp_path, files, data=list(files))
    assert column(trial, "age") == list(FRAME.age)


def test_ids_join_across_case_and_number_formats(tmp_path):
    numbered = FRAME.assign(id=range(1, 41))
    files = {"trial.csv": numbered, "b.csv": "id,x\n1.0,5\n10.0,6\n"}
    assert column(load(tmp_path, files, data=list(files), columns={"x": "real"})[0], "x")[:3] == [5, 6, None]
    files = {"trial.csv": FRAME.assign(id="P" + FRAME.id), "b.csv": "id,x\np002 ,5\n"}
    assert column(load(tmp_path, files, data=list(files), columns={"x": "real"})[0], "x")[:2] == [None, 5]


@pytest.mark.parametrize(
    ("where", "kept"),
    [
        ({"sex": "male"}, FRAME.sex == "Male"),
        ({"ecog": [0, "1.0"]}, FRAME.ecog < 2),
        ({"ecog": {"not": 0}}, FRAME.ecog > 0),
        ({"age": {"min": 45, "max": 80}, "id": {"not": "005"}}, FRAME.age.between(45, 80) & (FRAME.id != "005")),
        ({"note": ""}, FRAME.index > 0),
    ],
)
def test_where_accounts_for_every_patient(tmp_path, where, kept):
    frame = with_cells(FRAME.assign(note=""), "note", "withdrew")
    trial, audit = load(tmp_path, frame, data={"path": "trial.csv", "where": where})
    assert list(trial.patients) == list(FRAME.id[kept])
    assert [item.patient for item in audit.exclusions] == list(FRAME.id[~kept])
    assert all(item.reason.startswith("left out by `where` on") for item in audit.exclusions)


def test_where_that_matches_nothing(tmp_path):
    message = refusal(tmp_path, data={"path": "trial.csv", "where": {"sex": {"not": "Femal"}}})
    assert "no row holds 'Femal'" in message
    assert "Did you mean 'Female'" in message


LONG = {"name": "test", "value": "value", "last_by": "day"}


@pytest.mark.parametrize(
    "days", [(-10, -9, 1), ("2023-12-31", "2024-01-02T08:00", "2024-02-01"), ("31DEC2023", "02JAN2024", "01FEB2024")]
)
def test_long_takes_the_last_value_that_is_not_missing(tmp_path, days):
    rows = [("001", "ALT", 20, days[1]), ("001", "alt", 10, days[0]), ("001", "ALT", "", days[2])]
    rows += [("002", "ALT", "<5", days[2]), ("002", "ALT", 30, days[1]), ("002", "AST", 7, "")]
    labs = pd.DataFrame(rows, columns=["id", "test", "value", "day"])
    trial, _ = joined(tmp_path, labs, {"lab_*": "positive"}, long=LONG, prefix="lab_")
    assert trial.measurements.names == ["lab_ALT", "lab_AST"]
    np.testing.assert_array_equal(trial.measurements.values[:2], [[20, np.nan], [5, 7]])
    assert trial.measurements.bounds[1, 0] == -1


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("001,ALT,1,0\n001,ALT,2,0\n", "column 'value', rows 2, 3: patient '001' has different values of 'ALT'"),
        ("001,ALT,1,\n001,ALT,2,0\n", "has different values of 'ALT'"),
        ("001,ALT,1,01/02/2024\n", "column 'day', row 2: '01/02/2024' is not a number or a clear date"),
        ("001,ALT,1,0\n002,ALT,high,0\n", "b.csv, column 'value', row 3: 'high' is not a finite number"),
    ],
)
def test_long_files_that_are_ambiguous(tmp_path, rows, message):
    assert message in joined(tmp_path, "id,test,value,day\n" + rows, {"ALT": "real"}, refusal, long=LONG)


@pytest.mark.parametrize("corner", ["gene\t", "\t", ""])
def test_transposed_with_any_corner_cell(tmp_path, corner):
    text = f"{corner}002\t001\nTP53\t1\t2\nKRAS\t3\t4\n"
    trial, _ = joined(tmp_path, text, {"g_*": "real"}, transpose="gene", prefix="g_")
    assert trial.measurements.names == ["g_KRAS", "g_TP53"]
    assert trial.measurements.values[:2].tolist() == [[4, 2], [3, 1]]


def test_a_transposed_files_faults_name_its_own_rows(tmp_path):
    options = {"how": refusal, "transpose": "gene"}
    assert "b.csv, column '002', row 3: 'x'" in joined(
        tmp_path, "gene,001,002\ng1,1,2\ng2,3,x\n", {"g?": "real"}, **options
    )
    assert "2 columns named 'g1'" in joined(tmp_path, "gene,001\ng1,1\ng1,3\n", {"g1": "real"}, **options)
    assert "repeats the patient '001'" in joined(tmp_path, "gene,001,001\ng1,1,2\n", {"g?": "real"}, **options)


def test_a_patient_whom_a_joined_endpoint_file_lacks_is_excluded(tmp_path):
    files = {"trial.csv": FRAME.drop(columns=["pfs", "status"]), "b.csv": FRAME[["id", "pfs", "status"]][1:]}
    assert load(tmp_path, files, data=list(files))[1].exclusions == (Exclusion("001", "no PFS time"),)


def test_a_transposed_file_without_patients(tmp_path):
    assert "no patient ids in its header" in joined(tmp_path, "gene\ng1\n", {"g1": "real"}, refusal, transpose="gene")


def test_a_shared_date_agrees_with_its_timestamp(tmp_path):
    other = pd.DataFrame({"id": FRAME.id, "start": pd.Timestamp("2024-01-31"), "x": range(40)})
    files = {"trial.csv": FRAME.assign(start="2024-01-31"), "b.parquet": other.to_parquet()}
    assert column(load(tmp_path, files, data=list(files), columns={"x": "real"})[0], "x") == list(range(40))
