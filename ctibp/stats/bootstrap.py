"""Intervals from resampled patients."""

import numpy as np

RESAMPLES = 1000
LARGEST_RESAMPLED = 1000  # beyond it, the jackknife's formula gives the bootstrap's interval at no cost


def resample_counts(patients: int, rng: np.random.Generator) -> np.ndarray | None:
    """(resamples, patients) how often each is drawn; None if they are too many to need it."""
    if patients > LARGEST_RESAMPLED:
        return None
    drawn = rng.integers(patients, size=(RESAMPLES, patients)) + patients * np.arange(RESAMPLES)[:, None]
    return np.bincount(drawn.ravel(), minlength=drawn.size).reshape(drawn.shape).astype(float)


def percentiles(values: np.ndarray, tail: float = 0.025) -> np.ndarray:
    """The lower and upper one, along the last axis. NaN, for a median that is not reached, sorts last."""
    beyond = max(round(tail * values.shape[-1]), 1)
    return np.sort(values)[..., [beyond - 1, -beyond]]
