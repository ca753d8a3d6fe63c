"""How well a fit predicts each column from the others."""

import numpy as np

from ctibp.features.ibp.links import runs
from ctibp.features.ibp.posterior import Posterior
from ctibp.work import chunks


def held_out_fit(posterior: Posterior) -> tuple[np.ndarray, np.ndarray]:
    """Measured columns, and the share of each one's latent variance that the other columns predict.

    Errors are inflated by the loadings' leverage, as in the PRESS statistic: the loadings have seen the column.
    """
    parameters = posterior.parameters
    error, total = np.empty((2, len(parameters.variance)))
    for rows in chunks(*posterior.shift.shape):
        shift, precision, mean = posterior.shift[rows], posterior.precision[rows], posterior.held_out_means(rows)
        observed = np.maximum((precision > 0).sum(axis=1), 2)
        level = shift.sum(axis=1, keepdims=True) / (precision.sum(axis=1, keepdims=True) + 1e-9)
        leverage = np.minimum((parameters.loadings[1:, rows] != 0).sum(axis=0) / observed, 0.5)
        # A discrete cell's y is not seen; its squared deviation is the expected one, under a unit normal.
        baseline = ((shift - precision * level) ** 2 / np.maximum(precision, 1e-4)).sum(axis=1)
        gain = ((mean - level) * (2 * shift - precision * (mean + level))).sum(axis=1)
        total[rows], error[rows] = baseline, (baseline - gain) / (1 - leverage) ** 2
    starts = runs(parameters.links.source)
    return parameters.links.source[starts], 1 - np.add.reduceat(error, starts) / (np.add.reduceat(total, starts) + 1e-9)
