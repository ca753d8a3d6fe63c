"""What to know of the data before any fit: gaps, balance, constant columns, rare levels."""

from collections.abc import Iterator

import numpy as np
from scipy.special import ndtri

from ctibp.data.cohort import Cohort
from ctibp.data.types import Column, Measurements, Remark
from ctibp.text import counted, listing, quoted
from ctibp.work import chunks

RARE = 5  # patients; a level with fewer is rare
_NOTABLE = 0.1  # a smaller standardised difference, or gap in the share missing, is not worth a remark
_NAMED = 10  # more columns of one glob than this get one remark between them


def balance(measurements: Measurements, treated: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The share missing by arm, and the standardised difference (a nominal column's largest)."""
    columns = measurements.columns
    missing, imbalance = np.empty((2, len(columns))), np.empty(len(columns))
    for chunk in chunks(len(columns), len(treated)):
        missing[:, chunk], imbalance[chunk] = _compare_arms(measurements.values[:, chunk], treated)
    nominal = [index for index, column in enumerate(columns) if column.type == "categorical" and len(column.levels) > 2]
    for chunk in chunks(len(nominal), len(treated)):
        values, indexes = measurements.values[:, nominal[chunk]], nominal[chunk]
        levels = range(max(len(columns[index].levels) for index in indexes))
        each = np.array(
            [_compare_arms(np.where(np.isnan(values), np.nan, values == level), treated)[1] for level in levels]
        )
        imbalance[indexes] = each[np.nan_to_num(np.abs(each)).argmax(axis=0), np.arange(len(indexes))]
    return missing, imbalance


def _compare_arms(values: np.ndarray, treated: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    arms = np.array([~treated, treated], float)
    gaps = np.isnan(values)
    centred = values - np.fmax.reduce(values, axis=0)  # so that a constant is exactly zero
    centred[gaps] = 0
    counts = arms @ ~gaps
    with np.errstate(divide="ignore", invalid="ignore"):
        means = arms @ centred / counts
        variances = (arms @ centred**2 - counts * means**2) / (counts - 1)
        difference = (means[1] - means[0]) / np.sqrt(variances.mean(axis=0))
        missing = 1 - counts / arms.sum(axis=1, keepdims=True)
    return missing, np.where(np.isfinite(difference), difference, np.nan)


def remarks_on(cohort: Cohort, missing: np.ndarray, imbalance: np.ndarray) -> Iterator[Remark]:
    measurements, columns = cohort.measurements, cohort.measurements.columns
    yield from _remarks_on_endpoints(cohort)
    empty = ~(missing < 1).any(axis=0)
    constant = np.fmax.reduce(measurements.values, axis=0) == np.fmin.reduce(measurements.values, axis=0)
    constant[constant] = np.ptp(measurements.bounds[:, constant], axis=0) == 0
    uneven, unbalanced = _beyond_chance(cohort, missing, imbalance)
    rare = _rare_levels(measurements, ~empty & ~constant)
    found = {
        "empty column": dict.fromkeys(np.flatnonzero(empty).tolist(), "has no values"),
        "constant column": dict.fromkeys(np.flatnonzero(constant).tolist(), "is the same in every patient who has it"),
        "rare level": {index: f"has fewer than {RARE} patients at {quoted(levels)}" for index, levels in rare.items()},
        "missingness by arm": {
            index: f"is missing in {missing[0, index]:.0%} of controls, {missing[1, index]:.0%} of treated"
            for index in np.flatnonzero(uneven).tolist()
        },
        "imbalance": {
            index: f"differs between the arms by {imbalance[index]:+.2f} standard deviations"
            for index in np.flatnonzero(unbalanced).tolist()
        },
    }
    for topic, facts in found.items():
        yield from _worded(topic, facts, columns)


def _remarks_on_endpoints(cohort: Cohort) -> Iterator[Remark]:
    for endpoint in cohort.endpoints:
        for arm, name in enumerate(cohort.arm_names if cohort.controlled else ()):
            if endpoint.events is not None and not endpoint.events[cohort.arms == arm].any():
                text = f"The arm '{name}' has no events of '{endpoint.name}', so ratios cannot be estimated."
                yield Remark("no events", "", text)


def _beyond_chance(cohort: Cohort, missing: np.ndarray, imbalance: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Baseline columns whose gaps, and whose values, differ by arm more than randomization explains."""
    baseline = cohort.measurements.at_baseline
    if not cohort.controlled:
        return baseline & False, baseline & False
    limit = -ndtri(0.025 / max(baseline.sum(), 1))  # Bonferroni at 5%
    sizes = np.bincount(cohort.treated, minlength=2)
    pooled = sizes @ missing / sizes.sum()
    gap_error = np.sqrt(np.abs(pooled * (1 - pooled)) * (1 / sizes).sum())
    error = np.sqrt((1 / np.maximum(sizes[:, None] * (1 - missing), 1)).sum(axis=0))
    uneven = np.abs(missing[1] - missing[0]) > np.maximum(_NOTABLE, limit * gap_error)
    return baseline & uneven, baseline & (np.abs(imbalance) > np.maximum(_NOTABLE, limit * error))


def _rare_levels(measurements: Measurements, varies: np.ndarray) -> dict[int, list[str]]:
    columns = measurements.columns
    discrete = [index for index in np.flatnonzero(varies).tolist() if columns[index].levels]
    rare: dict[int, list[str]] = {}
    for chunk in chunks(len(discrete), len(measurements.values)):
        indexes = discrete[chunk]
        owners = [(index, level) for index in indexes for level in columns[index].levels]
        sizes = np.array([len(columns[index].levels) for index in indexes])
        slots = measurements.values[:, indexes] + (np.cumsum(sizes) - sizes)
        counts = np.bincount(slots[~np.isnan(slots)].astype(int), minlength=len(owners))
        for slot in np.flatnonzero(counts < RARE):
            rare.setdefault(owners[slot][0], []).append(owners[slot][1])
    return rare


def _worded(topic: str, facts: dict[int, str], columns: tuple[Column, ...]) -> Iterator[Remark]:
    by_block: dict[str, list[int]] = {}
    for index in facts:
        by_block.setdefault(columns[index].block, []).append(index)
    for block, indexes in by_block.items():
        if block and len(indexes) > _NAMED:
            names = listing([columns[index].name for index in indexes], 5)
            yield Remark(topic, block, f"This holds for {counted(len(indexes), 'column')} of {block}: {names}.")
        else:
            yield from (Remark(topic, columns[i].name, f"{columns[i].name} {facts[i]}.") for i in indexes)
