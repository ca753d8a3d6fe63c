"""A file of any supported format, as a Sheet."""

import hashlib
import importlib
import io
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet

from ctibp.data.limits import MOST, check_shape, check_size
from ctibp.data.read.delimited import read_delimited
from ctibp.data.read.numerals import as_text
from ctibp.data.read.sheet import HEADER_WITHIN, Sheet, find_header, holds_key
from ctibp.errors import InputError
from ctibp.settings.files import Source
from ctibp.text import fold, quoted, shorten, suggestion

PARQUET = (".parquet", ".pq")
SAS = (".xpt", ".sas7bdat")
EXCEL = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_FOREIGN = (".rds", ".rda", ".rdata", ".sav", ".dta", ".json", ".zip", ".pkl", ".feather", ".pdf", ".docx")


def read_sheet(path: Path, source: Source, keys: Collection[str]) -> tuple[Sheet, str]:
    """The cells and the file's SHA-256. `keys` are names of which the header should hold one."""
    label, extension = source.path, extension_of(path)
    if source.sheet and extension not in EXCEL:
        raise InputError(f"{label} is not a workbook. Remove its `sheet:`.")
    if extension in _FOREIGN:
        raise InputError(f"{label}: {extension} files are not read. Save it as CSV, Parquet, SAS or Excel.")
    data, digest = _read_bytes(path, label)
    try:
        if extension in PARQUET:
            sheet = _read_parquet(data, label)
        elif extension in SAS:
            sheet = _read_sas(data, label, extension, source.encoding)
        elif extension in EXCEL:
            sheet = _read_excel(data, label, source.sheet, keys)
        else:
            sheet = read_delimited(data, label, keys, source.encoding)
    except (pa.ArrowException, OSError) as error:
        raise _damaged(label, error) from None
    return replace(sheet, decimal=source.decimal), digest


