"""The analysis's tables as readers see them. Nothing is computed here: each cell is a table's, rounded."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from ctibp.evaluate.subgroups.effects import ARMS
from ctibp.evaluate.subgroups.forest import KINDS
from ctibp.evaluate.subgroups.subpopulations import NOT_MEASURED, group_keys
from ctibp.evaluate.types import Analysis, JointAnalysis
from ctibp.features.groups import INSIDE, Split
from ctibp.outcomes.measures import Measure
from ctibp.outcomes.types import TOO_FEW, Panel
from ctibp.report import words
from ctibp.report.page import Cell, Table
from ctibp.report.words import Format, Row
from ctibp.text import listing

MOST_MARKERS = 300
MOST_RANKED = 5
TELLING_Q = 0.5  # q is weighted, so it ranks better than p; above this it only repeats the weights
NOT_REACHED = "NR"
CI = "(95% CI)"

Rows = list[list[str | Cell]]


def estimate(row: Row, name: str, show: Format, below: str = "") -> Cell:
    return Cell(show(row[name]), words.interval(row, name, show), _order(row[name]), below=below)


def value(number: float, show: Format) -> Cell:
    return Cell(show(number), order=_order(number))


def median(row: Row, name: str = "median_time") -> Cell:
    if not words.is_number(row[name]) and TOO_FEW in row.get("note", ""):
        return Cell("", "too few")
    return estimate(row, name, lambda time: words.number(time) if words.is_number(time) else NOT_REACHED)


def questions(overview: pd.DataFrame, fdr: float) -> Table:
    rows: Rows = [
        [
            Cell(row["question"], link=f"{row['folder']}/report.html", below=row["note"]),
            words.count(row["patients"]),
            estimate(row, "effect", words.number, row["measure"]),
            words.p_value(row["p"]),
            Cell(words.p_value(row["heterogeneity_p"], fdr)),
            predictive_in(row),
        ]
        for row in overview.to_dict("records")
    ]
    return Table(["Question", "Patients", Cell("Effect", CI), "p", "Heterogeneity p", "Predictive"], rows)


def predictive_in(question: Row) -> str:
    """From a row of questions.csv."""
    declared = [f"{name} (fixed in advance)" for name in question["predictive_subgroups"].split("; ") if name]
    return listing([*declared, *filter(None, question["predictive"].split("; "))], 3)


def arms(analysis: Analysis) -> Table:
    measure, counts = analysis.measure, _counts(analysis.measure)
    rows: Rows = [
        [arm["name"], *(words.count(arm[key]) for key in counts), *_summaries(arm, measure)]
        for arm in analysis.summary["arms"].values()
    ]
    return Table(["Arm", *counts.values(), *_summary_headings(measure, analysis.summary["endpoint"])], rows)


def subgroups(analysis: Analysis) -> Table:
    measure, level = analysis.measure, analysis.summary["fdr"]
    test, effects = "prognostic", {"prognostic_effect": "against the others"}
    if analysis.controlled:
        test, effects = "interaction", {f"effect_{side}": side for side in INSIDE}
    rows: Rows = [
        [
            Cell(row["subgroup"], link=f"#subgroup-{number}"),
            *(words.count(row[key]) for key in ("patients_inside", "patients_outside", "unmeasured")),
            *(estimate(row, key, words.format_of(measure.key)) for key in effects),
            words.p_value(row[f"{test}_p"], level),
            Cell(words.p_value(row[f"{test}_adjusted_p"], level), flagged=row[f"{test}_adjusted_p"] <= level),
        ]
        for number, row in enumerate(analysis.subgroups.to_dict("records"), 1)
    ]
    headings = [Cell(f"{measure.name.capitalize()} {place}", CI) for place in effects.values()]
    return Table(
        ["Subgroup", "Inside", "Outside", "Cannot tell", *headings, f"{test.capitalize()} p", "Adjusted"], rows
    )


def baseline(analysis: Analysis) -> Table:
    table, arms = analysis.baseline, analysis.summary["arms"]
    rows: Rows = [
        [
            Cell(words.with_level(row)),
            *(_described(row, arm) for arm in arms),
            " / ".join(words.count(row[f"{arm}_missing"]) for arm in arms) if first else "",
        ]
        for row, first in zip(table.to_dict("records"), ~table.column.duplicated(), strict=True)
    ]
    headings = [
        Cell(words.arm(arm["name"], role == "treated"), f"n = {words.count(arm['patients'])}")
        for role, arm in arms.items()
    ]
    return Table(["Column", *headings, Cell("Missing", "in each arm")], rows)


def subpopulations(analysis: Analysis | JointAnalysis, summary: Row) -> Table:
    """`summary` is the question's."""
    groups = [Split.from_json(each) for each in analysis.summary["subpopulation_groups"]]
    table, measure, keys = analysis.subpopulations, analysis.measure, group_keys(groups)
    totals = {"size" if key == "patients" else key: title for key, title in _counts(measure, "Size").items()}
    rows: Rows = [
        [
            row["arm"] if first else "",
            *(
                _side(group, row[key], row["arm"] == summary["arms"]["treated"]["name"])
                for key, group in zip(keys, groups, strict=True)
            ),
            *(estimate(row, key, _weight) for key in totals),
            *_summaries(row, measure),
        ]
        for row, first in zip(table.to_dict("records"), ~table.arm.duplicated(), strict=True)
    ]
    headings = [*(Cell(title, CI) for title in totals.values()), *_summary_headings(measure, summary["endpoint"])]
    return Table(["Arm", *(group.name for group in groups), *headings], rows)


