"""Runs a stage's chains until they agree or the budget is spent."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from ctibp.features.ibp.align import Consensus, is_supported, merge, select
from ctibp.features.ibp.chain import Average, Chain
from ctibp.features.ibp.convergence import OTHERS, has_converged, judge
from ctibp.features.ibp.floor import coarsened, with_noise_floor
from ctibp.features.ibp.kernels.state import LEAST_STRENGTH, State
from ctibp.features.ibp.kernels.sweep import PARAMETERS
from ctibp.features.ibp.problem import Stage
from ctibp.features.ibp.search import search
from ctibp.features.types import Options
from ctibp.work import Executor, Progress

SEGMENTS = 4  # of a chain's run, aligned with each other in case its features have changed places
TINY = 10_000  # latent cells
MANY_FEATURES, FAR_APART = 10, 2.0  # the second is an R-hat


@dataclass(frozen=True)
class Run:
    state: State
    hit_cap: bool
    trace: np.ndarray  # (sweeps, quantities)
    segments: list[Average]


def sample(
    stage: Stage, options: Options, seed: np.random.SeedSequence, executor: Executor, progress: Progress, name: str
) -> tuple[Consensus, dict[str, Any]]:
    """The aligned posterior means, and diagnostics."""
    progress(f"Finding {name} features", 0, options.chains)
    stage, seeds = with_noise_floor(stage, options.max_features), seed.spawn(options.chains)
    consensus, diagnostics = _run_rounds(stage, options, seeds, executor, progress, name)
    coarsen = not diagnostics["converged"] and stage.start.size < TINY and options.max_draws is None
    if coarsen:
        consensus, diagnostics = _run_rounds(coarsened(stage), options, seeds, executor, progress, f"coarser {name}")
    return consensus, diagnostics | {"coarsened": coarsen}


def _run_rounds(
    stage: Stage,
    options: Options,
    seeds: list[np.random.SeedSequence],
    executor: Executor,
    progress: Progress,
    name: str,
) -> tuple[Consensus, dict[str, Any]]:
    """A round that has not converged is warm-up for a longer one."""

    def each(function: Callable[[Any], Run], tasks: list[Any], doing: str) -> list[Run]:
        runs: list[Run] = []
        progress(doing, 0, len(tasks))
        for run in executor.map(function, tasks):
            runs.append(run)
            progress(doing, len(runs), len(tasks))
        return runs

    draws = _first_draws(stage, options)
    runs = each(partial(_start, stage, options, draws), seeds, f"Finding {name} features")
    spent, hit_cap, quantities = draws, any(run.hit_cap for run in runs), judge([run.trace for run in runs])
    budget = options.max_draws or draws * (2 ** (_doublings(stage, runs, quantities) + 1) - 1)
    while not has_converged(quantities) and spent + draws <= budget:
        draws = min(2 * draws, budget - spent)
        states = [run.state for run in runs]
        runs = each(partial(_sample_on, stage, options, draws), states, f"Sampling on, {draws} draws")
        spent += draws
        hit_cap |= any(run.hit_cap for run in runs)
        quantities = judge([run.trace for run in runs])

    counts, sweeps = np.unique([run.trace[:, -1] for run in runs], return_counts=True)
    diagnostics = {
        "chains": options.chains,
        "draws": len(runs[0].trace),
        "budget": budget,
        "converged": has_converged(quantities),
        "hit_cap": hit_cap,
        "quantities": quantities,
        "nuisance_quantities": judge([run.trace for run in runs], OTHERS),
        "number_of_features": {f"{k:.0f}": float(n / sweeps.sum()) for k, n in zip(counts, sweeps, strict=True)},
    }
    eligible = stage.problem.eligible
    chains = [merge(run.segments, eligible).average for run in runs] if len(runs) > 1 else runs[0].segments
    return merge(chains, eligible), diagnostics


def _first_draws(stage: Stage, options: Options) -> int:
    """From the problem's size, never from the clock, so that results repeat."""
    cells = stage.start.size
    draws = options.draws or (2000 if cells < 30_000 else 1000 if cells < 300_000 else 400 if cells < 3e6 else 200)
    return max(4 * SEGMENTS, min(draws, options.max_draws or draws))


def _doublings(stage: Stage, runs: list[Run], quantities: dict[str, dict[str, float]]) -> int:
    """Chains with many features tend to sit in different modes, which no sweeps cure. Tiny ones sweep cheaply."""
    if max(len(run.segments[-1].layer) for run in runs) > MANY_FEATURES:
        return 0 if any(quantity["r_hat"] > FAR_APART for quantity in quantities.values()) else 1
    return 4 if stage.start.size < TINY else 2


def _start(stage: Stage, options: Options, draws: int, seed: np.random.SeedSequence) -> Run:
    # Each chain searches in its own way, but always the same way: no seed is luckier than another in what it finds.
    state, hit_cap = search(stage, options.max_features, np.random.default_rng(seed.spawn_key))
    state.stream[:] = seed.generate_state(1, np.uint64)
    chain = _chain(stage, options, state)
    if options.loadings == "gaussian":  # the search is sparse either way: it is the better finder
        state.rate[len(stage.problem.eligible) :] = 1
        chain.run(3, PARAMETERS)
    chain.run(draws // 2)
    return _keep(stage, chain, draws, hit_cap)


def _sample_on(stage: Stage, options: Options, draws: int, state: State) -> Run:
    return _keep(stage, _chain(stage, options, State(*(array.copy() for array in state))), draws, False)


def _chain(stage: Stage, options: Options, state: State) -> Chain:
    problem = stage.problem
    if options.loadings == "gaussian":
        problem = problem._replace(sparsity=np.zeros_like(problem.sparsity), optional=np.zeros_like(problem.optional))
    return Chain(problem, state)


def _keep(stage: Stage, chain: Chain, draws: int, hit_cap: bool) -> Run:
    traces, segments = [], []
    chain.totals.refused_births[0] = 0
    for _ in range(SEGMENTS):
        traces.append(chain.run(draws // SEGMENTS))
        average = chain.average()
        segments.append(select(average, is_supported(average, stage, certainty=0.6, strength=LEAST_STRENGTH / 4)))
    return Run(chain.state, hit_cap or bool(chain.totals.refused_births[0]), np.concatenate(traces), segments)
