"""A question's figures. Each is drawn once, for its file and for the page."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import product
from pathlib import Path

from ctibp.describe.cards import Card
from ctibp.evaluate.types import Analysis, Shown
from ctibp.features.groups import Split
from ctibp.outcomes.types import Panel
from ctibp.report import style
from ctibp.report.figures import features, forests, markers, trajectories
from ctibp.report.figures.charts import Chart
from ctibp.report.figures.outcomes import outcomes, outcomes_of_groups
from ctibp.report.rows.groups import pattern_name
from ctibp.report.sides import by_anchor
from ctibp.report.tables import records
from ctibp.report.terms import Terms
from ctibp.report.types import Results
from ctibp.report.words import Row, sentence

MOST_BYTES = 3_500_000  # of figures on the page, which must stay small enough to mail

Drawn = str | list[str] | Chart


@dataclass
class Gallery:
    """Figures that no longer fit on the page are only linked to."""

    folder: Path
    shared: dict[str, Drawn]  # by every question
    shown: dict[str, Drawn] = field(default_factory=dict)
    size: int = 0

    def add(self, name: str, figure: Drawn) -> None:
        path = self.folder / f"{name}.svg"
        style.save(figure.svg() if isinstance(figure, Chart) else figure, path)
        self.size += path.stat().st_size
        self.shown[name] = figure if self.size <= MOST_BYTES else ""

    def share(self, name: str, draw: Callable[[], Drawn]) -> None:
        if name not in self.shared:
            self.shared[name] = draw()
        self.add(name, self.shared[name])


def draw_all(gallery: Gallery, results: Results, analysis: Analysis, first: set[str]) -> None:
    """The `first` features, like the subgroups and columns, have the first claim to the page."""
    terms, groups = results.terms, by_anchor(analysis)
    cards = {card.feature: card for card in results.study.description.cards}
    curves = {anchor: outcomes(titled(shown, terms), terms) for anchor, shown in groups.items()}
    _draw_trial(gallery, results, analysis)
    _draw_subpopulations(gallery, analysis, terms, {groups[anchor].split.name: curves[anchor] for anchor in groups})
    _draw_markers(gallery, analysis, terms)
    _draw_trajectories(gallery, results, analysis)
    for anchor in sorted(groups, key=lambda anchor: anchor in cards and anchor not in first):
        if anchor in cards:
            _draw_card(gallery, cards[anchor], terms)
        gallery.add(outcome_figure(anchor, terms), curves[anchor])


def outcome_figure(anchor: str, terms: Terms) -> str:
    return f"{anchor}-{'survival' if terms.timed else 'outcome'}".lstrip("-")


def titled(shown: Shown, terms: Terms) -> Sequence[Panel]:
    if shown.split.kind == "treatment":
        return shown.panels
    return [
        replace(each, title=title) for each, title in zip(shown.panels, terms.labels.sides(shown.split), strict=True)
    ]


def _draw_trial(gallery: Gallery, results: Results, analysis: Analysis) -> None:
    gallery.add(outcome_figure("", results.terms), outcomes([analysis.overall], results.terms))
    if analysis.controlled:
        gallery.add("forest", forests.forest(results, analysis))
    if len(analysis.features):
        gallery.share("memberships", partial(features.heat_map, analysis.patients, analysis.features, results.cohort))


def _draw_subpopulations(gallery: Gallery, analysis: Analysis, terms: Terms, curves: dict[str, Drawn]) -> None:
    chosen = map(Split.from_json, analysis.summary["subpopulation_groups"])
    groups = [group for group in chosen if group.kind != "treatment"]
    if len(groups) == 1:
        gallery.add("subpopulations", curves[groups[0].name])
    elif groups:
        names = (pattern_name(groups, inside, terms) for inside in product((0, 1), repeat=len(groups)))
        panels = [replace(panel, title=name) for panel, name in zip(analysis.subpopulation_panels, names, strict=True)]
        gallery.add("subpopulations", outcomes(panels[::-1], terms))


def _draw_card(gallery: Gallery, card: Card, terms: Terms) -> None:
    name, labels = card.feature, terms.labels
    if len(card.signature):
        gallery.share(f"{name}-signature", partial(forests.signature, name, card.signature, labels))
    if card.distributions:
        gallery.share(f"{name}-distributions", partial(features.distributions, card.distributions, labels))


def _draw_markers(gallery: Gallery, analysis: Analysis, terms: Terms) -> None:
    if terms.summary["tests"]["columns"]:
        gallery.add("evidence", markers.evidence(analysis.features, analysis.biomarkers, terms))
    if effects := analysis.marker_effects:
        tests = records(analysis.biomarkers.set_index("column").loc[[effect.column for effect in effects]])
        gallery.add("marker-effects", markers.effects(effects, [_test(row, terms) for row in tests], terms))


def _draw_trajectories(gallery: Gallery, results: Results, analysis: Analysis) -> None:
    terms = results.terms
    for number, trajectory in enumerate(results.study.trajectories, 1):
        gallery.share(f"trajectory-{number}", partial(trajectories.courses, trajectory, terms.labels.time_unit))
        if panels := analysis.cluster_panels[trajectory.name]:
            arms = (terms.treated if panel.series[0].treated else terms.control for panel in panels)
            named = [replace(panel, title=sentence(arm)) for panel, arm in zip(panels, arms, strict=True)]
            figure = outcomes_of_groups(named, terms, trajectories.cluster_looks(trajectory))
            gallery.add(f"trajectory-{number}-outcome", figure)


def _test(row: Row, terms: Terms) -> str:
    evidence = row["predictive_evidence"]
    flag = "flagged directly" if evidence.startswith("direct") else f"through {evidence}" if evidence else "not flagged"
    return f"{terms.test('q', row['predictive_q'])}, {flag}"
