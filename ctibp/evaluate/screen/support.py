"""How often a marker would be flagged as predictive in trials of resampled patients."""

import numpy as np
from scipy.special import ndtri

from ctibp.evaluate.screen.budget import SPENT
from ctibp.evaluate.screen.statistics import Statistics
from ctibp.features.markers import Markers
from ctibp.work import chunks

RESAMPLES = 500
BATCH_CELLS = 1 << 22


def bootstrap_support(
    markers: Markers, statistics: Statistics, shares: np.ndarray, flagged: np.ndarray, fdr: float, seed: int
) -> np.ndarray:
    """(markers,) share of resamples in which the statistic passes the threshold that this trial set for it.

    Patients carry their residuals along, so the features and the risk model are not fitted again.
    """
    features = len(markers.groups)
    is_feature = markers.owner < features
    flags = np.where(is_feature, flagged[:features].sum(), flagged[features:].sum())
    rank = flags + ~flagged[markers.owner]
    below, above = ndtri(np.minimum(SPENT * fdr * rank * shares, fdr / 2))
    rng, patients = np.random.default_rng([seed, *b"support"]), len(statistics.parts)
    passes = np.zeros(len(rank))
    for batch in chunks(RESAMPLES, patients, BATCH_CELLS):
        extra = np.array(
            [
                np.bincount(rng.integers(patients, size=patients), minlength=patients) - 1
                for _ in range(batch.start, batch.stop)
            ],
            dtype=np.float32,
        )
        for chunk in chunks(len(rank), len(extra), BATCH_CELLS):
            z = statistics.predictive[chunk] + extra @ statistics.parts[:, chunk]
            passes[chunk] += ((z <= below[chunk]) | (z >= -above[chunk])).sum(axis=0)
    return passes / RESAMPLES
