"""Each patient's share in a marker's Cox score, with a baseline hazard for each arm."""

from dataclasses import replace
from functools import cached_property
from itertools import pairwise

import numpy as np

from ctibp.data.endpoints import TimeToEvent
from ctibp.outcomes.survival.cox import RiskSets, accumulate
from ctibp.outcomes.working import Arms, WorkingModel
from ctibp.stats.groups import Groups

STAY_ROUNDS = 2
GOLDEN_RATIO = (1 + 5**0.5) / 2  # its multiples fall evenly between whole numbers


class CoxArms(Arms, RiskSets):
    def __init__(self, endpoint: TimeToEvent, treated: np.ndarray) -> None:
        RiskSets.__init__(self, endpoint.time, endpoint.event, treated.astype(int))
        Arms.__init__(self, self.order, treated)
        self.endpoint, self.event = endpoint, endpoint.event[self.order]
        self.tied = self._tied  # among the events
        self.tied_patients = self.events[self._tied]
        self.ties = Groups(self._first[self._tied])
        self.everyone = np.ones((len(treated), 1))
        self.left = 1 - self.fractions(self.everyone)  # the share of each tied event's tie that is still at risk
        self._sides_of_events = self.sides[:, self.events]

    def cases(self, present: np.ndarray) -> np.ndarray:
        return self.event_totals(present[self.events])

    def model(self, linear: np.ndarray) -> "Hazards":
        """With the stays that the likelihood for grouped times gives.

        Efron's rule lets tied patients leave at one pace. Between scans the high-risk ones leave first, and to
        ignore that flattens slopes more in the arm with more ties, which looks like an interaction.
        """
        risk, everyone = np.exp(linear)[:, None], self.everyone
        hazards = Hazards(self, risk, everyone)
        for _ in range(STAY_ROUNDS if len(self.tied) and linear.any() else 0):
            hazard = risk[self.tied_patients] * self.ties.totals(hazards.steps[self.tied])
            typical = self.ties.totals(hazard * hazards.stay) / self.tie_sizes()[self.tied, None]
            hazards = Hazards(self, risk, everyone, _share_survived(hazard) / _share_survived(typical))
        return hazards

    def at_equal_risk(self, linear: np.ndarray) -> "CoxArms":
        """Cox-Snell residuals of one baseline for both arms.

        Whatever is unmeasured, the drug's hazard ratio is the same in patients who have come equally far in these.
        """
        pooled, reached = CoxArms(self.endpoint, np.zeros_like(self.treated)), np.empty(len(linear))
        treated = self.treated[np.argsort(self.order)]
        # Tied events are spread evenly over their interval, alike for every arm and risk.
        quantile = np.argsort(np.lexsort((linear, treated, self.endpoint.event, self.endpoint.time))) * GOLDEN_RATIO % 1
        reached[pooled.order] = pooled.model(linear[pooled.order]).cumulative(quantile[pooled.order])
        return CoxArms(replace(self.endpoint, time=reached), treated)

    def event_totals(self, per_event: np.ndarray) -> np.ndarray:
        return self._sides_of_events @ per_event

    def outside_tie(self, values: np.ndarray) -> np.ndarray:
        """For each event, the sum over those at risk, less the whole tie if it has one."""
        sums, first = self._running(values), self._first[self.tied]
        sums[self.tied_patients] = sums[first] - values[first]
        return sums.take(self.events, axis=0)

    def until_exit(self, per_event: np.ndarray) -> np.ndarray:
        """For each patient, the sum over the events that find them at risk, less their own tie."""
        sums, last = np.zeros((len(self.order), per_event.shape[1])), self._last[self.tied]
        sums[self.events] = per_event
        of_last = sums[last]
        for start, stop in pairwise(self._edges):
            accumulate(sums[start:stop][::-1])
        sums[self.tied_patients] = sums[last] - of_last
        return sums


