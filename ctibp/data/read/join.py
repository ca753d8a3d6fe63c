"""The files of `data:`, joined on the patient."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from ctibp.data.limits import check_size
from ctibp.data.read.dates import Roster
from ctibp.data.read.formats import read_sheet
from ctibp.data.read.ledger import Ledger
from ctibp.data.read.long import differing
from ctibp.data.read.long_names import may_qualify
from ctibp.data.read.needs import Needs
from ctibp.data.read.numerals import NOT_A_NUMBER
from ctibp.data.read.reshape import PatientTable, Reading, key_names, reshape
from ctibp.data.read.sheet import UNNAMED, Sheet
from ctibp.data.read.table import NO_CELL, Table
from ctibp.data.types import InputFile
from ctibp.settings.files import Files, Source
from ctibp.settings.pipeline import Settings
from ctibp.text import counted, fold, quoted, shorten
from ctibp.work import chunks


@dataclass(frozen=True)
class Joined(PatientTable):
    """Patients are sorted by id."""

    inputs: tuple[InputFile, ...]


def read_files(settings: Settings, ledger: Ledger) -> Joined:
    reading = Reading(settings.patient, settings.missing, Needs.of(settings), endpoints=settings.endpoints)
    reading = replace(reading, time_unit=settings.time_unit)
    return join_files(settings, reading, ledger, partial(read_file, settings, ledger=ledger))


def read_file(files: Files, source: Source, reading: Reading, ledger: Ledger) -> tuple[PatientTable, InputFile]:
    sheet, file = open_file(files, source, reading)
    return shaped(sheet, source, reading, ledger), file


def open_file(files: Files, source: Source, reading: Reading, *alike: Source) -> tuple[Sheet, InputFile]:
    """With the header and the columns that `source` calls for, or any of the sources `alike`."""
    forms = (source, *alike)
    keys = [key for form in forms for key in key_names(form, reading.patient)]
    own = {fold(name) for name in (*keys, *source.named_columns)}

    def needed(name: str) -> bool:
        return fold(name) in own or any(
            reading.needs.reads(form, name) or ((form.long or form.series) and may_qualify(name)) for form in forms
        )

    sheet, digest = read_sheet(files.locate(source), source, keys, needed)
    return sheet, InputFile(source.path, digest)


def shaped(sheet: Sheet, source: Source, reading: Reading, ledger: Ledger) -> PatientTable:
    part = reshape(sheet, source, reading, ledger)
    remark_on_guesses(part.table.sheets[0], source, ledger)
    return part


def join_files(
    files: Files, reading: Reading, ledger: Ledger, read: Callable[[Source, Reading], tuple[PatientTable, InputFile]]
) -> Joined:
    parts: list[PatientTable] = []
    inputs, reading = [], replace(reading, files=files)
    for source in files.data:
        with ledger.gathering():
            part, file = read(source, reading)
            parts.append(part)
            inputs.append(file)
            check_size("The data", cells=sum(part.table.size for part in parts))
            if source is files.data[0] and len(files.data) > 1:
                roster = Roster(part.table, part.patients)
                reading = replace(reading, patients=frozenset(map(fold, part.patients)), roster=roster)
    if len(parts) < len(files.data):
        ledger.stop_if_refused()
    first = parts[0]
    order = sorted(range(len(first.patients)), key=first.patients.__getitem__)
    table, patients = first.table.of_rows(np.array(order)), [first.patients[row] for row in order]
    for part in parts[1:]:
        rows = match_patients(patients, first.filtered, part, ledger)
        table, disputed = join(table, part, rows, reading.missing)
        if disputed:  # harmless in unused columns, unless the ids are not the same patients'
            ledger.remark("join", "", f"{part.table.label} disagrees with an earlier file in {quoted(disputed)}.")
    selections = tuple(selection for part in parts for selection in part.selections)
    return Joined(table, patients, first.filtered, selections, tuple(inputs))


def remark_on_guesses(sheet: Sheet, source: Source, ledger: Ledger) -> None:
    if sheet.encoding == "cp1252" and not source.encoding:
        ledger.remark("reading", "", f"{sheet.label} was read as Windows-1252; `encoding:` sets another.")
    if sheet.mark == "," and not source.decimal:
        ledger.remark("reading", "", f"{sheet.label} was read with decimal commas.")


def match_patients(patients: list[str], filtered: dict[str, str], part: PatientTable, ledger: Ledger) -> np.ndarray:
    """Each patient's row in `part`, or -1."""
    label = part.table.label
    spare = {patient: row for row, patient in enumerate(part.patients) if patient not in filtered}
    rows = np.array([spare.pop(patient, -1) for patient in patients])
    by_case = {fold(patient): patient for patient in spare}
    for index in np.flatnonzero(rows < 0) if spare else ():
        rows[index] = spare.pop(by_case.get(fold(patients[index]), ""), -1)
    lacking = [patients[index] for index in np.flatnonzero(rows < 0)]
    bare = {patient.lstrip("0"): patient for patient in spare}
    if twin := next((patient for patient in lacking if patient.lstrip("0") in bare), None):
        ledger.refuse(
            f"{label} has the patient '{shorten(bare[twin.lstrip('0')])}' where the first file has "
            f"'{shorten(twin)}'. Ids are text: restore the leading zeros, which spreadsheets drop."
        )
    elif len(lacking) == len(patients):
        ledger.refuse(
            f"{label} shares no patient with the first file: it has {quoted(part.patients, 3)} and that has "
            f"{quoted(patients, 3)}. Name the column with the same ids, using `patient:` on this file."
        )
    elif part.absent is not None and (sample := _sample_of_any(lacking, list(spare))):
        ledger.refuse(
            f"{label} has the id '{shorten(sample)}', which looks like a sample of a patient who would count as "
            "having no row there. Correct it, or map samples to patients with `samples`."
        )
    if lacking and part.absent is None:
        ledger.remark(
            "unmatched join", "", f"{label} has no row for {counted(len(lacking), 'patient')} of the first file."
        )
    if spare:
        ledger.remark(
            "unmatched join", "", f"{label} has {counted(len(spare), 'id')} that the first file lacks, left unused."
        )
    return rows


