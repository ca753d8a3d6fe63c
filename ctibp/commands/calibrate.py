"""`ctibp calibrate`: the false-flag rate and the power of the tests, on the user's own patients."""

import logging
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from ctibp.commands.core import model_options
from ctibp.commands.executors import open_executor
from ctibp.commands.replicates import UNIFORM_RATIO, Bench, Target, find_targets, make_bench
from ctibp.data.load import load_trial
from ctibp.evaluate.screen.power import GOAL, detectable_ratio, rate, ratios_to_try
from ctibp.features.ibp.fit import fit
from ctibp.report.calibration import Calibration, write_calibration
from ctibp.settings.pipeline import Settings
from ctibp.stats.estimates import named
from ctibp.store.folder import publish
from ctibp.work import Executor, Progress, no_progress

REPLICATES, REPLICATES_IF_LARGE, LARGE_CELLS = 1000, 200, 500_000
BATCH = 20

log = logging.getLogger(__name__)

Experiment = Callable[[np.random.Generator], tuple[bool, ...]]


class _Batch(NamedTuple):
    experiment: Experiment
    number: int  # the experiment's
    replicates: range


def calibrate(
    settings: Settings,
    out: Path,
    *,
    replicates: int | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    progress: Progress = no_progress,
) -> Calibration:
    with publish(out, "calibrate", inputs=settings.input_paths()) as staging:
        trial, _ = load_trial(settings)
        baseline = trial.measurements.baseline()
        with open_executor(jobs, scheduler) as executor:
            fitted = fit(baseline, trial.treated, model_options(settings), executor, progress)
        for warning in fitted.diagnostics.warnings:
            log.warning("%s", warning)
        # The tests are many small numpy calls, which threads would take in turn.
        with open_executor(jobs, scheduler, processes=True) as executor:
            features = {feature.name: feature.membership for feature in fitted.features}
            bench = make_bench(trial, features, settings.fdr)
            targets = find_targets(trial, features, bench.markers)
            trials = replicates or (REPLICATES if baseline.values.size <= LARGE_CELLS else REPLICATES_IF_LARGE)
            calibration = measure(bench, targets, trials, settings.model.seed, executor, progress)
        write_calibration(calibration, staging)
    return calibration


def measure(
    bench: Bench, targets: list[Target], trials: int, seed: int, executor: Executor, progress: Progress
) -> Calibration:
    treated, endpoint, _ = bench.outcome
    events, each = int(endpoint.event.sum()), min(trials, max(trials // 10, 40))
    grid = [(target, ratio) for target in targets for ratio in ratios_to_try(events, treated.mean(), target.share)]
    experiments: list[tuple[Experiment, int]] = [(bench.rerandomized, trials), (bench.uniform, trials)]
    experiments += [(partial(bench.planted, target, ratio), each) for target, ratio in grid]
    (rerandomized,), (predictive, prognostic), *found = _count_hits(experiments, seed, executor, progress)
    uniform = f"hazard ratio {UNIFORM_RATIO} in everyone, no prognostic marker"
    nulls = [
        ("predictive", "arms randomized anew, real outcomes", rerandomized),
        ("predictive", uniform, predictive),
        ("prognostic", uniform, prognostic),
    ]
    false_flags = pd.DataFrame(
        {"flag": flag, "scenario": scenario} | rate("rate", hits, trials) for flag, scenario, hits in nulls
    )
    power = pd.DataFrame(
        [
            {"subgroup": target.name, "hazard_ratio": ratio} | rate("power", hits, each)
            for (target, ratio), (hits,) in zip(grid, found, strict=True)
        ],
        columns=["subgroup", "hazard_ratio", *rate("power", 0, 1)],
    )
    detectable = pd.DataFrame(
        [_detectable(target, power[power["subgroup"] == target.name]) for target in targets],
        columns=["subgroup", "kind", "share", *named("hazard_ratio", 0, 0, 0), "note"],
    )
    return Calibration(len(treated), events, bench.fdr, GOAL, false_flags, power, detectable)


def _count_hits(
    experiments: list[tuple[Experiment, int]], seed: int, executor: Executor, progress: Progress
) -> list[np.ndarray]:
    batches = [
        _Batch(experiment, number, range(start, min(start + BATCH, trials)))
        for number, (experiment, trials) in enumerate(experiments)
        for start in range(0, trials, BATCH)
    ]
    hits: list[list[tuple[bool, ...]]] = [[] for _ in experiments]
    progress("Simulating trials", 0, len(batches))
    for done, found in enumerate(executor.map(partial(_run_batch, seed), batches)):
        hits[batches[done].number] += found
        progress("Simulating trials", done + 1, len(batches))
    return [np.sum(each, axis=0) for each in hits]


def _run_batch(seed: int, batch: _Batch) -> list[tuple[bool, ...]]:
    return [batch.experiment(np.random.default_rng([seed, batch.number, each])) for each in batch.replicates]


def _detectable(target: Target, curve: pd.DataFrame) -> dict[str, object]:
    ratios = curve["hazard_ratio"].to_numpy()
    found = [detectable_ratio(ratios, curve[name].to_numpy()) for name in ("power", "power_lower", "power_upper")]
    missed = f"no hazard ratio down to {ratios[-1]:.2g} reaches {GOAL:.0%} power" * bool(np.isnan(found[0]))
    about = {"subgroup": target.name, "kind": target.kind, "share": target.share}
    return about | named("hazard_ratio", *found) | {"note": missed}
