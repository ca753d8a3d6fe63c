"""Dates, in any spelling that leaves no doubt."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from ctibp.data.read.codes import is_missing
from ctibp.data.read.ledger import Ledger
from ctibp.data.read.table import NO_CELL, Table
from ctibp.text import fold

EXAMPLES = "dates such as 2024-01-31 or 31JAN2024"
_PLAIN = ("ISO8601", "%d%b%Y", "%d-%b-%Y", "%d %b %Y", "%d.%m.%Y", "%Y/%m/%d")
_EITHER_ORDER = ("%d/%m/%Y", "%m/%d/%Y")
_CLOCK = re.compile(r"[T :]\d\d?:\d\d.*")
_PARTIAL = re.compile(r"(19|20)\d\d(-\d\d|---\d\d)?")  # as SDTM writes a date of which a part is unknown
_SECONDS_IN_DAY = 86_400


def moments(texts: Sequence[str]) -> np.ndarray:
    """In days since 1970, or NaN. 03/04/2024 is read only if the other texts show which is the month."""
    found = np.fmax.reduce([_parsed(texts, form) for form in _PLAIN])
    readings = [_parsed(texts, form) for form in _EITHER_ORDER]
    slashed = ~np.isnan(np.fmax(*readings))
    fitting = [reading for reading in readings if not np.isnan(reading[slashed]).any()]
    return np.fmax(found, fitting[0]) if len(fitting) == 1 else found


def _parsed(texts: Sequence[str], form: str) -> np.ndarray:
    dates = pd.to_datetime(list(texts), format=form, errors="coerce", utc=True)
    return (dates - pd.Timestamp(0, tz="UTC")).total_seconds().to_numpy() / _SECONDS_IN_DAY


def calendar_days(table: Table, cells: np.ndarray, missing: Sequence[str], ledger: Ledger) -> np.ndarray:
    """The time of day is ignored. A partial date is missing."""
    codes, texts = table.labels(cells)
    unknown = is_missing(texts, missing) | np.array([bool(_PARTIAL.fullmatch(text)) for text in texts])
    days = np.where(unknown, np.nan, np.floor(moments([_CLOCK.sub("", text) for text in texts])))
    table.refuse(cells, (np.isnan(days) & ~unknown)[codes], f"is not a clear date. Export {EXAMPLES}.", ledger)
    return days[codes]


@dataclass(frozen=True)
class Roster:
    """The first file, where the date of randomization usually is."""

    table: Table
    patients: Sequence[str]

    @cached_property
    def rows(self) -> dict[str, int]:
        """By folded id."""
        return {fold(patient): row for row, patient in enumerate(self.patients)}

    def cells(self, name: str, ids: Sequence[str]) -> np.ndarray:
        cells = np.append(self.table.column(name, "origin"), NO_CELL)
        return cells[[self.rows.get(fold(patient), -1) for patient in ids]]
