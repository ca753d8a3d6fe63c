"""Subgroups' effects pulled towards each other, by as much as picking the best of many inflates them."""

from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp, softmax

from ctibp.stats.estimates import Estimate

# In some share of a family the interaction is normal about zero, and in the rest it is zero. The family's own data
# choose among these standard deviations, on the outcome's scale, and among shares from half a subgroup to all.
SPREADS = np.array([1.0, 2.0, 4.0])[:, None]
SHARES = 8
UNKNOWN = 1e3  # the error of a slope that says nothing

Weights = np.ndarray | float


class Pooled(NamedTuple):
    """What the pooled arms say of each subgroup, which is independent of its estimated interaction."""

    weights: Weights = 1.0  # relative prior odds of an interaction; NaN counts as the average
    slope: np.ndarray | float = np.nan  # inside against outside, within the arms
    error: np.ndarray | float = np.nan


UNINFORMED = Pooled()


class Shrunken(NamedTuple):
    """Posterior means and standard deviations."""

    inside: Estimate
    outside: Estimate
    interaction: Estimate  # inside less outside


def shrink(
    inside: Estimate, outside: Estimate, scale: float = 1.0, pooled: Pooled = UNINFORMED, treated: float = 0.5
) -> Shrunken:
    """Of a family of subgroups. The less certain side gives way more, which keeps their precision-weighted mean.

    `treated` is that arm's share of the patients.
    """
    variance, difference = inside.error**2 + outside.error**2, inside.estimate - outside.estimate
    known = np.isfinite(difference)
    mean, error = posterior = np.full((2, len(difference)), np.nan)
    if known.any():
        weights, slope, slope_error = (np.broadcast_to(each, known.shape)[known] for each in pooled)
        prior = _prior(np.nan_to_num(slope / scale), np.nan_to_num(slope_error / scale, nan=UNKNOWN), treated)
        found = _if_real(prior, difference[known] / scale, variance[known] / scale**2)
        posterior[:, known] = scale * _posterior(*found, _relative(weights))

    def side(own: Estimate, sign: int) -> Estimate:
        gives, shared = own.error**2 / variance, inside.error * outside.error / np.sqrt(variance)
        return Estimate(own.estimate + sign * gives * (mean - difference), np.hypot(shared, gives * error))

    return Shrunken(side(inside, 1), side(outside, -1), Estimate(mean, error))


class _Mixture(NamedTuple):
    """Of normal distributions. Arrays are (ways, spreads, subgroups)."""

    log_weight: np.ndarray
    mean: np.ndarray
    variance: np.ndarray


def _prior(slope: np.ndarray, error: np.ndarray, treated: float) -> _Mixture:
    """Of a real interaction, given the pooled slope.

    As in the joint test, a modifier acts only under the drug, cancels out, or is prognostic too. In the first way the
    slope is the treated arm's share of the interaction, and so measures it a second time.
    """
    share, own_slope = np.array([[treated, 0, 0], [0, 0, 1]])[..., None, None]
    of_slope = (share**2 + own_slope) * SPREADS**2 + error**2
    log_weight, regression = _log_density(slope, of_slope), share * SPREADS**2 / of_slope
    log_weight -= logsumexp(log_weight, axis=(0, 1)) - np.log(len(SPREADS))
    return _Mixture(log_weight, regression * slope, SPREADS**2 * (1 - share * regression))


def _if_real(prior: _Mixture, difference: np.ndarray, variance: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """(spreads, subgroups) log Bayes factors against no interaction, and its first two posterior moments."""
    log_weight = prior.log_weight + _log_density(difference - prior.mean, prior.variance + variance)
    kept = prior.variance / (prior.variance + variance)
    mean = prior.mean + kept * (difference - prior.mean)
    moments = (softmax(log_weight, axis=0) * np.array([mean, mean**2 + kept * variance])).sum(axis=1)
    return logsumexp(log_weight, axis=0) - _log_density(difference, variance), moments


def _posterior(log_factor: np.ndarray, moments: np.ndarray, odds: np.ndarray) -> np.ndarray:
    """(2, subgroups) means and standard deviations, averaged over the priors by their marginal likelihoods."""
    shares = np.geomspace(0.5 / len(odds), 1, SHARES)[:, None, None]
    with np.errstate(divide="ignore"):
        real, none = np.log(shares * odds), np.log1p(-shares)
    either = np.logaddexp(real + log_factor, none)  # (shares, spreads, subgroups)
    priors = softmax((either - np.logaddexp(real, none)).sum(axis=-1))
    mean, square = np.einsum("hs,hsj,msj->mj", priors, np.exp(real + log_factor - either), moments)
    return np.array([mean, np.sqrt(np.maximum(square - mean**2, 0))])


def _relative(weights: np.ndarray) -> np.ndarray:
    given = weights > 0
    return np.where(given, weights * given.sum() / (weights[given].sum() or 1), 1)


def _log_density(value: np.ndarray, variance: np.ndarray) -> np.ndarray:
    """Of a normal distribution about zero, less a constant."""
    return -(value**2 / variance + np.log(variance)) / 2
