"""The posterior of three patients and two columns, state by state, beside the sampler's frequencies.

A state lists the features: each is a continuum, or a group with its members. Alpha, the shares, loadings, intercepts
and noise integrate out in closed form, which makes the published model's posterior exact. The graded model's scores
and sparsity are averaged over draws from their priors, far more closely than the sampler is measured.
"""

import itertools
from collections import Counter
from dataclasses import replace
from functools import cache
from math import factorial, prod

import numpy as np
from scipy.special import gamma

from ctibp.features.ibp.chain import Chain, initial_state
from ctibp.features.ibp.kernels.state import Priors
from ctibp.features.ibp.problem import lay_out
from ctibp.features.ibp.published import published_problem
from tests.features.ibp.tables import table

Y = np.array([[2.5, 2.0, -1.0], [-2.0, 0.2, 1.5]])
PRIORS = Priors(continuum=0.3, slab=3.0, intercept=0.5, doubters=0.3, alpha_shape=2.0, alpha_rate=2.0)
ROOM, BATCHES, BACKGROUND, HARMONIC = 3, 40, 0.3, 1 + 1 / 2 + 1 / 3
CONTINUUM, *GROUPS = itertools.product((0, 1), repeat=3)


def _feature_prior(members, graded):
    """The buffet's intensity for a feature of this kind, over alpha."""
    if members == CONTINUUM:
        return PRIORS.continuum * HARMONIC
    return (1 - graded * PRIORS.continuum) * factorial(sum(members) - 1) * factorial(3 - sum(members)) / 6


def _draw_feature(rng, members, count):
    """(count, patients) scores and (count, columns) prior variances of the loadings."""
    share = rng.beta(max(sum(members), 1), 4 - sum(members), (count, 1))
    spread = 0.5 if members == CONTINUUM else rng.random((count, 1)) * np.sqrt((np.pi / 2 - 1) * share * (1 - share))
    marks = rng.random((count, 2)) < rng.beta(1, np.sqrt(2), (count, 1))
    slab = PRIORS.slab * np.exp(PRIORS.slab_deviation * rng.standard_normal((count, 1)))
    return members + spread * rng.standard_normal((count, 3)), slab * np.where(marks, 1, BACKGROUND**2)


def _evidence(features):
    """Each column is a multivariate t given the scores."""
    shape, scale = PRIORS.noise_shape + 1.5 * PRIORS.doubters, PRIORS.noise_scale + 1.5 * PRIORS.doubters
    density = 1
    for d, y in enumerate(Y):
        parts = (variance[:, d, None, None] * x[:, :, None] * x[:, None] for x, variance in features)
        covariance = np.eye(3) + PRIORS.intercept + sum(parts)
        squares = np.linalg.solve(covariance, y) @ y
        density *= np.linalg.det(covariance) ** -0.5 * (scale + squares / 2) ** -(shape + 1.5)
    return np.mean(density)


@cache
def posterior(graded, prior_draws):
    """Of the states with up to three features, or two in the graded model."""
    rng, weights = np.random.default_rng(0), {}
    for count in range(ROOM + 1 - graded):
        for state in itertools.combinations_with_replacement([CONTINUUM] * graded + GROUPS, count):
            prior = gamma(PRIORS.alpha_shape + count) / (PRIORS.alpha_rate + HARMONIC) ** count
            prior *= prod(_feature_prior(members, graded) for members in state)
            prior /= prod(factorial(copies) for copies in Counter(state).values())
            binary = [(np.array([members]), np.full((1, 2), PRIORS.slab)) for members in state]
            drawn = [_draw_feature(rng, members, prior_draws) for members in state] if graded else binary
            weights[state] = prior * _evidence(drawn)
    return {state: weight / sum(weights.values()) for state, weight in weights.items()}


def _chain(seed, priors, graded):
    stage = lay_out(table(np.arange(12).reshape(6, 2)), np.ones((1, 6)), None).of_patients(np.arange(6) < 3, 1)
    stage.start[:, :3], stage.problem.blocks.background[:] = Y, BACKGROUND
    problem = (stage.problem if graded else published_problem(stage.problem))._replace(
        priors=priors._replace(graded=graded)
    )
    return Chain(problem, initial_state(replace(stage, problem=problem), ROOM, np.random.default_rng(seed)))


def compare(draws, seed, graded=True, priors=PRIORS):
    """The total variation distance, and the largest error of a common state's frequency in standard errors."""
    chain, exact = _chain(seed, priors, graded), posterior(graded, draws)
    index, counts = {state: i for i, state in enumerate(exact)}, np.zeros((BATCHES, len(exact)))
    for draw in range(draws):
        chain.run(8)
        state = tuple(sorted(map(tuple, chain.state.shapes.members[chain.features, :3].astype(int).tolist())))
        if state in index:
            counts[draw * BATCHES // draws, index[state]] += 1
    frequency, expected = counts / counts.sum(axis=1, keepdims=True), np.array(list(exact.values()))
    error, common = frequency.mean(axis=0) - expected, expected * draws > 100
    standard_error = frequency[:, common].std(axis=0, ddof=1) / BATCHES**0.5
    return np.abs(error).sum() / 2, np.abs(error[common] / standard_error).max()
