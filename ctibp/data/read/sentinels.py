"""Cells that stand for a missing value but pass for a number or a level, such as -999 and #REF!."""

from collections.abc import Sequence

import numpy as np

from ctibp.data.read.codes import SPREADSHEET_ERROR, is_missing
from ctibp.data.read.ledger import Ledger
from ctibp.data.read.numerals import as_number
from ctibp.data.read.table import Table

_LONG_CODES = [
    float(digit * length + ending)
    for length in range(1, 12)
    for digit, endings in (("9", ("9", "8", "7", "9.9", "9.99")), ("8", ("8",)), ("7", ("7",)))
    for ending in endings
]
_LEAST_INTEGERS = (-(2.0**15), -(2.0**31), -(2.0**63))  # a gap, once it has been stored as an integer
CODES = frozenset([*_LONG_CODES, *(-code for code in _LONG_CODES), 9, -9, -8, -7, -1, *_LEAST_INTEGERS])
_SORTED_CODES = np.array(sorted(CODES))
_LEAST_OTHERS = 10  # values, to say what is far from them
_SHORT = 10  # codes below this size are often true values
_REPEATS_IN_BLOCK = 3


def refuse_sentinels(
    table: Table,
    cells: np.ndarray,
    values: np.ndarray,
    not_missing: Sequence[str],
    ledger: Ledger,
    in_block: bool = False,
) -> None:
    """Refuses the usual codes where they lie far outside a column's other values."""
    cells, values = np.atleast_2d(cells, values)
    codes = np.setdiff1d(_SORTED_CODES, [as_number(text) or 0 for text in not_missing])
    ends = np.round([np.fmin.reduce(values, axis=1, initial=np.inf), np.fmax.reduce(values, axis=1, initial=0)], 4)
    suspects = np.flatnonzero(np.isin(ends, codes).any(axis=0))
    if in_block:  # spares the thousands of counts that end at 9, or at one 99
        repeated = np.isin(values[suspects].round(4), codes[codes > _SHORT]).sum(axis=1) >= _REPEATS_IN_BLOCK
        suspects = suspects[repeated | (ends[0, suspects] < -_SHORT)]
    for column in suspects:
        if (found := far_codes(values[column], codes, in_block)).any():
            remedy = (
                "List it under `missing:`, or under its column's or endpoint's `not_missing:` if it is a true value."
            )
            table.refuse(cells[column], found, f"looks like a code for a missing value. {remedy}", ledger)


def far_codes(values: np.ndarray, codes: np.ndarray = _SORTED_CODES, in_block: bool = False) -> np.ndarray:
    coded = np.isin(values.round(4), codes)
    others = values[~coded & ~np.isnan(values)]
    if len(others) < _LEAST_OTHERS or not (spread := np.ptp(others)):
        return coded & (values <= -999)  # as in a few new patients
    gaps = np.where(coded, np.maximum(others.min() - values, values - others.max()), 0) / spread
    short = np.abs(values) < _SHORT
    # The only negative value of a measurement need not be far to be a code; a 9 on a scale has to be very far.
    alone_below_zero = (values < 0) & (others.min() >= 0) & (len(np.unique(others)) >= _LEAST_OTHERS)
    far = gaps > np.where(alone_below_zero, np.where(short, 0.25, 0), np.where(short, 2, 1))
    repeats = (values[far, None] == np.unique(values[far])).sum(axis=0).max(initial=0)
    if in_block:  # among thousands of counts, some are 9 or 99 by chance
        return far & ~short & ((repeats >= _REPEATS_IN_BLOCK) | (values < 0) & (gaps > 5))
    return far & ((repeats >= 2) | ~short & (alone_below_zero | (gaps > 5)))


def among_values(values: np.ndarray, coded: np.ndarray, margin: float = 0) -> np.ndarray:
    """Which of the `coded` values lie within the range of the others, or above it by a share of it."""
    others = values[~coded]
    low, high = np.fmin.reduce(others, initial=np.inf), np.fmax.reduce(others, initial=-np.inf)
    return coded & (values > low) & (values < high + margin * max(high - low, 0))


def refuse_spreadsheet_errors(table: Table, cells: np.ndarray, missing: Sequence[str], ledger: Ledger) -> None:
    codes, texts = table.labels(cells)
    errors = np.array([bool(SPREADSHEET_ERROR.fullmatch(text)) for text in texts])
    if errors.any():
        errors &= ~is_missing(texts, missing)
        complaint = "is a spreadsheet's error. Correct it, or list it under `missing:`."
        table.refuse(cells, errors[codes], complaint, ledger)
