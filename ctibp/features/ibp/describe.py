"""What a fit says of itself: how well it predicts each column, and whether a feature is a group or a cut."""

import numpy as np

from ctibp.features.ibp.links import runs
from ctibp.features.ibp.posterior import Posterior
from ctibp.features.ibp.variational import logistic
from ctibp.features.types import Shape
from ctibp.work import chunks

MIXTURE_STEPS = 60
LEADING_COLUMNS = 50


def held_out_fit(posterior: Posterior) -> tuple[np.ndarray, np.ndarray]:
    """Measured columns, and the share of each one's latent variance that the other columns predict.

    Errors are inflated by the loadings' leverage, as in the PRESS statistic: the loadings have seen the column.
    """
    parameters, mean = posterior.parameters, posterior.held_out_means()
    error, total = np.empty((2, len(mean)))
    for rows in chunks(*mean.shape):
        shift, precision = posterior.shift[rows], posterior.precision[rows]
        observed = np.maximum((precision > 0).sum(axis=1), 2)
        level = shift.sum(axis=1, keepdims=True) / (precision.sum(axis=1, keepdims=True) + 1e-9)
        leverage = np.minimum((parameters.loadings[1:, rows] != 0).sum(axis=0) / observed, 0.5)
        # A discrete cell's y is not seen; its squared deviation is the expected one, under a unit normal.
        baseline = ((shift - precision * level) ** 2 / np.maximum(precision, 1e-4)).sum(axis=1)
        gain = ((mean[rows] - level) * (2 * shift - precision * (mean[rows] + level))).sum(axis=1)
        total[rows], error[rows] = baseline, (baseline - gain) / (1 - leverage) ** 2
    starts = runs(parameters.links.source)
    return parameters.links.source[starts], 1 - np.add.reduceat(error, starts) / (np.add.reduceat(total, starts) + 1e-9)


def shape_of(posterior: Posterior, row: int) -> Shape:
    """One Gaussian against two of equal spread, by BIC, on the first principal component of the leading columns.

    Discrete columns count with their uncertainty as noise, or their own steps would pass for groups.
    """
    parameters, patients = posterior.parameters, posterior.possible[row]
    strength = parameters.loadings[row] ** 2 / parameters.variance
    columns = np.argsort(-strength, kind="stable")[:LEADING_COLUMNS]
    columns = columns[strength[columns] > strength.max() / 10]
    cells = np.ix_(columns, patients)
    shift, precision = posterior.shift[cells].astype(float), posterior.precision[cells].astype(float)
    # Most of these columns must have been measured; the covariates' part, the arm's above all, is not the feature's.
    kept = (precision > 0).mean(axis=0) > 0.5
    first, noise = parameters.covariates, parameters.variance[columns, None]
    mean = parameters.loadings[:, columns].T @ posterior.design[:, patients]
    offset = parameters.loadings[:first, columns].T @ posterior.design[:first, patients]
    centre = offset + (mean - offset).mean(axis=1, keepdims=True)
    y = (shift - precision * centre) * noise
    y += np.sqrt(noise * np.clip(1 - precision * noise, 0, 1)) * np.random.default_rng(0).standard_normal(y.shape)
    if kept.sum() < 10:
        return "cut continuum"
    y = y[:, kept] - y[:, kept].mean(axis=1, keepdims=True)
    axis = np.linalg.eigh(y @ y.T)[1][:, -1]
    gain = _two_gaussians_gain(axis @ y, posterior.design[row, patients][kept].astype(float))
    return "distinct group" if gain > np.log(kept.sum()) else "cut continuum"


def _two_gaussians_gain(score: np.ndarray, q: np.ndarray) -> float:
    """The log-likelihood that a mixture gains over one Gaussian, by EM from the memberships q."""
    score = (score - score.mean()) / (score.std() + 1e-12)
    for _ in range(MIXTURE_STEPS):
        share = np.clip(q.mean(), 1e-6, 1 - 1e-6)
        inside, outside = q @ score / (share * len(q)), (1 - q) @ score / ((1 - share) * len(q))
        variance = max(1 - share * inside**2 - (1 - share) * outside**2, 1e-6)
        log_inside = np.log(share) - (score - inside) ** 2 / (2 * variance)
        log_outside = np.log(1 - share) - (score - outside) ** 2 / (2 * variance)
        q = logistic(log_inside - log_outside)
    return float(np.logaddexp(log_inside, log_outside).sum() + len(q) * (1 - np.log(variance)) / 2)
