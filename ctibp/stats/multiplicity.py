"""False discovery rates."""

import numpy as np


def benjamini_hochberg(p: np.ndarray) -> np.ndarray:
    """The q-value of each p-value. To weight the tests, divide the p-values by the weights first."""
    order, q = np.argsort(p), np.empty(len(p))
    q[order] = np.minimum.accumulate((p[order] * len(p) / np.arange(1, len(p) + 1))[::-1])[::-1]
    return np.minimum(q, 1)
