"""A joint-distribution test of the sampler (Geweke, 2004).

Parameters and data come from the prior, by code that shares nothing with the kernels. Sweeps and fresh data then
alternate. If every update leaves the posterior invariant, each statistic has the same mean at the end as at the start.
Replicates are independent, so the standard errors are exact.
"""

import numba
import numpy as np

from ctibp.features.ibp.chain import Chain
from ctibp.features.ibp.kernels.cells import update_choices, update_intervals
from ctibp.features.ibp.kernels.memberships import update_memberships
from ctibp.features.ibp.kernels.state import COVARIATE, Priors, State
from ctibp.features.ibp.links import NO_LEVEL, Links
from ctibp.features.ibp.problem import build_problem

PATIENTS, TREATED, WIDTH, CAPACITY, COVARIATES = 6, 4, 16, 32, 3
KINDS = ("real", "censored", "ordinal", "binary", "level", "level", "level", "piled", "count")
BLOCK_SIZES = np.array([7, 2])
BLOCK = np.repeat([0, 1], BLOCK_SIZES)
THRESHOLDS = {"ordinal": [-1, 0.3, 1.5], "binary": [0.2], "count": [-0.5, 0, 0.01, 0.6, 1, 2]}
LEVELS = slice(4, 7)
FIXED_VARIANCE = np.isin(KINDS, ("binary", "level"))
PRIORS = Priors(slab=1.5, intercept=0.7, noise_shape=3.0, noise_scale=2.0, alpha_shape=2.0, alpha_rate=3.0)
FLOOR = 0.6
MISSING = np.zeros((len(KINDS), PATIENTS), dtype=bool)
MISSING[0, 1] = MISSING[2, 4] = MISSING[LEVELS, 2] = MISSING[7:, 0] = True  # the first patient lacks a whole block


def _links():
    knots = np.where(FIXED_VARIANCE[:, None], [0, 1, 1], [0, 1, 2])
    level = np.full(len(KINDS), NO_LEVEL)
    level[LEVELS] = range(3)
    return Links(np.array([0, 1, 2, 3, 4, 4, 4, 5, 6]), level, knots, np.zeros(knots.shape), np.zeros(knots.shape))


def _buffet(rng, alpha, customers):
    dishes = []
    for n in range(customers):
        for dish in dishes:
            dish[n] = rng.random() < dish.sum() / (n + 1)
        dishes += [np.eye(WIDTH)[n].copy() for _ in range(rng.poisson(alpha / (n + 1)))]
    return dishes


def _draw_parameters(rng, gaussian):
    alpha = rng.gamma(PRIORS.alpha_shape, 1 / PRIORS.alpha_rate, 2)
    layers = [_buffet(rng, alpha[0], PATIENTS), _buffet(rng, alpha[1], TREATED)]
    layer = np.full(CAPACITY, COVARIATE)
    design = np.zeros((CAPACITY, WIDTH), dtype=np.float32)
    design[0, :PATIENTS], design[1, :TREATED], design[2, :PATIENTS] = 1, 1, np.linspace(0, 1, PATIENTS)
    features = [(number, dish) for number, dishes in enumerate(layers) for dish in dishes][: CAPACITY - COVARIATES]
    slots = COVARIATES + len(features)
    for slot, index in enumerate(rng.permutation(len(features)), COVARIATES):
        layer[slot], design[slot] = features[index]
    rate = np.ones((CAPACITY, 2))
    if not gaussian:
        rate = rng.beta(1, np.sqrt(BLOCK_SIZES), (CAPACITY, 2))
        rate[COVARIATES:, 1] *= rng.random(CAPACITY - COVARIATES) < 0.5
    rate[0], rate[1] = 1, [1, 0]
    proposals = PRIORS.noise_scale / rng.gamma(PRIORS.noise_shape, size=(len(KINDS), 40))
    variance = np.where(FIXED_VARIANCE, 1, proposals[np.arange(len(KINDS)), (proposals > FLOOR).argmax(axis=1)])
    scale = np.sqrt(np.array([PRIORS.intercept] + [PRIORS.slab] * (CAPACITY - 1))[:, None] * variance)
    loadings = scale * rng.standard_normal(scale.shape) * (rng.random(scale.shape) < rate[:, BLOCK])
    return State(
        stream=rng.integers(2**64, size=1, dtype=np.uint64),
        slots=np.array([slots]),
        y=np.zeros((len(KINDS), WIDTH), dtype=np.float32),
        squares=np.zeros(len(KINDS), dtype=np.float32),
        design=design,
        layer=layer,
        loadings=loadings.astype(np.float32),
        rate=rate,
        variance=variance.astype(np.float32),
        alpha=alpha,
    )


def _mean(state):
    return state.loadings[: state.slots[0]].T @ state.design[: state.slots[0], :PATIENTS]


