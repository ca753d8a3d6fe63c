"""New patients' measurements, coded as a finished run coded the trial's."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np

from ctibp.data.omics.prepare import prepare_new
from ctibp.data.omics.types import Omics
from ctibp.data.read.arms import arm_codes
from ctibp.data.read.codes import is_missing
from ctibp.data.read.columns import ColumnReader
from ctibp.data.read.declared import ColumnGroup, any_of_sources, numbered_apart
from ctibp.data.read.files import returning_memory
from ctibp.data.read.ledger import Ledger
from ctibp.data.read.new_files import read_as_the_run_did
from ctibp.data.read.subgroups import read_subgroups
from ctibp.data.read.table import NO_CELL, Table
from ctibp.data.types import Column, Exclusion, NewPatients
from ctibp.settings.columns import ColumnSettings
from ctibp.settings.pipeline import Settings
from ctibp.settings.questions import Arm
from ctibp.text import quoted

_STAND_IN = -1  # a last column, of no cells, for each that is absent


@returning_memory()
def load_new_patients(
    path: str | Path,
    settings: Settings,
    columns: Sequence[Column],
    inferred: dict[str, Any] | None = None,
    omics: Omics | None = None,
) -> NewPatients:
    """`path` is one table, or a pipeline file whose `data:` joins several.

    `settings` and `omics` are the run's, and `inferred` is what its audit says that its own files settled.
    """
    inferred, omics = inferred or {}, omics or Omics()
    as_read = omics.columns_as_read(columns)
    ledger = Ledger(negatives=dict(inferred.get("negatives", {})), genes=dict(inferred.get("genes", {})))
    data, missing = read_as_the_run_did(Path(path), settings, inferred.get("decimal", ()), ledger)
    table = _with_a_stand_in(data.table, as_read)
    groups = _groups(table, settings, as_read, ledger)
    absent = [name for group in groups for name in _absent(group)]
    if as_read and len(absent) == len(as_read):
        ledger.refuse(f"{table.label} has none of the run's columns, such as {quoted(absent)}. Use the trial's names.")
    unseen: dict[str, tuple[str, ...]] = {}
    measurements = ColumnReader(table, missing, ledger, unseen).read(groups)
    if omics.blocks:
        ledger.stop_if_refused()
    measurements = prepare_new(replace(measurements, columns=as_read), columns, omics, table, missing)
    subgroups = read_subgroups(table, measurements, settings, ledger, new_patients=True)
    ledger.stop_if_refused()
    return NewPatients(
        patients=tuple(data.patients),
        arms=_arms_as_written(table, settings.arm, missing),
        measurements=measurements,
        absent=tuple(filter(set(measurements.names).__contains__, absent)),
        unseen=unseen,
        exclusions=tuple(Exclusion(*item) for item in sorted(data.filtered.items())),
        subgroups=subgroups,
    )


def _with_a_stand_in(table: Table, columns: Sequence[Column]) -> Table:
    cells = np.pad(table.cells, ((0, 1), (0, 0)), constant_values=NO_CELL)
    return replace(table, names=[*_numbered_as_in(table.names, columns), ""], cells=cells)


def _arms_as_written(table: Table, arm: Arm | None, missing: Sequence[str]) -> tuple[str, ...]:
    if not arm or not (found := table.find(arm.column)):
        return ("",) * table.cells.shape[1]
    codes, texts = table.labels(table.cells[found[0]])
    return tuple(np.where(is_missing(texts, missing) & ~np.isin(texts, arm_codes(arm)[0]), "", texts)[codes].tolist())


def _numbered_as_in(names: list[str], columns: Sequence[Column]) -> list[str]:
    """A repeated name is numbered where the run's glob numbered it, and is otherwise ambiguous."""
    known = {column.name for column in columns}
    return [
        numbered if numbered in known else name for name, numbered in zip(names, numbered_apart(names), strict=True)
    ]


def _groups(table: Table, settings: Settings, columns: Sequence[Column], ledger: Ledger) -> list[ColumnGroup]:
    def locate(name: str) -> int:
        with ledger.gathering():
            return table.index(name, "columns") if table.find(name) else _STAND_IN
        return _STAND_IN

    groups = []
    for _, run in groupby(columns, lambda column: (column.block or column.name, column.type, column.levels)):
        first, *others = run
        names = [first.name, *(column.name for column in others)]
        spec = settings.columns.get(first.block or first.name, ColumnSettings(type=first.type))
        sources = any_of_sources(table, spec.any_of or (), locate)
        if set(sources) <= {_STAND_IN}:
            spec = spec.model_copy(update={"type": first.type, "levels": list(first.levels), "any_of": None})
            sources = list(map(locate, names))
        groups.append(ColumnGroup(spec, names, sources, first.block))
    return groups


def _absent(group: ColumnGroup) -> list[str]:
    if group.settings.any_of:
        return []
    return [name for name, index in zip(group.names, group.indexes, strict=True) if index == _STAND_IN]
