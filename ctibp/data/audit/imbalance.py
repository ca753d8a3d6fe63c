"""Differences between arms that randomization cannot give."""

import numpy as np
from scipy.special import log_ndtr

from ctibp.stats.ranks import mid_ranks

_TILTS = np.geomspace(0.5, 8, 17)  # of the tilt that a normal statistic would need
_BINS = 10


def imbalance_evidence(values: np.ndarray, levels: int, treated: np.ndarray, strata: np.ndarray) -> float:
    """Minus the log of the probability that arms, drawn within strata, differ this much in one column.

    `levels` is the number of levels of a categorical column, each of which is compared with the rest.
    """
    known = ~np.isnan(values)
    values, treated, strata = values[known], treated[known], np.unique(strata[known], return_inverse=True)[1]
    scores = [values == level for level in range(levels)] if levels > 2 else [mid_ranks(values)]
    chance = _stratum_means(treated, strata)
    nats = [_tail(score - _stratum_means(score, strata), treated, chance) for score in scores]
    return max(nats) - np.log(len(nats))


def divided(strata: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Each stratum by the values' deciles. Equal values stay together, as do missing ones."""
    deciles = np.nan_to_num(mid_ranks(values) * _BINS / len(values), nan=_BINS).astype(int)
    return np.unique(strata * (_BINS + 1) + deciles, return_inverse=True)[1]


def _stratum_means(values: np.ndarray, strata: np.ndarray) -> np.ndarray:
    return (np.bincount(strata, values) / np.bincount(strata))[strata]


def _tail(score: np.ndarray, treated: np.ndarray, chance: np.ndarray) -> float:
    """By the signed root of the likelihood ratio, since a normal tail is far too thin for a rare level."""
    total, variance = score @ (treated - chance), score**2 @ (chance * (1 - chance))
    if variance < 1e-9 or total**2 < 4 * variance:
        return 0.0
    tilted = np.clip(np.outer(_TILTS * total / variance, score), -30, 30)
    ratio = (tilted @ treated - np.log1p(chance * np.expm1(tilted)).sum(axis=1)).max()
    return float(-np.log(2) - log_ndtr(-np.sqrt(2 * max(ratio, 0))))
