"""Finds groups that a chain holds only as blends, such as the sum and difference of two. No sweep undoes those."""

from collections.abc import Iterator

import numpy as np

from ctibp.features.ibp.align import correlations

CLEARLY_TWO_VALUED, CHANCE_GAIN = 2.1, 5.0  # on the scale of `_blur`; the second over the root of the patients
DISTINCT, HELD = 0.6, 0.9  # correlations
PURSUIT_STEPS, MOST_PATIENTS = 8, 2000


def unmixed(scores: np.ndarray, copies: int) -> Iterator[tuple[int, np.ndarray]]:
    """From (features, patients) scores: features, each with the members that it should have instead.

    Each patient comes in this many `copies`, side by side.
    """
    if len(scores) < 2:
        return
    scores = scores - scores.mean(axis=1, keepdims=True)
    sample = scores[:, :: max(copies, 1 + scores.shape[1] // MOST_PATIENTS)]
    directions = _clear_directions(sample)
    closeness = np.abs(correlations(directions @ sample, sample))
    gain = _blur(sample) - _blur(directions @ sample)[:, None]
    free = ~(closeness > HELD).any(axis=0)
    for direction, near, gains in zip(directions, closeness, gain, strict=True):
        feature = int(np.argmax(near * free))
        if near.max() < HELD and free[feature] and gains[feature] > CHANCE_GAIN / sample.shape[1] ** 0.5:
            free[feature] = False
            yield feature, _upper_cluster(direction[None] @ scores)[0]


def _clear_directions(scores: np.ndarray) -> np.ndarray:
    """(directions, features) along which the patients fall in two clusters, clearest first.

    From each pair's sum and difference, it alternates between splitting the patients and regressing on the split.
    """
    unit, (first, second) = np.eye(len(scores), dtype=np.float32), np.triu_indices(len(scores), 1)
    directions = np.vstack([unit, unit[first] + unit[second], unit[first] - unit[second]])
    regression = np.linalg.pinv(scores)
    for _ in range(PURSUIT_STEPS):
        directions = _upper_cluster(directions @ scores) @ regression
    blur, kept = _blur(directions @ scores), list[int]()
    is_clear = blur < min(CLEARLY_TWO_VALUED, _blur_by_chance(*scores.shape))
    for index in np.argsort(blur, kind="stable")[: is_clear.sum()]:
        if not (np.abs(correlations(directions[[index]] @ scores, directions[kept] @ scores)) > DISTINCT).any():
            kept.append(int(index))
    return directions[kept]


def _blur_by_chance(features: int, patients: int) -> float:
    """About the least that the pursuit reaches in Gaussian scores, by simulation. Many features leave it much room."""
    return 1 + 2 * np.exp(-3.6 * np.sqrt(features / patients))


def _blur(scores: np.ndarray) -> np.ndarray:
    """Each row's kurtosis less its squared skewness: 1 if it takes two values, and 3 for a Gaussian."""
    centred = scores - scores.mean(axis=1, keepdims=True)
    squares = centred * centred
    variance = squares.mean(axis=1, dtype=float) + 1e-30
    blur = (squares * squares).mean(axis=1) / variance**2 - (squares * centred).mean(axis=1) ** 2 / variance**3
    return np.where(variance > 1e-9, blur, np.inf)


def _upper_cluster(scores: np.ndarray) -> np.ndarray:
    """Centred rows that take two values have their midpoint at half the third moment over the second."""
    squares = scores * scores
    return scores > ((squares * scores).mean(axis=1) / (squares.mean(axis=1) + 1e-9) / 2)[:, None]
