"""Runs a stage's chains until they agree or the budget is spent."""

from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from ctibp.features.ibp.align import Consensus, merge
from ctibp.features.ibp.average import Average
from ctibp.features.ibp.chain import Chain
from ctibp.features.ibp.convergence import OTHERS, has_converged, judge
from ctibp.features.ibp.kernels.state import LEAST_STRENGTH, QUANTITIES, State
from ctibp.features.ibp.problem import Stage
from ctibp.features.ibp.published import published_chain, published_problem
from ctibp.features.ibp.search import search
from ctibp.features.types import Options
from ctibp.work import Executor, Progress

SEGMENTS = 4  # of a chain's run, aligned with each other in case its features have changed places
FAR_APART = 2.0  # an R-hat


@dataclass(frozen=True)
class Run:
    state: State
    hit_cap: bool
    trace: np.ndarray  # (sweeps, quantities)
    segments: list[Average]

    def after(self, earlier: "Run") -> "Run":
        trace, segments = np.concatenate([earlier.trace, self.trace]), earlier.segments + self.segments
        return Run(self.state, self.hit_cap or earlier.hit_cap, trace, segments)


def sample(
    stage: Stage, options: Options, seed: np.random.SeedSequence, executor: Executor, progress: Progress, name: str
) -> tuple[Consensus, dict[str, Any]]:
    """The aligned posterior means, and diagnostics. Rounds double in length, and the last two are kept."""

    def each(function: Callable[[Any], Run], tasks: list[Any], doing: str) -> list[Run]:
        runs: list[Run] = []
        progress(doing, 0, len(tasks))
        for run in executor.map(function, tasks):
            runs.append(run)
            progress(doing, len(runs), len(tasks))
        return runs

    draws = spent = first_draws(stage, options)
    runs = latest = each(partial(_start, stage, options, draws), seed.spawn(options.chains), f"Finding {name} features")
    hit_cap, quantities = any(run.hit_cap for run in runs), judge([run.trace for run in runs])
    budget = options.max_draws or draws * (2 ** (_doublings(stage, quantities) + 1) - 1)
    while not has_converged(quantities) and spent + draws <= budget:
        draws = min(2 * draws, budget - spent)
        earlier, states = latest, [run.state for run in latest]
        latest = each(partial(_sample_on, stage, options, draws), states, f"Sampling on, {draws} draws")
        runs = [run.after(before) for run, before in zip(latest, earlier, strict=True)]
        spent, quantities = spent + draws, judge([run.trace for run in runs])
    chains = [merge(run.segments).average for run in runs] if len(runs) > 1 else runs[0].segments
    return merge(chains), _diagnostics(runs, quantities, budget, hit_cap)


def first_draws(stage: Stage, options: Options) -> int:
    """From the problem's size, never from the clock, so that results repeat."""
    cells = stage.start.size
    draws = options.draws or (2000 if cells < 30_000 else 1000 if cells < 300_000 else 400 if cells < 3e6 else 200)
    return max(4 * SEGMENTS, min(draws, options.max_draws or draws))


def started_chain(
    stage: Stage, options: Options, rng: np.random.Generator, hints: np.ndarray | None = None
) -> tuple[Chain, bool]:
    """A chain at the end of its own search, and whether `max_features` held that back."""
    state, hit_cap = search(stage, options.max_features, rng, hints)
    is_published = options.loadings == "gaussian"
    return published_chain(stage.problem, state) if is_published else Chain(stage.problem, state), hit_cap


def substantial(average: Average) -> Average:
    return average.select(average.strength > LEAST_STRENGTH / 4)


def _doublings(stage: Stage, quantities: dict[str, dict[str, float]]) -> int:
    """Small problems sweep cheaply. Large ones whose chains are far apart sit in modes that no sweeps leave."""
    if stage.start.size < 300_000:
        return 5 if stage.start.size < 50_000 else 4
    return 0 if any(quantity["r_hat"] > FAR_APART for quantity in quantities.values()) else 3


def _start(stage: Stage, options: Options, draws: int, seed: np.random.SeedSequence) -> Run:
    chain, hit_cap = started_chain(stage, options, np.random.default_rng(seed))
    chain.run(draws // 2)
    return _keep(chain, draws, hit_cap)


def _sample_on(stage: Stage, options: Options, draws: int, state: State) -> Run:
    problem = published_problem(stage.problem) if options.loadings == "gaussian" else stage.problem
    return _keep(Chain(problem, deepcopy(state)), draws, False)


def _keep(chain: Chain, draws: int, hit_cap: bool) -> Run:
    traces, segments = [], []
    chain.totals.refused_births[0] = 0
    for _ in range(SEGMENTS):
        traces.append(chain.run(draws // SEGMENTS))
        segments.append(substantial(chain.average()))
    return Run(chain.state, hit_cap or bool(chain.totals.refused_births[0]), np.concatenate(traces), segments)


def _diagnostics(
    runs: list[Run], quantities: dict[str, dict[str, float]], budget: int, hit_cap: bool
) -> dict[str, Any]:
    traces = [run.trace for run in runs]
    counts, sweeps = np.unique([trace[:, QUANTITIES.index("features")] for trace in traces], return_counts=True)
    return {
        "chains": len(runs),
        "draws": len(traces[0]),
        "budget": budget,
        "converged": has_converged(quantities),
        "hit_cap": hit_cap or any(run.hit_cap for run in runs),
        "quantities": quantities,
        "nuisance_quantities": judge(traces, OTHERS),
        "number_of_features": {f"{k:.0f}": float(n / sweeps.sum()) for k, n in zip(counts, sweeps, strict=True)},
    }
