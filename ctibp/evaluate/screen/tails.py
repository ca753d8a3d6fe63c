"""The far tail of a randomization distribution, without drawing from it."""

import numpy as np
from scipy.special import logit, ndtr, ndtri

NEAR_THE_MIDDLE = 1.0  # below this many standard errors the normal curve serves
FINE_GRAINED = 1e-4  # and so it does when no term has more than this share of the variance
ITERATIONS = 30


def coin_tail(terms: np.ndarray, chance: np.ndarray, z: np.ndarray) -> np.ndarray:
    """The chance that a sum of terms, each taken with its `chance`, lies as far out as z on z's side.

    `terms` and `chance` are (patients, markers), and z counts the sum's standard deviations.
    """
    tail = ndtr(-np.abs(z))
    far = np.flatnonzero(np.abs(z) > NEAR_THE_MIDDLE)
    terms, chance = terms[:, far], np.broadcast_to(chance, terms.shape)[:, far]
    terms = terms * (np.sign(z[far]) / np.sqrt((terms * terms * chance * (1 - chance)).sum(axis=0)))
    coarse = (terms * terms).max(axis=0, initial=0) > FINE_GRAINED
    far = far[coarse]
    tail[far] = _saddlepoint(terms[:, coarse], chance[:, coarse].clip(1e-9, 1 - 1e-9), np.abs(z[far]))
    return np.clip(tail, 1e-300, 0.5)


def deviate(tail: np.ndarray, z: np.ndarray) -> np.ndarray:
    """The normal deviate with this tail. Past the smallest tail that a float can hold, the statistic itself serves."""
    return np.where(tail > 1e-300, -ndtri(tail) * np.sign(z), z)


def _saddlepoint(terms: np.ndarray, chance: np.ndarray, z: np.ndarray) -> np.ndarray:
    """Barndorff-Nielsen's r* (Biometrika 1986), for sums with unit variance."""
    log_odds, target = logit(chance), z + (terms * chance).sum(axis=0)
    tilt, curvature = _solve(terms, log_odds, target, z)
    tilted = log_odds + tilt * terms  # log(1 + exp(.)) follows, faster than logaddexp
    cumulant = (np.maximum(tilted, 0) + np.log((1 + np.exp(-np.abs(tilted))) * (1 - chance))).sum(axis=0)
    root = np.sqrt(2 * np.maximum(tilt * target - cumulant, 1e-9))
    tail = ndtr(-root - np.log(tilt * np.sqrt(curvature) / root) / root)
    # At the largest sum possible r* breaks down, and Chernoff's bound becomes exact.
    return np.minimum(tail, np.exp(-root * root / 2))


def _solve(
    terms: np.ndarray, log_odds: np.ndarray, target: np.ndarray, start: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The tilt of the coins that makes `target` the sum's mean, and the sum's variance under it."""
    tilt, variance = start.copy(), np.ones(len(start))
    going, low, high = np.arange(len(start)), np.zeros(len(start)), np.full(len(start), np.inf)
    for _ in range(ITERATIONS):
        some, now = terms[:, going], tilt[going]
        means = some / (1 + np.exp(np.minimum(-log_odds[:, going] - now * some, 700)))
        excess = means.sum(axis=0) - target[going]
        variance[going] = np.maximum((means * (some - means)).sum(axis=0), 1e-12)
        low, high = np.where(excess < 0, now, low), np.where(excess > 0, now, high)
        step = np.minimum(now - excess / variance[going], 2 * now)
        tilt[going] = np.where((low <= step) & (step <= high), step, (low + np.minimum(high, 2 * now)) / 2)
        again = np.abs(excess) > 0.01 * np.sqrt(variance[going])
        going, low, high = going[again], low[again], high[again]
        if not len(going):
            break
    return tilt, variance
