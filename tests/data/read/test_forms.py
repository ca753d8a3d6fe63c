"""A file as people save it gives the same trial as a clean one, or a message that names the cause."""

import csv
import gzip
import io
import re
import sys

import numpy as np
import pandas as pd
import pyreadstat
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ctibp.data import limits
from ctibp.data.types import ABOVE, BELOW, EXACT
from tests.data.exports import PIPELINE, assert_same, column, load, refusal, small_trial, with_cells

FRAME = small_trial()
CLEAN = FRAME.to_csv(index=False)
HEADER, *ROWS = CLEAN.splitlines(keepends=True)
TYPED = FRAME.infer_objects()

SAVED = {
    "semicolons and decimal commas": TYPED.to_csv(index=False, sep=";", decimal=","),
    "quoted decimal commas": TYPED.to_csv(index=False, decimal=","),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "spaces": CLEAN.replace(",", " "),
    "aligned": TYPED.to_string(index=False),
    "padded quotes": FRAME.to_csv(index=False, quoting=csv.QUOTE_ALL).replace(",", ", "),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "windows": CLEAN.replace("\n", "\r\n"),
    "old mac": CLEAN.replace("\n", "\r"),
    "titles": 'Étude 12; final cut\n\nExported by,"Smith, J"\n' + CLEAN,
    "padded title": "Study 12,,,,,,,,\n,,,,,,,,\n" + CLEAN,
    "comments": "#id,arm,pfs,status,Age,AFP,n,Sex,ECOG\n" + CLEAN + "# end\n# padded,,,,,,,,\n",
    "commented header": "# " + CLEAN,
    "excel's hint": "sep=;\n" + CLEAN.replace(",", ";"),
    "empty rows": HEADER + "\n,,,,,,,,\n   \n".join(ROWS) + ",,,\n\n",
    "separator ends rows": HEADER + "".join(ROWS).replace("\n", ",\n"),
    "separator ends header": HEADER.replace("\n", ",\n") + "".join(ROWS),
    "row names": FRAME.to_csv(),
    "R's table": TYPED.to_csv(sep=" ", index_label=False, quoting=csv.QUOTE_NONNUMERIC),
    "R's tabs": FRAME.to_csv(sep="\t", index_label=False),
    "case and spaces": HEADER.upper().replace(",", " , ") + "".join(ROWS).replace("Drug", " DRUG "),
    "one level respelt": CLEAN.replace("Female", "female.", 1),
    "points": TYPED.astype(dict.fromkeys(["status", "age", "ecog", "lesions"], float)).to_csv(index=False),
    "numbered status": FRAME.assign(status=FRAME.status.map({1: "1:PROGRESSION", 0: "0:CENSORED"})),
    "reversed": FRAME.iloc[::-1, ::-1],
}


@pytest.mark.parametrize("form", SAVED)
def test_saved_forms_give_the_clean_trial(tmp_path, form):
    trial, audit = load(tmp_path, {"trial.csv": SAVED[form]})
    assert_same(trial, load(tmp_path, FRAME)[0])
    assert not audit.exclusions


def test_the_clean_trial_is_the_table(tmp_path):
    trial, _ = load(tmp_path, FRAME)
    assert list(trial.patients) == list(FRAME.id)
    assert list(trial.treated) == list(FRAME.arm == "Drug")
    assert list(trial.endpoint.time) == list(FRAME.pfs)
    assert list(trial.endpoint.event) == list(FRAME.status == 1)
    assert column(trial, "afp") == list(FRAME.afp)
    assert column(trial, "sex") == list(FRAME.sex)
    assert column(trial, "ecog") == list(map(str, FRAME.ecog))


def written(frame, form, folder):
    """The files, and the `data:` that reads them."""
    buffer = io.BytesIO()
    clinical, markers = frame.iloc[:, :4], frame.drop(columns=["arm", "pfs", "status"])
    if form == "parquet":
        return {"a.parquet": frame.to_parquet()}, "a.parquet"
    if form == "xlsx":
        frame.to_excel(buffer, index=False, startrow=2, startcol=1)
        return {"a.XLSX": buffer.getvalue()}, "a.XLSX"
    if form == "xpt":
        pyreadstat.write_xport(frame.fillna({"site": ""}), folder / "a.xpt")
        return {}, "a.xpt"
    if form == "gzip":
        return {"a.tsv.gz": gzip.compress(frame.to_csv(index=False, sep="\t").encode())}, "a.tsv.gz"
    if form == "transposed":
        table = markers.set_index("id").T.to_csv(index_label="marker")
        return {"a.csv": clinical, "b.csv": table}, ["a.csv", {"path": "b.csv", "transpose": "marker"}]
    if form == "long":
        long = {"path": "b.csv", "long": {"name": "variable", "value": "value"}}
        return {"a.csv": clinical, "b.csv": markers.melt("id")}, ["a.csv", long]
    separator, decimal, encoding = form
    text = frame.to_csv(index=False, sep=separator, decimal=decimal, na_rep="NA")
    return {"a.txt": text.encode(encoding)}, {"path": "a.txt", "decimal": decimal}


