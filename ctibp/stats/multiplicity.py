"""Error rates among many tests."""

import numpy as np


def benjamini_hochberg(p: np.ndarray) -> np.ndarray:
    """The q-values of one family, of any shape. A NaN is no test. To weight the tests, divide `p` by the weights.

    The tests hold it to scipy's, which would add a tenth to a small run: it comes with all of `scipy.stats`.
    """
    flat, q = p.ravel(), np.full(p.size, np.nan)
    descending = np.argsort(flat)[: np.count_nonzero(~np.isnan(flat))][::-1]
    ranks = np.arange(len(descending), 0, -1)
    q[descending] = np.minimum.accumulate(flat[descending] * (len(ranks) / ranks))
    return np.minimum(q, 1).reshape(p.shape)


def holm(p: np.ndarray) -> np.ndarray:
    """Adjusted for the chance of any false claim in the family. A NaN is no test, and costs nothing."""
    return weighted_holm(p, 1.0 * np.isfinite(p))


def weighted_holm(p: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Each test has its weight's share of the error rate, which goes to the rest once it is passed (Holm, 1979)."""
    tested, adjusted = np.flatnonzero(weights > 0), np.full(len(p), np.nan)
    order = tested[np.argsort(p[tested] / weights[tested], kind="stable")]
    left = np.cumsum(weights[order][::-1])[::-1]
    adjusted[order] = np.maximum.accumulate(p[order] * left / weights[order])
    return np.minimum(adjusted, 1)
