"""A common scale for measurements, which skew and outliers cannot sway."""

import numpy as np
from scipy.special import ndtri


def normal_scores(values: np.ndarray) -> np.ndarray:
    """The normal quantile of each cell's mid-rank in its column (patients, columns); NaN stays NaN."""
    missing = np.isnan(values.T)
    filled = np.ascontiguousarray(np.where(missing, np.inf, values.T))
    order = np.argsort(filled, axis=1)
    in_order = np.take_along_axis(filled, order, axis=1)
    place = np.arange(len(values))
    starts = np.ones(filled.shape, dtype=bool)
    starts[:, 1:] = in_order[:, 1:] != in_order[:, :-1]
    first = np.maximum.accumulate(np.where(starts, place, 0), axis=1)
    ends = np.roll(starts, -1, axis=1)
    last = np.minimum.accumulate(np.where(ends, place, len(values))[:, ::-1], axis=1)[:, ::-1]
    observed = np.maximum(len(values) - missing.sum(axis=1, keepdims=True), 1)
    scores = np.empty(filled.shape)
    np.put_along_axis(scores, order, ndtri((first + last + 1) / (2 * observed)), axis=1)
    scores[missing] = np.nan
    return scores.T


def bin_starts(ordered: np.ndarray, bins: int) -> np.ndarray:
    """Where each bin but the first begins in sorted values. Bins are of about one size, and part no equal values."""
    rises = np.flatnonzero(np.diff(ordered) > 0) + 1
    if len(rises) < bins:
        return rises
    wanted = np.searchsorted(rises, np.arange(1, bins) * len(ordered) / bins)
    return np.unique(rises[np.minimum(wanted, len(rises) - 1)])