def candidates(analysis: Analysis) -> list[Row]:
    """The best candidates for a predictive effect, features and columns together."""
    features = analysis.features.assign(column=analysis.features.feature, subgroup="members")
    best = [
        row
        for table in (features, analysis.biomarkers)
        for row in _by_evidence(table.dropna(subset="predictive_p"), "predictive")[:MOST_RANKED].to_dict("records")
    ]
    return sorted(best, key=lambda row: (min(row["predictive_q"], TELLING_Q), row["predictive_p"]))[:MOST_RANKED]


def ranking(analysis: Analysis) -> Table:
    rows: Rows = [
        [
            _linked(row) if "label" in row else row["column"],
            *_test(row, "predictive", analysis.summary["fdr"]),
            words.percent(row["support"]),
            Cell(row["subgroup"]),
            *(with_shrunken(row, side, analysis.measure) for side in INSIDE),
        ]
        for row in candidates(analysis)
    ]
    sides = [Cell(f"{analysis.measure.name.capitalize()} {side}", CI) for side in INSIDE]
    return Table(["Feature or column", "p", "q", "Support", "Subgroup", *sides], rows)


def features(analysis: Analysis) -> Table:
    fdr = analysis.summary["fdr"]
    rows: Rows = [
        [_linked(row), *_about(row), *_test(row, "predictive", fdr), *_test(row, "prognostic", fdr)]
        for row in analysis.features.to_dict("records")
    ]
    return Table([*_ABOUT, *(Cell(flag, each) for flag in ("Predictive", "Prognostic") for each in "pq")], rows, 2)


def joint_features(joint: JointAnalysis) -> Table:
    rows: Rows = [[Cell(row["feature"], row["label"]), *_about(row)] for row in joint.features.to_dict("records")]
    return Table(_ABOUT, rows, 2)


def sides(split: Split, analysis: Analysis) -> Table:
    """The drug's effect inside and outside a group."""
    measure, endpoint, forest = analysis.measure, analysis.summary["endpoint"], analysis.forest
    counts, show, gains = _counts(measure), words.format_of(measure.key), [measure.gain] if measure.gain else []
    shrunken = ["shrunken"] * (split.kind != "subgroup")
    rows: Rows = [
        [
            row["subgroup"] if split.kind == "column" else row["subgroup"].capitalize(),
            *(words.count(row[key]) for key in counts),
            estimate(row, measure.key, show),
            *(show(row[key]) for key in shrunken),
            *(estimate(row, key, words.format_of(key)) for key in gains),
        ]
        for row in forest[(forest["kind"] == KINDS[split.kind]) & (forest["name"] == split.name)].to_dict("records")
    ]
    more: list[str | Cell] = [
        *map(str.capitalize, shrunken),
        *(Cell(words.gain_name(key, endpoint["name"]), _unit(endpoint)) for key in gains),
    ]
    return Table(["", *counts.values(), Cell(f"Drug's {measure.name}", CI), *more], rows)


def by_arm(panels: Sequence[Panel], analysis: Analysis) -> Table:
    measure = analysis.measure
    key, counts = measure.summaries[-1], _counts(measure)
    rows: Rows = [
        [
            panel.title if series is panel.series[0] else "",
            series.label,
            *map(words.count, (series.size, series.events)[: len(counts)]),
            _summary(vars(series), "typical", key),
        ]
        for panel in panels
        for series in panel.series
    ]
    return Table(["", "", *counts.values(), _summary_headings(measure, analysis.summary["endpoint"])[-1]], rows, 2)


def in_each_arm(row: Row, measure: Measure) -> Cell:
    """A marker's own effect, with that among controls and among the treated below it."""
    show, name = words.format_of(measure.key), f"prognostic_{measure.key}"
    arms = [f"{arm} {show(row[f'{name}_{arm}'])}" for arm in ARMS] if words.is_number(row[f"{name}_control"]) else []
    return estimate(row, name, show, "; ".join(filter(None, [row.get("prognostic_contrast"), *arms])))


