"""Error rates among many tests."""

import numpy as np


def benjamini_hochberg(p: np.ndarray) -> np.ndarray:
    """The q-value of each p-value. To weight the tests, divide the p-values by the weights first."""
    order, q = np.argsort(p), np.empty(len(p))
    q[order] = np.minimum.accumulate((p[order] * len(p) / np.arange(1, len(p) + 1))[::-1])[::-1]
    return np.minimum(q, 1)


def holm(p: np.ndarray) -> np.ndarray:
    """Adjusted for the chance of any false claim in the family. A NaN is no test, and costs nothing."""
    order, adjusted = np.argsort(p)[: np.isfinite(p).sum()], np.full(len(p), np.nan)
    adjusted[order] = np.maximum.accumulate(p[order] * np.arange(len(order), 0, -1))
    return np.minimum(adjusted, 1)


def weighted_holm(p: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Each test has its weight's share of the error rate, which goes to the rest once it is passed (Holm, 1979)."""
    tested, adjusted = np.flatnonzero(weights > 0), np.full(len(p), np.nan)
    order = tested[np.argsort(p[tested] / weights[tested], kind="stable")]
    left = np.cumsum(weights[order][::-1])[::-1]
    adjusted[order] = np.maximum.accumulate(p[order] * left / weights[order])
    return np.minimum(adjusted, 1)
