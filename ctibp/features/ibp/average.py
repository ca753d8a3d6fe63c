"""What a chain leaves of its sweeps. Saved models use it, so it loads no compiler."""

from dataclasses import dataclass, replace

import numpy as np

BY_FEATURE = ("score", "loadings", "strength", "grouped", "share", "gap", "spread")  # in Totals and Average


@dataclass(frozen=True)
class Average:
    """Posterior means over some sweeps, with each feature's scores scaled to unit variance."""

    layer: np.ndarray  # (features,)
    score: np.ndarray  # (features, patients) centred; 0 outside the layer
    loadings: np.ndarray  # (features, columns)
    strength: np.ndarray  # (features,)
    grouped: np.ndarray  # (features,) the chance that it is a group; the next three count a continuum as 0
    share: np.ndarray  # (features,)
    gap: np.ndarray  # (features,)
    spread: np.ndarray  # (features,)
    covariate_loadings: np.ndarray  # (covariates, columns)
    variance: np.ndarray  # (columns,)
    sums: np.ndarray  # (layers, columns) of y over each layer's patients

    def select(self, features: np.ndarray) -> "Average":
        return replace(self, **{name: getattr(self, name)[features] for name in ("layer", *BY_FEATURE)})

    def flipped(self, features: np.ndarray) -> "Average":
        """Swap members and others where `features` is true. The sums of y, which stand for the intercept, hold."""
        sign = np.where(features, np.float32(-1), np.float32(1))[:, None]
        share = np.where(features, self.grouped - self.share, self.share)
        return replace(self, score=sign * self.score, loadings=sign * self.loadings, share=share)

    def variance_shares(self) -> np.ndarray:
        """(features, columns) of each column's latent variance."""
        explained = self.loadings**2
        return explained / (self.variance + explained.sum(axis=0))
