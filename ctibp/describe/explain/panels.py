"""Several small sets of markers, each of which predicts a feature.

With few patients the sparse-regression posterior has many modes, and the expert should see them (Henclova's
GEMSS). Each set of markers is one Gaussian component of that posterior, and its weight has a closed form, so
a beam search over sets finds the heavy components without a gradient's noise.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import betaln, expit

from ctibp.data.types import ABOVE, BELOW
from ctibp.describe.explain.training import Training, fit_logistic
from ctibp.features.markers import Markers

MOST_PANELS, MOST_STAND_INS = 5, 5
BEAM, CHILDREN = 200, 8
NEARLY_AS_GOOD = 0.7  # share of the best panel's explained variance that another must reach
STANDS_IN = 0.75  # share of a member's own gain that a stand-in must restore
RIDGE = 0.25  # a normal prior with SD 2 on log-odds per SD


@dataclass(frozen=True)
class MarkerPanel:
    markers: np.ndarray
    weights: np.ndarray  # the constant, then log-odds for each marker's standardised score
    stand_ins: tuple[dict[int, bool], ...] = ()  # for each member, markers and whether each is higher in members

    def probability(self, markers: Markers) -> np.ndarray:
        """NaN for a patient who lacks a marker, or whose result, such as "<50", could put them on either side."""
        scores, bounds = markers.scores(self.markers), markers.measurements.bounds[:, markers.column[self.markers]]
        odds = self.weights[0] + scores @ self.weights[1:]
        furthest = np.select([bounds == BELOW, bounds == ABOVE], markers.extremes(self.markers), scores)
        swings = (furthest - scores) * self.weights[1:]
        least, most = odds + swings.clip(max=0).sum(axis=1), odds + swings.clip(min=0).sum(axis=1)
        return np.where((least > 0) == (most > 0), expit(odds), np.nan)


def find_panels(training: Training, size: int) -> list[MarkerPanel]:
    """The likeliest sets of at most `size` markers: wholly different ones first, then mostly different ones."""
    search = _Search(training)
    ranked = search.best_first(size)
    columns = [set(search.column[members].tolist()) for members, _ in ranked]
    chosen: list[int] = []
    for differs in (set.isdisjoint, _mostly_differs):
        for place, (members, explained) in enumerate(ranked):
            if len(chosen) == MOST_PANELS or (chosen and explained < NEARLY_AS_GOOD * ranked[chosen[0]][1]):
                continue
            is_new = all(differs(columns[place], columns[other]) for other in chosen)
            if is_new and search.needs_every_member(members, explained):
                chosen.append(place)
    return [_panel(training, search, ranked[place][0]) for place in sorted(chosen)]


def _mostly_differs(one: set[int], other: set[int]) -> bool:
    return 2 * len(one & other) < max(len(one), len(other))


def _panel(training: Training, search: "_Search", members: np.ndarray) -> MarkerPanel:
    markers = training.pool[members]
    scores = training.markers.values[np.ix_(training.rows, markers)]
    weights = fit_logistic(np.column_stack([np.ones(len(scores)), scores]), training.membership, 1.0, RIDGE)
    stand_ins = (
        {int(training.pool[other]): search.raises(other, rest) for other in others}
        for others, rest in zip(search.stand_ins(members), _leave_one_out(members), strict=True)
    )
    return MarkerPanel(markers, weights, tuple(stand_ins))


class _Search:
    """Sets are rows of places in the pool."""

    def __init__(self, training: Training) -> None:
        self.gram, self.correlation = training.gram, training.correlation
        self.column = training.markers.column[training.pool]
        self.patients, self.candidates = len(training.rows), int(training.markers.varies.sum())

    def log_posterior(self, size: int, explained: np.ndarray | float) -> np.ndarray:
        """Against the empty set: Zellner's g-prior with g = n, and the same prior mass on each size."""
        n, unexplained = self.patients, np.maximum(1 - explained, 0)
        sets = -np.log(self.candidates + 1) - betaln(size + 1, self.candidates - size + 1)
        return (n - 1 - size) / 2 * np.log1p(n) - (n - 1) / 2 * np.log1p(n * unexplained) - sets

    def extend(self, sets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The variance that each set explains, and (sets, pool) what each further marker would add."""
        inverse = np.linalg.inv(np.linalg.cholesky(self.gram[sets[:, :, None], sets[:, None, :]]))
        overlap, fitted = inverse @ self.gram[sets], inverse @ self.correlation[sets][:, :, None]
        left = 1 - np.einsum("bkj,bkj->bj", overlap, overlap)
        gain = (self.correlation - (fitted.swapaxes(1, 2) @ overlap)[:, 0]) ** 2 / np.maximum(left, 1e-6)
        gain[(left < 1e-4) | (self.column[sets][:, :, None] == self.column).any(axis=1)] = -1
        return (fitted**2).sum(axis=(1, 2)), gain

    def best_first(self, largest: int) -> list[tuple[np.ndarray, float]]:
        """Sets that beat the empty one, with their explained variance, in order of posterior probability."""
        beam = np.empty((1, 0), dtype=int)
        found: list[tuple[float, np.ndarray, float]] = []
        for size in range(1, min(largest, len(set(self.column))) + 1):
            explained, gain = self.extend(beam)
            width = min(BEAM if size == 1 else CHILDREN, gain.shape[1])
            added = np.argpartition(-gain, width - 1, axis=1)[:, :width].ravel()
            parent = np.repeat(np.arange(len(beam)), width)
            parent, added = parent[gain[parent, added] >= 0], added[gain[parent, added] >= 0]
            if not len(added):
                break
            sets, first = np.unique(np.sort(np.column_stack([beam[parent], added])), axis=0, return_index=True)
            explained = (explained[parent] + gain[parent, added])[first]
            found += zip(self.log_posterior(size, explained), sets, explained, strict=True)
            beam = sets[np.argsort(-explained, kind="stable")[:BEAM]]
        found.sort(key=lambda entry: -entry[0])
        return [(members, explained) for weight, members, explained in found if weight > 0]

    def needs_every_member(self, members: np.ndarray, explained: float) -> bool:
        without, _ = self.extend(_leave_one_out(members))
        size = len(members)
        return bool((self.log_posterior(size - 1, without) < self.log_posterior(size, explained)).all())

    def raises(self, marker: int, beside: np.ndarray) -> bool:
        """Whether its weight is positive in a panel with these others."""
        members = np.append(beside, marker)
        return bool(np.linalg.solve(self.gram[np.ix_(members, members)], self.correlation[members])[-1] > 0)

    def stand_ins(self, members: np.ndarray) -> list[np.ndarray]:
        """For each member, the markers that would do nearly its job in this panel, best first."""
        without, gain = self.extend(_leave_one_out(members))
        size, own = len(members), gain[np.arange(len(members)), members]
        pays = self.log_posterior(size, without[:, None] + gain) > self.log_posterior(size - 1, without[:, None])
        able = pays & (gain >= STANDS_IN * own[:, None]) & ~np.isin(self.column, self.column[members])
        order = np.argsort(-gain, axis=1, kind="stable")
        return [row[allowed[row]][:MOST_STAND_INS] for row, allowed in zip(order, able, strict=True)]


def _leave_one_out(members: np.ndarray) -> np.ndarray:
    return np.array([np.delete(members, place) for place in range(len(members))])
