"""The cells of one file, whatever its format, before anything is known of their meaning."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ctibp.data.read.numerals import as_text, parse_numbers
from ctibp.text import fold, shorten, tidy

UNNAMED = "unnamed_"  # followed by the column's number
HEADER_WITHIN = 200  # rows


@dataclass(frozen=True)
class Sheet:
    """A cell's position is its column times the number of rows, plus its row."""

    label: str
    header: Sequence[str]
    rows: np.ndarray  # each row's number, as a spreadsheet would show it
    texts: pa.Array  # by position; null for an empty cell, and for one that is stored as a number
    stored: np.ndarray | None = None  # by position, the numbers of a format that has them; else NaN
    delimiter: str = ""
    mark: str = ""  # the decimal mark, as `numerals` has it
    encoding: str = ""
    descriptions: dict[str, str] = field(default_factory=dict)  # SAS and Parquet labels
    durations: frozenset[int] = frozenset()  # columns of a duration type, which are held in days
    comments: tuple[int, ...] = ()  # rows below the header that were skipped
    known_at: tuple[float, ...] = ()  # by column of a sheet of summaries, the end of its window; 0 if at baseline
    grades: tuple[tuple[str, ...], ...] = ()  # and its levels in order, if it has any

    @cached_property
    def names(self) -> list[str]:
        return [tidy(name) or f"{UNNAMED}{index + 1}" for index, name in enumerate(self.header)]

    def place(self, position: int) -> tuple[str, int]:
        column, row = divmod(position, len(self.rows))
        return f"{self.label}, column '{shorten(self.names[column])}'", int(self.rows[row])

    def labels(self, positions: np.ndarray) -> tuple[np.ndarray, list[str]]:
        """Each cell's index in a list of texts."""
        encoded = self.texts.take(positions).fill_null("").dictionary_encode()
        codes = encoded.indices.to_numpy(writable=True, zero_copy_only=False)
        texts = [tidy(text) for text in encoded.dictionary.to_pylist()]
        if self.stored is not None:
            numbers = self.stored[positions]
            known = ~np.isnan(numbers)
            distinct, inverse = np.unique(numbers[known], return_inverse=True)
            codes[known] = len(texts) + inverse
            texts += map(as_text, distinct)
        return codes, texts

    def numbers(self, positions: np.ndarray, missing: Collection[str]) -> tuple[np.ndarray, np.ndarray]:
        if self.stored is None:
            return parse_numbers(self.texts.take(positions), self.mark, missing)
        values, kinds = self.stored[positions], np.zeros(len(positions), np.int8)
        written = np.isnan(values)
        values[written], kinds[written] = parse_numbers(self.texts.take(positions[written]), self.mark, missing)
        return values, kinds

    def distinct(self, positions: np.ndarray) -> int:
        """How many different texts and numbers they hold."""
        numbers = 0 if self.stored is None else len(np.unique(self.stored[positions]))
        return numbers + pc.count_distinct(self.texts.take(positions)).as_py()

    def blank(self, positions: np.ndarray) -> np.ndarray:
        blank = pc.equal(pc.utf8_trim_whitespace(self.texts.take(positions)), "").fill_null(True).to_numpy(False)
        return blank if self.stored is None else blank & np.isnan(self.stored[positions])


def is_comment(row: Sequence[str]) -> bool:
    return bool(row) and row[0].lstrip().startswith(("#", "!", "```"))


def holds_key(row: list[str], keys: Collection[str]) -> bool:
    wanted = {fold(key).lstrip("# ") for key in keys}
    ends = row if len(row) < 200 else row[:100] + row[-100:]  # enough to know a wide header by
    return any(fold(cell).lstrip("# ") in wanted for cell in ends)


def find_header(rows: list[list[str]], keys: Collection[str]) -> int:
    """The row that names the patient's column; failing that, the first about as full as the rows below."""
    filled = [sum(map(bool, map(str.strip, row))) for row in rows]
    if keyed := [index for index, row in enumerate(rows) if holds_key(row, keys)]:
        keyed = [index for index in keyed if not is_comment(rows[index])] or keyed
        fullest = max(filled[index] for index in keyed)  # a title has fewer cells, and a patient's row comes later
        return next(index for index in keyed if filled[index] > fullest / 2)
    filled = [0 if is_comment(row) else count for row, count in zip(rows, filled, strict=True)]
    most = max(filled)
    enough = min(0.8 * most, most - 1) if most > 2 else most  # a header's first cell may be blank
    return next(index for index, count in enumerate(filled) if count >= enough)
