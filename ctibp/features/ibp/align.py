"""Matches features between chains, whose labels are arbitrary, and averages them."""

from dataclasses import dataclass, replace

import numpy as np

from ctibp.features.ibp.chain import Average
from ctibp.features.ibp.kernels.state import FEWEST_COLUMNS
from ctibp.features.ibp.links import runs
from ctibp.features.ibp.problem import Stage

SAME_FEATURE = 0.6  # the least correlation at which two memberships are averaged


def correlations(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Between the rows of a and of b; 0 for a constant row."""
    return _unit_rows(a) @ _unit_rows(b).T


def _unit_rows(rows: np.ndarray) -> np.ndarray:
    centred = rows - rows.mean(axis=1, keepdims=True)
    return centred / np.maximum(np.linalg.norm(centred, axis=1, keepdims=True), 1e-6)


def match(a: np.ndarray, b: np.ndarray) -> list[tuple[int, int, float]]:
    """Pair the rows of two (features, patients) arrays, closest first. A complement's correlation is negative."""
    correlation = correlations(a, b)
    closeness, pairs = np.abs(correlation), []
    for _ in range(min(correlation.shape)):
        i, j = np.unravel_index(np.argmax(closeness), closeness.shape)
        pairs.append((int(i), int(j), float(correlation[i, j])))
        closeness[i], closeness[:, j] = -1, -1
    return sorted(pairs)


def is_supported(average: Average, stage: Stage, certainty: float, strength: float) -> np.ndarray:
    """(features,) whether each is strong enough and surely loads on enough measured columns.

    The levels of a categorical count as one column. state.py defines the strength.
    """
    size = average.membership.sum(axis=1, keepdims=True)
    patients = stage.problem.eligible[average.layer, None]
    explained = size / patients * (1 - size / patients) * average.loadings**2
    shares = explained / (average.variance + explained.sum(axis=0))
    starts = runs(stage.links.source)
    shares = np.add.reduceat(shares, starts, axis=1)
    sure = np.logical_or.reduceat(average.included > certainty, starts, axis=1).sum(axis=1)
    pairs = (shares.sum(axis=1) ** 2 - (shares**2).sum(axis=1)) / 2
    return (sure >= FEWEST_COLUMNS) & (patients[:, 0] * pairs > strength)


def select(average: Average, features: np.ndarray) -> Average:
    names = ("layer", "membership", "loadings", "included")
    return replace(average, **{name: getattr(average, name)[features] for name in names})


def complement(average: Average, features: np.ndarray, eligible: np.ndarray) -> Average:
    """Swap members and others where `features` is true. The sums of y, which stand for the intercept, hold."""
    allowed = np.arange(average.membership.shape[1]) < eligible[average.layer, None]
    flip = features[:, None]
    membership = np.where(flip, allowed - average.membership, average.membership)
    return replace(average, membership=membership, loadings=np.where(flip, -average.loadings, average.loadings))


@dataclass(frozen=True)
class Consensus:
    average: Average
    presence: np.ndarray  # (features,) share of the parts that have it
    stability: np.ndarray  # (features,) mean correlation of each part's closest feature with the other parts'


def merge(parts: list[Average], eligible: np.ndarray) -> Consensus:
    """The features of the most typical part, each averaged with its matches in the others."""
    agreement = np.zeros((len(parts), len(parts)))
    for i, j in zip(*np.triu_indices(len(parts), 1), strict=True):
        closeness = np.abs(_pair(parts[i], parts[j], eligible)[1])
        agreement[i, j] = agreement[j, i] = (closeness**2).sum()
    counts = np.array([len(part.layer) for part in parts])
    reference = parts[int(np.argmax(agreement.sum(axis=1) - 0.25 * counts * (len(parts) - 1)))]

    sums = {name: np.zeros_like(getattr(reference, name)) for name in ("membership", "loadings", "included")}
    present = np.zeros(len(reference.layer), dtype=np.float32)
    closest = np.zeros((len(parts), *reference.membership.shape), dtype=np.float32)
    for part, row in zip(parts, closest, strict=True):
        index, correlation = _pair(reference, part, eligible)
        paired = correlation != 0
        aligned = complement(select(part, index[paired]), correlation[paired] < 0, eligible)
        row[paired], same = aligned.membership, np.abs(correlation) > SAME_FEATURE
        present += same
        for name, total in sums.items():
            total[same] += getattr(aligned, name)[same[paired]]
    means = {name: total / np.maximum(present, 1)[:, None] for name, total in sums.items()}
    for name in ("covariate_loadings", "variance", "sums"):
        means[name] = np.mean([getattr(part, name) for part in parts], axis=0)
    stability = [_stability(closest[:, k, : eligible[layer]]) for k, layer in enumerate(reference.layer)]
    return Consensus(replace(reference, **means), present / len(parts), np.array(stability))


def _pair(reference: Average, other: Average, eligible: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each reference feature, the other's within the same layer and their correlation; 0 if none is left."""
    index, correlation = np.zeros(len(reference.layer), dtype=int), np.zeros(len(reference.layer))
    for layer, patients in enumerate(eligible):
        ours, theirs = np.flatnonzero(reference.layer == layer), np.flatnonzero(other.layer == layer)
        for i, j, value in match(reference.membership[ours, :patients], other.membership[theirs, :patients]):
            index[ours[i]], correlation[ours[i]] = theirs[j], value
    return index, correlation


def _stability(memberships: np.ndarray) -> float:
    pairs = correlations(memberships, memberships)[np.triu_indices(len(memberships), 1)]
    return float(np.clip(pairs.mean(), 0, 1)) if len(pairs) else 1.0
