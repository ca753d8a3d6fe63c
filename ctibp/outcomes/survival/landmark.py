"""A treatment feature is known once the last on-treatment column is measured, so its clock starts there."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ctibp.data.types import Trial
from ctibp.evaluate.types import Panel
from ctibp.features.types import Feature
from ctibp.outcomes.survival import cox
from ctibp.outcomes.survival.curves import panel
from ctibp.outcomes.survival.kaplan_meier import SOMEONE
from ctibp.stats.estimates import divide, ratio


@dataclass(frozen=True)
class Landmark:
    trial: Trial
    time: float
    column: str

    @property
    def at_risk(self) -> np.ndarray:
        return self.trial.treated & (self.trial.endpoint.time > self.time)

    def facts(self) -> dict[str, Any]:
        left_out, event = self.trial.treated & ~self.at_risk, self.trial.endpoint.event
        return {
            "time": self.time,
            "column": self.column,
            "at_risk": self.at_risk.sum(),
            "events_before": (left_out & event).sum(),
            "censored_before": (left_out & ~event).sum(),
        }

    def compare(self, feature: Feature) -> dict[str, float]:
        """Members against the other treated patients: an association, since nobody randomized it."""
        rows, endpoint = self.at_risk, self.trial.endpoint
        sets = cox.RiskSets(endpoint.time[rows], endpoint.event[rows], self.trial.strata[rows])
        members = feature.membership[rows] > 0.5
        (estimate,), (error,) = cox.group_ratios(sets, members, np.ones((len(members), 1), dtype=bool))
        return ratio("landmark_hazard_ratio", estimate, error) | {"landmark_p": cox.log_rank(sets, members)}

    def panel(self, feature: Feature) -> Panel:
        members = feature.membership * self.at_risk
        groups = [("Others", True, self.at_risk - members), ("Members", True, members)]
        return panel(self.trial, f"{feature.name} from the landmark", groups, start=self.time)

    def fair_weights(self, parent: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """Share out the parent group's early leavers as its later patients divide, whatever was measured.

        Otherwise a pattern that takes time to show would look protective for having had that time.
        """
        later = self.at_risk
        basis = later if parent[later].sum() >= SOMEONE else self.trial.treated
        share = divide(weights[basis].sum(), parent[basis].sum(), 0.0)
        return np.where(later, weights, parent * share)


def find_landmark(trial: Trial) -> Landmark | None:
    cells = trial.measurements.on_treatment()
    measured = np.isfinite(cells.values[trial.treated]).any(axis=0)
    columns = [column for column, has_values in zip(cells.columns, measured, strict=True) if has_values]
    last = max(columns, key=lambda column: column.measured_at or 0.0, default=None)
    return None if last is None else Landmark(trial, last.measured_at or 0.0, last.name)