class Hazards(WorkingModel):
    """The baseline hazards that go with patients' relative risks, in one model for each column.

    `present` marks those who count in each model; a single column stands for all models. Ties follow Efron's
    rule, but for each tied patient's `stay` relative to the others.
    """

    arms: CoxArms

    def __init__(self, arms: CoxArms, risk: np.ndarray, present: np.ndarray, stay: np.ndarray | float = 1.0) -> None:
        self.arms, self.risk, self.present, self.stay = arms, risk * present, present, stay
        self.counted = present.take(arms.events, axis=0)
        self.left = arms.left if present is arms.everyone else 1 - arms.fractions(present)
        self.steps = self.counted / (self._at_risk(self.risk) + (1 - self.counted))

    @cached_property
    def weights(self) -> np.ndarray:  # type: ignore[override]
        """The expected events."""
        return self.risk * self._while_at_risk(self.steps)

    @cached_property
    def residuals(self) -> np.ndarray:  # type: ignore[override]
        """Martingale residuals."""
        return self.present * self.arms.event[:, None] - self.weights

    def among(self, present: np.ndarray, shift: np.ndarray | float = 0.0) -> "Hazards":
        return Hazards(self.arms, self.risk * np.exp(shift), present, self.stay)

    def scores(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        means = self._means(x)
        residuals = self.residuals * x + self.risk * self._while_at_risk(means * self.steps)
        information = self.arms.totals(self.weights * x * x) - self.arms.event_totals(means * means)
        tied, ties = self.arms.tied, self.arms.ties
        counted = self.counted.take(tied, axis=0)
        means[tied] = ties.totals(means.take(tied, axis=0)) * (counted / np.maximum(ties.totals(counted), 1))
        residuals[self.arms.events] -= means
        return residuals, information

    def information(self, design: np.ndarray) -> np.ndarray:
        means = self._means(design)
        return design.T @ (self.weights * design) - means.T @ means

    def variation(self) -> np.ndarray:
        return self.arms.event_totals(self.counted)

    def shortfall(self) -> np.ndarray:
        fitted = self.arms.event_totals(self._at_risk(self.risk**2) * self.steps**2)
        return np.maximum(1 - fitted / np.maximum(self.variation(), 1), 0.5)

    def cumulative(self, quantile: np.ndarray) -> np.ndarray:
        """(patients,) the hazard up to each one's exit. A tied event lies at its `quantile` of the tie's interval."""
        arms, tied = self.arms, self.arms.tied_patients
        cumulative = (self.risk * arms.until_exit(self.steps))[:, 0]
        in_interval = (self.risk[tied] * arms.ties.totals(self.steps[arms.tied]))[:, 0]
        cumulative[tied] -= np.log1p(quantile[tied] * np.expm1(-in_interval))
        return cumulative

    def _means(self, x: np.ndarray) -> np.ndarray:
        """(events, markers) risk-weighted means of those at risk."""
        return self._at_risk(self.risk * x) * self.steps

    def _at_risk(self, values: np.ndarray) -> np.ndarray:
        sums, tied = self.arms.outside_tie(values), values.take(self.arms.tied_patients, axis=0)
        sums[self.arms.tied] += self.left * self.arms.ties.totals(tied * self.stay)
        return sums

    def _while_at_risk(self, per_event: np.ndarray) -> np.ndarray:
        """For each patient, the sum over the events that found them at risk: `_at_risk` transposed."""
        sums, tied = self.arms.until_exit(per_event), per_event.take(self.arms.tied, axis=0)
        sums[self.arms.tied_patients] += self.stay * self.arms.ties.totals(tied * self.left)
        return sums


def _share_survived(hazard: np.ndarray) -> np.ndarray:
    """The expected share of an interval that passes before an event known to lie in it."""
    hazard = np.clip(hazard, 1e-4, 500)
    return 1 / hazard - 1 / np.expm1(hazard)
