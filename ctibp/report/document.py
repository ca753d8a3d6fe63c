"""Puts a question's report.html together, and saves each of its figures beside it."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from ctibp.describe.cards import Card
from ctibp.evaluate.types import Analysis, Shown
from ctibp.report import diagnostics, over_time, rows, style, words
from ctibp.report.figures import features, forests, markers
from ctibp.report.figures.outcomes import outcomes
from ctibp.report.page import write_page
from ctibp.report.types import DESCRIPTIVE, Results
from ctibp.report.verdict import verdict

PAGE = "report.html"
MOST_BYTES = 3_500_000  # of figures on the page, which must stay small enough to mail
MOST_OPEN = 8  # with more cards than this, those without a flag start folded


@dataclass
class Gallery:
    """Each figure is drawn once, for its file and for the page. Those that no longer fit are only linked to."""

    folder: Path
    drawn: dict[str, str]  # those that every question shares
    shown: dict[str, str] = field(default_factory=dict)
    size: int = 0

    def add(self, name: str, svg: str) -> None:
        style.save(svg, self.folder / f"{name}.svg")
        self.size += len(svg)
        self.shown[name] = svg if self.size <= MOST_BYTES else ""

    def share(self, name: str, draw: Callable[[], str]) -> None:
        if name not in self.drawn:
            self.drawn[name] = draw()
        self.add(name, self.drawn[name])


def write_document(results: Results, folder: Path, drawn: dict[str, str]) -> None:
    top = "../" * len(Path(results.question.folder).parts)
    shared = {"results": results, "top": top, "rows": rows, "words": words}
    if (analysis := results.analysis) is None:
        write_page("unanswered.html", folder / PAGE, **shared)
        return
    columns, gallery = results.cohort.measurements.columns, Gallery(folder / "figures", drawn)
    unfolded, groups = _unfolded(analysis), _by_figure(analysis)
    _draw_trial(gallery, results, analysis)
    _draw_markers(gallery, results, analysis)
    cards = {card.feature: card for card in results.study.description.cards}
    for name in sorted(groups, key=lambda name: name in cards and name not in unfolded):
        if name in cards:
            _draw_card(gallery, cards[name])
        gallery.add(_outcome_figure(name, results), outcomes(groups[name].panels, results.trial.endpoint))
    write_page(
        PAGE,
        folder / PAGE,
        **shared,
        analysis=analysis,
        summary=analysis.summary,
        measure=analysis.measure,
        figures=gallery.shown,
        figure_of=partial(_outcome_figure, results=results),
        verdict=verdict(analysis),
        flow=results.flow,
        cards=list(zip(analysis.features.to_dict("records"), cards.values(), strict=True)),
        groups=groups,
        unfolded=unfolded,
        forest_features=forests.MOST_FEATURES,
        biomarkers=rows.biomarkers(analysis, [not column.block for column in columns]),
        columns=len(columns),
        on_treatment=sum(column.measured_at is not None for column in columns),
        heat_map_patients=features.MOST_PATIENTS,
        descriptive=DESCRIPTIVE,
        diagnostics=diagnostics,
        over_time=over_time,
    )


def _by_figure(analysis: Analysis) -> dict[str, Shown]:
    """A user's name may not suit a file, so subgroups and columns are numbered."""
    groups: dict[str, Shown] = {}
    for shown in analysis.shown:
        number = 1 + sum(each.split.kind == shown.split.kind for each in groups.values())
        groups[shown.split.name if shown.split.is_feature else f"{shown.split.kind}-{number}"] = shown
    return groups


def _outcome_figure(name: str, results: Results) -> str:
    return f"{name}-{'survival' if results.question.endpoint.kind == 'survival' else 'outcome'}".lstrip("-")


def _unfolded(analysis: Analysis) -> set[str]:
    table = analysis.features
    notable = table.predictive | table.prognostic | (table.kind == "treatment") | (len(table) <= MOST_OPEN)
    return {*table.feature[notable], *analysis.summary["subpopulation_features"]}


def _draw_trial(gallery: Gallery, results: Results, analysis: Analysis) -> None:
    trial, labels = results.trial, dict(zip(analysis.features.feature, analysis.features.label, strict=True))
    gallery.add(_outcome_figure("", results), outcomes([analysis.overall], trial.endpoint))
    if analysis.subpopulation_panels:
        gallery.add("subpopulations", outcomes(analysis.subpopulation_panels, trial.endpoint))
    if analysis.controlled:
        leading = forests.leading_rows(analysis.forest)
        gallery.add("forest", forests.forest(leading, labels, trial, analysis.summary["fdr"]))
    if labels:
        gallery.share("memberships", partial(features.heat_map, analysis.patients, analysis.features, results.cohort))


def _draw_card(gallery: Gallery, card: Card) -> None:
    if len(card.signature):
        gallery.share(f"{card.feature}-signature", partial(forests.signature, card.signature))
    if card.distributions:
        gallery.share(f"{card.feature}-distributions", partial(features.distributions, card.distributions))


def _draw_markers(gallery: Gallery, results: Results, analysis: Analysis) -> None:
    summary, table, endpoint = analysis.summary, analysis.biomarkers, results.question.endpoint
    if summary["tests"]["columns"]:
        gallery.add("evidence", markers.evidence(analysis.features, table, endpoint))
    if effects := analysis.marker_effects:
        tests = table.set_index("column").loc[[effect.column for effect in effects]].to_dict("records")
        titles = [_test_title(row, summary["fdr"]) for row in tests]
        overall = summary["overall"][analysis.measure.key]
        gallery.add(
            "marker-effects", markers.effects(effects, titles, float("nan") if overall is None else overall, endpoint)
        )


def _test_title(row: words.Row, fdr: float) -> str:
    evidence = row["predictive_evidence"]
    flag = "flagged directly" if evidence.startswith("direct") else f"through {evidence}" if evidence else "not flagged"
    return f"{words.equals('q', words.p_value(row['predictive_q'], fdr))}, {flag}"
