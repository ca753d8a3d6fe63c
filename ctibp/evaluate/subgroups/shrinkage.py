"""Subgroups' effects pulled towards each other, by as much as picking the best of many inflates them."""

import numpy as np

from ctibp.stats.estimates import Estimate

# The prior of an interaction (in units of the outcome's scale): with some share of the family it is normal
# with one of these standard deviations, and otherwise zero. The share is uniform in its logarithm.
# A handful of subgroups cannot tell their own share, and guessing low would flatten a true finding.
SPREADS = (0.5, 0.75)
FEWEST_REAL, SHARES = 4, 12


def shrink(inside: Estimate, outside: Estimate, scale: float = 1.0) -> tuple[np.ndarray, np.ndarray]:
    """Effects inside and outside a family of subgroups, at each interaction's posterior mean."""
    variance = inside.error**2 + outside.error**2
    difference = inside.estimate - outside.estimate
    known = np.isfinite(difference)
    excess = np.full(len(difference), np.nan)
    if known.any():
        excess[known] = difference[known] - scale * _posterior_means(
            difference[known] / scale, variance[known] / scale**2
        )
    # The less certain side gives way more, which leaves their precision-weighted mean where it was.
    return (
        inside.estimate - excess * inside.error**2 / variance,
        outside.estimate + excess * outside.error**2 / variance,
    )


def _posterior_means(difference: np.ndarray, variance: np.ndarray) -> np.ndarray:
    shares = np.geomspace(min(FEWEST_REAL / len(difference), 1), 1, SHARES)[:, None]
    log_weights, means = [], []
    for spread in SPREADS:
        kept = spread**2 / (spread**2 + variance)
        log_factor = 0.5 * (np.log1p(-kept) + kept * difference**2 / variance)
        scale = np.maximum(log_factor, 0)  # keeps the exponentials in range
        real = shares * np.exp(log_factor - scale)
        either = real + (1 - shares) * np.exp(-scale)
        log_weights.append(np.log(either).sum(axis=1) + scale.sum())
        means.append(real / either * kept * difference)
    weights = np.exp(np.concatenate(log_weights) - np.max(log_weights))
    return np.einsum("i,ij->j", weights / weights.sum(), np.concatenate(means))
