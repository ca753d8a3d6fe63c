"""New patients' measurements, coded as a finished run coded the trial's."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby
from pathlib import Path

import numpy as np

from ctibp.data.read.arms import arm_codes
from ctibp.data.read.codes import is_glob, is_missing
from ctibp.data.read.columns import Reader
from ctibp.data.read.declared import Group, matching
from ctibp.data.read.join import read_files
from ctibp.data.read.subgroups import read_subgroups
from ctibp.data.read.table import NO_CELL, Findings, Table
from ctibp.data.types import Column, Exclusion, NewPatients
from ctibp.settings.columns import ColumnSettings
from ctibp.settings.files import Files, Source
from ctibp.settings.load import load_files
from ctibp.settings.pipeline import Settings
from ctibp.text import fold, quoted


def load_new_patients(path: str | Path, settings: Settings, columns: Sequence[Column]) -> NewPatients:
    """`path` is one table, or a pipeline file whose `data:` joins several; `settings` are the run's."""
    findings, path = Findings(), Path(path)
    files = load_files(path) if path.suffix.lower() in (".yaml", ".yml") else _as_exported(path, settings)
    files = files.model_copy(update={"missing": [*settings.missing, *files.missing]})
    data = read_files(files, files.patient or settings.patient, findings)
    table = _under_trial_names(data.table, settings)
    # One more column, of no cells, stands in for each that is absent.
    table = Table(
        table.sheets,
        [*table.names, ""],
        np.vstack([table.cells, np.full_like(table.cells, NO_CELL, shape=(1, len(data.patients)))]),
    )
    groups = _groups(table, settings, columns, findings)
    nowhere = len(table.names) - 1
    absent = [name for group in groups for name in _absent(group, nowhere)]
    if columns and len(absent) == len(columns):
        findings.refuse(
            f"{table.label} has none of the run's columns, such as {quoted(absent)}. Use the trial's names."
        )
    unseen: dict[str, tuple[str, ...]] = {}
    measurements = Reader(table, files.missing, findings, unseen).read(groups)
    measurements = replace(measurements, columns=tuple(columns))
    subgroups = read_subgroups(table, measurements, settings, findings, new_patients=True)
    findings.stop_if_refused()
    codes, texts = table.labels(
        table.cells[((table.find(settings.arm.column) if settings.arm else []) or [nowhere])[0]]
    )
    declared = arm_codes(settings.arm)[0] if settings.arm else []
    arms = np.where(is_missing(texts, files.missing) & ~np.isin(texts, declared), "", texts)[codes].tolist()
    return NewPatients(
        tuple(data.patients),
        tuple(arms),
        measurements,
        tuple(absent),
        unseen,
        tuple(Exclusion(*item) for item in sorted(data.filtered.items())),
        subgroups,
    )


def _as_exported(path: Path, settings: Settings) -> Files:
    """A lone table is taken to identify patients as the trial's first file did."""
    first = settings.data[0]
    ids = {old: new for old, new in first.rename.items() if fold(new) == fold(settings.patient)}
    if first.patient:
        ids[first.patient] = settings.patient
    return Files(data=[Source(path=str(path), rename=ids)])


def _under_trial_names(table: Table, settings: Settings) -> Table:
    """With the trial's `rename` and `prefix`, for columns that still have their names from the export."""
    names, cells = list(table.names), [table.cells]
    for source in settings.data:
        if source.rename or source.prefix:
            renamed = {fold(old): new for old, new in source.rename.items()}
            final = [
                source.prefix + renamed.get(key, name) for key, name in zip(table.folded, table.names, strict=True)
            ]
            known = set(map(fold, names))
            fresh = [index for index, name in enumerate(final) if fold(name) not in known]
            names += [final[index] for index in fresh]
            cells.append(table.cells[fresh])
    return Table(table.sheets, names, np.concatenate(cells))


def _groups(table: Table, settings: Settings, columns: Sequence[Column], findings: Findings) -> list[Group]:
    nowhere = len(table.names) - 1

    def locate(name: str) -> int:
        with findings.gathering():
            return table.index(name, "columns") if table.find(name) else nowhere
        return nowhere

    groups = []
    for (key, kind, levels), alike in groupby(
        columns, lambda column: (column.block or column.name, column.type, column.levels)
    ):
        names = [column.name for column in alike]
        spec = settings.columns.get(key, ColumnSettings(type=kind))
        sources = [
            index for name in spec.any_of or () for index in (is_glob(name) and matching(table, name)) or [locate(name)]
        ]
        if set(sources) - {nowhere}:
            groups.append(Group(spec, names, sources))
        else:
            spec = spec.model_copy(update={"type": kind, "levels": list(levels), "any_of": None})
            groups.append(Group(spec, names, list(map(locate, names))))
    return groups


def _absent(group: Group, nowhere: int) -> list[str]:
    if group.settings.any_of:
        return []
    return [name for name, index in zip(group.names, group.indexes, strict=True) if index == nowhere]
