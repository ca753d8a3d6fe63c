"""A run's files: the tables, summary.json, and the page with its figures."""

from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from pydantic_core import to_json

from ctibp.evaluate.types import Analysis
from ctibp.features.types import Fit
from ctibp.report.tables import write_csv
from ctibp.report.types import Results

FORMAT_VERSION = 1

DESCRIPTIVE = (
    "The joint fit is descriptive. It saw the endpoint, so its groups differ in the endpoint by "
    "construction, and nothing in it is evidence of a prognostic or a predictive effect. Its features are "
    "its own: they need not be the main analysis's features of the same names."
)

_SHARED = ("patients", "subpopulations", "features", "signatures")


def write_tables(results: Results, folder: Path) -> None:
    audit = results.audit
    tables = {
        **{name: getattr(results.analysis, name) for name in (*_SHARED, "biomarkers", "forest", "baseline")},
        "at_risk": _at_risk(results.analysis),
        "columns": _columns(results),
        "exclusions": _frame(audit.exclusions, "patient", "reason"),
        "audit": _frame(audit.remarks, "topic", "column", "text"),
    }
    folder.mkdir(parents=True, exist_ok=True)
    if results.joint:
        (folder / "joint").mkdir(exist_ok=True)
        (folder / "joint" / "README.txt").write_text(f"{DESCRIPTIVE}\n", encoding="utf-8")
        tables |= {f"joint/{name}": getattr(results.joint, name) for name in _SHARED}
    for name, table in tables.items():
        write_csv(table, folder / f"{name}.csv")
    summary = to_json(_summary(results), indent=2, inf_nan_mode="null", fallback=np.generic.item)
    (folder / "summary.json").write_bytes(summary + b"\n")


def write_report(results: Results, folder: Path) -> None:
    from ctibp.report.document import write_document  # only a page needs matplotlib, which is slow to import

    write_document(results, folder)


def count_patients(results: Results) -> dict[str, Any]:
    """Who was in the export, and how many were left out for each reason."""
    reasons = Counter(exclusion.reason for exclusion in results.audit.exclusions)
    return {
        "exported": len(results.trial.patients) + reasons.total(),
        "excluded": reasons.total(),
        "reasons": dict(sorted(reasons.items(), key=lambda item: (-item[1], item[0]))),
    }


def _summary(results: Results) -> dict[str, Any]:
    held_out_fit = dict(
        zip(results.trial.measurements.names, results.fit.diagnostics.held_out_fit.tolist(), strict=True)
    )
    joint = None
    if results.joint and results.joint_fit:
        joint = {"note": DESCRIPTIVE, **results.joint.summary, "diagnostics": _diagnostics(results.joint_fit)}
    return {
        "format_version": FORMAT_VERSION,
        **results.analysis.summary,
        "flow": count_patients(results),
        "joint": joint,
        "provenance": results.provenance,
        "diagnostics": _diagnostics(results.fit) | {"held_out_fit": held_out_fit},  # the long part goes last
    }


def _diagnostics(fit: Fit) -> dict[str, Any]:
    return {
        "converged": fit.diagnostics.converged,
        "warnings": fit.diagnostics.warnings,
        "stages": fit.diagnostics.stages,
        "features": {each.name: {"stability": each.stability, "shape": each.shape} for each in fit.features},
    }


def _frame(records: tuple[Any, ...], *fields: str) -> pd.DataFrame:
    return pd.DataFrame({field: [getattr(record, field) for record in records] for field in fields})


def _columns(results: Results) -> pd.DataFrame:
    columns = _frame(results.trial.measurements.columns, "name", "type", "measured_at")
    return columns.rename(columns={"name": "column"}).assign(
        control_missing_share=results.audit.missing[0],
        treated_missing_share=results.audit.missing[1],
        imbalance=results.audit.imbalance,
        held_out_fit=results.fit.diagnostics.held_out_fit,
    )


def _at_risk(analysis: Analysis) -> pd.DataFrame:
    """The numbers printed with every Kaplan-Meier curve."""
    panels = [analysis.overall, *analysis.subpopulation_panels]
    panels += [panel for card in analysis.cards for panel in card.panels]
    return pd.DataFrame(
        {
            **{"panel": panel.title, "label": curve.label, "time": time, "at_risk": at_risk},
            **{"size": curve.size, "events": curve.events, "median_time": curve.median},
            **{"median_time_lower": curve.median_lower, "median_time_upper": curve.median_upper},
            "note": curve.note,
        }
        for panel in panels
        for curve in panel.curves
        for time, at_risk in zip(panel.ticks, curve.at_risk, strict=True)
    )
