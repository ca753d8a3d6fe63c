"""Puts report.html together, and saves each of its figures beside it."""

from dataclasses import dataclass, field
from pathlib import Path

from ctibp.evaluate.types import Analysis, Card
from ctibp.report import diagnostics, rows, style, words
from ctibp.report.figures import features, forests, markers
from ctibp.report.figures.survival import kaplan_meier
from ctibp.report.page import write_page
from ctibp.report.types import Results
from ctibp.report.verdict import verdict
from ctibp.report.write import DESCRIPTIVE, count_patients

MOST_BYTES = 3_500_000  # of figures on the page, which must stay small enough to mail
MOST_OPEN = 8  # with more cards than this, those without a flag start folded


@dataclass
class Gallery:
    """Each figure is drawn once, for its file and for the page. Those that no longer fit are only linked to."""

    folder: Path
    shown: dict[str, str] = field(default_factory=dict)
    size: int = 0

    def add(self, name: str, svg: str) -> None:
        style.save(svg, self.folder / f"{name}.svg")
        self.size += len(svg)
        self.shown[name] = svg if self.size <= MOST_BYTES else ""


def write_document(results: Results, folder: Path) -> None:
    analysis, columns = results.analysis, results.trial.measurements.columns
    gallery = Gallery(folder / "figures")
    _draw_trial(gallery, results)
    _draw_markers(gallery, results)
    unfolded = _unfolded(analysis)
    for card in sorted(analysis.cards, key=lambda card: card.feature not in unfolded):
        _draw_card(gallery, card, results)
    write_page(
        "report.html",
        folder / "report.html",
        results=results,
        analysis=analysis,
        summary=analysis.summary,
        figures=gallery.shown,
        verdict=verdict(analysis),
        flow=count_patients(results),
        cards=list(zip(analysis.features.to_dict("records"), analysis.cards, strict=True)),
        unfolded=unfolded,
        forest_features=forests.MOST_FEATURES,
        biomarkers=rows.biomarkers(analysis, [not column.block for column in columns]),
        columns=len(columns),
        on_treatment=sum(column.measured_at is not None for column in columns),
        heat_map_patients=features.MOST_PATIENTS,
        descriptive=DESCRIPTIVE,
        rows=rows,
        diagnostics=diagnostics,
        words=words,
    )


def _unfolded(analysis: Analysis) -> set[str]:
    table = analysis.features
    notable = table.predictive | table.prognostic | (table.kind == "treatment") | (len(table) <= MOST_OPEN)
    return {*table.feature[notable], *analysis.summary["subpopulation_features"]}


def _draw_trial(gallery: Gallery, results: Results) -> None:
    analysis, trial = results.analysis, results.trial
    labels = dict(zip(analysis.features.feature, analysis.features.label, strict=True))
    gallery.add("survival", kaplan_meier([analysis.overall], trial.endpoint))
    if analysis.subpopulation_panels:
        gallery.add("subpopulations", kaplan_meier(analysis.subpopulation_panels, trial.endpoint))
    gallery.add("forest", forests.forest(forests.leading_rows(analysis.forest), labels, trial, analysis.summary["fdr"]))
    if labels:
        gallery.add("memberships", features.heat_map(analysis.patients, analysis.features, trial))


def _draw_card(gallery: Gallery, card: Card, results: Results) -> None:
    if len(card.signature):
        gallery.add(f"{card.feature}-signature", forests.signature(card.signature))
    if card.distributions:
        gallery.add(f"{card.feature}-distributions", features.distributions(card.distributions))
    landmark = results.analysis.summary["landmark"]["time"] if len(card.panels) == 1 else None
    gallery.add(f"{card.feature}-survival", kaplan_meier(card.panels, results.trial.endpoint, landmark))


def _draw_markers(gallery: Gallery, results: Results) -> None:
    analysis, endpoint = results.analysis, results.trial.endpoint
    summary, table = analysis.summary, analysis.biomarkers
    if summary["tests"]["columns"]:
        gallery.add("evidence", markers.evidence(analysis.features, table, endpoint))
    if effects := analysis.marker_effects:
        tests = table.set_index("column").loc[[effect.column for effect in effects]].to_dict("records")
        titles = [_test_title(row, summary["fdr"]) for row in tests]
        overall = summary["overall"]["hazard_ratio"] or float("nan")
        gallery.add("marker-effects", markers.effects(effects, titles, overall, endpoint))


def _test_title(row: words.Row, fdr: float) -> str:
    evidence = row["predictive_evidence"]
    flag = "flagged directly" if evidence.startswith("direct") else f"through {evidence}" if evidence else "not flagged"
    return f"{words.equals('q', words.p_value(row['predictive_q'], fdr))}, {flag}"
