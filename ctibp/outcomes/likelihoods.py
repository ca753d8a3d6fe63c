"""The likelihoods of binary and continuous outcomes, and the one that goes with each kind."""

from typing import Self, cast

import numpy as np
from scipy.special import expit

from ctibp.outcomes.binary import BinaryOutcome
from ctibp.outcomes.continuous import ContinuousOutcome
from ctibp.outcomes.likelihood import Layout, Likelihood
from ctibp.outcomes.outcome import Outcome
from ctibp.outcomes.survival.likelihood import PiecewiseExponential

NOISE_FREEDOM, NOISE_GUESS = 3.0, 0.5  # of the scaled inverse chi-square prior on a standardised outcome's variance


class Logistic(Likelihood):
    """Given a gamma variable for each row, successes are Poisson counts (Murray, 2021)."""

    are_counts = True

    def __init__(self, counts: np.ndarray, sizes: np.ndarray, unit: float = 1.0) -> None:
        self.counts, self.sizes, self.unit, self.baseline = counts, sizes, unit, np.array([unit])

    @classmethod
    def of(cls, outcome: Outcome, layout: Layout, proportional: bool) -> Self:
        """The rarer result is counted, since the chain then mixes faster."""
        successes, sizes = layout.sums(cls.observed(outcome)), layout.sums(np.ones(len(outcome.treated)))
        return cls(successes, sizes) if 2 * successes.sum() <= sizes.sum() else cls(sizes - successes, sizes, -1.0)

    def draw(self, predictor: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        expected = rng.standard_gamma(self.sizes) * expit(predictor)
        return self.counts - expected, expected

    @staticmethod
    def expected(predictor: np.ndarray, baselines: np.ndarray, treated: bool) -> np.ndarray:
        return expit(predictor * baselines)

    @staticmethod
    def observed(outcome: Outcome) -> np.ndarray:
        return cast(BinaryOutcome, outcome).success


class Normal(Likelihood):
    """Of the standardised outcome, with a variance for each arm."""

    are_counts = False

    def __init__(self, values: np.ndarray, layout: Layout, centre: float = 0.0, unit: float = 1.0) -> None:
        standardised, self.unit, self.baseline = (values - centre) / unit, unit, np.array([centre, unit])
        self.sizes, self.totals = layout.sums(np.ones(len(values))), layout.sums(standardised)
        self.arms = np.array([~layout.treated, layout.treated], dtype=float)
        self.squares = self.arms @ layout.sums(standardised**2) + NOISE_FREEDOM * NOISE_GUESS
        self.freedom = self.arms @ self.sizes + NOISE_FREEDOM

    @classmethod
    def of(cls, outcome: Outcome, layout: Layout, proportional: bool) -> Self:
        values = cls.observed(outcome)
        used = values[layout.patients]
        return cls(values, layout, used.mean(), used.std() or 1.0)

    def draw(self, predictor: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        residuals = self.totals - self.sizes * predictor
        squares = self.squares - self.arms @ (predictor * (self.totals + residuals))
        precision = (rng.chisquare(self.freedom) / squares) @ self.arms
        return precision * residuals, precision * self.sizes

    @staticmethod
    def expected(predictor: np.ndarray, baselines: np.ndarray, treated: bool) -> np.ndarray:
        return baselines[:, :1] + baselines[:, 1:] * predictor

    @staticmethod
    def observed(outcome: Outcome) -> np.ndarray:
        return cast(ContinuousOutcome, outcome).values


LIKELIHOODS: dict[str, type[Likelihood]] = {"survival": PiecewiseExponential, "binary": Logistic, "continuous": Normal}


def likelihood_of(outcome: Outcome) -> type[Likelihood]:
    return LIKELIHOODS[outcome.trial.endpoint.kind]
