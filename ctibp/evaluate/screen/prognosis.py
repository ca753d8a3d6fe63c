"""Each patient's risk from baseline markers. Testing on top of it takes noise out of every comparison."""

from typing import NamedTuple

import numpy as np

from ctibp.evaluate.screen.markers import Markers
from ctibp.outcomes.survival.residuals import Arms, model_hazards

MOST_TERMS = 30
EVENTS_PER_TERM = 8
RIDGE = 1.0  # the prior precision of a standardised marker's log hazard ratio
MISSING_GAP, MISSING_GAP_Z = 0.05, 2.5  # between the arms' shares of missing cells


class Prognosis(NamedTuple):
    design: np.ndarray  # (patients, terms) in the arms' order
    slopes: np.ndarray  # (terms,)
    trend: np.ndarray  # (markers,) z of each marker's slope in the pooled arms, given the model's other terms

    @property
    def log_risk(self) -> np.ndarray:
        return self.design @ self.slopes

    def with_modifier(self, arms: Arms, x: np.ndarray) -> "Prognosis":
        """The model with a slope for this marker in each arm."""
        design = np.column_stack([self.design, x * arms.treated, x * ~arms.treated])
        return Prognosis(design, _refit(arms, design, np.append(self.slopes, [0, 0]))[0], self.trend)


def fit_prognosis(arms: Arms, markers: Markers, prior: np.ndarray, strata: np.ndarray) -> Prognosis:
    """A Cox model with a baseline for each arm, built one term at a time.

    A marker enters when its likelihood ratio outweighs its `prior` share. Large strata may enter too.
    """
    indicators = _largest_strata(strata)
    usable = prior * _missing_alike(markers.present, arms)
    with np.errstate(divide="ignore"):
        hurdle = -2 * np.log(np.r_[usable, np.full(indicators.shape[1], 1 / MOST_TERMS)])
    design, slopes, errors = np.empty((len(strata), 0)), np.empty(0), np.empty(0)
    chosen: list[int] = []
    martingale = np.empty(len(strata))
    while True:
        martingale[arms.order] = model_hazards(arms, design @ slopes).martingale[:, 0]
        z = np.r_[martingale @ markers.values, martingale @ indicators] / np.sqrt(max(len(arms.events), 1))
        gain = z * z - hurdle
        gain[chosen], z[chosen] = 0, slopes / errors
        if not (gain > 0).any() or len(chosen) >= min(MOST_TERMS, len(arms.events) // EVENTS_PER_TERM):
            return Prognosis(design, slopes, z[: len(prior)])
        chosen.append(best := int(np.argmax(gain)))
        term = markers.values[:, best] if best < len(prior) else indicators[:, best - len(prior)]
        design = np.column_stack([design, term[arms.order]])
        slopes, errors = _refit(arms, design, np.append(slopes, 0))


def _refit(arms: Arms, design: np.ndarray, slopes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The slopes and their standard errors, by Newton's method."""
    for _ in range(10):
        hazards = model_hazards(arms, design @ slopes)
        means = hazards.means(design)
        score = hazards.martingale[:, 0] @ design - RIDGE * slopes
        information = design.T @ (hazards.expected * design) - means.T @ means + RIDGE * np.eye(len(slopes))
        step = np.linalg.solve(information, score)
        slopes = slopes + step / max(1.0, np.abs(design @ step).max() / 3)
        if step @ score < 1:
            break
    return slopes, np.sqrt(np.diag(np.linalg.inv(information)))


def _missing_alike(present: np.ndarray, arms: Arms) -> np.ndarray:
    """A marker known in one arm more than the other would explain more there, and fake an interaction."""
    treated = np.empty(len(present), dtype=bool)
    treated[arms.order] = arms.treated
    gap, share = present[treated].mean(axis=0) - present[~treated].mean(axis=0), present.mean(axis=0)
    error = np.sqrt(share * (1 - share) * (1 / treated.sum() + 1 / (~treated).sum()))
    return np.abs(gap) <= np.minimum(MISSING_GAP, MISSING_GAP_Z * error)


def _largest_strata(strata: np.ndarray) -> np.ndarray:
    sizes = np.bincount(strata)
    largest = np.argsort(-sizes, kind="stable")[:MOST_TERMS]
    largest = largest[(sizes[largest] > 0) & (sizes[largest] < len(strata))]
    share = sizes[largest] / len(strata)
    return ((strata[:, None] == largest) - share) / np.sqrt(share * (1 - share))
