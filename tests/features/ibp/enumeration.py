"""The exact posterior of three patients and two columns, beside the sampler's frequencies.

With room for three features there are 120 membership matrices. Alpha, the rates, the loadings and the intercepts
integrate out in closed form, and each noise variance by quadrature.
"""

import itertools
from collections import Counter
from math import factorial, prod

import numpy as np
from scipy.special import beta, gamma
from scipy.stats import invgamma

from ctibp.features.ibp.chain import Chain, initial_state
from ctibp.features.ibp.kernels.state import Priors, State
from ctibp.features.ibp.problem import lay_out
from tests.features.ibp.tables import table

Y = np.array([[2.5, 2.0, -1.0], [-2.0, 0.2, 1.5]])
PRIORS = Priors(slab=3.0, intercept=0.5, alpha_shape=2.0, alpha_rate=2.0)
MOST_FEATURES, FLOOR, BATCHES = 3, 0.25, 40
PATTERNS = list(itertools.product((0, 1), repeat=3))[1:]


def _evidence(y, features):
    design = np.array(features).reshape(-1, 3)
    covariance = np.eye(3) + PRIORS.intercept + PRIORS.slab * design.T @ design
    variance = np.geomspace(FLOOR, 1e3, 500)
    density = np.exp(-(y @ np.linalg.solve(covariance, y)) / variance / 2) / np.sqrt(
        np.linalg.det(covariance) * variance**3
    )
    return np.trapezoid(density * invgamma.pdf(variance, PRIORS.noise_shape, scale=PRIORS.noise_scale), variance)


def exact_posterior():
    weights, sparsity = {}, np.sqrt(2)
    for count in range(MOST_FEATURES + 1):
        for features in itertools.combinations_with_replacement(PATTERNS, count):
            prior = gamma(PRIORS.alpha_shape + count) / (PRIORS.alpha_rate + 1 + 1 / 2 + 1 / 3) ** count
            prior *= prod(factorial(sum(z) - 1) * factorial(3 - sum(z)) / 6 for z in features)
            prior /= prod(factorial(copies) for copies in Counter(features).values())
            masks = list(itertools.product((0, 1), repeat=count))
            evidence = [{mask: _evidence(y, list(itertools.compress(features, mask))) for mask in masks} for y in Y]
            weights[features] = prior * sum(
                evidence[0][first]
                * evidence[1][second]
                * prod(
                    beta(1 + a + b, sparsity + 2 - a - b) / beta(1, sparsity)
                    for a, b in zip(first, second, strict=True)
                )
                for first, second in itertools.product(masks, repeat=2)
            )
    return {features: weight / sum(weights.values()) for features, weight in weights.items()}


def compare(draws, seed, priors=PRIORS):
    """The total variation distance, and the largest error of a common state's frequency in standard errors."""
    stage = lay_out(table(Y.T), np.ones((1, 3)), None)
    stage.start[:, :3] = Y
    state = initial_state(stage, MOST_FEATURES, np.random.default_rng(seed))
    by_slot = ("design", "layer", "loadings", "rate")
    state = State(**{k: v[: 1 + MOST_FEATURES] if k in by_slot else v for k, v in state._asdict().items()})
    chain, exact = Chain(stage.problem._replace(priors=priors), state), exact_posterior()
    index = {features: i for i, features in enumerate(exact)}
    frequency = np.zeros((BATCHES, len(exact)))
    for draw in range(draws):
        chain.run(8)
        features = tuple(sorted(map(tuple, state.design[chain.features, :3].astype(int).tolist())))
        frequency[draw * BATCHES // draws, index[features]] += BATCHES / draws
    expected = np.array(list(exact.values()))
    error, common = frequency.mean(axis=0) - expected, expected * draws > 100
    return np.abs(error).sum() / 2, np.abs(
        error[common] / frequency[:, common].std(axis=0, ddof=1)
    ).max() * BATCHES**0.5
