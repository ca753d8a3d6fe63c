"""One Markov chain: owns the kernels' memory, runs them, and lets the search add and remove features."""

import math
from typing import NamedTuple

import numpy as np

from ctibp.compiled import CACHE_LINE
from ctibp.features.ibp.average import BY_FEATURE, Average
from ctibp.features.ibp.kernels.linear import ROWS_AT_ONCE
from ctibp.features.ibp.kernels.state import (
    BINS,
    CONTINUUM_SPREAD,
    COVARIATE,
    QUANTITIES,
    STRIP,
    TILE,
    CellLines,
    Problem,
    Scratch,
    Shapes,
    Sparsity,
    State,
    Totals,
)
from ctibp.features.ibp.kernels.sweep import EVERYTHING, run_sweeps
from ctibp.features.ibp.problem import Stage, usual_means

SPARE_SLOTS = 20  # for the published model, whose buffet keeps bearing and burying small features


class Newcomer(NamedTuple):
    """A continuum for the chain to start from. Its loadings are the next thing drawn."""

    layer: int
    score: np.ndarray  # (layer's patients,) of unit variance
    sparsity: Sparsity  # each (blocks,)


def initial_state(stage: Stage, max_features: int, rng: np.random.Generator) -> State:
    """With room for `max_features` in the ordinary columns, and as many in each wide block."""
    problem, (columns, width) = stage.problem, stage.start.shape
    room = problem.covariates + max_features * len({blocks[0] * stage.wide[blocks[0]] for blocks in stage.groups})
    capacity = room + SPARE_SLOTS + ROWS_AT_ONCE
    by_block, layers = (capacity, len(problem.blocks.sparsity)), len(problem.eligible)
    state = State(
        stream=rng.integers(2**64, size=1, dtype=np.uint64),
        slots=np.array([problem.covariates]),
        y=aligned_copy(stage.start),
        squares=np.einsum("dn,dn->d", stage.start, stage.start),
        design=_zeros(capacity, width),
        layer=np.full(room, COVARIATE),
        loadings=_zeros(capacity, columns),
        variance=np.ones(columns, dtype=np.float32),
        alpha=np.ones(layers),
        shapes=Shapes(np.full(capacity, 0.5), np.zeros(capacity), np.zeros(capacity), _zeros(capacity, width)),
        sparsity=Sparsity(
            rate=np.full(by_block, 0.5),
            slab=np.full(by_block, problem.priors.slab),
            background=np.tile(problem.blocks.background, (capacity, 1)),
        ),
    )
    state.design[: problem.covariates, : problem.patients] = stage.covariates
    state.sparsity.rate[:layers], state.sparsity.slab[0] = 1, problem.priors.intercept
    state.loadings[0] = usual_means(stage.links)  # a rare level's mean moves slowly
    return state


