"""Each patient's share in a marker's Cox score, with a baseline hazard for each arm."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from ctibp.data.types import Endpoint
from ctibp.outcomes.survival.cox import RiskSets

STAY_ROUNDS = 2
NEWTON_STEPS = 4
CLOSE_ENOUGH = 1.0  # in standard errors; one linear step covers the rest
LONGEST_STEP = 3.0  # in log hazard, for any one patient


class Groups:
    """Sums over groups of rows."""

    def __init__(self, labels: np.ndarray) -> None:
        distinct, self._index = np.unique(labels, return_inverse=True)
        rows = np.arange(len(labels))
        self._members = sparse.csr_array((np.ones(len(rows)), (self._index, rows)), (len(distinct), len(rows)))

    def totals(self, values: np.ndarray) -> np.ndarray:
        """For each row, the sum over its group."""
        return (self._members @ values).take(self._index, axis=0) if len(values) else values


class Arms(RiskSets):
    """Controls, then treated patients. Arrays here are (patients, markers) in this `order`."""

    def __init__(self, endpoint: Endpoint, treated: np.ndarray) -> None:
        super().__init__(endpoint.time, endpoint.event, treated.astype(int))
        self.treated = treated[self.order]
        self.event = endpoint.event[self.order]
        self.tied = self._tied  # among the events
        self.tied_patients = self.events[self._tied]
        self.ties = Groups(self._first[self._tied])
        self._sides = np.array([~self.treated, self.treated], dtype=float)
        self._sides_of_events = self._sides[:, self.events]

    def totals(self, values: np.ndarray) -> np.ndarray:
        """(2, markers) sums over each arm's patients."""
        return self._sides @ values

    def event_totals(self, per_event: np.ndarray) -> np.ndarray:
        return self._sides_of_events @ per_event

    def spread(self, per_arm: np.ndarray) -> np.ndarray:
        return self._sides.T @ per_arm

    def outside_tie(self, values: np.ndarray) -> np.ndarray:
        """For each event, the sum over those at risk, less the whole tie if it has one."""
        sums = self._running(values)
        sums[self.tied_patients] = (sums - values).take(self._first[self.tied], axis=0)
        return sums.take(self.events, axis=0)

    def until_exit(self, per_event: np.ndarray) -> np.ndarray:
        """For each patient, the sum over the events that find them at risk, less their own tie."""
        placed = np.zeros((len(self.order), per_event.shape[1]))
        placed[self.events] = per_event
        sums = placed.copy()
        for arm in np.split(sums, [np.count_nonzero(~self.treated)]):
            np.cumsum(arm[::-1], axis=0, out=arm[::-1])
        sums[self.tied_patients] = (sums - placed).take(self._last[self.tied], axis=0)
        return sums


class Hazards:
    """The baseline hazards that go with patients' relative risks, in one model for each column.

    `present` marks those who count in each model; a single column stands for all models. Ties follow Efron's
    rule, but for each tied patient's `stay` relative to the others.
    """

    def __init__(self, arms: Arms, risk: np.ndarray, present: np.ndarray, stay: np.ndarray | float = 1.0) -> None:
        self.arms, self.risk, self.stay = arms, risk * present, stay
        self.counted, self.left = present.take(arms.events, axis=0), 1 - arms.fractions(present)
        self.steps = self.counted / (self._at_risk(self.risk) + (1 - self.counted))
        self.expected = self.risk * self._while_at_risk(self.steps)
        self.martingale = present * arms.event[:, None] - self.expected

    def means(self, x: np.ndarray) -> np.ndarray:
        """(events, markers) risk-weighted means of those at risk."""
        return self._at_risk(self.risk * x) * self.steps

    def information(self, x: np.ndarray, means: np.ndarray) -> np.ndarray:
        """(2, markers) what each arm tells about the marker's slope."""
        return self.arms.totals(self.expected * x * x) - self.arms.event_totals(means * means)

    def shortfall(self) -> np.ndarray:
        """(2, models) the share of the residuals' variance that is left after fitting each arm's baseline."""
        events = self.arms.event_totals(self.counted)
        fitted = self.arms.event_totals(self._at_risk(self.risk**2) * self.steps**2)
        return np.maximum(1 - fitted / np.maximum(events, 1), 0.5)

    def score_residuals(self, x: np.ndarray, means: np.ndarray) -> np.ndarray:
        """They add up to the score, and their squares estimate its variance whatever the true model."""
        residuals = self.martingale * x + self.risk * self._while_at_risk(means * self.steps)
        own, tied, ties = means.copy(), self.arms.tied, self.arms.ties
        counted = self.counted.take(tied, axis=0)
        own[tied] = ties.totals(means.take(tied, axis=0)) * (counted / np.maximum(ties.totals(counted), 1))
        residuals[self.arms.events] -= own
        return residuals

    def _at_risk(self, values: np.ndarray) -> np.ndarray:
        sums, tied = self.arms.outside_tie(values), values.take(self.arms.tied_patients, axis=0)
        sums[self.arms.tied] += self.left * self.arms.ties.totals(tied * self.stay)
        return sums

    def _while_at_risk(self, per_event: np.ndarray) -> np.ndarray:
        """For each patient, the sum over the events that found them at risk: `_at_risk` transposed."""
        sums, tied = self.arms.until_exit(per_event), per_event.take(self.arms.tied, axis=0)
        sums[self.arms.tied_patients] += self.stay * self.arms.ties.totals(tied * self.left)
        return sums


