"""Fills in missing cells: the features' prediction, corrected by what the other columns' residuals add."""

import numpy as np

from ctibp.data.types import Measurements
from ctibp.features.ibp.likelihood import NODES, WEIGHTS
from ctibp.features.ibp.links import NO_LEVEL, Links, encode, to_values, typical_latent
from ctibp.features.ibp.posterior import Posterior
from ctibp.features.ibp.problem import choice_runs
from ctibp.work import chunks

MOST_REGRESSED = 300  # latent columns; the ordinary ones come first, and a wide block relies on its features
MOST_PATIENTS = 5000  # to learn a correction from
TO_MEDIAN, TO_LINEAR = 0.25, 0.6  # how far a number's guess leans to each; set by held-out error
PENALTIES = np.geomspace(1, 1e5, 16)


def fill_in(posteriors: list[Posterior], cells: Measurements, treated: np.ndarray, draws: int, seed: int) -> np.ndarray:
    """(max(draws, 1), patients, columns). Baseline cells are never predicted from later ones."""
    rng = np.random.default_rng(seed)
    filled = np.repeat(cells.values[None], max(draws, 1), axis=0)
    types = np.array([column.type for column in cells.columns], dtype=str)
    earlier = np.empty((0, len(treated)), dtype=np.float32)
    for posterior in posteriors:
        parameters, links = posterior.parameters, posterior.parameters.links
        missing = np.isnan(cells.values).T[links.source] & (treated | ~parameters.treated_only[:, None])
        mean, deviation, earlier = _predict(posterior, missing, cells, earlier)
        gaps = np.flatnonzero(missing.any(axis=1) & (links.level == NO_LEVEL))
        for rows in (gaps[chunk] for chunk in chunks(len(gaps), len(treated))):
            # Only the missing cells are decoded: each column's come first in `patients`.
            patients = np.argsort(~missing[rows], axis=1, kind="stable")[:, : missing[rows].sum(axis=1).max()]
            centre, spread, wanted = (array[rows[:, None], patients] for array in (mean, deviation, missing))
            kind, part = types[links.source[rows], None], links[rows]
            for table in filled:
                values = to_values(part, centre + (spread * rng.standard_normal(centre.shape) if draws else 0))
                if not draws:  # the median of levels; near the mean of a quantity
                    average = sum(w * to_values(part, centre + spread * x) for x, w in zip(NODES, WEIGHTS, strict=True))
                    values = np.where(
                        np.isin(kind, ("ordinal", "categorical")), values, average + TO_MEDIAN * (values - average)
                    )
                values = np.where(np.isin(kind, ("real", "positive")), values, np.rint(values))
                table[patients[wanted], links.source[rows][np.nonzero(wanted)[0]]] = values[wanted]
        for first, last in choice_runs(links):
            centre, spread = mean[first:last, missing[first]], deviation[first:last, missing[first]]
            for table in filled:
                latent = centre + (spread * rng.standard_normal(centre.shape) if draws else 0)
                table[missing[first], links.source[first]] = links.level[first + latent.argmax(axis=0)]
    if not draws:
        _blend(filled[0], cells)
    return filled


def _scores(links: Links, cells: Measurements, mean: np.ndarray) -> np.ndarray:
    """Each cell on the latent scale, and its prediction where it is missing."""
    low, high = encode(links, cells)
    return np.where(np.isnan(cells.values.T[links.source]), mean, typical_latent(low, high))


def _predict(
    posterior: Posterior, missing: np.ndarray, cells: Measurements, earlier: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each missing cell's latent mean and standard deviation, and predictors that a later stage may use too."""
    parameters, design, links = posterior.parameters, posterior.design, posterior.parameters.links
    # A correction is learned from patients who have the cell, so their memberships must not have seen it.
    mean = posterior.held_out_means()
    variance = parameters.variance[:, None] + parameters.loadings.T**2 @ (design * (1 - design))
    head = slice(MOST_REGRESSED)
    predictors = np.vstack([_scores(links[head], cells, mean[head]), earlier])
    source = np.concatenate([links.source[head], np.full(len(earlier), -1)])
    sample = slice(None, None, 1 + design.shape[1] // MOST_PATIENTS)
    for d in np.flatnonzero(missing[head].any(axis=1)):
        known = np.arange(design.shape[1])[sample][posterior.precision[d, sample] > 1e-4]
        weight = posterior.precision[d, known]
        x = np.vstack([predictors[source != source[d]], mean[d]])
        x -= x[:, known] @ weight[:, None] / max(weight.sum(), 1e-9)
        root, score = np.sqrt(weight), posterior.shift[d, known] - weight * mean[d, known]
        coefficients, gain = _ridge((x[:, known] * root).T, score / root)
        mean[d] += coefficients @ x
        if links.level[d] == NO_LEVEL:
            variance[d] *= 1 - gain
    return mean, np.sqrt(variance), predictors


def _blend(guesses: np.ndarray, cells: Measurements) -> None:
    """Average each number's guess with a regression in its own units, which sees what ranks hide in the tails."""
    table, missing = guesses[:, :MOST_REGRESSED], np.isnan(cells.values[:, :MOST_REGRESSED])
    columns, at_baseline = cells.columns[:MOST_REGRESSED], cells.at_baseline[:MOST_REGRESSED]
    ordered = np.array([column.type != "categorical" or len(column.levels) == 2 for column in columns])
    frame = np.ma.masked_invalid(table)
    x = ((frame - frame.mean(axis=0)) / frame.std(axis=0)).filled(0)
    for d in np.flatnonzero((missing & ~np.isnan(table)).any(axis=0)):
        if columns[d].levels:
            continue
        known = np.flatnonzero(~missing[:, d])
        known, others = known[:: 1 + len(known) // MOST_PATIENTS], ordered & (at_baseline | ~at_baseline[d])
        others[d] = False
        y, centred = table[known, d], x[:, others] - x[known][:, others].mean(axis=0)
        coefficients, _ = _ridge(centred[known], y - y.mean())
        linear = np.clip(y.mean() + centred[missing[:, d]] @ coefficients, y.min(), y.max())
        blended = table[missing[:, d], d] * (1 - TO_LINEAR) + linear * TO_LINEAR
        table[missing[:, d], d] = np.rint(blended) if columns[d].type == "count" else blended


def _ridge(x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, float]:
    """Coefficients at the penalty that generalised cross-validation picks, and the share of error that they remove."""
    if len(y) < 10 or not x.size:
        return np.zeros(x.shape[1]), 0.0
    if len(x) < x.shape[1]:  # the same axes, from the smaller matrix
        spectrum, axes = np.linalg.eigh((x @ x.T).astype(float))
        axes = x.T @ axes / np.sqrt(np.maximum(spectrum, 1e-6 * spectrum[-1] + 1e-12))
    else:
        spectrum, axes = np.linalg.eigh((x.T @ x).astype(float))
    spectrum, projected = np.maximum(spectrum, 0), axes.T @ (x.T @ y)
    inverse = 1 / (spectrum + PENALTIES[:, None])
    residual = y @ y - (projected**2 * inverse * (2 - spectrum * inverse)).sum(axis=1)
    # Each degree of freedom counts 1.4 times, against the criterion's habit of overfitting (Kim and Gu, 2004).
    error = np.maximum(residual, 0) / np.maximum(1 - 1.4 * (spectrum * inverse).sum(axis=1) / len(y), 1e-9) ** 2
    best = int(np.argmin(error))
    return axes @ (projected * inverse[best]), float(np.clip(1 - error[best] / (y @ y + 1e-9), 0, 0.99))
