"""Plain regression scores, which any fit can give any patient and which no shape has pulled toward itself."""

from dataclasses import replace

import numpy as np

from ctibp.features.ibp.average import Average
from ctibp.features.ibp.problem import Stage


def projected(fit: Average, stage: Stage) -> Average:
    """The fit with the scores of the stage's patients, from their cells' typical values less the covariates' part."""
    y, covariates, weights = stage.start[:, : stage.problem.patients], stage.covariates, fit.loadings / fit.variance
    residuals = -(y @ np.linalg.pinv(covariates)) @ covariates
    residuals += y
    residuals *= stage.observed
    scores = np.linalg.solve(np.eye(len(weights)) + weights @ fit.loadings.T, weights @ residuals)
    return replace(fit, score=scores * (np.arange(y.shape[1]) < stage.problem.eligible[fit.layer, None]))
