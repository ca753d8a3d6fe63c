"""Columns and rows that the pipeline file does not use neither stop a run nor change how the others are read."""

import gzip

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet
import pyreadstat
import pytest

from tests.data.exports import assert_same, column, load, refusal, small_trial, with_cells

FRAME = small_trial()
TYPED = FRAME.infer_objects()
LONG = {"name": "test", "value": "value"}


def joined(folder, other, columns, how=load, name="b.csv", **options):
    return how(
        folder, {"trial.csv": FRAME, name: other}, data=["trial.csv", {"path": name, **options}], columns=columns
    )


@pytest.mark.parametrize("separator", ";\t,")
@pytest.mark.parametrize("declared", [{}, {"recist": "categorical"}, {"recist": "ignore", "*": "real"}])
def test_only_numeric_columns_settle_the_decimal_mark(tmp_path, separator, declared):
    frame = FRAME[["arm", "status", "age"]].assign(id=[f"1.{n}" for n in range(40)], pfs=["712", "1.814"] * 20)
    text = frame.assign(recist="1.1").to_csv(index=False, sep=separator)
    message = refusal(tmp_path, {"trial.csv": text}, columns={"age": "real"} | declared)
    assert "'1.814' could hold decimals or thousands" in message


def test_an_undeclared_decimal_comma_does_not_make_thousands(tmp_path):
    frame = FRAME.assign(pfs=range(1, 41), afp="1.250", doses="1,2")
    assert set(column(load(tmp_path, {"trial.csv": frame.to_csv(index=False, sep="\t")})[0], "afp")) == {1.25}


def test_files_may_disagree_where_nothing_is_read(tmp_path):
    other = "id,x,AGE\n002,5,1\n"
    trial, audit = joined(tmp_path, other, {"x": "real"})
    assert column(trial, "x")[1] == 5
    assert "b.csv disagrees with an earlier file in 'AGE'." in [remark.text for remark in audit.remarks]
    message = joined(tmp_path, other, {"age": "real"}, refusal)
    assert "trial.csv, column 'age', row 3; b.csv, column 'AGE', row 2: the files disagree" in message
    assert "the files disagree" in joined(tmp_path, "id,x,pfs\n002,5,1\n", {"x": "real"}, refusal)


@pytest.mark.parametrize(
    ("other", "options"),
    [
        ("id,x\n001,5\nQC,1\nQC,2\n", {}),
        ("id,x,note\n001,5,\n,,Exported on Monday\n", {}),
        ("id,test,value\n001,x,5\nQC,x,1\nQC,x,2\n001,y,1\n001,y,2\n", {"long": LONG}),
        ("gene,001,QC,QC\nx,5,1,2\n", {"transpose": "gene"}),
    ],
)
def test_faults_in_control_samples_and_unused_measurements(tmp_path, other, options):
    assert column(joined(tmp_path, other, {"x": "real"}, **options)[0], "x")[:2] == [5, None]


def test_a_cell_that_reads_like_the_header(tmp_path):
    text = with_cells(FRAME.assign(source="Doctor"), "source", "ID").to_csv()
    assert_same(load(tmp_path, {"trial.csv": "Sorted by,id\n" + text})[0], load(tmp_path, FRAME)[0])


@pytest.mark.parametrize("notes", [['"large', 'mass"'], ['"large'], ['5" mass', '"quoted"', '"a', "b", 'c"']])
@pytest.mark.parametrize("place", [1, 9])
def test_stray_quotes_in_a_tab_file_lose_nobody(tmp_path, notes, place):
    frame = FRAME.copy()
    frame.insert(place, "note", notes + ["fine"] * (40 - len(notes)))
    text = "".join("\t".join(map(str, row)) + "\n" for row in [frame.columns, *frame.to_numpy()])
    assert_same(load(tmp_path, {"trial.csv": text})[0], load(tmp_path, FRAME)[0])
    assert "trial.csv" in refusal(tmp_path, {"trial.csv": text.replace("\t", ",")})


@pytest.mark.parametrize("repeats", [1, 1_000_000])
def test_a_note_of_any_length_is_one_cell(tmp_path, repeats):
    frame = with_cells(FRAME.assign(note=""), "note", "a, b, c\nd", "very long" * repeats)
    assert_same(load(tmp_path, frame)[0], load(tmp_path, FRAME)[0])


def test_parquet_columns_of_any_type_or_size(tmp_path):
    table = pa.Table.from_pandas(TYPED).append_column("key", pa.array([b"\xff" * 16] * 40, pa.binary(16)))
    essay = pa.DictionaryArray.from_arrays(np.zeros(40, np.int8), ["x" * 3_000_000])
    pyarrow.parquet.write_table(table.append_column("essay", essay), tmp_path / "a.parquet", store_schema=False)
    assert_same(load(tmp_path, data="a.parquet")[0], load(tmp_path, FRAME)[0])
    assert "bytes of long texts" in refusal(tmp_path, data="a.parquet", columns={"essay": "categorical"})


def test_sas_dates_and_texts_that_cannot_be_decoded(tmp_path):
    frame = TYPED.assign(seen=1e12, note="xx")
    pyreadstat.write_xport(frame, tmp_path / "a.xpt", variable_format={"seen": "DATE9."})
    files = {"a.xpt": (tmp_path / "a.xpt").read_bytes().replace(b"xx", "　".encode("shift_jis"))}
    assert len(load(tmp_path, files, data="a.xpt")[0].patients) == 40
    assert len(load(tmp_path, files, data="a.xpt", columns={"seen": "real"})[0].patients) == 40
    assert "`encoding:`" in refusal(tmp_path, files, data="a.xpt", columns={"note": "categorical"})


def test_a_geo_series_matrix(tmp_path):
    samples = "\t".join(f'"{patient}"' for patient in FRAME.id)
    about = "!Sample_protocol" + f'\t"{"extracted " * 20}"' * 40 + "\n"
    matrix = f'"ID_REF"\t{samples}\n"1007_s_at"' + "\t7.5" * 40
    text = f'!Series_title\t"A"\n\n{about * 30}!series_matrix_table_begin\n{matrix}\n!series_matrix_table_end\n'
    trial, _ = joined(tmp_path, gzip.compress(text.encode()), {"*_at": "real"}, name="a.txt.gz", transpose="ID_REF")
    assert column(trial, "1007_s_at") == [7.5] * 40


def test_genes_without_a_name_or_with_the_same_one(tmp_path):
    genes = pd.DataFrame({"symbol": ["A", "", "B", "A"], "entrez": [1, 2, 3, 4], "001": [5, 6, 7, 8]})
    trial, audit = joined(tmp_path, genes, {"g_*": "real"}, transpose="symbol", prefix="g_")
    assert trial.measurements.names == ["g_A (1)", "g_A (2)", "g_B"]
    assert trial.measurements.values[0].tolist() == [5, 8, 7]
    assert any("row 3: left out, for lack of a name" in remark.text for remark in audit.remarks)


def test_a_quoted_tab_is_no_damage(tmp_path):
    noted = small_trial().assign(note="one\ttwo").to_csv(sep="\t", index=False)
    assert len(load(tmp_path, {"trial.csv": noted})[0].patients) == 40
