"""The table, the page and the terminal's summary of `ctibp plan`."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from ctibp.data.cohort import Question
from ctibp.describe.labels import Labels
from ctibp.evaluate.confirm.findings import Finding
from ctibp.evaluate.confirm.plan import Aims
from ctibp.outcomes.measures import MEASURES
from ctibp.report import words
from ctibp.report.page import Cell, PageTable, write_page
from ctibp.report.site import Home
from ctibp.report.tables import records, write_csv
from ctibp.report.words import Row
from ctibp.text import counted

PAGE = "plan.html"
MOST_LINES = 12  # of a question, in the terminal
NOTHING_FLAGGED = "The run flagged nothing as predictive, so there is no enriched design. Name a group with --marker."
CHANCE = "The chance of success is the power averaged over what the effect might be, in a trial like this one."


@dataclass(frozen=True)
class Plan:
    table: pd.DataFrame
    questions: Sequence[Question]
    findings: Sequence[Finding]
    labels: Labels
    aims: Aims

    @property
    def design(self) -> str:
        aims = self.aims
        size = counted(aims.patients, "patient") if aims.patients else f"{words.exact_percent(aims.power)} power"
        return (
            f"For {size}, a one-sided test at {words.exact_percent(aims.level)}, {aims.allocation:g}:1 allocation, "
            "and this trial's follow-up."
        )

    def rows(self, question: Question) -> list[Row]:
        return records(self.table[self.table["question"] == question.name])


def write_plan(planned: Plan, home: Home, folder: Path) -> None:
    folder.mkdir()
    write_csv(planned.table, folder / "plan.csv")
    sections = [
        (
            planned.labels.question(each),
            _headline(planned.rows(each)),
            _designs(planned, each),
            _to_confirm(planned.rows(each)),
        )
        for each in planned.questions
    ]
    notes = {"chance": CHANCE, "nothing_flagged": "" if planned.findings else NOTHING_FLAGGED}
    write_page(PAGE, folder / PAGE, home=home, plan=planned, sections=sections, **notes)


def summary_lines(planned: Plan) -> Iterator[str]:
    yield planned.design
    for question in planned.questions:
        rows, measure = planned.rows(question), MEASURES[question.endpoint.kind]
        yield from ("", words.sentence(planned.labels.question(question)))
        for row in rows[:MOST_LINES]:
            effect = words.format_of(measure.key)(row["effect"])
            yield f"  {row['enrol']} ({row['measure']} {effect}): {_size(row, measure.event)}"
        if rows[MOST_LINES:]:
            yield f"  and {len(rows[MOST_LINES:])} more"
    yield from ("", CHANCE)
    if not planned.findings:
        yield NOTHING_FLAGGED


def _size(row: Row, event: str | None = None) -> str:
    if row["note"]:
        return row["note"]
    parts = [counted(row["patients"], "patient"), *([counted(row["events"], event)] if event else [])]
    if row["screened"] > row["patients"]:
        parts.append(f"{words.count(row['screened'])} to screen")
    power, chance = (words.percent(row[key]) for key in ("power", "chance_of_success"))
    return f"{', '.join(parts)}; power {power}, chance of success {chance}"


def _headline(rows: Sequence[Row]) -> list[str]:
    """All comers, and the first finding. The best of many designs would be picked for its luck."""
    return [f"{row['enrol']}: {_size(row)}." for row in rows[:2]]


def _designs(planned: Plan, question: Question) -> PageTable:
    measure = MEASURES[question.endpoint.kind]
    show, counts = words.format_of(measure.key), {"events": f"{measure.event}s".capitalize()} if measure.event else {}
    counts |= {"patients": "Patients", "screened": "To screen"}
    described = {each.name: each.description for each in planned.findings if each.question.name == question.name}
    lines: list[list[str | Cell]] = [
        [
            Cell(row["enrol"], below="; ".join(filter(None, (described.get(row["marker"]), row["note"])))),
            words.percent(row["share"]),
            Cell(
                show(row["effect"]), words.interval(row, "effect", show), below=f"seen: {show(row['observed_effect'])}"
            ),
            *(words.count(row[key]) for key in counts),
            *(words.percent(row[key]) for key in ("power", "chance_of_success")),
        ]
        for row in planned.rows(question)
    ]
    effect = Cell(f"Expected {measure.name}", "(95% interval)")
    return PageTable(["Who is enrolled", "Share", effect, *counts.values(), "Power", "Chance of success"], lines)


def _to_confirm(rows: Sequence[Row]) -> PageTable:
    lines = [
        [row["enrol"], words.count(row["patients_to_confirm"]), words.percent(row["chance_to_confirm"])]
        for row in rows[1:]
    ]
    return PageTable(["Gains more than the rest", "Patients", "Chance of confirming"], lines)
