"""Proportional hazards with a stepped baseline, under which events are Poisson counts and censoring is exact."""

from typing import Self, cast

import numpy as np

from ctibp.outcomes.likelihood import Layout, Likelihood
from ctibp.outcomes.outcome import Outcome
from ctibp.outcomes.survival.kaplan_meier import KaplanMeier
from ctibp.outcomes.survival.outcome import SurvivalOutcome

MOST_PERIODS, EVENTS_A_PERIOD = 12, 10
PRIOR_EVENTS = 0.1  # the weight of the gamma prior on each period's hazard
# The treated arm's hazard has a Gamma(DRIFT, DRIFT) factor in each period, so an effect may come late or fade.
DRIFT = 10.0


class PiecewiseExponential(Likelihood):
    """Time is counted in each period's own unit, such that its crude hazard is 1."""

    are_counts = True

    def __init__(
        self, spent: np.ndarray, events: np.ndarray, treated: np.ndarray, proportional: bool, baseline: np.ndarray
    ) -> None:
        """`spent` and `events` are (periods, rows).

        `baseline` is (4, periods): the hazards of controls and of the treated, then each period's length before the
        horizon in its own unit and in the endpoint's.
        """
        self.spent = np.vstack([spent * ~treated, spent * treated]).astype(np.float32)
        self.counts = events.sum(axis=0).astype(np.float32)
        self.shapes = np.array([PRIOR_EVENTS + events.sum(axis=1), DRIFT + events @ treated])
        self.proportional, self.drift, self.baseline = proportional, np.ones(len(spent)), baseline

    @classmethod
    def of(cls, outcome: Outcome, layout: Layout, proportional: bool) -> Self:
        outcome = cast(SurvivalOutcome, outcome)
        time, event = outcome.time, outcome.event
        edges = _edges(time[layout.patients][event[layout.patients]])
        period = np.maximum(np.searchsorted(edges, time) - 1, 0)
        spent = np.array([layout.sums(each) for each in np.diff(np.minimum(edges[:, None], time), axis=0)])
        events = np.array([layout.sums(event & (period == each)) for each in range(len(spent))])
        crude = np.maximum(events.sum(axis=1), PRIOR_EVENTS) / np.maximum(spent.sum(axis=1), 1e-12)
        lengths = np.diff(np.minimum(edges, outcome.horizon))
        baseline = np.array([np.ones(len(spent)), np.ones(len(spent)), lengths * crude, lengths])
        return cls(spent * crude[:, None], events, layout.treated, proportional, baseline)

    def draw(self, predictor: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        risk = np.exp(predictor)
        controls, treated = (self.spent @ risk).reshape(2, -1)
        gammas = rng.standard_gamma(self.shapes)
        hazards = gammas[0] / (PRIOR_EVENTS + controls + self.drift * treated)
        if not self.proportional:
            self.drift = gammas[1] / (DRIFT + hazards * treated)
        self.baseline[0], self.baseline[1] = hazards, hazards * self.drift
        expected = risk * (self.baseline[:2].astype(np.float32).ravel() @ self.spent)
        return self.counts - expected, expected

    @staticmethod
    def expected(predictor: np.ndarray, baselines: np.ndarray, treated: bool) -> np.ndarray:
        risk, alive, area = np.exp(predictor), np.ones_like(predictor), np.zeros_like(predictor)
        hazards = (baselines[:, int(treated)] * baselines[:, 2]).astype(predictor.dtype)
        for hazard, length in zip(hazards.T, baselines[0, 3].tolist(), strict=True):
            exponent = np.minimum(-hazard[:, None] * risk, -1e-12)
            change = alive * np.expm1(exponent)
            area += length * change / exponent
            alive += change
        return area

    @staticmethod
    def observed(outcome: Outcome) -> np.ndarray:
        return PiecewiseExponential.observed_in(outcome, np.arange(len(outcome.treated)))

    @classmethod
    def observed_in(cls, outcome: Outcome, patients: np.ndarray) -> np.ndarray:
        """Pseudo-values of the restricted mean (Andersen, Hansen and Klein, 2004), within each arm."""
        outcome = cast(SurvivalOutcome, outcome)
        time, event, treated = outcome.time[patients], outcome.event[patients], outcome.treated[patients]
        values = np.empty(len(patients))
        for arm in (~treated, treated):
            values[arm] = KaplanMeier(time[arm], event[arm]).pseudo_means(outcome.horizon)
        return values


def _edges(event_times: np.ndarray) -> np.ndarray:
    """Of periods with about equal numbers of events, each of which includes its end."""
    periods = min(MOST_PERIODS, len(event_times) // EVENTS_A_PERIOD)
    if periods < 2:
        return np.array([0, np.inf])
    inner = np.unique(np.quantile(event_times, np.arange(1, periods) / periods, method="lower"))
    return np.r_[0, inner[(inner > 0) & (inner < event_times.max())], np.inf]
