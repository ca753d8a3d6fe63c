"""The held-out check: did patients gain as forests that never saw them had predicted?"""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ctibp.evaluate.benefit.allocation import allocation
from ctibp.outcomes.likelihoods import likelihood_of
from ctibp.outcomes.outcome import Outcome
from ctibp.stats.estimates import wald

FOLDS = 5
MOST_GROUPS, PATIENTS_A_GROUP = 4, 50


class HeldOut(NamedTuple):
    """Arrays are (patients,), and each patient's come from a forest that saw no outcome of their fold."""

    fold: np.ndarray
    predicted: np.ndarray  # benefit
    observed: np.ndarray  # noisy, but its mean in any group is that group's benefit, however wrong the forest


def deal_folds(treated: np.ndarray, seed: int) -> np.ndarray:
    """Evenly in each arm."""
    order = np.lexsort((np.random.default_rng([seed, *b"folds"]).random(len(treated)), treated))
    return np.argsort(order) % FOLDS


def held_out(outcome: Outcome, expected: np.ndarray, folds: np.ndarray) -> HeldOut:
    """Augmented inverse-probability scores (Robins, Rotnitzky and Zhao, 1994). `expected` is (arms, patients)."""
    kind, share, (control, drug) = likelihood_of(outcome), allocation(outcome), expected
    seen, sign = kind.observed(outcome), kind.direction(outcome)
    surprise = np.where(outcome.treated, (seen - drug) / share, (control - seen) / (1 - share))
    return HeldOut(folds, sign * (drug - control), sign * (drug - control + surprise))


def group_table(held: HeldOut) -> pd.DataFrame:
    """From the least predicted benefit to the most. Ranks are within folds, whose forests differ in level."""
    count = int(np.clip(len(held.fold) // PATIENTS_A_GROUP, 2, MOST_GROUPS))
    group = np.empty(len(held.fold), dtype=int)
    for fold in np.unique(held.fold):
        own = held.fold == fold
        group[own] = held.predicted[own].argsort(kind="stable").argsort() * count // own.sum()
    return pd.DataFrame(
        {"group": number + 1, "patients": inside.sum(), "predicted": held.predicted[inside].mean()}
        | _mean("observed", held.observed[inside])
        for number, inside in enumerate(group == np.arange(count)[:, None])
    )


def targeting(held: HeldOut) -> dict[str, Any]:
    """What each patient gains on average if only those who are predicted to gain are treated.

    Sparing everyone a harmful drug also beats treating all, so targeting must beat treating nobody too.
    """
    chosen = held.predicted > 0
    values = _mean("over_treating_all", -held.observed * ~chosen) | _mean("over_treating_none", held.observed * chosen)
    pays = values["over_treating_all_lower"] > 0 and values["over_treating_none_lower"] > 0
    return {"share_treated": chosen.mean(), **values, "pays": bool(pays)}


def _mean(name: str, values: np.ndarray) -> dict[str, float]:
    return wald(name, values.mean(), values.std(ddof=1) / np.sqrt(len(values)))
