"""From columns as they were read to columns as they are analysed, for a trial and for new patients."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from ctibp.data.omics import counts
from ctibp.data.omics.batches import named_like_batches, read_batches
from ctibp.data.omics.effects import Scale
from ctibp.data.omics.genes import labelled, read_gene_sets, read_symbols
from ctibp.data.omics.recipes import SMALLEST_BATCH, applied, applied_to_trial, fit_block, unadjusted
from ctibp.data.omics.types import Batches, Block, GeneSets, Omics, gathered, replaced
from ctibp.data.read.codes import glob_pattern
from ctibp.data.read.declared import ColumnGroup, known_at
from ctibp.data.read.labels import told_apart
from ctibp.data.read.ledger import Ledger
from ctibp.data.read.needs import NUMERIC
from ctibp.data.read.table import Table
from ctibp.data.types import Column, Measurements
from ctibp.errors import InputError
from ctibp.settings.pipeline import Settings
from ctibp.text import counted, fold, quoted, shorten

_FEWEST_NORMALISED = 10  # columns
NEW_BATCH = (
    "In %s, %s of no batch that the trial had (%s), so %s unadjusted and memberships may be wrong. "
    "`ctibp confirm` adjusts a whole trial for its own batches."
)

log = logging.getLogger(__name__)


def prepare(
    read: Measurements, groups: Sequence[ColumnGroup], table: Table, settings: Settings, ledger: Ledger
) -> tuple[Measurements, Omics]:
    symbols = _symbols(groups, settings, ledger)
    read = replace(read, columns=labelled(read.columns, symbols)) if symbols else read
    blocks, depths = [], dict[str, np.ndarray]()
    batches = read_batches(table, named_like_batches(table), settings.missing)
    for group, cells in _numeric_groups(groups, read) if not ledger.problems else ():
        with ledger.gathering():
            _refuse_later_batches(group, table, settings)
            _refuse_strayed_counts(group, settings)
            batches |= (own := read_batches(table, group.settings.adjust_for, settings.missing))
            if group.glob and group.settings.normalise != "library_size":
                depths |= _raw_depths(group, cells, ledger)
            if group.settings.normalise == "library_size" or own:
                blocks.append(_block(group, cells, own, ledger))
    depths |= {block.recipe.name: block.log_sizes for block in blocks if block.recipe.scale == "reads"}
    parts = {block.recipe.name: block.analysed() for block in blocks}
    columns = replaced(read.columns, {name: part.columns for name, part in parts.items()})
    analysed = gathered(columns, read, *parts.values()) if blocks else read
    sets = _gene_sets(analysed, groups, symbols, settings, ledger)
    return _with_scores(analysed, sets), Omics(tuple(blocks), sets, batches, depths)


def _numeric_groups(groups: Sequence[ColumnGroup], read: Measurements) -> Iterator[tuple[ColumnGroup, Measurements]]:
    end = 0
    for group in groups:
        own = slice(end, end := end + len(group.names))
        if group.settings.type in NUMERIC:
            yield group, Measurements(read.columns[own], read.values[:, own], read.bounds[:, own])


def prepare_new(
    read: Measurements, columns: Sequence[Column], omics: Omics, table: Table, missing: Sequence[str]
) -> Measurements:
    """New patients' `columns`, each patient as the run treated its own."""
    parts = []
    for recipe in (block.recipe for block in _blocks_of(columns, omics)):
        batches = read_batches(table, [name for name in recipe.factors if table.find(name)], missing)
        block = applied(recipe, gathered(recipe.columns, read), batches)
        if strangers := unadjusted(block):
            who = f"{counted(strangers, 'patient')} {'is' if strangers == 1 else 'are'}"
            log.warning(NEW_BATCH, table.label, who, ", ".join(recipe.factors), f"{recipe.name} is")
        parts.append(block.analysed())
    return _completed(columns, omics, read, *parts)


def prepare_second(
    read: Measurements, columns: Sequence[Column], omics: Omics, batches: Mapping[str, Batches]
) -> Measurements:
    """A second trial's `columns`. `batches` are its own, by the first trial's block."""
    recipes = [block.recipe for block in _blocks_of(columns, omics)]
    blocks = [applied_to_trial(each, gathered(each.columns, read), batches[each.name]) for each in recipes]
    return _completed(columns, omics, read, *(block.analysed() for block in blocks))


def _completed(columns: Sequence[Column], omics: Omics, *parts: Measurements) -> Measurements:
    cells = gathered(columns, *parts)
    return gathered(columns, cells, *(sets.scores(cells) for sets in omics.gene_sets))


def _symbols(groups: Sequence[ColumnGroup], settings: Settings, ledger: Ledger) -> dict[str, list[str]]:
    symbols: dict[str, list[str]] = {}
    for group in groups:
        with ledger.gathering():
            if (group.settings.annotation or group.settings.gene_sets) and not group.glob:
                raise InputError(
                    f"`annotation` and `gene_sets` are for a glob, unlike '{group.names[0]}'. Remove them."
                )
            if group.settings.annotation:
                symbols |= read_symbols(settings, group.settings.annotation, group.glob, group.names)
    return symbols


