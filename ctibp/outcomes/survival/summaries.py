"""The mean and median times of groups to which patients belong by a probability."""

from typing import Any

import numpy as np
from scipy.special import ndtr, stdtrit

from ctibp.outcomes.survival.curves import why_no_mean
from ctibp.outcomes.survival.kaplan_meier import KaplanMeier
from ctibp.outcomes.types import NOT_REACHED, TOO_FEW
from ctibp.stats.bootstrap import percentiles, resample_counts
from ctibp.stats.estimates import effective_size, named, notes, wald


class TimeSummaries:
    """One arm's patients and their resamples, which all its groups share."""

    def __init__(self, time: np.ndarray, event: np.ndarray, horizon: float, rng: np.random.Generator) -> None:
        self.time, self.event, self.horizon = time, event, horizon
        self.counts = resample_counts(len(time), rng)

    def of(self, weights: np.ndarray) -> dict[str, Any]:
        estimate = KaplanMeier(self.time, self.event, weights)
        no_mean, unknown = why_no_mean(estimate, self.horizon), np.full(3, np.nan)
        if no_mean == TOO_FEW:
            return named("mean_time", *unknown) | named("median_time", *unknown) | {"note": TOO_FEW}
        mean, median = self._with_intervals(estimate, weights)
        if no_mean:
            mean = unknown
        elif estimate.events[estimate.time < self.horizon].sum() < 1:
            mean[1:], no_mean = np.nan, "no event before the horizon, so the mean has no interval"
        note = notes(NOT_REACHED if np.isnan(median[0]) else "", no_mean)
        return named("mean_time", *mean) | named("median_time", *median) | {"note": note}

    def _with_intervals(self, estimate: KaplanMeier, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        mean, median = estimate.mean(self.horizon), estimate.median()
        if self.counts is None:
            limits = list(wald("mean", mean, estimate.mean_error(self.horizon)).values())
            return np.clip(limits, 0, self.horizon), np.array([median, *estimate.median_interval()])
        rows = weights > 0
        resampled = KaplanMeier(self.time[rows], self.event[rows], self.counts[:, rows] * weights[rows])
        peopled = resampled.followed[:, 0]
        means, medians = resampled.mean(self.horizon)[peopled], resampled.median()[peopled]
        # Plain percentiles are too narrow in small groups, so they are widened (Hesterberg, 2015).
        patients = effective_size(weights)
        tail = ndtr(np.sqrt(patients / (patients - 1)) * stdtrit(patients - 1, 0.025))
        return np.array([mean, *percentiles(means, tail)]), np.array([median, *percentiles(medians, tail)])
