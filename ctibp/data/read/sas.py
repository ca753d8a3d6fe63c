"""SAS data sets and transport files. The latter's layout is in SAS's technical paper TS-140."""

import io
import re
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import pyarrow as pa

from ctibp.data.limits import check_shape
from ctibp.data.read.files import damaged, import_extra
from ctibp.data.read.parquet import typed_sheet
from ctibp.data.read.sheet import Sheet
from ctibp.errors import InputError
from ctibp.settings.files import Source
from ctibp.text import fold, quoted

_RECORD = 80  # bytes
_MEMBER = re.compile(rb"HEADER RECORD\*{7}(MEMBER|MEMBV8)  HEADER RECORD!{7}")
_ROWS = re.compile(rb"HEADER RECORD\*{7}OBS(?:  |V8)   HEADER RECORD!{7}")


def read_sas(data: bytes, source: Source, transport: bool, needed: Callable[[str], bool] | None) -> Sheet:
    label, encoding = source.path, source.encoding
    pyreadstat = import_extra("pyreadstat", "sas", label)
    if transport:
        data = _chosen_member(transport_members(data, label), label, source.sheet)
    read = pyreadstat.read_xport if transport else pyreadstat.read_sas7bdat
    try:
        try:
            return _read(read, data, label, encoding, needed)
        except UnicodeDecodeError:  # a transport file does not state its encoding
            return _read(read, data, label, "cp1252", needed)
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError) as error:
        if "encoding" not in str(error):
            raise damaged(label, error) from None
        raise InputError(
            f"{label} is not text in {encoding or 'UTF-8 or Windows-1252'}. "
            "Give this file the `encoding:` of the SAS session that wrote it, such as shift_jis or gbk."
        ) from None


def _read(
    read: Callable[..., Any], data: bytes, label: str, encoding: str | None, needed: Callable[[str], bool] | None
) -> Sheet:
    _, about = read(io.BytesIO(data), metadataonly=True, encoding=encoding)
    row_bytes = max(sum(about.variable_storage_width.values()), 1)  # a transport file states no rows
    check_shape(label, about.number_rows or len(data) // row_bytes, about.number_columns)
    _refuse_partial_row(data, row_bytes, label)
    names = about.column_names
    options = {"encoding": encoding, "usecols": list(filter(needed, names)) or names[:1]}
    try:
        frame, _ = read(io.BytesIO(data), **options)
    except (OverflowError, ValueError) as error:  # a number with a date's format, beyond any calendar
        if isinstance(error, UnicodeDecodeError):
            raise
        frame, _ = read(io.BytesIO(data), disable_datetime_conversion=True, **options)
    columns = [pa.array(frame[name], from_pandas=True) if name in frame else None for name in names]
    descriptions = {name: text for name, text in about.column_names_to_labels.items() if text}
    return replace(typed_sheet(label, names, columns, len(frame)), descriptions=descriptions, encoding=encoding or "")


def transport_members(data: bytes, label: str) -> dict[str, bytes]:
    """Each data set by its name, as a transport file of its own."""
    if data.startswith((b"**COMPRESSED**", b"LIB CONTROL")):
        raise InputError(f"{label} is a CPORT file, which only SAS reads. Export it with the XPORT engine, or as CSV.")
    headers = [found for found in _MEMBER.finditer(data) if found.start() % _RECORD == 0]
    if not headers:
        return {"": data}
    if len(data.removesuffix(b"\n").removesuffix(b"\r")) % _RECORD and len(data) % _RECORD:
        raise _cut_short(label, f"its {len(data):,} bytes are no multiple of {_RECORD}")
    starts = [found.start() for found in headers]
    members = {}
    for found, start, end in zip(headers, starts, [*starts[1:], len(data) - len(data) % _RECORD], strict=True):
        name = data[start + 2 * _RECORD + 8 :][: 8 if found[1] == b"MEMBER" else 32]
        members[name.decode("latin-1").strip()] = data[: starts[0]] + data[start:end]
    return members


def _chosen_member(members: dict[str, bytes], label: str, wanted: str | None) -> bytes:
    found = [data for name, data in members.items() if not wanted or fold(name) == fold(wanted)]
    if len(found) != 1:
        raise InputError(f"{label} holds the data sets {quoted(members)}. Name one with `sheet:`.")
    return found[0]


def _refuse_partial_row(data: bytes, row_bytes: int, label: str) -> None:
    """Only blanks, less than a record of them, follow a transport file's last row."""
    if data.startswith(b"HEADER RECORD") and (header := _ROWS.search(data)):
        spare = (len(data) - header.start() - _RECORD) % row_bytes
        if spare >= _RECORD or data[len(data) - spare :].strip(b" \0"):
            raise _cut_short(label, "it ends within a row")


def _cut_short(label: str, sign: str) -> InputError:
    return InputError(f"{label} is cut short: {sign}. Copy it again, in binary mode.")
