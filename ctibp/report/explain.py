"""The tables and the page of `ctibp explain`."""

from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from ctibp.describe.explain.types import SCORE, Explained, Explanation, with_direction
from ctibp.describe.labels import Labels
from ctibp.features.groups import INSIDE
from ctibp.report import words
from ctibp.report.page import Cell, PageTable, write_page
from ctibp.report.plain.effects import Reading, gain, reading
from ctibp.report.rows import groups
from ctibp.report.rows.cells import CI, events_heading, events_of_patients, with_shrunken
from ctibp.report.site import Home
from ctibp.report.tables import records, write_csv
from ctibp.report.terms import Terms
from ctibp.text import counted

PAGE = "explain.html"
MOST_TERMS = 25
READINGS: dict[Reading, str] = {
    "benefit": "an apparent benefit",
    "harm": "an apparent harm",
    "unclear": "no benefit shown",
    "unknown": "too few events or patients to tell",
}


class Effects(NamedTuple):
    """In the selected patients, for one question."""

    folder: str
    summary: dict[str, Any]  # the question's
    table: pd.DataFrame


class GroupSection(NamedTuple):
    """One group on the page."""

    feature: Explained
    title: str
    tables: dict[str, PageTable]
    how_to_score: str
    for_treatment: list[str]
    compared: list[tuple[Terms, PageTable]]
    cannot_tell: dict[str, str]
    missed: list[str]


def write_explanation(explanation: Explanation, effects: Sequence[Effects], home: Home, folder: Path) -> None:
    """The first question's effects go beside the other tables, and the rest in folders as in the run."""
    paths = ["effects", *(f"{each.folder}/effects" for each in effects[1:])]
    tables = explanation.tables | {path: each.table for path, each in zip(paths, effects, strict=True)}
    for name, table in tables.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        write_csv(table, folder / f"{name}.csv")
    patient = explanation.tables["patient"].groupby("feature", sort=False) if "patient" in explanation.tables else ()
    write_page(
        PAGE,
        folder / PAGE,
        home=home,
        explanation=explanation,
        summary=effects[0].summary,
        sections=[_section(explanation, feature, effects) for feature in explanation.features],
        patient=[(name, rows["probability"].iloc[-1], _terms(rows, explanation.labels)) for name, rows in patient],
        nothing_flagged=nothing_flagged(explanation),
    )


def nothing_flagged(explanation: Explanation) -> str:
    lacking = "no feature and no predictive column" if explanation.controlled else "no feature"
    return f"The run flagged {lacking}, so there are no panels or rules. Name one with --feature."


def title(feature: Explained, labels: Labels) -> str:
    group = feature.target.group
    return labels.sides(group)[0] if group.kind == "column" else f"{group.name}: {feature.target.label}"


def marker(row: words.Row, labels: Labels) -> str:
    """Of a panel, with what points to membership."""
    return with_direction(labels.column(row["column"]), labels.side(row["column"], row["direction"]))


def how_to_score(explanation: Explanation, feature: Explained) -> str:
    totals = explanation.rows("score_table", feature.feature)
    enough = totals["total"][totals["probability"] > 0.5]
    if enough.empty:
        return "Add the points of each condition that holds. No total makes a patient more likely a member than not."
    return (
        f"Add the points of each condition that holds. A total of {enough.min()} or more selects the patient, "
        "as more likely a member than not."
    )


def _section(explanation: Explanation, feature: Explained, effects: Sequence[Effects]) -> GroupSection:
    rows, labels = partial(explanation.rows, feature=feature.feature), explanation.labels
    own = [(Terms(labels, each.summary), each.table[each.table["feature"] == feature.feature]) for each in effects]
    compared = [(terms, table) for terms, table in own if len(table) and terms.controlled]
    tables = {
        "agreement": _agreement(own[0][1]),
        "panels": _panels(rows("panels"), labels),
        "score": _score(rows("score")),
        "score_table": _totals(rows("score_table")),
        "rules": _rules(rows("rules")),
    }
    return GroupSection(
        feature,
        title(feature, labels),
        tables,
        how_to_score(explanation, feature),
        [sentence for each in compared for sentence in _for_treatment(*each)],
        [(terms, _effects(table, feature, terms)) for terms, table in compared],
        {name: cannot_tell(rows(name)) for name in ("score", "rules")},
        missed_sentences(rows("missed")),
    )


def _for_treatment(terms: Terms, effects: pd.DataFrame) -> Iterator[str]:
    """What the drug did in the patients whom the points score selects, and in the others."""
    for row in records(effects[effects["group"] == SCORE]):
        inside, outside = (_on_one_side(row, side, terms) for side in INSIDE)
        within = f" over the first {terms.horizon}" if terms.timed else ""
        yield (
            f"{words.sentence(terms.endpoint)}{within}, with {terms.treated} against {terms.control}: in the "
            f"{words.count(row['patients_inside'])} selected patients, {inside}; in the "
            f"{words.count(row['patients_outside'])} others, {outside}."
        )