FORMS = ["parquet", "xlsx", "xpt", "gzip", "transposed", "long"]
FORMS += [(",", ".", "utf-8"), (";", ",", "cp1252"), (" ", ".", "utf-8-sig"), ("\t", ",", "utf-16")]
NUMBERS = st.one_of(
    st.just(np.nan), st.integers(-(10**6), 10**6).map(float), st.integers(-(10**7), 10**7).map(lambda n: n / 1000)
)
LEVELS = st.text("abéßµ ,;\"'|#<%/\\", min_size=1, max_size=6).map(lambda text: f"x{' '.join(text.split())}x")


@pytest.mark.parametrize("form", FORMS, ids=str)
@settings(max_examples=12, derandomize=True, deadline=None, database=None)
@given(
    numbers=st.lists(NUMBERS, min_size=1, max_size=7),
    levels=st.lists(LEVELS, min_size=1, max_size=4, unique_by=str.casefold),
    seed=st.integers(0, 1000),
)
def test_any_table_in_any_form_reads_back(tmp_path_factory, form, numbers, levels, seed):
    random = np.random.default_rng(seed)
    frame = small_trial(20, seed).infer_objects()
    frame = frame.assign(x=random.choice(numbers, 20), site=random.choice([*levels, None], 20))
    folder = tmp_path_factory.mktemp("form")
    files, data = written(frame.sample(frac=1, random_state=seed), form, folder)
    x = {"type": "real", "not_missing": list(map(str, numbers))}  # -9999 is a number like any other here
    trial, _ = load(folder, files, data=data, columns={"x": x, "site": "categorical", "lesions": "count"})
    assert list(trial.patients) == list(frame.id)
    assert column(trial, "site") == list(frame.site)
    # A transport file holds IBM floats, which can differ in the last bit.
    np.testing.assert_allclose(trial.measurements.values[:, 0], frame.x, rtol=1e-15 if form == "xpt" else 0)
    np.testing.assert_allclose(trial.endpoint.time, frame.pfs, rtol=1e-15)
    assert column(trial, "lesions") == list(frame.lesions)


def test_limits_missing_tokens_and_grouped_digits(tmp_path):
    cells = ["<5", "> 200", "≤0.5", ".", ".A", "n/a", "None", "UNKNOWN", "-99.0", "1,234.5", "1 234", "2,500"]
    trial, _ = load(tmp_path, with_cells(FRAME, "afp", *cells), missing=["unknown", -99])
    assert column(trial, "afp")[:12] == [5, 200, 0.5, *[None] * 6, 1234.5, 1234, 2500]
    assert list(trial.measurements.bounds[:4, 1]) == [BELOW, ABOVE, BELOW, EXACT]


def test_declared_levels_outrank_missing_tokens_and_each_others_spelling(tmp_path):
    levels = ["NA", "None", "Aa", "aa", "01", "1"]
    frame = FRAME.assign(x=np.resize([*levels, ""], 40))
    trial, _ = load(tmp_path, frame, missing="None", columns={"x": {"type": "categorical", "levels": levels}})
    assert column(trial, "x")[:7] == [*levels, None]


def test_undeclared_levels_are_not_lost_in_silence(tmp_path):
    trial, audit = load(
        tmp_path, FRAME.assign(x=np.resize(["None", "EU", "NA", "EU", "EU"], 40)), columns={"x": "categorical"}
    )
    assert column(trial, "x")[:3] == ["None", "EU", None]
    assert any("NA in x was read as missing" in remark.text for remark in audit.remarks)
    genotypes = FRAME.assign(x=np.resize(["AA", "Aa", "aa", "AA", "AA"], 40))
    assert "differ only in case" in refusal(tmp_path, genotypes, columns={"x": "categorical"})


@pytest.mark.parametrize(("separator", "cell"), [(",", "1,814"), (";", "1.814"), ("\t", "1.814")])
def test_thousands_or_decimals_is_asked_not_guessed(tmp_path, separator, cell):
    frame = with_cells(FRAME.assign(pfs=range(100, 140), afp=1), "pfs", cell)
    files = {"trial.csv": frame.to_csv(index=False, sep=separator)}
    assert f"column 'pfs', row 2: '{cell}' could hold decimals or thousands" in refusal(tmp_path, files)
    for decimal in ".,":
        trial, _ = load(tmp_path, files, data={"path": "trial.csv", "decimal": decimal})
        assert trial.endpoint.time[0] == (1.814 if decimal in cell else 1814)


def test_other_cells_settle_the_decimal_mark(tmp_path):
    text = SAVED["semicolons and decimal commas"].replace(f";{FRAME.afp[0]};".replace(".", ","), ";1.814;")
    assert column(load(tmp_path, {"trial.csv": text})[0], "afp")[0] == 1814


