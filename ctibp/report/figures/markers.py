"""Single markers: the weight of evidence for each, and the drug's effect along the leading ones."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.transforms import Bbox

from ctibp.describe.labels import Labels
from ctibp.evaluate.types import MarkerEffect
from ctibp.report import style
from ctibp.report.figures.scales import effect_range, mark, place
from ctibp.report.terms import Terms
from ctibp.report.verdict import is_direct

WIDTH, HEIGHT = 212, 200  # of the evidence plot's panel
SMALLEST_P = 1e-30
P_TICKS = {
    float(label.lstrip("≤")): label for label in ("1", "0.5", "0.05", "0.001", "1e-5", "1e-10", "1e-20", "≤1e-30")
}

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
_ALONG = style.Stencil()


@style.drawing
def evidence(features: pd.DataFrame, biomarkers: pd.DataFrame, terms: Terms) -> Figure:
    points = _points(features, biomarkers)
    height = HEIGHT + 54 + 13 * points.kind.nunique()
    figure = style.sheet(style.WIDTH, height, "Prognostic against predictive evidence for each measurement")
    axes = style.panel(figure, 50, 6, WIDTH, HEIGHT)
    axes.yaxis.set_label_coords(-38 / WIDTH, 0.5)
    right, top = (max(points[axis].max(), 1.8) * 1.1 for axis in "xy")
    axes.set(xlim=(-0.015 * right, right), ylim=(-0.025 * top, top), axisbelow=True)
    axes.set(xlabel="Prognostic p: goes with the outcome", ylabel="Predictive p: alters the effect")
    for axis, reach in ((axes.xaxis, right), (axes.yaxis, top)):
        ticks = [p for p in P_TICKS if _strength(p) <= reach]
        ticks = ticks[:: 1 if reach < 3 else 2]
        axis.set_ticks(_strength(ticks), [P_TICKS[p] for p in ticks])
    axes.grid()
    for kind, group in points.groupby("kind"):
        # A point that lies on top of another like it adds nothing but bytes.
        spots = pd.DataFrame({"x": group.x * WIDTH / right // 3, "y": group.y * HEIGHT / top // 3})
        label, look = list(KINDS.items())[kind]
        axes.plot(*group.loc[~spots.duplicated(), ["x", "y"]].to_numpy().T, linestyle="", label=label, **look)
    axes.legend(loc="upper left", bbox_to_anchor=(-0.04, -36 / HEIGHT), handletextpad=0.2, labelspacing=0.3)
    _name_points(axes, points, terms.labels)
    return figure


def effects(markers: Sequence[MarkerEffect], tests: Sequence[str], terms: Terms) -> list[str]:
    limits = effect_range(terms.measure, *(limit for marker in markers for limit in (marker.lower, marker.upper)))
    titles = [style.wrap(terms.labels.with_unit(marker.column), style.NARROW * 0.95, 2) for marker in markers]
    top = style.LINE * max(map(len, titles)) + 18
    return [_along(*each, top, limits, terms) for each in zip(markers, titles, tests, strict=True)]


@style.drawing
def _along(
    marker: MarkerEffect, title: list[str], test: str, top: float, limits: tuple[float, float], terms: Terms
) -> Figure:
    measure, overall = terms.measure, terms.summary["overall"][terms.measure.key]
    figure = _ALONG.sheet(style.NARROW, top + 130, f"The drug's {measure.name} along {' '.join(title)}")
    style.write_lines(figure, 0, 7, title, weight="bold")
    style.write(figure, 0, top - 11, style.abridge(test, style.NARROW), color=style.GREY)
    axes = _ALONG.panel(42, top, 130, 110)
    axes.set(ylim=place(np.array(limits), measure.is_ratio), ylabel=measure.name.capitalize())
    mark(axes.yaxis, *limits, measure.is_ratio, most=5)
    axes.axhline(0, color=style.GREY, linewidth=0.7)
    if overall is not None:
        axes.axhline(float(place(overall, measure.is_ratio)), color=style.BLUE, linewidth=0.9, linestyle=(0, (3, 2)))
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


def _name_points(axes: Axes, points: pd.DataFrame, labels: Labels) -> None:
    """Name the features and the leading columns, where a name fits without covering another or a point."""
    columns, features = points[points.kind < FEATURE], points[points.kind >= FEATURE]
    named = pd.concat([features.nlargest(12, "y"), columns.nlargest(6, "y"), columns.nlargest(4, "x")])
    named = named.drop_duplicates()
    spots = axes.transData.transform(points[["x", "y"]].to_numpy())
    taken: list[Bbox] = []
    for name, (x, y) in zip(named.name, axes.transData.transform(named[["x", "y"]].to_numpy()), strict=True):
        text = style.abridge(labels.column(name), 130)
        width = style.text_width(text) * 0.92
        for left, bottom in ((x + 6, y - 4), (x - 6 - width, y - 4), (x - width / 2, y + 5), (x - width / 2, y - 14)):
            box = Bbox.from_bounds(left, bottom, width, 10)
            inside = axes.bbox.padded(4).count_contains(box.corners()) == 4 and axes.bbox.x0 < box.x0
            if inside and not box.count_overlaps(taken) and not box.padded(1.5).count_contains(spots):
                taken.append(box)
                axes.text(left + width / 2, bottom + 1.5, text, ha="center", transform=None)
                break
