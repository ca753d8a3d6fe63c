"""A joint-distribution test of the sampler (Geweke, 2004).

Parameters and data come from the prior, by code that shares nothing with the kernels. Sweeps and fresh data then
alternate. If every update leaves the posterior invariant, each statistic has the same mean at the end as at the start.
Replicates are independent, so the standard errors are exact.
"""

from dataclasses import dataclass
from functools import cached_property

import numba
import numpy as np

from ctibp.compiled import MOST_LANES
from ctibp.features.ibp.chain import Chain
from ctibp.features.ibp.kernels.cells import update_choices, update_intervals
from ctibp.features.ibp.kernels.scores import update_scores
from ctibp.features.ibp.kernels.sides import APART, shift_sides
from ctibp.features.ibp.kernels.state import COVARIATE, Priors, Shapes, Sparsity, State
from ctibp.features.ibp.links import NO_LEVEL, Links
from ctibp.features.ibp.problem import build_problem

CAPACITY, ROOM, COVARIATES = 36, 32, 3
KINDS = ("real", "censored", "ordinal", "binary", "level", "level", "level", "piled", "count")
FIRST_BLOCK, LEVELS = 7, slice(4, 7)  # the second block is optional, and learns its background
THRESHOLDS = {"ordinal": [-1, 0.3, 1.5], "binary": [0.2], "count": [-0.5, 0, 0.01, 0.6, 1, 2]}
PRIORS = Priors(
    continuum=0.4,
    slab=1.5,
    intercept=0.7,
    noise_shape=3.0,
    noise_scale=2.0,
    doubters=0.3,
    alpha_shape=2.0,
    alpha_rate=3.0,
)
BACKGROUND = 0.4


