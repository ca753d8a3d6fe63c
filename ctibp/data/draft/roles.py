"""Candidates for the arm and the endpoint, and the columns that copy them."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ctibp.data.audit.leaks import find_leaks
from ctibp.data.draft.conventions import ARM, STATUS, TIME, named_like
from ctibp.data.draft.layout import Layout, tally
from ctibp.data.draft.proposals import Proposal
from ctibp.data.read.codes import is_missing, meaning
from ctibp.data.read.columns import Reader, levels_of
from ctibp.data.read.declared import Group
from ctibp.data.read.numerals import NOT_A_NUMBER
from ctibp.data.read.table import Findings, Table
from ctibp.data.types import Measurements
from ctibp.settings.columns import ColumnSettings
from ctibp.text import fold

_MOST_CODES = 12


@dataclass(frozen=True)
class Roles:
    """Each a list of columns, the likeliest first."""

    arm: list[str]
    time: list[str]
    status: list[str]

    @property
    def chosen(self) -> list[str]:
        return self.arm[:1] + self.time[:1] + self.status[:1]


def codes_in(table: Table, name: str) -> dict[str, int]:
    """A column's codes in order, and how many patients have each."""
    seen = tally(table, name)
    counts = {text: seen[text] for text, gap in zip(seen, is_missing(list(seen), ()), strict=True) if not gap}
    totals: Counter[str | float] = Counter()
    for text, count in counts.items():
        totals[meaning(text)] += count
    return {level: totals[meaning(level)] for level in levels_of(counts)}


def find_roles(layout: Layout) -> Roles:
    table = layout.table

    def coded(patterns: Sequence[str], least: int) -> list[str]:
        return [
            name
            for name in named_like(table.names, patterns)[:20]
            if least <= len(codes_in(table, name)) <= _MOST_CODES
        ]

    arm, status = coded(ARM, 2), coded(STATUS, 1)
    time = [name for name in named_like(table.names, TIME)[:20] if name not in status[:1] and _holds_times(table, name)]
    return Roles(arm, time, status)


def _holds_times(table: Table, name: str) -> bool:
    values, kinds = table.numbers(table.cells[table.find(name)[0]])
    return len(np.unique(values[values > 0])) > 2 and (kinds == NOT_A_NUMBER).mean() < 0.2


def self_evident(codes: Sequence[str], pattern: str) -> tuple[str, str] | None:
    """Of two codes, the one that says in words what it is, and then the other."""
    telling = [code for code in codes if re.fullmatch(pattern, fold(code))]
    if len(codes) != 2 or len(telling) != 1:
        return None
    return telling[0], next(code for code in codes if code != telling[0])


def doubt_copies(table: Table, roles: Roles, proposals: list[Proposal]) -> list[Proposal]:
    """Marks the proposals that copy the arm or the endpoint; a block's copies get proposals of their own."""
    active = [proposal for proposal in proposals if not proposal.doubt]
    groups = [
        Group(
            ColumnSettings(**p.settings), [table.names[i] for i in p.indexes], p.indexes, p.name if p.is_block else ""
        )
        for p in active
    ]
    owners = [(proposal, index) for proposal in active for index in proposal.indexes]
    measurements = Reader(table, (), Findings()).read(groups)
    leaks = _leaks(table, roles, measurements)
    singled_out = []
    for position, fault in leaks.items():
        proposal, index = owners[position]
        if proposal.is_block:
            singled_out.append(proposal := Proposal(table.names[index], [index], proposal.settings))
        proposal.doubt = fault.removeprefix("is ")
    return singled_out


def _leaks(table: Table, roles: Roles, measurements: Measurements) -> dict[int, str]:
    """What the codes mean is not known yet, so each is tried."""

    def coded(name: str) -> np.ndarray:
        return table.match(table.cells[table.find(name)[0]], list(codes_in(table, name)))

    leaks: dict[int, str] = {}
    rows = np.arange(table.cells.shape[1])
    if roles.time and roles.status:
        time, status = table.numbers(table.cells[table.find(roles.time[0])[0]])[0], coded(roles.status[0])
        rows = np.flatnonzero(~np.isnan(time) & (status >= 0))  # not screen failures, who lack most columns
        measurements = measurements.of_patients(rows)
        for event in (status[rows] > 0, status[rows] == 0):
            leaks |= find_leaks(measurements, None, time[rows], event)
    if roles.arm:
        arms = coded(roles.arm[0])[rows]
        codes = np.unique(arms[arms >= 0])
        for arm in codes if len(codes) > 2 else codes[:1]:
            leaks |= find_leaks(measurements, arms == arm, None, None)
    return leaks
