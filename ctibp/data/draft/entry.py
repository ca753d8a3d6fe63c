"""One item of a draft's `data:`."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from ctibp.data.draft.conventions import named_like
from ctibp.data.read.ledger import Ledger
from ctibp.data.read.sheet import Sheet
from ctibp.data.read.table import Table
from ctibp.data.read.where import first_failed
from ctibp.settings.files import Source
from ctibp.settings.questions import EndpointSettings
from ctibp.settings.section import UNDECIDED

SEARCHED = 300  # leading columns, among which ids and roles are looked for


@dataclass
class Entry:
    sheet: Sheet
    options: dict[str, Any]
    notes: list[str] = field(default_factory=list)
    usable: bool = True
    undecided: str = ""  # a `where` column whose value only the user can choose
    open: dict[str, Any] = field(default_factory=dict)  # options as they are written, where they await a choice
    repeats: bool = False  # whether its options leave a patient several rows
    later: str = ""  # why its own columns are no baseline ones, if they are not
    endpoints: list[EndpointSettings] = field(default_factory=list)  # of its rows; their codes are placeholders

    @cached_property
    def table(self) -> Table:
        return Table.of(self.sheet)

    @property
    def source(self) -> Source:
        return Source(**self.options)

    @property
    def kept(self) -> Table:
        """The rows that meet its `where`."""
        return self.table.of_rows((first_failed(self.table, self.source.where, (), Ledger()) < 0).nonzero()[0])

    @property
    def written_options(self) -> dict[str, Any]:
        options = {key: value for key, value in self.options.items() if value} | self.open
        return options | ({"where": options.get("where", {}) | {self.undecided: UNDECIDED}} if self.undecided else {})

    def named(self, patterns: Sequence[str]) -> list[str]:
        return named_like(self.sheet.names[:SEARCHED], patterns)

    def first_named(self, patterns: Sequence[str]) -> str | None:
        return next(iter(self.named(patterns)), None)

    def values(self, name: str) -> Counter[str]:
        return tally(self.table, name)

    def keep(self, name: str, condition: Any, note: str = "") -> None:
        self.options["where"] = self.options.get("where", {}) | {name: condition}
        self.notes += [note] * bool(note)

    def prefix_for(self, names: list[str]) -> str:
        """The file's name, unless the columns already start alike."""
        if len(names) > 1 and len(stems := set(map(stem_of, names))) == 1 and len(stems.pop()) > 2:
            return ""
        stem = self.options.get("sheet") or Path(self.options["path"]).name.partition(".")[0]
        return re.sub(r"\W+", "_", stem.lower()) + "_"


def stem_of(name: str) -> str:
    """What a glob of such names would start with: the first word, or the letters before a number."""
    return re.match(r"[^\W_]+[_.:|-]|[^\W\d_]*", name)[0]  # type: ignore[index]


def texts_in(table: Table, name: str) -> list[str]:
    return table.texts(table.cells[table.find(name)[0]])


def numbers_in(table: Table, name: str) -> np.ndarray:
    return table.numbers(table.cells[table.find(name)[0]])[0]


def tally(table: Table, name: str) -> Counter[str]:
    """How often a column holds each text."""
    return Counter(filter(None, texts_in(table, name)))
