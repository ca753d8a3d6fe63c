"""Columns of a few codes, as an arm or a status is."""

import re
from collections import Counter
from collections.abc import Sequence

from ctibp.data.draft.conventions import ARM, CONTROL_CODE, named_like
from ctibp.data.draft.entry import SEARCHED, tally
from ctibp.data.read.codes import is_missing, meaning
from ctibp.data.read.columns import levels_of
from ctibp.data.read.table import NO_CELL, Table
from ctibp.text import fold

_MOST_CODES = 12


def codes_in(table: Table, name: str) -> dict[str, int]:
    """A column's codes in order, and how many patients have each. None if a patient has several."""
    if (table.cells[table.find(name)[0]] < NO_CELL).any():
        return {}
    seen = tally(table, name)
    counts = {text: seen[text] for text, gap in zip(seen, is_missing(list(seen), ()), strict=True) if not gap}
    totals: Counter[str | float] = Counter()
    for text, count in counts.items():
        totals[meaning(text)] += count
    return {level: totals[meaning(level)] for level in levels_of(counts)}


def coded_columns(table: Table, patterns: Sequence[str], least: int) -> list[str]:
    """Those named like this that have a few codes, the likeliest first."""
    return [name for name in named_like(table.names, patterns)[:SEARCHED] if has_codes(table, name, least)]


def arm_columns(table: Table) -> list[str]:
    """Those named like an arm; failing that, those with a code such as Placebo."""
    if named := coded_columns(table, ARM, least=2):
        return named
    coded = (name for name in table.names[:SEARCHED] if has_codes(table, name, least=2))
    return [name for name in coded if any(CONTROL_CODE.search(fold(code)) for code in codes_in(table, name))]


def has_codes(table: Table, name: str, least: int) -> bool:
    return len(table.find(name)) == 1 and least <= len(codes_in(table, name)) <= _MOST_CODES


def self_evident(codes: Sequence[str], pattern: str) -> tuple[str, str] | None:
    """Of two codes, the one that says in words what it is, and then the other."""
    telling = [code for code in codes if re.fullmatch(pattern, fold(code))]
    if len(codes) != 2 or len(telling) != 1:
        return None
    return telling[0], next(code for code in codes if code != telling[0])
