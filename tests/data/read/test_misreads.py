"""Input that could pass for something else is read rightly or refused."""

import io
import zipfile

import numpy as np
import pandas as pd
import pyreadstat
import pytest

from ctibp.errors import InputError
from ctibp.settings.load import load_settings
from tests.data.exports import PIPELINE, column, load, refusal, small_trial, with_cells, write_pipeline

FRAME = small_trial()
TYPED = FRAME.infer_objects()
CLEAN = FRAME.to_csv(index=False)


@pytest.mark.parametrize(
    ("name", "kind", "codes"),
    [
        ("age", "real", [-999]),
        ("age", "real", [999]),
        ("age", "real", [-9, -9]),
        ("age", "count", [999, 998, 999]),
        ("afp", "real", [-99.9]),
        ("afp", "positive", [9999.9, 9999.9]),
        ("ecog", "ordinal", [9, 9]),
        ("ecog", "ordinal", [99]),
    ],
)
def test_undeclared_codes_for_a_missing_value(tmp_path, name, kind, codes):
    frame, columns = with_cells(FRAME, name, *codes), {name: kind}
    assert "looks like a code for a missing value. List it under `missing:`" in refusal(
        tmp_path, frame, columns=columns
    )
    assert column(load(tmp_path, frame, columns=columns, missing=codes)[0], name)[0] is None
    trial, _ = load(tmp_path, frame, columns={name: {"type": kind, "not_missing": codes}})
    assert float(column(trial, name)[0]) == codes[0]


@pytest.mark.parametrize(("name", "values"), [("age", [99, 99]), ("lesions", [9, 9]), ("afp", [99, 250])])
def test_true_values_that_equal_such_a_code(tmp_path, name, values):
    assert column(load(tmp_path, with_cells(FRAME, name, *values))[0], name)[:2] == values


def any_of(folder, values, how=load, **options):
    frame = FRAME.assign(kras=np.resize(values, 40), nras="WT")
    return how(folder, frame, columns={"ras": {"any_of": ["kras", "nras"], "is": "Mutant"} | options})


@pytest.mark.parametrize("values", [["WT", "Mutated"], ["Not done"], ["WT", "G12D"], ["Mutantt"], ["WT", "9"]])
def test_any_of_refuses_what_may_not_mean_no(tmp_path, values):
    assert f"'{values[-1]}' could mean yes, no or unknown" in any_of(tmp_path, ["Mutant", *values], refusal)


def test_any_of_shows_or_is_told_what_means_no(tmp_path):
    assert (
        any_of(tmp_path, ["Mutant", "Germline", "Germline"])[1].remarks[0].text
        == "In ras, 'Germline', 'WT' counted as no."
    )
    trial, _ = any_of(
        tmp_path, ["Mutant", "Silent", "Not done", "WT", "WT"], missing="Not done", **{"not": ["WT", "Silent"]}
    )
    assert column(trial, "ras")[:4] == ["yes", "no", None, "no"]


def long_labs(folder, qualifier, kinds, how=load, columns="ALB*", **options):
    rows = [("001", "ALB", 48, -2, kinds[0]), ("002", "ALB", 4, -2, kinds[1]), ("001", "CRP", 1, 0, kinds[0])]
    labs = pd.DataFrame(rows, columns=["id", "PARAMCD", "AVAL", "ADY", qualifier])
    source = {"path": "b.csv", "long": {"name": "PARAMCD", "value": "AVAL", "last_by": "ADY"} | options}
    return how(folder, {"trial.csv": FRAME, "b.csv": labs}, data=["trial.csv", source], columns={columns: "real"})


@pytest.mark.parametrize("qualifier", ["AVALU", "LBSTRESU", "Unit", "LBSPEC", "specimen", "TREVAL", "BASETYPE"])
def test_a_long_name_that_mixes_measurements_is_refused_or_split(tmp_path, qualifier):
    assert "the rows of 'ALB' mix 'a', 'b'" in long_labs(tmp_path, qualifier, "ab", refusal)
    assert column(long_labs(tmp_path, qualifier, "ab", columns="CRP")[0], "CRP")[0] == 1
    split = long_labs(tmp_path, qualifier, "ab", name=["PARAMCD", qualifier])[0]
    assert (column(split, "ALB_a")[:2], column(split, "ALB_b")[:2]) == ([48, None], [None, 4])
    assert column(long_labs(tmp_path, qualifier, "ab", pool=qualifier)[0], "ALB")[:2] == [48, 4]


