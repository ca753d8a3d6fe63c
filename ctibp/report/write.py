"""One question's files: the tables, summary.json, and the page with its figures."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from ctibp.evaluate.subgroups.subpopulations import patient_table
from ctibp.evaluate.types import Analysis
from ctibp.outcomes.measures import MEASURES, Measure
from ctibp.outcomes.types import Series
from ctibp.report.schemas import SCHEMAS
from ctibp.report.summary import summary_json
from ctibp.report.tables import write_csv
from ctibp.report.trajectory_tables import trajectory_tables
from ctibp.report.types import DESCRIPTIVE, Results
from ctibp.stats.estimates import named

OF_A_QUESTION = ("patients", "subpopulations", "subgroups", "features", "biomarkers", "forest", "baseline")
OF_THE_JOINT_FIT = ("patients", "subpopulations", "features", "signatures")


def write_tables(results: Results, folder: Path) -> None:
    """`folder` is the question's own. The first question's also gets what all share."""
    folder.mkdir(parents=True, exist_ok=True)
    tables = {"exclusions": _frame(results.exclusions, "patient", "reason")}
    if results.analysis:
        tables |= _of_analysis(results.analysis)
    else:
        tables["patients"] = patient_table(results.cohort, results.study.features, [])
    if results.overview is not None:
        tables |= _shared(results, results.overview)
    if results.joint:
        (folder / "joint").mkdir(exist_ok=True)
        (folder / "joint" / "README.txt").write_text(f"{DESCRIPTIVE}\n", encoding="utf-8")
        tables |= {f"joint/{name}": getattr(results.joint, name) for name in OF_THE_JOINT_FIT}
    for name, table in tables.items():
        (folder / name).parent.mkdir(exist_ok=True)
        write_csv(SCHEMAS[name].conform(table, MEASURES[results.question.endpoint.kind]), folder / f"{name}.csv")
    (folder / "summary.json").write_text(summary_json(results), encoding="utf-8", newline="\n")


def write_report(results: Results, folder: Path, drawn: dict[str, Any]) -> None:
    """`drawn` keeps the figures that all questions share, from one call to the next."""
    from ctibp.report.document import write_document  # only a page needs matplotlib, which is slow to import

    write_document(results, folder, drawn)


def _of_analysis(analysis: Analysis) -> dict[str, pd.DataFrame]:
    """`outcomes` and `at_risk` have the numbers that are drawn in the figures."""
    drawn = [(panel, series) for panel in analysis.panels for series in panel.series]
    rows = [_series_row(panel.title, series, analysis.measure) for panel, series in drawn]
    tables = {name: getattr(analysis, name) for name in OF_A_QUESTION} | {"outcomes": pd.DataFrame(rows)}
    if len(analysis.on_treatment):
        tables["on_treatment"] = analysis.on_treatment
    at_risk = [
        row | {"time": time, "at_risk": patients}
        for row, (panel, series) in zip(rows, drawn, strict=True)
        if series.curve
        for time, patients in zip(panel.ticks, series.curve.at_risk, strict=True)
    ]
    return tables | analysis.more_tables | ({"at_risk": pd.DataFrame(at_risk)} if at_risk else {})


def _series_row(title: str, series: Series, measure: Measure) -> dict[str, Any]:
    row = {"panel": title, "label": series.label, "size": series.size, "note": series.note}
    row |= named(measure.summaries[-1], series.typical, series.typical_lower, series.typical_upper)
    return row | ({"events": series.events} if measure.event else {})


def _shared(results: Results, overview: pd.DataFrame) -> dict[str, pd.DataFrame]:
    audit, columns = results.audit, _frame(results.cohort.measurements.columns, "name", "type", "measured_at")
    return {
        "questions": overview,
        **trajectory_tables(results.study),
        "signatures": results.study.description.signatures,
        **({"gene_sets": results.study.description.gene_sets} if results.cohort.omics.gene_sets else {}),
        "audit": _frame(audit.remarks, "topic", "column", "text"),
        "columns": columns.rename(columns={"name": "column"}).assign(
            control_missing_share=audit.missing[0],
            treated_missing_share=audit.missing[1],
            imbalance=audit.imbalance,
            held_out_fit=results.fit.diagnostics.held_out_fit,
        ),
    }


def _frame(records: Sequence[Any], *fields: str) -> pd.DataFrame:
    return pd.DataFrame({field: [getattr(record, field) for record in records] for field in fields})
