"""Numbers as people write them: decimal commas, grouped thousands and detection limits."""

import re
from collections.abc import Collection

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ctibp.data.types import ABOVE, BELOW, EXACT
from ctibp.text import fold

# What a cell can be besides EXACT, BELOW or ABOVE.
NOT_A_NUMBER, AMBIGUOUS = 2, 3

UNKNOWN = "?"  # the decimal mark of a file that could have either; "" where it has shown none
LARGEST = 1e100  # squares of anything larger overflow

_SIGNS = {"<": BELOW, "<=": BELOW, "≤": BELOW, ">": ABOVE, ">=": ABOVE, "≥": ABOVE, "": EXACT}
_LIMIT = re.compile(r"(<=?|>=?|≤|≥|) ?(.*)")
_EITHER_WAY = r"[+-]?[1-9]\d{0,2}[.,]\d{3}"  # 1,234 or 1.234
_BEYOND_CHANCE = 30  # numbers with three decimals each, in a column that drops trailing zeros
_SEVERAL = 3  # more numbers such as 1.814 than whole ones under 10, among which true decimals would lie
_USUAL_MISSING = ("", "NA", "N/A", "#N/A", "<NA>", "NaN", "NULL", ".", "._")
_SAS_MISSING = tuple(f".{letter}" for letter in "abcdefghijklmnopqrstuvwxyz")
MISSING = frozenset(map(fold, _USUAL_MISSING + _SAS_MISSING))


def _pattern(mark: str) -> str:
    grouped = rf"[1-9]\d{{0,2}}(?:[{',' if mark == '.' else '.'} ']\d{{3}})+"
    return rf"[+-]?(?:(?:\d+|{grouped})(?:[{mark}]\d*)?|[{mark}]\d+)(?:[eE][+-]?\d+)?"


_WRITTEN_WITH = {mark: re.compile(_pattern(mark), re.ASCII) for mark in ".,"}


def _readings(text: str) -> dict[str, float]:
    """The number that a folded text is, under each decimal mark that it fits."""
    text = text.replace("\N{MINUS SIGN}", "-").replace("\N{RIGHT SINGLE QUOTATION MARK}", "'")
    return {
        mark: float(re.sub(rf"[^\de{mark}+-]", "", text).replace(",", "."))
        for mark, pattern in _WRITTEN_WITH.items()
        if pattern.fullmatch(text)
    }


def as_number(text: str) -> float | None:
    """The number that a code or a level stands for, if any."""
    readings = _readings(fold(text))
    return readings.get(".", readings.get(","))


def as_text(number: float) -> str:
    return repr(float(number) + 0.0).removesuffix(".0")


def decimal_mark(cells: pa.Array, columns: np.ndarray, delimiter: str, expected: str = "") -> str:
    """What a sample of a file's numbers, from the given columns, says that 1.234 and 1,234 mean.

    The `expected` mark, that of an earlier export, holds unless these numbers contradict it.
    """
    cells = pc.utf8_trim(cells, " <>=≤≥")

    def fits(pattern: str) -> np.ndarray:
        return pc.match_substring_regex(cells, f"^{pattern}$").fill_null(False).to_numpy(False)

    point, comma = fits(_pattern(".")), fits(_pattern(","))
    shown = [mark for mark, only in ((".", point & ~comma), (",", comma & ~point)) if only.any()]
    if expected:
        contradicted = expected not in shown and (shown or delimiter == expected)
        return UNKNOWN if contradicted else expected
    if shown == [","]:
        return ","
    # 712 beside 1.814 in a column without other decimals: those points may group thousands.
    doubtful = columns[fits(_EITHER_WAY) & fits(r".*\..*")]
    grouped = np.setdiff1d(np.intersect1d(doubtful, columns[fits(r"\d{3}")]), columns[point & ~comma])
    if shown == ["."]:
        size = columns.max() + 1
        thousands, units = (np.bincount(columns[fits(each)], minlength=size) for each in (r"[1-9]\.\d{3}", r"\d"))
        beyond_chance = (np.bincount(doubtful, minlength=size) >= _BEYOND_CHANCE) | (thousands >= units + _SEVERAL)
        return UNKNOWN if beyond_chance[grouped].any() else "."
    return UNKNOWN if delimiter == ";" or grouped.size else ""


def parse_number(text: str, mark: str) -> tuple[float, int]:
    """One cell's value and kind."""
    text = fold(text)
    if text in MISSING or text == "none":
        return np.nan, EXACT
    sign, digits = _LIMIT.findall(text)[0]
    readings = _readings(digits)
    if not readings:
        return np.nan, NOT_A_NUMBER
    if len(set(readings.values())) == 1:
        return next(iter(readings.values())), _SIGNS[sign]
    if mark in readings or (mark == "" and "." in digits):
        return readings[mark or "."], _SIGNS[sign]
    return np.nan, AMBIGUOUS


def parse_numbers(texts: pa.Array, mark: str, missing: Collection[str]) -> tuple[np.ndarray, np.ndarray]:
    """Values and kinds. Arrow converts the plain numbers, and each other distinct text is parsed once."""
    kinds = np.zeros(len(texts), np.int8)
    pointed = texts
    if mark in (",", UNKNOWN):  # hide points from Arrow, as they may group thousands
        pointed = pc.replace_substring(texts, ".", "_")
    if mark == ",":
        pointed = pc.replace_substring(pointed, ",", ".")
    try:
        return _cast(pointed), kinds
    except pa.ArrowInvalid:
        plain = pc.match_substring_regex(pointed, r"^-?\d+(\.\d+)?([eE][+-]?\d+)?$").fill_null(True)
    values = _cast(pc.if_else(plain, pointed, None))
    others = np.flatnonzero(~plain.to_numpy(False))
    encoded = texts.take(others).dictionary_encode()
    declared = set(map(fold, missing))
    distinct = encoded.dictionary.to_pylist()
    parsed = [(np.nan, EXACT) if fold(text) in declared else parse_number(text, mark) for text in distinct]
    values[others], kinds[others] = np.reshape(parsed, (-1, 2))[encoded.indices.to_numpy()].T
    return values, kinds


def _cast(texts: pa.Array) -> np.ndarray:
    return texts.cast(pa.float64()).to_numpy(zero_copy_only=False, writable=True)
