"""The analysis's tables as readers see them. Nothing is computed here: each cell is a table's, rounded."""

import numpy as np
import pandas as pd

from ctibp.evaluate.types import TOO_FEW, Analysis, Card, JointAnalysis
from ctibp.report import words
from ctibp.report.page import Cell, Table
from ctibp.report.words import Format, Row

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


def arms(summary: Row) -> Table:
    rows: Rows = [
        [arm["name"], words.count(arm["patients"]), words.count(arm["events"]), *_times(arm)]
        for arm in (summary["arms"]["control"], summary["arms"]["treated"])
    ]
    return Table(["Arm", "Patients", "Events", *_time_headings(summary["endpoint"])], rows)


def baseline(analysis: Analysis) -> Table:
    table = analysis.baseline
    rows: Rows = [
        [
            Cell(words.with_level(row)),
            *(_described(row, arm) for arm in ("control", "treated")),
            f"{words.count(row['control_missing'])} / {words.count(row['treated_missing'])}" if first else "",
        ]
        for row, first in zip(table.to_dict("records"), ~table.column.duplicated(), strict=True)
    ]
    headings = [
        Cell(words.arm(arm["name"], role == "treated"), f"n = {words.count(arm['patients'])}")
        for role, arm in analysis.summary["arms"].items()
    ]
    return Table(["Column", *headings, Cell("Missing", "in each arm")], rows)


def subpopulations(analysis: Analysis | JointAnalysis, endpoint: Row) -> Table:
    names = analysis.summary["subpopulation_features"]
    kinds = dict(zip(analysis.features.feature, analysis.features.kind, strict=True))
    table = analysis.subpopulations
    control = table.arm.iloc[0]
    rows: Rows = [
        [
            row["arm"] if first else "",
            *(
                "" if kinds[name] == "treatment" and row["arm"] == control else (words.MINUS, "+")[int(row[name])]
                for name in names
            ),
            *(estimate(row, name, _weight) for name in ("size", "events")),
            *_times(row),
        ]
        for row, first in zip(table.to_dict("records"), ~table.arm.duplicated(), strict=True)
    ]
    return Table(["Arm", *names, Cell("Size", CI), Cell("Events", CI), *_time_headings(endpoint)], rows)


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
            *_either_side(row),
        ]
        for row in candidates(analysis)
    ]
    sides = [Cell(f"Hazard ratio {side}", CI) for side in ("inside", "outside")]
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


def sides(row: Row, endpoint: Row) -> Table:
    """The drug's effect inside and outside a global feature."""
    rows: Rows = [
        [
            name,
            *(words.count(row[f"{count}_{side}"]) for count in ("patients", "events")),
            estimate(row, f"hazard_ratio_{side}", words.ratio),
            words.ratio(row[f"shrunken_{side}"]),
            estimate(row, f"mean_difference_{side}", words.number),
        ]
        for name, side in (("Members", "inside"), ("Others", "outside"))
    ]
    gain = Cell(f"Difference in mean {endpoint['name']}", f"{endpoint['unit']} {CI}")
    return Table(["", "Patients", "Events", Cell("Drug's hazard ratio", CI), "Shrunken", gain], rows)


def landmark_medians(card: Card, endpoint: Row) -> Table:
    rows: Rows = [
        [curve.label, words.count(curve.size), words.count(curve.events), median(vars(curve), "median")]
        for curve in card.panels[0].curves[::-1]
    ]
    return Table(["", "At risk at the landmark", "Events", _time_headings(endpoint)[1]], rows)


def biomarkers(analysis: Analysis, declared_by_name: list[bool]) -> Table:
    fdr = analysis.summary["fdr"]
    rows: Rows = [
        [
            Cell(row["column"], below="" if words.is_number(row["predictive_p"]) else row["note"]),
            value(row["n"], words.count),
            *_test(row, "predictive", fdr),
            _evidence(row["predictive_evidence"]),
            value(row["support"], words.percent),
            Cell(row["subgroup"]),
            *_either_side(row),
            *_test(row, "prognostic", fdr),
            _evidence(row["prognostic_evidence"]),
            estimate(row, "prognostic_hazard_ratio", words.ratio, row["prognostic_contrast"]),
        ]
        for row in _leading(analysis.biomarkers, declared_by_name).to_dict("records")
    ]
    headings = ["Column", "n", "p", "q", "Evidence", "Support", "Subgroup", "HR inside", "HR outside"]
    return Table([*headings, "p", "q", "Evidence", "HR"], rows)


_ABOUT = ["Feature", "Shape", "Size", "Share", "Markers", "Stability"]


def _linked(row: Row) -> Cell:
    return Cell(row["feature"], words.brief(row["label"]), link=f"feature-{row['feature']}")


def _about(row: Row) -> list[str]:
    return [
        row["shape"],
        _weight(row["size"]),
        words.percent(row["share"]),
        words.count(row["markers"]),
        words.fixed(row["stability"]),
    ]


def _leading(table: pd.DataFrame, declared_by_name: list[bool]) -> pd.DataFrame:
    """All columns, or of too many the most predictive, the most prognostic and those declared by name."""
    ranks = [_flagged_first(table, flag).index.argsort() for flag in ("predictive", "prognostic")]
    best = np.minimum(*ranks)
    kept = np.argsort(np.where(declared_by_name, np.minimum(best, 50), best), kind="stable")[:MOST_MARKERS]
    return _flagged_first(table.iloc[np.sort(kept)], "predictive")


def _flagged_first(table: pd.DataFrame, flag: str) -> pd.DataFrame:
    return _by_evidence(table, flag).sort_values(flag, ascending=False, kind="stable")


def _by_evidence(table: pd.DataFrame, flag: str) -> pd.DataFrame:
    return table.iloc[np.lexsort((table[f"{flag}_p"], table[f"{flag}_q"].clip(upper=TELLING_Q)))]


def _order(number: float) -> float | None:
    return number if words.is_number(number) else None


def _weight(patients: float) -> str:
    return words.fixed(patients, 1)


def _times(row: Row) -> list[Cell]:
    mean = estimate(row, "mean_time", words.number)
    if not words.is_number(row["mean_time"]):
        mean = Cell("", "too few" if TOO_FEW in row["note"] else "follow-up too short")
    return [mean, median(row)]


def _time_headings(endpoint: Row) -> list[Cell]:
    return [Cell(f"{kind} {endpoint['name']}", f"{endpoint['unit']} {CI}".strip()) for kind in ("Mean", "Median")]


def _described(row: Row, arm: str) -> Cell:
    if row["statistic"] == "count":
        return Cell(words.count(row[arm]), f"({words.percent(row[f'{arm}_share'])})")
    return estimate(row, arm, words.measured)


def _test(row: Row, flag: str, fdr: float) -> list[Cell]:
    p, q = row[f"{flag}_p"], row[f"{flag}_q"]
    flagged = words.is_number(q) and q <= fdr
    return [value(p, words.p_value), Cell(words.p_value(q, fdr), order=_order(q), flagged=flagged)]


def _either_side(row: Row) -> list[Cell]:
    shrunken = {side: row[f"shrunken_{side}"] for side in ("inside", "outside")}
    return [
        estimate(row, f"hazard_ratio_{side}", words.ratio, f"shrunken {words.ratio(ratio)}" * words.is_number(ratio))
        for side, ratio in shrunken.items()
    ]


def _evidence(evidence: str) -> Cell:
    sources = evidence.split("; ") if evidence else []
    features = ", ".join(source for source in sources if source != "direct")
    direct = "direct" in sources
    return Cell("direct" * direct, f"through {features}" if features else "", flagged=direct)
