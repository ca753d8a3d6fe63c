"""Mean-field ascent on a few features at a time, for many starting points at once. It ranks the search's moves."""

from dataclasses import dataclass

import numpy as np
from scipy.special import betaln

from ctibp.features.ibp.kernels.state import Priors

SLAB = Priors().slab
TINY = 1e-6


@dataclass(frozen=True)
class Candidates:
    membership: np.ndarray  # (starts, features, patients)
    loadings: np.ndarray  # (starts, features, columns), 0 where a loading is unlikely
    evidence: np.ndarray  # (starts,) lower bound on the log Bayes factor against no features


def ascend(y: np.ndarray, least_noise: np.ndarray, pool: int, membership: np.ndarray, steps: int) -> Candidates:
    """Fit the features to y (columns, patients), whose noise starts at 1 and is refitted down to `least_noise`.

    `pool` is the number of columns that y's were picked from. A start may leave out a feature: an all-zero row.
    """
    fit = _MeanField(y, least_noise, pool, membership)
    for _ in range(steps):
        fit.update_memberships()
        fit.update_loadings()
    return Candidates(fit.membership, fit.loadings * (fit.included > 0.5), fit.evidence())


def logistic(x: np.ndarray) -> np.ndarray:
    return 0.5 + 0.5 * np.tanh(0.5 * x)  # numpy vectorises tanh; scipy's expit is several times slower


def _entropy(p: np.ndarray) -> np.ndarray:
    p = np.clip(p, TINY, 1 - TINY)
    return -(p * np.log(p) + (1 - p) * np.log(1 - p)).sum(axis=-1, dtype=float)


class _MeanField:
    def __init__(self, y: np.ndarray, least_noise: np.ndarray, pool: int, membership: np.ndarray) -> None:
        self.y = y - y.mean(axis=1, keepdims=True)
        self.squares = np.einsum("dn,dn->d", self.y, self.y)
        self.least_noise, self.pool, self.patients = least_noise, pool, y.shape[1]
        self.membership = membership.astype(np.float32)
        self.active = membership.max(axis=2) > 0
        self.features = np.arange(membership.shape[1])
        self.variance = np.ones((len(membership), len(y)), dtype=np.float32)
        self._summarise()
        ridge = np.eye(len(self.features), dtype=np.float32) / SLAB
        self.loadings = np.linalg.inv(self.gram + ridge) @ self.cross
        self.included = np.full(self.loadings.shape, pool**-0.5, dtype=np.float32)
        self.second_moment = np.zeros_like(self.loadings)
        self.update_loadings()

    def _summarise(self) -> None:
        q = self.membership
        self.size = q.sum(axis=2)
        self.gram = q @ q.mT
        self.gram[:, self.features, self.features] = self.size
        self.gram -= self.size[:, :, None] * self.size[:, None, :] / self.patients
        self.own = self.gram[:, self.features, self.features][:, :, None]
        self.cross = (q.reshape(-1, self.patients) @ self.y.T).reshape(*q.shape[:2], -1)

    def update_loadings(self) -> None:
        precision = self.own + 1 / SLAB
        rate = (1 + self.included.sum(axis=2, keepdims=True)) / (1 + self.pool**0.5 + self.pool)
        prior = np.log(rate / (1 - rate)) - np.log(SLAB * precision) / 2
        for k in self.features:
            others = (self.gram[:, k, None] @ self.loadings)[:, 0] - self.own[:, k] * self.loadings[:, k]
            mean = (self.cross[:, k] - others) / precision[:, k]
            square = mean * mean
            included = logistic(prior[:, k] + square * (precision[:, k] / 2) / self.variance)
            self.included[:, k], self.loadings[:, k] = included, included * mean
            self.second_moment[:, k] = included * (square + self.variance / precision[:, k])
        fitted = self.gram @ self.loadings - self.own * self.loadings
        explained = self.loadings * (2 * self.cross - fitted) - precision * self.second_moment
        self.residual = self.squares - explained.sum(axis=1)
        self.variance = np.maximum(self.residual / self.patients, self.least_noise)

    def update_memberships(self) -> None:
        q, weighted = self.membership, self.loadings / self.variance[:, None]
        field = (weighted.reshape(-1, len(self.y)) @ self.y).reshape(q.shape)
        coupling = weighted @ self.loadings.mT
        coupling[:, self.features, self.features] = 0
        share = np.clip(self.size / self.patients, TINY, 1 - TINY)
        strength = (self.second_moment / self.variance[:, None]).sum(axis=2)
        offset = np.log(share / (1 - share)) - strength * (0.5 - share) + (coupling @ share[:, :, None])[:, :, 0]
        for k in self.features:
            log_odds = field[:, k] + offset[:, k, None]
            if len(self.features) > 1:
                log_odds -= (coupling[:, k, None] @ q)[:, 0]
            q[:, k] = logistic(log_odds) * self.active[:, k, None]
        self._summarise()

    def evidence(self) -> np.ndarray:
        n, sparsity = self.patients, self.pool**0.5
        null_variance = np.maximum(self.squares / n, self.least_noise)
        misfit = self.residual / self.variance - self.squares / null_variance
        likelihood = -(n * np.log(self.variance / null_variance) + misfit).sum(axis=1, dtype=float) / 2
        loaded = self.included.sum(axis=2, dtype=float)
        loadings = loaded * (1 - np.log(SLAB * self.own[:, :, 0] + 1)) / 2 + _entropy(self.included)
        loadings += betaln(1 + loaded, sparsity + self.pool - loaded) - betaln(1, sparsity)
        size = np.clip(self.size.astype(float), 1, n)
        members = _entropy(self.membership) + betaln(size, n - size + 1)
        return likelihood + ((loadings + members) * self.active).sum(axis=1)
