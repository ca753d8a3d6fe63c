"""Rank-normalised R-hat and bulk effective sample size (Vehtari et al., 2021), of (chains, draws).

ArviZ has both, and the tests hold these to it. Importing it loads most of scipy, which is a fifth of a small run.
"""

import numpy as np
from scipy.special import ndtri


@np.errstate(divide="ignore", invalid="ignore")
def r_hat(draws: np.ndarray) -> float:
    """The worse of the bulk's and the tails'. Infinite if each chain is stuck on a value of its own."""
    halves = _split(draws)
    bulk, tails = (_scale_reduction(_rank_normalise(each)) for each in (halves, abs(halves - np.median(halves))))
    return float(np.fmax(bulk, tails))  # two values that are equally common have no tails


@np.errstate(invalid="ignore")
def effective_size(draws: np.ndarray) -> float:
    """By Geyer's initial monotone sequence: sums of two lags, kept from rising, while they are positive."""
    halves = _rank_normalise(_split(draws))
    correlation = _autocorrelation(halves)
    pairs = correlation[: (len(correlation) - 1) // 2 * 2].reshape(-1, 2).sum(axis=1)
    end = np.argmax(np.append(pairs[:-1] <= 0, True))
    time = 2 * np.minimum.accumulate(pairs[:end]).sum() - 1 + max(correlation[2 * end], 0)
    return float(halves.size / np.fmax(time, 1 / np.log10(halves.size)))


def _split(draws: np.ndarray) -> np.ndarray:
    half = draws.shape[1] // 2
    return np.vstack([draws[:, :half], draws[:, -half:]])


def _rank_normalise(draws: np.ndarray) -> np.ndarray:
    """Blom's scores of the mid-ranks among all chains."""
    _, which, ties = np.unique(draws, return_inverse=True, return_counts=True)
    ranks = np.cumsum(ties) - (ties - 1) / 2
    return ndtri((ranks - 3 / 8) / (draws.size + 1 / 4))[which]


def _variances(draws: np.ndarray) -> tuple[np.float64, np.float64]:
    """Within chains, and over all of them."""
    return draws.var(axis=1, ddof=1).mean(), draws.var(axis=1).mean() + draws.mean(axis=1).var(ddof=1)


def _scale_reduction(draws: np.ndarray) -> np.float64:
    within, overall = _variances(draws)
    return np.sqrt(overall / within)


def _autocorrelation(draws: np.ndarray) -> np.ndarray:
    """At each lag, of all chains together."""
    length, (within, overall) = draws.shape[1], _variances(draws)
    power = abs(np.fft.rfft(draws - draws.mean(axis=1, keepdims=True), 2 * length)) ** 2
    covariance = np.fft.irfft(power.mean(axis=0))[:length] / length
    return np.append(1, 1 - (within - covariance[1:]) / overall)
