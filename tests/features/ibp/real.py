"""How features hold up on a real cohort: after a small change, and between halves beside rotated components."""

import numpy as np

from ctibp.features.ibp.align import correlations, match
from ctibp.features.ibp.average import Average
from ctibp.features.ibp.problem import lay_out
from ctibp.features.ibp.replicate import replicability
from ctibp.features.types import Options
from ctibp.work import SERIAL
from tests.features.ibp.tables import memberships, side_by_side, table


def perturbed(cells, rng):
    """Without 3% of the patients and with a column of noise; and the patients who are left."""
    kept = np.sort(rng.permutation(len(cells.values))[round(0.03 * len(cells.values)) :])
    return side_by_side(cells.of_patients(kept), table(rng.standard_normal((len(kept), 1)), prefix="noise")), kept


def come_back(fit, again, kept):
    """Each reported feature's correlation with its match among those reported again; 0 without one."""
    found = np.zeros(len(fit.features))
    if fit.features and again.features:
        filled = (
            np.where(np.isnan(x), np.nanmean(x, axis=1, keepdims=True), x) for x in map(memberships, (fit, again))
        )
        for index, _, value in match(next(filled)[:, kept], next(filled)):
            found[index] = abs(value)
    return found


def between_halves(cells, fit, seed):
    """The reported features' replicability in new splits, and that of as many varimax-rotated principal components."""
    stage, parameters = lay_out(cells, np.ones((1, len(cells.values))), None), fit.model.stages["global"]
    scores = fit.model.posteriors(cells, np.ones(len(cells.values), dtype=bool))["global"].design[1:]
    unused = dict.fromkeys(
        ("strength", "grouped", "share", "gap", "spread", "covariate_loadings", "sums"), scores[:, 0]
    )
    found = Average(parameters.layer[1:], scores, parameters.loadings[1:], variance=parameters.variance, **unused)
    reported = parameters.name[1:] != ""
    ours = replicability(stage, found, reported, Options(), np.random.SeedSequence(seed), SERIAL)[reported]
    y = stage.start[:, : len(cells.values)].T.astype(float)
    y, rng = (y - y.mean(axis=0)) / y.std(axis=0), np.random.default_rng(seed)
    return ours, np.mean([_components_agree(y, len(ours), rng) for _ in range(6)], axis=0)


def _components_agree(y, count, rng):
    order, whole = rng.permutation(len(y)), _varimax_weights(y, count) @ y.T
    halves = []
    for rows in (order[::2], order[1::2]):
        scores = _varimax_weights(y[rows], count) @ y.T
        halves.append(np.array([np.sign(value) * scores[j] for _, j, value in match(whole, scores)]))
    return correlations(*halves).diagonal()


def _varimax_weights(y, count):
    """(components, columns), by Kaiser's (1958) criterion."""
    _, values, axes = np.linalg.svd(y - y.mean(axis=0), full_matrices=False)
    loadings, rotation = axes[:count].T * values[:count], np.eye(count)
    for _ in range(200):
        turned = loadings @ rotation
        left, _, right = np.linalg.svd(loadings.T @ (turned**3 - turned * (turned**2).mean(axis=0)))
        rotation = left @ right
    return np.linalg.pinv(loadings @ rotation)