def test_a_declared_encoding(tmp_path):
    files = {"trial.csv": CLEAN.replace("Female", "Женщина").encode("cp1251")}
    trial, _ = load(tmp_path, files, data={"path": "trial.csv", "encoding": "windows-1251"})
    assert set(column(trial, "sex")) == {"Женщина", "Male"}
    assert any("read as Windows-1252" in remark.text for remark in load(tmp_path, files)[1].remarks)


def test_typed_parquet_columns(tmp_path):
    ids = 2**60 + np.arange(40)
    frame = TYPED.assign(id=ids, sex=TYPED.sex.astype("category"), status=TYPED.status == 1, extra=[[1]] * 40)
    frame = frame.assign(age=frame.age.astype("Int8").mask(frame.index == 0), empty=None, day=pd.Timestamp(0))
    endpoint = PIPELINE["endpoint"] | {"event": True, "censored": False}
    trial, _ = load(tmp_path, {"a.pq": frame.set_index("id").to_parquet()}, data="a.pq", endpoint=endpoint)
    assert trial.patients == tuple(map(str, ids))
    assert column(trial, "age") == [None, *FRAME.age[1:]]
    assert column(trial, "sex") == list(FRAME.sex)


def test_a_workbooks_sheet(tmp_path):
    with pd.ExcelWriter(tmp_path / "a.xlsx") as book:
        pd.DataFrame({"Notes": ["final cut"]}).to_excel(book, sheet_name="Notes")
        FRAME.to_excel(book, sheet_name="Final")
    assert len(load(tmp_path, data="a.xlsx")[0].patients) == 40
    with pd.ExcelWriter(tmp_path / "a.xlsx", mode="a") as book:
        FRAME[:30].to_excel(book, sheet_name="Interim")
    assert "the sheets 'Final', 'Interim'. Name one" in refusal(tmp_path, data="a.xlsx")
    assert len(load(tmp_path, data={"path": "a.xlsx", "sheet": "interim"})[0].patients) == 30
    assert "Did you mean 'Final'" in refusal(tmp_path, data={"path": "a.xlsx", "sheet": "Finale"})


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "", "is empty"),
        ("a.csv", HEADER, "no rows of data"),
        ("a.csv", '"id","arm"', "no rows of data"),
        ("a.csv", "Title\n" + CLEAN + "041,Drug,1\n", "row 43: 3 cells where the header has 9"),
        ("a.csv", CLEAN.replace(ROWS[30], ROWS[30][:-2] + '"1\n'), "row 32: a quote opens and does not close"),
        ("a.csv", HEADER + "001,Drug,1,5,1,50,2,1,Male,0\n", "row 2: 10 cells where the header has 9"),
        ("a.csv", bytes(range(256)), "is not text"),
        ("a.csv.gz", gzip.compress(CLEAN.encode(), mtime=0)[:-50], "is damaged"),
        *((f"a.{extension}", CLEAN, "is damaged") for extension in ("parquet", "xpt", "sas7bdat", "xlsx")),
        ("a.rds", CLEAN, "Save it as CSV"),
    ],
    ids=lambda value: str(value)[:12],
)
def test_broken_files(tmp_path, name, content, message):
    assert re.match(f"{name}.*{message}", refusal(tmp_path, {name: content}, data=name))


@pytest.mark.parametrize(("name", "module"), [("a.xpt", "pyreadstat"), ("a.xlsx", "python_calamine")])
def test_a_missing_extra_gives_its_install_command(tmp_path, monkeypatch, name, module):
    monkeypatch.setitem(sys.modules, module, None)
    assert f"pip install {module.replace('_', '-')}" in refusal(tmp_path, {name: "x"}, data=name)


@pytest.mark.parametrize("form", ["parquet", "xlsx", "xpt", "gzip"])
@pytest.mark.parametrize(
    ("what", "most"), [("rows", 30), ("columns", 8), ("cells", 300), ("bytes", 900), ("patients", 39)]
)
def test_limits(tmp_path, monkeypatch, form, what, most):
    files, data = written(TYPED.assign(site="a"), form, tmp_path)
    monkeypatch.setitem(limits.MOST, what, most)
    assert f"more than the limit of {most} {what}" in refusal(tmp_path, files, data=data)


@pytest.mark.parametrize(("patients", "columns"), [(100_000, 84), (180, 480_084), (480_000, 181)])
def test_the_largest_promised_trials_are_within_the_limits(patients, columns):
    assert limits.check_shape("trial", patients, columns) is None


def test_a_transport_file_from_windows(tmp_path):
    pyreadstat.write_xport(TYPED.assign(sex=TYPED.sex.replace("Male", "Mxle"), lesions=0), tmp_path / "a.xpt")
    files = {"a.xpt": (tmp_path / "a.xpt").read_bytes().replace(b"Mxle", "Mâle".encode("cp1252"))}
    trial, _ = load(tmp_path, files, data="a.xpt")
    assert set(column(trial, "sex")) == {"Female", "Mâle"}
    assert set(column(trial, "lesions")) == {0}
