"""The prognostic test of each marker, among the patients who have it."""

import numpy as np
from scipy.special import ndtr

from ctibp.evaluate.screen.statistics import FEWEST_CASES, ROUNDING, in_chunks
from ctibp.evaluate.screen.tails import coin_tail, deviate
from ctibp.features.markers import Markers
from ctibp.outcomes.outcome import Outcome
from ctibp.outcomes.working import WorkingModel
from ctibp.stats.estimates import divide

SYMMETRIC = 0.05  # skewness


def prognostic_z(markers: Markers, outcome: Outcome) -> np.ndarray:
    """(markers,) normal deviates of the p-values; NaN if there is no test."""
    arms, z = outcome.working_models()[0], np.full(len(markers.owner), np.nan)
    null = arms.model(np.zeros(len(arms.order)))
    for some, x, present in in_chunks(arms, markers.values, markers.present, markers.testable):
        z[some] = _within_arms(null, x, present, markers.two_valued[some])
    return z


def _within_arms(null: WorkingModel, x: np.ndarray, present: np.ndarray, two_valued: np.ndarray) -> np.ndarray:
    """The score within arms, against the marker's values permuted within each arm."""
    arms, residuals = null.arms, (null if present.all() else null.among(present)).residuals
    patients = arms.totals(present)
    x = (x - arms.spread(arms.totals(x) / np.maximum(patients, 1))) * present
    squares = x * x
    variance = arms.totals(squares) / np.maximum(patients - 1, 1)
    terms = residuals * arms.spread(np.sqrt(variance))
    z = divide((residuals * x).sum(axis=0), np.sqrt((terms * terms).sum(axis=0)) - ROUNDING)
    # The marker stands in as a coin of the same skewness, which is exact if it has two values.
    skewness = divide((squares * x).mean(axis=0), squares.mean(axis=0) ** 1.5, 0.0)
    skewness *= np.sqrt(present.mean(axis=0))
    chance = 0.5 - skewness / (2 * np.sqrt(skewness**2 + 4))
    tail, uneven = ndtr(-np.abs(z)), two_valued | (np.abs(skewness) > SYMMETRIC)
    coin = coin_tail(terms[:, uneven], chance[uneven], z[uneven])
    tail[uneven] = np.maximum(coin, tail[uneven] * ~two_valued[uneven])
    return np.where(arms.cases(present).sum(axis=0) >= FEWEST_CASES, deviate(tail, z), np.nan)
