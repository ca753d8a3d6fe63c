"""Estimates with intervals, a row each, between columns of text: subgroups' effects and signatures."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ctibp.data.types import Trial
from ctibp.outcomes.measures import MEASURES, Measure
from ctibp.report import style, words
from ctibp.report.figures.scales import effect_range, mark, place

ROW, HEAD = 14, 32
MOST_FEATURES = 10


@style.drawing
def forest(rows: pd.DataFrame, labels: dict[str, str], trial: Trial, fdr: float) -> Figure:
    """`labels` describes the features by name."""
    starts = (rows.name != rows.name.shift()) | (rows.kind != rows.kind.shift())
    tops = HEAD + ROW * (np.arange(len(rows)) + 0.6 + 1.3 * (starts & (rows.kind != "overall")).cumsum())
    bottom = tops.iloc[-1] + ROW * 0.7
    figure = style.sheet(style.WIDTH, bottom + 54)
    control, treated = style.arm_titles(trial.arm_names, 68)
    measure = MEASURES[trial.endpoint.kind]
    name, counted = measure.name.capitalize(), "events / n" if measure.event else "n"
    titles = {222: (treated, counted), 294: (control, counted), 588: (name, "(95% CI)")}
    headings(figure, "Subgroup", titles | {638: ("", "Shrunken"), style.WIDTH: ("Interaction", "p")})
    for row, top, start in zip(rows.to_dict("records"), tops, starts, strict=True):
        if start and row["kind"] != "overall":
            _group(figure, row, top - ROW, labels[row["name"]] if row["kind"] == "feature" else "", fdr)
        _subgroup(figure, row, top, measure)
    axes = rows_panel(figure, 308, 186 if measure.is_ratio else 160, bottom)
    _effects(axes, rows, tops.to_numpy(), measure)
    axes.set_xlabel(style.shorten(f"{name} for {trial.endpoint.name}{' (log scale)' * measure.is_ratio}", 400))
    drug = style.shorten(words.arm(trial.arm_names[1], True), 240)
    meaning = f"Below {measure.no_effect:g}: lower {measure.quantity} with {drug}"
    style.write(figure, 308 + 186 / 2, bottom + 41, meaning, ha="center", color=style.GREY)
    return figure


@style.drawing
def signature(rows: pd.DataFrame) -> Figure:
    tops = HEAD + ROW * (np.arange(len(rows)) + 0.6)
    bottom = tops[-1] + ROW * 0.7
    figure = style.sheet(style.WIDTH, bottom + 36)
    titles = {500: ("Effect", "(95% CI)"), 544: ("", "q"), 642: ("", "Members"), style.WIDTH: ("", "Others")}
    headings(figure, "Column", titles)
    for row, top in zip(rows.to_dict("records"), tops, strict=True):
        style.write(figure, 0, top, style.shorten(words.with_level(row), 262))
        style.write(figure, 554, top, row["statistic"], color=style.GREY)
        value = words.percent if row["statistic"] == "share" else words.measured
        effect = words.estimate(row, "effect", words.fixed)
        cells = (effect, words.p_value(row["q"]), value(row["members"]), value(row["others"]))
        for right, text in zip(titles, cells, strict=True):
            style.write(figure, right, top, text, ha="right")
    axes = rows_panel(figure, 252, 144, bottom)
    effect, lower, upper = (rows[f"effect{end}"].to_numpy(float) for end in ("", "_lower", "_upper"))
    reach = np.nanmax(np.abs([2, *effect, *lower, *upper])) * 1.08
    axes.set(xlim=(-reach, reach), xlabel="Members minus others (standard deviations)")
    mark(axes.xaxis, -reach, reach, log=False, most=6)
    axes.axvline(0, color=style.GREY, linewidth=0.7)
    axes.hlines(tops, lower, upper, color=style.MEMBERS, linewidth=1.2)
    significant = rows.significant.to_numpy(bool)
    for chosen, fill in ((significant, style.MEMBERS), (~significant, "white")):
        axes.plot(effect[chosen], tops[chosen], "o", color=style.MEMBERS, markerfacecolor=fill, markersize=5)
    return figure


def leading_rows(rows: pd.DataFrame) -> pd.DataFrame:
    """Of many features, those that are flagged or come closest, so that the plot fits a sheet of paper."""
    features = rows[rows.kind == "feature"].drop_duplicates("name")
    ranked = features.sort_values(["predictive", "interaction_p"], ascending=[False, True], kind="stable")
    return rows[(rows.kind != "feature") | rows.name.isin(ranked.name[:MOST_FEATURES])]


def headings(figure: Figure, first: str, by_right_edge: dict[int, tuple[str, str]]) -> None:
    style.write(figure, 0, HEAD - 9, first, weight="bold")
    for right, lines in by_right_edge.items():
        for top, text in zip((HEAD - 21, HEAD - 9), lines, strict=True):
            style.write(figure, right, top, text, ha="right", weight="bold")
    style.line(figure, 0, style.WIDTH, HEAD, color=style.INK)


def rows_panel(figure: Figure, left: float, width: float, bottom: float) -> Axes:
    """Axes in which a row's height is its distance from the top of the sheet."""
    axes = style.panel(figure, left, HEAD, width, bottom - HEAD)
    axes.set(ylim=(bottom, HEAD), yticks=[])
    axes.spines.left.set_visible(False)
    return axes


