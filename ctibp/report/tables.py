"""The one way in which tables go to CSV and come back."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from ctibp.report.schemas import text_columns
from ctibp.report.words import Row

# What a spreadsheet would evaluate. Apostrophes are included so that the guard can be taken off again.
_FORMULA = r"'*(\s*[=+\-@]|[\t\r])"
# Signed numbers and grades such as "++" cannot call anything.
_HARMLESS = r"^([+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?|[+-]+)$"


def write_csv(frame: pd.DataFrame, path: Path) -> None:
    """Write UTF-8 with `true` and `false`, exact numbers, and an empty cell for what is missing.

    Text is quoted, and gets a leading apostrophe where a spreadsheet would take it for a formula.
    """
    names = _guard(pa.array([str(name) for name in frame.columns], pa.string())).to_pylist()
    table = pa.Table.from_arrays(_columns(frame), names=names)
    with Path(path).open("wb") as file:
        csv.write_csv(table, file)


def read_csv(path: Path, text: Iterable[str] | None = None) -> pd.DataFrame:
    """Read what `write_csv` wrote. The columns named in `text` stay text, with "" for an empty cell."""
    text = text_columns(Path(path).stem) if text is None else text
    options = csv.ConvertOptions(
        column_types=dict.fromkeys(text, pa.string()), null_values=[""], true_values=["true"], false_values=["false"]
    )
    with Path(path).open("rb") as file:
        table = csv.read_csv(file, parse_options=csv.ParseOptions(newlines_in_values=True), convert_options=options)
    names = _unguard(pa.array(table.column_names, pa.string())).to_pylist()
    return pa.table([_restore(column) for column in table.columns], names=names).to_pandas()


def records(frame: pd.DataFrame) -> list[Row]:
    """As `to_dict("records")`, which takes ten times as long over a table of many columns and few rows."""
    names = list(frame.columns)
    return [dict(zip(names, row, strict=True)) for row in frame.to_numpy(object).tolist()]


def _columns(frame: pd.DataFrame) -> list[pa.Array]:
    """Real columns leave pandas in one block, since there may be tens of thousands."""
    is_real = [dtype == np.float64 for dtype in frame.dtypes]
    reals = iter(np.ascontiguousarray(frame.loc[:, is_real].to_numpy().T))
    return [
        pa.array(next(reals), from_pandas=True) if real else _cells(frame.iloc[:, index])
        for index, real in enumerate(is_real)
    ]


def _cells(column: pd.Series) -> pa.Array:
    try:
        cells = pa.array(column, from_pandas=True)
    except (pa.ArrowInvalid, pa.ArrowTypeError):  # numbers mixed with text, such as "<5"
        cells = pa.array(column.astype("string"), from_pandas=True)
    if pa.types.is_dictionary(cells.type):
        cells = cells.dictionary_decode()
    if pa.types.is_string(cells.type) or pa.types.is_large_string(cells.type):
        return _guard(pc.if_else(pc.equal(cells, ""), None, cells.cast(pa.string())))
    return cells


def _guard(text: pa.Array) -> pa.Array:
    live = pc.match_substring_regex(text, f"^{_FORMULA}")
    if not pc.any(live).as_py():
        return text
    live = pc.and_not(live, pc.match_substring_regex(text, _HARMLESS))
    return pc.if_else(live, pc.binary_join_element_wise("'", text, ""), text)


def _unguard(text: pa.Array) -> pa.Array:
    return pc.replace_substring_regex(text, f"^'({_FORMULA})", r"\1")


def _restore(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    if pa.types.is_null(cells.type):
        return cells.cast(pa.float64())
    return _unguard(cells) if pa.types.is_string(cells.type) else cells
