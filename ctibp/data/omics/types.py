"""What was done to a block of columns, frozen so that it can be done to other patients."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from ctibp.data.omics.effects import Scale, adjusted, restored
from ctibp.data.types import Column, Measurements

LOG_COUNTS = "log2 counts"
Batches = dict[str, np.ndarray]  # by column, each patient's batch as text; empty if unknown


@dataclass(frozen=True)
class Recipe:
    name: str  # of the glob, or of a lone column
    scale: Scale
    columns: tuple[Column, ...]  # as they were read
    batches: tuple[tuple[str, str], ...]  # each one's column and name
    shares: np.ndarray  # (batches,) of the patients
    kept: np.ndarray  # (columns,) bool: analysed
    reference: np.ndarray  # (columns,) mean log count; NaN for a gene that has no part in size factors
    depths: np.ndarray  # the least, mean and greatest log size factor
    effects: np.ndarray  # (1 + batches, kept) of depth, then of each batch
    centres: np.ndarray  # (kept,)

    @property
    def factors(self) -> list[str]:
        return list(dict.fromkeys(factor for factor, _ in self.batches))

    @cached_property
    def analysed(self) -> tuple[Column, ...]:
        columns = [column for column, kept in zip(self.columns, self.kept.tolist(), strict=True) if kept]
        if self.scale == "reads":
            return tuple(replace(column, type="real", unit=LOG_COUNTS) for column in columns)
        return tuple(replace(column, type="positive") if column.type == "count" else column for column in columns)


@dataclass(frozen=True)
class Block:
    """Some patients' cells, and how a recipe applies to each patient."""

    recipe: Recipe
    values: np.ndarray  # (patients, columns) as they were read
    bounds: np.ndarray
    log_sizes: np.ndarray  # (patients,) NaN without a library; 0 if these are no reads
    design: np.ndarray  # (patients, 1 + batches) 0 for the mean depth and the mean batch

    @property
    def as_read(self) -> Measurements:
        return Measurements(self.recipe.columns, self.values, self.bounds)

    @property
    def shift(self) -> np.ndarray:
        # Term by term, since a matrix product may round one patient otherwise than many.
        shift = np.repeat(np.nan_to_num(self.log_sizes)[:, None], self.recipe.effects.shape[1], axis=1)
        for term, effects in zip(self.design.T, self.recipe.effects, strict=True):
            shift += term[:, None] * effects
        return shift

    def analysed(self) -> Measurements:
        recipe = self.recipe
        values, bounds = adjusted(self.values[:, recipe.kept], self.shift, recipe.scale), self.bounds[:, recipe.kept]
        values[np.isnan(self.log_sizes)], bounds[np.isnan(self.log_sizes)] = np.nan, 0
        return Measurements(recipe.analysed, values, bounds)

    def filled_from(self, completed: np.ndarray) -> np.ndarray:
        """The cells as read, with gaps filled from analysed values. A gene that was left out gets its median."""
        guesses = np.zeros(self.values.shape)
        left_out = self.values[:, ~self.recipe.kept]
        guesses[:, ~self.recipe.kept] = np.ma.median(np.ma.masked_invalid(left_out), axis=0).filled(np.nan)
        guesses[:, self.recipe.kept] = restored(completed, self.shift, self.recipe.scale)
        whole = np.array([column.type == "count" for column in self.recipe.columns])
        return np.where(np.isnan(self.values), np.where(whole, np.rint(guesses), guesses), self.values)


@dataclass(frozen=True)
class GeneSets:
    block: str
    genes: tuple[str, ...]  # the columns that stand for the block's genes, one for each
    members: dict[str, np.ndarray]  # by set, indexes into `genes`
    centres: np.ndarray  # (genes,)
    spreads: np.ndarray

    @property
    def columns(self) -> tuple[Column, ...]:
        """Named as the glob would name them."""
        block, prefix = f"gene sets of {self.block}", re.split(r"[*?]", self.block)[0]
        return tuple(
            Column(f"{prefix}set_{name}", "real", block=block, derived=True, label=name) for name in self.members
        )

    def cells(self, measurements: Measurements) -> np.ndarray:
        return gathered([Column(name, "real") for name in self.genes], measurements).values

    def scores(self, measurements: Measurements) -> Measurements:
        """The mean of each set's standardised genes, for a patient who has half of them."""
        standard = (self.cells(measurements) - self.centres) / self.spreads
        scores = np.empty((len(standard), len(self.members)))
        for place, genes in enumerate(self.members.values()):
            known = np.isfinite(standard[:, genes]).sum(axis=1)
            scores[:, place] = np.nansum(standard[:, genes], axis=1) / np.where(2 * known >= len(genes), known, np.nan)
        return Measurements(self.columns, scores, np.zeros(scores.shape, np.int8))


@dataclass(frozen=True)
class Omics:
    blocks: tuple[Block, ...] = ()
    gene_sets: tuple[GeneSets, ...] = ()
    # These describe a run's features, and are not stored with it.
    batches: Batches = field(default_factory=dict)  # those under `adjust_for`, and any column named like one
    depths: dict[str, np.ndarray] = field(default_factory=dict)  # by glob of reads, log size factors

    def __bool__(self) -> bool:
        """Whether any column is analysed otherwise than it was read."""
        return bool(self.blocks or self.gene_sets)

    def columns_as_read(self, analysed: Sequence[Column]) -> tuple[Column, ...]:
        own = [column for column in analysed if not column.derived]
        return replaced(own, {block.recipe.name: block.recipe.columns for block in self.blocks})

    def as_read(self, analysed: Measurements) -> Measurements:
        if not self:
            return analysed
        return gathered(self.columns_as_read(analysed.columns), analysed, *(block.as_read for block in self.blocks))

    def filled_as_read(self, completed: Measurements) -> np.ndarray:
        parts = [
            replace(block.as_read, values=block.filled_from(gathered(block.recipe.analysed, completed).values))
            for block in self.blocks
        ]
        return gathered(self.columns_as_read(completed.columns), completed, *parts).values


def replaced(columns: Sequence[Column], blocks: dict[str, tuple[Column, ...]]) -> tuple[Column, ...]:
    """With other columns in the place of each of these globs' or names'."""
    waiting, found = dict(blocks), list[Column]()
    for column in columns:
        name = column.block or column.name
        found += waiting.pop(name, ()) if name in blocks else [column]
    return tuple(found)


def gathered(columns: Sequence[Column], *parts: Measurements) -> Measurements:
    """These columns, each from the last part that has its name; missing if none has."""
    if len(parts) == 1 and parts[0].names == [column.name for column in columns]:
        return replace(parts[0], columns=tuple(columns))
    shape, places = (len(parts[0].values), len(columns)), {column.name: place for place, column in enumerate(columns)}
    values, bounds = np.full(shape, np.nan), np.zeros(shape, np.int8)
    for part in parts:
        into = np.array([places.get(name, -1) for name in part.names], int)
        values[:, into[into >= 0]], bounds[:, into[into >= 0]] = part.values[:, into >= 0], part.bounds[:, into >= 0]
    return Measurements(tuple(columns), values, bounds)
