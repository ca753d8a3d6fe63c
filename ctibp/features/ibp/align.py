"""Matches features between chains, whose labels are arbitrary, and averages them."""

from dataclasses import dataclass, replace

import numpy as np

from ctibp.features.ibp.average import BY_FEATURE, Average

SAME_FEATURE = 0.6  # the least correlation at which two features count as one
AVERAGED = 0.8  # the least at which their parameters are averaged
DISPUTED = 0.5  # a difference in the chance of being a group


def correlations(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Between the rows of a and of b; 0 for a constant row."""
    return _unit_rows(a) @ _unit_rows(b).T


def _unit_rows(rows: np.ndarray) -> np.ndarray:
    centred = rows - rows.mean(axis=1, keepdims=True)
    return centred / np.maximum(np.linalg.norm(centred, axis=1, keepdims=True), 1e-6)


def match(a: np.ndarray, b: np.ndarray) -> list[tuple[int, int, float]]:
    """Pair the rows of two (features, patients) arrays. A complement's correlation is negative."""
    from scipy.optimize import linear_sum_assignment  # slow to import, and `assign` never gets here

    correlation = correlations(a, b)
    pairs = linear_sum_assignment(correlation**4, maximize=True)  # so that two loose pairs do not undo a close one
    return [(int(i), int(j), float(correlation[i, j])) for i, j in zip(*pairs, strict=True)]


def pair(reference: Average, other: Average) -> tuple[np.ndarray, np.ndarray]:
    """For each reference feature, the other's within the same layer and their correlation; 0 if none is left."""
    index, correlation = np.zeros(len(reference.layer), dtype=int), np.zeros(len(reference.layer))
    for layer in np.unique(reference.layer):
        ours, theirs = np.flatnonzero(reference.layer == layer), np.flatnonzero(other.layer == layer)
        for i, j, value in match(reference.score[ours], other.score[theirs]):
            index[ours[i]], correlation[ours[i]] = theirs[j], value
    return index, correlation


def aligned_scores(reference: Average, other: Average) -> np.ndarray:
    """(reference's features, patients): the other's matching scores, turned the same way; 0 without a match."""
    index, correlation = pair(reference, other)
    scores, paired = np.zeros_like(reference.score), correlation != 0
    scores[paired] = other.score[index[paired]] * np.sign(correlation[paired, None])
    return scores


@dataclass(frozen=True)
class Consensus:
    average: Average
    stability: np.ndarray  # (features,) mean correlation of each part's closest feature with the other parts'
    is_disputed: np.ndarray  # (features,) whether it is a group in one part and a continuum in another


def merge(parts: list[Average]) -> Consensus:
    """The features of the most typical part, each averaged with its matches in the others."""
    reference = _most_typical(parts)
    sums = {name: np.zeros_like(getattr(reference, name)) for name in BY_FEATURE}
    present = np.zeros(len(reference.layer), dtype=np.float32)
    grouped = np.tile(reference.grouped, (len(parts), 1))
    for part, own in zip(parts, grouped, strict=True):
        index, correlation = pair(reference, part)
        same = np.abs(correlation) > AVERAGED
        aligned = part.select(index[same]).flipped(correlation[same] < 0)
        present += same
        own[same] = aligned.grouped
        for name, total in sums.items():
            total[same] += getattr(aligned, name)
    means = {name: (total.T / np.maximum(present, 1)).T for name, total in sums.items()}
    for name in ("covariate_loadings", "variance", "sums"):
        means[name] = np.mean([getattr(part, name) for part in parts], axis=0)
    closest = np.stack([aligned_scores(reference, part) for part in parts], axis=1)
    stability = np.array([_stability(scores) for scores in closest])
    return Consensus(replace(reference, **means), stability, np.ptp(grouped, axis=0) > DISPUTED)


def _most_typical(parts: list[Average]) -> Average:
    agreement = np.zeros((len(parts), len(parts)))
    for i, j in zip(*np.triu_indices(len(parts), 1), strict=True):
        agreement[i, j] = agreement[j, i] = (pair(parts[i], parts[j])[1] ** 2).sum()
    counts = np.array([len(part.layer) for part in parts])
    return parts[int(np.argmax(agreement.sum(axis=1) - 0.25 * counts * (len(parts) - 1)))]


def _stability(scores: np.ndarray) -> float:
    pairs = correlations(scores, scores)[np.triu_indices(len(scores), 1)]
    return float(np.clip(pairs.mean(), 0, 1)) if len(pairs) else 1.0
