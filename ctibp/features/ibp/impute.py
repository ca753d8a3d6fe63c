"""Fills in missing cells from the model's predictive distribution, given the patient's other cells."""

import numpy as np

from ctibp.data.types import Measurements
from ctibp.features.ibp.likelihood import NODES, WEIGHTS
from ctibp.features.ibp.links import NO_LEVEL, to_values
from ctibp.features.ibp.posterior import Posterior
from ctibp.features.ibp.problem import choice_runs
from ctibp.features.ibp.solve import fitted_variances
from ctibp.work import chunks


def fill_in(posteriors: list[Posterior], cells: Measurements, treated: np.ndarray, draws: int, seed: int) -> np.ndarray:
    """(max(draws, 1), patients, columns). Baseline cells are never predicted from later ones."""
    rng, filled = np.random.default_rng(seed), np.repeat(cells.values[None], max(draws, 1), axis=0)
    types = np.array([column.type for column in cells.columns], dtype=str)
    for posterior in posteriors:
        missing = ~posterior.observed & (treated | ~posterior.parameters.treated_only[:, None])
        for table in filled:
            latent, deviation = _drawn(posterior, rng) if draws else _predictive(posterior)
            _fill_values(table, posterior, missing, latent, deviation, types)
            _fill_levels(table, posterior, missing, latent)
    return filled


def _predictive(posterior: Posterior) -> tuple[np.ndarray, np.ndarray]:
    """(columns, patients) mean and standard deviation of y."""
    parameters = posterior.parameters
    doubt = fitted_variances(parameters.loadings[posterior.first :], posterior.scores.covariance)
    return parameters.loadings.T @ posterior.design, np.sqrt(parameters.variance[:, None] + doubt)


def _drawn(posterior: Posterior, rng: np.random.Generator) -> tuple[np.ndarray, None]:
    """A draw of y. A patient's cells share one draw of the scores, so that they correlate as the columns do."""
    parameters, design, (mean, covariance) = posterior.parameters, posterior.design.copy(), posterior.scores
    root = np.linalg.cholesky(covariance + 1e-8 * np.eye(mean.shape[1]))
    design[posterior.first :] += (root @ rng.standard_normal((*mean.shape, 1)))[:, :, 0].T
    noise = np.sqrt(parameters.variance[:, None]) * rng.standard_normal(posterior.shift.shape, dtype=np.float32)
    return parameters.loadings.T @ design + noise, None


def _fill_values(
    table: np.ndarray,
    posterior: Posterior,
    missing: np.ndarray,
    latent: np.ndarray,
    deviation: np.ndarray | None,
    types: np.ndarray,
) -> None:
    """With a deviation, a number is its predictive mean and a level its median."""
    links = posterior.parameters.links
    gaps = np.flatnonzero(missing.any(axis=1) & (links.level == NO_LEVEL))
    for rows in (gaps[chunk] for chunk in chunks(len(gaps), len(table))):
        # Only the missing cells are decoded: each column's come first in `patients`.
        patients = np.argsort(~missing[rows], axis=1, kind="stable")[:, : missing[rows].sum(axis=1).max()]
        cells, kind, part = (rows[:, None], patients), types[links.source[rows], None], links[rows]
        centre, wanted = latent[cells], missing[cells]
        values = to_values(part, centre)
        if deviation is not None:
            mean = sum(w * to_values(part, centre + deviation[cells] * x) for x, w in zip(NODES, WEIGHTS, strict=True))
            values = np.where(np.isin(kind, ("ordinal", "categorical")), values, mean)
        values = np.where(np.isin(kind, ("real", "positive")), values, np.rint(values))
        table[patients[wanted], part.source[np.nonzero(wanted)[0]]] = values[wanted]


def _fill_levels(table: np.ndarray, posterior: Posterior, missing: np.ndarray, latent: np.ndarray) -> None:
    links = posterior.parameters.links
    for first, last in choice_runs(links):
        largest = latent[first:last, missing[first]].argmax(axis=0)
        table[missing[first], links.source[first]] = links.level[first + largest]
