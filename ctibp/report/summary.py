"""summary.json and questions.csv: what they hold, and how they are made. docs/outputs.md says what it means."""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict

from ctibp import FORMAT_VERSION
from ctibp.features.types import Fit
from ctibp.outcomes.measures import MEASURES
from ctibp.report.types import DESCRIPTIVE, Results
from ctibp.report.verdict import predictive_names
from ctibp.report.words import ENDS
from ctibp.stats.estimates import json_ready

Estimates = dict[str, int | float | str | None]  # under the measure's own keys


class _Part(BaseModel):
    model_config = ConfigDict(extra="forbid", ser_json_inf_nan="null")


class _Question(_Part):
    name: str
    folder: str
    asked: int  # questions in the run
    note: str  # why it could not be analysed


class _Flagged(_Part):
    subgroups: list[str]
    features: list[str]
    direct: int
    columns: int


class _Heterogeneity(_Part):
    joint_only: bool
    carriers: list[str]
    withheld: dict[str, str]


class _Flow(_Part):
    exported: int
    fitted: int
    excluded: int
    reasons: dict[str, int]


class _Diagnostics(_Part):
    converged: bool
    warnings: list[str]
    stages: dict[str, dict[str, Any]]
    features: dict[str, dict[str, Any]]
    held_out_fit: dict[str, float] | None = None  # at the top of the run only


class Summary(_Part):
    """A key with a default is left out where it does not apply, as to a question that could not be analysed."""

    format_version: int
    question: _Question
    unanswered: dict[str, str]  # the run's questions that could not be analysed, and why
    endpoint: dict[str, str]
    patients: int | None = None
    events: int | None = None
    strata: int | None = None
    horizon: float | None = None
    follow_up: Estimates | None = None
    arms: dict[Literal["control", "treated"], Estimates] | None = None
    overall: Estimates | None = None
    heterogeneity_p: float | None
    heterogeneity: _Heterogeneity | None = None
    fdr: float | None = None
    tests: dict[Literal["subgroups", "features", "columns"], int] | None = None
    flagged: dict[Literal["prognostic", "predictive"], _Flagged] | None = None
    subpopulation_features: list[str]
    subpopulation_groups: list[dict[str, Any]]
    landmark: Estimates | None = None
    on_treatment: dict[str, int | list[str]] | None = None
    flow: _Flow
    joint: dict[str, Any] | None
    provenance: dict[str, Any]
    diagnostics: _Diagnostics


def summary_json(results: Results) -> str:
    question, diagnostics = results.question, _diagnostics(results.fit)
    if question.folder == ".":
        shares = results.fit.diagnostics.held_out_fit.tolist()
        diagnostics["held_out_fit"] = dict(zip(results.cohort.measurements.names, shares, strict=True))
    joint = None
    if results.joint and results.joint_fit:
        joint = {"note": DESCRIPTIVE, **results.joint.summary, "diagnostics": _diagnostics(results.joint_fit)}
    asked = len(results.cohort.questions)
    content = {
        "format_version": FORMAT_VERSION,
        "question": {"name": question.name, "folder": question.folder, "asked": asked, "note": question.obstacle},
        "unanswered": {each.name: each.obstacle for each in results.cohort.questions if each.obstacle},
        "endpoint": question.endpoint.about,
        "heterogeneity_p": None,
        "subpopulation_features": [],
        "subpopulation_groups": [],
        **(results.analysis.summary if results.analysis else {}),
        "flow": results.flow,
        "joint": joint,
        "provenance": results.provenance,
        "diagnostics": diagnostics,
    }
    return Summary.model_validate(content).model_dump_json(indent=2, exclude_unset=True) + "\n"


def overview_row(results: Results) -> dict[str, Any]:
    """The question's row of questions.csv."""
    question, arms, analysis = results.question, results.cohort.arm_names, results.analysis
    measure, summary = MEASURES[question.endpoint.kind], analysis.summary if analysis else {}
    overall, events = summary.get("overall", {}), question.endpoint.events
    return {
        "question": question.name,
        "folder": question.folder,
        "endpoint": question.endpoint.name,
        "treated": arms[question.arm],
        "control": arms[0],
        "measure": measure.name,
        "patients": question.rows.sum(),
        "events": None if events is None else events[question.rows].sum(),
        **{f"effect{end}": overall.get(measure.key + end) for end in ENDS},
        "p": overall.get("p"),
        "heterogeneity_p": summary.get("heterogeneity_p"),
        "predictive_subgroups": "; ".join(summary["flagged"]["predictive"]["subgroups"]) if analysis else "",
        "predictive": "; ".join(predictive_names(analysis)) if analysis else "",
        "note": f"not analysed: {question.obstacle}" if question.obstacle else overall["note"],
    }


def _diagnostics(fit: Fit) -> dict[str, Any]:
    features = {each.name: {"stability": each.stability, "shape": each.shape} for each in fit.features}
    found = fit.diagnostics
    return json_ready(
        {"converged": found.converged, "warnings": found.warnings, "stages": found.stages, "features": features}
    )
