"""`ctibp explain`: marker panels and bedside rules for a finished run's features."""

from collections.abc import Sequence
from fnmatch import fnmatchcase
from pathlib import Path

from threadpoolctl import threadpool_limits

from ctibp.commands.findings import Freezer
from ctibp.commands.targets import flagged_targets, named_targets, parted
from ctibp.describe.explain.assays import StoredTool
from ctibp.describe.explain.explain import explain, explain_patient
from ctibp.describe.explain.types import Explained, Explanation
from ctibp.errors import InputError
from ctibp.evaluate.subgroups.selected import selected_effects
from ctibp.outcomes.confirmatory import Contrast
from ctibp.report.explain import Effects, write_explanation
from ctibp.report.site import home
from ctibp.store.explained import JOB, save_assays
from ctibp.store.folder import hold
from ctibp.store.stored import Answer, StoredRun, open_run
from ctibp.text import fold, shorten, suggestion
from ctibp.work import Progress, no_progress


def explain_run(
    folder: Path,
    features: Sequence[str] = (),
    exclude: Sequence[str] = (),
    patient: str | None = None,
    size: int = 3,
    question: str | None = None,
    progress: Progress = no_progress,
) -> Explanation:
    """Write `folder`/explain for the named features, columns or subgroups, or else for the flagged ones."""
    open_run(folder)  # so that no lock is left in a folder that holds no run
    with hold(folder, inputs=[folder]) as held, held.stage(JOB, outdates=["plan"]) as staging, threadpool_limits(1):
        run = open_run(folder)
        cohort, answers = run.cohort, run.answers(question)
        targets = named_targets(run, answers, features) if features else flagged_targets(run, answers)
        excluded = _excluded_columns(cohort.measurements.names, exclude)
        row = None if patient is None else _patient_row(run, patient)
        explanation = explain(cohort, targets, run.settings.model.seed, excluded, size, progress)
        if row is not None:
            groups = [target.group for target in targets if target.group.is_feature] or run.features
            explanation.tables["patient"] = explain_patient(cohort, run.model, [each.name for each in groups], row)
        effects = [_effects(answer, explanation) for answer in answers]
        write_explanation(explanation, effects, home(cohort.titles.trial, folder / JOB, folder), staging / JOB)
        save_assays(explanation, staging / JOB)
    return explanation


def _effects(answer: Answer, explanation: Explanation) -> Effects:
    freezer, cells = Freezer(answer, "predictive"), answer.run.cohort.measurements

    def forecast(explained: Explained, tool: str | None) -> Contrast:
        """The very one that `plan` and `confirm` will use."""
        if tool is None:
            return freezer.of_group(explained.target.group).forecast
        return freezer.of_assay(StoredTool(explained.feature, tool, explained.tools[tool], cells)).forecast

    table = selected_effects(answer.outcome, answer.question.rows, explanation.features, forecast)
    return Effects(answer.question.folder, answer.summary, table)


def _excluded_columns(names: list[str], asked: Sequence[str]) -> list[str]:
    """A misspelt name is refused, since the marker would otherwise turn up in a panel."""
    folded, excluded, problems = [fold(name) for name in names] if asked else [], set(), []

    def matches(pattern: str) -> list[str]:
        if pattern in names:
            return [pattern]
        wanted = fold(pattern)
        return [n for n, f in zip(names, folded, strict=True) if f == wanted or fnmatchcase(f, wanted)]

    for pattern in filter(str.strip, parted(asked, matches)):
        excluded.update(found := matches(pattern))
        if not found:
            problems.append(f"--exclude: no column matches '{shorten(pattern)}'. {suggestion(pattern, names)}")
    if problems:
        raise InputError(*problems)
    return [name for name in names if name in excluded]


def _patient_row(run: StoredRun, patient: str) -> int:
    patients = run.cohort.patients
    if patient in patients:
        return patients.index(patient)
    alike = [row for row, each in enumerate(patients) if fold(each) == fold(patient)]
    if len(alike) == 1:
        return alike[0]
    exclusions = run.table("exclusions")
    for reason in exclusions["reason"][exclusions["patient"] == patient]:
        raise InputError(f"--patient: '{shorten(patient)}' was left out of this run ({reason}). Try `ctibp assign`.")
    raise InputError(
        f"--patient: this run has no patient '{shorten(patient)}'. Give an id as patients.csv has it, "
        f"such as '{shorten(patients[0])}'."
    )