def biomarkers(analysis: Analysis, declared_by_name: list[bool]) -> Table:
    fdr, measure, short = analysis.summary["fdr"], analysis.measure, analysis.measure.abbreviation
    leading = "predictive" if analysis.controlled else "prognostic"

    def predictive(row: Row) -> list[Cell]:
        tests = [*_test(row, "predictive", fdr), _evidence(row["predictive_evidence"])]
        sides = [with_shrunken(row, side, measure) for side in INSIDE]
        return [*tests, value(row["support"], words.percent), Cell(row["subgroup"]), *sides]

    rows: Rows = [
        [
            Cell(row["column"], below="" if words.is_number(row[f"{leading}_p"]) else row["note"]),
            value(row["n"], words.count),
            *(predictive(row) if analysis.controlled else ()),
            *_test(row, "prognostic", fdr),
            _evidence(row["prognostic_evidence"]),
            in_each_arm(row, measure),
        ]
        for row in _leading(analysis.biomarkers, declared_by_name, leading).to_dict("records")
    ]
    headings = ["p", "q", "Evidence", "Support", "Subgroup", f"{short} inside", f"{short} outside"]
    return Table(["Column", "n", *headings * analysis.controlled, "p", "q", "Evidence", short], rows)


_ABOUT = ["Feature", "Shape", "Size", "Share", "Markers", "Stability"]


def _linked(row: Row) -> Cell:
    return Cell(row["feature"], words.brief(row["label"]), link=f"#feature-{row['feature']}")


def _about(row: Row) -> list[str]:
    return [
        row["shape"],
        _weight(row["size"]),
        words.percent(row["share"]),
        words.count(row["markers"]),
        words.fixed(row["stability"]),
    ]


def _leading(table: pd.DataFrame, declared_by_name: list[bool], first: str) -> pd.DataFrame:
    """All columns, or of too many the most predictive, the most prognostic and those declared by name."""
    ranks = [_flagged_first(table, flag).index.argsort() for flag in (first, "prognostic")]
    best = np.minimum(*ranks)
    kept = np.argsort(np.where(declared_by_name, np.minimum(best, 50), best), kind="stable")[:MOST_MARKERS]
    return _flagged_first(table.iloc[np.sort(kept)], first)


def _flagged_first(table: pd.DataFrame, flag: str) -> pd.DataFrame:
    return _by_evidence(table, flag).sort_values(flag, ascending=False, kind="stable")


def _by_evidence(table: pd.DataFrame, flag: str) -> pd.DataFrame:
    return table.iloc[np.lexsort((table[f"{flag}_p"], table[f"{flag}_q"].clip(upper=TELLING_Q)))]


def _order(number: float) -> float | None:
    return number if words.is_number(number) else None


def _weight(patients: float) -> str:
    return words.fixed(patients, 1)


def _side(group: Split, inside: float, treated: bool) -> str:
    if group.kind == "treatment" and not treated:
        return ""
    if not words.is_number(inside):
        return NOT_MEASURED
    return group.sides[not inside] if group.kind == "column" else (words.MINUS, "+")[int(inside)]


def _counts(measure: Measure, patients: str = "Patients") -> dict[str, str]:
    """Their keys and headings."""
    return {"patients": patients} | ({"events": f"{measure.event.capitalize()}s"} if measure.event else {})


def _summaries(row: Row, measure: Measure) -> list[Cell]:
    return [_summary(row, key, key) for key in measure.summaries]


def _summary(row: Row, name: str, key: str) -> Cell:
    if key == "median_time":
        return median(row, name)
    if not words.is_number(row[name]):
        return Cell("", "too few" if TOO_FEW in row["note"] else "follow-up too short")
    return estimate(row, name, words.format_of(key))


def _summary_headings(measure: Measure, endpoint: Row) -> list[Cell]:
    return [Cell(words.summary_name(key, endpoint["name"]), _unit(endpoint)) for key in measure.summaries]


def _unit(endpoint: Row) -> str:
    return f"{endpoint['unit']} {CI}".strip()


def _described(row: Row, arm: str) -> Cell:
    if row["statistic"] == "count":
        return Cell(words.count(row[arm]), f"({words.percent(row[f'{arm}_share'])})")
    return estimate(row, arm, words.measured)


def _test(row: Row, flag: str, fdr: float) -> list[Cell]:
    p, q = row[f"{flag}_p"], row[f"{flag}_q"]
    flagged = words.is_number(q) and q <= fdr
    return [value(p, words.p_value), Cell(words.p_value(q, fdr), order=_order(q), flagged=flagged)]


def with_shrunken(row: Row, side: str, measure: Measure) -> Cell:
    show, shrunken = words.format_of(measure.key), row[f"shrunken_{side}"]
    return estimate(row, f"{measure.key}_{side}", show, f"shrunken {show(shrunken)}" * words.is_number(shrunken))


def _evidence(evidence: str) -> Cell:
    sources = evidence.split("; ") if evidence else []
    features = ", ".join(source for source in sources if source != "direct")
    direct = "direct" in sources
    return Cell("direct" * direct, f"through {features}" if features else "", flagged=direct)
