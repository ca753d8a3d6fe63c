"""The charts of subgroups' effects, and of a feature's signature."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from ctibp.data.cohort import EVERYONE
from ctibp.describe.labels import Labels
from ctibp.evaluate.subgroups.effects import ARMS
from ctibp.evaluate.types import Analysis
from ctibp.report import style, words
from ctibp.report.figures.charts import Bar, Chart, Line, Scale
from ctibp.report.figures.scales import effect_range
from ctibp.report.rows.cells import CI, events_heading, events_of_patients
from ctibp.report.sides import Sides, forest_sides
from ctibp.report.tables import records
from ctibp.report.terms import Terms
from ctibp.report.types import Results
from ctibp.report.words import Row

MOST_FEATURES = 10


def forest(results: Results, analysis: Analysis) -> Chart:
    terms, everyone = results.terms, records(analysis.forest)[0]
    lines = [_side(EVERYONE, everyone, everyone, terms)._replace(strong=True)]
    for sides in _leading(analysis):
        lines += _group(sides, everyone, results)
    counted = [f"{arm.capitalize()} {events_heading(terms.measure)}" for arm in ARMS]
    headings = ["Subgroup", *counted, f"{terms.measure.name.capitalize()} {CI}", "Shrunken", "Interaction p"]
    name = f"The drug's {terms.measure.name} for {terms.endpoint}, by subgroup"
    return Chart(name, headings, lines, _effect_scale([line.bar for line in lines if line.bar], terms), 3)


def signature(feature: str, rows: pd.DataFrame, labels: Labels) -> Chart:
    reach = 1.08 * np.nanmax(np.abs([2, *rows[["effect", "effect_lower", "effect_upper"]].to_numpy(float).ravel()]))
    scale = Scale("Members minus others, in SDs", -reach, reach, solid=0)
    lines = [_marker(row, labels) for row in records(rows)]
    headings = ["Measurement", "Members", "Others", f"Difference in SDs {CI}", "q"]
    return Chart(f"How the members of {feature} differ from the others", headings, lines, scale, 3)


def _leading(analysis: Analysis) -> list[Sides]:
    """Of many features, those that are flagged or come closest, so that the chart fits a sheet of paper."""
    ranked = analysis.features.sort_values(["predictive", "predictive_p"], ascending=[False, True], kind="stable")
    kept = set(ranked["feature"][:MOST_FEATURES])
    return [sides for (kind, name), sides in forest_sides(analysis).items() if kind != "global" or name in kept]


def _group(sides: Sides, everyone: Row, results: Results) -> Iterator[Line]:
    split, terms = sides.split, results.terms
    title = f"{split.name} (fixed in advance)" if split.kind == "subgroup" else results.name_of(split.name)
    flagged, p = sides.inside["predictive"], terms.p_value(sides.inside["interaction_p"])
    if split.name in terms.summary["heterogeneity"]["withheld"]:
        p = f"withheld {p}"
    yield Line([title, f"flagged {p}" if flagged else p], strong=flagged)
    for side, row in zip(split.sides, sides[1:], strict=True):
        yield _side(terms.labels.side(split.name, side) if split.kind == "column" else side, row, everyone, terms)


def _side(title: str, row: Row, everyone: Row, terms: Terms) -> Line:
    key, weight = terms.measure.key, "events" if terms.measure.event else "patients"
    effect = words.estimate(row, key, terms.effect) if words.is_number(row[key]) else "not estimable"
    shrunken = terms.effect(row["shrunken"]) if words.is_number(row["shrunken"]) else ""
    counts = (events_of_patients(row, f"{arm}_{{}}") for arm in ARMS)
    size, colour = np.sqrt(20 + 80 * row[weight] / everyone[weight]), style.BLUE if row is everyone else style.INK
    bar = Bar(row[key], row[f"{key}_lower"], row[f"{key}_upper"], colour, size, shrunken=row["shrunken"])
    return Line([title, *counts, effect, shrunken, ""], bar)


def _effect_scale(bars: list[Bar], terms: Terms) -> Scale:
    measure, ends = terms.measure, ("Control better", "Treatment better")[:: terms.good]
    low, high = effect_range(measure, np.array([[*bar[:3], bar.shrunken] for bar in bars], dtype=float).ravel())
    return Scale("", low, high, measure.is_ratio, measure.no_effect, bars[0].estimate, (ends[0], ends[1]))


def _marker(row: Row, labels: Labels) -> Line:
    name, is_share = row["column"], row["statistic"] == "share"
    title = labels.condition(name, row["level"]) if is_share else f"{labels.with_unit(name)}, {row['statistic']}"
    values = map(words.percent if is_share else words.measured, (row["members"], row["others"]))
    bar = Bar(row["effect"], row["effect_lower"], row["effect_upper"], style.MEMBERS, hollow=not row["significant"])
    return Line([title, *values, words.estimate(row, "effect", words.fixed), words.p_value(row["q"])], bar)