def _group(figure: Figure, row: dict[str, Any], top: float, label: str, fdr: float) -> None:
    style.line(figure, 0, style.WIDTH, top - ROW * 0.62, color=style.RULE)
    title = style.feature_title(row["name"], label, 320) if label else style.shorten(row["name"], 310)
    style.write(figure, 0, top, title, weight="bold")
    text = words.p_value(row["interaction_p"], fdr)
    if row["predictive"]:
        style.write(figure, style.WIDTH, top, f"flagged  {text}", ha="right", weight="bold")
    else:
        style.write(figure, style.WIDTH, top, text, ha="right")


def _subgroup(figure: Figure, row: dict[str, Any], top: float, measure: Measure) -> None:
    overall = row["kind"] == "overall"
    name = "All patients" if overall else style.shorten(row["subgroup"], 140)
    style.write(figure, 0 if overall else 10, top, name, weight="bold" if overall else "normal")
    for right, arm in ((222, "treated"), (294, "control")):
        counts = [row[key] for key in (f"{arm}_events", f"{arm}_patients") if key in row]
        style.write(figure, right, top, " / ".join(map(words.count, counts)), ha="right")
    show = words.format_of(measure.key)
    effect = words.estimate(row, measure.key, show) if words.is_number(row[measure.key]) else "not estimable"
    style.write(figure, 588, top, effect, ha="right")
    if not overall:
        style.write(figure, 638, top, show(row["shrunken"]), ha="right")


def _effects(axes: Axes, rows: pd.DataFrame, tops: np.ndarray, measure: Measure) -> None:
    effects = rows[[measure.key, f"{measure.key}_lower", f"{measure.key}_upper", "shrunken"]].to_numpy(float).T
    low, high = effect_range(measure, *effects)
    naive, lower, upper, shrunken = place(effects, measure.is_ratio)
    left, right = place(np.array([low, high]), measure.is_ratio)
    axes.set_xlim(left, right)
    mark(axes.xaxis, low, high, measure.is_ratio, most=7)
    overall = (rows.kind == "overall").to_numpy()
    axes.axvline(0, color=style.GREY, linewidth=0.7)
    axes.axvline(naive[overall][0], color=style.BLUE, linewidth=0.9, linestyle=(0, (3, 2)))
    axes.hlines(tops, lower, upper, color=style.INK, linewidth=1)
    for beyond, edge, arrow in ((lower < left, left, 4), (upper > right, right, 5)):
        axes.plot([edge] * beyond.sum(), tops[beyond], linestyle="", marker=arrow, color=style.INK, markersize=4)
    weights = rows.get("events", rows.patients).to_numpy(float)
    areas = 12 + 45 * weights / weights.max()
    axes.scatter(naive, tops, areas, np.where(overall, style.BLUE, style.INK), marker="s", linewidths=0, zorder=3)
    hollow: dict[str, Any] = {"color": style.PURPLE, "markerfacecolor": "white", "markersize": 3.5, "zorder": 4}
    axes.plot(shrunken[~overall], tops[~overall] + 5, "D", **hollow)