@pytest.mark.parametrize(
    ("qualifier", "kinds"), [("LBORRESU", "ab"), ("AVALU", ["g/L", "G/l"]), ("AVALU", ["g/L", ""])]
)
def test_differences_that_do_not_concern_the_value(tmp_path, qualifier, kinds):
    assert column(long_labs(tmp_path, qualifier, kinds)[0], "ALB")[:2] == [48, 4]


def test_results_that_only_the_text_column_holds(tmp_path):
    files = {"trial.csv": FRAME, "b.csv": "id,PARAMCD,AVAL,AVALC\n001,CRP,,<5\n002,CRP,7,7.0\n001,KRAS,,WILD\n"}

    def read(how, value):
        source = {"path": "b.csv", "long": {"name": "PARAMCD", "value": value}}
        return how(tmp_path, files, data=["trial.csv", source], columns={"CRP": "real", "KRAS": "categorical"})

    assert "`value: [AVAL, AVALC]`" in read(refusal, "AVAL")
    trial, _ = read(load, ["AVAL", "AVALC"])
    assert (column(trial, "CRP")[:2], trial.measurements.bounds[0, 0], column(trial, "KRAS")[0]) == ([5, 7], -1, "WILD")


def test_a_line_that_starts_with_a_hash_never_loses_a_patient_in_silence(tmp_path):
    assert "could be a patient or a row that was commented out" in refusal(tmp_path, with_cells(FRAME, "id", "#001"))
    assert "row 42: 8 cells where" in refusal(tmp_path, {"trial.csv": CLEAN + "#041,Drug,1,1,50,2,1,Male\n"})
    assert len(load(tmp_path, FRAME.assign(id="#" + FRAME.id))[0].patients) == 40
    remarks = load(tmp_path, {"trial.csv": CLEAN + "#041,Drug\n"})[1].remarks
    assert remarks[0].text == "trial.csv, row 42: skipped as a comment."


def test_ids_that_differ_in_case_are_one_patient(tmp_path):
    assert "'P1', 'p1' is a repeated patient" in refusal(tmp_path, with_cells(FRAME, "id", "P1", "p1"))


@pytest.mark.parametrize("name", ["age", "sex"])
def test_a_spreadsheets_errors_are_not_missing_values(tmp_path, name):
    with_cells(FRAME, name, "#REF!", "#N/A").to_excel(tmp_path / "a.xlsx", index=False)
    assert f"column '{name}', row 2: '#REF!'" in refusal(tmp_path, data="a.xlsx")
    assert column(load(tmp_path, data="a.xlsx", missing="#REF!")[0], name)[:2] == [None, None]


def test_parquet_floats_of_four_bytes_and_ids_in_a_range_index(tmp_path):
    frame = with_cells(FRAME, "afp", -99.9).infer_objects().astype({"afp": "float32"}).drop(columns="id")
    files = {"a.parquet": frame.set_index(pd.RangeIndex(100, 140, name="id")).to_parquet()}
    trial, _ = load(tmp_path, files, data="a.parquet", missing=-99.9)
    assert trial.patients == tuple(map(str, range(100, 140)))
    assert column(trial, "afp") == [None, *FRAME.afp[1:]]


def transport(folder, frame, name, version=5):
    pyreadstat.write_xport(frame, folder / "a.xpt", table_name=name, file_format_version=version)
    return (folder / "a.xpt").read_bytes()


