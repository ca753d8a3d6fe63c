"""A time to an event: hazard ratios from Cox models, Kaplan-Meier curves and restricted means."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from ctibp.data.endpoints import TimeToEvent
from ctibp.data.types import ABOVE, EXACT, Column, Measurements, Trial
from ctibp.outcomes.landmark import find_landmark
from ctibp.outcomes.measures import MEASURES
from ctibp.outcomes.outcome import Outcome, Summariser
from ctibp.outcomes.survival import cox, over_time
from ctibp.outcomes.survival.curves import choose_horizon, survival_series, why_no_mean
from ctibp.outcomes.survival.kaplan_meier import KaplanMeier
from ctibp.outcomes.survival.residuals import CoxArms
from ctibp.outcomes.survival.summaries import TimeSummaries
from ctibp.outcomes.types import TOO_FEW, Panel, Series
from ctibp.outcomes.working import Arms
from ctibp.stats.estimates import Estimate, Z, divide, named, two_sided, wald
from ctibp.stats.newton import Maximum
from ctibp.stats.rounding import round_ticks


class SurvivalOutcome(Outcome):
    measure = MEASURES["survival"]
    why_unknown = "too few events"

    def __init__(self, trial: Trial, endpoint: TimeToEvent, horizon: float | None = None) -> None:
        super().__init__(trial)
        self.endpoint, self.time, self.event = endpoint, endpoint.time, endpoint.event
        self.benefit = -1 if endpoint.better == "higher" else 1
        self._requested_horizon = horizon and choose_horizon(endpoint, self.treated, horizon)

    @cached_property
    def horizon(self) -> float:
        return self._requested_horizon or choose_horizon(self.endpoint, self.treated)

    @cached_property
    def ticks(self) -> np.ndarray:
        return round_ticks(self.time.max(), self.endpoint.unit)

    @cached_property
    def _landmark(self) -> tuple[float, str]:
        return find_landmark(self.trial)

    @cached_property
    def _within_strata(self) -> cox.RiskSets:
        return cox.RiskSets(self.time, self.event, self.strata)

    @cached_property
    def _within_arms(self) -> cox.RiskSets:
        return cox.RiskSets(self.time, self.event, self.treated.astype(int))

    @cached_property
    def _each_arm(self) -> tuple[cox.RiskSets, cox.RiskSets]:
        return self._sets(~self.treated, stratified=False), self._sets(self.treated, stratified=False)

    def working_models(self) -> tuple[Arms, ...]:
        return (CoxArms(self.endpoint, self.treated),)

    def drug_effects(self, subgroups: np.ndarray) -> Estimate:
        return cox.group_ratios(self._within_strata, self.treated, subgroups)

    def slopes(self, scores: np.ndarray, arm: bool | None = None) -> Estimate:
        if arm is None:
            return cox.slopes(self._within_arms, scores)
        return cox.slopes(self._each_arm[arm], scores[self.treated == arm])

    def regression(self, rows: np.ndarray, design: np.ndarray) -> Maximum:
        return cox.regression(self._sets(rows), design)

    def compare(self, rows: np.ndarray, group: np.ndarray) -> tuple[Estimate, float]:
        sets = self._sets(rows)
        return cox.group_ratios(sets, group[rows], self.everyone[rows]), cox.log_rank(sets, group[rows])

    def gain(self, subgroup: np.ndarray) -> tuple[float, float, float]:
        difference, error = self._mean_difference(subgroup)
        return difference, difference - Z * error, difference + Z * error

    def series(self, label: str, treated: bool, weights: np.ndarray, start: float = 0.0) -> Series:
        return survival_series(self.endpoint, label, treated, weights, self.ticks, start)

    def panel(self, title: str, weights: np.ndarray | float = 1.0) -> Panel:
        return replace(super().panel(title, weights), ticks=self.ticks)

    def summariser(self, arm: np.ndarray, rng: np.random.Generator) -> Summariser:
        summaries = TimeSummaries(self.time[arm], self.event[arm], self.horizon, rng)
        return lambda weights: summaries.of(weights[arm])

    def arm_summary(self, series: Series) -> dict[str, Any]:
        rows = self.treated == series.treated
        estimate = KaplanMeier(self.time[rows], self.event[rows])
        mean = np.nan if series.note == TOO_FEW else estimate.mean(self.horizon)
        return {
            **named("median_time", series.typical, series.typical_lower, series.typical_upper),
            **wald("mean_time", mean, estimate.mean_error(self.horizon) or np.nan),
            "note": series.note,
        }

    def as_column(self, name: str) -> Measurements:
        """A censored time is a lower limit."""
        column = Column(name, "positive", measured_at=float(self.time.max()))
        return Measurements.of_column(column, self.time, np.where(self.event, EXACT, ABOVE))

    def facts(self) -> dict[str, Any]:
        """Follow-up is the reverse Kaplan-Meier median: censoring is the event."""
        reverse = KaplanMeier(self.time, ~self.event)
        return {"horizon": self.horizon, "follow_up": named("median", reverse.median(), *reverse.median_interval())}

    def more_of_overall(self, effect: Estimate) -> dict[str, float]:
        everyone = self.everyone[:, 0]
        unstratified = cox.group_ratios(self._sets(everyone, stratified=False), self.treated, self.everyone)
        return {
            "unstratified_hazard_ratio": np.exp(unstratified.estimate[0]),
            "mean_difference_p": two_sided(divide(*self._mean_difference(everyone))),
            "proportional_hazards_p": over_time.drift_p(self.trial, self.endpoint, everyone),
        }

    def more_tables(self, subgroups: Mapping[str, np.ndarray]) -> dict[str, pd.DataFrame]:
        milestones = over_time.milestones(self.ticks, self.horizon)
        tables = {"milestones": over_time.milestone_table(self.trial, self.endpoint, subgroups, milestones)}
        if self.trial.controlled:
            tables["periods"] = over_time.period_table(self.trial, self.endpoint, subgroups)
        return tables

    def followed_past(self, landmarks: np.ndarray) -> np.ndarray:
        return self.time[:, None] > landmarks

    def panel_from(self, title: str, landmark: float, arm: bool, groups: Mapping[str, np.ndarray]) -> Panel:
        rows = 1.0 * ((self.treated == arm) & (self.time > landmark))
        series = (self.series(label, arm, rows * group, landmark) for label, group in groups.items())
        return Panel(title, tuple(series), self.ticks, landmark)

    @property
    def after_landmark(self) -> np.ndarray:
        return self.treated & (self.time > self._landmark[0])

    def landmark_facts(self) -> dict[str, Any]:
        (time, column), left_out = self._landmark, self.treated & ~self.after_landmark
        return {
            "time": time,
            "column": column,
            "at_risk": self.after_landmark.sum(),
            "events_before": (left_out & self.event).sum(),
            "censored_before": (left_out & ~self.event).sum(),
        }

    def landmark_panel(self, name: str, membership: np.ndarray) -> Panel:
        sides, start = {"Others": 1 - membership, "Members": membership}, self._landmark[0]
        series = (
            self.series(label, True, np.nan_to_num(side) * self.after_landmark, start) for label, side in sides.items()
        )
        return Panel(f"{name} from the landmark", tuple(series), self.ticks, start)

    def _sets(self, rows: np.ndarray, stratified: bool = True) -> cox.RiskSets:
        return cox.RiskSets(self.time[rows], self.event[rows], self.strata[rows] * stratified)

    def _mean_difference(self, subgroup: np.ndarray) -> tuple[float, float]:
        """Treated minus control in restricted mean, and its standard error; NaN if either mean is unknown."""
        means, errors = [], []
        for arm in (subgroup & ~self.treated, subgroup & self.treated):
            estimate = KaplanMeier(self.time[arm], self.event[arm]) if arm.any() else None
            if estimate is None or why_no_mean(estimate, self.horizon):
                return np.nan, np.nan
            means.append(float(estimate.mean(self.horizon)))
            errors.append(estimate.mean_error(self.horizon))
        return means[1] - means[0], float(np.linalg.norm(errors)) or np.nan
