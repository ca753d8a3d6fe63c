"""The files of `data:`, joined on the patient."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from ctibp.data.limits import check_size
from ctibp.data.read.dates import Roster
from ctibp.data.read.formats import read_sheet
from ctibp.data.read.ids import refuse_lost_zeros, refuse_samples_of
from ctibp.data.read.ledger import Ledger
from ctibp.data.read.long_names import may_qualify
from ctibp.data.read.reading import PatientTable, Reading
from ctibp.data.read.reshape import reshape
from ctibp.data.read.sheet import UNNAMED, Sheet
from ctibp.data.read.table import NO_CELL, Table
from ctibp.data.types import InputFile
from ctibp.errors import InputError
from ctibp.settings.files import Source
from ctibp.settings.pipeline import Settings
from ctibp.text import counted, fold, quoted
from ctibp.work import chunks

FileReader = Callable[[Source, Reading], tuple[PatientTable, InputFile]]


@dataclass(frozen=True)
class Joined(PatientTable):
    """Patients are sorted by id."""

    inputs: tuple[InputFile, ...] = ()


def read_files(settings: Settings, ledger: Ledger) -> Joined:
    return join_files(Reading.of(settings), ledger, partial(read_file, ledger=ledger))


def read_file(source: Source, reading: Reading, ledger: Ledger) -> tuple[PatientTable, InputFile]:
    sheet, file = open_file(source, reading)
    return shaped(sheet, source, reading, ledger), file


def open_file(source: Source, reading: Reading, *alike: Source) -> tuple[Sheet, InputFile]:
    """With the header and the columns that `source` calls for, or any of the sources `alike`."""
    forms = (source, *alike)
    keys = [key for form in forms for key in reading.key_names(form)]
    own = {fold(name) for name in (*keys, *source.named_columns)}

    def needed(name: str) -> bool:
        return fold(name) in own or any(
            reading.needs.reads(form, name) or ((form.long or form.series) and may_qualify(name)) for form in forms
        )

    sheet, digest = read_sheet(reading.files.locate(source), source, keys, needed)
    return sheet, InputFile(source.path, digest)


def shaped(sheet: Sheet, source: Source, reading: Reading, ledger: Ledger) -> PatientTable:
    part = reshape(sheet, source, reading, ledger)
    remark_on_guesses(part.table.sheets[0], source, ledger)
    return part


def join_files(reading: Reading, ledger: Ledger, read: FileReader) -> Joined:
    parts, inputs = zip(*_read_each(reading, ledger, read), strict=True)
    first = parts[0]
    order = sorted(range(len(first.patients)), key=first.patients.__getitem__)
    table, patients = first.table.of_rows(np.array(order)), [first.patients[row] for row in order]
    for part in parts[1:]:
        rows = match_patients(patients, first.filtered, part, ledger)
        table, disputed = join(table, part, rows, reading.missing)
        if disputed:  # harmless in unused columns, unless the ids are not the same patients'
            ledger.remark("join", "", f"{part.table.label} disagrees with an earlier file in {quoted(disputed)}.")
    endpoint_rows = tuple(each for part in parts for each in part.endpoint_rows)
    return Joined(table, patients, first.filtered, endpoint_rows, inputs=inputs)


def _read_each(reading: Reading, ledger: Ledger, read: FileReader) -> list[tuple[PatientTable, InputFile]]:
    found, sources = [], reading.files.data
    for source in sources:
        with ledger.gathering():
            part, file = read(source, reading)
            found.append((part, file))
            check_size("The data", cells=sum(each.table.size for each, _ in found))
            if source is sources[0]:
                reading = replace(reading, roster=Roster(part.table, part.patients))
    if len(found) < len(sources):
        ledger.stop_if_refused()
    return found


def remark_on_guesses(sheet: Sheet, source: Source, ledger: Ledger) -> None:
    if sheet.encoding == "cp1252" and not source.encoding:
        ledger.remark("reading", "", f"{sheet.label} was read as Windows-1252; `encoding:` sets another.")
    if sheet.mark == "," and not source.decimal:
        ledger.remark("reading", "", f"{sheet.label} was read with decimal commas.")


def match_patients(patients: list[str], filtered: dict[str, str], part: PatientTable, ledger: Ledger) -> np.ndarray:
    """Each patient's row in `part`, or -1."""
    label, left_out = part.table.label, set(map(fold, filtered))
    spare = {fold(patient): row for row, patient in enumerate(part.patients)}
    rows = np.array([spare.pop(fold(patient), -1) for patient in patients])
    lacking = [patients[index] for index in np.flatnonzero(rows < 0)]
    strays = [part.patients[row] for key, row in spare.items() if key not in left_out]
    with ledger.gathering():
        refuse_lost_zeros(label, strays, "the first file", lacking)
        if lacking == patients:
            raise InputError(
                f"{label} shares no patient with the first file: it has {quoted(part.patients, 3)} and that has "
                f"{quoted(patients, 3)}. Name the column with the same ids, using `patient:` on this file."
            )
        if part.absent is not None:
            refuse_samples_of(label, strays, patients)
    if lacking and part.absent is None:
        text = f"{label} has no row for {counted(len(lacking), 'patient')} of the first file."
        ledger.remark("unmatched join", "", text)
    if strays:
        text = f"{label} has {counted(len(strays), 'id')} that the first file lacks, left unused."
        ledger.remark("unmatched join", "", text)
    return rows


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
    has_old, has_new = table.known(np.stack([old, new]), missing)
    clash = has_old & has_new
    clash[clash] = table.differing(old[clash], new[clash])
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
