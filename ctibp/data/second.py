"""A second trial, read by its own pipeline file and then coded as the first trial's baseline columns."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from ctibp.data.cohort import Cohort
from ctibp.data.load import cohort_in
from ctibp.data.omics.prepare import prepare_second
from ctibp.data.omics.types import Batches, Omics, gathered
from ctibp.data.read.codes import is_glob, match_codes
from ctibp.data.read.declared import matching
from ctibp.data.read.files import returning_memory
from ctibp.data.read.join import read_files
from ctibp.data.read.ledger import Ledger
from ctibp.data.read.numerals import as_text
from ctibp.data.read.side_files import side_inputs
from ctibp.data.read.subgroups import read_subgroups
from ctibp.data.read.table import Table
from ctibp.data.types import Audit, Column, Measurements
from ctibp.settings.columns import ColumnSettings
from ctibp.settings.pipeline import Settings
from ctibp.text import fold, quoted, shorten

FEW_LEVELS, RARE = 3, 0.05
UNDECLARED = "absent, or not declared as a baseline column"


@dataclass
class Gaps:
    """By the first trial's column."""

    missing: dict[str, str] = field(default_factory=dict)  # why it has no values
    unseen: dict[str, list[str]] = field(default_factory=dict)  # levels that the first lacked, taken as missing
    faults: dict[str, str] = field(default_factory=dict)  # why it may mean something else, and the remedy


@dataclass(frozen=True)
class Second:
    cohort: Cohort  # with the first's baseline columns and subgroups
    audit: Audit
    gaps: Gaps
    names: list[str]  # of its own columns, declared or not


@returning_memory()
def load_second(
    settings: Settings, first: Settings, trial: Cohort, inferred: Mapping[str, Any], names: Mapping[str, str]
) -> Second:
    """`trial` and `inferred` are the first's. `names` gives the second's name for a column, where they differ."""
    ledger, columns = Ledger(genes=dict(inferred.get("genes", {}))), trial.measurements.baseline().columns
    subgroups = {
        subgroup: {names.get(name, name): condition for name, condition in conditions.items()}
        for subgroup, conditions in first.subgroups.items()
    }
    data = read_files(settings.model_copy(update={"subgroups": subgroups}), ledger)
    # A pipeline file that was copied from the first trial may declare what this one did not measure.
    present = {name: spec for name, spec in settings.columns.items() if _is_present(data.table, name, spec)}
    own = settings.model_copy(update={"columns": present or settings.columns, "subgroups": {}})
    cohort, audit = cohort_in(data, own, ledger)
    cells, gaps = _as_the_first(cohort, trial.omics, columns, names)
    table = data.table.of_rows(pd.Index(data.patients).get_indexer(cohort.patients))
    as_named = tuple(replace(each, name=names[each.name]) if each.name in names else each for each in columns)
    frozen = settings.model_copy(update={"subgroups": subgroups})
    inside = read_subgroups(table, replace(cells, columns=as_named), frozen, ledger, new_patients=True)
    ledger.stop_if_refused()
    audit = replace(audit, inputs=audit.inputs + side_inputs(settings))
    every_name = [*data.table.names, *cohort.measurements.names]
    return Second(replace(cohort, measurements=cells, subgroups=inside, omics=Omics()), audit, gaps, every_name)


def _as_the_first(
    cohort: Cohort, omics: Omics, columns: Sequence[Column], names: Mapping[str, str]
) -> tuple[Measurements, Gaps]:
    """What the first trial normalised or adjusted is taken as it was read, and treated by the first's recipes."""
    cells = cohort.measurements.baseline()
    if not omics:
        return conform(cells, columns, names)
    owner = {fold(names.get(c.name, c.name)): block.recipe.name for block in omics.blocks for c in block.recipe.columns}
    read, batches = cohort.omics.as_read(cells), {block.recipe.name: Batches() for block in omics.blocks}
    for recipe in (block.recipe for block in cohort.omics.blocks):
        for name in {owner.get(fold(column.name), "") for column in recipe.columns} & batches.keys():
            batches[name] |= {factor: cohort.omics.batches[factor] for factor in recipe.factors}
    raw = read.select([index for index, name in enumerate(read.names) if fold(name) in owner])
    others = [column for column in cells.columns if fold(column.name) not in owner]
    cells, gaps = conform(gathered([*others, *raw.columns], cells, raw), omics.columns_as_read(columns), names)
    return prepare_second(cells, columns, omics, batches), gaps


