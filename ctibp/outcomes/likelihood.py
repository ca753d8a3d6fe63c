"""What a Bayesian regression needs of an outcome. `compiled.regression` says how slopes and curvatures are used."""

from abc import ABC, abstractmethod
from typing import ClassVar, NamedTuple, Self

import numpy as np

from ctibp.outcomes.outcome import Outcome


class Layout(NamedTuple):
    """Which patients a regression uses, and in which of its rows. Patients who share a row share a predictor."""

    patients: np.ndarray  # (used,) indexes
    row: np.ndarray  # (used,)
    treated: np.ndarray  # (rows,) bool

    def sums(self, values: np.ndarray) -> np.ndarray:
        """Of every patient's values, in each row."""
        return np.bincount(self.row, values[self.patients], len(self.treated))


class Likelihood(ABC):
    are_counts: ClassVar[bool]
    unit: float = 1.0  # of the predictor, in the effect measure (or its logarithm)
    baseline: np.ndarray  # the latest draw of all else that `expected` needs

    @classmethod
    @abstractmethod
    def of(cls, outcome: Outcome, layout: Layout, proportional: bool) -> Self:
        """Unless `proportional`, the predictor need not be all that sets the arms apart."""

    @abstractmethod
    def draw(self, predictor: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """Draw the outcome's own parameters, and return each row's slope and curvature under them."""

    @staticmethod
    @abstractmethod
    def expected(predictor: np.ndarray, baselines: np.ndarray, treated: bool) -> np.ndarray:
        """(draws, patients) restricted means, rates or means, from as many predictors and each draw's `baseline`."""

    @staticmethod
    @abstractmethod
    def observed(outcome: Outcome) -> np.ndarray:
        """(patients,) values whose mean, in any group of one arm, estimates its `expected` without a model."""

    @classmethod
    def observed_in(cls, outcome: Outcome, patients: np.ndarray) -> np.ndarray:
        """`observed` for these patients, from nobody else's outcome."""
        return cls.observed(outcome)[patients]

    @staticmethod
    def direction(outcome: Outcome) -> int:
        """1 if a higher `expected` is better, else -1."""
        return 1 if outcome.trial.endpoint.better == "higher" else -1
