"""Finds unions of exclusive alterations, from the baseline columns alone."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from ctibp.data.types import Measurements
from ctibp.features.ibp.align import SAME_FEATURE, correlations, match
from ctibp.features.ibp.redundancy import SAME_CALL, Categories, call_correlations, is_recoding, is_unordered
from ctibp.features.ibp.unions import Alteration, Union, carriers
from ctibp.stats.estimates import divide

FEWEST_CARRIERS, COMMONEST = 3, 0.55  # of an alteration; the second is a share of those who were assayed
FEWEST_ALTERATIONS, MOST_ALTERATIONS = 3, 30  # two that exclude each other are a plain negative correlation
LEAKS = (0.01, 0.1)  # how much of the chance overlap exclusive alterations may still have
JOINING_EVIDENCE, LEAST_EVIDENCE = 2.0, 6.0  # log posterior odds: for one more alteration, and for a union
NEARLY_EVERYONE = 0.85
MOST_PAIRED, MOST_STARTS = 300, 20  # the commonest alterations, and those of them from which a union is grown
MOST_UNIONS, SPLITS = 20, 4


class Found(NamedTuple):
    union: Union
    columns: frozenset[int]  # its own, and those that repeat their assays
    replicability: float = np.nan


def find_unions(cells: Measurements) -> list[Found]:
    """Best first. No column is in two."""
    alterations = list(_alterations(cells))
    if len({each.column for each in alterations}) < FEWEST_ALTERATIONS:
        return []
    search, unions = _UnionSearch(cells, alterations), list[Found]()
    while len(unions) < MOST_UNIONS and (chosen := search.best_union()):
        own = [alterations[index] for index in chosen]
        for place in range(len(own)):
            own[place] = _with_exclusive_levels(cells, own[place], own[:place] + own[place + 1 :])
        unions.append(Found(Union.fitted(cells, tuple(own)), search.retire(own)))
    return unions


def union_replicability(cells: Measurements, unions: list[Union], rng: np.random.Generator) -> np.ndarray:
    """(unions,) as for other features: two halves are searched afresh, with each patient counted twice."""
    whole, agreement = _members(cells, unions), np.zeros(len(unions))
    cells = cells.select([index for index, column in enumerate(cells.columns) if column.levels])
    for _ in range(SPLITS):
        order = rng.permutation(len(cells.values))
        halves = (_found_again(cells, half, whole) for half in (order[::2], order[1::2]))
        agreement += correlations(*halves).diagonal() / SPLITS
    return np.clip(agreement, 0, 1)


def _found_again(cells: Measurements, half: np.ndarray, whole: np.ndarray) -> np.ndarray:
    """(unions, patients) the members of each union as this half defines it; nobody, if it does not find it."""
    own = _members(cells, [each.union for each in find_unions(cells.of_patients(half.repeat(2)))])
    matched = np.zeros_like(whole)
    for union, counterpart, correlation in match(whole, own):
        matched[union] = own[counterpart] * (correlation > SAME_FEATURE)
    return matched


def _members(cells: Measurements, unions: list[Union]) -> np.ndarray:
    rows = [_any_found(cells, union.alterations) for union in unions]
    return np.array(rows, dtype=float).reshape(-1, len(cells.values))


def _any_found(cells: Measurements, alterations: Sequence[Alteration]) -> np.ndarray:
    return np.any(carriers(cells, alterations) == 1, axis=1)


def _alterations(cells: Measurements) -> Iterator[Alteration]:
    """Each uncommon level of a column, and all but the commonest together."""
    for index, column in enumerate(cells.columns):
        if not is_unordered(column) or column.measured_at is not None or column.derived:
            continue
        values = cells.values[:, index]
        counts = np.bincount(values[np.isfinite(values)].astype(int), minlength=1)
        seen = np.flatnonzero(counts).tolist()
        others = tuple(level for level in seen if level != counts.argmax())
        for levels in dict.fromkeys([*((level,) for level in seen), others]):
            if FEWEST_CARRIERS <= counts[list(levels)].sum() <= COMMONEST * counts.sum():
                yield Alteration(index, levels)


def _with_exclusive_levels(cells: Measurements, alteration: Alteration, rest: list[Alteration]) -> Alteration:
    """Each level of a column is judged by itself, so that G12D and G13D are alterations and a failed assay is none."""
    count = len(cells.columns[alteration.column].levels)
    if count < 3:
        return alteration
    values, inside = cells.values[:, alteration.column], _any_found(cells, rest)
    carries = values[:, None] == np.arange(count)
    sizes = carries.sum(axis=0)
    evidence = _log_bayes_factors(carries[inside].sum(axis=0), sizes, inside[np.isfinite(values)].mean())
    levels = [level for level in alteration.levels if evidence[level] >= 0]
    for level in np.argsort(sizes, kind="stable").tolist():
        share = np.mean(inside | np.isin(values, [*levels, level]), where=inside | np.isfinite(values))
        if level not in levels and evidence[level] > 0 and share <= NEARLY_EVERYONE:
            levels.append(level)
    return alteration._replace(levels=tuple(sorted(levels))) if levels else alteration


class _Grown(NamedTuple):
    evidence: float
    chosen: list[int]
    share: float  # of patients who are members


class _UnionSearch:
    """Arrays are (patients, alterations) or (alterations,)."""

    def __init__(self, cells: Measurements, alterations: list[Alteration]) -> None:
        self.cells, self.found = cells, carriers(cells, alterations)
        self.carries, self.assayed = np.nan_to_num(self.found), np.isfinite(self.found)
        self.sizes = self.carries.sum(axis=0)
        self.column = np.array([each.column for each in alterations])
        self.variable = self.column.copy()  # recodings share one. A variable's levels exclude each other in any case
        self.free = np.ones(len(alterations), dtype=bool)
        self.cost = np.log(len(alterations))  # the prior odds against any one alteration being in a union

    def best_union(self) -> list[int]:
        """Empty if none has enough evidence.

        A set that takes in nearly everyone holds the lack of an alteration too, such as a reflex test's wild type.
        Its commonest level is then set aside.
        """
        while grown := [self._grow(start) for start in self._starts()]:
            if whole := [each.chosen for each in grown if each.share > NEARLY_EVERYONE]:
                self.free[[chosen[self.sizes[chosen].argmax()] for chosen in whole]] = False
                continue
            large = [each for each in grown if len(each.chosen) >= FEWEST_ALTERATIONS]
            if not large or max(large).evidence <= LEAST_EVIDENCE:
                break
            if not self._merge_variables(chosen := max(large).chosen):
                return chosen
        return []

    def retire(self, alterations: list[Alteration]) -> frozenset[int]:
        """Take a union's variables, and other assays of its alterations, out of the search."""
        repeats = np.isin(self.column, [each.column for each in alterations])
        for call in carriers(self.cells, alterations).T:
            repeats |= call_correlations(call, self.found) > SAME_CALL
        retired = np.isin(self.variable, self.variable[repeats])
        self.free &= ~retired
        return frozenset(self.column[retired].tolist())

    def _starts(self) -> list[int]:
        """Of the commonest alterations, those that another avoids most clearly."""
        order = np.argsort(-self.sizes, kind="stable")
        common = order[self.free[order]][:MOST_PAIRED]
        carries, assayed = self.carries[:, common], self.assayed[:, common].astype(np.float32)
        shares = self.sizes[common] / assayed.sum(axis=0)
        evidence = _log_bayes_factors(carries.T @ carries, assayed.T @ carries, shares[:, None])
        evidence[self.variable[common, None] == self.variable[common]] = -np.inf
        return common[np.argsort(-evidence.max(axis=1, initial=-np.inf), kind="stable")][:MOST_STARTS].tolist()

    def _grow(self, start: int) -> _Grown:
        """Among the patients who had the first assay: where it was not run, its absence says nothing."""
        tested = self.assayed[:, start].astype(np.float32)
        totals, inside = tested @ self.carries, self.carries[:, start]
        chosen, evidence = [start], -self.cost
        while len(chosen) < MOST_ALTERATIONS:
            overlaps = inside @ self.carries
            odds = _log_bayes_factors(overlaps, totals, inside.sum() / tested.sum()) - self.cost
            is_open = self.free & ~np.isin(self.variable, self.variable[chosen])
            joining = np.flatnonzero(is_open & (odds >= JOINING_EVIDENCE))
            assayed = self.assayed[:, joining]
            shares = divide(inside @ assayed, tested @ assayed)
            joining = joining[_holds_where_assayed(_log_bayes_factors(overlaps[joining], totals[joining], shares))]
            if not joining.size:
                break
            chosen.append(int(joining[odds[joining].argmax()]))
            evidence += odds[chosen[-1]]
            inside = np.maximum(inside, self.carries[:, chosen[-1]] * tested)
        return _Grown(float(evidence), chosen, inside.sum() / tested.sum())

    def _merge_variables(self, chosen: list[int]) -> bool:
        """Whether several of these turn out to be dummies or recodings of one variable, as which they then count."""
        categories = Categories(self.cells)
        for index in chosen:
            own = self.column[index]
            recodings = [other for other in self.column[chosen] if is_recoding(self.cells, other, own)]
            fellows = np.isin(self.column, [*categories.dummy_set(own), *recodings])
            if fellows[chosen].sum() > 1:
                self.variable[np.isin(self.variable, self.variable[fellows])] = self.variable[index]
                return True
        return False


def _holds_where_assayed(evidence: np.ndarray) -> np.ndarray:
    """Which alterations avoid the members in results too, and not only by members' lacking the assay.

    A question that only women are asked is missing in men, just as a reflex test is after a find. What tells them
    apart is that such questions overlap each other. The more of them do, the more evidence the rest need.
    """
    return evidence >= np.log1p(np.exp(JOINING_EVIDENCE) * (evidence < 0).sum())


def _log_bayes_factors(overlaps: np.ndarray, totals: np.ndarray, share: np.ndarray | float) -> np.ndarray:
    """For each alteration's carriers avoiding the members, who are this share of patients, against falling anywhere.

    With a leak, a carrier is a member with chance leak * share / (1 - share + leak * share), and not with `share`.
    """
    each = [overlaps * np.log(leak) - totals * np.log(1 - share + leak * share, dtype=float) for leak in LEAKS]
    return np.logaddexp.reduce(each) - np.log(len(LEAKS))
