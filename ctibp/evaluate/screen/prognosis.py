"""Each patient's risk from baseline markers. Testing on top of it takes noise out of every comparison."""

from typing import NamedTuple

import numpy as np

from ctibp.features.markers import Markers
from ctibp.outcomes.working import Arms
from ctibp.stats.newton import maximise

MOST_TERMS = 30
CASES_PER_TERM = 8
RIDGE = 1.0  # the prior precision of a standardised marker's slope
MISSING_GAP, MISSING_GAP_Z = 0.05, 2.5  # between the arms' shares of missing cells


class Prognosis(NamedTuple):
    design: np.ndarray  # (patients, terms) in the arms' order
    slopes: np.ndarray  # (terms,)
    trend: np.ndarray  # (markers,) z of each marker's slope in the pooled arms, given the model's other terms

    @property
    def linear(self) -> np.ndarray:
        return self.design @ self.slopes

    def with_modifier(self, arms: Arms, x: np.ndarray) -> "Prognosis":
        """The model with a slope for this marker in each arm."""
        design = np.column_stack([self.design, x * arms.treated, x * ~arms.treated])
        return Prognosis(design, _refit(arms, design, np.append(self.slopes, [0, 0]))[0], self.trend)


def fit_prognosis(arms: Arms, markers: Markers, prior: np.ndarray, strata: np.ndarray) -> Prognosis:
    """A regression with a baseline for each arm, built one term at a time.

    A marker enters when its likelihood ratio outweighs its `prior` share. Large strata may enter too.
    """
    indicators = _largest_strata(strata)
    usable = prior * _missing_alike(markers.present, arms)
    with np.errstate(divide="ignore"):
        hurdle = -2 * np.log(np.r_[usable, np.full(indicators.shape[1], 1 / MOST_TERMS)])
    most = min(MOST_TERMS, arms.cases(np.ones((len(strata), 1))).sum() // CASES_PER_TERM)
    design, slopes, errors = np.empty((len(strata), 0)), np.empty(0), np.empty(0)
    chosen: list[int] = []
    residuals = np.empty(len(strata))
    while True:
        model = arms.model(design @ slopes)
        residuals[arms.order] = model.residuals[:, 0]
        z = np.r_[residuals @ markers.values, residuals @ indicators] / np.sqrt(max(model.variation().sum(), 1))
        gain = z * z - hurdle
        gain[chosen], z[chosen] = 0, slopes / errors
        if not (gain > 0).any() or len(chosen) >= most:
            return Prognosis(design, slopes, z[: len(prior)])
        chosen.append(best := int(np.argmax(gain)))
        term = markers.values[:, best] if best < len(prior) else indicators[:, best - len(prior)]
        design = np.column_stack([design, term[arms.order]])
        slopes, errors = _refit(arms, design, np.append(slopes, 0))


def _refit(arms: Arms, design: np.ndarray, start: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The slopes and their standard errors."""

    def derivatives(slopes: np.ndarray, _: object) -> tuple[np.ndarray, np.ndarray]:
        model = arms.model(design @ slopes[0])
        information = model.information(design) + RIDGE * np.eye(len(start))
        return model.residuals.T @ design - RIDGE * slopes, information[None]

    found = maximise(derivatives, start[None], longest_step=3 / max(np.abs(design).max(), 1), close_enough=1.0)
    return found.coefficients[0], np.sqrt(np.diag(found.covariance[0]))


def _missing_alike(present: np.ndarray, arms: Arms) -> np.ndarray:
    """A marker known in one arm more than the other would explain more there, and fake an interaction."""
    treated = np.empty(len(present), dtype=bool)
    treated[arms.order] = arms.treated
    if treated.all() or present.all():
        return np.ones(present.shape[1], dtype=bool)
    gap, share = present[treated].mean(axis=0) - present[~treated].mean(axis=0), present.mean(axis=0)
    error = np.sqrt(share * (1 - share) * (1 / treated.sum() + 1 / (~treated).sum()))
    return np.abs(gap) <= np.minimum(MISSING_GAP, MISSING_GAP_Z * error)


def _largest_strata(strata: np.ndarray) -> np.ndarray:
    sizes = np.bincount(strata)
    largest = np.argsort(-sizes, kind="stable")[:MOST_TERMS]
    largest = largest[(sizes[largest] > 0) & (sizes[largest] < len(strata))]
    share = sizes[largest] / len(strata)
    return ((strata[:, None] == largest) - share) / np.sqrt(share * (1 - share))
