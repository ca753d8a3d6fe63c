"""Rates among simulated trials, and the effect at which a power curve reaches its goal."""

from typing import Any

import numpy as np
from scipy.special import ndtri

from ctibp.outcomes.outcome import Outcome
from ctibp.stats.estimates import named, wilson

GOAL = 0.8
STEPS = np.array([2, 3, 4, 5, 6, 7.5, 9])  # standard errors of the interaction
LARGEST_ERROR = 0.45  # so that the strongest effect tried is a ratio of about 0.02, or 4 standard deviations


def rate(name: str, hits: int, trials: int) -> dict[str, Any]:
    return {"trials": trials} | named(name, hits / trials, *wilson(hits / trials, trials))


def effects_to_try(outcome: Outcome, subgroup_share: float) -> np.ndarray:
    """Benefits, weakest first, from one that is mostly missed to one that should be plain."""
    variation = outcome.working_models()[0].model(np.zeros(len(outcome.treated))).variation().sum()
    information = variation * (outcome.treated.var() or 1) * subgroup_share * (1 - subgroup_share)
    return outcome.benefit * outcome.scale * STEPS * min(information**-0.5, LARGEST_ERROR)


def detectable_effect(effects: np.ndarray, power: np.ndarray) -> float:
    """The one at which power first reaches the goal, by probit interpolation; NaN if it never does."""
    if not (power >= GOAL).any():
        return np.nan
    first = int(np.argmax(power >= GOAL))
    probits, effects = ndtri(np.clip(np.r_[0, power], 0.01, 0.99)), np.r_[0, effects]
    return float(np.interp(ndtri(GOAL), probits[first : first + 2], effects[first : first + 2]))
