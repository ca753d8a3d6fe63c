"""Subgroups' effects pulled towards each other, by as much as picking the best of many inflates them."""

from typing import NamedTuple

import numpy as np

from ctibp.stats.estimates import Estimate

# In some share of a family the interaction is normal about zero, and in the rest it is zero. The family's own data
# choose among these standard deviations, in units of the outcome's scale, and among shares from one subgroup to all.
SPREADS = (0.5, 1.0, 2.0, 4.0)
SHARES = 8

Weights = np.ndarray | float


class Shrunken(NamedTuple):
    """Posterior means and standard deviations."""

    inside: Estimate
    outside: Estimate
    interaction: Estimate  # inside less outside


def shrink(inside: Estimate, outside: Estimate, scale: float = 1.0, weights: Weights = 1.0) -> Shrunken:
    """Of a family of subgroups. The less certain side gives way more, which keeps their precision-weighted mean.

    `weights` are the subgroups' relative prior odds of an interaction; NaN counts as the average.
    """
    variance, difference = inside.error**2 + outside.error**2, inside.estimate - outside.estimate
    known = np.isfinite(difference)
    mean, error = posterior = np.full((2, len(difference)), np.nan)
    if known.any():
        odds = _relative(np.broadcast_to(weights, known.shape)[known])
        posterior[:, known] = scale * _posterior(difference[known] / scale, variance[known] / scale**2, odds)

    def side(own: Estimate, sign: int) -> Estimate:
        gives, shared = own.error**2 / variance, inside.error * outside.error / np.sqrt(variance)
        return Estimate(own.estimate + sign * gives * (mean - difference), np.hypot(shared, gives * error))

    return Shrunken(side(inside, 1), side(outside, -1), Estimate(mean, error))


def _relative(weights: np.ndarray) -> np.ndarray:
    given = weights > 0
    return np.where(given, weights * given.sum() / (weights[given].sum() or 1), 1)


def _posterior(difference: np.ndarray, variance: np.ndarray, odds: np.ndarray) -> np.ndarray:
    """(2, subgroups) means and standard deviations, averaged over the priors by their marginal likelihoods."""
    shares = np.geomspace(1 / len(difference), 1, SHARES)[:, None]
    shares = shares * odds / (shares * odds + (1 - shares))
    log_weights, moments = [], []
    for spread in SPREADS:
        kept = spread**2 / (spread**2 + variance)
        log_factor = 0.5 * (np.log1p(-kept) + kept * difference**2 / variance)
        scale = np.maximum(log_factor, 0)  # keeps the exponentials in range
        real = shares * np.exp(log_factor - scale)
        either = real + (1 - shares) * np.exp(-scale)
        log_weights.append(np.log(either).sum(axis=1) + scale.sum())
        moments.append(
            real / either * np.array([kept * difference, (kept * difference) ** 2 + kept * variance])[:, None]
        )
    weights = np.exp(np.concatenate(log_weights) - np.max(log_weights))
    mean, square = np.einsum("i,mij->mj", weights / weights.sum(), np.concatenate(moments, axis=1))
    return np.array([mean, np.sqrt(np.maximum(square - mean**2, 0))])