def _is_present(table: Table, name: str, spec: ColumnSettings) -> bool:
    return any(table.find(each) or (is_glob(each) and matching(table, each)) for each in spec.any_of or [name])


def conform(cells: Measurements, columns: Sequence[Column], names: Mapping[str, str]) -> tuple[Measurements, Gaps]:
    places = {fold(name): index for index, name in enumerate(cells.names)}
    places |= {name: index for index, name in enumerate(cells.names)}
    wanted = [names.get(column.name, column.name) for column in columns]
    source = np.array([places.get(name, places.get(fold(name), -1)) for name in wanted])
    values, bounds, gaps = cells.values[:, source], cells.bounds[:, source], Gaps()
    values[:, source < 0] = np.nan
    for index in np.flatnonzero(source >= 0).tolist():
        ours, theirs = columns[index], cells.columns[source[index]]
        if ours.unit and theirs.unit and fold(ours.unit) != fold(theirs.unit):
            units = f"'{shorten(ours.unit)}' in the first trial and '{shorten(theirs.unit)}' in the second"
            gaps.faults[ours.name] = f"it is in {units}. Convert it, or correct its `unit`"
        elif ours.levels or theirs.levels:
            values[:, index] = _recoded(values[:, index], theirs, ours, gaps)
    values[:, [column.name in gaps.faults for column in columns]] = np.nan
    for index in np.flatnonzero(np.isnan(values).all(axis=0)).tolist():
        name = columns[index].name
        gaps.missing[name] = UNDECLARED if source[index] < 0 else gaps.faults.get(name, "empty")
    bounds[np.isnan(values)] = 0
    return Measurements(tuple(columns), values, bounds), gaps


def _recoded(values: np.ndarray, theirs: Column, ours: Column, gaps: Gaps) -> np.ndarray:
    codes, distinct = pd.factorize(values)
    texts = [theirs.levels[int(value)] if theirs.levels else as_text(value) for value in distinct]
    if not ours.levels:
        coded = pd.to_numeric(pd.Series(texts, dtype=object), errors="coerce").to_numpy(float)
    else:
        titles = [theirs.level_titles[int(value)] for value in distinct] if theirs.levels else texts
        coded = _levels(texts, titles, theirs, ours)
    unseen = sorted(text for text, code in zip(texts, coded, strict=True) if np.isnan(code))
    if unseen and not ours.levels:
        gaps.faults[ours.name] = (
            f"it is a number in the first trial, but has {quoted(unseen)} in the second. Correct it"
        )
    elif unseen and _is_recoded(coded, codes, len(ours.levels)):
        gaps.faults[ours.name] = (
            f"its levels are {quoted(ours.levels)} in the first trial and {quoted(sorted(texts))} in the second. Say "
            "which is which under its `level_labels` in the second, as {its level: the first trial's}"
        )
    elif unseen:
        gaps.unseen[ours.name] = unseen
    return np.append(coded, np.nan)[codes]


def _is_recoded(coded: np.ndarray, codes: np.ndarray, levels: int) -> bool:
    """Such as 1 and 2 for 0 and 1. Among many levels, each trial may have a rare one of its own."""
    unused = len(set(coded[~np.isnan(coded)])) < levels
    return unused and (levels <= FEW_LEVELS or np.isnan(coded[codes[codes >= 0]]).mean() > RARE)


def _levels(texts: list[str], titles: list[str], theirs: Column, ours: Column) -> np.ndarray:
    """Labels outrank codes, since 0 may be "present" in one trial and "absent" in the other."""
    found = np.full(len(texts), -1)
    for given, known in (
        (texts, ours.level_titles),
        (texts, ours.levels),
        (titles, ours.levels),
        (titles, ours.level_titles),
    ):
        if given is texts or theirs.level_labels:
            matches = match_codes(given, known)
            found = np.where(matches >= 0, matches, found)
    return np.where(found >= 0, found, np.nan)
