"""The benefit page's figures, each narrow enough for a phone."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ctibp.evaluate.benefit.curves.summary import LIKELY
from ctibp.features.markers import is_skewed
from ctibp.outcomes.measures import Measure
from ctibp.report import style
from ctibp.report.benefit.tables import Along
from ctibp.report.figures.scales import effect_range, mark, place
from ctibp.report.words import ENDS

LEFT, ACROSS, HEIGHT = 46, 210, 135
POINTS = 150
FEWEST_FOR_A_LINE = 8  # distinct values
HEADINGS = {"effect": "The drug's effect", "prognosis": "Prognosis without the drug"}


@style.drawing
def benefits(patients: pd.DataFrame, factor: float, label: str) -> Figure:
    """Patients in order of benefit. Their limits are averaged over neighbours, which would otherwise be a blur."""
    figure = style.sheet(style.WIDTH, HEIGHT + 45)
    axes = style.panel(figure, LEFT, 8, ACROSS, HEIGHT)
    ordered = factor * patients.sort_values("benefit")[[f"benefit{end}" for end in ENDS]].to_numpy()
    groups = np.array_split(np.column_stack([np.linspace(0, 100, len(ordered)), ordered]), min(len(ordered), 25))
    places, _, lower, upper = np.array([group.mean(axis=0) for group in groups]).T
    x = np.linspace(0, 100, POINTS)
    style.band(axes, x, np.interp(x, places, lower), np.interp(x, places, upper), style.TREATED, 0.18)
    axes.plot(x, np.percentile(ordered[:, 0], x), color=style.TREATED)
    axes.set(xlim=(0, 100), xlabel="Patients in order of benefit (%)")
    _benefit_axis(axes, label, lower, upper, ordered[:, 0])
    return figure


@style.drawing
def check(groups: pd.DataFrame, factor: float, label: str) -> Figure:
    figure = style.sheet(style.WIDTH, HEIGHT + 45)
    axes = style.panel(figure, LEFT, 8, ACROSS, HEIGHT)
    observed, lower, upper = (factor * groups[f"observed{end}"].to_numpy() for end in ENDS)
    x, predicted = groups["group"].to_numpy(), factor * groups["predicted"].to_numpy()
    axes.plot(x - 0.08, predicted, "D", color=style.TREATED, markerfacecolor="white", markersize=5)
    axes.vlines(x + 0.08, lower, upper, color=style.INK, linewidth=1)
    axes.plot(x + 0.08, observed, "o", color=style.INK, markersize=5)
    axes.set(xlim=(0.5, len(x) + 0.5), xticks=x, xlabel="Groups in order of predicted benefit")
    _benefit_axis(axes, label, lower, upper, predicted)
    return figure


@style.drawing
def curve(along: Along, name: str, title: str, levels: list[str], measure: Measure) -> Figure:
    """`name` is "effect" or "prognosis"."""
    figure, table = style.sheet(style.WIDTH, HEIGHT + 60), along.shown
    axes, values = style.panel(figure, LEFT, 22, ACROSS, HEIGHT), table["value"].to_numpy()
    is_line = not levels and len(table) >= FEWEST_FOR_A_LINE
    is_log = is_line and along.kind == "column" and is_skewed(along.values[~np.isnan(along.values)])
    x = place(values, is_log) if is_line else np.arange(len(table))
    style.write(figure, LEFT, 11, HEADINGS[name], weight="bold")
    _curve(axes, x, table[[f"{name}{end}" for end in ENDS]].to_numpy().T, measure, is_line)
    if name == "effect":
        likely = np.where(table["probability_of_benefit"] >= LIKELY, 0.025, np.nan)
        axes.plot(
            x, likely, "s-" if is_line else "s", color=style.GREEN, lw=4, ms=4, transform=axes.get_xaxis_transform()
        )
    if is_line:
        axes.set_xlim(x[0], x[-1])
        mark(axes.xaxis, values[0], values[-1], is_log)
    else:
        names = [levels[int(value)] if levels else f"{value:.4g}" for value in values]
        axes.set_xlim(-0.5, len(x) - 0.5)
        axes.set_xticks(x, [style.abridge(each, max(ACROSS / len(x), 20)) for each in names])
    axes.set_xlabel(style.abridge(title, ACROSS), weight="bold")
    return figure


def _curve(axes: Axes, x: np.ndarray, lines: np.ndarray, measure: Measure, is_line: bool) -> None:
    low, high = effect_range(measure, *lines)
    middle, lower, upper = place(lines, measure.is_ratio)
    axes.set(ylim=place(np.array([low, high]), measure.is_ratio), ylabel=measure.name.capitalize())
    mark(axes.yaxis, low, high, measure.is_ratio)
    axes.axhline(0, color=style.GREY, linewidth=0.7)
    if is_line:
        style.band(axes, x, lower, upper, style.INK, 0.12)
    else:
        axes.vlines(x, lower, upper, color=style.INK, linewidth=1)
    axes.plot(x, middle, "-" if is_line else "o", color=style.INK, markersize=5)


def _benefit_axis(axes: Axes, label: str, *values: np.ndarray) -> None:
    shown = np.concatenate([[0], *values])
    low, high = np.array([shown.min(), shown.max()]) + np.array([-1, 1]) * (0.06 * np.ptp(shown) or 1)
    axes.set(ylim=(low, high), ylabel=style.abridge(label, HEIGHT + 12))
    mark(axes.yaxis, low, high, log=False, most=7)
    axes.axhline(0, color=style.GREY, linewidth=0.7)
