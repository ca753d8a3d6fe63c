"""Whether a feature of the treated is the drug's doing, or only correlation that controls have too."""

import numpy as np

from ctibp.features.ibp.chain import Average
from ctibp.features.ibp.problem import Stage
from ctibp.features.ibp.reported import MARKED

CLEAR_DIFFERENCE = 2.0  # standard errors


def is_specific(average: Average, stage: Stage) -> np.ndarray:
    """(features,) whether each is of the treated, and its columns correlate clearly more in them than in controls.

    A feature of both arms would do if the arms were alike. A large drug effect gives them unlike scales.
    """
    treated, patients = stage.problem.eligible[1], stage.problem.patients
    marks = average.variance_shares() > MARKED
    columns = np.flatnonzero(marks.any(axis=0))
    weights = (average.loadings * marks)[:, columns]
    means, errors = [], []
    for arm in (slice(treated), slice(treated, patients)):
        y = _standardised_residuals(stage.start[columns, arm], stage.observed[columns, arm], stage.covariates[:, arm])
        pair_products = (weights @ y) ** 2 - weights**2 @ y**2
        means.append(pair_products.mean(axis=1))
        errors.append(pair_products.var(axis=1) / y.shape[1])
    return (average.layer == 1) & (means[0] - means[1] > CLEAR_DIFFERENCE * np.sqrt(errors[0] + errors[1]))


def _standardised_residuals(y: np.ndarray, observed: np.ndarray, covariates: np.ndarray) -> np.ndarray:
    """Zero for a missing cell, and for a column that does not vary in the arm."""
    cells = np.ma.array(y.astype(float), mask=~observed)
    y = (cells - cells.mean(axis=1)[:, None]).filled(0)
    y -= np.linalg.lstsq(covariates.T.astype(float), y.T)[0].T @ covariates
    return y / np.maximum(y.std(axis=1, keepdims=True), 1e-3)
