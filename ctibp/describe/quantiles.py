"""Quantiles of many columns with gaps. np.nanquantile loops over the columns, which takes seconds for 48,000."""

from collections.abc import Sequence

import numpy as np


def nan_quantiles(values: np.ndarray, shares: Sequence[float], *, observed: bool = False) -> np.ndarray:
    """(shares, columns) of (patients, columns) values: interpolated as in R and numpy, or the nearest `observed`."""
    if not len(values):
        return np.full((len(shares), values.shape[1]), np.nan)
    ordered = np.sort(np.ascontiguousarray(values.T), axis=1).T
    places = np.outer(shares, np.maximum((~np.isnan(values)).sum(axis=0) - 1, 0))
    if observed:
        places = np.rint(places)
    low, high = (np.take_along_axis(ordered, each.astype(int), axis=0) for each in (np.floor(places), np.ceil(places)))
    return low + (high - low) * (places % 1)
