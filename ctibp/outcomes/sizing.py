"""The power of a two-arm trial in patients like some of this one's, with the same follow-up."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.optimize import brentq
from scipy.special import expit, ndtr, ndtri

from ctibp.data.endpoints import Binary, TimeToEvent
from ctibp.outcomes.outcome import Outcome
from ctibp.stats.groups import Groups

Effects = np.ndarray | float


@dataclass(frozen=True)
class Design:
    outcome: Outcome
    rows: np.ndarray  # the patients who would be eligible
    treated_share: float
    level: float  # one-sided

    def patients(self, effect: float, power: float) -> float:
        """Not rounded. NaN unless the effect is a benefit."""
        drift, spread = self._statistic(effect)
        return float(((self._critical + spread * ndtri(power)) / drift) ** 2) + self._lost if drift > 0 else np.nan

    def power(self, effect: Effects, patients: float) -> np.ndarray:
        drift, spread = self._statistic(effect)
        return ndtr((drift * np.sqrt(np.maximum(patients - self._lost, 0)) - self._critical) / spread)

    def event_share(self, effect: float) -> float:
        """Of all patients, those with an event or a success; NaN for a continuous outcome."""
        if self.outcome.trial.endpoint.events is None:
            return np.nan
        control, treated = self._rates(effect)
        return float(control + self.treated_share * (treated - control))

    @property
    def _critical(self) -> float:
        return float(-ndtri(self.level))

    @property
    def _lost(self) -> float:
        """The patients that a t-test spends on estimating the variance (Guenther, 1981)."""
        return self._critical**2 / 2 if self.outcome.trial.endpoint.events is None else 0.0

    def _statistic(self, effect: Effects) -> tuple[Effects, Effects]:
        """The test's mean for one patient, positive for a benefit, and its standard deviation."""
        endpoint, share = self.outcome.trial.endpoint, self.treated_share
        if endpoint.events is None:
            treated, values = self.outcome.treated[self.rows], endpoint.values[self.rows]
            centred = Groups(treated).centred(values, np.ones(len(values)))
            deviation = np.sqrt(centred @ centred / (len(values) - 2))
            return self.outcome.benefit * effect / deviation * np.sqrt(share * (1 - share)), 1.0
        control, treated = self._rates(effect)
        pooled = control + share * (treated - control)
        if isinstance(endpoint, TimeToEvent):  # the log-rank test, by Schoenfeld's (1981) formula
            return -effect * np.sqrt(pooled * share * (1 - share)), 1.0
        null = pooled * (1 - pooled) / (share * (1 - share))  # two proportions, as in Fleiss (1981)
        actual = control * (1 - control) / (1 - share) + treated * (1 - treated) / share
        return (treated - control) / np.sqrt(null), np.sqrt(actual / null)

    def _rates(self, effect: Effects) -> tuple[np.ndarray, np.ndarray]:
        """In controls and the treated, such that together they have the events that were seen.

        The controls' own rate would carry the luck for which the group was picked.
        """
        endpoint, share = self.outcome.trial.endpoint, self.outcome.treated[self.rows].mean()
        events = np.asarray(endpoint.events)[self.rows]
        seen = (events.sum() + 0.5) / (len(events) + 1)
        rate: Callable = expit if isinstance(endpoint, Binary) else lambda linear: -np.expm1(-np.exp(linear))

        def excess(control: float, effect: float) -> float:
            return (1 - share) * rate(control) + share * rate(control + effect) - seen

        control = np.vectorize(lambda each: brentq(excess, -60, 60, (each,)))(effect)
        return rate(control), rate(control + effect)