@pytest.mark.parametrize("version", [5, 8])
def test_transport_files_that_are_cut_short_or_hold_several_data_sets(tmp_path, version):
    first, second = transport(tmp_path, TYPED[:30], "EARLY", version), transport(tmp_path, TYPED, "LATE", version)
    for lost in (7, 240):
        assert "is cut short" in refusal(tmp_path, {"a.xpt": second[:-lost]}, data="a.xpt")
    files = {"a.xpt": first + second[240:]}
    assert "holds the data sets 'EARLY', 'LATE'. Name one with `sheet:`" in refusal(tmp_path, files, data="a.xpt")
    for name, patients in (("early", 30), ("late", 40)):
        assert len(load(tmp_path, files, data={"path": "a.xpt", "sheet": name})[0].patients) == patients
    assert "is a CPORT file" in refusal(tmp_path, {"a.xpt": b"**COMPRESSED** " * 16}, data="a.xpt")


def test_a_workbook_that_repeats_a_long_text_is_refused_before_it_is_loaded(tmp_path):
    with zipfile.ZipFile(book := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/sharedStrings.xml", f"<sst><si><t>id</t></si><si><t>{'x' * 32_000}</t></si></sst>")
        archive.writestr("xl/worksheets/sheet1.xml", '<row><c t="s"><v>1</v></c></row>' * 150_000)
    assert "bytes of long texts" in refusal(tmp_path, {"a.xlsx": book.getvalue()}, data="a.xlsx")


@pytest.mark.parametrize("nest", ["[{0}, {0}, {0}, {0}]", "{{<<: [{0}, {0}, {0}, {0}]}}"])
def test_nested_aliases_are_refused_before_they_are_expanded(tmp_path, nest):
    levels = "".join(f"  - &a{level + 1} {nest.format(f'*a{level}')}\n" for level in range(30))
    path = write_pipeline(tmp_path)
    path.write_text(f"{path.read_text()}fdr:\n  - &a0 {{x: 1}}\n{levels}")
    with pytest.raises(InputError, match="its aliases"):
        load_settings(path)


def test_a_pipeline_file_is_not_in_the_encoding_that_it_mentions(tmp_path):
    path = write_pipeline(tmp_path, data={"path": "trial.csv", "encoding": "cp1252"})
    path.write_text(path.read_text().replace("age:", "âge:"), "utf-8")
    assert "âge" in load_settings(path).columns


def test_a_file_listed_twice_is_two_inputs_as_it_is_when_a_run_is_skipped(tmp_path):
    assert [item.path for item in load(tmp_path, data=["trial.csv"] * 2)[1].inputs] == ["trial.csv"] * 2


def test_a_baseline_column_cannot_take_its_value_from_a_later_day(tmp_path):
    files = {"trial.csv": FRAME, "b.csv": "id,PARAMCD,AVAL,ADY\n001,ALB,48,-2\n001,ALB,40,8\n"}
    data = ["trial.csv", {"path": "b.csv", "long": {"name": "PARAMCD", "value": "AVAL", "last_by": "ADY"}}]
    assert "row 3: 'ALB' is declared as baseline" in refusal(tmp_path, files, data=data, columns={"ALB": "real"})
    columns = {"age": "real", "ALB": {"type": "real", "measured_at": 1}}
    assert column(load(tmp_path, files, data=data, columns=columns)[0], "ALB")[0] == 40


def test_a_stray_cell_far_down_a_workbook_is_refused_before_it_is_loaded(tmp_path):
    with pd.ExcelWriter(tmp_path / "a.xlsx") as book:
        FRAME.to_excel(book, sheet_name="a")
        book.sheets["a"]["ALL90000"] = 1
    assert "12,000,000 cells of a sheet" in refusal(tmp_path, data="a.xlsx")


def test_a_few_grouped_thousands_beside_a_column_of_decimal_points(tmp_path):
    frame = with_cells(FRAME.assign(pfs=range(100, 900, 20)), "pfs", "1.814", "2.018", "1.207")
    assert "could hold decimals or thousands" in refusal(tmp_path, frame)
    assert load(tmp_path, with_cells(frame, "pfs", "1.814", "2.018", "1.207", "3"))[0].endpoint.time[0] == 1.814


@pytest.mark.parametrize("other", ["Insufficient tissue", "Not performed", "No result", "G12D"])
def test_a_sources_only_other_value_may_not_mean_no(tmp_path, other):
    columns = {"ras": {"any_of": ["kras"], "is": "Mutant"}}
    assert f"'{other}' could mean" in refusal(tmp_path, FRAME.assign(kras=["Mutant", other] * 20), columns=columns)


@pytest.mark.parametrize("error", ["#REF!", "#WERT!", "#¡DIV/0!", "#¿NOMBRE?", "Err:502"])
@pytest.mark.parametrize(
    "use",
    [
        {"columns": {"sex": "categorical"}},
        {"subgroups": {"Men": {"sex": "Male"}}},
        {"data": [{"path": "trial.csv", "where": {"sex": "Male"}}]},
    ],
)
def test_a_spreadsheets_error_in_any_language_and_any_use(tmp_path, error, use):
    frame = with_cells(FRAME, "sex", error)
    assert "is a spreadsheet's error" in refusal(tmp_path, frame, **{"columns": {"age": "real"}} | use)


def test_a_formula_that_a_script_saved_without_its_result(tmp_path):
    with_cells(TYPED, "afp", "=E2/10").to_excel(tmp_path / "a.xlsx", index=False, engine="openpyxl")
    assert "column 'afp', row 2: '#UNCALCULATED FORMULA" in refusal(tmp_path, data="a.xlsx")
    assert len(load(tmp_path, data="a.xlsx", columns={"age": "real"})[0].patients) == 40


@pytest.mark.parametrize("code", [-999, -(2**31), 9_999_999_999])
@pytest.mark.parametrize("use", [{}, {"columns": {"age": "real"}, "subgroups": {"Low": {"afp": {"max": 5}}}}])
def test_a_code_for_a_gap_in_a_column_or_a_subgroup(tmp_path, code, use):
    assert "looks like a code for a missing value" in refusal(tmp_path, with_cells(FRAME, "afp", code), **use)


@pytest.mark.parametrize("name", ["ResultUnit", "unit_of_measure", "Units (SI)", "biospecimen"])
def test_units_and_specimens_under_other_headings(tmp_path, name):
    files = {"trial.csv": FRAME, "lab.csv": FRAME[["id"]].assign(test="alb", value=FRAME.age, **{name: [*"ab"] * 20})}
    data = ["trial.csv", {"path": "lab.csv", "long": {"name": "test", "value": "value"}}]
    assert "the rows of 'alb' mix" in refusal(tmp_path, files, data=data, columns={"alb": "real"})


def test_durations_are_not_converted_to_an_unknown_unit(tmp_path):
    TYPED.assign(pfs=pd.to_timedelta(TYPED.pfs, unit="D")).to_parquet(tmp_path / "a.parquet")
    endpoint = PIPELINE["endpoint"] | {"unit": "semaines"}
    assert "cannot be converted to 'semaines'" in refusal(tmp_path, data="a.parquet", endpoint=endpoint)


@pytest.mark.parametrize(
    ("cells", "fault"), [({"pfs": 0}, "have the time 0"), ({"pfs": None, "status": None}, "neither a time nor")]
)
def test_follow_up_that_was_recorded_only_for_events(tmp_path, cells, fault):
    frame = FRAME.assign(**{name: np.where(FRAME.status == 0, cell, FRAME[name]) for name, cell in cells.items()})
    assert fault in refusal(tmp_path, frame)


@pytest.mark.parametrize(
    ("name", "event", "censored"), [("censored", "Yes", "No"), ("alive", "TRUE", "FALSE"), ("state", "No event", "PD")]
)
def test_an_event_that_the_file_says_is_none(tmp_path, name, event, censored):
    frame = FRAME.assign(**{name: FRAME.status.map({1: event, 0: censored})})
    endpoint = PIPELINE["endpoint"] | {"status": name, "event": event, "censored": censored}
    assert "Swap `event` and `censored`" in refusal(tmp_path, frame, endpoint=endpoint)
    assert (
        load(tmp_path, frame, endpoint=endpoint | {"event": censored, "censored": event})[0].endpoint.event.sum() == 13
    )
