"""What a panel or a rule may learn from: some patients' markers, and their memberships."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from ctibp.features.markers import Markers
from ctibp.stats.estimates import divide

POOL = 1000  # markers searched, of those that go most with the feature


@dataclass(frozen=True)
class Training:
    markers: Markers  # of every patient
    rows: np.ndarray  # the patients to learn from
    membership: np.ndarray  # (rows,)
    pool: np.ndarray  # markers, the most correlated with the membership first
    gram: np.ndarray  # (pool, pool) correlations of the scores, with a missing value at the mean
    correlation: np.ndarray  # (pool,) with the membership


def prepare(markers: Markers, rows: np.ndarray, membership: np.ndarray, most: int = POOL) -> Training:
    """Only the memberships of `rows` are passed in, so no choice can see a held-out patient's."""
    centred = membership - membership.mean()
    covariance = np.empty(len(markers.column))
    for chunk in markers.chunks():
        covariance[chunk] = centred @ markers.values[rows, chunk]
    pool = np.argsort(-np.abs(covariance), kind="stable")[:most]
    scores = markers.values[np.ix_(rows, pool)]
    scores -= scores.mean(axis=0)
    length = np.linalg.norm(scores, axis=0)
    pool, scores = pool[length > 1e-6], scores[:, length > 1e-6] / length[length > 1e-6]
    correlation = divide(centred @ scores, np.linalg.norm(centred), 0.0)
    order = np.argsort(-np.abs(correlation), kind="stable")
    scores = scores[:, order]
    return Training(markers, rows, membership, pool[order], scores.T @ scores, correlation[order])


def fit_logistic(
    design: np.ndarray, members: np.ndarray, patients: np.ndarray | float, ridge: float, steps: int = 12
) -> np.ndarray:
    """Coefficients of many small models at once, from (..., groups, terms) with the constant first."""
    penalty = np.diag([1e-6, *[ridge] * (design.shape[-1] - 1)])
    across = np.swapaxes(design, -1, -2)
    coefficients = np.zeros((*design.shape[:-2], design.shape[-1], 1))
    for _ in range(steps):
        chance = expit(design @ coefficients)[..., 0]
        gradient = across @ (members - patients * chance)[..., None] - penalty @ coefficients
        curvature = across @ ((patients * chance * (1 - chance))[..., None] * design) + penalty
        coefficients += np.linalg.solve(curvature, gradient)
    return coefficients[..., 0]
