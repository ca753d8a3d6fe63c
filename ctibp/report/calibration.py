"""The tables, the plot and the page of `ctibp calibrate`."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from ctibp.outcomes.measures import Measure
from ctibp.report import style, words
from ctibp.report.figures.scales import mark, place
from ctibp.report.page import Cell, Table, write_page
from ctibp.report.tables import write_csv

PAGE = "calibration.html"
COLOURS = (style.BLUE, style.ORANGE, style.GREEN, style.PURPLE, style.VERMILION)
SHAPES = "os^Dv<>P"


class Calibration(NamedTuple):
    """The tables are described in docs/calibrate.md."""

    measure: Measure
    controlled: bool
    counts: dict[str, int]  # patients, and events if the outcome has them
    fdr: float
    goal: float  # the power at which an effect counts as detectable
    false_flags: pd.DataFrame
    power: pd.DataFrame
    detectable: pd.DataFrame
    question: str = ""


def write_calibration(calibration: Calibration, folder: Path) -> None:
    for name in ("false_flags", "power", "detectable"):
        write_csv(getattr(calibration, name), folder / f"{name}.csv")
    svg = power_curves(calibration)
    style.save(svg, folder / "power.svg")
    write_page(
        PAGE,
        folder / PAGE,
        calibration=calibration,
        headline=headline(calibration),
        false_flags=false_flag_table(calibration),
        detectable=detectable_table(calibration),
        svg=svg,
    )


def headline(calibration: Calibration) -> str:
    limit, rates = f"{calibration.fdr * 100:g}%", calibration.false_flags
    if (rates["rate_lower"] > calibration.fdr).any():
        return f"False flags exceed {limit} on these data. Lower `fdr`, and treat flags with caution."
    if (rates["rate"] > calibration.fdr).any():
        return f"False flags are above {limit}, but within simulation error. More --replicates would tell."
    return f"At most {limit} of the simulated trials raised a false flag."


def false_flag_table(calibration: Calibration) -> Table:
    rows = [
        [
            row["flag"].capitalize(),
            row["scenario"],
            words.count(row["trials"]),
            Cell(_rate(row["rate"]), words.interval(row, "rate", _rate)),
        ]
        for row in calibration.false_flags.to_dict("records")
    ]
    return Table(["Flag", "Scenario", "Trials", Cell("Any false flag", "(95% CI)")], rows, text=2)


def detectable_table(calibration: Calibration) -> Table:
    key, show = calibration.measure.key, words.format_of(calibration.measure.key)
    rows = [
        [
            row["subgroup"],
            words.percent(row["share"]),
            row["note"] or Cell(show(row[key]), words.interval(row, key, show)),
        ]
        for row in calibration.detectable.to_dict("records")
    ]
    found = Cell(f"{calibration.measure.name.capitalize()} found with {calibration.goal:.0%} power", "(95% CI)")
    return Table(["Subgroup", "Patients", found], rows)


def _rate(share: float) -> str:
    return f"{share:.1%}"


@style.drawing
def power_curves(calibration: Calibration) -> Figure:
    measure, curves = calibration.measure, calibration.power.groupby("subgroup", sort=False)
    figure = style.sheet(style.WIDTH, max(290, 20 + 15 * len(curves)))
    axes = style.panel(figure, left=55, top=10, width=440, height=240)
    for index, (name, curve) in enumerate(curves):
        axes.errorbar(
            place(curve[measure.key].to_numpy(float), measure.is_ratio),
            curve["power"],
            np.abs([curve["power"] - curve["power_lower"], curve["power_upper"] - curve["power"]]),
            color=COLOURS[index % len(COLOURS)],
            marker=SHAPES[index % len(SHAPES)],
            markersize=4,
            elinewidth=0.5,
            label=style.shorten(str(name), 140),
        )
    axes.axhline(calibration.goal, color=style.GREY, linestyle="--", linewidth=0.8)
    strongest = max(calibration.power[measure.key], key=lambda effect: abs(place(effect, measure.is_ratio)), default=2)
    low, high = sorted([measure.no_effect, strongest])
    mark(axes.xaxis, low, high, measure.is_ratio, most=7)
    axes.set_yticks(np.linspace(0, 1, 6), [f"{share:.0%}" for share in np.linspace(0, 1, 6)])
    axes.set(xlim=(0, 1.05 * place(strongest, measure.is_ratio)), ylim=(0, 1.02), ylabel="Trials that flag it")
    in_the_subgroup = f"The drug's {measure.name} in the subgroup ({measure.no_effect:g} in the other patients)"
    axes.set_xlabel(in_the_subgroup if calibration.controlled else f"The subgroup's {measure.name} against the others")
    if len(curves):
        axes.legend(loc="upper left", bbox_to_anchor=(1.01, 1))
    return figure
