"""Moves out of the unions, differences and duplicates of true features, in which Gibbs updates stay stuck."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from ctibp.features.ibp.align import correlations
from ctibp.features.ibp.chain import Average
from ctibp.features.ibp.problem import Stage
from ctibp.features.ibp.variational import ascend

MOST_PAIRS = 8
NEIGHBOURS = 3  # other features that are refitted with a pair
MOST_COLUMNS = 1000  # a feature on more is left alone: it cuts some dense continuum, and is dear to refit
SPLIT_COLUMNS = 40
CLEAR_GAIN = 2.0

# From memberships and residuals to (starts, features, patients); the first start is the features as they are.
Starts = Callable[[np.ndarray, np.ndarray], np.ndarray]


@dataclass(frozen=True)
class Move:
    replaced: np.ndarray  # features
    columns: np.ndarray
    membership: np.ndarray  # (features, patients) of those that take their place
    loadings: np.ndarray  # (features, columns) in units of the noise


def recombinations(average: Average, stage: Stage, movable: np.ndarray, splits: bool) -> Iterator[Move]:
    """Moves of the `movable` features that raise the evidence; no feature is in two of them."""
    used = ~movable | ((average.included > 0.5).sum(axis=1) > MOST_COLUMNS)
    kinship = _kinship(average, stage.problem.eligible) * np.outer(~used, ~used)
    singles = np.flatnonzero(~used & splits & ((~used).sum() <= MOST_PAIRS))[:, None]
    for subject in [*_related_pairs(kinship), *singles]:
        if used[subject].any():
            continue
        closeness = np.where(used, 0, kinship[subject].max(axis=0))
        closeness[subject] = 0
        neighbours = [k for k in np.argsort(-closeness, kind="stable")[:NEIGHBOURS] if closeness[k] > 0.5]
        starts = _alternatives if len(subject) == 2 else _splits
        if move := _best_move(np.array([*subject, *neighbours]), starts, average, stage):
            used[move.replaced] = True
            yield move


def _best_move(features: np.ndarray, starts: Starts, average: Average, stage: Stage) -> Move | None:
    """Judged on the cells' typical values: a chain's own draws of discrete cells would side with its features."""
    patients = stage.problem.eligible[average.layer[features[0]]]
    weight = (np.abs(average.loadings[features]) * (average.included[features] > 0.5)).max(axis=0)
    columns = np.argsort(-weight, kind="stable")[: np.count_nonzero(weight)]
    design = np.vstack([average.membership, stage.covariates])[:, :patients]
    membership, y = design[features], stage.start[columns, :patients]
    slopes = np.linalg.solve(design @ design.T + np.eye(len(design), dtype=np.float32), design @ y.T)
    residuals = y - slopes.T @ design
    noise = np.maximum(residuals.var(axis=1), stage.problem.least_noise[columns] * y.var(axis=1)) + 1e-6
    residuals /= np.sqrt(noise)[:, None]
    y = residuals + (slopes[features] / np.sqrt(noise)).T @ membership
    least_noise = np.where(stage.continuous[columns], stage.problem.least_noise[columns] / noise, 1)
    fits = ascend(y, least_noise.clip(max=1), len(stage.links), starts(membership, residuals), steps=10)
    best = int(np.argmax(fits.evidence))
    if fits.evidence[best] > fits.evidence[0] + CLEAR_GAIN and _differs(fits.membership[best], membership):
        return Move(features, columns, fits.membership[best], fits.loadings[best])
    return None


def _kinship(average: Average, eligible: np.ndarray) -> np.ndarray:
    """Above 1 where two features of a layer share members beyond chance, or share much of their loadings."""
    size = np.abs(average.loadings)
    size /= np.linalg.norm(size, axis=1, keepdims=True) + 1e-9
    kinship = size @ size.T / 0.4
    for layer, patients in enumerate(eligible):
        own = np.flatnonzero(average.layer == layer)
        membership = average.membership[own, :patients]
        dependence = np.abs(correlations(membership, membership)) / max(0.15, 3 / np.sqrt(patients))
        # Nested or disjoint features, with one of their four cells empty, are likely pieces of others.
        sides = np.stack([membership, 1 - membership])
        sizes = sides.sum(axis=2)
        observed, expected = sides[:, None] @ sides.mT, sizes[:, None, :, None] * sizes[:, None, :] / patients
        emptiness = ((expected + 5) / (observed + 5)).max(axis=(0, 1)) / 2
        kinship[np.ix_(own, own)] = np.max([kinship[np.ix_(own, own)], dependence, emptiness], axis=0)
    return kinship * (average.layer[:, None] == average.layer)


def _related_pairs(kinship: np.ndarray) -> np.ndarray:
    pairs = np.argwhere(np.triu(kinship, 1) > 1)
    return pairs[np.argsort(-kinship[pairs[:, 0], pairs[:, 1]], kind="stable")[:MOST_PAIRS]]


def _alternatives(membership: np.ndarray, residuals: np.ndarray) -> np.ndarray:
    """The first two features as they are; one replaced by a logical combination; merged; and dealt anew."""
    a, b, *rest = membership
    both, differ, nobody = a * b, a + b - 2 * a * b, np.zeros_like(a)

    def without(k: int) -> list[np.ndarray]:
        return [nobody if j == k else other for j, other in enumerate(rest)]

    combinations = [both, a - both, b - both, both + differ, differ]
    pairs = [(a, b), *((c, b) for c in combinations), *((a, c) for c in combinations)]
    pairs += [(c, nobody) for c in (a, b, *combinations[:4])]
    starts = [[*pair, *rest] for pair in pairs]
    for k, common in enumerate(rest):  # the third is what the two have in common
        starts.append([a + common - a * common, b + common - b * common, *without(k)])
    # Two like features are often held as "either" and "both". A third feature, which then goes, or the residuals
    # tell which of the two a patient with just one has.
    for shared, single in ((both, differ), (a - both, 1 - differ)):
        for k, side in enumerate([*rest, _main_direction(residuals, single) > 0]):
            starts.append([shared + single * side, shared + single - single * side, *without(k)])
    return np.array(starts)


def _splits(membership: np.ndarray, residuals: np.ndarray) -> np.ndarray:
    """The first feature, or its complement, as two that overlap, along the residuals' main direction in it."""
    whole, *rest = membership
    starts = [[whole, np.zeros_like(whole), *rest]]
    for side in (whole, 1 - whole):
        score = _main_direction(residuals, side)
        starts += [[side * (score > -cut), side * (score < cut), *rest] for cut in (0.3, 0.8)]
        starts.append([whole, score > 0, *rest])
    return np.array(starts)


def _main_direction(residuals: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Each patient's score on the first principal component of the weighted patients' residuals."""
    leading = residuals[:SPLIT_COLUMNS]
    return np.linalg.eigh((leading * weights) @ leading.T)[1][:, -1] @ leading


def _differs(proposed: np.ndarray, current: np.ndarray) -> bool:
    """Another start may only have climbed further up the same hill."""
    more = proposed.any(axis=1).sum() > len(current)
    return bool(more or np.abs(correlations(current, proposed)).max(axis=1).min() < 0.95)
