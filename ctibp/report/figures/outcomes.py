"""Groups' outcomes: curves for a time to an event, and otherwise each arm's rate or mean with its interval."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ctibp.outcomes.types import Panel, Series
from ctibp.report import words
from ctibp.report.figures.charts import Bar, Chart, Line, Scale
from ctibp.report.figures.survival import Look, are_sides, kaplan_meier, look_of
from ctibp.report.rows.cells import CI, events_heading
from ctibp.report.terms import Terms


def outcomes(panels: Sequence[Panel], terms: Terms) -> list[str] | Chart:
    labelled = [_with_arm_labels(panel, terms) for panel in panels]
    return kaplan_meier(labelled, terms) if terms.timed else _levels(labelled, terms)


def outcomes_of_groups(panels: Sequence[Panel], terms: Terms, looks: Sequence[Look]) -> list[str] | Chart:
    """Every panel has the same groups of one arm."""
    return kaplan_meier(panels, terms, looks) if terms.timed else _levels(panels, terms)


def _with_arm_labels(panel: Panel, terms: Terms) -> Panel:
    if are_sides(panel):
        return panel
    series = (replace(each, label=terms.treated if each.treated else terms.control) for each in panel.series)
    return replace(panel, series=tuple(series))


def _levels(panels: Sequence[Panel], terms: Terms) -> Chart:
    lines: list[Line] = []
    for panel in panels:
        lines += [Line([panel.title, ""]), *(_level(panel, series, terms) for series in panel.series)]
    name, is_rate = words.summary_name(terms.typical, terms.endpoint), terms.typical == "rate"
    headings = ["Patients", words.sentence(events_heading(terms.measure)), f"{terms.typical.capitalize()} {CI}"]
    low, high = (-3, 103) if is_rate else _range([line.bar for line in lines if line.bar])
    scale = Scale(words.in_unit(terms.typical.capitalize(), "%" if is_rate else terms.unit), low, high)
    return Chart(f"{name}: {'; '.join(panel.title for panel in panels)}", headings, lines, scale, 2)


def _level(panel: Panel, series: Series, terms: Terms) -> Line:
    counts = [series.size] if np.isnan(series.events) else [series.events, series.size]
    text = "too few" if series.note else words.estimate(vars(series), "typical", words.format_of(terms.typical))
    scale = 100 if terms.typical == "rate" else 1
    values = series.typical * scale, series.typical_lower * scale, series.typical_upper * scale
    bar = Bar(*values, look_of(panel, series)["color"], hollow=series is not panel.series[-1])
    return Line([series.label, " / ".join(map(words.count, counts)), text], bar)


def _range(bars: list[Bar]) -> tuple[float, float]:
    values = [value for bar in bars for value in (bar.estimate, bar.lower, bar.upper) if np.isfinite(value)] or [0.0]
    margin = 0.1 * (max(values) - min(values)) or 1.0
    return min(values) - margin, max(values) + margin
