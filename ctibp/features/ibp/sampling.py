"""Runs a stage's chains until they agree or the budget is spent."""

from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from ctibp.features.ibp.align import Consensus, merge
from ctibp.features.ibp.average import Average
from ctibp.features.ibp.chain import Chain, aligned_copy
from ctibp.features.ibp.convergence import LOWEST_ESS, OTHERS, has_converged, judge
from ctibp.features.ibp.effort import effort, first_draws
from ctibp.features.ibp.kernels.state import LEAST_STRENGTH, QUANTITIES, Problem, State
from ctibp.features.ibp.problem import Stage
from ctibp.features.ibp.published import published_chain, published_problem
from ctibp.features.ibp.search import search
from ctibp.features.types import Options
from ctibp.work import Executor, Progress

SEGMENTS = 4  # of a chain's run, aligned with each other in case its features have changed places


@dataclass(frozen=True)
class ChainRun:
    state: State  # with only the rows of y that are drawn
    hit_cap: bool
    trace: np.ndarray  # (sweeps, quantities)
    segments: list[Average]

    def after(self, earlier: "ChainRun") -> "ChainRun":
        trace, segments = np.concatenate([earlier.trace, self.trace]), earlier.segments + self.segments
        return ChainRun(self.state, self.hit_cap or earlier.hit_cap, trace, segments)


def sample(
    stage: Stage, options: Options, seed: np.random.SeedSequence, executor: Executor, progress: Progress, name: str
) -> tuple[Consensus, dict[str, Any]]:
    """The aligned posterior means, and diagnostics. Each round doubles the draws, and the last two are kept."""

    def each(function: Callable[[Any], ChainRun], tasks: list[Any], doing: str) -> list[ChainRun]:
        runs: list[ChainRun] = []
        progress(doing, 0, len(tasks))
        for run in executor.map(function, tasks):
            runs.append(run)
            progress(doing, len(runs), len(tasks))
        return runs

    spent = first_draws(stage, options)
    budget = options.max_draws or spent * effort(stage).patience
    runs = latest = each(partial(_start, stage, options, spent), seed.spawn(options.chains), f"Finding {name} features")
    hit_cap, quantities = any(run.hit_cap for run in runs), judge([run.trace for run in runs])
    gave_up = False
    while not has_converged(quantities) and budget - spent >= spent / 4:
        if gave_up := options.max_draws is None and _is_hopeless(stage, quantities, budget / spent):
            break
        draws, earlier, states = min(spent, budget - spent), latest, [run.state for run in latest]
        latest = each(partial(_sample_on, stage, options, draws), states, f"Sampling on, {draws} draws")
        runs = [run.after(before) for run, before in zip(latest, earlier, strict=True)]
        spent, quantities = spent + draws, judge([run.trace for run in runs])
    chains = [merge(run.segments).average for run in runs] if len(runs) > 1 else runs[0].segments
    spending = {"spent": spent, "budget": budget, "gave_up": gave_up}
    return merge(chains), _diagnostics(runs, quantities, hit_cap) | spending


def started_chain(
    stage: Stage, options: Options, rng: np.random.Generator, hints: np.ndarray | None = None
) -> tuple[Chain, bool]:
    """A chain at the end of its own search, and whether `max_features` held that back."""
    state, hit_cap = search(stage, options.max_features, rng, hints)
    chain = (published_chain if options.loadings == "gaussian" else Chain)(_problem(stage, options), state)
    return chain, hit_cap


def substantial(average: Average) -> Average:
    return average.select(average.strength > LEAST_STRENGTH / 4)


def _problem(stage: Stage, options: Options) -> Problem:
    """The stage's, under the model that the options ask for."""
    problem, room = stage.problem, stage.problem.blocks.room
    if options.loadings == "gaussian":
        return published_problem(problem)
    room = np.where(stage.wide, np.minimum(room, options.max_features), room)
    return problem._replace(blocks=problem.blocks._replace(room=room))


def _is_hopeless(stage: Stage, quantities: dict[str, dict[str, float]], growth: float) -> bool:
    """Whether a large problem's budget would be too short even if the effective draws grew with the draws."""
    return effort(stage).gives_up and min(each["ess"] for each in quantities.values()) * growth < LOWEST_ESS


def _start(stage: Stage, options: Options, draws: int, seed: np.random.SeedSequence) -> ChainRun:
    chain, hit_cap = started_chain(stage, options, np.random.default_rng(seed))
    chain.run(draws // 2)
    return _keep(stage, chain, draws, hit_cap)


def _sample_on(stage: Stage, options: Options, draws: int, state: State) -> ChainRun:
    y = aligned_copy(stage.start)
    y[stage.is_drawn] = state.y
    return _keep(
        stage,
        Chain(_problem(stage, options), deepcopy(state)._replace(y=y, design=aligned_copy(state.design))),
        draws,
        False,
    )


def _keep(stage: Stage, chain: Chain, draws: int, hit_cap: bool) -> ChainRun:
    traces, segments = [], []
    chain.totals.refused_births[0] = 0
    for _ in range(SEGMENTS):
        traces.append(chain.run(draws // SEGMENTS))
        segments.append(substantial(chain.average()))
    state = chain.state._replace(y=chain.state.y[stage.is_drawn])
    return ChainRun(state, hit_cap or bool(chain.totals.refused_births[0]), np.concatenate(traces), segments)


def _diagnostics(runs: list[ChainRun], quantities: dict[str, dict[str, float]], hit_cap: bool) -> dict[str, Any]:
    traces = [run.trace for run in runs]
    counts, sweeps = np.unique([trace[:, QUANTITIES.index("features")] for trace in traces], return_counts=True)
    return {
        "chains": len(runs),
        "draws": len(traces[0]),
        "converged": has_converged(quantities),
        "hit_cap": hit_cap or any(run.hit_cap for run in runs),
        "quantities": quantities,
        "nuisance_quantities": judge(traces, OTHERS),
        "number_of_features": {f"{k:.0f}": float(n / sweeps.sum()) for k, n in zip(counts, sweeps, strict=True)},
    }
