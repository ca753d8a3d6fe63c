"""Single markers: the weight of evidence for each, and the drug's effect along the leading ones."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.transforms import Bbox

from ctibp.data.endpoints import Endpoint
from ctibp.evaluate.types import MarkerEffect
from ctibp.outcomes.measures import MEASURES
from ctibp.report import style
from ctibp.report.figures.scales import effect_range, mark, place
from ctibp.report.verdict import is_direct

WIDTH, HEIGHT = 430, 260  # of the evidence plot's panel
SMALLEST_P = 1e-30
P_TICKS = (1, 0.5, 0.05, 1e-3, 1e-5, 1e-10, 1e-20, SMALLEST_P)

HOLLOW = {"markerfacecolor": "white"}
# Drawn in this order. A column is of the last kind that it fits.
KINDS: dict[str, dict[str, Any]] = {
    "Column, not flagged": {"marker": "o", "color": "#aab2bb", "markersize": 3, "markeredgewidth": 0},
    "Prognostic through a feature": {"marker": "s", "color": style.ORANGE, "markersize": 4, **HOLLOW},
    "Prognostic by its own test": {"marker": "s", "color": style.ORANGE, "markersize": 4},
    "Predictive through a feature": {"marker": "^", "color": style.BLUE, **HOLLOW},
    "Predictive by its own test": {"marker": "^", "color": style.BLUE},
    "Feature, not predictive": {"marker": "D", "color": style.INK, **HOLLOW},
    "Feature, predictive": {"marker": "D", "color": style.INK, "markersize": 7},
}
FEATURE = 5  # the first kind that is a feature


@style.drawing
def evidence(features: pd.DataFrame, biomarkers: pd.DataFrame, endpoint: Endpoint) -> Figure:
    points = _points(features, biomarkers)
    figure = style.sheet(style.WIDTH, HEIGHT + 48)
    axes = style.panel(figure, 62, 10, WIDTH, HEIGHT)
    axes.yaxis.set_label_coords(-46 / WIDTH, 0.5)
    right, top = (max(points[axis].max(), 1.8) * 1.1 for axis in "xy")
    axes.set(xlim=(-0.015 * right, right), ylim=(-0.025 * top, top), axisbelow=True)
    name = style.shorten(endpoint.name, 120)
    axes.set(xlabel=f"Prognostic p: goes with {name}", ylabel=f"Predictive p: alters effect on {name}")
    for axis, reach in ((axes.xaxis, right), (axes.yaxis, top)):
        ticks = [p for p in P_TICKS if _strength(p) <= reach]
        axis.set_ticks(_strength(ticks), ["≤" * (p == SMALLEST_P) + f"{p:g}".replace("e-0", "e-") for p in ticks])
    axes.grid()
    for kind, group in points.groupby("kind"):
        # A point that lies on top of another like it adds nothing but bytes.
        spots = pd.DataFrame({"x": group.x * WIDTH / right // 3, "y": group.y * HEIGHT / top // 3})
        label, look = list(KINDS.items())[kind]
        axes.plot(*group.loc[~spots.duplicated(), ["x", "y"]].to_numpy().T, linestyle="", label=label, **look)
    axes.legend(loc="upper left", bbox_to_anchor=(1.02, 1), handletextpad=0.2, labelspacing=0.8)
    _name_points(axes, points)
    return figure


@style.drawing
def effects(markers: Sequence[MarkerEffect], titles: Sequence[str], overall: float, endpoint: Endpoint) -> Figure:
    figure = style.sheet(style.WIDTH, 184 * -(-len(markers) // 3))
    measure = MEASURES[endpoint.kind]
    low, high = effect_range(measure, *(limit for marker in markers for limit in (marker.lower, marker.upper)))
    name = measure.name.capitalize() if style.measure(measure.name + endpoint.name) < 140 else measure.abbreviation
    for index, (marker, title) in enumerate(zip(markers, titles, strict=True)):
        left, top = 46 + index % 3 * 226, 20 + index // 3 * 184
        axes = style.panel(figure, left, top, 168, 122)
        style.write(figure, left, top - 9, title, color=style.GREY)
        axes.set(
            ylim=place(np.array([low, high]), measure.is_ratio),
            ylabel=f"{name} for {style.shorten(endpoint.name, 130)}",
        )
        mark(axes.yaxis, low, high, measure.is_ratio, most=6)
        axes.axhline(0, color=style.GREY, linewidth=0.7)
        axes.axhline(
            float(place(np.array(overall), measure.is_ratio)), color=style.BLUE, linewidth=0.9, linestyle=(0, (3, 2))
        )
        _effect(axes, marker, measure.is_ratio)
    return figure


def _effect(axes: Axes, marker: MarkerEffect, is_ratio: bool) -> None:
    values = place(marker.values, marker.log_scale)
    effect, lower, upper = (place(line, is_ratio) for line in (marker.effect, marker.lower, marker.upper))
    style.band(axes, values, lower, upper, style.INK, 0.12)
    axes.plot(values, effect, color=style.INK)
    rug = np.unique(place(marker.rug, marker.log_scale))
    strokes = np.tile([0, 0.04, np.nan], len(rug))
    axes.plot(rug.repeat(3), strokes, color=style.GREY, linewidth=0.5, transform=axes.get_xaxis_transform())
    axes.set_xlim(values[0], values[-1])
    axes.set_xlabel(style.shorten(marker.column, 184), weight="bold")
    mark(axes.xaxis, marker.values[0], marker.values[-1], marker.log_scale)


def _strength(p: Any) -> np.ndarray:
    """Nearly proportional to a z-score, so that one overwhelming marker does not flatten the rest."""
    return np.sqrt(np.abs(np.log10(np.clip(np.asarray(p, dtype=float), SMALLEST_P, 1))))


def _points(features: pd.DataFrame, biomarkers: pd.DataFrame) -> pd.DataFrame:
    """Whatever has both tests, with its place on the plot and its index in KINDS."""
    fits = [biomarkers.prognostic, is_direct(biomarkers, "prognostic")]
    fits += [biomarkers.predictive, is_direct(biomarkers, "predictive")]
    kind = np.select(fits[::-1], [4, 3, 2, 1], 0)
    both = pd.concat([features[["prognostic_p", "predictive_p"]], biomarkers[["prognostic_p", "predictive_p"]]])
    points = {
        "name": [*features.feature, *biomarkers.column],
        "kind": np.concatenate([FEATURE + features.predictive.to_numpy(int), kind]),
        "x": _strength(both.prognostic_p),
        "y": _strength(both.predictive_p),
    }
    return pd.DataFrame(points).dropna()


def _name_points(axes: Axes, points: pd.DataFrame) -> None:
    """Name the features and the leading columns, where a name fits without covering another or a point."""
    columns, features = points[points.kind < FEATURE], points[points.kind >= FEATURE]
    named = pd.concat([features.nlargest(12, "y"), columns.nlargest(6, "y"), columns.nlargest(4, "x")])
    named = named.drop_duplicates()
    spots = axes.transData.transform(points[["x", "y"]].to_numpy())
    taken: list[Bbox] = []
    for name, (x, y) in zip(named.name, axes.transData.transform(named[["x", "y"]].to_numpy()), strict=True):
        text = style.shorten(name, 130, 8)
        width = style.measure(text, 8) * 0.92
        for left, bottom in ((x + 6, y - 4), (x - 6 - width, y - 4), (x - width / 2, y + 5), (x - width / 2, y - 14)):
            box = Bbox.from_bounds(left, bottom, width, 9)
            inside = axes.bbox.x0 < box.x0 and box.x1 < axes.bbox.x1 + 10
            if inside and not box.count_overlaps(taken) and not box.padded(1.5).count_contains(spots):
                taken.append(box)
                axes.text(left + width / 2, bottom + 1.5, text, size=8, ha="center", transform=None)
                break
