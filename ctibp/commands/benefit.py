"""`ctibp benefit`: how much each patient of a finished run would gain from the drug."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ctibp.commands.executors import open_executor
from ctibp.commands.forests import JOB, baseline_of
from ctibp.commands.targets import named_targets
from ctibp.errors import InputError
from ctibp.evaluate.benefit.assays import FEWEST_ASSAYED, choose_assays
from ctibp.evaluate.benefit.curves.fit import fit_curves
from ctibp.evaluate.benefit.curves.summary import curve_table, obstacle
from ctibp.evaluate.benefit.estimate import Benefit, estimate_benefit
from ctibp.evaluate.benefit.forest.inputs import Baseline, Input
from ctibp.features.groups import Group
from ctibp.features.markers import Markers
from ctibp.report.benefit.page import write_benefit_page
from ctibp.report.benefit.tables import Along, Assays, Findings, write_tables
from ctibp.store import forest
from ctibp.store.folder import publish
from ctibp.store.stored import Answer, StoredRun, open_run
from ctibp.text import fold, shorten, suggestion
from ctibp.work import Progress, no_progress

CURVE_CHAINS, CURVE_DRAWS = 4, 500
DEFAULT_CURVES, LEAST_SHARE = 3, 0.05  # without --marker: the inputs that the predictions go with most
MOST_CURVES = 50

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Request:
    markers: Sequence[str] = ()
    next_assay: str | None = None
    count: int = 0
    question: str | None = None


def benefit_run(
    folder: Path, request: Request, jobs: int | None = None, progress: Progress = no_progress
) -> list[Findings]:
    """Write `folder`/benefit. The first question's files go there, and the others' in folders as in the run."""
    if not open_run(folder).cohort.controlled:  # asked first, so that no lock is left in a folder that holds no run
        raise InputError(
            f"The run in {folder} has a single arm. Without controls, what a patient gains from the drug cannot be "
            "told from how they would have done anyway. For prognostic markers, see its report or `ctibp explain`."
        )
    with publish(folder, JOB, inputs=[folder]) as staging, open_executor(jobs) as executor:
        run = open_run(folder)
        cohort, answers, seed = run.cohort, run.answers(request.question), run.settings.model.seed
        baseline = baseline_of(run, cohort.measurements.baseline(), cohort.subgroups)
        markers, asked = Markers(baseline.measurements), _asked_markers(run, answers, baseline, request.markers)
        assays = _assays(markers, answers, request, seed) if request.next_assay else None
        found: list[Findings] = []
        for answer in answers:
            benefit = estimate_benefit(
                answer.outcome, answer.question.rows, baseline, markers, seed, executor, progress
            )
            drawn = asked or _leading_markers(run, answer, baseline, benefit)
            curves = [curve for each in drawn if (curve := _with_curve(answer, each, seed))]
            place = answer.question.folder if found else "."
            labels = answer.table("features").set_index("feature")["label"].to_dict()
            found.append(
                Findings(cohort, answer.question, answer.summary, place, benefit, curves, bool(asked), assays, labels)
            )
        for findings in found:
            _write(findings, found, staging / JOB, folder)
    return found


def _write(findings: Findings, every: list[Findings], staging: Path, run_folder: Path) -> None:
    saved = forest.SavedForest(findings.question.name, findings.horizon, findings.benefit.forest)
    forest.save_forest(saved, staging / findings.place / forest.FOLDER)
    write_tables(findings, staging / findings.place)
    write_benefit_page(findings, every, staging / findings.place, run_folder / JOB, run_folder)
    if findings.doubt:
        log.warning("%s: %s", findings.question.name, findings.doubt)


def _asked_markers(run: StoredRun, answers: Sequence[Answer], baseline: Baseline, names: Sequence[str]) -> list[Along]:
    targets = named_targets(run, answers, names, "--marker") if names else []
    if len(targets) > MOST_CURVES:
        raise InputError(f"--marker: {len(targets)} were named, and the limit is {MOST_CURVES}.")
    asked = [_along(baseline, target.group) for target in targets]
    for each in asked:
        reasons = [obstacle(answer.outcome, each.values[answer.question.rows]) for answer in answers]
        if all(reasons):
            raise InputError(f"--marker: no curve can be drawn along '{shorten(each.name)}': {reasons[0]}.")
    return asked


def _leading_markers(run: StoredRun, answer: Answer, baseline: Baseline, benefit: Benefit) -> list[Along]:
    inputs = benefit.forest.binning.inputs
    names = dict.fromkeys(inputs[k].name for k in np.argsort(-benefit.shares) if benefit.shares[k] >= LEAST_SHARE)
    return [_along(baseline, each.group) for each in named_targets(run, [answer], list(names)[:DEFAULT_CURVES])]


def _along(baseline: Baseline, group: Group) -> Along:
    if group.kind == "treatment":
        raise InputError(
            f"--marker: {group.name} is measured on treatment, so controls do not have it and no effect can be "
            "drawn along it. Name a global feature or a baseline column."
        )
    if group.kind == "global":
        return Along(group.name, "feature", baseline.derived[Input(group.name, "score")], ())
    if group.kind == "column":
        cells = baseline.measurements
        column = cells.columns[place := cells.names.index(group.name)]
        if column.type != "categorical":
            return Along(group.name, "column", cells.values[:, place], column.levels)
    return Along(group.name, group.kind, group.membership, group.sides[::-1])


def _with_curve(answer: Answer, along: Along, seed: int) -> Along | None:
    values = along.values[answer.question.rows]
    if reason := obstacle(answer.outcome, values):
        log.warning("%s has no curve along %s: %s.", answer.question.name, along.name, reason)
        return None
    curves = fit_curves(answer.outcome, values, CURVE_CHAINS, CURVE_DRAWS, seed)
    return along._replace(curve=curve_table(answer.outcome, curves))


def _assays(markers: Markers, answers: Sequence[Answer], request: Request, seed: int) -> Assays:
    names, asked = markers.measurements.names, request.next_assay or ""
    matches = [asked] if asked in names else [name for name in names if fold(name) == fold(asked)]
    if not matches:
        raise InputError(
            f"--next-assay: this run has no baseline column '{shorten(asked)}'. {suggestion(asked, names)}"
        )
    column, eligible = names.index(matches[0]), np.any([answer.question.rows for answer in answers], axis=0)
    lacking = np.isnan(markers.measurements.values[:, column])
    if not (lacking & eligible).any():
        raise InputError(f"--next-assay: every patient with an endpoint has '{shorten(asked)}' already.")
    if (~lacking).sum() < FEWEST_ASSAYED or not markers.varies[markers.column == column].any():
        raise InputError(
            f"--next-assay: '{shorten(asked)}' needs at least {FEWEST_ASSAYED} results, not all alike, to tell who "
            "would teach most. Assay a first batch at random, and run again."
        )
    choice = choose_assays(markers, column, eligible, request.count, seed)
    return Assays(markers.measurements.columns[column], int((lacking & eligible).sum()), choice)
