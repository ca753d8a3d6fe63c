"""Estimates with intervals, a row each, between columns of text.

On a page a chart is a table, so that its names wrap and its type keeps its size. Its file is a drawing.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ctibp.report import style
from ctibp.report.figures.scales import place, round_values, tick_label
from ctibp.report.page import render

BAR_WIDTH, WIDEST_TEXT, PADDING = 190, 420, 12  # points, in a file


class Bar(NamedTuple):
    """In the scale's own values. NaN is not drawn."""

    estimate: float
    lower: float
    upper: float
    colour: str = style.INK
    size: float = 7  # of its square
    hollow: bool = False
    shrunken: float = np.nan


class Line(NamedTuple):
    """Without a bar it heads the lines that follow, and has only its first and last texts."""

    texts: Sequence[str]
    bar: Bar | None = None
    strong: bool = False


@dataclass(frozen=True)
class Scale:
    title: str
    low: float
    high: float
    log: bool = False
    solid: float = np.nan  # an upright line, where there is no effect
    dashed: float = np.nan
    ends: tuple[str, str] = ("", "")  # what its left and its right mean

    def percent(self, value: float) -> float | None:
        """From the left. Beyond an end, it is below 0 or above 100."""
        low, high, spot = place(np.array([self.low, self.high, value], dtype=float), self.log)
        return None if np.isnan(spot) else round(float(np.clip(100 * (spot - low) / (high - low), -1, 101)), 1)

    @property
    def ticks(self) -> list[tuple[float | None, str]]:
        values = round_values(self.low, self.high, self.log, most=6)
        step = 2 if sum(style.text_width(tick_label(value)) + 8 for value in values) > BAR_WIDTH * 0.8 else 1
        return [(self.percent(value), tick_label(value)) for value in values[::step]]


@dataclass(frozen=True)
class Chart:
    name: str
    headings: Sequence[str]
    lines: Sequence[Line]
    scale: Scale
    before: int  # the columns of text to the left of the bars

    def svg(self) -> str:
        rows = [self.headings, *(line.texts for line in self.lines if line.bar)]
        widths = [_width(column) for column in zip(*rows, strict=True)]
        widths[0] = max([widths[0], *(_width(line.texts[:1]) - sum(widths[1:-1]) for line in self.lines)])
        rights = np.cumsum(widths) + BAR_WIDTH * (np.arange(len(widths)) >= self.before)
        bars = {"left": rights[self.before - 1] + PADDING, "width": BAR_WIDTH - PADDING}
        return render("chart.svg", chart=self, rights=rights.round(1).tolist(), bars=bars, fit=_fit, fonts=style.FONTS)


def _fit(text: str) -> str:
    return style.abridge(text, WIDEST_TEXT)


def _width(texts: Sequence[str]) -> float:
    return max(style.text_width(_fit(text)) for text in texts) + PADDING
