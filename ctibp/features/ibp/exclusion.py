"""Finds unions of exclusive alterations, from the baseline columns alone."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ctibp.data.types import Measurements
from ctibp.features.ibp.align import correlations
from ctibp.features.ibp.unions import Alteration, Union, carriers

FEWEST_CARRIERS, COMMONEST = 3, 0.55  # of an alteration; the second is a share of those who were assayed
FEWEST_ALTERATIONS, MOST_ALTERATIONS = 3, 30  # two that exclude each other are a plain negative correlation
LEAKS = np.array([0.01, 0.1])[:, None]  # how much of the chance overlap exclusive alterations may still have
JOINING_EVIDENCE, LEAST_EVIDENCE = 2.0, 6.0  # log posterior odds: for one more alteration, and for a union
NEARLY_EVERYONE = 0.85
MOST_STARTS, SPLITS = 40, 4
DUPLICATE = 0.6  # carriers of both assays, as a share of the carriers of either


class Found(NamedTuple):
    union: Union
    columns: frozenset[int]  # its own, and those that repeat their assays
    replicability: float = np.nan


def find_unions(cells: Measurements) -> list[Found]:
    """Best first. No column is in two."""
    alterations = list(_alterations(cells))
    if len({each.column for each in alterations}) < FEWEST_ALTERATIONS:
        return []
    panel, unions = _Panel(cells, alterations), []
    while chosen := panel.best_union():
        union = Union.fitted(cells, tuple(alterations[index] for index in chosen))
        unions.append(Found(union, panel.retire(chosen)))
    return unions


def union_replicability(cells: Measurements, unions: list[Union], rng: np.random.Generator) -> np.ndarray:
    """(unions,) as for other features: two halves are searched afresh, with each patient counted twice."""
    whole, agreement = _any_found(cells, unions), np.zeros(len(unions))
    cells = cells.select([index for index, column in enumerate(cells.columns) if column.levels])
    for _ in range(SPLITS):
        order, closest = rng.permutation(len(cells.values)), []
        for half in (order[::2], order[1::2]):
            own = _any_found(cells, [each.union for each in find_unions(cells.of_patients(half.repeat(2)))])
            own = np.vstack([own, np.zeros(len(order))])
            closest.append(own[correlations(whole, own).argmax(axis=1)])
        agreement += correlations(*closest).diagonal() / SPLITS
    return np.clip(agreement, 0, 1)


def are_one_assay(cells: Measurements, columns: np.ndarray) -> bool:
    """Whether all these columns have two levels, and the rarer of each marks much the same patients."""
    if any(len(cells.columns[column].levels) != 2 for column in columns):
        return False
    rarer = [Alteration(column, (int(np.nanmean(cells.values[:, column]) < 0.5),)) for column in columns]
    found = carriers(cells, rarer)
    return bool(_repeats(found == 1, np.isfinite(found), 0).all())


def _any_found(cells: Measurements, unions: list[Union]) -> np.ndarray:
    rows = [(carriers(cells, union.alterations) == 1).any(axis=1) for union in unions]
    return np.array(rows, dtype=float).reshape(-1, len(cells.values))


def _alterations(cells: Measurements) -> Iterator[Alteration]:
    """Each uncommon level of a column, and all but the commonest together."""
    for index, column in enumerate(cells.columns):
        is_assay = column.type == "categorical" or len(column.levels) == 2
        if not is_assay or column.measured_at is not None or column.derived:
            continue
        values = cells.values[:, index]
        counts = np.bincount(values[np.isfinite(values)].astype(int), minlength=1)
        seen = np.flatnonzero(counts).tolist()
        others = tuple(level for level in seen if level != counts.argmax())
        for levels in dict.fromkeys([*((level,) for level in seen), others]):
            if FEWEST_CARRIERS <= counts[list(levels)].sum() <= COMMONEST * counts.sum():
                yield Alteration(index, levels)


def _repeats(carries: np.ndarray, assayed: np.ndarray, index: int) -> np.ndarray:
    """(alterations,) whether each is another assay of this one, judged in the patients who had both."""
    own, both = carries[:, index] > 0, carries[carries[:, index] > 0].sum(axis=0)
    either = carries[assayed[:, index]].sum(axis=0) + assayed[own].sum(axis=0) - both
    return both > DUPLICATE * either


class _Grown(NamedTuple):
    evidence: float
    chosen: list[int]
    share: float  # of patients who are members


class _Panel:
    def __init__(self, cells: Measurements, alterations: list[Alteration]) -> None:
        found = carriers(cells, alterations)
        self.carries, self.assayed = np.nan_to_num(found), np.isfinite(found)  # (patients, alterations)
        self.column = np.array([each.column for each in alterations])
        self.free = np.ones(len(alterations), dtype=bool)
        self.cost = np.log(len(alterations))  # the prior odds against any one alteration being in a union

    def best_union(self) -> list[int]:
        """Grown from each of the commonest alterations. Empty if none has enough evidence.

        A set that takes in nearly everyone holds the lack of an alteration too, such as a reflex test's wild type.
        Its commonest level is then set aside.
        """
        order = np.argsort(-self.carries.sum(axis=0), kind="stable")
        while grown := [self._grow(int(start)) for start in order[self.free[order]][:MOST_STARTS]]:
            if whole := [each.chosen for each in grown if each.share > NEARLY_EVERYONE]:
                self.free[[order[np.isin(order, chosen)][0] for chosen in whole]] = False
                continue
            large = [
                each for each in grown if len(each.chosen) >= FEWEST_ALTERATIONS and each.evidence > LEAST_EVIDENCE
            ]
            return max(large).chosen if large else []
        return []

    def retire(self, chosen: list[int]) -> frozenset[int]:
        """Take a union's columns, and other assays of its alterations, out of the search."""
        repeats = np.any([_repeats(self.carries, self.assayed, index) for index in chosen], axis=0)
        self.free &= ~np.isin(self.column, self.column[repeats])
        return frozenset(self.column[repeats].tolist())

    def _grow(self, start: int) -> _Grown:
        """Among the patients who had the first assay: where it was not run, its absence says nothing."""
        tested = self.assayed[:, start].astype(np.float32)
        chosen, evidence, inside, totals = [start], -self.cost, self.carries[:, start], tested @ self.carries
        while len(chosen) < MOST_ALTERATIONS:
            odds = _log_bayes_factors(inside @ self.carries, totals, inside.sum() / tested.sum()) - self.cost
            odds[~self.free | np.isin(self.column, self.column[chosen])] = -np.inf
            if odds.max() < JOINING_EVIDENCE:
                break
            chosen.append(int(odds.argmax()))
            evidence, inside = evidence + odds.max(), np.maximum(inside, self.carries[:, chosen[-1]] * tested)
        return _Grown(float(evidence), chosen, inside.sum() / tested.sum())


def _log_bayes_factors(overlaps: np.ndarray, totals: np.ndarray, share: float) -> np.ndarray:
    """For each alteration's carriers avoiding the members, who are this share of patients, against falling anywhere."""
    factors = overlaps * np.log(LEAKS) - totals * np.log(1 - share + LEAKS * share)
    return np.logaddexp.reduce(factors) - np.log(len(LEAKS))