def model_hazards(arms: Arms, log_risk: np.ndarray) -> Hazards:
    """One model of all patients, with the stays that the likelihood for grouped times gives.

    Efron's rule lets tied patients leave at one pace. Between scans the high-risk ones leave first, and to
    ignore that flattens slopes more in the arm with more ties, which looks like an interaction.
    """
    risk, everyone = np.exp(log_risk)[:, None], np.ones((len(log_risk), 1))
    hazards = Hazards(arms, risk, everyone)
    for _ in range(STAY_ROUNDS if len(arms.tied) else 0):
        hazard = risk[arms.tied_patients] * arms.ties.totals(hazards.steps[arms.tied])
        typical = arms.ties.totals(hazard * hazards.stay) / arms.tie_sizes()[arms.tied, None]
        hazards = Hazards(arms, risk, everyone, _share_survived(hazard) / _share_survived(typical))
    return hazards


def _share_survived(hazard: np.ndarray) -> np.ndarray:
    """The expected share of an interval that passes before an event known to lie in it."""
    hazard = np.clip(hazard, 1e-4, 500)
    return 1 / hazard - 1 / np.expm1(hazard)


class Slope(NamedTuple):
    residuals: np.ndarray  # (patients, markers); they add up to zero over both arms together
    information: np.ndarray  # (2, markers)
    shortfall: np.ndarray  # (2, markers), or one column for all


def common_slope(model: Hazards, x: np.ndarray, present: np.ndarray) -> Slope:
    """Fit each centred marker one slope for both arms, on top of the `model`. `x` is 0 where missing."""
    unsettled, slope = np.arange(x.shape[1]), np.zeros(x.shape[1])
    arms = model.arms
    hazards = model if present.all() else Hazards(arms, model.risk, present, model.stay)
    found = Slope(np.empty(x.shape), np.empty((2, x.shape[1])), hazards.shortfall())
    for _ in range(NEWTON_STEPS):
        means = hazards.means(x)
        residuals, information = hazards.score_residuals(x, means), hazards.information(x, means)
        total = np.maximum(information.sum(axis=0), 1e-9)
        step = residuals.sum(axis=0) / total
        leverage = hazards.expected * x * x
        leverage *= arms.spread(step * information / np.maximum(arms.totals(leverage), 1e-12))
        found.residuals[:, unsettled], found.information[:, unsettled] = residuals - leverage, information
        going = np.abs(step) * np.sqrt(total) > CLOSE_ENOUGH
        if not going.any():
            break
        unsettled, x = unsettled[going], x[:, going]
        present = present[:, going] if present.shape[1] > 1 else present
        limit = LONGEST_STEP / np.abs(x).max(axis=0)
        slope = slope[going] + np.clip(step[going], -limit, limit)
        hazards = Hazards(arms, model.risk * np.exp(x * slope), present, model.stay)
    return found
