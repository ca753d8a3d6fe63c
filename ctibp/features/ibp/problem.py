"""Lays measurements out as the arrays that the sampler works on."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from ctibp.compiled.draws import UNBOUNDED
from ctibp.data.types import Measurements
from ctibp.features.ibp.kernels.state import MISSING_LEVEL, Priors, Problem
from ctibp.features.ibp.links import NO_LEVEL, Links, encode, fit_links, typical_latent

WIDE = 500  # a glob of this many columns is a block of its own
LANES = 16
LOW_FLOOR = 0.25  # of a column's variance within an arm


@dataclass(frozen=True)
class Stage:
    """One fit's input. With two layers the treated come first, and the second covariate is the arm."""

    problem: Problem
    links: Links
    start: np.ndarray  # (columns, width) float32, a y that agrees with the cells
    covariates: np.ndarray  # (covariates, patients) float32; the first is all ones
    observed: np.ndarray  # (columns,) share of cells that are not missing
    continuous: np.ndarray  # (columns,) bool: most of those are points
    treated_only: np.ndarray  # (blocks,) bool: controls lack these columns
    groups: list[np.ndarray]  # runs of blocks that are searched together: the ordinary columns', then each wide one

    @property
    def is_single_arm(self) -> bool:
        return bool(self.problem.eligible[-1] == self.problem.patients)

    def columns_of(self, blocks: np.ndarray) -> slice:
        return slice(self.problem.block_start[blocks[0]], self.problem.block_start[blocks[-1] + 1])

    def by_column(self, by_block: np.ndarray) -> np.ndarray:
        return np.repeat(by_block, np.diff(self.problem.block_start))


def lay_out(measurements: Measurements, covariates: np.ndarray, treated_count: int | None) -> Stage | None:
    """`treated_count` adds a second layer, over that many of the first patients. None if no column varies."""
    links, patients = fit_links(measurements), len(measurements.values)
    if not len(links):
        return None
    lacking = np.zeros(len(measurements.columns), dtype=bool)
    if treated_count not in (None, patients):
        lacking = np.isnan(measurements.values[treated_count:]).all(axis=0)
    keys = (2 * _wide_block_numbers(measurements) + lacking)[links.source]
    links = links[np.argsort(keys, kind="stable")]
    keys, sizes = np.unique(keys, return_counts=True)
    low, high = encode(links, measurements)
    eligible = [patients] if treated_count is None else [patients, treated_count]
    problem = build_problem(low, high, links, len(covariates), eligible, sizes)
    group, treated_only = keys // 2, keys % 2 == 1
    start, is_observed = typical_latent(low, high), np.isfinite(low) | np.isfinite(high)
    observed = is_observed.mean(axis=1, dtype=np.float32)
    if treated_count is not None:  # the drug may account for most of a column's variance
        cells = np.ma.array(start, mask=~is_observed)
        within = (cells[:, :treated_count].var(axis=1) / cells.var(axis=1)).filled(1)
        problem.least_noise[:] *= np.clip(within, 0.1, 1)
    return Stage(
        problem=problem._replace(optional=(group > group[0]) | treated_only),
        links=links,
        start=pad(start),
        covariates=covariates.astype(np.float32),
        observed=observed,
        continuous=problem.learns_variance & ((low == high).mean(axis=1) > 0.75 * observed),
        treated_only=treated_only,
        groups=[np.flatnonzero(group == number) for number in np.unique(group)],
    )


def build_problem(
    low: np.ndarray, high: np.ndarray, links: Links, covariates: int, eligible: list[int], block_sizes: np.ndarray
) -> Problem:
    inexact = (low < high) & (links.level == NO_LEVEL)[:, None]
    block_start = np.cumulative_sum(block_sizes, include_initial=True)
    observed = np.isfinite(low) | np.isfinite(high)
    choice_columns = choice_runs(links)
    choice = np.full((len(choice_columns), low.shape[1]), MISSING_LEVEL, dtype=np.int32)
    for row, (first, last) in zip(choice, choice_columns, strict=True):
        column, patient = np.nonzero(np.isfinite(low[first:last]))
        row[patient] = first + column
    return Problem(
        patients=low.shape[1],
        covariates=covariates,
        eligible=np.array(eligible, dtype=np.int64),
        harmonic=np.array([(1 / np.arange(1, count + 1)).sum() for count in eligible]),
        cell_start=np.cumulative_sum(inexact.sum(axis=1), include_initial=True),
        cell_patient=np.nonzero(inexact)[1].astype(np.uint32),
        cell_low=np.maximum(low[inexact], -UNBOUNDED),
        cell_high=np.minimum(high[inexact], UNBOUNDED),
        learns_variance=~links.is_binary,
        least_noise=np.full(len(links), LOW_FLOOR, dtype=np.float32),
        choice_columns=choice_columns,
        choice=pad(choice, MISSING_LEVEL),
        block_start=block_start,
        sparsity=np.sqrt(block_sizes),
        optional=np.zeros(len(block_sizes), dtype=bool),
        measured=pad(np.logical_or.reduceat(observed, block_start[:-1]).astype(np.float32)),
        priors=Priors(),
    )


def choice_runs(links: Links) -> np.ndarray:
    """(categoricals, 2): the first and past-the-last latent column of each many-levelled categorical."""
    rows = np.flatnonzero(links.level != NO_LEVEL)
    _, first, count = np.unique(links.source[rows], return_index=True, return_counts=True)
    return np.column_stack([rows[first], rows[first] + count])


def pad(array: np.ndarray, value: int = 0) -> np.ndarray:
    return np.ascontiguousarray(np.pad(array, ((0, 0), (0, -array.shape[1] % LANES)), constant_values=value))


def _wide_block_numbers(measurements: Measurements) -> np.ndarray:
    """From 1 for the wide blocks; all other columns share 0."""
    sizes = Counter(column.block for column in measurements.columns if column.block)
    numbers = {block: number for number, (block, size) in enumerate(sizes.items(), 1) if size >= WIDE}
    return np.array([numbers.get(column.block, 0) for column in measurements.columns], dtype=int)