class Chain:
    def __init__(self, problem: Problem, state: State) -> None:
        self.problem, self.state, self.sweeps = problem, state, 0
        (capacity, width), columns = state.design.shape, len(state.y)
        line = max(width, columns)
        self.lines = CellLines(*_zeros(len(CellLines._fields), width + TILE))
        self.scratch = Scratch(
            gram=_zeros(capacity, capacity),
            cross=_zeros(capacity, columns),
            weighted=_zeros(capacity, columns),
            tightness=_zeros(capacity, columns),
            coupling=_zeros(len(problem.blocks.sparsity), capacity, capacity),
            field=_zeros(capacity, width),
            order=np.zeros(capacity, dtype=np.int64),
            loaded=np.zeros(STRIP + 1, dtype=np.uint64),
            bin_counts=_zeros(BINS),
            bin_means=_zeros(BINS),
            signal=_zeros(line),
            precision=_zeros(line),
            total=_zeros(line),
            uniforms=_zeros(line),
            normals=_zeros(line),
        )
        self.totals = Totals(
            score=_zeros(capacity, width),
            loadings=_zeros(capacity, columns),
            strength=np.zeros(capacity),
            grouped=np.zeros(capacity),
            share=np.zeros(capacity),
            gap=np.zeros(capacity),
            spread=np.zeros(capacity),
            variance=_zeros(columns),
            sums=_zeros(len(problem.eligible), columns),
            refused_births=np.zeros(1, dtype=np.int64),
        )

    @property
    def features(self) -> slice:
        return slice(self.problem.covariates, int(self.state.slots[0]))

    def run(self, sweeps: int, scope: int = EVERYTHING) -> np.ndarray:
        """Returns the trace of the QUANTITIES; `average` then describes these sweeps."""
        self._clear_totals()
        trace, self.sweeps = np.zeros((sweeps, len(QUANTITIES))), sweeps
        run_sweeps(self.problem, self.state, self.scratch, self.lines, self.totals, scope, trace)
        return trace

    def average(self) -> Average:
        totals, features = self.totals, self.features
        means = {name: getattr(totals, name)[features] / self.sweeps for name in BY_FEATURE}
        layer = self.state.layer[features].copy()
        means["score"] = means["score"][:, : self.problem.patients].copy()
        for score, patients in zip(means["score"], self.problem.eligible[layer], strict=True):
            score[:patients] -= score[:patients].mean()
        return Average(
            layer=layer,
            covariate_loadings=totals.loadings[: features.start] / self.sweeps,
            variance=totals.variance / self.sweeps,
            sums=totals.sums / self.sweeps,
            **means,
        )

    def add(self, newcomer: Newcomer) -> None:
        state, slot = self.state, self.features.stop
        state.design[slot] = state.loadings[slot] = state.shapes.members[slot] = 0
        state.design[slot, : len(newcomer.score)] = CONTINUUM_SPREAD * newcomer.score
        state.layer[slot] = newcomer.layer
        state.shapes.share[slot], state.shapes.gap[slot], state.shapes.spread[slot] = 0.5, 0, CONTINUUM_SPREAD
        for by_slot, own in zip(state.sparsity, newcomer.sparsity, strict=True):
            by_slot[slot] = own
        state.slots[0] += 1

    def take_parameters(self, other: State, rng: np.random.Generator) -> None:
        """Those of a chain on other patients. Scores start at their means, and are the next thing drawn."""
        state = self.state
        for own, taken in zip(_parameters(state), _parameters(other), strict=True):
            own[:] = taken
        for slot in range(self.features.start, self.features.stop):
            patients, mean = self.problem.eligible[state.layer[slot]], state.shapes.gap[slot] * state.shapes.share[slot]
            state.shapes.members[slot, :patients] = rng.permutation(patients) < mean * patients
            state.design[slot, :patients] = mean

    def regroup(self, feature: int, members: np.ndarray, spread: float) -> None:
        """Make a feature this group of its layer, with a spread relative to the members'. Loadings are drawn next."""
        state, slot = self.state, self.features.start + feature
        layer, shapes = state.layer[slot], state.shapes
        state.loadings[layer] += (state.design[slot, : len(members)].mean() - members.mean()) * state.loadings[slot]
        state.design[slot, : len(members)] = shapes.members[slot, : len(members)] = members
        shapes.share[slot], shapes.gap[slot] = (members.sum() + 0.5) / (len(members) + 1), 1
        shapes.spread[slot] = spread * members.std()

    def open_like(self, feature: int, other: int, blocks: np.ndarray) -> None:
        """Open a feature to those of the `blocks` (bool) that only the other is open to. Loadings are drawn next."""
        rate = self.state.sparsity.rate[self.features]
        opened = blocks & (rate[feature] == 0) & (rate[other] > 0)
        for by_feature in (by_slot[self.features] for by_slot in self.state.sparsity):
            by_feature[feature, opened] = by_feature[other, opened]

    def remove(self, features: np.ndarray) -> None:
        """`features` count from the first feature."""
        state, slots = self.state, self.features.start + features
        self._clear_totals()
        for slot in slots:  # the layer's base keeps the columns' means
            layer = state.layer[slot]
            state.loadings[layer] += state.design[slot, : self.problem.eligible[layer]].mean() * state.loadings[slot]
        kept = np.delete(np.arange(self.features.stop), slots)
        for array in (state.design, state.layer, state.loadings, *state.shapes, *state.sparsity):
            array[: len(kept)] = array[kept]
        state.slots[0] = len(kept)

    def _clear_totals(self) -> None:
        for name in BY_FEATURE:
            getattr(self.totals, name)[: self.features.stop] = 0
        self.totals.variance[:] = self.totals.sums[:] = 0


def _parameters(state: State) -> tuple[np.ndarray, ...]:
    """The arrays that have no axis of patients."""
    shapes = state.shapes.share, state.shapes.gap, state.shapes.spread
    return state.slots, state.layer, state.loadings, state.variance, state.alpha, *shapes, *state.sparsity


def _zeros(*shape: int) -> np.ndarray:
    """Starting on a cache line, so that no vector straddles two. The pages of unused slots stay untouched."""
    spare = np.zeros(math.prod(shape) + CACHE_LINE, dtype=np.float32)
    first = -spare.ctypes.data // spare.itemsize % CACHE_LINE
    return spare[first : first - CACHE_LINE].reshape(shape)


def aligned_copy(array: np.ndarray) -> np.ndarray:
    copy = _zeros(*array.shape)
    copy[:] = array
    return copy
