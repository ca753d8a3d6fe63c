"""`ctibp explain`: marker panels and bedside rules for a finished run's features."""

from collections.abc import Sequence
from fnmatch import fnmatchcase
from pathlib import Path

from threadpoolctl import threadpool_limits

from ctibp.describe.explain.explain import Findings, explain, explain_patient
from ctibp.describe.explain.types import Explanation
from ctibp.errors import InputError
from ctibp.report.explain import write_explanation
from ctibp.store.folder import publish
from ctibp.store.stored import StoredRun, open_run
from ctibp.text import fold, quoted, shorten, suggestion
from ctibp.work import Progress, no_progress

JOB = "explain"


def explain_run(
    folder: Path,
    features: Sequence[str] = (),
    exclude: Sequence[str] = (),
    patient: str | None = None,
    size: int = 3,
    progress: Progress = no_progress,
) -> Explanation:
    """Write `folder`/explain for the named features, or else for the flagged ones."""
    open_run(folder)  # so that no lock is left in a folder that holds no run
    with publish(folder, JOB, inputs=[folder]) as staging, threadpool_limits(1):
        run = open_run(folder)
        trial = run.trial
        findings = Findings(
            run.table("features"), run.table("patients"), run.summary["horizon"], run.settings.model.seed
        )
        names = _feature_names(findings, features)
        excluded = _excluded_columns(trial.measurements.names, exclude)
        row = None if patient is None else _patient_row(run, patient)
        explanation = explain(trial, findings, names, excluded, size, progress)
        if row is not None:
            asked = names or list(findings.features["feature"])
            explanation.tables["patient"] = explain_patient(trial, run.model, asked, row)
        write_explanation(explanation, run.summary, staging / JOB)
    return explanation


def _feature_names(findings: Findings, asked: Sequence[str]) -> list[str]:
    table = findings.features
    known = list(table["feature"])
    if not asked:
        flagged = table[table["predictive"].eq(True) | table["prognostic"].eq(True)]
        return list(flagged.sort_values("predictive", ascending=False, kind="stable")["feature"])
    names = list(dict.fromkeys(name.strip().upper() for each in asked for name in each.split(",")))
    if unknown := [name for name in names if name not in known]:
        remedy = f"Choose from {quoted(known, 30)}." if known else "It found none to explain."
        raise InputError(f"--feature: this run has no feature {quoted(unknown)}. {remedy}")
    return names


def _excluded_columns(names: list[str], asked: Sequence[str]) -> list[str]:
    """A misspelt name is refused, since the marker would otherwise turn up in a panel."""
    folded, excluded, problems = [fold(name) for name in names] if asked else [], set(), []

    def matches(pattern: str) -> list[str]:
        if pattern in names:
            return [pattern]
        wanted = fold(pattern)
        return [n for n, f in zip(names, folded, strict=True) if f == wanted or fnmatchcase(f, wanted)]

    for each in asked:
        for pattern in [each] if matches(each) else filter(str.strip, each.split(",")):
            excluded.update(found := matches(pattern))
            if not found:
                problems.append(f"--exclude: no column matches '{shorten(pattern)}'. {suggestion(pattern, names)}")
    if problems:
        raise InputError(*problems)
    return [name for name in names if name in excluded]


def _patient_row(run: StoredRun, patient: str) -> int:
    patients = run.trial.patients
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
