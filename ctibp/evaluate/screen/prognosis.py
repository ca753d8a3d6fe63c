"""Each patient's risk from baseline markers. Testing on top of it takes noise out of every comparison."""

from typing import NamedTuple

import numpy as np

from ctibp.evaluate.screen.contrasts import Contrasts
from ctibp.outcomes.working import Arms, WorkingModel
from ctibp.stats.newton import maximise

MOST_TERMS = 30
CASES_PER_TERM = 8
RIDGE = 1.0  # the prior precision of a standardised marker's slope
MISSING_GAP, MISSING_GAP_Z = 0.05, 2.5  # between the arms' shares of missing cells


class Prognosis(NamedTuple):
    linear: np.ndarray  # (patients,) the risk score
    model: WorkingModel  # with that linear predictor
    trend: np.ndarray  # (contrasts,) z of each one's slope in the pooled arms: alone or adjusted, whichever is larger
    left_over: np.ndarray  # (contrasts,) z of the slope that the risk score leaves unexplained


def fit_prognosis(arms: Arms, contrasts: Contrasts, strata: np.ndarray) -> Prognosis:
    """A regression with a baseline for each arm, by forward selection.

    A contrast enters when its likelihood ratio outweighs its prior share. Large strata may enter too.
    """
    prior, indicators = contrasts.shares(contrasts.testable), _largest_strata(strata)
    usable = prior * _missing_alike(contrasts.present, arms)
    with np.errstate(divide="ignore"):
        hurdle = -2 * np.log(np.r_[usable, np.full(indicators.shape[1], 1 / MOST_TERMS)])
    most = min(MOST_TERMS, arms.cases(np.ones((len(strata), 1))).sum() // CASES_PER_TERM)

    def score_tests(model: WorkingModel) -> np.ndarray:
        residuals = np.empty(len(strata))
        residuals[arms.order] = model.residuals[:, 0] / np.sqrt(max(model.variation().sum(), 1))
        return np.r_[residuals @ contrasts.values, residuals @ indicators]

    design, slopes, errors = np.empty((len(strata), 0)), np.empty(0), np.empty(0)
    chosen: list[int] = []
    alone = z = score_tests(model := arms.model(design @ slopes))
    while len(chosen) < most and (z * z > hurdle).any():
        chosen.append(best := int(np.argmax(z * z - hurdle)))
        term = contrasts.values[:, best] if best < len(prior) else indicators[:, best - len(prior)]
        design, hurdle[best] = np.column_stack([design, term[arms.order]]), np.inf
        slopes, errors = refit(arms, design, np.append(slopes, 0), model)
        z = score_tests(model := arms.model(design @ slopes))
    adjusted = z.copy()
    adjusted[chosen] = slopes / errors
    trend = np.where(np.abs(adjusted) > np.abs(alone), adjusted, alone)
    return Prognosis((design @ slopes)[np.argsort(arms.order)], model, trend[: len(prior)], z[: len(prior)])


def refit(
    arms: Arms, design: np.ndarray, start: np.ndarray, at_start: WorkingModel | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """The slopes and their standard errors."""

    def derivatives(slopes: np.ndarray, _: object) -> tuple[np.ndarray, np.ndarray]:
        model = at_start if at_start and (slopes == start).all() else arms.model(design @ slopes[0])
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
