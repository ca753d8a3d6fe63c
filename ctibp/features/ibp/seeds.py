"""Starting points for new features, from groups of correlated residual columns."""

import numpy as np

GROUPS = 10
CORRELATIONS_AT_ONCE = 1_000_000


def seed_scores(unit: np.ndarray, source: np.ndarray, anchors: np.ndarray) -> np.ndarray:
    """(starts, patients), from the `anchors` whose correlations with the other columns stand out most.

    `unit` is (columns, patients), standardised. Columns of one `source`, a categorical's levels, always correlate,
    so that does not count.
    """
    columns, patients = unit.shape
    chance = np.float32(min(0.5, (0.5 + 1.1 * np.log(columns)) / patients))  # a squared correlation
    promise = _excess(unit, source, anchors, chance)
    seeds: list[np.ndarray] = []
    used = np.zeros(columns, dtype=bool)
    for anchor in anchors[np.argsort(-promise, kind="stable")]:
        if len(seeds) == GROUPS:
            break
        if used[anchor]:
            continue
        correlation = unit @ unit[anchor] / patients
        correlation[source == source[anchor]] = 0
        strongest = correlation[anchor] = np.abs(correlation).max()
        group = correlation**2 >= min(strongest**2, max(chance, strongest**2 / 4))
        used |= group
        score = correlation[group] @ unit[group]
        seeds.append(score / (score.std() + 1e-9))
    return np.array(seeds)


def _excess(unit: np.ndarray, source: np.ndarray, anchors: np.ndarray, chance: np.float32) -> np.ndarray:
    """(anchors,) the sum of their squared correlations with other sources' columns, each counted from `chance` up."""
    anchored, total = unit[anchors] / unit.shape[1], np.zeros(len(anchors))
    width = CORRELATIONS_AT_ONCE // len(anchors)
    for first in range(0, len(unit), width):
        squares, sources = anchored @ unit[first : first + width].T, source[first : first + width]
        np.square(squares, out=squares)
        related = np.flatnonzero(np.isin(source[anchors], sources))
        squares[related] *= source[anchors[related], None] != sources
        total += np.maximum(squares, chance, out=squares).sum(axis=1)
    return total
