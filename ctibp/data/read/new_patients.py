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
from ctibp.data.read.codes import is_glob, is_missing
from ctibp.data.read.columns import ColumnReader
from ctibp.data.read.declared import ColumnGroup, matching, numbered_apart
from ctibp.data.read.ledger import Ledger
from ctibp.data.read.new_files import read_as_the_run_did
from ctibp.data.read.subgroups import read_subgroups
from ctibp.data.read.table import NO_CELL, Table
from ctibp.data.types import Column, Exclusion, NewPatients
from ctibp.settings.columns import ColumnSettings
from ctibp.settings.pipeline import Settings
from ctibp.text import quoted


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
    analysed, columns = columns, omics.columns_as_read(columns)
    ledger = Ledger(negatives=dict(inferred.get("negatives", {})), genes=dict(inferred.get("genes", {})))
    data, missing = read_as_the_run_did(Path(path), settings, inferred.get("decimal", ()), ledger)
    # One more column, of no cells, stands in for each that is absent.
    nothing = np.full_like(data.table.cells, NO_CELL, shape=(1, len(data.patients)))
    names = [*_numbered_as_in(data.table.names, columns), ""]
    table = replace(data.table, names=names, cells=np.vstack([data.table.cells, nothing]))
    groups = _groups(table, settings, columns, ledger)
    nowhere = len(table.names) - 1
    absent = [name for group in groups for name in _absent(group, nowhere)]
    if columns and len(absent) == len(columns):
        ledger.refuse(f"{table.label} has none of the run's columns, such as {quoted(absent)}. Use the trial's names.")
    unseen: dict[str, tuple[str, ...]] = {}
    measurements = ColumnReader(table, missing, ledger, unseen).read(groups)
    if omics.blocks:
        ledger.stop_if_refused()
    measurements = prepare_new(replace(measurements, columns=columns), analysed, omics, table, missing)
    subgroups = read_subgroups(table, measurements, settings, ledger, new_patients=True)
    ledger.stop_if_refused()
    codes, texts = table.labels(
        table.cells[((table.find(settings.arm.column) if settings.arm else []) or [nowhere])[0]]
    )
    declared = arm_codes(settings.arm)[0] if settings.arm else []
    arms = np.where(is_missing(texts, missing) & ~np.isin(texts, declared), "", texts)[codes].tolist()
    return NewPatients(
        tuple(data.patients),
        tuple(arms),
        measurements,
        tuple(filter(set(measurements.names).__contains__, absent)),
        unseen,
        tuple(Exclusion(*item) for item in sorted(data.filtered.items())),
        subgroups,
    )


def _numbered_as_in(names: list[str], columns: Sequence[Column]) -> list[str]:
    """A repeated name is numbered where the run's glob numbered it, and is otherwise ambiguous."""
    known = {column.name for column in columns}
    return [
        numbered if numbered in known else name for name, numbered in zip(names, numbered_apart(names), strict=True)
    ]


def _groups(table: Table, settings: Settings, columns: Sequence[Column], ledger: Ledger) -> list[ColumnGroup]:
    nowhere = len(table.names) - 1

    def locate(name: str) -> int:
        with ledger.gathering():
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
            groups.append(ColumnGroup(spec, names, sources))
        else:
            spec = spec.model_copy(update={"type": kind, "levels": list(levels), "any_of": None})
            groups.append(ColumnGroup(spec, names, list(map(locate, names))))
    return groups


def _absent(group: ColumnGroup, nowhere: int) -> list[str]:
    if group.settings.any_of:
        return []
    return [name for name, index in zip(group.names, group.indexes, strict=True) if index == nowhere]
