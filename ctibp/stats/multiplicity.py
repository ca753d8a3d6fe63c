"""Error rates among many tests."""

import numpy as np


def benjamini_hochberg(p: np.ndarray) -> np.ndarray:
    """The q-values of one family, of any shape. A NaN is no test. To weight the tests, divide `p` by the weights."""
    from scipy.stats import false_discovery_control  # slow to import, and several commands never get here

    q, tested = np.full(p.shape, np.nan), ~np.isnan(p)
    q[tested] = false_discovery_control(np.minimum(p[tested], 1))
    return q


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