def _draw_cells(rng, state):
    """New y, and what each column type lets be seen of it."""
    y = state.y[:, :PATIENTS]
    y[:] = _mean(state) + np.sqrt(state.variance)[:, None] * rng.standard_normal(y.shape)
    state.squares[:] = (y * y).sum(axis=1)
    low, high = y.copy(), y.copy()
    for d, kind in enumerate(KINDS):
        if kind in THRESHOLDS:
            edges = np.array([-np.inf, *THRESHOLDS[kind], np.inf])
            level = np.searchsorted(edges, y[d])
            low[d], high[d] = edges[level - 1], edges[level]
        elif kind == "censored":
            low[d], high[d] = np.minimum(y[d], 0.5), np.where(y[d] > 0.5, np.inf, y[d])
        elif kind == "piled":
            low[d], high[d] = np.where(y[d] < 0, -np.inf, y[d]), np.maximum(y[d], 0)
    chosen = y[LEVELS] == y[LEVELS].max(axis=0)
    low[LEVELS], high[LEVELS] = np.where(chosen, 0, -np.inf), np.where(chosen, np.inf, 0)
    low[MISSING], high[MISSING] = -np.inf, np.inf
    return low, high


def _statistics(state):
    features = slice(COVARIATES, state.slots[0])
    z, layer, rate = state.design[features, :PATIENTS], state.layer[features], state.rate[features]
    standard = state.loadings[: state.slots[0]] / np.sqrt(state.variance)
    residual = (state.y[:, :PATIENTS] - _mean(state)) / np.sqrt(state.variance)[:, None]
    values = {"residual of a missing cell": (residual[MISSING] ** 2).mean(), "absent patient": z[:, 0].sum()}
    for number in (0, 1):
        own = layer == number
        values[f"alpha {number}"] = state.alpha[number]
        values[f"features {number}"] = own.sum()
        values[f"alpha by features {number}"] = state.alpha[number] * own.sum()
        values[f"members {number}"] = z[own].sum()
        values[f"singletons {number}"] = (z[own].sum(axis=1) == 1).sum()
        values[f"rates {number}"] = rate[own].sum()
        values[f"loadings {number}"] = (standard[features][own] != 0).sum()
        values[f"loadings squared {number}"] = (standard[features][own] ** 2).sum()
    values["closed blocks"] = (rate == 0).sum()
    values["shared members"] = ((z @ z.T) ** 2).sum() ** 0.5
    values["intercept by features"] = (standard[0] * (z.mean(axis=1) @ standard[features])).sum()
    for slot in range(COVARIATES):
        values[f"covariate {slot} squared"] = (standard[slot] ** 2).sum()
    for d, kind in enumerate(KINDS):
        values[f"log variance, {kind} {d}"] = np.log(state.variance[d])
        values[f"residual, {kind} {d}"] = residual[d].mean()
        values[f"residual squared, {kind} {d}"] = (residual[d] ** 2).mean()
        values[f"residual by mean, {kind} {d}"] = np.tanh(_mean(state)[d]) @ residual[d]
    return values


def whole_sweeps(chain):
    chain.run(25)


def memberships_alone(chain):
    """A whole sweep redraws the loadings, which hides most of a fault in the step that stretches them."""
    chain.scratch.order[:] = np.arange(CAPACITY)
    _repeat_memberships(chain.problem, chain.state, chain.scratch)


@numba.njit
def _repeat_memberships(problem, state, scratch):
    for _ in range(100):
        update_memberships(problem, state, scratch)
        update_intervals(problem, state, scratch.lines)
        update_choices(problem, state, scratch.lines)


def z_scores(replicates, seed, gaussian=False, priors=PRIORS, advance=whole_sweeps):
    """Each statistic's change in standard errors. `priors` are the ones that the sampler is told."""
    rng, links, changes = np.random.default_rng(seed), _links(), []
    for _ in range(replicates):
        state, before = _draw_parameters(rng, gaussian), None
        for _ in range(2):
            problem = build_problem(*_draw_cells(rng, state), links, COVARIATES, [PATIENTS, TREATED], BLOCK_SIZES)
            problem = problem._replace(
                priors=priors,
                least_noise=np.full(len(KINDS), FLOOR, dtype=np.float32),
                sparsity=problem.sparsity * (not gaussian),
                optional=np.array([False, not gaussian]),
            )
            before = before or _statistics(state)
            advance(Chain(problem, state))
        changes.append([value - before[name] for name, value in _statistics(state).items()])
    changes = np.array(changes, dtype=float)
    scores = changes.mean(axis=0) / (changes.std(axis=0) / np.sqrt(replicates) + 1e-12)
    return dict(zip(before, scores, strict=True))


def worst(scores):
    return max(abs(score) for score in scores.values())
