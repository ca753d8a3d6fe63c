"""Whether a feature of the treated is the drug's doing, or only correlation that controls have too."""

import numpy as np

from ctibp.features.ibp.average import Average
from ctibp.features.ibp.problem import Stage
from ctibp.features.ibp.reported import MARKED

CLEAR_DIFFERENCE = 2.0  # standard errors
PLAIN_DIFFERENCE, MOST_IN_CONTROLS = 3.0, 0.5  # stricter, as every feature of both arms gets this chance
BORROWED = 5  # patients' worth of the treated's variance, since a few controls can agree by chance
QUIET = 0.75  # share of controls


def is_specific(average: Average, stage: Stage) -> np.ndarray:
    """(features,) whether each is of the treated, and its columns go together clearly more in them than in controls."""
    treated, control, error = _coherence(average, stage)
    return (average.layer == 1) & (treated - control > CLEAR_DIFFERENCE * error)


def belongs_to_the_treated(average: Average, stage: Stage) -> np.ndarray:
    """(features,) whether each is of both arms only because a few controls show it too.

    A real trial always has some controls with the side effects, or whose tumours shrink. A feature of both arms then
    fits best, with the arm's own loadings taking up how much commoner it is under the drug.
    """
    treated, control, error = _coherence(average, stage)
    return (
        (average.layer == 0) & (treated - control > PLAIN_DIFFERENCE * error) & (control < MOST_IN_CONTROLS * treated)
    )


def _coherence(average: Average, stage: Stage) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The weighted covariance among each feature's columns: in the treated, in controls, and the difference's error.

    A large drug effect gives the arms unlike scales, so each has its own. The exception is what controls seldom have:
    on their own scale, two with both side effects would outweigh forty of the treated.
    """
    treated, patients = stage.problem.eligible[1], stage.problem.patients
    marks = average.variance_shares() > MARKED
    columns = np.flatnonzero(marks.any(axis=0))
    weights = (average.loadings * marks)[:, columns]
    arms = slice(treated), slice(treated, patients)
    seen: np.ma.MaskedArray = np.ma.array(stage.start[columns, :patients], float, mask=~stage.observed[columns])
    cells = [seen[:, arm] for arm in arms]
    residuals = [_residuals(own, stage.covariates[:, arm]) for own, arm in zip(cells, arms, strict=True)]
    scales = np.maximum([y.std(axis=1) for y in residuals], 1e-3)
    scales[1] = np.where(_is_quiet(cells[1]), scales.max(axis=0), scales[1])
    means, variances = [], []
    for y in (own / scale[:, None] for own, scale in zip(residuals, scales, strict=True)):
        pair_products = (weights @ y) ** 2 - weights**2 @ y**2
        means.append(pair_products.mean(axis=1))
        variances.append(pair_products.var(axis=1))
    controls = patients - treated
    of_controls = (controls * variances[1] + BORROWED * np.maximum(*variances)) / (controls + BORROWED)
    return means[0], means[1], np.sqrt(variances[0] / treated + of_controls / controls)


def _residuals(cells: np.ma.MaskedArray, covariates: np.ndarray) -> np.ndarray:
    """Zero for a missing cell, and for a column that does not vary in the arm."""
    y = (cells - cells.mean(axis=1)[:, None]).filled(0)
    return y - np.linalg.lstsq(covariates.T.astype(float), y.T)[0].T @ covariates


def _is_quiet(cells: np.ma.MaskedArray) -> np.ndarray:
    """(columns,) whether most patients share one value, as with a side effect among controls."""
    usual = cells == np.ma.median(cells, axis=1)[:, None]
    return np.ma.filled(usual.mean(axis=1) >= QUIET, False)
