"""How the files fit together: which defines the patients, and which are long, transposed or an ADTTE."""

import os
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ctibp.data.draft import conventions
from ctibp.data.draft.conventions import named_like
from ctibp.data.read.formats import read_sheet, sheet_names
from ctibp.data.read.join import join, match_patients
from ctibp.data.read.reshape import Part, Reading, reshape
from ctibp.data.read.sheet import Sheet
from ctibp.data.read.table import Findings, Table
from ctibp.errors import InputError
from ctibp.settings.files import ROW_NUMBER, Source
from ctibp.settings.section import UNDECIDED
from ctibp.text import fold, listing, quoted

WIDE = 200  # columns; a joined file with more gets a prefix, so that one glob declares them
_SEARCHED = 300  # leading columns, among which ids and roles are looked for


@dataclass
class Entry:
    """One item of `data:`."""

    sheet: Sheet
    options: dict[str, Any]
    notes: list[str] = field(default_factory=list)
    usable: bool = True
    undecided: str = ""  # a `where` column whose value only the user can choose

    @property
    def table(self) -> Table:
        return Table.of(self.sheet)

    def first_named(self, patterns: Sequence[str]) -> str | None:
        return next(iter(named_like(self.sheet.names[:_SEARCHED], patterns)), None)

    @property
    def is_adtte(self) -> bool:
        return all(self.first_named([name]) for name in ("paramcd", "aval", "cnsr"))

    def values(self, name: str) -> Counter[str]:
        return tally(self.table, name)


@dataclass(frozen=True)
class Layout:
    entries: list[Entry]
    patient: str
    table: Table  # joined
    outcomes: frozenset[str]  # columns that only a joined ADTTE has


def tally(table: Table, name: str) -> Counter[str]:
    """How often a column holds each text."""
    return Counter(filter(None, table.texts(table.cells[table.find(name)[0]])))


def lay_out(paths: Sequence[Path], folder: Path) -> Layout:
    entries = [entry for path in dict.fromkeys(paths) for entry in _read(path, folder)]
    entries.sort(key=lambda entry: (entry.is_adtte, not _own_id(entry), not entry.first_named(conventions.ARM)))
    first = entries[0]
    patient = _own_id(first) or _fallback_id(first, len(entries))
    _select_rows(first, patient)
    if not first.usable:
        raise InputError(f"{first.sheet.label} repeats patients. Add a file with one row for each patient.")
    findings = Findings()
    base = reshape(first.sheet, Source(**first.options), Reading(patient), findings)
    table, outcomes = base.table, set()
    for entry in entries[1:]:
        _link(entry, patient, {*base.patients, *base.filtered})
        if entry.usable:
            before = set(table.names)
            table = _joined(table, base, entry, patient)
            outcomes |= set(table.names) - before if entry.is_adtte else set()
    return Layout(entries, patient, table, frozenset(outcomes))


def _read(path: Path, folder: Path) -> list[Entry]:
    written = Path(os.path.relpath(path.resolve(), folder.resolve())).as_posix()
    sheets = sheet_names(path)
    entries = []
    for options in [{"sheet": name} for name in sheets] or [{}]:
        sheet, _ = read_sheet(path, Source.model_validate({"path": str(path), **options}), conventions.ID_NAMES)
        entries.append(Entry(sheet, {"path": written, **options}))
    return entries


def _own_id(entry: Entry) -> str | None:
    """A column named like an id that tells the rows apart."""
    names = named_like(entry.sheet.names[:_SEARCHED], conventions.PATIENT)
    return next((name for name in names if set(entry.values(name).values()) == {1}), None)


def _fallback_id(entry: Entry, files: int) -> str:
    if name := entry.first_named(conventions.PATIENT):
        return name
    table = entry.table
    values, _ = table.numbers(table.cells[0])
    if set(entry.values(table.names[0]).values()) == {1} and not (values % 1 > 0).any():
        return table.names[0]
    if files > 1:
        raise InputError(f"{entry.sheet.label} has no column of patient ids to join on. Name it patient_id.")
    return ROW_NUMBER


