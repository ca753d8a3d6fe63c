"""Mean-field ascent on one continuum, from many starting points at once. It ranks the search's candidates."""

import numpy as np

from ctibp.features.ibp.kernels.state import CONTINUUM_SPREAD, Priors

TYPICAL_SLAB = Priors().slab * CONTINUUM_SPREAD**2  # for scores of unit variance
LEAST_NOISE = 0.02


def logistic(x: np.ndarray) -> np.ndarray:
    return 0.5 + 0.5 * np.tanh(0.5 * x)  # numpy vectorises tanh; scipy's expit is several times slower


class MeanField:
    """Each array has a row for each start. `y` is (columns, patients), with standardised rows."""

    def __init__(self, y: np.ndarray, scores: np.ndarray, learns_background: bool, steps: int) -> None:
        self.y, self.learns_background = y, learns_background
        self.score = scores.astype(np.float32)
        each = np.ones((len(scores), 1), dtype=np.float32)
        self.doubt = 0 * each  # a score's posterior variance
        self.rate, self.slab, self.background = each * (1 + len(y)) ** -0.5, each * TYPICAL_SLAB, 0 * each
        self.noise = np.ones((len(scores), len(y)), dtype=np.float32)
        self._update_loadings()
        for _ in range(steps):
            self._update_scores()
            self._update_loadings()

    def _update_loadings(self) -> None:
        columns, patients = self.y.shape
        cross = self.score @ self.y.T
        signal = cross**2 / self.noise
        marker_variance, other_variance = (v / (1 + patients * v) for v in (self.slab, self.background))
        marker = np.log(self.rate) + (marker_variance * signal - np.log1p(patients * self.slab)) / 2
        other = np.log1p(-self.rate) + (other_variance * signal - np.log1p(patients * self.background)) / 2
        self._weights, self.marks = (marker, other, self.noise), logistic(marker - other)
        self.loadings = cross * (other_variance + self.marks * (marker_variance - other_variance))
        marker_square = self.marks * marker_variance * (1 + marker_variance * signal)
        other_square = (1 - self.marks) * other_variance * (1 + other_variance * signal)
        self.square = marker_square + other_square  # a loading's, over the noise
        self.noise = np.maximum(1 - 2 * self.loadings * cross / patients + self.square * self.noise, LEAST_NOISE)

        markers = self.marks.sum(axis=1, keepdims=True)
        self.rate = (0.5 + markers) / (1 + columns**0.5 + columns)
        self.slab = (4 * TYPICAL_SLAB + marker_square.sum(axis=1, keepdims=True)) / (4 + markers)
        if self.learns_background:
            excess = ((1 - self.marks) * (signal / patients - 1)).sum(axis=1, keepdims=True) / (columns - markers + 1)
            self.background = np.clip(excess / patients, 0, self.slab / 2)

    def _update_scores(self) -> None:
        """Rescaled to unit variance, which the ascent would otherwise approach only slowly."""
        doubt = 1 / (1 + self.square.sum(axis=1, keepdims=True))
        score = (self.loadings / self.noise) @ self.y * doubt
        variance = (score**2).mean(axis=1, keepdims=True) + doubt
        self.score, self.doubt = score / np.sqrt(variance), doubt / variance

    def evidence(self) -> np.ndarray:
        """(starts,) about a lower bound on the log Bayes factor against no feature."""
        (marker, other, noise), (columns, patients) = self._weights, self.y.shape
        by_column = np.logaddexp(marker, other) - patients / 2 * (np.log(noise) + 1 / noise - 1)
        return by_column.sum(axis=1, dtype=float) + patients / 2 * np.log(self.doubt[:, 0]) - np.log(columns) / 2
