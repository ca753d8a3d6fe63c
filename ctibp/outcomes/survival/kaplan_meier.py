"""Kaplan-Meier estimates in which a patient may count as a fraction. The conventions are R's survfit's."""

from functools import cached_property

import numpy as np

from ctibp.stats.estimates import Z, divide

TOLERANCE = 1.5e-8  # R's, for a curve that sits at exactly one half
NEGLIGIBLE = 1e-6  # smaller weights would only add rounding errors to a curve's tail
SOMEONE = 0.5  # with less than this weight at risk, nobody in the group is still followed


class KaplanMeier:
    """Values at each distinct time. With (resamples, patients) weights, only medians and means."""

    def __init__(self, time: np.ndarray, event: np.ndarray, weights: np.ndarray | None = None) -> None:
        self._order = order = np.argsort(time, kind="stable")
        self.time, self._starts, self._slot = np.unique(time[order], return_index=True, return_inverse=True)
        self._event = event[order]
        self._weights = np.ones(len(time)) if weights is None else weights[..., order]
        self._weights = self._weights * (self._weights >= NEGLIGIBLE)
        self.events = self._by_time(self._weights * self._event)
        self.at_risk = _from_the_end(self._by_time(self._weights))
        self.survival = np.cumprod(1 - divide(self.events, self.at_risk, 0.0), axis=-1)
        self.followed = self.at_risk >= SOMEONE

    def median(self) -> np.ndarray:
        """NaN if not reached."""
        return self._halfway(self.survival)

    def median_interval(self) -> tuple[float, float]:
        """Where the band crosses one half (Brookmeyer and Crowley, 1982)."""
        lower, upper = self.band
        return float(self._halfway(lower)), float(self._halfway(upper))

    def mean(self, horizon: float) -> np.ndarray:
        """The area under the curve up to the horizon."""
        return min(self.time[0], horizon) + self._areas(horizon).sum(axis=-1)

    def mean_error(self, horizon: float) -> float:
        own, shared = self._influence(_from_the_end(self._areas(horizon)))
        return float(np.sqrt(np.sum((self._weights * (own - shared[self._slot])) ** 2)))

    def pseudo_means(self, horizon: float) -> np.ndarray:
        """The mean plus each patient's influence on it. Without censoring, that is their own restricted time."""
        own, shared = self._influence(_from_the_end(self._areas(horizon)))
        values = np.empty(len(own))
        values[self._order] = self.mean(horizon) - len(own) * (own - shared[self._slot])
        return values

    def unseen_area(self, horizon: float) -> float:
        """The most that the mean owes to carrying the curve on past the group's follow-up."""
        last = int(self.followed.sum()) - 1
        return float(self.survival[last] * max(horizon - self.time[last], 0.0))

    def at(self, times: np.ndarray) -> np.ndarray:
        """Rows of survival, its limits and its standard error; NaN after follow-up, unless nobody is left."""
        steps = np.array([self.survival, *self.band, self.survival * self._log_error])
        found = np.column_stack([[1, 1, 1, 0], steps])[:, np.searchsorted(self.time, times, side="right")]
        return np.where((times <= self.time[-1]) | (found[0] == 0), found, np.nan)

    @cached_property
    def _log_error(self) -> np.ndarray:
        own, shared = self._influence(1.0)
        gone = np.cumsum(self._by_time((self._weights * (own - shared[self._slot])) ** 2))
        staying = np.append(_from_the_end(self._by_time(self._weights**2))[1:], 0.0)
        return np.sqrt(gone + staying * shared**2)

    @cached_property
    def band(self) -> tuple[np.ndarray, np.ndarray]:
        """Pointwise 95% limits on the log-log scale; NaN once the curve is at zero."""
        with np.errstate(divide="ignore", over="ignore"):
            spread = np.exp(Z * divide(self._log_error, -np.log(self.survival), 0.0))
        survival = np.where(self.survival > 0, self.survival, np.nan)
        return survival**spread, survival ** (1 / spread)

    def _influence(self, scale: np.ndarray | float) -> tuple[np.ndarray, np.ndarray]:
        """The infinitesimal jackknife: a patient's own event, and by time the share in everyone's events.

        For whole patients it gives Greenwood's variance, and it stays right for fractions.
        """
        jump = divide(scale, self.at_risk - self.events, 0.0)
        return self._event * jump[self._slot], np.cumsum(jump * divide(self.events, self.at_risk, 0.0))

    def _areas(self, horizon: float) -> np.ndarray:
        return self.survival * np.diff(np.minimum(self.time, horizon), append=horizon)

    def _by_time(self, values: np.ndarray) -> np.ndarray:
        return np.add.reduceat(values, self._starts, axis=-1)

    def _halfway(self, curve: np.ndarray) -> np.ndarray:
        """The first time at or below one half; the middle of the step if that sits at one half."""
        reached = self.followed & (curve < 0.5 + TOLERANCE)
        passed = self.followed & (curve < 0.5 - TOLERANCE)
        start = self.time[reached.argmax(axis=-1)]
        end = np.where(passed.any(axis=-1), self.time[passed.argmax(axis=-1)], start)
        return np.where(reached.any(axis=-1), (start + end) / 2, np.nan)


def _from_the_end(values: np.ndarray) -> np.ndarray:
    return np.cumsum(values[..., ::-1], axis=-1)[..., ::-1]
