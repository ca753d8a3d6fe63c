"""A marker's curves with their bands, and where along it the drug is likely to help."""

import numpy as np
import pandas as pd

from ctibp.evaluate.benefit.curves.fit import Curves
from ctibp.outcomes.outcome import Outcome
from ctibp.stats.estimates import named

LIKELY = 0.9
FEWEST_IN_AN_ARM, FEWEST_EVENTS = 5, 10


def obstacle(outcome: Outcome, values: np.ndarray) -> str:
    """Why no curve can be drawn along these values; empty if one can."""
    known = ~np.isnan(values)
    if np.bincount(outcome.treated[known], minlength=2).min() < FEWEST_IN_AN_ARM:
        return f"an arm has fewer than {FEWEST_IN_AN_ARM} patients with it"
    if not np.ptp(values[known]):
        return "it is the same in every patient"
    if min(outcome.counts(known[:, None]).values()) < FEWEST_EVENTS:
        return f"the patients who have it had fewer than {FEWEST_EVENTS} events"
    return ""


def curve_table(outcome: Outcome, curves: Curves) -> pd.DataFrame:
    """A row for each bin, with posterior means and pointwise 95% limits in the effect measure."""
    table = {"value": curves.values, "lowest": curves.lowest, "highest": curves.highest, "patients": curves.patients}
    for name, draws in (("effect", curves.effect), ("prognosis", curves.prognosis)):
        limits = np.quantile(draws, [0.025, 0.975], axis=0, method="weibull")
        table |= named(name, *outcome.measure.shown(np.array([draws.mean(axis=0), *limits])))
    return pd.DataFrame(table | {"probability_of_benefit": (outcome.benefit * curves.effect > 0).mean(axis=0)})


def likely_ranges(curve: pd.DataFrame) -> pd.DataFrame:
    likely = curve["probability_of_benefit"] >= LIKELY
    runs = curve[likely].groupby((~likely).cumsum())
    return runs.agg({"lowest": "min", "highest": "max", "patients": "sum"}).reset_index(drop=True)
