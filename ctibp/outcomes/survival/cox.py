"""Cox models with Efron's rule for ties, thousands at a time, and the tests that share their risk sets."""

from itertools import pairwise

import numpy as np

from ctibp.outcomes.survival.kaplan_meier import KaplanMeier
from ctibp.stats.estimates import Estimate, divide, two_sided
from ctibp.stats.newton import Maximum, maximise, maximise_each

FEW_CELLS = 2000


class RiskSets:
    """Patients by stratum and latest first, so that a running sum is a sum over those at risk."""

    def __init__(self, time: np.ndarray, event: np.ndarray, strata: np.ndarray) -> None:
        self.order = np.lexsort((event, -time, strata))
        time, event, strata = time[self.order], event[self.order], strata[self.order]
        self.events = np.flatnonzero(event)
        self.event_times = time[self.events]
        self._edges = [0, *(np.flatnonzero(np.diff(strata)) + 1), len(time)]
        new_tie = np.ones(len(self.events), dtype=bool)
        new_tie[1:] = (np.diff(self.event_times) != 0) | (np.diff(strata[self.events]) != 0)
        tie = np.cumsum(new_tie) - 1
        # Positions of the first and the last event that each event is tied with.
        self._first = self.events[new_tie][tie]
        self._last = self._first + np.bincount(tie)[tie] - 1
        self._tied = np.flatnonzero(self._first != self._last)

    def at_risk(self, values: np.ndarray, fractions: np.ndarray | None = None) -> np.ndarray:
        """For each event, the sum over its risk set, less Efron's fraction of the events tied with it."""
        running = self._running(values)
        sums = running[self._last]
        if fractions is not None:
            first = self._first[self._tied]
            sums[self._tied] -= fractions * (sums[self._tied] - running[first] + values[first])
        return sums

    def fractions(self, included: np.ndarray) -> np.ndarray:
        """0, 1/d, ... (d-1)/d along each tie of d included events."""
        patients, running = self.events[self._tied], np.zeros((len(self._tied) + 1, *included.shape[1:]))
        running[1:] = included[patients]
        accumulate(running)
        row = np.arange(len(patients)) - patients  # from a patient's position to that among the tied
        before, after = running[row + self._first[self._tied]], running[row + self._last[self._tied] + 1]
        return np.maximum(running[1:] - before - 1, 0) / np.maximum(after - before, 1)

    def tie_sizes(self) -> np.ndarray:
        return self._last - self._first + 1

    def marks(self) -> np.ndarray:
        """(3, patients) masks of the events, of each stratum's first patient, and of each tie's last event."""
        marks = np.zeros((3, len(self.order)), dtype=bool)
        marks[0, self.events] = marks[1, self._edges[1:-1]] = marks[2, self._last] = True
        return marks

    def _running(self, values: np.ndarray) -> np.ndarray:
        running = values.astype(float, order="C")
        for start, stop in pairwise(self._edges):
            accumulate(running[start:stop])
        return running


def accumulate(rows: np.ndarray) -> None:
    """Running sums, in place. numpy adds one number at a time; adding rows in pairs vectorises (Brent and Kung).

    A single column is added in order, so that patients with no event between them stay tied in cumulative hazard.
    """
    if len(rows) < 4 or rows.size < FEW_CELLS or rows.size == len(rows):
        np.add.accumulate(rows, out=rows)
        return
    odd, even = rows[1::2], rows[2::2]
    odd += rows[:-1:2]
    accumulate(odd)
    even += odd[: len(even)]


def group_ratios(sets: RiskSets, group: np.ndarray, included: np.ndarray) -> Estimate:
    """The group over the rest, in one model for each column of the (patients, models) mask `included`."""
    group, weights = group[sets.order, None], included[sets.order].astype(float)
    fractions, counted = sets.fractions(weights), weights[sets.events]
    inside = sets.at_risk(weights * group, fractions) * counted
    # An event that is left out gets a risk set without the group, where it adds nothing.
    outside = sets.at_risk(weights * ~group, fractions) + (1 - counted)
    observed = (counted * group[sets.events]).sum(axis=0)

    def derivatives(estimate: np.ndarray, models: np.ndarray | slice) -> tuple[np.ndarray, np.ndarray]:
        share = inside[:, models] * np.exp(estimate)
        share /= share + outside[:, models]
        expected = share.sum(axis=0)
        return observed[models] - expected, expected - np.einsum("ij,ij->j", share, share)

    return maximise_each(derivatives, included.shape[1])


def slopes(sets: RiskSets, scores: np.ndarray) -> Estimate:
    """One model for each column of standardised (patients, models) scores, among those who have it."""
    from ctibp.outcomes.survival.kernels import cox_derivatives  # numba is slow to load, and few commands come here

    x, marks = np.ascontiguousarray(scores.T.take(sets.order, axis=1), dtype=float), sets.marks()

    def derivatives(estimate: np.ndarray, models: np.ndarray | slice) -> tuple[np.ndarray, np.ndarray]:
        own, found = x[models], np.empty((2, len(estimate)))
        cox_derivatives(own, np.exp(own * estimate[:, None]), *marks, found)
        return found[0], found[1]

    return maximise_each(derivatives, len(x))


def regression(sets: RiskSets, design: np.ndarray) -> Maximum:
    """One model of a few standardised covariates."""
    x, size = design[sets.order], design.shape[1]
    fractions = sets.fractions(np.ones((len(x), 1)))
    terms = np.column_stack([np.ones(len(x)), x, (x[:, :, None] * x[:, None, :]).reshape(len(x), -1)])

    def derivatives(coefficients: np.ndarray, _: object) -> tuple[np.ndarray, np.ndarray]:
        sums = sets.at_risk(np.exp(x @ coefficients.T) * terms, fractions)
        means, squares = np.split(divide(sums[:, 1:], sums[:, :1]), [size], axis=1)
        information = squares.sum(axis=0).reshape(size, size) - means.T @ means
        return (x[sets.events] - means).sum(axis=0)[None], information[None]

    return maximise(derivatives, np.zeros((1, size)), longest_step=1.0)


def log_rank(sets: RiskSets, group: np.ndarray) -> float:
    """The p-value of the log-rank test within strata, with the hypergeometric variance."""
    group = group[sets.order]
    at_risk = sets.at_risk(np.ones(len(group)))
    share = sets.at_risk(group) / at_risk
    variance = np.sum(share * (1 - share) * divide(at_risk - sets.tie_sizes(), at_risk - 1, 0.0))
    return float(two_sided(divide(np.sum(group[sets.events] - share), np.sqrt(variance))))


def proportional_hazards(sets: RiskSets, group: np.ndarray, log_ratio: float, pooled: KaplanMeier) -> float:
    """The p-value of the score test for a log ratio that drifts with the pooled curve, as in R's cox.zph."""
    group = group[sets.order]
    fractions = sets.fractions(np.ones(len(group)))
    inside = sets.at_risk(group * np.exp(log_ratio), fractions)
    share = inside / (inside + sets.at_risk(1.0 - group, fractions))
    variance = share * (1 - share)
    clock = np.append(1.0, pooled.survival)[np.searchsorted(pooled.time, sets.event_times)]
    clock = clock - divide(clock @ variance, variance.sum())
    information = clock**2 @ variance
    if not information > 1e-12:
        return np.nan
    return float(two_sided(clock @ (group[sets.events] - share) / np.sqrt(information)))
