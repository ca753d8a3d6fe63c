"""Groups of patients, each with its arms together."""

from collections.abc import Iterator, Sequence

from ctibp.evaluate.subgroups.effects import ARMS
from ctibp.evaluate.subgroups.subpopulations import NOT_MEASURED, group_keys
from ctibp.evaluate.types import Analysis, JointAnalysis
from ctibp.features.groups import INSIDE, Split
from ctibp.outcomes.types import FEWEST_PATIENTS, TOO_FEW, Panel
from ctibp.report import words
from ctibp.report.page import Cell, PageTable
from ctibp.report.rows import cells
from ctibp.report.rows.cells import CI, Rows, estimate
from ctibp.report.sides import Sides
from ctibp.report.tables import records
from ctibp.report.terms import Terms
from ctibp.report.words import Row


def subgroups(analysis: Analysis, terms: Terms) -> PageTable:
    test, effects = "prognostic", {"prognostic_effect": "against the others"}
    if analysis.controlled:
        test, effects = "interaction", {f"effect_{side}": side for side in INSIDE}
    flag = "predictive" if analysis.controlled else "prognostic"
    rows: Rows = [
        [
            Cell(row["subgroup"], link=f"#subgroup-{number}"),
            *(words.count(row[key]) for key in ("patients_inside", "patients_outside", "unmeasured")),
            *(estimate(row, key, terms.effect) for key in effects),
            terms.p_value(row[f"{test}_p"]),
            cells.q_value(row[f"{test}_adjusted_p"], terms, row[flag], "withheld" if row["withheld"] else ""),
        ]
        for number, row in enumerate(records(analysis.subgroups), 1)
    ]
    headings = [Cell(f"{terms.measure.name.capitalize()} {place}", CI) for place in effects.values()]
    return PageTable(
        ["Subgroup", "Inside", "Outside", "Cannot tell", *headings, f"{test.capitalize()} p", "Adjusted"], rows
    )


def side_by_side(sides: Sides, terms: Terms) -> PageTable:
    """Each arm's outcomes and the drug's effect, inside and outside a group."""
    measure = terms.measure
    rows: Rows = [
        [
            title,
            *(
                cell
                for arm in ARMS
                for cell in (cells.events_of_patients(row, f"{arm}_{{}}"), _in_arm(row, arm, terms))
            ),
            cells.with_shrunken(row, measure),
            *([gain(row, terms, sides[1:])] if measure.gain else []),
        ]
        for title, row in zip(terms.labels.sides(sides.split), sides[1:], strict=True)
    ]
    of_arm = [
        Cell(words.sentence(cells.events_heading(measure))),
        Cell(terms.typical.removesuffix("_time").capitalize(), cells.unit_and_interval(terms)),
    ]
    effects = [Cell(measure.name.capitalize(), CI), *([gain_heading(terms)] if measure.gain else [])]
    groups = (("", 1), (terms.control, 2), (terms.treated, 2), ("The drug's effect", len(effects)))
    return PageTable(["Patients", *of_arm, *of_arm, *effects], rows, groups=groups)


def _in_arm(row: Row, arm: str, terms: Terms) -> Cell:
    """From a row of the forest table."""
    note = TOO_FEW if row[f"{arm}_patients"] < FEWEST_PATIENTS else ""
    return cells.summary({**row, "note": note}, f"{arm}_{terms.typical}", terms.typical)


def gain(row: Row, terms: Terms, beside: Sequence[Row] = (), suffix: str = "") -> Cell:
    """The drug's effect in time, in rates or in the endpoint's own unit, with the decimals of the rows `beside` it."""
    key = terms.gain + suffix
    show = words.percent if terms.typical == "rate" else words.alike(key, row, *beside)
    return estimate(row, key, words.signed(show))


def gain_heading(terms: Terms) -> Cell:
    unit = f"percentage points {CI}" if terms.typical == "rate" else cells.unit_and_interval(terms)
    return Cell(_gain_title(terms), unit)


def outcomes(panels: Sequence[Panel], terms: Terms) -> PageTable:
    """Of groups without a control to stand beside."""
    counts = cells.count_headings(terms.measure)
    rows: Rows = [
        [
            series.label if len(panel.series) > 1 else panel.title,
            *map(words.count, (series.size, series.events)[: len(counts)]),
            cells.summary(vars(series), "typical", terms.typical),
        ]
        for panel in panels
        for series in panel.series
    ]
    return PageTable(["Group", *counts.values(), cells.summary_headings(terms)[-1]], rows)


def subpopulations(analysis: Analysis | JointAnalysis, terms: Terms, arms: Sequence[str] = ()) -> PageTable:
    """Each baseline pattern heads the rows of its arms. `arms` are other names for the control and the treated."""
    totals = {
        "size" if key == "patients" else key: title
        for key, title in cells.count_headings(terms.measure, "Size").items()
    }
    weighted = bool(analysis.summary["subpopulation_features"])  # otherwise the counts are exact
    by_pattern: dict[str, Rows] = {}
    for pattern, name, row in _named_subpopulations(analysis, terms, arms or (terms.control, terms.treated)):
        counts = (estimate(row, key, cells.weight) if weighted else words.count(row[key]) for key in totals)
        by_pattern.setdefault(pattern, []).append([name, *counts, *cells.summaries(row, terms.measure)])
    rows: Rows = []
    for pattern in sorted(reversed(by_pattern), key=lambda pattern: pattern == NOT_MEASURED.capitalize()):
        rows += [[pattern], *by_pattern[pattern]] if pattern else by_pattern[pattern]
    headings = (Cell(title, CI if weighted else "") for title in totals.values())
    return PageTable(["Patients", *headings, *cells.summary_headings(terms)], rows)


def pattern_name(groups: Sequence[Split], inside: Sequence[float], terms: Terms) -> str:
    return "; ".join(terms.labels.sides(group)[not side] for group, side in zip(groups, inside, strict=True))


def _named_subpopulations(
    analysis: Analysis | JointAnalysis, terms: Terms, arms: Sequence[str]
) -> Iterator[tuple[str, str, Row]]:
    groups = [Split.from_json(each) for each in analysis.summary["subpopulation_groups"]]
    keyed = dict(zip(group_keys(groups), groups, strict=True))

    def pattern(row: Row, on_treatment: bool) -> str:
        own = {key: group for key, group in keyed.items() if (group.kind == "treatment") == on_treatment}
        return pattern_name(list(own.values()), [row[key] for key in own], terms)

    for row in records(analysis.subpopulations):
        treated = row["arm"] == terms.summary["arms"]["treated"]["name"]
        arm = arms[treated]
        if not all(words.is_number(row[key]) for key in keyed):
            yield NOT_MEASURED.capitalize(), arm, row
        elif treated and (later := pattern(row, on_treatment=True)):
            yield pattern(row, on_treatment=False), f"{arm}, {later}", row
        else:
            yield pattern(row, on_treatment=False), arm, row


def _gain_title(terms: Terms) -> str:
    if not terms.timed:
        return f"Difference in {terms.typical}s"
    return "Difference in mean time" if terms.sooner_is_better else "Mean time gained"
