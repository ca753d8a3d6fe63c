"""How the files fit together: which defines the patients, and how each of the others joins it."""

import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from ctibp.data.draft import conventions
from ctibp.data.draft.entry import Entry, tally, texts_in
from ctibp.data.draft.on_treatment import Summarised, lists_adverse_events, summarise
from ctibp.data.draft.rows import is_adtte, redcap_events, select_rows
from ctibp.data.draft.samples import SAMPLE, find_samples
from ctibp.data.draft.variants import as_variants
from ctibp.data.omics.batches import BATCH_NAME
from ctibp.data.read.dates import Roster
from ctibp.data.read.endpoint_rows import EndpointRows
from ctibp.data.read.files import read_bytes
from ctibp.data.read.formats import extension_of, read_sheet, sheet_names
from ctibp.data.read.join import join, match_patients
from ctibp.data.read.ledger import Ledger
from ctibp.data.read.numerals import as_number
from ctibp.data.read.reading import PatientTable, Reading
from ctibp.data.read.reshape import reshape
from ctibp.data.read.sheet import Sheet
from ctibp.data.read.table import Table
from ctibp.errors import InputError
from ctibp.settings.files import ROW_NUMBER, Files, Source
from ctibp.text import fold, quoted

MANY_COLUMNS = 200  # a joined file with more gets a prefix, so that one glob declares them


@dataclass
class Layout:
    entries: list[Entry]
    reading: Reading  # of any file but the first
    base: PatientTable  # the first file
    table: Table  # joined
    endpoint_rows: list[EndpointRows]
    later: dict[str, str] = field(default_factory=dict)  # what to say of columns that only a file of outcomes has
    gene_sets: list[str] = field(default_factory=list)  # GMT files
    summarised: list[Summarised] = field(default_factory=list)

    def add(self, entry: Entry) -> None:
        """With the entry's columns; any that disagree with earlier files' baseline ones are set apart."""
        ledger = Ledger()
        try:
            part = _reshaped(entry, self.reading, ledger)
        except InputError as error:
            entry.usable = False
            entry.notes.append(error.problems[0])
            return
        rows = match_patients(self.base.patients, self.base.filtered, part, ledger)
        both, disputed = join(self.table, part, rows, ())
        selecting = {name for endpoint in entry.endpoints for name in (*endpoint.where, *endpoint.columns)}
        disputed = [name for name in disputed if name not in selecting and not (entry.later and name in self.later)]
        if disputed and not entry.options.get("rename"):
            stem, prefix = entry.prefix_for([]), entry.options.get("prefix", "")
            entry.options["rename"] = {name.removeprefix(prefix): stem + name for name in disputed}
            entry.notes.append("renamed columns disagree with an earlier file's")
            self.add(entry)
            return
        entry.notes += ledger.problems
        if entry.later:
            self.later |= dict.fromkeys(set(part.table.names) - self._filled(), entry.later)
        self.table = both
        self.endpoint_rows += part.endpoint_rows

    def _filled(self) -> set[str]:
        """The columns so far, but for those that wait for a later event's rows."""
        if len(self.table.names) > MANY_COLUMNS:
            return set(self.table.names)
        codes = self.table.labels(self.table.cells.clip(-1))[0]
        return {name for name, own in zip(self.table.names, codes, strict=True) if own.any()}


def lay_out(paths: Sequence[Path], folder: Path) -> Layout:
    gene_sets = [path for path in paths if extension_of(path) == ".gmt"]
    case_lists = [path for path in paths if _is_case_list(path)]
    tables = [path for path in dict.fromkeys(paths) if path not in (*gene_sets, *case_lists)]
    entries, adverse_events = _in_order([entry for path in tables for entry in _read(path, folder)])
    layout = _begun(entries, folder)
    layout.gene_sets = [_written(path, folder) for path in gene_sets]
    sequenced = [_written(path, folder) for path in case_lists if "seq" in path.name.lower()]
    others = layout.entries[1:]
    for entry in others:
        _link(entry, layout, sequenced)
        if entry.usable:
            layout.add(entry)
    for plates in filter(None, map(_plates_of, others)):
        layout.entries.append(plates)
        layout.add(plates)
    layout.summarised = list(summarise([*others, *adverse_events], layout.reading))
    return layout


def _in_order(entries: list[Entry]) -> tuple[list[Entry], list[Entry]]:
    """The files to join, the likeliest list of patients first; and those of adverse events."""
    if not entries:
        raise InputError("None of these files has patients' data. Give the clinical file too.")
    joined = [entry for entry in entries if not lists_adverse_events(entry)]
    adverse_events = list(filter(lists_adverse_events, entries)) if joined else []
    return sorted(joined or entries, key=_unlike_a_list_of_patients), adverse_events


def _unlike_a_list_of_patients(entry: Entry) -> tuple[bool, ...]:
    has_findings = bool(entry.first_named(conventions.LONG_NAME[:2])) and not is_adtte(entry)
    return has_findings, is_adtte(entry), not _own_id(entry), not entry.first_named(conventions.ARM)


