"""Each cluster's curve with its band, over its patients' own lines."""

from collections.abc import Iterator
from itertools import cycle, islice

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ctibp.features.trajectories.types import Trajectory
from ctibp.report import style, words
from ctibp.report.figures.scales import tick_label
from ctibp.report.figures.survival import DASHED, Look
from ctibp.stats.rounding import round_ticks
from ctibp.text import counted

MOST_LINES = 60  # patients in a drawing
LEFT, WIDTH, HEIGHT, TOP, BELOW = 50, 118, 136, 32, 36
COLOURS = (style.MEMBERS, style.GREY, style.PURPLE, style.ORANGE, style.INK)  # not the arms'
LINES = ("solid", DASHED, (0, (1, 1.2)), (0, (5, 1.2, 1, 1.2)))
PERCENTS = (-99, -90, -75, -50, -25, -10, 0, 10, 25, 50, 100, 300, 900, 9900)


def cluster_looks(trajectory: Trajectory) -> list[Look]:
    pairs = islice(zip(cycle(COLOURS), cycle(LINES), strict=False), len(trajectory.shapes))
    return [{"color": colour, "linestyle": line} for colour, line in pairs]


def courses(trajectory: Trajectory, unit: str) -> list[str]:
    """A drawing of each cluster, all with the same axes."""
    ends = np.r_[np.quantile(_placed(trajectory, trajectory.changes), [0.01, 0.99]), 0]
    ends = np.r_[ends, _placed(trajectory, trajectory.curves).ravel()]
    margin = 0.05 * np.ptp(ends) or 1.0
    limits = ends.min() - margin, ends.max() + margin
    return [_course(trajectory, cluster, limits, unit) for cluster in range(len(trajectory.shapes))]


@style.drawing
def _course(trajectory: Trajectory, cluster: int, limits: tuple[float, float], unit: str) -> Figure:
    label, look = trajectory.labels[cluster], cluster_looks(trajectory)[cluster]
    figure = style.sheet(style.NARROW, TOP + HEIGHT + BELOW, f"The course of {trajectory.visits.title}, {label}")
    style.write(figure, 0, 7, label, weight="bold")
    style.write(figure, 0, 7 + style.LINE, counted(trajectory.sizes[cluster], "patient"), color=style.GREY)
    axes = _axes(figure, trajectory, limits, unit)
    times, changes = np.hstack(list(_own_lines(trajectory, cluster)))
    axes.plot(times, _placed(trajectory, changes), color=look["color"], alpha=0.25, linewidth=0.5)
    middle, lower, upper = _placed(trajectory, trajectory.curves[:, cluster])
    style.band(axes, trajectory.times, lower, upper, look["color"], 0.3)
    axes.plot(trajectory.times, middle, linewidth=2, **look)
    return figure


def _axes(figure: Figure, trajectory: Trajectory, limits: tuple[float, float], unit: str) -> Axes:
    axes, until = style.panel(figure, LEFT, TOP, WIDTH, HEIGHT), trajectory.visits.until
    axes.set(xlim=(0, until), ylim=limits, xlabel=words.in_unit("Time", style.abridge(unit, 70)))
    axes.set_ylabel("Change (%)" if trajectory.scale == "log" else "Change")
    axes.yaxis.set_label_coords(-39 / WIDTH, 0.5)
    ticks = round_ticks(until, unit)
    ticks = ticks[:: 1 + len(ticks) // 5]
    axes.set_xticks(ticks, map(tick_label, ticks))
    if trajectory.scale == "log":
        percents = _spaced_percents(limits)
        axes.set_yticks(np.log1p(np.array(percents) / 100), [f"{each:+,}" if each else "0" for each in percents])
    else:
        axes.locator_params(axis="y", nbins=5)
    axes.axhline(0, color=style.RULE, linewidth=0.7, zorder=0)
    return axes


def _spaced_percents(limits: tuple[float, float]) -> list[int]:
    """Outwards from 0, each far enough from those before."""
    places: dict[int, float] = {}
    for percent in sorted(PERCENTS, key=abs):
        place = np.log1p(percent / 100)
        if limits[0] <= place <= limits[1] and all(
            abs(place - other) > np.ptp(limits) / 9 for other in places.values()
        ):
            places[percent] = place
    return sorted(places)


def _own_lines(trajectory: Trajectory, cluster: int) -> Iterator[np.ndarray]:
    """Each is (2, visits), and ends in a gap so that all are one path. Of many, an even spread by final change."""
    visits, starts = trajectory.visits, trajectory.visits.starts
    rows = visits.rows[starts[:-1]]
    members = np.flatnonzero(trajectory.clusters[rows] == cluster)
    members = members[np.argsort(trajectory.final_change[rows[members]], kind="stable")]
    for member in members[np.linspace(0, len(members) - 1, min(len(members), MOST_LINES)).round().astype(int)]:
        own = slice(starts[member], starts[member + 1])
        yield np.array([np.append(visits.times[own], np.nan), np.append(trajectory.changes[own], np.nan)])


def _placed(trajectory: Trajectory, changes: np.ndarray) -> np.ndarray:
    return np.log1p(np.maximum(changes / 100, -1 + 1e-9)) if trajectory.scale == "log" else changes
