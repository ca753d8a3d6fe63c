"""Delimited text, from a header that may lie below titles."""

import csv
import re
from collections import Counter
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import replace
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from ctibp.data.limits import check_shape
from ctibp.data.read.sheet import HEADER_WITHIN, Sheet, find_header, holds_key, is_comment
from ctibp.errors import InputError
from ctibp.text import counted, listing, to_utf8

_DELIMITERS = "\t;|, "  # the later a sign stands, the likelier it is to be part of a value
_LINE = re.compile(rb"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+")
_HEAD = 100_000  # bytes


class _OpenQuoteError(InputError):
    pass


def read_delimited(data: bytes, label: str, keys: Collection[str], encoding: str | None) -> Sheet:
    data, encoding = to_utf8(data, label, encoding)
    if not data or data.isspace():
        raise InputError(f"{label} is empty. Export it again.")
    head = _head(data)
    delimiter = max(_DELIMITERS, key=lambda delimiter: _fit(_split(head, delimiter)[0], keys))
    rows, ends = _split(head, delimiter)
    if not rows:
        raise InputError(f"{label} is not a table. Save it as CSV, or give it its format's extension.")
    at = find_header(rows, keys)
    # A spare cell in every row is R's row name, unless a decimal comma or an unquoted space explains it.
    row_names = delimiter in "\t;|" or '" "' in head[ends[at] - 1] or not holds_key(rows[at], keys)
    header = _header(rows[at], rows[at + 1 :], keys, row_names)
    check_shape(label, data.count(b"\r" if head[0].endswith("\r") else b"\n"), len(header))
    start = len("".join(head[: ends[at]]).encode())
    body = _unpadded(pa.py_buffer(data).slice(start), "".join(head), delimiter)
    empty = Sheet(label, header, np.empty(0), pa.nulls(0), delimiter=delimiter, encoding=encoding)
    try:
        sheet = _parse(empty, body, at + 2, quoted=True)
        if b'"' in data:
            _refuse_open_quote(sheet)
    except _OpenQuoteError:
        if delimiter in "\t|":  # such files are often written without quoting, so that a quote is plain text
            with suppress(InputError):
                return _parse(empty, body, at + 2, quoted=False)
        raise
    return sheet


def _head(data: bytes) -> list[str]:
    lines: list[str] = []
    sizes = []
    for line in islice(_LINE.finditer(data), HEADER_WITHIN):
        lines.append(line[0].decode())
        if not is_comment(lines[-1:]):  # a GEO series has dozens of long ones
            sizes.append(len(line[0]))
        if sum(sizes[:-1]) > _HEAD and len(sizes) > 2:
            break
    return lines


def _split(lines: list[str], delimiter: str) -> tuple[list[list[str]], list[int]]:
    """The rows, and the number of the line on which each ends."""
    stripped = (line.rstrip(" \r\n") + "\n" for line in lines)
    reader = csv.reader(stripped, delimiter=delimiter, skipinitialspace=True)
    rows, ends = [], []
    with suppress(csv.Error):  # under a wrong delimiter, a wide row is one oversized cell
        for row in reader:
            rows.append(row)
            ends.append(reader.line_num)
    return rows, ends


def _fit(rows: list[list[str]], keys: Collection[str]) -> tuple[bool, int]:
    """A delimiter is right if it sets the patient's column apart, and then if it gives rows of one width."""
    rows = [row for row in rows if len(row) > 1]
    widths = Counter(len(row) for row in rows if not is_comment(row))
    return any(holds_key(row, keys) for row in rows), max(widths.values(), default=0)


def _header(names: list[str], below: list[list[str]], keys: Collection[str], row_names: bool) -> list[str]:
    """The names, made as many as the rows below have cells where that loses nothing."""
    if names and not any(key.startswith("#") for key in keys):
        names = [names[0].lstrip("# "), *names[1:]]
    below = [row for row in below if len(row) > 1 and not is_comment(row)]
    widths = {len(row) for row in below}
    if len(widths) != 1:
        return names
    (width,) = widths
    if not any(cell.strip() for row in [names, *below] for cell in row[min(width, len(names)) :]):
        return (names + [""] * width)[:width]  # a separator ends the header or the rows, not both
    if width == len(names) + 1 and row_names:
        return ["", *names]  # R's write.table gives its row names no heading
    return names


