"""One finding's effects in the first trial, as forecast, and in the second."""

from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure

from ctibp.outcomes.measures import Measure
from ctibp.report import style, words
from ctibp.report.figures.scales import effect_range, mark, place
from ctibp.report.words import Row

WIDTH, LEFT, ROW = style.WIDTH, 72, 14
# Each line's title, the start of its columns' names, and its look.
LINES = (
    ("First trial", "first_effect", style.GREY, "o"),
    ("Forecast", "forecast", style.PURPLE, "D"),
    ("Second trial", "effect", style.BLUE, "s"),
)


@style.drawing
def side_by_side(row: Row, sides: Sequence[tuple[str, str]], measure: Measure) -> Figure:
    """`sides` are titles, each with "inside" or "outside"."""
    height = len(sides) * (len(LINES) + 1.4) * ROW
    figure = style.sheet(WIDTH, height + 36)
    axes = style.panel(figure, LEFT, 0, WIDTH - LEFT - 12, height)
    effects = np.array([[_limits(row, f"{name}_{side}") for _, name, _, _ in LINES] for _, side in sides])
    low, high = effect_range(measure, effects.ravel())
    spots = place(effects.clip(low, high), measure.is_ratio)
    for number, (title, _) in enumerate(sides):
        top = (number * (len(LINES) + 1.4) + 0.7) * ROW
        style.write(figure, 0, top, style.abridge(title, WIDTH / 1.1), weight="bold", backgroundcolor="white")
        for line, ((name, _, colour, shape), (effect, *limits)) in enumerate(zip(LINES, spots[number], strict=True), 1):
            style.write(figure, 8, top + line * ROW, name, color=colour)
            axes.plot(limits, [top + line * ROW] * 2, color=colour)
            axes.plot(effect, top + line * ROW, shape, color=colour, markersize=5)
    axes.axvline(0, color=style.GREY, linewidth=0.7)
    axes.spines.left.set_visible(False)
    label = words.in_unit(measure.name.capitalize(), "log scale" if measure.is_ratio else "")
    axes.set(xlim=place(np.array([low, high]), measure.is_ratio), ylim=(height, 0), yticks=[], xlabel=label)
    mark(axes.xaxis, low, high, measure.is_ratio)
    return figure


def _limits(row: Row, name: str) -> list[float]:
    return [row.get(name + end, np.nan) for end in words.ENDS]
