"""The drug's effect: overall, and inside and outside subgroups."""

from typing import Any

import numpy as np

from ctibp.data.types import Trial
from ctibp.evaluate.subgroups.shrinkage import shrink
from ctibp.evaluate.types import TOO_FEW, Curve
from ctibp.outcomes.survival import cox
from ctibp.outcomes.survival.curves import why_no_mean
from ctibp.outcomes.survival.kaplan_meier import KaplanMeier
from ctibp.stats.estimates import divide, named, notes, ratio, two_sided, wald

SIDES = ("inside", "outside")


class Comparison:
    """A trial's arms, compared within its strata. Subgroups come as (patients, subgroups) masks."""

    def __init__(self, trial: Trial) -> None:
        self.time, self.event, self.treated = trial.endpoint.time, trial.endpoint.event, trial.treated
        self.within_strata = cox.RiskSets(self.time, self.event, trial.strata)
        self.within_arms = cox.RiskSets(self.time, self.event, 2 * trial.strata + trial.treated)
        self.everyone = np.ones((len(self.time), 1), dtype=bool)

    def drug_ratios(self, subgroups: np.ndarray) -> cox.LogRatio:
        return cox.group_ratios(self.within_strata, self.treated, subgroups)

    def counts(self, subgroups: np.ndarray, pattern: str = "{}") -> dict[str, np.ndarray]:
        return {
            pattern.format("patients"): subgroups.sum(axis=0),
            pattern.format("events"): subgroups[self.event].sum(axis=0),
        }

    def mean_difference(self, subgroup: np.ndarray, horizon: float) -> tuple[float, float]:
        """Treated minus control in restricted mean, and its standard error; NaN if either mean is unknown."""
        means, errors = [], []
        for arm in (subgroup & ~self.treated, subgroup & self.treated):
            estimate = KaplanMeier(self.time[arm], self.event[arm]) if arm.any() else None
            if estimate is None or why_no_mean(estimate, horizon):
                return np.nan, np.nan
            means.append(float(estimate.mean(horizon)))
            errors.append(estimate.mean_error(horizon))
        return means[1] - means[0], float(np.linalg.norm(errors)) or np.nan

    def split(self, inside: np.ndarray, outside: np.ndarray, horizon: float) -> dict[str, Any]:
        """Table columns for a family of subgroups, each against its rest."""
        ratios = self.drug_ratios(inside), self.drug_ratios(outside)
        table = self.counts(inside, "{}_inside") | self.counts(outside, "{}_outside") | ratio_columns(*ratios)
        reasons = [ratio_notes(*ratios)]
        for side, masks in zip(SIDES, (inside, outside), strict=True):
            differences = np.reshape([self.mean_difference(mask, horizon) for mask in masks.T], (-1, 2)).T
            table |= wald(f"mean_difference_{side}", *differences)
            reasons.append(np.where(np.isnan(differences[1]), f"too few followed {side} for a mean's interval", ""))
        return table | {"note": [notes(*parts) for parts in zip(*reasons, strict=True)]}


def ratio_columns(inside: cox.LogRatio, outside: cox.LogRatio) -> dict[str, np.ndarray]:
    shrunken = dict(zip(("shrunken_inside", "shrunken_outside"), shrink(inside, outside), strict=True))
    return ratio("hazard_ratio_inside", *inside) | ratio("hazard_ratio_outside", *outside) | shrunken


def ratio_notes(inside: cox.LogRatio, outside: cox.LogRatio) -> np.ndarray:
    places = ("inside", "outside", "on either side")
    texts = np.array(["", *(f"too few events in an arm for a hazard ratio {p}" for p in places)], dtype=object)
    return texts[np.isnan(inside.estimate) + 2 * np.isnan(outside.estimate)]


def overall_effect(comparison: Comparison, horizon: float) -> dict[str, Any]:
    time, event, treated = comparison.time, comparison.event, comparison.treated
    sets, unstratified = comparison.within_strata, cox.RiskSets(time, event, np.zeros(len(time)))
    (estimate,), (error,) = comparison.drug_ratios(comparison.everyone)
    difference, difference_error = comparison.mean_difference(comparison.everyone[:, 0], horizon)
    return {
        **ratio("hazard_ratio", estimate, error),
        "p": cox.log_rank(sets, treated),
        "unstratified_hazard_ratio": np.exp(cox.group_ratios(unstratified, treated, comparison.everyone).estimate[0]),
        **wald("mean_difference", difference, difference_error),
        "mean_difference_p": two_sided(divide(difference, difference_error)),
        "proportional_hazards_p": cox.proportional_hazards(sets, treated, estimate, KaplanMeier(time, event)),
        "note": "too few events in an arm for a hazard ratio" if np.isnan(estimate) else "",
    }


def arm_summary(trial: Trial, curve: Curve, horizon: float) -> dict[str, Any]:
    rows = trial.treated == curve.treated
    estimate = KaplanMeier(trial.endpoint.time[rows], trial.endpoint.event[rows])
    mean = np.nan if curve.note == TOO_FEW else estimate.mean(horizon)
    return {
        "name": curve.label,
        "patients": int(curve.size),
        "events": int(curve.events),
        **named("median_time", curve.median, curve.median_lower, curve.median_upper),
        **wald("mean_time", mean, estimate.mean_error(horizon) or np.nan),
        "note": curve.note,
    }


def follow_up(trial: Trial) -> dict[str, float]:
    """The reverse Kaplan-Meier median: censoring is the event."""
    reverse = KaplanMeier(trial.endpoint.time, ~trial.endpoint.event)
    return named("median", float(reverse.median()), *reverse.median_interval())
