"""Parquet files, and any table that comes with typed columns."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet

from ctibp.data.limits import LONG_TEXT, MOST, check_shape, check_size
from ctibp.data.read.sheet import Sheet

_TICKS_A_DAY = {"s": 86_400, "ms": 86_400e3, "us": 86_400e6, "ns": 86_400e9}
_LONG_TEXTS = "bytes of long texts"


def read_parquet(data: bytes, label: str, needed: Callable[[str], bool] | None) -> Sheet:
    """Numbers take known room, so all are read. Texts do not, so each is read only if needed, and measured first."""
    file = pyarrow.parquet.ParquetFile(pa.BufferReader(data))
    schema, rows = file.schema_arrow, file.metadata.num_rows
    check_shape(label, rows, len(schema))
    fields = list(zip(schema.names, schema.types, strict=True))
    numeric = [name for name, kind in fields if pa.types.is_integer(kind) or pa.types.is_floating(kind)]
    nested = {name: pa.repeat(str(kind)[:LONG_TEXT], rows) for name, kind in fields if pa.types.is_nested(kind)}
    others = sorted(name for name in {*schema.names} - {*numeric, *nested} if not needed or needed(name))
    # A task for each short column costs more than reading it.
    table = file.read(None if len(numeric) == len(fields) else numeric, use_threads=rows > len(fields))
    found = dict(zip(table.column_names, table.columns, strict=True)) | nested
    found |= _read_texts(data, file.metadata, others, label, strict=needed is not None)
    found |= _range_index(schema, rows)
    names = schema.names + sorted(found.keys() - set(schema.names))
    return replace(typed_sheet(label, names, [found.get(name) for name in names], rows), descriptions=_labels(schema))


def _labels(schema: pa.Schema) -> dict[str, str]:
    stated = {field.name: (field.metadata or {}).get(b"label") for field in schema}
    return {name: text.decode(errors="replace") for name, text in stated.items() if text}


def _read_texts(
    data: bytes, metadata: pyarrow.parquet.FileMetaData, names: list[str], label: str, strict: bool
) -> dict[str, pa.ChunkedArray]:
    """Past the limit a column is refused or, in a draft, left empty."""
    if not names:
        return {}
    stored = _stored_sizes(metadata)
    sizes = {name: max(stored[name] - LONG_TEXT * metadata.num_rows, 0) for name in names}
    if strict:
        check_size(label, **{_LONG_TEXTS: sum(sizes.values())})
    names = [name for name in names if sizes[name] <= MOST[_LONG_TEXTS]]
    table = pyarrow.parquet.ParquetFile(pa.BufferReader(data), metadata=metadata, read_dictionary=names).read(names)
    found = dict(zip(table.column_names, table.columns, strict=True))
    sizes = {name: sum(map(_long_text_size, column.chunks)) for name, column in found.items()}
    if strict:
        check_size(label, **{_LONG_TEXTS: sum(sizes.values())})
    return {name: column for name, column in found.items() if sizes[name] <= MOST[_LONG_TEXTS] / len(found) or strict}


def _stored_sizes(metadata: pyarrow.parquet.FileMetaData) -> Counter[str]:
    sizes: Counter[str] = Counter()
    for group in map(metadata.row_group, range(metadata.num_row_groups)):
        for chunk in map(group.column, range(group.num_columns)):
            sizes[chunk.path_in_schema] += chunk.total_uncompressed_size
    return sizes


def _long_text_size(cells: pa.Array) -> int:
    if not pa.types.is_dictionary(cells.type) or cells.dictionary.nbytes <= LONG_TEXT:
        return 0
    sizes = pc.binary_length(cells.dictionary.cast(pa.large_binary())).take(cells.indices)
    return pc.sum(sizes.filter(pc.greater(sizes, LONG_TEXT))).as_py() or 0


def _range_index(schema: pa.Schema, rows: int) -> dict[str, pa.Array]:
    """pandas keeps an index of evenly spaced ids in the file's metadata alone."""
    try:
        indexes = (schema.pandas_metadata or {}).get("index_columns", [])
        ranges = {
            str(index["name"]): range(index["start"], index["stop"], index["step"])
            for index in indexes
            if isinstance(index, dict) and index["name"] not in (None, *schema.names)
        }
    except (ValueError, KeyError, TypeError):
        return {}
    return {name: pa.array(ids) for name, ids in ranges.items() if len(ids) == rows}


def typed_sheet(label: str, names: list[str], columns: Sequence[pa.Array | pa.ChunkedArray | None], rows: int) -> Sheet:
    """A column of None is empty."""
    stored = np.full((len(names), rows), np.nan)
    texts = [pa.nulls(rows, pa.string())] * len(names)
    by_type: dict[pa.DataType, dict[int, list[pa.Array]]] = {}
    for index, column in enumerate(columns):
        if column is not None:
            by_type.setdefault(column.type, {})[index] = getattr(column, "chunks", [column])
    for kind, alike in by_type.items():
        cells = pa.chunked_array([chunk for chunks in alike.values() for chunk in chunks], kind)
        if (numbers := _numbers(cells)) is not None:
            stored[list(alike)] = numbers.reshape(len(alike), rows)
            continue
        written = _texts(cells)
        for order, index in enumerate(alike):
            texts[index] = written.slice(order * rows, rows)
    joined = pa.chunked_array(texts, pa.string()).combine_chunks()
    durations = frozenset(index for kind in by_type if pa.types.is_duration(kind) for index in by_type[kind])
    return Sheet(label, names, np.arange(rows) + 1, joined, stored.ravel(), durations=durations)


def _numbers(cells: pa.ChunkedArray) -> np.ndarray | None:
    kind = cells.type
    if pa.types.is_duration(kind):
        return cells.cast(pa.int64()).to_numpy() / _TICKS_A_DAY[kind.unit]
    if pa.types.is_decimal(kind) and kind.scale > 0:
        return cells.cast(pa.string()).cast(pa.float64()).to_numpy()
    if pa.types.is_integer(kind) and (pc.max(cells).as_py() or 0) <= 2**53:  # a longer id would lose digits
        return cells.to_numpy()
    if pa.types.is_floating(kind):
        return cells.to_numpy() if kind == pa.float64() else _as_typed(cells.to_numpy())
    return None


def _as_typed(narrow: np.ndarray) -> np.ndarray:
    """0.1 for the float32 nearest to it, which is 0.10000000149 as a double."""
    values = narrow.astype(float)
    with np.errstate(all="ignore"):
        scale = 10.0 ** (np.finfo(narrow.dtype).precision - 1 - np.floor(np.log10(np.abs(values))))
        short = np.round(values * scale) / scale
        return np.where((scale >= 1) & (short.astype(narrow.dtype) == narrow), short, values)


def _texts(cells: pa.ChunkedArray) -> pa.Array:
    try:
        return cells.cast(pa.string()).combine_chunks()
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError):  # bytes that are no text, such as a UUID's
        values = (cell.hex() if isinstance(cell, bytes) else cell for cell in cells.to_pylist())
        return pa.array([None if value is None else str(value) for value in values], pa.string())
