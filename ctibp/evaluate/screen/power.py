"""Rates among simulated trials, and the effect at which a power curve reaches its goal."""

from typing import Any

import numpy as np
from scipy.special import ndtri

from ctibp.stats.estimates import Z, named

GOAL = 0.8
STEPS = np.array([2, 3, 4, 5, 6, 7.5, 9])  # standard errors of the interaction
LARGEST_ERROR = 0.45  # so that the strongest effect tried is a hazard ratio of about 0.02


def rate(name: str, hits: int, trials: int) -> dict[str, Any]:
    """A share with Wilson's 95% interval."""
    centre = (hits + Z**2 / 2) / (trials + Z**2)
    margin = Z * np.sqrt(hits * (trials - hits) / trials + Z**2 / 4) / (trials + Z**2)
    return {"trials": trials} | named(name, hits / trials, max(centre - margin, 0), min(centre + margin, 1))


def ratios_to_try(events: int, treated_share: float, subgroup_share: float) -> np.ndarray:
    """Hazard ratios, weakest first, from one that is mostly missed to one that should be plain."""
    information = events * treated_share * (1 - treated_share) * subgroup_share * (1 - subgroup_share)
    return np.exp(-STEPS * min(information**-0.5, LARGEST_ERROR)).round(4)


def detectable_ratio(ratios: np.ndarray, power: np.ndarray) -> float:
    """The hazard ratio at which power first reaches the goal, by probit interpolation; NaN if it never does."""
    if not (power >= GOAL).any():
        return np.nan
    first = int(np.argmax(power >= GOAL))
    probits, logs = ndtri(np.clip(np.r_[0, power], 0.01, 0.99)), np.r_[0, np.log(ratios)]
    return float(np.exp(np.interp(ndtri(GOAL), probits[first : first + 2], logs[first : first + 2])))