@dataclass(frozen=True)
class Size:
    patients: int
    treated: int
    repeats: int  # of the second block's two columns
    reach: float  # of a two-valued column's y

    @cached_property
    def kinds(self):
        return np.array(KINDS[:FIRST_BLOCK] + KINDS[FIRST_BLOCK:] * self.repeats)

    @cached_property
    def block(self):
        return (np.arange(len(self.kinds)) >= FIRST_BLOCK).astype(int)

    @cached_property
    def two_valued(self):
        return np.isin(self.kinds, ("binary", "level"))

    @cached_property
    def missing(self):
        missing = np.zeros((len(self.kinds), self.patients), dtype=bool)
        missing[0, 1] = missing[2, 4] = missing[LEVELS, 2] = True
        missing[FIRST_BLOCK:, 0] = True  # the first patient lacks a whole block
        return missing

    @cached_property
    def links(self):
        knots, level = np.where(self.two_valued[:, None], [0, 1, 1], [0, 1, 2]), np.full(len(self.kinds), NO_LEVEL)
        level[LEVELS] = range(3)
        return Links(np.cumsum(level < 1) - 1, level, knots, np.zeros(knots.shape), np.zeros(knots.shape))

    @property
    def width(self):
        return -(-self.patients // MOST_LANES) * MOST_LANES


SMALL = Size(patients=6, treated=4, repeats=1, reach=3.5)
# A block of over a tile of columns, many tiles of cells, and a column whose one missing cell is worked out alone.
LARGE = Size(patients=35, treated=20, repeats=760, reach=6)


def _buffet(rng, alpha, customers):
    dishes = []
    for n in range(customers):
        for dish in dishes:
            dish[n] = rng.random() < dish.sum() / (n + 1)
        dishes += [np.eye(customers)[n] for _ in range(rng.poisson(alpha / (n + 1)))]
    return dishes


def _draw_features(rng, size, alpha, graded):
    layer, design = np.full(ROOM, COVARIATE), np.zeros((CAPACITY, size.width), dtype=np.float32)
    design[0, : size.patients], design[1, : size.treated] = 1, 1
    design[2, : size.patients] = np.linspace(0, 1, size.patients)
    shapes = Shapes(np.full(CAPACITY, 0.5), np.zeros(CAPACITY), np.full(CAPACITY, 0.5), np.zeros_like(design))
    dishes = [(k, dish) for k, n in enumerate((size.patients, size.treated)) for dish in _buffet(rng, alpha[k], n)]
    order = rng.permutation(len(dishes))[: ROOM - COVARIATES]
    for slot, index in enumerate(order, COVARIATES):
        layer[slot], dish = dishes[index]
        if not graded or rng.random() > PRIORS.continuum:
            share = shapes.share[slot] = rng.beta(dish.sum(), len(dish) - dish.sum() + 1)
            shapes.spread[slot] = graded * rng.random() * np.sqrt((np.pi / 2 - 1) * share * (1 - share))
            shapes.gap[slot], shapes.members[slot, : len(dish)] = 1, dish
        design[slot, : len(dish)] = shapes.gap[slot] * dish + shapes.spread[slot] * rng.standard_normal(len(dish))
    return COVARIATES + len(order), layer, design, shapes


def _draw_sparsity(rng, size, graded):
    rate = rng.beta(1, np.sqrt(np.bincount(size.block)), (CAPACITY, 2)) if graded else np.ones((CAPACITY, 2))
    rate[COVARIATES:, 1] *= rng.random(CAPACITY - COVARIATES) < (0.5 if graded else 1)
    slab = PRIORS.slab * np.exp(graded * PRIORS.slab_deviation * rng.standard_normal(rate.shape))
    rate[:2], slab[0] = 1, PRIORS.intercept
    return Sparsity(rate, slab, np.column_stack([np.full(CAPACITY, BACKGROUND), rng.uniform(-1, 1, CAPACITY)]))


def _draw_parameters(rng, size, graded):
    alpha, columns = rng.gamma(PRIORS.alpha_shape, 1 / PRIORS.alpha_rate, 2), len(size.kinds)
    slots, layer, design, shapes = _draw_features(rng, size, alpha, graded)
    sparsity, doubt = _draw_sparsity(rng, size, graded), PRIORS.doubters * (~size.missing).sum(axis=1) / 2
    variance = np.where(
        size.two_valued, 1, (PRIORS.noise_scale + doubt) / rng.gamma(PRIORS.noise_shape + doubt, size=columns)
    )
    rate, slab, background = (each[:slots, size.block] for each in sparsity)
    scale = np.where(rng.random(rate.shape) < rate, 1, np.maximum(background, 0) * (rate > 0))
    loadings = np.zeros((CAPACITY, columns), dtype=np.float32)
    loadings[:slots] = scale * np.sqrt(slab * variance) * rng.standard_normal(rate.shape)
    return State(
        stream=rng.integers(2**64, size=1, dtype=np.uint64),
        slots=np.array([slots]),
        y=np.zeros((columns, size.width), dtype=np.float32),
        squares=np.zeros(columns, dtype=np.float32),
        design=design,
        layer=layer,
        loadings=loadings,
        variance=variance.astype(np.float32),
        alpha=alpha,
        shapes=shapes,
        sparsity=sparsity,
    )


def _mean(state, size):
    return state.loadings[: state.slots[0]].T @ state.design[: state.slots[0], : size.patients]


def _draw_y(rng, state, size):
    """False, with the old y kept, if a two-valued cell left its limits: the model is conditioned on them."""
    y = _mean(state, size) + np.sqrt(state.variance)[:, None] * rng.standard_normal(size.missing.shape)
    if (np.abs(y) > size.reach)[size.two_valued[:, None] & ~size.missing].any():
        return False
    state.y[:, : size.patients], state.squares[:] = y, (y * y).sum(axis=1)
    return True


def _seen(state, size):
    """What each column type lets be seen of y."""
    y = state.y[:, : size.patients]
    low, high = y.copy(), y.copy()
    for kind, thresholds in THRESHOLDS.items():
        edges, rows = np.array([-np.inf, *thresholds, np.inf]), size.kinds == kind
        level = np.searchsorted(edges, y[rows])
        low[rows], high[rows] = edges[level - 1], edges[level]
    censored, piled = (size.kinds == "censored")[:, None] & (y > 0.5), (size.kinds == "piled")[:, None] & (y < 0)
    low[censored], high[censored], low[piled], high[piled] = 0.5, np.inf, -np.inf, 0
    chosen = y[LEVELS] == y[LEVELS].max(axis=0)
    low[LEVELS], high[LEVELS] = np.where(chosen, 0, -np.inf), np.where(chosen, np.inf, 0)
    low[size.missing], high[size.missing] = -np.inf, np.inf
    return low, high


def _problem(seen, size, priors, graded):
    eligible = [size.patients, size.treated]
    problem = build_problem(*seen, size.links, COVARIATES, eligible, np.bincount(size.block), size.reach)
    blocks = problem.blocks._replace(
        sparsity=problem.blocks.sparsity * graded,
        background=np.array([BACKGROUND, 0]),
        optional=np.array([False, graded]),
    )
    return problem._replace(blocks=blocks, priors=priors._replace(graded=graded))


def chain_at_a_draw(rng):
    """Its parameters and data come from the prior."""
    while not _draw_y(rng, state := _draw_parameters(rng, SMALL, graded=True), SMALL):
        pass
    return Chain(_problem(_seen(state, SMALL), SMALL, PRIORS, graded=True), state)


def _feature_statistics(state, size, layer):
    own, eligible = np.flatnonzero(state.layer[: state.slots[0]] == layer), (size.patients, size.treated)[layer]
    (share, gap, spread, z), x = (each[own] for each in state.shapes), state.design[own, :eligible]
    rate, slab, background = (each[own] for each in state.sparsity)
    standard, z = state.loadings[own] / np.sqrt(state.variance), z[:, :eligible]
    normals = (x - z) / np.maximum(spread, 1e-9)[:, None]
    return {
        "alpha": state.alpha[layer],
        "features": len(own),
        "alpha by features": state.alpha[layer] * len(own),
        "groups": gap.sum(),
        "members": z.sum(),
        "singletons": (z.sum(axis=1) == 1).sum(),
        "shared members": ((z @ z.T) ** 2).sum() ** 0.5,
        "absent patient": (x[:, 0] ** 2).sum(),
        "shares": gap @ share,
        "spreads": (gap * spread / np.sqrt(share * (1 - share))).sum(),
        "normals": normals.sum(),
        "normals squared": ((normals**2).sum(axis=1) - eligible * (spread > 0)).sum(),
        "normals by others' scores": np.abs(np.triu(normals @ x.T, 1)).sum(),
        "rates": rate.sum(),
        "closed blocks": (rate == 0).sum(),
        "log slabs": np.log(slab / PRIORS.slab)[rate > 0].sum(),
        "log slabs squared": (np.log(slab / PRIORS.slab)[rate > 0] ** 2).sum(),
        "backgrounds": background[:, 1].sum(),
        "backgrounds squared": (background[:, 1] ** 2).sum(),
        "loadings": (standard != 0).sum(),
        "loadings squared": np.log1p(standard**2).sum(),
        "sides apart": gap @ (np.abs(standard[:, :FIRST_BLOCK]) > APART).sum(axis=1),
        "loadings by loadings": np.abs(np.triu(np.tanh(standard) @ np.tanh(standard).T, 1)).sum(),
        "base by features": np.tanh(state.loadings[layer] * (x.mean(axis=1) @ standard)).sum(),
    }


def _statistics(state, size):
    values = {f"{name} {k}": value for k in (0, 1) for name, value in _feature_statistics(state, size, k).items()}
    mean = _mean(state, size)
    residual = (state.y[:, : size.patients] - mean) / np.sqrt(state.variance)[:, None]
    values["residual of a missing cell"] = (residual[size.missing] ** 2).mean()
    values["residual of the lone missing cell"] = residual[0, 1] ** 2
    last = slice(-len(mean) // 4, None)  # in the last tile, if there are several
    sizes = np.log1p(state.loadings[1 : state.slots[0], last] ** 2 / state.variance[last]).sum(axis=0)
    values["loadings by noise"] = (sizes - sizes.mean()) @ np.log(state.variance[last])
    for slot in range(COVARIATES):
        values[f"covariate {slot} squared"] = np.log1p(state.loadings[slot] ** 2 / state.variance).sum()
    for d in sorted({*range(len(KINDS)), len(mean) - 2, len(mean) - 1}):  # the last two lie in the last tile
        name = f"{size.kinds[d]} {d}"
        values[f"log variance, {name}"] = np.log(state.variance[d])
        values[f"residual, {name}"] = residual[d].mean()
        values[f"residual squared, {name}"] = (residual[d] ** 2).mean()
        values[f"residual by mean, {name}"] = np.tanh(mean[d]) @ residual[d]
    return values


def whole_sweeps(chain):
    chain.run(25)


def few_sweeps(chain):
    chain.run(3)


def scores_alone(chain):
    """A whole sweep redraws the loadings, which hides most of a fault in the step that stretches them."""
    _repeat_scores(chain.problem, chain.state, chain.scratch, chain.lines)


@numba.njit
def _repeat_scores(problem, state, scratch, lines):
    for _ in range(100):
        update_scores(problem, state, scratch, True)
        update_intervals(problem.cells, problem.patients, state, lines)
        update_choices(problem.cells, state, lines)


def sides_alone(chain):
    """A whole sweep seldom makes this move. It holds the markers fixed, so they are drawn first."""
    state, rng = chain.state, np.random.default_rng(chain.state.stream)
    rate, slab = state.sparsity.rate[:, :1], state.sparsity.slab[:, :1]
    standard = (state.loadings / np.sqrt(state.variance))[:, :FIRST_BLOCK]
    marker = rate * np.exp(-(standard**2) / (2 * slab))
    other = (1 - rate) / BACKGROUND * np.exp(-(standard**2) / (2 * slab * BACKGROUND**2))
    is_marker = rng.random(standard.shape) * (marker + other) < marker
    chain.scratch.tightness[:, :FIRST_BLOCK] = 1 / (slab * np.where(is_marker, 1, BACKGROUND**2))
    _repeat_sides(chain.problem, chain.state, chain.scratch, chain.lines)


@numba.njit
def _repeat_sides(problem, state, scratch, lines):
    for _ in range(100):
        shift_sides(problem, state, scratch)
        update_intervals(problem.cells, problem.patients, state, lines)


def z_scores(replicates, seed, graded=True, priors=PRIORS, advance=whole_sweeps, size=SMALL):
    """Each statistic's change in standard errors. `priors` are the ones that the sampler is told."""
    rng, changes = np.random.default_rng(seed), []
    while len(changes) < replicates:
        state = _draw_parameters(rng, size, graded)
        if not _draw_y(rng, state, size):
            continue
        before = _statistics(state, size)
        advance(Chain(_problem(_seen(state, size), size, priors, graded), state))
        _draw_y(rng, state, size)
        advance(Chain(_problem(_seen(state, size), size, priors, graded), state))
        changes.append([value - before[name] for name, value in _statistics(state, size).items()])
    changes = np.array(changes, dtype=float)
    scores = changes.mean(axis=0) / (changes.std(axis=0) / np.sqrt(replicates) + 1e-6)
    return dict(zip(before, scores, strict=True))


def worst(scores):
    return max(abs(score) for score in scores.values())
