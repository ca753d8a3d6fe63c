"""What the tests need of an outcome: a model with a baseline for each arm, and its score residuals.

Arrays here are (patients, markers), with the patients in the arms' `order`.
"""

from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np

from ctibp.stats.newton import maximise_each

NEWTON_STEPS = 4
CLOSE_ENOUGH = 2.5  # in standard errors; one linear step covers the rest
LONGEST_STEP = 3.0  # in the linear predictor, for any one patient


class Arms(ABC):
    """The patients' outcomes: controls first, then the treated."""

    def __init__(self, order: np.ndarray, treated: np.ndarray) -> None:
        self.order, self.treated = order, treated[order]
        self.sides = np.array([~self.treated, self.treated], dtype=float)

    def totals(self, values: np.ndarray) -> np.ndarray:
        """(2, markers) sums over each arm's patients."""
        return self.sides @ values

    def spread(self, per_arm: np.ndarray) -> np.ndarray:
        return self.sides.T @ per_arm

    @abstractmethod
    def cases(self, present: np.ndarray) -> np.ndarray:
        """(2, markers) how many of each arm's patients inform a comparison, as events do."""

    @abstractmethod
    def model(self, linear: np.ndarray) -> "WorkingModel":
        """The baselines that go with this (patients,) linear predictor."""

    def at_equal_risk(self, linear: np.ndarray) -> "Arms | None":
        """With each patient's time replaced by their cumulative hazard; None if the outcome has no time.

        `linear` is in the trial's order.
        """
        return None


class WorkingModel(ABC):
    """One model for each column. Where all are alike, a single column stands for them."""

    arms: Arms
    residuals: np.ndarray  # observed less expected; 0 for a patient who does not count
    weights: np.ndarray  # what each patient's expected outcome gains from a rise in the linear predictor

    @abstractmethod
    def among(self, present: np.ndarray, shift: np.ndarray | float = 0.0) -> "WorkingModel":
        """Fitted again to those who are present, with `shift` added to the linear predictor."""

    @abstractmethod
    def scores(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Score residuals for the slope of x, and (2, markers) what each arm tells about that slope.

        They add up to the score, and their squares estimate its variance whatever the true model.
        """

    @abstractmethod
    def information(self, design: np.ndarray) -> np.ndarray:
        """(terms, terms) of one model."""

    @abstractmethod
    def variation(self) -> np.ndarray:
        """(2, models) the sum of each arm's residual variances."""

    @abstractmethod
    def shortfall(self) -> np.ndarray:
        """(2, models) the share of the residuals' variance that is left after fitting each arm's baseline."""


class Slope(NamedTuple):
    residuals: np.ndarray  # (patients, markers); they add up to zero over both arms together
    information: np.ndarray  # (2, markers)
    without: WorkingModel  # of the patients who have each marker, before it was given a slope


def common_slope(model: WorkingModel, x: np.ndarray, present: np.ndarray) -> Slope:
    """Fit each centred marker one slope for both arms, on top of the `model`. `x` is 0 where missing."""
    arms = model.arms
    found = Slope(np.empty(x.shape), np.empty((2, x.shape[1])), model if present.all() else model.among(present))

    def derivatives(slope: np.ndarray, markers: np.ndarray | slice) -> tuple[np.ndarray, np.ndarray]:
        own = x[:, markers]
        fitted = found.without
        if slope.any():
            fitted = model.among(present[:, markers] if present.shape[1] > 1 else present, own * slope)
        residuals, information = fitted.scores(own)
        score, total = residuals.sum(axis=0), np.maximum(information.sum(axis=0), 1e-9)
        leverage = fitted.weights * own * own
        leverage *= arms.spread(score / total * information / np.maximum(arms.totals(leverage), 1e-12))
        found.residuals[:, markers], found.information[:, markers] = residuals - leverage, information
        return score, total

    longest = LONGEST_STEP / np.maximum(np.abs(x).max(axis=0), 1e-9)
    maximise_each(derivatives, x.shape[1], longest_step=longest, close_enough=CLOSE_ENOUGH, iterations=NEWTON_STEPS)
    return found


class InterceptModel(WorkingModel):
    """For outcomes whose baseline is one number in each arm."""

    present: np.ndarray

    def scores(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        centred = self._centred(x)
        return self.residuals * centred, self.arms.totals(self.weights * centred * centred)

    def information(self, design: np.ndarray) -> np.ndarray:
        centred = self._centred(design)
        return centred.T @ (self.weights * centred)

    def shortfall(self) -> np.ndarray:
        totals = np.maximum(self.arms.totals(self.weights), 1e-12)
        return np.maximum(1 - self.arms.totals(self.weights**2) / totals**2, 0.5)

    def _centred(self, x: np.ndarray) -> np.ndarray:
        totals = np.maximum(self.arms.totals(self.weights), 1e-12)
        return x - self.arms.spread(self.arms.totals(self.weights * x) / totals)
