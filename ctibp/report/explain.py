"""The tables and the page of `ctibp explain`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from ctibp.describe.explain.types import Explanation, signed
from ctibp.outcomes.measures import MEASURES, Measure
from ctibp.report import words
from ctibp.report.page import Cell, Table, write_page
from ctibp.report.rows import CI, estimate, with_shrunken
from ctibp.report.tables import write_csv

PAGE = "explain.html"
NOTHING_FLAGGED = (
    "The run flagged no feature and no predictive column, so there are no panels or rules. Name one with --feature."
)
MOST_TERMS = 25


class Effects(NamedTuple):
    """In the selected patients, for one question."""

    folder: str
    summary: dict[str, Any]  # the question's
    table: pd.DataFrame


def write_explanation(explanation: Explanation, effects: Sequence[Effects], folder: Path) -> None:
    """The first question's effects go beside the other tables, and the rest in folders as in the run."""
    paths = ["effects", *(f"{each.folder}/effects" for each in effects[1:])]
    for name, table in (
        explanation.tables | {path: each.table for path, each in zip(paths, effects, strict=True)}
    ).items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        write_csv(table, folder / f"{name}.csv")
    builders = {"panels": _panels, "score": _score, "score_table": _totals, "rules": _rules}
    sections = []
    for feature in explanation.features:
        tables = {name: build(explanation.rows(name, feature.feature)) for name, build in builders.items()}
        own = [(each.summary, each.table[each.table["feature"] == feature.feature]) for each in effects]
        compared = [
            (summary, _effects(rows, summary)) for summary, rows in own if len(rows) and "control" in summary["arms"]
        ]
        remarks = {name: cannot_tell(explanation.rows(name, feature.feature)) for name in ("score", "rules")}
        missed = missed_sentences(explanation.rows("missed", feature.feature))
        sections.append((feature, tables | {"agreement": _agreement(own[0][1])}, compared, remarks, missed))
    patient = explanation.tables["patient"].groupby("feature", sort=False) if "patient" in explanation.tables else ()
    write_page(
        PAGE,
        folder / PAGE,
        explanation=explanation,
        summary=effects[0].summary,
        sections=sections,
        patient=[(name, rows["probability"].iloc[-1], _terms(rows)) for name, rows in patient],
        nothing_flagged=NOTHING_FLAGGED,
    )


def cannot_tell(rows: pd.DataFrame) -> str:
    """From the rows of a score or a rule list."""
    return f"Cannot tell if a result that it needs is lacking ({words.plural(rows['cannot_tell'].max(), 'patient')})"


def missed_sentences(missed: pd.DataFrame) -> list[str]:
    sentences = []
    for (condition, members, left_out), rows in missed.groupby(["condition", "members", "missed"], sort=False):
        who = "all" if left_out == members else f"{left_out:,} of the"
        sentences.append(f"Missed by {', '.join(rows['group'])}: {who} {members:,} members in whom {condition}.")
    return sentences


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
            signed(row["column"], row["direction"]),
            row["signed_stand_ins"] or "none",
            Cell(f"{row['weight']:+z.2f}", row["level"] and f"for {row['level']}"),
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
    endpoint = summary["endpoint"]
    measure = MEASURES[endpoint["kind"]]
    rows = [
        [
            row["group"] if row["feature"] in row["group"] else row["group"].capitalize(),
            *(cell for side in ("inside", "outside") for cell in _side(row, side, measure)),
            words.count(row["unmeasured"]),
        ]
        for row in effects.to_dict("records")
    ]
    side = [Cell(f"{measure.event.capitalize()}s / n" if measure.event else "n"), Cell(measure.name.capitalize(), CI)]
    if measure.gain:
        side.append(Cell(words.gain_name(measure.gain, endpoint["name"]), f"{endpoint['unit']} {CI}".strip()))
    return Table(["", *side, *side, "Unmeasured"], rows)


def _side(row: words.Row, side: str, measure: Measure) -> list[Cell]:
    counts = [row[key] for key in (f"events_{side}", f"patients_{side}") if key in row]
    gains = [estimate(row, f"{measure.gain}_{side}", words.format_of(measure.gain))] if measure.gain else []
    return [Cell(" / ".join(map(words.count, counts))), with_shrunken(row, side, measure), *gains]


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
