"""Features and columns with their tests."""

import numpy as np
import pandas as pd

from ctibp.evaluate.subgroups.effects import ARMS
from ctibp.evaluate.types import Analysis, JointAnalysis
from ctibp.features.groups import INSIDE
from ctibp.report import words
from ctibp.report.page import Cell, PageTable
from ctibp.report.rows.cells import CI, Rows, estimate, q_value, value, weight, with_shrunken
from ctibp.report.sides import links
from ctibp.report.tables import records
from ctibp.report.terms import Terms
from ctibp.report.words import Row
from ctibp.text import fold

MOST_MARKERS = 300
MOST_RANKED = 5
TELLING_Q = 0.5  # q is weighted, so it ranks better than p; above this it only repeats the weights
_ABOUT = ["Feature", "Shape", "Size", "Share", "Markers", "Replicability"]


def candidates(analysis: Analysis) -> list[Row]:
    """The best candidates for a predictive effect, features and columns together."""
    best = [
        row
        for table in (analysis.features, analysis.biomarkers)
        for row in records(_by_evidence(table.dropna(subset="predictive_p"), "predictive")[:MOST_RANKED])
    ]
    return sorted(best, key=lambda row: (min(row["predictive_q"], TELLING_Q), row["predictive_p"]))[:MOST_RANKED]


def ranking(analysis: Analysis, terms: Terms) -> PageTable:
    addresses = links(analysis)
    rows: Rows = [
        [
            _feature(row) if "feature" in row else _column(row, terms, addresses),
            "members" if "feature" in row else terms.labels.side(row["column"], row["subgroup"]),
            *(with_shrunken(row, terms.measure, f"_{side}") for side in INSIDE),
            *_test(row, "predictive", terms),
            words.percent(row["support"]),
        ]
        for row in candidates(analysis)
    ]
    sides = [Cell(f"{terms.measure.name.capitalize()} {side}", CI) for side in INSIDE]
    return PageTable(["Feature or measurement", "Subgroup", *sides, "p", "q", "Support"], rows, 2)


def features(analysis: Analysis, terms: Terms) -> PageTable:
    flags = _flags(analysis)
    rows: Rows = [
        [_feature(row), *_about(row), *(cell for flag in flags for cell in _test(row, flag, terms))]
        for row in records(analysis.features)
    ]
    groups = (("", len(_ABOUT)), *((flag.capitalize(), 2) for flag in flags))
    return PageTable([*_ABOUT, *["p", "q"] * len(flags)], rows, 2, groups)


def joint_features(joint: JointAnalysis) -> PageTable:
    rows: Rows = [[Cell(row["feature"], below=row["label"]), *_about(row)] for row in records(joint.features)]
    return PageTable(_ABOUT, rows, 2)


def own_effects(row: Row, terms: Terms) -> list[Cell]:
    """A marker's own effect on the endpoint: within both arms, and then in each."""
    name = f"prognostic_{terms.measure.key}"
    contrast = terms.labels.side(row["column"], row["prognostic_contrast"]) if "column" in row else ""
    in_arms = (estimate(row, f"{name}_{arm}", terms.effect) for arm in ARMS if terms.controlled)
    return [estimate(row, name, terms.effect, contrast), *in_arms]


def biomarkers(analysis: Analysis, terms: Terms, declared_by_name: list[bool]) -> PageTable:
    flags, short, addresses = _flags(analysis), terms.measure.abbreviation, links(analysis)
    shown = records(_leading(analysis.biomarkers, declared_by_name, flags[0]))
    rows: Rows = [
        [
            _column(row, terms, addresses, "" if words.is_number(row[f"{flags[0]}_p"]) else row["note"]),
            value(row["n"], words.count),
            *(_predictive(row, terms) if analysis.controlled else ()),
            *_test(row, "prognostic", terms),
            *own_effects(row, terms),
        ]
        for row in shown
    ]
    predictive, prognostic = [], ["p", "q", f"Own {short}"]
    if analysis.controlled:
        predictive = ["p", "q", "Subgroup", f"{short} inside", f"{short} outside"]
        prognostic += ["In controls", "In treated"]
    groups = [
        ("", 2),
        ("Predictive: changes the drug's effect", len(predictive)),
        (f"Prognostic: goes with {terms.endpoint}", len(prognostic)),
    ]
    tags = [[flag for flag in flags if row[flag]] or ["not flagged"] for row in shown]
    return PageTable(
        ["Measurement", "n", *predictive, *prognostic], rows, 1, [each for each in groups if each[1]], tags
    )


def _flags(analysis: Analysis) -> tuple[str, ...]:
    """In the order of the tables' columns."""
    return ("predictive", "prognostic") if analysis.controlled else ("prognostic",)


def _predictive(row: Row, terms: Terms) -> list[Cell]:
    subgroup = Cell(terms.labels.side(row["column"], row["subgroup"]), wraps=True)
    sides = (with_shrunken(row, terms.measure, f"_{side}") for side in INSIDE)
    return [*_test(row, "predictive", terms), subgroup, *sides]


def _feature(row: Row) -> Cell:
    return Cell(row["feature"], below=row["label"], link=f"#feature-{row['feature']}")


def _column(row: Row, terms: Terms, addresses: dict[tuple[str, str], str], note: str = "") -> Cell:
    """The raw name stays, for whoever must find the column in the files."""
    name, title = row["column"], terms.labels.column(row["column"])
    is_plain = name in title or fold(name.replace("_", " ")) == fold(title)
    return Cell(title, "" if is_plain else name, below=note, link=addresses.get(("column", name), ""))


def _about(row: Row) -> list[str]:
    numbers = weight(row["size"]), words.percent(row["share"]), words.count(row["markers"])
    return [row["shape"], *numbers, words.fixed(row["replicability"])]


def _test(row: Row, flag: str, terms: Terms) -> list[Cell]:
    """Only a column has `evidence`, which may name the features that it was flagged through."""
    sources = row.get(f"{flag}_evidence", "").split("; ")
    flagged = "direct" in sources if "column" in row else row[flag]
    why_not = f"through {', '.join(sources)}" if any(sources) else ""
    if flag == "predictive" and row["withheld"]:
        why_not = "withheld"
    return [value(row[f"{flag}_p"], words.p_value), q_value(row[f"{flag}_q"], terms, flagged, why_not)]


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
