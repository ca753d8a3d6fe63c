"""Groups' outcomes: curves for a time to an event, and otherwise each arm's rate or mean with its interval."""

from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure

from ctibp.data.endpoints import Endpoint, TimeToEvent
from ctibp.outcomes.measures import MEASURES
from ctibp.outcomes.types import Panel, Series
from ctibp.report import style, words
from ctibp.report.figures.forests import HEAD, ROW, headings, rows_panel
from ctibp.report.figures.scales import mark
from ctibp.report.figures.survival import kaplan_meier, look_of


def outcomes(panels: Sequence[Panel], endpoint: Endpoint) -> str:
    return kaplan_meier(panels, endpoint) if isinstance(endpoint, TimeToEvent) else _levels(panels, endpoint)


@style.drawing
def _levels(panels: Sequence[Panel], endpoint: Endpoint) -> Figure:
    measure = MEASURES[endpoint.kind]
    key, drawn = measure.summaries[-1], [(panel, series) for panel in panels for series in panel.series]
    starts = np.array([series is panel.series[0] for panel, series in drawn])
    tops = HEAD + ROW * (np.arange(len(drawn)) + 0.3 + 1.3 * starts.cumsum())
    figure = style.sheet(style.WIDTH, tops[-1] + ROW * 0.7 + 38)
    counted = f"{measure.event}s / n" if measure.event else "n"
    headings(figure, "Patients", {290: ("", counted), style.WIDTH: (key.capitalize(), "(95% CI)")})
    axes, scale = rows_panel(figure, 304, 240, tops[-1] + ROW * 0.7), 100 if key == "rate" else 1
    for (panel, series), top, start in zip(drawn, tops, starts, strict=True):
        if start:
            style.write(figure, 0, top - ROW, style.shorten(panel.title, 290), weight="bold")
        colour = look_of(panel, series)["color"]
        _describe(figure, top, series, key, colour)
        axes.plot([series.typical_lower * scale, series.typical_upper * scale], [top, top], color=colour)
        axes.plot(series.typical * scale, top, "s" if series is panel.series[-1] else "o", color=colour, markersize=5)
    low, high = (0, 100) if key == "rate" else axes.get_xlim()
    title = words.time_axis(
        style.shorten(endpoint.name, 200), "%" if key == "rate" else style.shorten(endpoint.unit, 80)
    )
    axes.set(xlim=(low, high), xlabel=title)
    mark(axes.xaxis, low, high, log=False, most=6)
    return figure


def _describe(figure: Figure, top: float, series: Series, key: str, colour: str) -> None:
    style.write(figure, 10, top, style.shorten(words.arm(series.label, series.treated), 190), color=colour)
    counts = [series.size] if np.isnan(series.events) else [series.events, series.size]
    style.write(figure, 290, top, " / ".join(map(words.count, counts)), ha="right")
    text = "too few" if series.note else words.estimate(vars(series), "typical", words.format_of(key))
    style.write(figure, style.WIDTH, top, text, ha="right")
