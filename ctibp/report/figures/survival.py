"""Kaplan-Meier curves with their bands, censor marks and numbers at risk."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ctibp.data.endpoints import TimeToEvent
from ctibp.outcomes.types import Curve, Panel, Series
from ctibp.report import style, words
from ctibp.report.figures.scales import tick_label

ABOVE, BELOW = 44, 78  # room for a panel's title and key, and for its axis and numbers at risk
DASHED = (0, (4, 1.5))
Look = dict[str, Any]
ARMS: Sequence[Look] = ({"color": style.CONTROL, "linestyle": DASHED}, {"color": style.TREATED})
SIDES: Sequence[Look] = ({"color": style.OTHERS, "linestyle": DASHED}, {"color": style.MEMBERS})


class Box(NamedTuple):
    left: float
    top: float
    width: float
    height: float
    margin: float  # to the left, for the names beside the numbers at risk


@style.drawing
def kaplan_meier(panels: Sequence[Panel], endpoint: TimeToEvent) -> Figure:
    """Two panels to a row, or a wide one alone. All have the same axes."""
    margin, width, height = (80, 238, 124) if len(panels) > 1 else (120, 500, 170)
    row = ABOVE + height + BELOW
    figure = style.sheet(style.WIDTH, row * -(-len(panels) // 2) - 6)
    for index, panel in enumerate(panels):
        box = Box(index % 2 * 354 + margin, index // 2 * row + ABOVE, width, height, margin)
        axes = _axes(figure, box, panel, endpoint)
        looks = [look_of(panel, series) for series in panel.series]
        for curve, look in zip(_curves(panel), looks, strict=True):
            _curve(axes, curve, look)
        if panel.landmark is not None:
            axes.axvspan(0, panel.landmark, color=style.RULE, alpha=0.6, linewidth=0)
        _key(figure, box, panel, looks)
        _at_risk(figure, box, panel, looks, axes.get_xlim()[1])
    return figure


def look_of(panel: Panel, series: Series) -> Look:
    are_sides = len(panel.series) == 2 and panel.series[0].treated
    return SIDES[series is panel.series[1]] if are_sides else ARMS[series.treated]


def _curves(panel: Panel) -> list[Curve]:
    return [series.curve for series in panel.series if series.curve]


def _axes(figure: Figure, box: Box, panel: Panel, endpoint: TimeToEvent) -> Axes:
    axes = style.panel(figure, box.left, box.top, box.width, box.height)
    axes.set(xlim=(0, (endpoint.time.max() or 1) * 1.02), ylim=(0, 1.03))
    axes.set_xlabel(words.time_axis(style.shorten(endpoint.name, 150), style.shorten(endpoint.unit, 80)))
    axes.set_ylabel(f"Event-free ({style.shorten(endpoint.name, box.height - 14)})")
    ticks = panel.ticks[_shown(panel, box)]
    axes.set_xticks(ticks, map(tick_label, ticks))
    axes.set_yticks([0, 0.5, 1], ["0", "0.5", "1"])
    style.line(figure, box.left, box.width, box.top + box.height * (1 - 0.5 / 1.03), color=style.RULE)
    return axes


def _curve(axes: Axes, curve: Curve, look: Look) -> None:
    colour = look["color"]
    time, survival = curve.time.repeat(2)[1:], curve.survival.repeat(2)[:-1]
    lower, upper = curve.lower.repeat(2)[:-1], curve.upper.repeat(2)[:-1]
    style.band(axes, time, lower, upper, colour, 0.12)
    axes.plot(time, survival, **look)
    # One path of short strokes is a fifth of the size of as many markers.
    heights = np.add.outer(curve.censored_survival, [-0.025, 0.025, np.nan])
    axes.plot(curve.censored_time.repeat(3), heights.ravel(), color=colour, linewidth=0.8)


def _key(figure: Figure, box: Box, panel: Panel, looks: Sequence[Look]) -> None:
    """Above the axes, where no curve can run into it."""
    title = style.shorten(panel.title, (box.margin + box.width - 10) / 1.1, 10)
    style.write(figure, box.left - box.margin, box.top - 34, title, weight="bold", size=10)
    room = box.width
    for top, series, look in zip((box.top - 22, box.top - 10), panel.series, looks, strict=False):
        events = f": {words.plural(series.events, 'event')}"
        label = style.shorten(words.arm(series.label, series.treated), room - style.measure(events)) + events
        style.write(figure, box.left + box.width - 23, top, label, ha="right")
        style.line(figure, box.left + box.width - 18, 18, top, linewidth=1.5, **look)


def _at_risk(figure: Figure, box: Box, panel: Panel, looks: Sequence[Look], end: float) -> None:
    top, left, shown = box.top + box.height + 36, box.left - box.margin, _shown(panel, box)
    style.write(figure, left, top - 2, "At risk", color=style.GREY)
    room = box.margin - 4 - max(style.measure(_count(curve.at_risk[0])) for curve in _curves(panel)) / 2
    titles = style.arm_titles([series.label for series in panel.series], room)
    for curve, title, look in zip(_curves(panel), titles, looks, strict=True):
        top += 12
        style.write(figure, left, top, title, color=look["color"])
        for time, at_risk in zip(panel.ticks[shown], curve.at_risk[shown], strict=True):
            style.write(figure, box.left + box.width * time / end, top, _count(at_risk), ha="center")


def _shown(panel: Panel, box: Box) -> slice:
    """Every tick, or every other one if their numbers would touch."""
    texts = [_count(at_risk) for curve in _curves(panel) for at_risk in curve.at_risk]
    widest = max(map(style.measure, [*texts, tick_label(panel.ticks[-1])]))
    return slice(None, None, 1 if widest * len(panel.ticks) < box.width else 2)


def _count(at_risk: float) -> str:
    return "" if np.isnan(at_risk) else words.count(at_risk)