def _unpadded(body: pa.Buffer, head: str, delimiter: str) -> pa.Buffer:
    """Without the spaces that align columns or precede quotes, which Arrow would take for content."""
    if delimiter == " ":
        padding = r"(?<![^\r\n]) +| +(?![^ \r\n])"
    elif delimiter + " " in head:
        padding = rf'(?<=[{delimiter}]) +(?=")'
    else:
        return body
    return pa.py_buffer(re.sub(f'("[^"]*")|{padding}'.encode(), rb"\1", body.to_pybytes()))


def _parse(empty: Sheet, body: pa.Buffer, first: int, quoted: bool) -> Sheet:
    """The sheet with every cell as text. `first` is the number of the body's first row."""
    delimiter, width = empty.delimiter, len(empty.header)
    skipped: list[pyarrow.csv.InvalidRow] = []

    def skip(row: pyarrow.csv.InvalidRow) -> str:
        skipped.append(row)
        return "skip"

    try:
        table = _arrow_table(body, delimiter, width, quoted, None)
    except pa.ArrowInvalid:  # Arrow numbers the rows that do not fit only when it works on one thread
        table = _arrow_table(body, delimiter, width, quoted, skip)
    written = [row for row in skipped if row.text.strip(f' \t\x1a"{delimiter}')]
    if ragged := [row for row in written if not _is_comment_line(row, delimiter)]:
        raise (_OpenQuoteError if re.search(r"[\r\n]", ragged[0].text) else InputError)(
            f"{empty.label}, row {listing([first + row.number - 1 for row in ragged])}: "
            f"{counted(ragged[0].actual_columns, 'cell')} where the header has {width:,}. Mend or remove the "
            f"row, and put quotes around any value that holds {delimiter!r}."
        )
    numbers = np.delete(np.arange(len(table) + len(skipped)), [row.number - 1 for row in skipped]) + first
    chunks = [chunk for column in table.itercolumns() for chunk in column.chunks]
    texts = pa.chunked_array(chunks, pa.string()).combine_chunks()
    if not quoted:
        texts = pc.replace_substring_regex(texts, r'^"(.*)"$', r"\1")
    comments = tuple(first + row.number - 1 for row in written if row.text.lstrip().startswith("#"))
    return replace(empty, rows=numbers, texts=texts, comments=comments)


def _is_comment_line(row: pyarrow.csv.InvalidRow, delimiter: str) -> bool:
    """One with most of a row's cells may be a patient, and one that a quote prolongs may hide some."""
    like_a_row = delimiter != " " and row.actual_columns > max(row.expected_columns / 2, 2)
    return is_comment([row.text]) and not like_a_row and not re.search(r"[\r\n]", row.text)


def _arrow_table(
    body: pa.Buffer, delimiter: str, width: int, quoted: bool, on_misfit: Callable[..., str] | None
) -> pa.Table:
    names = list(map(str, range(width)))
    # Arrow pays for each column of each block, so the wider the file, the larger its blocks.
    # A row must fit in one, so the second attempt takes the file whole.
    block = len(body) + 2 if on_misfit else min(max(width * 20_000, 1 << 22), len(body) + 2)
    return pyarrow.csv.read_csv(
        body or pa.py_buffer(b"\n"),
        pyarrow.csv.ReadOptions(column_names=names, block_size=block, use_threads=block < len(body)),
        pyarrow.csv.ParseOptions(
            delimiter=delimiter,
            quote_char='"' if quoted else False,
            newlines_in_values=True,
            ignore_empty_lines=False,
            invalid_row_handler=on_misfit,
        ),
        pyarrow.csv.ConvertOptions(
            column_types=dict.fromkeys(names, pa.string()), null_values=[""], strings_can_be_null=True, check_utf8=False
        ),
    )


def _refuse_open_quote(sheet: Sheet) -> None:
    """A quote that is never closed swallows the rows below it, and their patients with them."""
    if np.frombuffer(sheet.texts.buffers()[2], np.uint8).min(initial=255) > ord("\r"):
        return
    broken = pc.indices_nonzero(pc.match_substring_regex(sheet.texts, r"[\r\n]"))
    for position, text in zip(broken.to_pylist(), sheet.texts.take(broken).to_pylist(), strict=True):
        first, *later = (line.count(sheet.delimiter) for line in re.split(r"[\r\n]+", text))
        before, signs = position // len(sheet.rows), max(len(sheet.header) - 1, 1)
        if before + first >= signs and first + sum(later) >= signs:  # its lines are whole rows
            column, row = sheet.place(position)
            raise _OpenQuoteError(f"{column}, row {row}: a quote opens and does not close. Close or remove it.")
