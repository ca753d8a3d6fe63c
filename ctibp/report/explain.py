"""The tables and the page of `ctibp explain`."""

from pathlib import Path
from typing import Any

import pandas as pd

from ctibp.describe.explain.types import Explanation
from ctibp.report import words
from ctibp.report.page import Cell, Table, write_page
from ctibp.report.rows import CI, estimate
from ctibp.report.tables import write_csv

PAGE = "explain.html"
NOTHING_FLAGGED = "The run flagged no feature, so there are no panels or rules. Name one with --feature."
MOST_TERMS = 25


def write_explanation(explanation: Explanation, summary: dict[str, Any], folder: Path) -> None:
    folder.mkdir()
    for name, table in explanation.tables.items():
        write_csv(table, folder / f"{name}.csv")
    builders = {"panels": _panels, "score": _score, "score_table": _totals, "rules": _rules}
    sections = []
    for feature in explanation.features:
        rows = {name: explanation.rows(name, feature.feature) for name in (*builders, "effects")}
        tables = {name: build(rows[name]) for name, build in builders.items()}
        tables |= {"agreement": _agreement(rows["effects"]), "effects": _effects(rows["effects"], summary)}
        sections.append((feature, tables))
    patient = explanation.tables["patient"].groupby("feature", sort=False) if "patient" in explanation.tables else ()
    write_page(
        PAGE,
        folder / PAGE,
        explanation=explanation,
        summary=summary,
        sections=sections,
        patient=[(name, rows["probability"].iloc[-1], _terms(rows)) for name, rows in patient],
        nothing_flagged=NOTHING_FLAGGED,
    )


def _agreement(effects: pd.DataFrame) -> Table:
    rows = [
        [row.group.capitalize(), words.fixed(row.agreement), *map(words.percent, (row.sensitivity, row.specificity))]
        for row in effects.dropna(subset="agreement").itertuples()
    ]
    headings = [
        Cell("Agreement", "AUC"),
        Cell("Members selected", "sensitivity"),
        Cell("Others left out", "specificity"),
    ]
    return Table(["", *headings], rows)


def _panels(panels: pd.DataFrame) -> Table:
    rows = [
        [
            f"Panel {row['panel']}" if first else "",
            words.with_level(row),
            row["stand_ins"].replace("; ", ", ") or "none",
            words.fixed(row["weight"]),
            words.fixed(row["agreement"]) if first else "",
            words.percent(row["recurrence"]) if first else "",
        ]
        for row, first in zip(panels.to_dict("records"), ~panels["panel"].duplicated(), strict=True)
    ]
    numbers = [Cell("Weight", "log-odds"), Cell("Agreement", "AUC"), Cell("Found again", "share of folds")]
    return Table(["", "Marker", "Stand-ins", *numbers], rows, 3)


def _score(score: pd.DataFrame) -> Table:
    return Table(["Condition", "Points"], [[row.condition, f"+{row.points}"] for row in score.itertuples()])


def _totals(totals: pd.DataFrame) -> Table:
    rows = [
        ["Probability of membership", *map(words.percent, totals["probability"])],
        ["Patients", *map(words.count, totals["patients"])],
        ["Members among them", *map(words.count, totals["members"])],
    ]
    return Table(["Total", *map(str, totals["total"])], rows)


def _rules(rules: pd.DataFrame) -> Table:
    rows = [
        [
            *(
                (f"{row.rule}. {'Else if' if row.rule > 1 else 'If'}", row.condition)
                if row.rule < len(rules)
                else ("Otherwise", "")
            ),
            words.percent(row.probability),
            *map(words.count, (row.support, row.members)),
        ]
        for row in rules.itertuples()
    ]
    return Table(["", "Rule", Cell("Probability", "of membership"), Cell("Support", "patients"), "Members"], rows, 2)


def _effects(effects: pd.DataFrame, summary: dict[str, Any]) -> Table:
    rows = [
        [
            row["group"].capitalize(),
            *(cell for side in ("inside", "outside") for cell in _side(row, side)),
            words.count(row["unmeasured"]),
        ]
        for row in effects.to_dict("records")
    ]
    endpoint = summary["endpoint"]
    gain = Cell(f"Gain in mean {endpoint['name']}", f"{endpoint['unit']} {CI}".strip())
    side = [Cell("Events / n"), Cell("Hazard ratio", CI), gain]
    return Table(["", *side, *side, "Unmeasured"], rows)


def _side(row: words.Row, side: str) -> list[Cell]:
    shrunken = row[f"shrunken_{side}"]
    below = f"shrunken {words.ratio(shrunken)}" if words.is_number(shrunken) else ""
    return [
        Cell(f"{words.count(row[f'events_{side}'])} / {words.count(row[f'patients_{side}'])}"),
        estimate(row, f"hazard_ratio_{side}", words.ratio, below),
        estimate(row, f"mean_difference_{side}", words.number),
    ]


def _terms(terms: pd.DataFrame) -> Table:
    rows = [
        [
            row.column,
            row.value or ("missing" if place else ""),
            f"{row.contribution:+z.2f}",
            words.percent(row.probability),
        ]
        for place, row in enumerate(terms.head(MOST_TERMS).itertuples())
    ]
    if len(rest := terms.iloc[MOST_TERMS:]):
        total, probability = rest["contribution"].sum(), rest["probability"].iloc[-1]
        rows.append([f"The other {len(rest):,}", "", f"{total:+z.2f}", words.percent(probability)])
    return Table(["Column", "Value", Cell("Contribution", "log-odds"), Cell("Probability", "so far")], rows, 2)
