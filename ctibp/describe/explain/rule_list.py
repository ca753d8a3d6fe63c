"""A falling rule list (Wang and Rudin, 2015): the first rule that holds gives the probability."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from ctibp.data.types import Measurements
from ctibp.describe.explain.conditions import MarkerCondition, all_hold, look_up, truth_table
from ctibp.describe.explain.training import Training
from ctibp.features.markers import Markers

MOST_RULES = 7
FEWEST_PATIENTS = 5  # that a rule, or the remainder, must decide
PRIOR_PATIENTS = 2.0  # added to each rule at the overall share, so that a small pure rule does not claim 100%
RULE_COST, CONDITION_COST = 0.002, 0.0005  # shares of the membership's variance


@dataclass(frozen=True)
class RuleList:
    rules: tuple[tuple[MarkerCondition, ...], ...]  # each holds if all its conditions do
    chances: np.ndarray  # falling: for each rule, and last for the patients who meet none

    def deciding_rule(self, markers: Markers) -> np.ndarray:
        """NaN for a patient who comes to a rule that cannot be told."""
        return _first(np.array([all_hold(truth_table(rule, markers.measurements)) for rule in self.rules]))

    def probability(self, markers: Markers) -> np.ndarray:
        return look_up(self.chances, self.deciding_rule(markers))

    def words(self, cells: Measurements) -> list[str]:
        """Of each rule, and last of the patients who meet none."""
        return [*(" and ".join(condition.words(cells) for condition in rule) for rule in self.rules), "otherwise"]


def find_rule_list(
    training: Training, conditions: Sequence[MarkerCondition], most: int = MOST_RULES
) -> RuleList | None:
    """Insert the best rule at the best place while one pays. Searching harder does worse in new patients."""
    if not conditions:
        return None
    search, chosen, best = _Search(training, conditions), list[int](), 0.0
    for _ in range(most):
        merit, extended = max(search.best_insertion(chosen, place) for place in range(len(chosen) + 1))
        if merit <= best:
            break
        best, chosen = merit, extended
    for rule in chosen[::-1]:  # later rules may have taken over an early one's work
        rest = [other for other in chosen if other != rule]
        chosen = rest if search.merit(rest) >= search.merit(chosen) else chosen
    if not chosen:
        return None
    rules = tuple(tuple(conditions[k] for k in dict.fromkeys(search.pairs[rule])) for rule in chosen)
    return RuleList(rules, search.share + _lift(*search.sums(chosen))[:, 0])


class _Search:
    """Every condition, and every pair about two columns, as a candidate rule.

    A patient who cannot be told is in no cell, and so keeps the overall share.
    """

    def __init__(self, training: Training, conditions: Sequence[MarkerCondition]) -> None:
        places = range(len(conditions))
        different = ((a, b) for a, b in combinations(places, 2) if conditions[a].column != conditions[b].column)
        self.pairs = np.array([*zip(places, places, strict=True), *different])
        truths = truth_table(conditions, training.markers.measurements)[:, training.rows].astype(np.float32)
        self.truths = all_hold(truths[self.pairs.T])
        self.holds, self.fails = ((self.truths == value).astype(np.float32) for value in (1, 0))
        self.share = training.membership.mean()
        self.excess = training.membership - self.share
        self.cost = RULE_COST + CONDITION_COST * (self.pairs[:, 0] != self.pairs[:, 1])

    def sums(self, chosen: list[int]) -> np.ndarray:
        """(2, cells, 1): the excess of members, and the patients, that each rule and the remainder decide."""
        return self._by_cell(chosen).sum(axis=2, keepdims=True, dtype=float)

    def merit(self, chosen: list[int]) -> float:
        return float(self._explained(*self.sums(chosen))[0] - self.cost[chosen].sum())

    def best_insertion(self, chosen: list[int], place: int) -> tuple[float, list[int]]:
        arriving = self._by_cell(chosen[:place])[:, -1]
        sums = (self._after_insertion(*each, place) for each in zip(self._by_cell(chosen), arriving, strict=True))
        explained = self._explained(*sums)
        merit = explained - self.cost - self.cost[chosen].sum()
        return float(merit.max()), [*chosen[:place], int(merit.argmax()), *chosen[place:]]

    def _explained(self, excess: np.ndarray, patients: np.ndarray) -> np.ndarray:
        """The share of the membership's variance, for lists that fall and have no tiny cell."""
        lift = _lift(excess, patients)
        allowed = (patients >= FEWEST_PATIENTS).all(axis=0) & (lift[1:] < lift[:-1]).all(axis=0)
        return np.where(allowed, (lift * excess).sum(axis=0) / (self.excess @ self.excess), -np.inf)

    def _by_cell(self, chosen: list[int]) -> np.ndarray:
        in_cell = np.arange(len(chosen) + 1)[:, None] == _first(self.truths[chosen])
        return np.array([in_cell * self.excess, in_cell], dtype=np.float32)

    def _after_insertion(self, counted: np.ndarray, arriving: np.ndarray, place: int) -> np.ndarray:
        """(cells + 1, candidates) sums: a new rule passes on to the cells below it only those who fail it."""
        above = np.broadcast_to(counted[:place].sum(axis=1, keepdims=True), (place, len(self.holds)))
        return np.vstack([above, self.holds @ arriving, counted[place:] @ self.fails.T])


def _lift(excess: np.ndarray, patients: np.ndarray) -> np.ndarray:
    return excess / (patients + PRIOR_PATIENTS)


def _first(truths: np.ndarray) -> np.ndarray:
    """For each patient, the first row that holds; the number of rows if all fail; NaN if it cannot be told."""
    truths = np.vstack([truths, np.ones(truths.shape[1])])
    first = (truths != 0).argmax(axis=0)
    return first * truths[first, np.arange(len(first))]
