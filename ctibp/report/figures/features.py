"""Who belongs to a feature, and how well the model fits the columns that define it."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure

from ctibp.data.cohort import EVERYONE, Cohort
from ctibp.describe.cards import Distribution
from ctibp.describe.labels import Labels
from ctibp.report import style, words
from ctibp.report.figures.scales import mark, place
from ctibp.text import printable

PANEL, LONGEST_LEVEL = 134, 80
MOST_PATIENTS = 900  # about as many as the heat map has pixels
_DISTRIBUTION = style.Stencil()


def distributions(columns: Sequence[Distribution], labels: Labels) -> list[str]:
    titles = [style.wrap(labels.with_unit(column.column), style.NARROW * 0.95, 2) for column in columns]
    slanted = [style.text_width(label) for column in filter(_is_crowded, columns) for label in column.labels]
    top, below = style.LINE * max(map(len, titles)) + 6, 22 + 0.8 * min(max(slanted, default=0), LONGEST_LEVEL)
    return [_one_distribution(*each, top, below) for each in zip(columns, titles, strict=True)]


@style.drawing
def _one_distribution(column: Distribution, title: list[str], top: float, below: float) -> Figure:
    """Members above the line and the others below it, so that neither hides the other."""
    figure = _DISTRIBUTION.sheet(style.NARROW, top + 104 + below, f"{' '.join(title)}, in members and in the others")
    style.write_lines(figure, 0, 7, title, weight="bold")
    for middle, name, colour in ((26, "Members", style.MEMBERS), (78, "Others", style.OTHERS)):
        style.write(figure, 1, top + middle - 3, name, color=colour, rotation=90, va="center")
    _distribution(_DISTRIBUTION.panel(40, top, PANEL, 104), column)
    return figure


@style.drawing
def heat_map(patients: pd.DataFrame, features: pd.DataFrame, cohort: Cohort) -> Figure:
    names = list(features.feature)
    row, left, width = (16 if len(names) <= 12 else 11), 24, style.WIDTH - 26
    figure = style.sheet(style.WIDTH, row * len(names) + 58, "Each patient's probability of belonging to each feature")
    shown = _sorted_patients(patients[names].to_numpy(float), cohort.treated)
    treated, probabilities = cohort.treated[shown], patients[names].to_numpy(float)[shown].T
    probabilities[np.outer(features.kind == "treatment", ~treated)] = np.nan
    colours = LinearSegmentedColormap.from_list("", ["#f4f8f6", style.MEMBERS]).with_extremes(bad="#b9c0c8")
    axes = style.panel(figure, left, 20, width, row * len(names))
    axes.imshow(probabilities, colours, vmin=0, vmax=1, aspect="auto", interpolation="none")
    axes.hlines(np.arange(1, len(names)) - 0.5, -0.5, len(shown) - 0.5, color="white", linewidth=1.5)
    axes.axvline(np.sum(~treated) - 0.5, color=style.INK, linewidth=1.2)
    axes.set_axis_off()
    for index, name in enumerate(names):
        style.write(figure, 0, 20 + row * (index + 0.5), name)
    arms = (
        (0, "Control", "left", style.CONTROL),
        (1, "Treated" if cohort.controlled else EVERYONE, "right", style.TREATED),
    )
    for arm, name, side, colour in arms[not cohort.controlled :]:
        size = np.sum(cohort.treated == arm)
        style.write(figure, left + arm * width, 10, f"{name}, n = {size:,}", ha=side, color=colour, weight="bold")
    key = style.panel(figure, left + width - 104, row * len(names) + 30, 100, 8)
    key.imshow(np.linspace(0, 1, 50)[None], colours, aspect="auto", interpolation="none", extent=(0, 1, 0, 1))
    key.set(xticks=[0, 0.5, 1], xticklabels=["0", "0.5", "1"], yticks=[], frame_on=False)
    style.write(figure, left + width - 112, row * len(names) + 34, "Probability of membership", ha="right")
    return figure


def _distribution(axes: Axes, column: Distribution) -> None:
    edges = np.arange(len(column.labels) + 1.0) if column.labels else place(column.edges, column.log_scale)
    middles, gap = (edges[1:] + edges[:-1]) / 2, np.diff(edges) * (0.12 if column.labels else 0.04)
    bars = np.column_stack([edges[:-1] + gap, edges[:-1] + gap, edges[1:] - gap, edges[1:] - gap]).ravel()
    groups = zip((1, -1), (style.MEMBERS, style.OTHERS), column.observed, column.fitted, strict=True)
    for sign, colour, observed, fitted in groups:
        style.band(axes, bars, 0 * bars, np.outer(sign * observed, [0, 1, 1, 0]).ravel(), colour, 0.35)
        axes.plot(middles, sign * fitted, "o" if column.labels else "-", color=colour, markersize=3.5)
    reach = np.nanmax([0.1, *column.observed.ravel(), *column.fitted.ravel()])
    tick = np.floor(reach * 10) / 10
    axes.set(xlim=edges[[0, -1]], ylim=(-1.1 * reach, 1.1 * reach))
    axes.set_yticks([-tick, 0, tick], [words.percent(tick), "0", words.percent(tick)])
    axes.axhline(0, color=style.GREY, linewidth=0.5)
    if not column.labels:
        mark(axes.xaxis, column.edges[0], column.edges[-1], column.log_scale)
    elif _is_crowded(column):
        step = -(-len(middles) // 9)
        labels = [style.abridge(label, LONGEST_LEVEL) for label in column.labels[::step]]
        axes.set_xticks(middles[::step], labels, rotation=60, ha="right", rotation_mode="anchor")
    else:
        axes.set_xticks(middles, map(printable, column.labels))


def _is_crowded(column: Distribution) -> bool:
    return any(style.text_width(label) > PANEL / len(column.labels) for label in column.labels)


def _sorted_patients(probabilities: np.ndarray, treated: np.ndarray) -> np.ndarray:
    """Controls first, and then by pattern; of many patients, an even sample."""
    order = np.lexsort((-probabilities[:, 0], *(probabilities <= 0.5).T[::-1], treated))
    return order[np.linspace(0, len(order) - 1, min(len(order), MOST_PATIENTS)).round().astype(int)]