def extension_of(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix


def _read_bytes(path: Path, label: str) -> tuple[bytes, str]:
    try:
        check_size(label, bytes=path.stat().st_size)
        data = path.read_bytes()
    except OSError as error:
        raise InputError(
            f"{label}: {error.strerror} ({path}). Correct the path, which is relative to the pipeline file."
        ) from None
    digest = hashlib.sha256(data).hexdigest()
    if path.suffix.lower() != ".gz":
        return data, digest
    unpacked = io.BytesIO()
    try:
        with pa.input_stream(pa.py_buffer(data), compression="gzip") as stream:
            while unpacked.tell() <= MOST["bytes"] and unpacked.write(stream.read(1 << 24)):
                pass
    except OSError as error:
        raise _damaged(label, error) from None
    check_size(label, bytes=unpacked.tell())
    return unpacked.getvalue(), digest


def _damaged(label: str, error: Exception) -> InputError:
    return InputError(
        f"{label} is damaged, or not what its extension says ({shorten(str(error), 150)}). Export it again."
    )


def _extra(module: str, extra: str, label: str) -> ModuleType:
    try:
        return importlib.import_module(module)
    except ImportError:
        package = module.replace("_", "-")
        raise InputError(f"{label} needs ctibp's `{extra}` extra. Run: pip install {package}") from None


def _read_parquet(data: bytes, label: str) -> Sheet:
    file = pyarrow.parquet.ParquetFile(pa.BufferReader(data))
    check_shape(label, file.metadata.num_rows, file.metadata.num_columns)
    return _from_arrow(file.read(), label)


def _read_sas(data: bytes, label: str, extension: str, encoding: str | None) -> Sheet:
    pyreadstat = _extra("pyreadstat", "sas", label)
    read = pyreadstat.read_xport if extension == ".xpt" else pyreadstat.read_sas7bdat
    try:
        _, about = read(io.BytesIO(data), metadataonly=True, encoding=encoding)
        row_bytes = max(sum(about.variable_storage_width.values()), 1)  # a transport file states no rows
        check_shape(label, about.number_rows or len(data) // row_bytes, about.number_columns)
        frame, about = read(io.BytesIO(data), encoding=encoding)
    except UnicodeDecodeError:  # a transport file does not state its encoding either
        return _read_sas(data, label, extension, "cp1252")
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError) as error:
        raise _damaged(label, error) from None
    descriptions = {name: text for name, text in about.column_names_to_labels.items() if text}
    return replace(_from_arrow(pa.Table.from_pandas(frame), label), descriptions=descriptions, encoding=encoding or "")


def _from_arrow(table: pa.Table, label: str) -> Sheet:
    stored = np.full((table.num_columns, len(table)), np.nan)
    texts = [pa.nulls(len(table), pa.string())] * table.num_columns
    by_type: dict[pa.DataType, list[int]] = {}
    for index, kind in enumerate(table.schema.types):
        by_type.setdefault(kind, []).append(index)
    for kind, indexes in by_type.items():
        cells = pa.chunked_array([chunk for index in indexes for chunk in table.column(index).chunks], kind)
        if _holds_numbers(cells):
            stored[indexes] = cells.to_numpy().reshape(len(indexes), len(table))
            continue
        written = (
            pa.repeat(str(kind), len(cells)) if pa.types.is_nested(kind) else cells.cast(pa.string()).combine_chunks()
        )
        for order, index in enumerate(indexes):
            texts[index] = written.slice(order * len(table), len(table))
    joined = pa.chunked_array(texts, pa.string()).combine_chunks()
    return Sheet(label, table.column_names, np.arange(len(table)) + 1, joined, stored.ravel())


def _holds_numbers(cells: pa.ChunkedArray) -> bool:
    if pa.types.is_integer(cells.type):  # a long id would lose digits as a float
        return (pc.max(cells).as_py() or 0) <= 2**53
    return pa.types.is_floating(cells.type)


@contextmanager
def _workbook(data: bytes, label: str) -> Iterator[dict[str, Callable[[], Any]]]:
    """A way to load each worksheet, by its name."""
    calamine = _extra("python_calamine", "excel", label)
    try:
        book = calamine.CalamineWorkbook.from_filelike(io.BytesIO(data))
        names = [sheet.name for sheet in book.sheets_metadata if sheet.typ == calamine.SheetTypeEnum.WorkSheet]
        yield {name: partial(book.get_sheet_by_name, name, load_merged_cells=False) for name in names}
    except calamine.CalamineError as error:
        raise _damaged(label, error) from None


def _read_excel(data: bytes, label: str, wanted: str | None, keys: Collection[str]) -> Sheet:
    with _workbook(data, label) as pages:
        name = _choose_sheet(pages, label, wanted, keys)
        page = pages[name]()
    label = f"{label}, sheet '{name}'"
    check_shape(label, page.total_height, page.total_width)
    if not page.height:
        raise InputError(f"{label} is empty. Name another with `sheet:`.")
    head = _top_rows(page)
    at = find_header(head, keys)
    rows = page.to_python(skip_empty_area=False)[at + 1 :]
    cells = [cell for column in zip(*rows, strict=True) for cell in column]
    stored = np.array([cell if type(cell) in (int, float) else np.nan for cell in cells], float)
    texts = [None if type(cell) in (int, float) else str(cell) or None for cell in cells]
    return Sheet(label, head[at], np.arange(len(rows)) + at + 2, pa.array(texts, pa.string()), stored)


def _top_rows(page: Any) -> list[list[str]]:
    rows = page.to_python(skip_empty_area=False, nrows=HEADER_WITHIN) if page.height else []
    return [[as_text(cell) if isinstance(cell, float) else str(cell) for cell in row] for row in rows]


def _choose_sheet(pages: dict[str, Callable[[], Any]], label: str, wanted: str | None, keys: Collection[str]) -> str:
    names = list(pages)
    if wanted:
        if found := [name for name in names if fold(name) == fold(wanted)]:
            return found[0]
        raise InputError(f"{label} has no sheet '{wanted}'. {suggestion(wanted, names)}")
    if len(names) == 1:
        return names[0]
    tops = {name: rows for name, load in pages.items() if (rows := _top_rows(load()))}
    likely = [name for name, rows in tops.items() if any(holds_key(row, keys) for row in rows)] or list(tops)
    if len(likely) != 1:
        raise InputError(f"{label} has the sheets {quoted(likely or names)}. Name one with `sheet:`.")
    return likely[0]


def sheet_names(path: Path) -> list[str]:
    """A workbook's sheets that hold rows of data; none for any other file."""
    if extension_of(path) not in EXCEL:
        return []
    with _workbook(_read_bytes(path, str(path))[0], str(path)) as pages:
        return [name for name, load in pages.items() if load().height > 1]