def _gene_sets(
    cells: Measurements,
    groups: Sequence[ColumnGroup],
    symbols: dict[str, list[str]],
    settings: Settings,
    ledger: Ledger,
) -> tuple[GeneSets, ...]:
    found = []
    for group in (each for each in groups if each.settings.gene_sets and not ledger.problems):
        own = cells.select([index for index, column in enumerate(cells.columns) if column.block == group.glob])
        with ledger.gathering():
            found.append(sets := read_gene_sets(settings, group.settings.gene_sets, group.glob, own, symbols))
            covered = len(np.unique(np.concatenate(list(sets.members.values()))))
            text = f"{group.glob} has {counted(len(sets.members), 'gene set')}, which hold {covered:,} of its genes."
            ledger.remark("omics", group.glob, text)
    return tuple(found)


def _with_scores(cells: Measurements, gene_sets: Sequence[GeneSets]) -> Measurements:
    """The sets of baseline genes are markers too."""
    baseline = {column.block for column in cells.columns if column.measured_at is None}
    parts = [sets.scores(cells) for sets in gene_sets if sets.block in baseline]
    scored = told_apart([column for part in parts for column in part.columns])
    return gathered([*cells.columns, *scored], cells, *parts) if parts else cells


def _blocks_of(columns: Sequence[Column], omics: Omics) -> list[Block]:
    names = {column.block or column.name for column in columns}
    return [block for block in omics.blocks if block.recipe.name in names]


def _refuse_strayed_counts(group: ColumnGroup, settings: Settings) -> None:
    """A gene that is declared apart leaves its glob, and with it the size factors."""
    for glob, spec in settings.columns.items() if not group.settings.normalise else ():
        is_normalised = spec.normalise == "library_size" and glob != "*"
        if is_normalised and any(map(glob_pattern(glob).fullmatch, map(fold, group.names))):
            raise InputError(
                f"'{shorten(group.glob or group.names[0])}' is declared apart from '{glob}', so it would stay raw "
                "counts. Remove its line, or give it `normalise: none` if it is no gene."
            )


def _refuse_later_batches(group: ColumnGroup, table: Table, settings: Settings) -> None:
    for name in group.settings.adjust_for if not group.settings.measured_at else ():
        if known_at(table, [table.index(name, "adjust_for")], settings.columns):
            raise InputError(
                f"`adjust_for` names '{shorten(name)}', which was measured on treatment, so baseline columns would "
                "depend on the arm. Remove it."
            )


def _raw_depths(group: ColumnGroup, cells: Measurements, ledger: Ledger) -> dict[str, np.ndarray]:
    if (sizes := counts.depths_if_raw(cells.values)) is None:
        return {}
    if not group.settings.normalise:
        ledger.refuse(
            f"'{group.glob}' holds raw counts whose depth varies {counts.depth_ratio(sizes):.1f}-fold between patients "
            "(first to ninth decile), so every gene would follow it. Declare it `{type: count, normalise: "
            "library_size}`, or give it `normalise: none` if the totals are part of what was measured."
        )
    return {group.glob: sizes}


def _block(group: ColumnGroup, cells: Measurements, batches: Batches, ledger: Ledger) -> Block:
    name, spec = group.glob or group.names[0], group.settings
    scale: Scale = "reads" if spec.normalise == "library_size" else "linear" if spec.type == "real" else "ratio"
    if scale == "reads" and len(group.names) < _FEWEST_NORMALISED:
        raise InputError(
            f"`normalise` needs a glob of at least {_FEWEST_NORMALISED} genes, unlike '{name}'. Remove it."
        )
    block = fit_block(name, cells, scale, batches)
    if useless := [factor for factor in batches if factor not in block.recipe.factors]:
        raise InputError(
            f"`adjust_for` of '{name}' names {quoted(useless)}, in which no {SMALLEST_BATCH} measured patients share a "
            "value. Name a column of batches, plates or sites."
        )
    for text in _remarks(block):
        ledger.remark("omics", name, text)
    return block


def _remarks(block: Block) -> list[str]:
    recipe, remarks = block.recipe, []
    if recipe.scale == "reads":
        remarks.append(
            f"{recipe.name} was normalised for depth, which varies {counts.depth_ratio(block.log_sizes):.1f}-fold "
            f"(first to ninth decile). Of {counted(len(recipe.kept), 'gene')}, {recipe.kept.sum():,} are expressed "
            "and analysed."
        )
    if failed := (np.isnan(block.log_sizes) & np.isfinite(block.values).any(axis=1)).sum():
        remarks.append(f"{recipe.name} has almost no reads for {counted(failed, 'patient')}, taken as not measured.")
    if recipe.batches:
        remarks.append(f"{recipe.name} was adjusted for {', '.join(recipe.factors)}.")
    if alone := unadjusted(block):
        text = f"{counted(alone, 'patient')} without a batch, or in one of under {SMALLEST_BATCH}"
        remarks.append(f"{recipe.name} was not adjusted for {text}.")
    return remarks
