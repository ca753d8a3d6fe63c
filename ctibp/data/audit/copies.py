"""Finds "baseline" columns that are copies or near copies of the arm or the endpoint.

A column is a copy when it agrees more closely than any real marker does, and more closely than chance allows
among all the columns. Evidence is in nats: minus the log of the probability of such agreement by chance.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import gammaln, xlogy

from ctibp.data.types import Measurements
from ctibp.stats.ranks import mid_ranks
from ctibp.work import chunks

# Youden's index of the best rule: the share of one group that it selects, less the share of the other.
ARM_AGREEMENT, STATUS_AGREEMENT = 0.75, 0.85
# Rank correlations. A weight at week 12 may well follow the weight at baseline at 0.98.
TIME_AGREEMENT, VALUE_AGREEMENT = 0.95, 0.998
BINNED_AGREEMENT = 0.98  # at least; as a share of the most that the column's ties allow
_CHANCE = 1e-4  # of refusing any innocent column


@dataclass(frozen=True)
class Original:
    """What a column may be a copy of."""

    name: str
    values: np.ndarray  # NaN for a patient who does not count
    agreement: float  # needed of a copy
    binary: bool


def find_copies(measurements: Measurements, originals: Sequence[Original]) -> dict[int, str]:
    """What each column that is a copy does, by its index."""
    columns = measurements.columns
    nominal = np.array([len(column.levels) * (column.type == "categorical") for column in columns], int)
    screened = np.array([bool(column.block) for column in columns], bool) & (nominal <= 2)
    needed = np.log(max(len(columns), 1) / _CHANCE)
    originals = [each for each in originals if len(np.unique(each.values[~np.isnan(each.values)])) > 1]
    copies: dict[int, str] = {}
    for chunk in chunks(len(columns), len(measurements.values)):
        for original in originals:
            rows = ~np.isnan(original.values)
            x, y = measurements.values[rows, chunk], original.values[rows]
            evidence = {"is a copy or near copy of": _copies(x, y, original, nominal[chunk], screened[chunk])}
            if original.binary:
                evidence["is missing in a pattern that copies"] = _gaps_copy(np.isnan(x), y, original.agreement)
            for fault, nats in evidence.items():
                for index in np.flatnonzero(nats > needed).tolist():
                    copies.setdefault(chunk.start + index, f"{fault} {original.name}")
    return copies


def _copies(
    values: np.ndarray, target: np.ndarray, original: Original, levels: np.ndarray, screened: np.ndarray
) -> np.ndarray:
    """The evidence for each column that agrees closely enough; 0 for the others."""
    suspects = np.flatnonzero(~screened | _may_follow(values, target, original.binary))
    ordered = _ordered_by(values[:, suspects], target, levels[suspects])
    if original.binary:
        close, nats = _separates(ordered, target > 0, original.agreement)
    else:
        close, nats = _follows(ordered, target, original.agreement)
    evidence = np.zeros(len(levels))
    # Levels that were ordered to suit the target had that many more chances to agree.
    evidence[suspects] = close * (nats - gammaln(levels[suspects] + 1))
    return evidence


def _gaps_copy(gaps: np.ndarray, target: np.ndarray, agreement: float) -> np.ndarray:
    """The same for being missing. A column that one group lacks altogether need agree no further."""
    evidence = np.zeros(gaps.shape[1])
    if gaps.any():
        inside, outside = gaps[target > 0].mean(axis=0), gaps[target == 0].mean(axis=0)
        suspects = (np.abs(inside - outside) >= agreement) | ((inside == 1) != (outside == 1))
        evidence[suspects] = _separates(gaps[:, suspects].astype(float), target > 0, 0)[1]
    return evidence


def _may_follow(values: np.ndarray, target: np.ndarray, binary: bool) -> np.ndarray:
    """A screen for wide blocks that sorts no column: does it keep the order of pairs of patients?"""
    order = np.argsort(target, kind="stable")
    pairs = np.bincount(target > 0).min() if binary else len(order) // 2
    low, high = values[order[:pairs]], values[order[-pairs:]]
    up, down = (high > low).sum(axis=0), (high < low).sum(axis=0)
    too_few = up + down + (high == low).sum(axis=0) < 15
    return too_few | (np.abs(up - down) >= np.maximum(0.45 * (up + down), 4))


def _ordered_by(values: np.ndarray, target: np.ndarray, levels: np.ndarray) -> np.ndarray:
    """With each level of a nominal column replaced by the mean rank of its patients' target."""
    nominal = np.flatnonzero(levels > 2)
    if nominal.size:
        x = values[:, nominal]
        known = ~np.isnan(x)
        slots = (x + levels.max() * np.arange(len(nominal)))[known].astype(int)
        weights = np.broadcast_to(mid_ranks(target[:, None].astype(float)), x.shape)[known]
        x[known] = np.bincount(slots, weights)[slots] / np.bincount(slots)[slots]
        values[:, nominal] = x
    return values


def _separates(values: np.ndarray, group: np.ndarray, enough: float) -> tuple[np.ndarray, np.ndarray]:
    """Whether a range of each column's values picks out the group, and the evidence."""
    order = np.argsort(values, axis=0)
    ordered = np.take_along_axis(values, order, axis=0)
    known = ~np.isnan(ordered)
    members, others = np.cumsum(group[order] & known, axis=0), np.cumsum(~group[order] & known, axis=0)
    cuts = known & (ordered != np.vstack([ordered[1:], np.full_like(ordered[:1], np.nan)]))
    gap = np.where(cuts, members / np.maximum(members[-1], 1) - others / np.maximum(others[-1], 1), np.nan)
    gap[-1] = 0
    each = np.arange(values.shape[1])
    top, bottom = np.nanargmax(gap, axis=0), np.nanargmin(gap, axis=0)
    inside = np.abs([counts[top, each] - counts[bottom, each] for counts in (members, others)])
    table = np.stack([inside, np.array([members[-1], others[-1]]) - inside])
    expected = table.sum(axis=0) * table.sum(axis=1, keepdims=True) / np.maximum(known.sum(axis=0), 1)
    evidence = (xlogy(table, table) - xlogy(table, expected)).sum(axis=(0, 1))  # half the G statistic
    choices = np.maximum(cuts.sum(axis=0) - 1, 1)
    # The best of many cuts flatters a small group by a patient or two.
    flattery = np.log(choices) / 3 / np.maximum(np.minimum(members[-1], others[-1]), 1)
    close = gap[top, each] - gap[bottom, each] >= np.minimum(enough + flattery, 0.999)
    return close, evidence - np.log(choices + 1)


def _follows(values: np.ndarray, time: np.ndarray, enough: float) -> tuple[np.ndarray, np.ndarray]:
    """Whether each column puts patients in the order of their times, as a rescaled or binned time does."""
    known = ~np.isnan(values)
    patients = known.sum(axis=0)
    middle = patients / 2
    x, y = (np.nan_to_num(mid_ranks(a) - middle) for a in (values, np.where(known, time[:, None], np.nan)))
    product, spread = np.abs((x * y).sum(axis=0)), np.maximum((x * x).sum(axis=0), 1e-9)
    correlation = product / np.sqrt(spread * np.maximum((y * y).sum(axis=0), 1e-9))
    evidence = -patients / 2 * np.log(np.maximum(1 - correlation**2, 1e-12))
    close = (correlation >= enough) | (product / spread >= max(enough, BINNED_AGREEMENT))
    return close, np.minimum(evidence, gammaln(patients + 1) - np.log(2))
