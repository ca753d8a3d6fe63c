"""Excel and OpenDocument workbooks."""

import io
import re
import zipfile
import zlib
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from ctibp.data.limits import LONG_TEXT, check_shape, check_size
from ctibp.data.read.files import damaged, import_extra
from ctibp.data.read.numerals import as_text
from ctibp.data.read.sheet import HEADER_WITHIN, Sheet, find_header, holds_key
from ctibp.errors import InputError
from ctibp.text import fold, quoted, suggestion

_SHARED_TEXT = re.compile(rb"<(?:\w+:)?si[ />]")
_SHARED_CELL = re.compile(rb"""t=["']s["'][^>]*>\s*<(?:\w+:)?v>(\d{1,9})<""")
_REFERENCE = re.compile(rb'<c r="([A-Z]{1,3})(\d{1,9})"')
_SHEET = re.compile(r"worksheets/[^/]*xml$", re.IGNORECASE)
_BLANK_FORMULA = re.compile(rb'<c (r="\w+")(?![^>]* t="str")[^>]*><f[^>]*>[^<]*</f>(?:<v ?/>|<v></v>)?</c>')
_UNCALCULATED = rb'<c \1 t="str"><v>#UNCALCULATED FORMULA. OPEN AND SAVE THE WORKBOOK!</v></c>'
_MARKUP = len("<t></t></si>")
_BLOCK = 1 << 22  # bytes


@contextmanager
def _workbook(data: bytes, label: str) -> Iterator[dict[str, Callable[[], Any]]]:
    """A way to load each worksheet, by its name."""
    calamine = import_extra("python_calamine", "excel", label)
    try:
        _check_unpacked_size(data, label)
        book = calamine.CalamineWorkbook.from_filelike(io.BytesIO(_with_blank_formulas_marked(data)))
        names = [sheet.name for sheet in book.sheets_metadata if sheet.typ == calamine.SheetTypeEnum.WorkSheet]
        yield {name: partial(book.get_sheet_by_name, name, load_merged_cells=False) for name in names}
    except (calamine.CalamineError, zipfile.BadZipFile, zlib.error) as error:
        raise damaged(label, error) from None
    except OverflowError:
        raise InputError(f"{label} has a huge number formatted as a duration. Give it the General format.") from None


def read_workbook(data: bytes, label: str, wanted: str | None, keys: Collection[str]) -> Sheet:
    with _workbook(data, label) as pages:
        name = _choose_sheet(pages, label, wanted, keys)
        return _sheet(pages[name](), f"{label}, sheet '{name}'", keys)


def _sheet(page: Any, label: str, keys: Collection[str]) -> Sheet:
    check_shape(label, page.total_height, page.total_width)
    if not page.height:
        raise InputError(f"{label} is empty. Name another with `sheet:`.")
    head = _top_rows(page)
    at = find_header(head, keys)
    rows = page.to_python(skip_empty_area=False, preserve_errors=True)[at + 1 :]
    cells = [cell for column in zip(*rows, strict=True) for cell in column]
    stored = np.array([cell if type(cell) in (int, float) else np.nan for cell in cells], float)
    texts = [None if type(cell) in (int, float) else str(getattr(cell, "value", cell)) or None for cell in cells]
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


def filled_sheets(data: bytes, label: str) -> list[str]:
    with _workbook(data, label) as pages:
        return [name for name, load in pages.items() if load().height > 1]


def _with_blank_formulas_marked(data: bytes) -> bytes:
    """A script saves a formula without its result, which calamine would give as an empty cell."""
    if not data.startswith(b"PK"):
        return data
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        if not (sheets := [name for name in archive.namelist() if _has_blank_formula(archive, name)]):
            return data
        with zipfile.ZipFile(marked := io.BytesIO(), "w") as copy:
            for name in archive.namelist():
                content = archive.read(name)
                copy.writestr(name, _BLANK_FORMULA.sub(_UNCALCULATED, content) if name in sheets else content)
    return marked.getvalue()


def _has_blank_formula(archive: zipfile.ZipFile, name: str) -> bool:
    if not _SHEET.search(name):
        return False
    with archive.open(name) as content:
        blocks = iter(partial(content.read, _BLOCK), b"")
        return any(b"</f>" in block and _BLANK_FORMULA.search(block) for block in blocks)


def _check_unpacked_size(data: bytes, label: str) -> None:
    """calamine holds every cell up to the last one filled, and copies a shared text into each that refers to it."""
    if not data.startswith(b"PK"):
        return
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        parts = archive.infolist()
        check_size(label, bytes=sum(part.file_size for part in parts))
        sizes = _long_text_sizes(archive, label)
        for part in (part for part in parts if _SHEET.search(part.filename)):
            with archive.open(part) as content:
                _check_sheet_size(iter(partial(content.read, _BLOCK), b""), sizes, label)


def _long_text_sizes(archive: zipfile.ZipFile, label: str) -> np.ndarray:
    """Of each shared text, and 0 for a short one; with a last 0 for any other."""
    sizes = []
    for part in (part for part in archive.infolist() if part.filename.lower().endswith("sharedstrings.xml")):
        check_size(label, **{"bytes of long texts": part.file_size // 4})  # many short ones may take as much
        sizes = [len(text) - _MARKUP for text in _SHARED_TEXT.split(archive.read(part))[1:]]
    return np.array([size * (size > LONG_TEXT) for size in [*sizes, 0]])


def _check_sheet_size(blocks: Iterator[bytes], sizes: np.ndarray, label: str) -> None:
    filled = texts = height = width = 0
    for block in blocks:
        filled += block.count(b"</c>")
        if sizes.any():
            texts += int(sizes.take(np.array(list(map(int, _SHARED_CELL.findall(block))), int), mode="clip").sum())
        for letters, row in filter(None, map(_last_filled_cell, block.split(b"</row>"))):
            column = sum((letter - ord("@")) * 26**place for place, letter in enumerate(reversed(letters)))
            height, width = max(height, int(row)), max(width, column)
        check_size(label, **{"bytes of long texts": texts, "cells of a sheet": max(filled, height * width)})


def _last_filled_cell(row: bytes) -> tuple[bytes, ...]:
    found = _REFERENCE.match(row, max(row.rfind(b"<c ", 0, max(row.rfind(b"</c>"), 0)), 0))
    return found.groups() if found else ()
