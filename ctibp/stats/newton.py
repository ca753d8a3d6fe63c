"""Newton's method on many concave likelihoods at once."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ctibp.stats.estimates import Estimate

ENDLESS = 15.0  # a standardised coefficient that gets this far is on its way to infinity
UNINFORMED = 1e-10

# From the (models, terms) coefficients of the chosen models to their scores and (models, terms, terms) information.
Derivatives = Callable[[np.ndarray, np.ndarray | slice], tuple[np.ndarray, np.ndarray]]


class Maximum(NamedTuple):
    coefficients: np.ndarray  # (models, terms); the last that were tried if there is no maximum
    covariance: np.ndarray  # (models, terms, terms); NaN if there is no maximum

    def term(self, index: int = 0) -> Estimate:
        error = np.sqrt(self.covariance[:, index, index])
        return Estimate(np.where(np.isnan(error), np.nan, self.coefficients[:, index]), error)


def maximise(
    derivatives: Derivatives,
    start: np.ndarray,
    *,
    longest_step: np.ndarray | float = 2.0,
    close_enough: float = 1e-6,
    iterations: int = 40,
) -> Maximum:
    """A model is done when its next step is under `close_enough` standard errors.

    Steps get shorter each time that one overshoots, which ends any cycle as bisection would.
    """
    size, terms = start.shape
    found = Maximum(start.astype(float), np.full((size, terms, terms), np.nan))
    models, reach, step = np.arange(size), np.full(size, longest_step, dtype=float), np.zeros(start.shape)
    for _ in range(iterations):
        score, information = derivatives(found.coefficients[models], slice(None) if len(models) == size else models)
        covariance = _inverse(information)
        reach = np.where((score * step).sum(axis=1) < 0, reach / 2, reach)
        step = np.nan_to_num(np.einsum("mij,mj->mi", covariance, score))
        done = (score * step).sum(axis=1) <= close_enough**2
        step /= np.maximum(np.abs(step).max(axis=1) / reach, 1)[:, None]
        found.coefficients[models] += step
        found.covariance[models[done]] = covariance[done]
        going = ~done & (np.abs(found.coefficients[models]).max(axis=1) < ENDLESS)
        models, reach, step = models[going], reach[going], step[going]
        if not len(models):
            break
    return found


def maximise_each(
    derivatives: Callable[[np.ndarray, np.ndarray | slice], tuple[np.ndarray, np.ndarray]], size: int, **limits: object
) -> Estimate:
    """The same for models of one term each, which start from zero."""

    def as_matrices(coefficients: np.ndarray, models: np.ndarray | slice) -> tuple[np.ndarray, np.ndarray]:
        score, information = derivatives(coefficients[:, 0], models)
        return score[:, None], information[:, None, None]

    return maximise(as_matrices, np.zeros((size, 1)), **limits).term()  # type: ignore[arg-type]


def _inverse(information: np.ndarray) -> np.ndarray:
    """NaN for a model in which the data say nothing of some direction."""
    if information.shape[1] == 1:
        return 1 / np.where(information > UNINFORMED, information, np.nan)
    values, vectors = np.linalg.eigh(np.nan_to_num(information))
    values = np.where(values[:, :1] > 1e4 * UNINFORMED, values, np.nan)
    return np.einsum("mik,mk,mjk->mij", vectors, 1 / values, vectors)