def _on_one_side(row: words.Row, side: str, terms: Terms) -> str:
    own = {key.replace(f"_{side}", ""): value for key, value in row.items() if f"_{side}" in key}
    found = READINGS[reading(own, terms.measure.key, terms.measure, terms.good)]
    return f"{found}, at {amount}" if (amount := gain(own, terms)) else found


def cannot_tell(rows: pd.DataFrame) -> str:
    """From the rows of a score or a rule list."""
    patients = counted(rows["cannot_tell"].max(), "patient")
    return f"Without a result that it needs, it gives no answer ({patients} in this trial)"


def missed_sentences(missed: pd.DataFrame) -> list[str]:
    sentences = []
    for (condition, members, left_out), rows in missed.groupby(["condition", "members", "missed"], sort=False):
        who = "all" if left_out == members else f"{left_out:,} of the"
        sentences.append(f"Missed by {', '.join(rows['group'])}: {who} {members:,} members in whom {condition}.")
    return sentences


def _agreement(effects: pd.DataFrame) -> PageTable:
    rows = [
        [row.group.capitalize(), words.fixed(row.agreement), *map(words.percent, (row.sensitivity, row.specificity))]
        for row in effects.dropna(subset="agreement").itertuples()
    ]
    headings = [
        Cell("Agreement", "AUC"),
        Cell("Members selected", "sensitivity"),
        Cell("Others left out", "specificity"),
    ]
    return PageTable(["", *headings], rows)


def _panels(panels: pd.DataFrame, labels: Labels) -> PageTable:
    rows = [
        [
            f"Panel {row['panel']}" if first else "",
            marker(row, labels),
            row["signed_stand_ins"] or "none",
            Cell(f"{row['weight']:+z.2f}", row["level"] and f"for {labels.side(row['column'], row['level'])}"),
            words.fixed(row["agreement"]) if first else "",
            words.percent(row["recurrence"]) if first else "",
        ]
        for row, first in zip(records(panels), ~panels["panel"].duplicated(), strict=True)
    ]
    numbers = [Cell("Weight", "log-odds"), Cell("Agreement", "AUC"), Cell("Found again", "share of folds")]
    return PageTable(["", "Marker", "Stand-ins", *numbers], rows, 3)


def _score(score: pd.DataFrame) -> PageTable:
    return PageTable(["Condition", "Points"], [[row.condition, f"+{row.points}"] for row in score.itertuples()])


def _totals(totals: pd.DataFrame) -> PageTable:
    rows = [
        ["Probability of membership", *map(words.percent, totals["probability"])],
        ["Patients", *map(words.count, totals["patients"])],
        ["Members among them", *map(words.count, totals["members"])],
    ]
    return PageTable(["Total", *map(str, totals["total"])], rows)


def _rules(rules: pd.DataFrame) -> PageTable:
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
    return PageTable(
        ["", "Rule", Cell("Probability", "of membership"), Cell("Support", "patients"), "Members"], rows, 2
    )


def _effects(effects: pd.DataFrame, feature: Explained, terms: Terms) -> PageTable:
    measure, group = terms.measure, feature.target.group
    rows = [
        [
            terms.labels.sides(group)[0] if row["group"] == group.titles[0] else row["group"].capitalize(),
            *(cell for side in INSIDE for cell in _side(row, side, terms)),
            words.count(row["unmeasured"]),
        ]
        for row in records(effects)
    ]
    side = [Cell(words.sentence(events_heading(measure))), Cell(measure.name.capitalize(), CI)]
    if measure.gain:
        side.append(groups.gain_heading(terms))
    above = (("", 1), ("Selected", len(side)), ("Not selected", len(side)), ("", 1))
    return PageTable(["", *side, *side, "Cannot tell"], rows, groups=above)


def _side(row: words.Row, side: str, terms: Terms) -> list[Cell]:
    gains = [groups.gain(row, terms, suffix=f"_{side}")] if terms.measure.gain else []
    return [Cell(events_of_patients(row, f"{{}}_{side}")), with_shrunken(row, terms.measure, f"_{side}"), *gains]


def _terms(terms: pd.DataFrame, labels: Labels) -> PageTable:
    rows = [
        [
            labels.column(row.column),
            labels.side(row.column, row.value) or ("missing" if place else ""),
            f"{row.contribution:+z.2f}",
            words.percent(row.probability),
        ]
        for place, row in enumerate(terms.head(MOST_TERMS).itertuples())
    ]
    if len(rest := terms.iloc[MOST_TERMS:]):
        total, probability = rest["contribution"].sum(), rest["probability"].iloc[-1]
        rows.append([f"The other {len(rest):,}", "", f"{total:+z.2f}", words.percent(probability)])
    return PageTable(["Column", "Value", Cell("Contribution", "log-odds"), Cell("Probability", "so far")], rows, 2)
