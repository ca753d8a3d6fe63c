"""Kaplan-Meier curves with their bands, censor marks and numbers at risk."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ctibp.outcomes.types import Curve, Panel, Series
from ctibp.report import style, words
from ctibp.report.figures.scales import tick_label
from ctibp.report.terms import Terms
from ctibp.text import counted

LEFT, WIDTH, HEIGHT = 44, 214, 128  # of the axes
BELOW, ROW = 46, 12  # room for the time axis, and for each row of numbers at risk
SAMPLE = 18  # the length of a line's sample
DASHED = (0, (4, 1.5))
Look = dict[str, Any]
ARM_LOOKS: Sequence[Look] = ({"color": style.CONTROL, "linestyle": DASHED}, {"color": style.TREATED})
SIDE_LOOKS: Sequence[Look] = ({"color": style.OTHERS, "linestyle": DASHED}, {"color": style.MEMBERS})
_STENCIL = style.Stencil()


class _Head(NamedTuple):
    """The lines above a panel's axes, where no curve can run into them."""

    title: list[str]
    keys: list[list[str]]

    @classmethod
    def of(cls, panel: Panel) -> "_Head":
        keys = (f"{series.label}: {counted(series.events, 'event')}" for series in panel.series)
        return cls(style.wrap(panel.title, style.WIDTH * 0.95), [style.wrap(key, style.WIDTH - 16, 4) for key in keys])

    @property
    def height(self) -> float:
        return style.LINE * (len(self.title) + sum(map(len, self.keys))) + 12


def kaplan_meier(panels: Sequence[Panel], terms: Terms, looks: Sequence[Look] = ()) -> list[str]:
    """A drawing of each panel, all with the same axes."""
    heads = [_Head.of(panel) for panel in panels]
    top = max(head.height for head in heads)
    end = 1.02 * max(time for panel in panels for each in _curves(panel) for time in (panel.ticks[-1], *each.time[-1:]))
    return [_panel(panel, head, top, end or 1.0, terms, looks) for panel, head in zip(panels, heads, strict=True)]


def are_sides(panel: Panel) -> bool:
    """Whether its series are a treatment feature's others and members, rather than arms."""
    return len(panel.series) == 2 and panel.series[0].treated


def look_of(panel: Panel, series: Series) -> Look:
    return SIDE_LOOKS[series is panel.series[1]] if are_sides(panel) else ARM_LOOKS[series.treated]


@style.drawing
def _panel(panel: Panel, head: _Head, top: float, end: float, terms: Terms, looks: Sequence[Look]) -> Figure:
    height = top + HEIGHT + BELOW + ROW * len(panel.series)
    figure = _STENCIL.sheet(style.WIDTH, height, f"Kaplan-Meier curves of {terms.endpoint}: {panel.title}")
    axes, looks = _axes(figure, top, panel, end, terms), looks or [look_of(panel, series) for series in panel.series]
    for curve, look in zip(_curves(panel), looks, strict=True):
        _curve(axes, curve, look)
    if panel.landmark is not None:
        axes.axvspan(0, panel.landmark, color=style.RULE, alpha=0.6, linewidth=0)
    _write_head(figure, head, looks)
    _at_risk(figure, top + HEIGHT + 38, panel, looks, end)
    return figure


def _curves(panel: Panel) -> list[Curve]:
    return [series.curve for series in panel.series if series.curve]


def _axes(figure: Figure, top: float, panel: Panel, end: float, terms: Terms) -> Axes:
    axes = _STENCIL.panel(LEFT, top, WIDTH, HEIGHT)
    axes.set(xlim=(0, end), ylim=(0, 1.03), ylabel="Event-free (%)")
    axes.set_xlabel(words.in_unit(style.abridge(words.sentence(terms.endpoint), 170), style.abridge(terms.unit, 50)))
    ticks = panel.ticks[_shown(panel)]
    axes.set_xticks(ticks, map(tick_label, ticks))
    axes.set_yticks([0, 0.5, 1], ["0", "50", "100"])
    style.line(figure, LEFT, WIDTH, top + HEIGHT * (1 - 0.5 / 1.03), color=style.RULE)
    return axes


def _curve(axes: Axes, curve: Curve, look: Look) -> None:
    colour = look["color"]
    time, survival = curve.time.repeat(2)[1:], curve.survival.repeat(2)[:-1]
    lower, upper = curve.lower.repeat(2)[:-1], curve.upper.repeat(2)[:-1]
    style.band(axes, time, lower, upper, colour, 0.12)
    axes.plot(time, survival, **look)
    # One path of short strokes is a fifth of the size of as many markers.
    heights = np.add.outer(curve.censored_survival, [-0.02, 0.02, np.nan])
    axes.plot(curve.censored_time.repeat(3), heights.ravel(), color=colour, linewidth=0.6)


def _write_head(figure: Figure, head: _Head, looks: Sequence[Look]) -> None:
    style.write_lines(figure, 0, 7, head.title, weight="bold")
    top = 9 + style.LINE * len(head.title)
    for key, look in zip(head.keys, looks, strict=True):
        style.line(figure, 0, SAMPLE, top, linewidth=1.5, **look)
        style.write_lines(figure, SAMPLE + 4, top, key)
        top += style.LINE * len(key)


def _at_risk(figure: Figure, top: float, panel: Panel, looks: Sequence[Look], end: float) -> None:
    """Each row goes by a sample of its line, since part of an arm's name could be another dose."""
    shown = _shown(panel)
    style.write(figure, 0, top, "At risk", color=style.GREY)
    for curve, look in zip(_curves(panel), looks, strict=True):
        top += ROW
        style.line(figure, 0, SAMPLE, top, linewidth=1.5, **look)
        for time, at_risk in zip(panel.ticks[shown], curve.at_risk[shown], strict=True):
            style.write(figure, LEFT + WIDTH * time / end, top, _count(at_risk), ha="center")


def _shown(panel: Panel) -> slice:
    """Every tick, or every other one if their numbers would touch."""
    texts = [_count(at_risk) for curve in _curves(panel) for at_risk in curve.at_risk]
    widest = max(map(style.text_width, [*texts, tick_label(panel.ticks[-1])]))
    return slice(None, None, 1 if widest * len(panel.ticks) < WIDTH else 2)


def _count(at_risk: float) -> str:
    return "" if np.isnan(at_risk) else words.count(at_risk)
