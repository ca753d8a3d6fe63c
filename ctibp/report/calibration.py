"""The tables, the plot and the page of `ctibp calibrate`."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from ctibp.outcomes.measures import Measure
from ctibp.report import style, words
from ctibp.report.figures.scales import mark, place
from ctibp.report.page import Cell, PageTable, write_page
from ctibp.report.site import Home
from ctibp.report.tables import records, write_csv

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
    question: str = ""  # as readers see it


def write_calibration(calibration: Calibration, home: Home, folder: Path) -> None:
    for name in ("false_flags", "power", "detectable"):
        write_csv(getattr(calibration, name), folder / f"{name}.csv")
    svg = power_curves(calibration)
    style.save(svg, folder / "power.svg")
    write_page(
        PAGE,
        folder / PAGE,
        calibration=calibration,
        home=home,
        headline=headline(calibration),
        on_false_flags=on_false_flags(calibration),
        false_flags=false_flag_table(calibration),
        detectable=detectable_table(calibration),
        svg=svg,
    )


def headline(calibration: Calibration) -> str:
    """The smallest effect that the trial could find, in the subgroup where that is easiest."""
    measure, table = calibration.measure, calibration.detectable
    if table.empty:
        return "No subgroup is large enough to tell what this trial could find."
    found = records(table.dropna(subset=measure.key))
    if not found:
        return f"This trial could not find even the strongest effect tried, with {calibration.goal:.0%} power."
    best = min(found, key=lambda row: abs(place(row[measure.key], measure.is_ratio)))
    rest = "with no effect in the rest" if calibration.controlled else "against the rest"
    return (
        f"The smallest effect that this trial could find, with {calibration.goal:.0%} power, is "
        f"{words.with_article(measure.name)} of {words.format_of(measure.key)(best[measure.key])} in a subgroup of "
        f"{words.percent(best['share'])} of the patients, {rest}. A weaker one could well be missed."
    )


def on_false_flags(calibration: Calibration) -> str:
    limit, rates = words.exact_percent(calibration.fdr), calibration.false_flags
    if (rates["rate_lower"] > calibration.fdr).any():
        return f"False flags exceed {limit} on these data. Lower `fdr`, and treat flags with caution."
    if (rates["rate"] > calibration.fdr).any():
        return f"False flags are above {limit}, but within simulation error. More --replicates would tell."
    return f"At most {limit} of the simulated trials raised a false flag."


def false_flag_table(calibration: Calibration) -> PageTable:
    rows = [
        [
            row["flag"].capitalize(),
            row["scenario"],
            words.count(row["trials"]),
            Cell(_rate(row["rate"]), words.interval(row, "rate", _rate)),
        ]
        for row in records(calibration.false_flags)
    ]
    return PageTable(["Flag", "Scenario", "Trials", Cell("Any false flag", "(95% CI)")], rows, text=2)


def detectable_table(calibration: Calibration) -> PageTable:
    key, show = calibration.measure.key, words.format_of(calibration.measure.key)
    rows = [
        [
            row["subgroup"],
            words.percent(row["share"]),
            row["note"] or Cell(show(row[key]), words.interval(row, key, show)),
        ]
        for row in records(calibration.detectable)
    ]
    found = Cell(f"{calibration.measure.name.capitalize()} found with {calibration.goal:.0%} power", "(95% CI)")
    return PageTable(["Subgroup", "Patients", found], rows)


def _rate(share: float) -> str:
    return f"{share:.1%}"


@style.drawing
def power_curves(calibration: Calibration) -> Figure:
    measure, curves = calibration.measure, calibration.power.groupby("subgroup", sort=False)
    names = {name: style.wrap(str(name), 190) for name in curves.groups}
    figure = style.sheet(style.WIDTH, 216 + 13 * sum(map(len, names.values())), "Power by the size of the effect")
    axes = style.panel(figure, left=46, top=6, width=212, height=160)
    axes.yaxis.set_label_coords(-35 / 212, 0.5)
    for index, (name, curve) in enumerate(curves):
        axes.errorbar(
            place(curve[measure.key].to_numpy(float), measure.is_ratio),
            curve["power"],
            np.abs([curve["power"] - curve["power_lower"], curve["power_upper"] - curve["power"]]),
            color=COLOURS[index % len(COLOURS)],
            marker=SHAPES[index % len(SHAPES)],
            markersize=4,
            elinewidth=0.5,
            label="\n".join(names[name]),
        )
    axes.axhline(calibration.goal, color=style.GREY, linestyle="--", linewidth=0.8)
    strongest = max(calibration.power[measure.key], key=lambda effect: abs(place(effect, measure.is_ratio)), default=2)
    low, high = sorted([measure.no_effect, strongest])
    mark(axes.xaxis, low, high, measure.is_ratio, most=6)
    axes.set_yticks(np.linspace(0, 1, 6), [f"{share:.0%}" for share in np.linspace(0, 1, 6)])
    axes.set(xlim=(0, 1.05 * place(strongest, measure.is_ratio)), ylim=(0, 1.02), ylabel="Trials that flag it")
    axes.set_xlabel(f"{measure.name.capitalize()} {'in' if calibration.controlled else 'of'} the subgroup")
    if len(curves):
        axes.legend(loc="upper left", bbox_to_anchor=(-0.03, -34 / 160), labelspacing=0.3)
    return figure
