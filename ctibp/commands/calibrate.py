"""`ctibp calibrate`: the false-flag rate and the power of the tests, on the user's own patients."""

import logging
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from ctibp.commands.core import model_options
from ctibp.commands.executors import open_executor
from ctibp.commands.replicates import (
    DROPOUT,
    HIDDEN,
    Batch,
    Bench,
    Experiment,
    Target,
    find_targets,
    make_bench,
    run_batch,
)
from ctibp.data.load import load_cohort
from ctibp.describe.labels import Labels
from ctibp.evaluate.screen.power import GOAL, detectable_effect, effects_to_try, rate
from ctibp.evaluate.study import with_features
from ctibp.features.ibp.fit import fit
from ctibp.features.markers import Markers
from ctibp.outcomes.kinds import outcome_of
from ctibp.outcomes.measures import Measure
from ctibp.report.calibration import Calibration, write_calibration
from ctibp.report.site import REPORT, home
from ctibp.settings.pipeline import Settings
from ctibp.stats.estimates import named
from ctibp.store.folder import publish
from ctibp.work import Executor, Progress, no_progress

REPLICATES, REPLICATES_IF_LARGE, LARGE_CELLS = 1000, 200, 500_000
BATCH = 20

log = logging.getLogger(__name__)


class _Null(NamedTuple):
    scenario: str
    experiment: Experiment
    flags: tuple[str, ...] = ("predictive",)  # that its experiment tells of


def calibrate(
    settings: Settings,
    out: Path,
    *,
    question: str | None = None,
    replicates: int | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    progress: Progress = no_progress,
) -> Calibration:
    with publish(out, "calibrate", inputs=settings.input_paths()) as staging:
        cohort, _ = load_cohort(settings)
        asked, baseline = cohort.question(question), cohort.measurements.baseline()
        with open_executor(jobs, scheduler) as executor:
            fitted = fit(baseline, cohort.treated, model_options(settings), executor, progress)
        for warning in fitted.diagnostics.warnings:
            log.warning("%s", warning)
        # The tests are many small numpy calls, which threads would take in turn.
        with open_executor(jobs, scheduler, processes=True) as executor:
            markers = with_features(Markers(baseline), fitted).of_patients(asked.rows)
            bench = make_bench(cohort.trial(asked), markers, settings.fdr)
            trials = replicates or (REPLICATES if baseline.values.size <= LARGE_CELLS else REPLICATES_IF_LARGE)
            calibration = measure(bench, find_targets(bench), trials, settings.model.seed, executor, progress)
        calibration = calibration._replace(question=Labels(cohort).question(asked))
        run_folder = out if (out / REPORT).exists() else out.resolve().parent
        write_calibration(calibration, home(cohort.titles.trial, out, run_folder), staging)
    return calibration


def measure(
    bench: Bench, targets: list[Target], trials: int, seed: int, executor: Executor, progress: Progress
) -> Calibration:
    outcome, each = outcome_of(bench.trial), min(trials, max(trials // 10, 40))
    key, grid = outcome.measure.key, [(t, effect) for t in targets for effect in effects_to_try(outcome, t.share)]
    nulls = _nulls(bench, outcome.measure)
    experiments = [(null.experiment, trials) for null in nulls]
    experiments += [(partial(bench.planted, target, effect), each) for target, effect in grid]
    counted = _count_hits(experiments, seed, executor, progress)
    false, found = counted[: len(nulls)], counted[len(nulls) :]
    false_flags = pd.DataFrame(
        {"flag": flag, "scenario": null.scenario} | rate("rate", hits, trials)
        for null, by_flag in zip(nulls, false, strict=True)
        for flag, hits in zip(null.flags, by_flag, strict=True)
    ).sort_values("flag", kind="stable", ignore_index=True)
    power = pd.DataFrame(
        [
            {"subgroup": target.name, key: effect} | rate("power", hits, each)
            for (target, effect), (hits,) in zip(grid, found, strict=True)
        ],
        columns=["subgroup", key, *rate("power", 0, 1)],
    )
    detectable = pd.DataFrame(
        [_detectable(target, power[power["subgroup"] == target.name], outcome.measure) for target in targets],
        columns=["subgroup", "kind", "share", *named(key, 0, 0, 0), "note"],
    )
    power[key] = outcome.measure.shown(power[key].astype(float))
    counts = {name: int(count[0]) for name, count in outcome.counts(outcome.everyone).items()}
    return Calibration(outcome.measure, bench.trial.controlled, counts, bench.fdr, GOAL, false_flags, power, detectable)


def _nulls(bench: Bench, measure: Measure) -> list[_Null]:
    if not bench.trial.controlled:
        return [_Null("outcomes dealt at random", bench.uniform, ("prognostic",))]
    uniform = f"{measure.name} {measure.shown(bench.uniform_effect):.3g} in everyone, no prognostic marker"
    return [
        _Null("arms randomized anew, real outcomes", bench.rerandomized),
        _Null(uniform, bench.uniform, ("predictive", "prognostic")),
        *(_Null(f"real risk; {cause}", partial(bench.hidden, cause)) for cause in HIDDEN),
        *([_Null(f"real risk; {DROPOUT}", bench.dropout)] if len(bench.dropout_markers) else []),
    ]


def _count_hits(
    experiments: list[tuple[Experiment, int]], seed: int, executor: Executor, progress: Progress
) -> list[np.ndarray]:
    batches = [
        Batch(number, range(start, min(start + BATCH, trials)))
        for number, (_, trials) in enumerate(experiments)
        for start in range(0, trials, BATCH)
    ]
    hits: list[list[tuple[bool, ...]]] = [[] for _ in experiments]
    progress("Simulating trials", 0, len(batches))
    for done, found in enumerate(executor.map(partial(run_batch, [each for each, _ in experiments], seed), batches)):
        hits[batches[done].number] += found
        progress("Simulating trials", done + 1, len(batches))
    return [np.sum(each, axis=0) for each in hits]


def _detectable(target: Target, curve: pd.DataFrame, measure: Measure) -> dict[str, object]:
    effects = curve[measure.key].to_numpy()
    found = [detectable_effect(effects, curve[name].to_numpy()) for name in ("power", "power_lower", "power_upper")]
    lower, upper = found[1:] if effects[-1] < 0 else found[:0:-1]  # less power takes a stronger effect
    missed = f"no {measure.name} as far as {measure.shown(effects[-1]):.2g} reaches {GOAL:.0%} power"
    about = {"subgroup": target.name, "kind": target.kind, "share": target.share}
    estimates = named(measure.key, *measure.shown(np.array([found[0], lower, upper])))
    return about | estimates | {"note": missed * bool(np.isnan(found[0]))}
