"""A common scale for measurements, which skew and outliers cannot sway."""

import numpy as np
import pandas as pd
from scipy.special import ndtri


def mid_ranks(values: np.ndarray) -> np.ndarray:
    """From a half, within each column. NaN stays NaN."""
    return (pd.Series if values.ndim == 1 else pd.DataFrame)(values).rank().to_numpy() - 0.5


def normal_scores(values: np.ndarray) -> np.ndarray:
    """The normal quantile of each cell's mid-rank in its column (patients, columns); NaN stays NaN."""
    return ndtri(mid_ranks(values) / np.maximum(np.count_nonzero(~np.isnan(values), axis=0), 1))


def bin_starts(ordered: np.ndarray, bins: int) -> np.ndarray:
    """Where each bin but the first begins in sorted values. Bins are of about one size, and part no equal values."""
    rises = np.flatnonzero(np.diff(ordered) > 0) + 1
    if len(rises) < bins:
        return rises
    wanted = np.searchsorted(rises, np.arange(1, bins) * len(ordered) / bins)
    return np.unique(rises[np.minimum(wanted, len(rises) - 1)])
