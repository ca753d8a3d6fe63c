"""Patients' scores and memberships, given a log-likelihood that is quadratic in the scores."""

from typing import NamedTuple

import numpy as np

from ctibp.features.ibp.parameters import Parameters
from ctibp.features.ibp.variational import logistic
from ctibp.work import chunks

ENUMERATED = 8  # groups whose patterns are summed over exactly; further sets of them see each other's means
PASSES = 8


class Quadratic(NamedTuple):
    """Each patient's log-likelihood of the scores x is field.x - x.coupling.x / 2."""

    field: np.ndarray  # (patients, features)
    coupling: np.ndarray  # (patients, features, features)


class Moments(NamedTuple):
    mean: np.ndarray  # (patients, features) of the scores
    covariance: np.ndarray  # (patients, features, features)


def quadratic(
    parameters: Parameters,
    covariates: np.ndarray,
    shift: np.ndarray,
    precision: np.ndarray,
    columns: slice | np.ndarray = slice(None),
) -> Quadratic:
    """From these columns' parabolas."""
    first, precision = parameters.covariates, precision[columns]
    loadings, offset = parameters.loadings[first:, columns], parameters.loadings[:first, columns].T @ covariates
    field = (loadings @ (shift[columns] - precision * offset)).T
    coupling = np.empty((len(field), len(loadings), len(loadings)), dtype=np.float32)
    for k, row in enumerate(loadings):
        coupling[:, k] = precision.T @ (loadings * row).T
    return Quadratic(field.astype(float), coupling.astype(float))


def relaxed(parameters: Parameters, possible: np.ndarray, likelihood: Quadratic) -> Moments:
    """As if every score were Gaussian. `possible` is (features, patients)."""
    first = parameters.covariates
    mean = (parameters.gap * parameters.share)[first:] * possible.T
    covariance = _covariance(np.sqrt(parameters.score_variance[first:]) * possible.T, likelihood.coupling)
    return Moments(_updated(mean, covariance, likelihood), covariance)


def exact(parameters: Parameters, possible: np.ndarray, likelihood: Quadratic) -> tuple[Moments, np.ndarray]:
    """The scores' moments and the groups' (patients, features) memberships; a continuum's are left 0.

    Given the memberships the scores are Gaussian, so the spread integrates out and the patterns can be summed over.
    """
    first, (field, coupling) = parameters.covariates, likelihood
    gap, groups = parameters.gap[first:], np.flatnonzero(parameters.gap[first:])
    within = _covariance(parameters.spread[first:] * possible.T, coupling)
    response = ((np.eye(len(gap)) - within @ coupling) * gap)[:, :, groups]  # of the mean scores to each membership
    prior = np.where(possible[groups].T, prior_log_odds(parameters.share[first:][groups]), -1e9)
    memberships = np.zeros(field.shape)
    q = memberships[:, groups] = _memberships(
        prior, (field[:, None] @ response)[:, 0], gap[groups, None] * (coupling[:, groups] @ response)
    )
    between = (response * (q * (1 - q))[:, None]) @ response.mT
    return Moments(_updated(gap * memberships, within, likelihood), within + between), memberships


def prior_log_odds(share: np.ndarray) -> np.ndarray:
    share = np.clip(share, 1e-6, 1 - 1e-6)
    return np.log(share / (1 - share))


def fitted_variances(loadings: np.ndarray, covariance: np.ndarray) -> np.ndarray:
    """(columns, patients): the variance that uncertain scores give the mean of y. `loadings` are the features'."""
    variances = np.zeros((loadings.shape[1], len(covariance)), dtype=np.float32)
    flat, loaded = covariance.reshape(len(covariance), -1).astype(np.float32), np.flatnonzero(loadings.any(axis=0))
    for part in chunks(len(loaded), flat.shape[1]):
        own = loadings[:, loaded[part]].T
        variances[loaded[part]] = (own[:, :, None] * own[:, None]).reshape(len(own), -1) @ flat.T
    return np.maximum(variances, 0, out=variances)


def _covariance(deviation: np.ndarray, coupling: np.ndarray) -> np.ndarray:
    """Of independent Gaussians with these (patients, features) deviations, which may be 0, after the likelihood."""
    scale = deviation[:, :, None] * deviation[:, None]
    return scale * np.linalg.inv(np.eye(deviation.shape[1]) + scale * coupling)


def _updated(mean: np.ndarray, covariance: np.ndarray, likelihood: Quadratic) -> np.ndarray:
    return mean + (covariance @ (likelihood.field[:, :, None] - likelihood.coupling @ mean[:, :, None]))[:, :, 0]


def _memberships(prior: np.ndarray, field: np.ndarray, coupling: np.ndarray) -> np.ndarray:
    """(patients, groups) means of z under the log posterior (prior + field).z - z.coupling.z / 2."""
    q, sets = np.empty(field.shape), _sets(np.abs(coupling).mean(axis=0))
    for rows in chunks(len(field), max(field.shape[1] ** 2, 2**ENUMERATED)):
        q[rows] = _sum_over_patterns(prior[rows], field[rows], coupling[rows], sets)
    return q


def _sum_over_patterns(
    prior: np.ndarray, field: np.ndarray, coupling: np.ndarray, sets: list[np.ndarray]
) -> np.ndarray:
    q = logistic(prior)
    if len(sets) > 1:  # start from the Gaussian relaxation, which has one optimum
        stiffness = 1 / np.maximum(q * (1 - q), 1e-9)
        system = coupling + stiffness[:, :, None] * np.eye(q.shape[1])
        q = np.clip(np.linalg.solve(system, (field + stiffness * q)[:, :, None])[:, :, 0], 0, 1)
    for _ in range(PASSES if len(sets) > 1 else 1):
        for own in sets:
            patterns = (np.arange(2 ** len(own))[:, None] >> np.arange(len(own)) & 1).astype(float)
            pairs = (patterns[:, :, None] * patterns[:, None, :]).reshape(len(patterns), -1)
            q[:, own] = 0
            linear = (prior + field)[:, own] - (coupling[:, own] @ q[:, :, None])[:, :, 0]
            weight = linear @ patterns.T - coupling[:, own][:, :, own].reshape(len(q), -1) @ pairs.T / 2
            weight = np.exp(np.maximum(weight - weight.max(axis=1, keepdims=True), -200))
            q[:, own] = weight @ patterns / weight.sum(axis=1, keepdims=True)
    return q


def _sets(coupling: np.ndarray) -> list[np.ndarray]:
    """Join the most tightly coupled groups first, as long as a set can still be enumerated."""
    label = np.arange(len(coupling))
    for flat in np.argsort(-coupling, axis=None, kind="stable"):
        i, j = divmod(flat, len(coupling))
        joined = (label == label[i]) | (label == label[j])
        if joined.sum() <= ENUMERATED:
            label[joined] = label[i]
    return [np.flatnonzero(label == each) for each in np.unique(label)]
