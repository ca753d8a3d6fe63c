"""Lays measurements out as the arrays that the sampler works on."""

from dataclasses import dataclass, replace

import numpy as np

from ctibp.compiled import MOST_LANES
from ctibp.data.types import Measurements
from ctibp.features.ibp.blocks import group_columns
from ctibp.features.ibp.kernels.state import MISSING_LEVEL, UNBOUNDED, Blocks, Cells, Priors, Problem
from ctibp.features.ibp.links import NO_LEVEL, Links, encode, fit_links, typical_latent

REACH = 3.0  # how far the y of a column with two values may lie from its usual mean
BACKGROUND = 0.25  # the variances of all other ordinary columns' loadings add up to this much of one marker's
# Thousands of columns vouch for every way in which a few patients differ, so the patients must limit the features.
PATIENTS_A_FEATURE, LEAST_ROOM, UNLIMITED = 8, 4, 2**31


@dataclass(frozen=True)
class Stage:
    """One fit's input. With two layers the treated come first, and the second covariate is the arm."""

    problem: Problem
    links: Links
    start: np.ndarray  # (columns, width) float32, a y that agrees with the cells
    covariates: np.ndarray  # (covariates, patients) float32; the first is all ones
    observed: np.ndarray  # (columns, patients) bool
    treated_only: np.ndarray  # (blocks,) bool: controls lack these columns
    groups: list[np.ndarray]  # runs of blocks that are searched together
    copies: int = 1  # of each patient, side by side

    @property
    def is_single_arm(self) -> bool:
        return bool(self.problem.eligible[-1] == self.problem.patients)

    @property
    def wide(self) -> np.ndarray:
        """(blocks,) bool."""
        return self.problem.blocks.background == 0

    @property
    def is_drawn(self) -> np.ndarray:
        """(columns,) whether some cell's y is not observed exactly."""
        return (np.diff(self.problem.cells.start) > 0) | ~self.problem.learns_variance

    def columns_of(self, blocks: np.ndarray) -> slice:
        starts = self.problem.blocks.start
        return slice(starts[blocks[0]], starts[blocks[-1] + 1])

    def by_column(self, by_block: np.ndarray) -> np.ndarray:
        return np.repeat(by_block, np.diff(self.problem.blocks.start))

    def of_patients(self, kept: np.ndarray, copies: int) -> "Stage":
        """The same links and blocks for the patients where `kept` is true."""
        rows = np.repeat(np.flatnonzero(kept), copies)
        problem, observed = self.problem, self.observed[:, rows]
        part = problem._replace(
            **_counts(observed, np.searchsorted(rows, problem.eligible)),
            cells=_cells_of(problem.cells, rows, problem.patients),
            blocks=problem.blocks._replace(measured=pad(problem.blocks.measured[:, rows])),
        )
        start, covariates = pad(self.start[:, rows]), self.covariates[:, rows]
        return replace(
            self, problem=part, start=start, covariates=covariates, observed=observed, copies=self.copies * copies
        )

    def without_wide_blocks(self) -> "Stage":
        """They come last, so what is left is the first part of each array."""
        problem, count = self.problem, int((~self.wide).sum())
        columns, cells = problem.blocks.start[count], problem.cells
        choices = cells.choice_columns[:, 0] < columns
        part = problem._replace(
            learns_variance=problem.learns_variance[:columns],
            usual_noise=problem.usual_noise[:columns],
            coverage=problem.coverage[:, :columns].copy(),
            cells=cells._replace(
                start=cells.start[: columns + 1],
                choice_columns=cells.choice_columns[choices],
                choice=cells.choice[choices],
            ),
            blocks=Blocks(problem.blocks.start[: count + 1], *(each[:count] for each in problem.blocks[1:])),
        )
        links, start, observed = self.links[:columns], self.start[:columns], self.observed[:columns]
        groups = [blocks for blocks in self.groups if blocks[0] < count]
        return Stage(part, links, start, self.covariates, observed, self.treated_only[:count], groups)


