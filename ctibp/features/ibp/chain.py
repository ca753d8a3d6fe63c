"""One Markov chain: owns the kernels' memory, runs them, and lets the search add and remove features."""

from dataclasses import dataclass

import numpy as np

from ctibp.features.ibp.kernels.linear import ROWS_AT_ONCE
from ctibp.features.ibp.kernels.state import COVARIATE, QUANTITIES, STRIP, TILE, Problem, Scratch, State, Totals
from ctibp.features.ibp.kernels.sweep import EVERYTHING, run_sweeps
from ctibp.features.ibp.problem import Stage

SPARE_SLOTS = 20  # for the small features that the buffet keeps bearing and burying


@dataclass(frozen=True)
class Average:
    """Posterior means over some sweeps."""

    layer: np.ndarray  # (features,)
    membership: np.ndarray  # (features, patients)
    loadings: np.ndarray  # (features, columns)
    included: np.ndarray  # (features, columns) chance of a loading
    covariate_loadings: np.ndarray  # (covariates, columns)
    variance: np.ndarray  # (columns,)
    sums: np.ndarray  # (layers, columns) of y over each layer's patients


def initial_state(stage: Stage, max_features: int, rng: np.random.Generator) -> State:
    problem, (columns, width) = stage.problem, stage.start.shape
    capacity = problem.covariates + max_features * len(stage.groups) + SPARE_SLOTS
    capacity += -capacity % ROWS_AT_ONCE
    state = State(
        stream=rng.integers(2**64, size=1, dtype=np.uint64),
        slots=np.array([problem.covariates]),
        y=stage.start.copy(),
        squares=np.einsum("dn,dn->d", stage.start, stage.start),
        design=np.zeros((capacity, width), dtype=np.float32),
        layer=np.full(capacity, COVARIATE),
        loadings=np.zeros((capacity, columns), dtype=np.float32),
        rate=np.full((capacity, len(problem.sparsity)), 0.5),
        variance=np.ones(columns, dtype=np.float32),
        alpha=np.ones(len(problem.eligible)),
    )
    state.design[: problem.covariates, : problem.patients] = stage.covariates
    if len(problem.eligible) == 2:
        state.rate[1] = ~stage.treated_only
    for first, last in problem.choice_columns:  # near each level's frequency, as a rare level's mean moves slowly
        state.loadings[0, first:last] = -0.75 * stage.links.high[first:last, 0]
    return state


class Chain:
    def __init__(self, problem: Problem, state: State) -> None:
        self.problem, self.state = problem, state
        capacity, width = state.design.shape
        self.scratch = Scratch(
            gram=np.zeros((capacity, capacity), dtype=np.float32),
            cross=_zeros(state.loadings),
            weighted=_zeros(state.loadings),
            coupling=np.zeros((len(problem.sparsity), capacity, capacity), dtype=np.float32),
            field=_zeros(state.design),
            order=np.zeros(capacity, dtype=np.int64),
            loaded=np.zeros(STRIP + 1, dtype=np.int64),
            lines=np.zeros((6, width + TILE), dtype=np.float32),
        )
        moments, refused = np.zeros((3, len(state.y)), dtype=np.float32), np.zeros(1, dtype=np.int64)
        self.totals = Totals(_zeros(state.design), _zeros(state.loadings), _zeros(state.loadings), moments, refused)
        self.sweeps = 0

    @property
    def features(self) -> slice:
        return slice(self.problem.covariates, int(self.state.slots[0]))

    def run(self, sweeps: int, scope: int = EVERYTHING) -> np.ndarray:
        """Returns the trace of the QUANTITIES; `average` then describes these sweeps."""
        for total in self.totals[:3]:
            total[: self.features.stop] = 0
        self.totals.moments[:] = 0
        trace, self.sweeps = np.zeros((sweeps, len(QUANTITIES))), sweeps
        run_sweeps(self.problem, self.state, self.scratch, self.totals, scope, trace)
        return trace

    def average(self) -> Average:
        totals, features = self.totals, self.features
        return Average(
            layer=self.state.layer[features].copy(),
            membership=totals.membership[features, : self.problem.patients] / self.sweeps,
            loadings=totals.loadings[features] / self.sweeps,
            included=totals.included[features] / self.sweeps,
            covariate_loadings=totals.loadings[: features.start] / self.sweeps,
            variance=totals.moments[0] / self.sweeps,
            sums=totals.moments[1 : 1 + len(self.problem.eligible)] / self.sweeps,
        )

    def add(self, layer: int, members: np.ndarray, loadings: np.ndarray, open_blocks: np.ndarray) -> None:
        state, slot, starts = self.state, self.features.stop, self.problem.block_start
        state.design[slot] = 0
        state.design[slot, : len(members)] = members
        rate = (1 + np.add.reduceat(loadings != 0, starts[:-1], dtype=int)) / (2 + np.diff(starts))
        state.layer[slot], state.rate[slot] = layer, rate * np.isin(np.arange(len(rate)), open_blocks)
        state.loadings[slot] = loadings * np.repeat(state.rate[slot] > 0, np.diff(starts))
        # The layer's own slot, the intercept or the arm, keeps the columns' means.
        state.loadings[layer] -= members.mean() * state.loadings[slot]
        state.slots[0] += 1

    def remove(self, features: np.ndarray) -> None:
        """`features` count from the first feature."""
        state, used = self.state, self.features.stop
        for slot in self.features.start + features:
            layer = state.layer[slot]
            state.loadings[layer] += state.design[slot, : self.problem.eligible[layer]].mean() * state.loadings[slot]
        kept = np.delete(np.arange(used), self.features.start + features)
        for array in (state.design, state.layer, state.loadings, state.rate):
            array[: len(kept)] = array[kept]
        for total in self.totals[:3]:
            total[len(kept) : used] = 0
        state.slots[0] = len(kept)


def _zeros(like: np.ndarray) -> np.ndarray:
    """Unlike `zeros_like`, it leaves the pages of unused slots untouched."""
    return np.zeros(like.shape, dtype=np.float32)
