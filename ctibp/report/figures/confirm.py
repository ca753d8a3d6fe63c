"""One finding's effects in the first trial, as forecast, and in the second."""

from collections.abc import Iterator, Sequence

import numpy as np

from ctibp.outcomes.measures import Measure
from ctibp.report import style, words
from ctibp.report.figures.charts import Bar, Chart, Line, Scale
from ctibp.report.figures.scales import effect_range
from ctibp.report.rows.cells import CI
from ctibp.report.words import Row


def both_trials(row: Row, sides: Sequence[tuple[str, str]], measure: Measure) -> Chart:
    """`sides` are titles, each with "inside" or "outside"."""
    lines = [line for title, side in sides for line in _lines(title, row, side, words.format_of(measure.key))]
    low, high = effect_range(measure, *(np.array(line.bar[:3], dtype=float) for line in lines if line.bar))
    scale = Scale("", low, high, measure.is_ratio, measure.no_effect)
    headings = ["", "Patients", f"{measure.name.capitalize()} {CI}"]
    return Chart(f"The {measure.name} in both trials", headings, lines, scale, 2)


def _lines(title: str, row: Row, side: str, show: words.Format) -> Iterator[Line]:
    def observed(name: str, trial: str, colour: str) -> Line:
        key = f"{trial}effect_{side}"
        bar = Bar(row[key], row[f"{key}_lower"], row[f"{key}_upper"], colour)
        return Line([name, words.count(row[f"{trial}patients_{side}"]), words.estimate(row, key, show)], bar)

    forecast = row[f"forecast_{side}"]
    yield Line([title, ""])
    yield observed("First trial", "first_", style.GREY)
    yield Line(["Forecast", "", show(forecast)], Bar(forecast, np.nan, np.nan, style.PURPLE, hollow=True))
    yield observed("Second trial", "", style.BLUE)
