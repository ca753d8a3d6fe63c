"""Sums over groups of rows, such as strata or tied times."""

from functools import cached_property

import numpy as np
from scipy import sparse


class Groups:
    def __init__(self, labels: np.ndarray) -> None:
        self._distinct, self.index = np.unique(labels, return_inverse=True)

    @cached_property
    def _members(self) -> sparse.csc_array:
        one_each = np.ones(len(self.index)), self.index, np.arange(len(self.index) + 1)
        return sparse.csc_array(one_each, (len(self._distinct), len(self.index)))

    def sums(self, values: np.ndarray) -> np.ndarray:
        """For each group."""
        if values.shape[1:] == (1,):  # many small fits need no more, and the matrix is slow to build
            return np.bincount(self.index, values[:, 0])[:, None]
        return self._members @ values

    def totals(self, values: np.ndarray) -> np.ndarray:
        """For each row, the sum over its group."""
        return self.sums(values).take(self.index, axis=0) if len(values) else values

    def centred(self, values: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """Less each group's weighted mean."""
        means = self.sums(weights * values) / np.maximum(self.sums(weights), 1e-300)
        return values - means.take(self.index, axis=0)


def pool_small(strata: np.ndarray, smallest: int) -> np.ndarray:
    """The strata with all the small ones as one, for methods in which each stratum costs a parameter."""
    return np.where(np.bincount(strata)[strata] < smallest, 0, strata + 1)
