"""The power of a two-arm trial in patients like some of this one's, with the same follow-up."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import brentq
from scipy.special import expit, logit, ndtr, ndtri

from ctibp.data.endpoints import Binary, TimeToEvent
from ctibp.outcomes.outcome import Outcome
from ctibp.stats.groups import Groups

Effects = np.ndarray | float
STEPS = 200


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
        return float(self._rate(self._control(effect), effect, self.treated_share))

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
        if isinstance(endpoint, TimeToEvent):
            fewer_events, spread = _log_rank(self._control(effect), effect, share)
            return -self.outcome.benefit * fewer_events, spread
        if isinstance(endpoint, Binary):
            control = self._control(effect)
            return _two_proportions(expit(control), expit(control + effect), share)
        treated, values = self.outcome.treated[self.rows], endpoint.values[self.rows]
        centred = Groups(treated).centred(values, np.ones(len(values)))
        deviation = np.sqrt(centred @ centred / (len(values) - 2))
        return self.outcome.benefit * effect / deviation * np.sqrt(share * (1 - share)), 1.0

    def _rate(self, control: Effects, effect: Effects, treated_share: float) -> np.ndarray:
        rate = expit if isinstance(self.outcome.trial.endpoint, Binary) else _event_chance
        return (1 - treated_share) * rate(control) + treated_share * rate(control + effect)

    def _control(self, effect: Effects) -> np.ndarray:
        """The controls' log odds or log cumulative hazard, such that both arms together have the events that were seen.

        The controls' own rate would carry the luck for which the group was picked.
        """
        events, share = (
            np.asarray(self.outcome.trial.endpoint.events)[self.rows],
            self.outcome.treated[self.rows].mean(),
        )
        seen = (events.sum() + 0.5) / (len(events) + 1)

        def solve(one: float) -> float:
            return brentq(lambda control: self._rate(control, one, share) - seen, -60, 60)

        return np.vectorize(solve)(effect)


def _event_chance(log_hazard: Effects) -> np.ndarray:
    return -np.expm1(-np.exp(log_hazard))


def _two_proportions(control: np.ndarray, treated: np.ndarray, share: float) -> tuple[Effects, Effects]:
    """Without a continuity correction, as R's power.prop.test."""
    pooled = control + share * (treated - control)
    null = pooled * (1 - pooled) / (share * (1 - share))
    actual = control * (1 - control) / (1 - share) + treated * (1 - treated) / share
    return (treated - control) / np.sqrt(null), np.sqrt(actual / null)


def _log_rank(control: np.ndarray, effect: Effects, share: float) -> tuple[Effects, Effects]:
    """Summed over the follow-up, as the arms thin out at their own rates.

    For a mild effect this is Schoenfeld's formula, which for a strong one can miss the power by 20 points.
    """
    steps = np.linspace(0, 1, STEPS + 1)
    hazards = np.multiply.outer(steps, np.exp(control)), np.multiply.outer(steps, np.exp(control + effect))
    events = -np.diff((1 - share) * np.exp(-hazards[0]) + share * np.exp(-hazards[1]), axis=0)
    lead = hazards[0] - hazards[1]
    odds = logit(share) + (lead[1:] + lead[:-1]) / 2  # of being treated, among those at risk
    at_risk, failing = expit(odds), expit(odds + effect)
    null, actual = ((events * each * (1 - each)).sum(axis=0) for each in (at_risk, failing))
    return (events * (at_risk - failing)).sum(axis=0) / np.sqrt(null), np.sqrt(actual / null)
