"""One partition that stands for all the draws: the least expected variation of information.

That loss (Wade and Ghahramani, 2018) joins components whose patients cannot be told apart, as when several share the
work of one skewed cluster. Time and memory grow with the patients, and not with their pairs.
"""

from itertools import combinations

import numpy as np
from scipy.special import xlogy

from ctibp.features.trajectories.chain import Draws

STARTS, ROUNDS = 4, 3
# Joining patients whom a draw parts costs twice as much as the reverse. Equal costs join real but overlapping groups.
JOINING_COST = 4 / 3
FEWEST_PATIENTS, LEAST_SHARE = 5, 0.03  # a smaller cluster joins the one with the nearest curve


def best_partition(draws: Draws) -> np.ndarray:
    """(patients,) clusters from 0."""
    starts = np.linspace(0, len(draws.labels) - 1, STARTS).astype(int)
    found = [_settled(draws, draws.labels[start]) for start in starts]
    return _without_small(min(found, key=lambda clusters: _loss(overlaps(draws, clusters))), draws.own_curves)


def smallest_cluster(patients: int) -> int:
    return max(FEWEST_PATIENTS, round(LEAST_SHARE * patients))


def overlaps(draws: Draws, clusters: np.ndarray) -> np.ndarray:
    """(draws, slots, clusters) how many patients each component shares with each cluster."""
    slots, count = draws.curves.shape[1], int(clusters.max()) + 1
    tables = [np.bincount(clusters + count * row.astype(int), minlength=slots * count) for row in draws.labels]
    return np.reshape(tables, (-1, slots, count))


def probabilities(draws: Draws, clusters: np.ndarray) -> np.ndarray:
    """(patients, clusters). In each draw, a component counts as the cluster that holds most of it."""
    votes = np.zeros((len(clusters), clusters.max() + 1))
    for labels, owners in zip(draws.labels, overlaps(draws, clusters).argmax(axis=2), strict=True):
        votes[np.arange(len(clusters)), owners[labels]] += 1
    return votes / len(draws.labels)


def _settled(draws: Draws, clusters: np.ndarray) -> np.ndarray:
    for _ in range(ROUNDS):
        clusters = _renumbered(probabilities(draws, _renumbered(clusters)).argmax(axis=1))
    return _best_merger(overlaps(draws, clusters))[clusters]


def _best_merger(table: np.ndarray) -> np.ndarray:
    """Each cluster's new number, at the best step on a greedy way down to one cluster."""
    numbers = np.arange(table.shape[2])
    way = [(_loss(table), numbers)]
    while table.shape[2] > 1:
        joinings = [_joining(table.shape[2], *pair) for pair in combinations(range(table.shape[2]), 2)]
        tables = [table @ np.eye(table.shape[2] - 1)[joining] for joining in joinings]
        losses = [_loss(each) for each in tables]
        best = int(np.argmin(losses))
        table, numbers = tables[best], joinings[best][numbers]
        way.append((losses[best], numbers))
    return min(way, key=lambda step: step[0])[1]


def _loss(table: np.ndarray) -> float:
    """Up to terms that no partition changes."""
    sizes, shared = table[0].sum(axis=0), table[table > 0]
    return float(JOINING_COST * xlogy(sizes, sizes).sum() - 2 * xlogy(shared, shared).sum() / len(table))


def _without_small(clusters: np.ndarray, own_curves: np.ndarray) -> np.ndarray:
    while len(sizes := np.bincount(clusters)) > 1 and sizes.min() < smallest_cluster(len(clusters)):
        means = np.array([own_curves[clusters == cluster].mean(axis=0) for cluster in range(len(sizes))])
        smallest = int(sizes.argmin())
        distances = np.linalg.norm(means - means[smallest], axis=1)
        distances[smallest] = np.inf
        clusters = _joining(len(sizes), int(distances.argmin()), smallest)[clusters]
    return clusters


def _joining(count: int, kept: int, joined: int) -> np.ndarray:
    return _renumbered(np.where(np.arange(count) == joined, kept, np.arange(count)))


def _renumbered(clusters: np.ndarray) -> np.ndarray:
    return np.unique(clusters, return_inverse=True)[1]
