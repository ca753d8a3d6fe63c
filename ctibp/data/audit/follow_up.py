"""Ties to a time-to-event outcome that a column has only if it was measured during follow-up.

However strong, a baseline marker only changes a patient's odds. A response, a count of cycles or a second endpoint
also rules things out: to have it, a patient must have lived so long, or must have had the event.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import gammaincc

from ctibp.stats.ranks import mid_ranks

_MOST_UNBINNED, _BINS = 12, 6
_LEAST_PATIENTS = 15  # on each side of a landmark
_LANDMARK_AGREEMENT = 0.9  # Youden's index; a hazard ratio of 10 gives 0.7
_LEAST_DELAY = 0.05  # of all events, before a level's first; a shorter delay may be an early hazard


@dataclass(frozen=True)
class Course:
    """What became of the patients at each level of one column. Arrays are (levels, distinct times)."""

    events: np.ndarray
    censorings: np.ndarray

    @classmethod
    def of(cls, values: np.ndarray, time: np.ndarray, event: np.ndarray, nominal: bool) -> "Course":
        known = ~np.isnan(values)
        levels, when = _levels(values[known], nominal), np.unique(time[known], return_inverse=True)[1]
        counts = np.zeros((2, levels.max(initial=0) + 1, when.max(initial=0) + 1))
        np.add.at(counts, (event[known].astype(int), levels, when), 1)
        return cls(counts[1], counts[0])

    @cached_property
    def at_risk(self) -> np.ndarray:
        return np.cumsum((self.events + self.censorings)[:, ::-1], axis=1)[:, ::-1]

    @cached_property
    def expected(self) -> np.ndarray:
        """The events of a Cox model with a hazard ratio for each level, by Breslow's estimate and its update."""
        ratios, observed = np.ones(len(self.events)), self.events.sum(axis=1)
        for _ in range(30):
            baseline = self.events.sum(axis=0) / np.maximum(ratios @ self.at_risk, 1e-9)
            ratios = (observed + 0.1) / (self.at_risk @ baseline + 0.1)
        return ratios[:, None] * self.at_risk * baseline

    def guarantee_evidence(self) -> float:
        """Of levels with no event until late. The events expected before a level's first are a unit exponential."""
        before = np.cumsum(self.events, axis=1) == 0
        late = before @ self.events.sum(axis=0) >= _LEAST_DELAY * self.events.sum()
        waits = (self.expected * before).sum(axis=1) * late
        return float(-np.log(max(gammaincc(max(len(waits) - 1, 1), waits.sum()), 1e-300)))

    def certainty_evidence(self) -> float:
        """Of a level at which nobody is censored, though its patients were followed as long as many who were."""
        expected = self.at_risk @ (self.censorings.sum(axis=0) / np.maximum(self.at_risk.sum(axis=0), 1))
        return float((expected * (self.censorings.sum(axis=1) == 0)).max() - np.log(len(expected)))

    def tells_a_landmark(self) -> bool:
        """Whether some levels hold just the patients with an event by some time, as progressive disease does."""
        failed, free = np.cumsum(self.events, axis=1), self.at_risk - self.events - self.censorings
        sizes = np.minimum(failed.sum(axis=0), free.sum(axis=0))
        usable = sizes >= max(_LEAST_PATIENTS, 0.1 * self.at_risk[:, 0].sum(), 3 * len(self.events))
        failed, free = failed[:, usable], free[:, usable]
        youden = np.maximum(failed / failed.sum(axis=0) - free / free.sum(axis=0), 0).sum(axis=0)
        flattery = (len(self.events) - 1) / 2 / sizes[usable]  # of choosing the levels and the time
        return bool((youden >= np.minimum(_LANDMARK_AGREEMENT + flattery, 0.999)).any() and len(self.events) > 1)


def _levels(values: np.ndarray, nominal: bool) -> np.ndarray:
    distinct, levels = np.unique(values, return_inverse=True)
    if nominal or len(distinct) <= _MOST_UNBINNED:
        return levels
    return np.unique((mid_ranks(values) * _BINS / len(values)).astype(int), return_inverse=True)[1]


def bounds_the_time(values: np.ndarray, time: np.ndarray) -> bool:
    """Whether values stay on one side of each patient's own time, though they cross those of many others."""
    known = ~np.isnan(values)
    for own, limit in ((values[known], time[known]), (-values[known], -time[known])):
        by_chance = np.searchsorted(np.sort(own), limit).sum() / max(len(own), 1)
        if by_chance >= max(_LEAST_PATIENTS, 0.1 * len(own)) and (own < limit).sum() <= 0.03 * by_chance:
            return True
    return False


def martingale_residuals(time: np.ndarray, event: np.ndarray) -> np.ndarray:
    everyone = Course.of(np.zeros(len(time)), time, event, nominal=True)
    hazard = np.cumsum(everyone.events[0] / everyone.at_risk[0])
    return event - hazard[np.unique(time, return_inverse=True)[1]]