def _sample_of_any(patients: list[str], ids: list[str]) -> str:
    """An id that is one of the patients' with a suffix, as `007-T` is; empty if there is none."""
    known = set(map(fold, patients))
    stems = ((each, each[: gap.start()]) for each in ids for gap in re.finditer(r"[\W_]", each))
    return next((each for each, stem in stems if fold(stem) in known), "")


def join(table: Table, part: PatientTable, rows: np.ndarray, missing: Sequence[str]) -> tuple[Table, list[str]]:
    """The joined table, and the shared columns that disagree. Files fill each other's gaps."""
    added = part.table
    width = len(table.names) + len(added.names)
    check_size("The joined data", columns=width, cells=width * len(rows))
    cells = added.cells.take(rows, axis=1)
    cells[:, rows < 0] = NO_CELL if part.absent is None else part.absent[:, None]
    np.add(cells, table.size, out=cells, where=cells > NO_CELL)
    cells[cells < NO_CELL] -= len(table.faults)
    both = Table(table.sheets + added.sheets, table.names, table.cells.copy())
    faults = [*table.faults, *added.faults]
    shared, disputed = _shared_columns(table, added), []
    for chunk in chunks(len(shared), len(rows)):
        old, new = np.array(shared[chunk]).T
        both.cells[old], clash = _merged(both, both.cells[old], cells[new], missing, faults)
        disputed += [added.names[index] for index in new[clash]]
    own = np.delete(np.arange(len(added.names)), [new for _, new in shared])
    names = table.names + [added.names[index] for index in own.tolist()]
    cells = np.concatenate([both.cells, cells[own] if shared else cells])
    return Table(both.sheets, names, cells, tuple(faults)), disputed


def _shared_columns(table: Table, added: Table) -> list[tuple[int, int]]:
    known = set(table.folded)
    return [
        (table.find(added.names[index])[0], index)
        for index, name in enumerate(added.folded)
        if name in known and not name.startswith(UNNAMED)
    ]


def _merged(
    table: Table, old: np.ndarray, new: np.ndarray, missing: Sequence[str], faults: list[Callable[[], str]]
) -> tuple[np.ndarray, np.ndarray]:
    """The cells of shared columns, and which of those disagree. Their faults are added to `faults`."""
    inherited = np.minimum(old, new)
    old, new = np.maximum(old, NO_CELL), np.maximum(new, NO_CELL)
    values, kinds = table.numbers(np.stack([old, new]), missing)
    has_old, has_new = ~np.isnan(values) | (kinds >= NOT_A_NUMBER)
    clash = has_old & has_new
    clash[clash] = differing(table, old[clash], new[clash])
    # A missing token such as NA may yet be a declared level, so it outranks an empty cell.
    only_new = ~has_old & has_new
    unsure = ~has_old & ~has_new
    only_new[unsure] = table.labels(old[unsure])[0] == 0
    merged = np.where(inherited < NO_CELL, inherited, np.where(only_new, new, old))
    for column in np.flatnonzero(clash.any(axis=1)):
        pair = np.array([old[column], new[column]])[:, clash[column].argmax()]
        faults.append(partial(_disagreement, table, pair, int(clash[column].sum())))
        merged[column, clash[column]] = NO_CELL - len(faults)
    return merged, clash.any(axis=1)


def _disagreement(table: Table, pair: np.ndarray, patients: int) -> str:
    return (
        f"{table.place(pair)}: the files disagree ({quoted(table.texts(pair))}) on {counted(patients, 'patient')}. "
        "Correct them, or set one column apart with `rename` or `prefix`."
    )