def _begun(entries: list[Entry], folder: Path) -> Layout:
    """With the first file alone joined."""
    patient = _own_id(entries[0]) or _fallback_id(entries[0], len(entries))
    entries = [event for entry in entries for event in redcap_events(entry)]
    first = entries[0]
    select_rows(first, patient)
    first.usable = True
    reading = Reading(Files.model_validate({"data": first.options}, context={"folder": folder.absolute()}), patient)
    base = _reshaped(first, reading, Ledger())
    reading = replace(reading, roster=Roster(base.table, base.patients))
    return Layout(entries, reading, base, base.table, list(base.endpoint_rows))


def _reshaped(entry: Entry, reading: Reading, ledger: Ledger) -> PatientTable:
    return reshape(
        entry.sheet, entry.source, replace(reading, endpoints=entry.endpoints, repeats=entry.repeats), ledger
    )


def _written(path: Path, folder: Path) -> str:
    return Path(os.path.relpath(path.resolve(), folder.resolve())).as_posix()


def _is_case_list(path: Path) -> bool:
    return path.name.lower().startswith("cases_") and b"case_list_ids:" in read_bytes(path, str(path))[0]


def _read(path: Path, folder: Path) -> list[Entry]:
    written = _written(path, folder)
    choices = [{"sheet": name} for name in sheet_names(path)] or [{}]
    return [Entry(_sheet(path, options), {"path": written, **options}) for options in choices]


def _sheet(path: Path, options: dict[str, str]) -> Sheet:
    source = Source.model_validate({"path": str(path), **options})
    sheet, _ = read_sheet(path, source, conventions.ID_NAMES)
    if sum(as_number(name) is not None for name in sheet.names[:20]) > 1 and sheet.rows[:1].sum() > 2:
        sheet, _ = read_sheet(path, source, ())  # it was a patient's row, with a cell such as "Patient"
    return sheet


def _plates_of(entry: Entry) -> Entry | None:
    """A long file once more, for the plate that each sample was on, as Olink records it."""
    plate, name = entry.first_named([BATCH_NAME.pattern]), entry.options.get("long", {}).get("name")
    if not entry.usable or not plate or not isinstance(name, str):
        return None
    rows, key = entry.kept, entry.options.get("patient") or entry.first_named(conventions.PATIENT) or ""
    placed = set(zip(texts_in(rows, key), texts_in(rows, plate), strict=True)) if key else set()
    on_one_plate = sum(plates == 1 for plates in Counter(sample for sample, _ in placed).values())
    if on_one_plate <= len(placed) / 2:  # each panel has its own
        return None
    options = {key: value for key, value in entry.options.items() if key not in ("long", "prefix", "rename")}
    plates = Entry(
        entry.sheet, options, undecided=entry.undecided, open=entry.open, later="describes the assay, not the patient"
    )
    plates.keep(name, tally(rows, name).most_common(1)[0][0], f"one row of each sample, for its {plate}")
    return plates


def _own_id(entry: Entry) -> str | None:
    """A column named like an id that tells the rows apart."""
    names = entry.named(conventions.PATIENT)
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


def _link(entry: Entry, layout: Layout, sequenced: Sequence[str]) -> None:
    """Finds the first file's ids in this one, and gives it the options that join it."""
    ids, names = {*layout.base.patients, *layout.base.filtered}, entry.sheet.names
    key = _place_of_ids(entry, layout.reading.patient, ids)
    if key is None:
        key = find_samples(entry, layout.entries, ids)
    if key is None:
        entry.usable = False
        entry.notes.append(f"no column holds the first file's ids, such as {quoted(sorted(ids)[:2])}")
    elif not key:
        entry.options |= {"transpose": names[0], "prefix": entry.prefix_for(list(entry.values(names[0])))}
        entry.notes.append("has a column for each patient")
    else:
        if fold(key) != fold(layout.reading.patient):
            entry.options["patient"] = key
        if not as_variants(entry, key, sequenced):
            select_rows(entry, key)
            _prefix_if_wide(entry, key)


def _place_of_ids(entry: Entry, patient: str, ids: set[str]) -> str | None:
    """Their column: empty for the header, None if they are in neither."""
    searched = [*entry.named([*conventions.PATIENT, *SAMPLE]), *entry.sheet.names[:2]]
    overlap = {name: len(ids & entry.values(name).keys()) for name in searched}
    key = max(overlap, key=lambda name: (fold(name) == fold(patient), overlap[name]))
    if len(ids.intersection(entry.sheet.names)) > overlap[key]:
        return ""
    return key if overlap[key] else None


def _prefix_if_wide(entry: Entry, key: str) -> None:
    is_plain = not ("long" in entry.options or entry.later or entry.endpoints or entry.options.get("rename"))
    if is_plain and len(entry.sheet.names) > MANY_COLUMNS:
        entry.options["prefix"] = entry.prefix_for([name for name in entry.sheet.names if name != key])