def _link(entry: Entry, patient: str, ids: set[str]) -> None:
    """Find the first file's ids in this one, in a column or along its header."""
    names = entry.sheet.names
    searched = [*named_like(names[:_SEARCHED], conventions.PATIENT), *names[:2]]
    overlap = {name: len(ids & entry.values(name).keys()) for name in searched}
    key = max(overlap, key=lambda name: (fold(name) == fold(patient), overlap[name]))
    if len(ids.intersection(names)) > overlap[key]:
        entry.options |= {"transpose": names[0], "prefix": _prefix(entry, list(entry.values(names[0])))}
        entry.notes.append("has a column for each patient")
    elif not overlap[key]:
        entry.usable = False
        entry.notes.append(f"no column holds the first file's ids, such as {quoted(sorted(ids)[:2])}")
    else:
        if fold(key) != fold(patient):
            entry.options["patient"] = key
        _select_rows(entry, key)
        if len(names) > WIDE and "long" not in entry.options:
            entry.options["prefix"] = _prefix(entry, [name for name in names if name != key])


def _prefix(entry: Entry, names: list[str]) -> str:
    """The file's name, unless the columns already start alike."""
    if len(names) > 1 and len(os.path.commonprefix(names)) > 2:  # noqa: RUF071
        return ""
    stem = entry.options.get("sheet") or Path(entry.options["path"]).name.partition(".")[0]
    return re.sub(r"\W+", "_", stem.lower()) + "_"


def _select_rows(entry: Entry, key: str) -> None:
    """Bring a file down to one row for each patient."""
    if entry.is_adtte:
        parameter = entry.first_named(["paramcd"]) or ""
        seen = sorted(entry.values(parameter))
        entry.options["where"] = {parameter: "PFS" if "PFS" in seen else seen[0]}
        entry.undecided = parameter if len(seen) > 1 and "PFS" not in seen else ""
        entry.notes.append(f"ADaM time-to-event data; {parameter} holds {listing(seen, 20)}")
    elif key != ROW_NUMBER and max(entry.values(key).values(), default=1) > 1:
        _select_baseline(entry)
    elif (flag := entry.first_named(["ittfl", "randfl", "fasfl"])) and "Y" in entry.values(flag):
        entry.options["where"] = {flag: "Y"}


def _select_baseline(entry: Entry) -> None:
    name, value = entry.first_named(conventions.LONG_NAME), entry.first_named(conventions.LONG_VALUE)
    flag, day = entry.first_named(conventions.BASELINE_FLAG), entry.first_named(conventions.STUDY_DAY)
    visit = entry.first_named(conventions.VISIT)
    if name and value:
        entry.options["long"] = {"name": name, "value": value} | ({"last_by": day} if day else {})
        entry.options["prefix"] = _prefix(entry, list(entry.values(name)))
    if flag and "Y" in entry.values(flag):
        entry.options["where"] = {flag: "Y"}
        entry.notes.append("rows flagged as baseline")
    elif day and name and value:
        entry.options["where"] = {day: {"max": 1}}
        entry.notes.append("the last value up to day 1; check that it precedes the first dose")
    elif visit and (seen := list(entry.values(visit))):
        entry.options["where"], entry.undecided = {visit: seen[0]}, visit
        entry.notes.append(f"choose the baseline visit; {visit} holds {quoted(seen, 20)}")
    elif "long" not in entry.options and entry.first_named(conventions.ARM) is None:
        entry.usable = False
        entry.notes.append("repeats patients; add `where` or `long` to leave one row for each")


def _joined(table: Table, base: Part, entry: Entry, patient: str) -> Table:
    """With the entry's columns; any that disagree with earlier files' are set apart."""
    findings = Findings()
    try:
        part = reshape(entry.sheet, Source(**entry.options), Reading(patient), findings)
    except InputError as error:
        entry.usable = False
        entry.notes.append(error.problems[0])
        return table
    rows = match_patients(base.patients, base.filtered, part, findings)
    entry.notes += findings.problems
    both, disputed = join(table, part, rows, ())
    if not disputed or "rename" in entry.options:
        return both
    stem, prefix = _prefix(entry, []), entry.options.get("prefix", "")
    entry.options["rename"] = {name.removeprefix(prefix): stem + name for name in disputed}
    entry.notes.append("renamed columns disagree with an earlier file's")
    return _joined(table, base, entry, patient)


def written_options(entry: Entry) -> dict[str, Any]:
    options = {key: value for key, value in entry.options.items() if value}
    return options | ({"where": {entry.undecided: UNDECIDED}} if entry.undecided else {})
