"""Starting points for new features, from groups of correlated residual columns."""

import numpy as np

from ctibp.features.ibp.links import runs

GROUPS = 10
CORRELATIONS_AT_ONCE = 6_000_000


def seed_scores(unit: np.ndarray, source: np.ndarray, anchors: np.ndarray) -> np.ndarray:
    """(starts, patients), from the `anchors` whose correlations with the other columns stand out most.

    `unit` is (columns, patients), standardised. Columns of one `source`, a categorical's levels, always correlate,
    so that does not count.
    """
    columns, patients = unit.shape
    chance = np.float32(min(0.5, (0.5 + 1.1 * np.log(columns)) / patients))  # a squared correlation
    batches = np.array_split(anchors, 1 + len(anchors) * columns // CORRELATIONS_AT_ONCE)
    promise = np.concatenate([_excess(unit, source, batch, chance) for batch in batches])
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
    correlations = unit[anchors] / unit.shape[1] @ unit.T
    starts = runs(source)
    run = np.searchsorted(starts, anchors, side="right")
    for row, first, last in zip(correlations, starts[run - 1], np.append(starts, len(source))[run], strict=True):
        row[first:last] = 0
    np.square(correlations, out=correlations)
    return np.maximum(correlations, chance, out=correlations).sum(axis=1, dtype=float)
