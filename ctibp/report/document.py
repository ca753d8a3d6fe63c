"""Puts a question's report.html together."""

from functools import partial
from pathlib import Path
from typing import Any

from ctibp.evaluate.types import Analysis
from ctibp.report import words
from ctibp.report.figures import features, forests, trajectories
from ctibp.report.gallery import Drawn, Gallery, draw_all, outcome_figure, titled
from ctibp.report.page import write_page
from ctibp.report.plain.summary import plain_summary
from ctibp.report.rows import cells, diagnostics, gene_sets, groups, markers, on_treatment, over_time, questions, trial
from ctibp.report.sides import by_anchor, forest_sides, links
from ctibp.report.site import REPORT, Home
from ctibp.report.tables import records
from ctibp.report.types import DESCRIPTIVE, Results
from ctibp.report.verdict import verdict

MOST_OPEN = 8  # with more cards than this, those without a flag start folded
ROWS = {
    module.__name__.rpartition(".")[2]: module
    for module in (cells, diagnostics, gene_sets, groups, markers, on_treatment, over_time, questions, trial)
}


def write_document(results: Results, folder: Path, drawn: dict[str, Drawn]) -> None:
    top = "../" * len(Path(results.question.folder).parts)
    shared = {"results": results, "labels": results.labels, "home": Home(results.labels.trial), "top": top}
    shared |= {"rows": ROWS, "words": words}
    if (analysis := results.analysis) is None:
        write_page("unanswered.html", folder / REPORT, **shared)
        return
    gallery, unfolded = Gallery(folder / "figures", drawn), _unfolded(analysis)
    draw_all(gallery, results, analysis, unfolded)
    write_page(
        REPORT, folder / REPORT, **shared, **_context(results, analysis), figures=gallery.shown, unfolded=unfolded
    )


def _context(results: Results, analysis: Analysis) -> dict[str, Any]:
    terms, columns = results.terms, results.cohort.measurements.columns
    return {
        "analysis": analysis,
        "terms": terms,
        "summary": analysis.summary,
        "measure": analysis.measure,
        "plain": plain_summary(results, analysis),
        "verdict": verdict(results, analysis),
        "flow": results.flow,
        "cards": list(zip(records(analysis.features), results.study.description.cards, strict=True)),
        "groups": by_anchor(analysis),
        "sides": forest_sides(analysis),
        "links": links(analysis),
        "figure_of": partial(outcome_figure, terms=terms),
        "titled": partial(titled, terms=terms),
        "biomarkers": markers.biomarkers(analysis, terms, [not column.block for column in columns]),
        "columns": len(columns),
        "on_treatment": sum(column.measured_at is not None for column in columns),
        "forest_features": forests.MOST_FEATURES,
        "heat_map_patients": features.MOST_PATIENTS,
        "trajectory_lines": trajectories.MOST_LINES,
        "descriptive": DESCRIPTIVE,
    }


def _unfolded(analysis: Analysis) -> set[str]:
    table = analysis.features
    notable = table.predictive | table.prognostic | (table.kind == "treatment") | (len(table) <= MOST_OPEN)
    return {*table.feature[notable], *analysis.summary["subpopulation_features"]}
