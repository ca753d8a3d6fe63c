"""A trial's time axis, and the curves that are drawn on it."""

import numpy as np

from ctibp.data.endpoints import TimeToEvent
from ctibp.errors import InputError
from ctibp.outcomes.survival.kaplan_meier import SOMEONE, KaplanMeier
from ctibp.outcomes.types import FEWEST_PATIENTS, NOT_REACHED, TOO_FEW, Curve, Series
from ctibp.stats.rounding import as_text, round_down

LEFT_AT_HORIZON = 0.1  # of each arm, by default (Pocock et al., Lancet 2002, suggest ending plots there)
UNSEEN_SHARE = 0.05  # of the horizon: the most that a mean may owe to time after its group's follow-up
MOST_STEPS, MOST_MARKS = 250, 150


def choose_horizon(endpoint: TimeToEvent, treated: np.ndarray, requested: float | None = None) -> float:
    """The end of every restricted mean: where both arms' curves are known."""
    time, event = endpoint.time, endpoint.event
    arms = [arm for arm in (~treated, treated) if arm.any()]
    if requested is None:
        followed = min(np.quantile(time[arm], 1 - LEFT_AT_HORIZON, method="lower") for arm in arms)
        return round_down(float(followed or min(time[arm].max() for arm in arms)))
    # An arm whose last patients all had the event has a curve at zero from then on.
    unfinished = [time[arm].max() for arm in arms if not event[arm & (time == time[arm].max())].all()]
    limit = min(unfinished, default=time.max())
    if requested > limit:
        end = f"{as_text(limit)} {endpoint.unit}".strip()
        raise InputError(
            f"horizon: {as_text(requested)} is beyond follow-up, which for {endpoint.name} ends at {end} in one arm. "
            "Choose an earlier horizon, or leave it out."
        )
    return float(requested)


def why_no_mean(estimate: KaplanMeier, horizon: float) -> str:
    if estimate.at_risk[0] < FEWEST_PATIENTS:
        return TOO_FEW
    return "follow-up ends before the horizon" if estimate.unseen_area(horizon) > UNSEEN_SHARE * horizon else ""


def survival_series(
    endpoint: TimeToEvent, label: str, treated: bool, weights: np.ndarray, ticks: np.ndarray, start: float
) -> Series:
    rows = weights > 0
    time, event, weights = endpoint.time[rows], endpoint.event[rows], weights[rows]
    steps, marks, medians, note = np.empty((4, 0)), np.empty((2, 0)), (np.nan,) * 3, TOO_FEW
    if weights.sum() >= SOMEONE:
        estimate = KaplanMeier(time, event, weights)
        steps = _steps(estimate, start)
        censored = _thin(np.unique(time[~event & (weights > 0.5)]), MOST_MARKS)
        marks = np.array([censored, steps[1, np.searchsorted(steps[0], censored, side="right") - 1]])
        if weights.sum() >= FEWEST_PATIENTS:
            medians = (float(estimate.median()), *estimate.median_interval())
            note = NOT_REACHED if np.isnan(medians[0]) else ""
    at_risk = np.array([weights[time >= tick].sum() if tick >= start else np.nan for tick in ticks])
    curve = Curve(steps[0], steps[1], steps[2], steps[3], marks[0], marks[1], at_risk)
    return Series(label, treated, float(weights.sum()), float(weights[event].sum()), *medians, note, curve)


def _steps(estimate: KaplanMeier, start: float) -> np.ndarray:
    """Rows of time, survival and its limits, while someone is followed."""
    drawn = estimate.followed & (estimate.events > 0)
    drawn[max(estimate.followed.sum() - 1, 0)] = True
    steps = np.array([estimate.time, estimate.survival, *np.nan_to_num(estimate.band)])[:, drawn]
    return np.column_stack([[start, 1, 1, 1], _thin(steps, MOST_STEPS)])


def _thin(values: np.ndarray, most: int) -> np.ndarray:
    length = values.shape[-1]
    return values[..., np.linspace(0, length - 1, min(length, most)).round().astype(int)]
