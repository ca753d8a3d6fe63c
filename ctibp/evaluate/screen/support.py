"""How often a marker would be flagged as predictive in trials of resampled patients."""

import numpy as np
from scipy.special import ndtri

from ctibp.evaluate.screen.predictive import Predictive
from ctibp.work import chunks

RESAMPLES = 500
BATCH_CELLS = 1 << 22


def bootstrap_support(tests: Predictive, treated: np.ndarray, level: float, seed: int) -> np.ndarray:
    """(owners,) share of resamples in which the leading contrast passes the threshold that this trial set for it.

    Patients carry their residuals along, so the features and the risk model are not fitted again.
    """
    found, tested = tests.guarded.found, tests.verdicts.leading >= 0
    leading = tests.verdicts.leading[tested]
    falling, rising = tests.singles.thresholds(float(np.quantile(tests.reference.largest, 1 - level)))
    least = -ndtri(level / 2)
    below, above, z = np.minimum(falling, -least)[leading], np.maximum(rising, least)[leading], tests.z[leading]
    rng, passes = np.random.default_rng([seed, *b"support"]), np.zeros(len(leading))
    for batch in chunks(RESAMPLES, len(treated), BATCH_CELLS):
        extra = (_extra_copies(len(treated), batch, rng) * (treated - found.chance[:, 0])).astype(np.float32)
        for chunk in chunks(len(leading), len(extra)):
            resampled = z[chunk] + extra @ found.terms[:, leading[chunk]]
            passes[chunk] += ((resampled <= below[chunk]) | (resampled >= above[chunk])).sum(axis=0)
    support = np.full(len(tested), np.nan)
    support[tested] = passes / RESAMPLES
    return support


def _extra_copies(patients: int, resamples: slice, rng: np.random.Generator) -> np.ndarray:
    drawn = (rng.integers(patients, size=patients) for _ in range(resamples.start, resamples.stop))
    return np.array([np.bincount(each, minlength=patients) - 1 for each in drawn])