def lay_out(measurements: Measurements, covariates: np.ndarray, treated_count: int | None) -> Stage | None:
    """`treated_count` adds a second layer, over that many of the first patients. None if no column varies."""
    links, patients = fit_links(measurements), len(measurements.values)
    if not len(links):
        return None
    lacking = np.zeros(len(measurements.columns), dtype=bool)
    if treated_count not in (None, patients):
        lacking = np.isnan(measurements.values[treated_count:]).all(axis=0)
    groups, wide = group_columns(measurements, links, slice(treated_count))
    keys = 2 * groups + lacking[links.source]
    links = links[np.argsort(keys, kind="stable")]
    keys, firsts, sizes = np.unique(keys, return_index=True, return_counts=True)
    group, treated_only, wide = keys // 2, keys % 2 == 1, wide[firsts]
    low, high = encode(links, measurements)
    eligible = [patients] if treated_count is None else [patients, treated_count]
    problem = build_problem(low, high, links, len(covariates), eligible, sizes)
    measured = np.count_nonzero(problem.blocks.measured, axis=1)
    blocks = problem.blocks._replace(
        background=np.where(wide, 0, np.sqrt(BACKGROUND / _company(sizes, group))),
        optional=(wide & (group > group[0])) | treated_only,
        room=np.where(wide, np.maximum(measured // PATIENTS_A_FEATURE, LEAST_ROOM), UNLIMITED),
    )
    start, observed = typical_latent(low, high), np.isfinite(low) | np.isfinite(high)
    if treated_count is not None:  # the drug may account for most of a column's variance
        cells = np.ma.array(start, mask=~observed)
        problem.usual_noise[:] = np.clip((cells[:, :treated_count].var(axis=1) / cells.var(axis=1)).filled(1), 0.1, 1)
    return Stage(
        problem=problem._replace(blocks=blocks),
        links=links,
        start=pad(start),
        covariates=covariates.astype(np.float32),
        observed=observed,
        treated_only=treated_only,
        groups=[np.flatnonzero(group == number) for number in np.unique(group)],
    )


def _company(sizes: np.ndarray, group: np.ndarray) -> np.ndarray:
    """For each block, the columns in its own group and the ones before, so that later groups change no earlier one."""
    return np.cumsum(sizes)[np.searchsorted(group, group, side="right") - 1]


def build_problem(
    low: np.ndarray,
    high: np.ndarray,
    links: Links,
    covariates: int,
    eligible: list[int],
    block_sizes: np.ndarray,
    reach: float = REACH,
) -> Problem:
    starts, observed = np.cumulative_sum(block_sizes, include_initial=True), np.isfinite(low) | np.isfinite(high)
    blocks = Blocks(
        start=starts,
        sparsity=np.sqrt(block_sizes),
        background=np.zeros(len(block_sizes)),
        optional=np.zeros(len(block_sizes), dtype=bool),
        room=np.full(len(block_sizes), UNLIMITED),
        measured=pad(np.logical_or.reduceat(observed, starts[:-1]).astype(np.float32)),
    )
    return Problem(
        covariates=covariates,
        learns_variance=~links.is_binary,
        usual_noise=np.ones(len(links), dtype=np.float32),
        cells=_cells(low, high, links, _limits(links, reach)),
        blocks=blocks,
        priors=Priors(),
        **_counts(observed, np.array(eligible, dtype=np.int64)),
    )


def _counts(observed: np.ndarray, eligible: np.ndarray) -> dict:
    """The fields of a Problem that count patients."""
    return {
        "patients": observed.shape[1],
        "eligible": eligible,
        "harmonic": np.array([(1 / np.arange(1, count + 1)).sum() for count in eligible]),
        "coverage": np.sqrt([observed[:, :count].sum(axis=1) for count in eligible]).astype(np.float32),
    }


def _cells(low: np.ndarray, high: np.ndarray, links: Links, limits: np.ndarray) -> Cells:
    inexact, choice_columns = (low < high) & (links.level == NO_LEVEL)[:, None], choice_runs(links)
    choice = np.full((len(choice_columns), low.shape[1]), MISSING_LEVEL, dtype=np.int32)
    for row, (first, last) in zip(choice, choice_columns, strict=True):
        column, patient = np.nonzero(np.isfinite(low[first:last]))
        row[patient] = first + column
    missing = np.isinf(low) & np.isinf(high)
    low = np.where(missing, -UNBOUNDED, np.maximum(low, limits[:, :1]))
    high = np.where(missing, UNBOUNDED, np.minimum(high, limits[:, 1:]))
    return Cells(
        start=np.cumulative_sum(inexact.sum(axis=1), include_initial=True),
        patient=np.nonzero(inexact)[1].astype(np.uint32),
        low=low[inexact],
        high=high[inexact],
        choice_columns=choice_columns,
        choice=pad(choice, MISSING_LEVEL),
        limits=limits,
    )


def usual_means(links: Links) -> np.ndarray:
    """(columns,) about the means without features: 0, except that a level's follows its frequency."""
    return np.where(links.level == NO_LEVEL, 0, -0.75 * links.high[:, 0])


def _limits(links: Links, reach: float) -> np.ndarray:
    """(columns, 2). A column of two values has unit noise, so only these bound how well features can explain it."""
    threshold = np.where(links.level == NO_LEVEL, 1, 0.75) * links.high[:, 0]
    ends = np.column_stack([np.minimum(-reach, threshold - reach / 2), np.maximum(reach, threshold + reach / 2)])
    limits = np.where(links.is_binary[:, None], usual_means(links)[:, None] + ends, [-UNBOUNDED, UNBOUNDED])
    return limits.astype(np.float32)


def _cells_of(cells: Cells, rows: np.ndarray, patients: int) -> Cells:
    """Of these patients, who come in order and may repeat."""
    copies = np.bincount(rows, minlength=patients)[cells.patient[: cells.start[-1]]]
    ends, kept = np.cumulative_sum(copies, include_initial=True), np.repeat(np.arange(len(copies)), copies)
    nth_copy = np.arange(len(kept)) - ends[kept]
    return cells._replace(
        start=ends[cells.start],
        patient=(np.searchsorted(rows, np.arange(patients))[cells.patient[kept]] + nth_copy).astype(np.uint32),
        low=cells.low[kept],
        high=cells.high[kept],
        choice=pad(cells.choice[:, rows], MISSING_LEVEL),
    )


def choice_runs(links: Links) -> np.ndarray:
    """(categoricals, 2): the first and past-the-last latent column of each many-levelled categorical."""
    rows = np.flatnonzero(links.level != NO_LEVEL)
    _, first, count = np.unique(links.source[rows], return_index=True, return_counts=True)
    return np.column_stack([rows[first], rows[first] + count])


def pad(array: np.ndarray, value: int = 0) -> np.ndarray:
    return np.ascontiguousarray(np.pad(array, ((0, 0), (0, -array.shape[1] % MOST_LANES)), constant_values=value))
