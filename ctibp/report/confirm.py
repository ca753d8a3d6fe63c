"""The tables, the page and the terminal's summary of `ctibp confirm`."""

import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import pandas as pd

from ctibp.describe.labels import Labels
from ctibp.evaluate.confirm.findings import Finding
from ctibp.evaluate.confirm.verdicts import CONFIRMED, CONTRADICTED, INCONCLUSIVE, Attempt
from ctibp.features.groups import INSIDE
from ctibp.outcomes.confirmatory import Claim
from ctibp.report import words
from ctibp.report.figures.confirm import both_trials
from ctibp.report.figures.outcomes import outcomes
from ctibp.report.gallery import Drawn
from ctibp.report.page import Cell, PageTable, write_page
from ctibp.report.shift import shift_in_words
from ctibp.report.site import Home
from ctibp.report.tables import records, write_csv
from ctibp.report.terms import Terms
from ctibp.report.words import Row
from ctibp.text import counted, listing

if TYPE_CHECKING:
    from ctibp.report.benefit.transfer import Transfer

TABLE, PAGE = "confirmation.csv", "confirmation.html"
MOST_DRAWN, MOST_PRINTED, MOST_COLUMNS = 4, 6, 30
NOTHING_FLAGGED = "The run flagged nothing as {}, so there is nothing to confirm. Name a group with --marker."


@dataclass(frozen=True)
class Confirmation:
    table: pd.DataFrame
    attempts: Sequence[Attempt]  # one for each row
    memberships: pd.DataFrame
    columns: pd.DataFrame  # the shift check, with what is missing and what needs it
    labels: tuple[Labels, Labels]  # of the first and the second trial
    remarks: Sequence[str]  # on the second trial's data
    claim: Claim
    level: float
    transfers: Sequence["Transfer"] = ()  # of the forests that `benefit` saved

    @cached_property
    def _tried(self) -> list[tuple[Attempt, Row]]:
        return [(each, row) for each, row in zip(self.attempts, records(self.table), strict=True) if each.group]

    @property
    def leading(self) -> list[tuple[Attempt, Row]]:
        return [(each, row) for each, row in self._tried if row["leading"]]

    @property
    def related(self) -> list[tuple[Attempt, Row]]:
        return [(each, row) for each, row in self._tried if not row["leading"]]

    @property
    def headline(self) -> str:
        if self.table.empty:
            return NOTHING_FLAGGED.format(self.claim)
        parts = []
        for verdict in (CONFIRMED, CONTRADICTED, INCONCLUSIVE):
            if names := [self.name(each.finding) for each, row in self.leading if row["verdict"] == verdict]:
                parts.append(f"{verdict.capitalize()}: {listing(names, 5)}.")
        if self.related:
            confirmed = sum(row["confirmed"] for _, row in self.related)
            parts.append(f"Of {counted(len(self.related), 'related definition')}, {confirmed or 'none'} confirmed.")
        if untried := sum(not each.group for each in self.attempts):
            parts.append(f"{counted(untried, 'finding')} could not be tested.")
        return " ".join(parts)

    @property
    def untried(self) -> list[str]:
        """A sentence for each reason."""
        names: dict[str, list[str]] = {}
        for attempt in self.attempts:
            if not attempt.group:
                names.setdefault(attempt.obstacle, []).append(self.name(attempt.finding))
        return [f"Not tested ({listing(each, 4)}): {reason}." for reason, each in names.items()]

    @property
    def warnings(self) -> list[str]:
        needed = self.columns[self.columns["needed_by"] != ""]
        kinds = {
            "The second trial lacks {}, which the findings use.": needed["missing"],
            "The second trial has levels of {} that the first did not, which count as missing.": (
                ~needed["missing"] & (needed["note"] != "")
            ),
            "The trials differ in {}, which the findings use. Check the units and assays.": needed["moved"],
        }
        return [text.format(self.titles(needed["column"][rows])) for text, rows in kinds.items() if rows.any()]

    def titles(self, columns: Iterable[str]) -> str:
        return listing(list(map(self.labels[0].column_and_name, columns)))

    def name(self, finding: Finding) -> str:
        name = self.labels[0].column(finding.name) if finding.kind == "column" else finding.name
        return f"{name} ({finding.question.name})" if self.table["question"].nunique() > 1 else name


class FindingCard(NamedTuple):
    """A leading finding on the page."""

    name: str
    row: Row
    claim: str
    sentences: list[str]
    effects: Drawn
    outcomes: Drawn | None  # in the second trial


def write_confirmation(confirmation: Confirmation, provenance: dict[str, Any], home: Home, folder: Path) -> None:
    write_csv(confirmation.table, folder / TABLE)
    write_csv(confirmation.memberships, folder / "confirmation_patients.csv")
    write_csv(confirmation.columns, folder / "confirmation_columns.csv")
    if confirmation.transfers:
        from ctibp.report.benefit.transfer import write_transfers  # only a forest needs numba

        write_transfers(confirmation.transfers, confirmation.memberships.iloc[:, :2], folder)
    frozen = [_frozen(each.finding) for each in confirmation.attempts]
    record = {"alpha": confirmation.level, "warnings": confirmation.warnings, "findings": frozen} | provenance
    record["benefit"] = [each.record for each in confirmation.transfers]
    (folder / "confirmation.json").write_text(json.dumps(record, indent=2) + "\n", encoding="utf-8")
    write_page(
        PAGE,
        folder / PAGE,
        home=home,
        confirmation=confirmation,
        cards=[_card(confirmation, *each, drawn=place < MOST_DRAWN) for place, each in enumerate(confirmation.leading)],
        forests=[each.section(confirmation.labels[0]) for each in confirmation.transfers],
        related=_related(confirmation),
        columns=_columns(confirmation),
    )


def summary_lines(confirmation: Confirmation) -> Iterator[str]:
    yield from (confirmation.headline, "")
    for attempt, row in confirmation.leading[:MOST_PRINTED]:
        yield f"{confirmation.name(attempt.finding)}: {row['verdict']}. {_claim(confirmation, attempt.finding)}"
        lines = *_effect_lines(attempt.finding, row), *_sentences(confirmation, attempt, row)
        yield from (*(f"  {line}" for line in lines), "")
    for title, rows in (
        ("Further findings", confirmation.leading[MOST_PRINTED:]),
        ("Related definitions", confirmation.related),
    ):
        if rows:
            yield f"{title}:"
        for attempt, row in rows:
            yield f"  {confirmation.name(attempt.finding)}: {row['verdict']}; {_test(row, confirmation.level)}"
            if row["note"] and words.is_number(row["p"]):
                yield f"    {row['note']}"
    yield from confirmation.untried
    yield from (each.sentence(confirmation.labels[0]) for each in confirmation.transfers)
    columns = confirmation.columns
    for title, chosen in (("Missing from the second trial", "missing"), ("Shifted from the first trial", "moved")):
        yield f"{title}: {confirmation.titles(columns['column'][columns[chosen]]) or 'no column'}."
    yield from confirmation.remarks


def _frozen(finding: Finding) -> dict[str, Any]:
    definition = finding.assay.stored if finding.assay else finding.group.to_json()
    return {"marker": finding.name, "question": finding.question.name, "definition": definition}


def _claim(confirmation: Confirmation, finding: Finding) -> str:
    labels, side = confirmation.labels[0], finding.titles[not finding.better_inside]
    endpoint, (_, drug) = labels.endpoint(finding.question.endpoint.name), labels.arms(finding.question)
    what = f"{drug} does more for {endpoint}" if finding.claim == "predictive" else f"{endpoint} is better"
    definition = f" {finding.name}: {finding.description}." if finding.description else ""
    return f'The claim: {what} in "{side}" than in the rest.{definition}'


def _test(row: Row, level: float) -> str:
    if not words.is_number(row["p"]):
        return row["note"]
    p, adjusted = (
        words.equals(name, words.p_value(row[key], level))
        for name, key in (("one-sided p", "p"), ("adjusted p", "adjusted_p"))
    )
    return f"{p}, {adjusted}, power {words.percent(row['power'])}"


def _sentences(confirmation: Confirmation, attempt: Attempt, row: Row) -> list[str]:
    sentences = [f"Not tested: {row['note']}."]
    if words.is_number(row["p"]):
        meaning = {
            CONFIRMED: "The sides differ as was claimed",
            CONTRADICTED: "A difference as large as the forecast is ruled out",
            INCONCLUSIVE: "The claim is neither shown nor ruled out",
        }
        sentences = [f"{meaning[row['verdict']]} ({_test(row, confirmation.level)})."]
        if row["note"]:
            sentences.append(f"Note: {row['note']}.")
    if words.is_number(row["benefit_p"]):
        p = words.equals("p", words.p_value(row["benefit_p"]))
        sentences.append(f"For a benefit on the better side alone, the one-sided {p}, unadjusted.")
    if attempt.loss.missing and attempt.loss.information:
        kept = words.percent(attempt.loss.information)
        sentences.append(
            f"Without {confirmation.titles(attempt.loss.missing)}, about {kept} of the information is left."
        )
    if row["unmeasured"] > 0:
        sentences.append(f"{counted(row['unmeasured'], 'patient')} could not be placed on either side.")
    return sentences


def _sides(finding: Finding) -> list[tuple[str, str]]:
    """Each title with its word in the table. A prognostic effect is one side's against the other."""
    if finding.claim == "prognostic":
        return [(f"{finding.titles[0]}, against the rest", "inside")]
    return list(zip(finding.titles, INSIDE, strict=True))


def _effect_lines(finding: Finding, row: Row) -> Iterator[str]:
    show = words.format_of(finding.outcome.measure.key)
    for title, side in _sides(finding):
        first, second = (words.estimate(row, f"{trial}effect_{side}", show) for trial in ("first_", ""))
        yield f"{title}: {row['measure']} {second}; first trial {first}, forecast {show(row[f'forecast_{side}'])}"


def _card(confirmation: Confirmation, attempt: Attempt, row: Row, drawn: bool) -> FindingCard:
    finding = attempt.finding
    return FindingCard(
        confirmation.name(finding),
        row,
        _claim(confirmation, finding),
        _sentences(confirmation, attempt, row),
        both_trials(row, _sides(finding), finding.outcome.measure),
        _outcomes(attempt, confirmation.labels[1]) if drawn else None,
    )


def _outcomes(attempt: Attempt, labels: Labels) -> Drawn | None:
    if not (attempt.outcome and attempt.group):
        return None
    sides = zip(attempt.finding.titles, attempt.group.masks, strict=True)
    panels = [attempt.outcome.panel(title, 1.0 * side) for title, side in sides if side.any()]
    return outcomes(panels, Terms.of(labels, attempt.outcome.trial)) if panels else None


def _effect(row: Row, side: str, show: words.Format, trial: str = "") -> Cell:
    name, patients = f"{trial}effect_{side}", row[f"{trial}patients_{side}"]
    below = counted(patients, "patient") if words.is_number(patients) else ""
    return Cell(show(row[name]), words.interval(row, name, show), below=below)


def _related(confirmation: Confirmation) -> PageTable:
    lines: list[list[str | Cell]] = []
    for attempt, row in confirmation.related:
        finding, show = attempt.finding, words.format_of(attempt.finding.outcome.measure.key)
        lines.append(
            [
                Cell(confirmation.name(finding), below=f"Inside: {finding.description or finding.titles[0]}"),
                Cell(row["verdict"], flagged=row["confirmed"], below=row["note"]),
                *(_effect(row, side, show, trial) for trial in ("first_", "") for side in INSIDE),
                words.p_value(row["adjusted_p"], confirmation.level),
                words.percent(row["power"]),
            ]
        )
    return PageTable(["", "Verdict", "Inside", "Outside", "Inside", "Outside", "Adjusted p", "Power"], lines, 2)


def _columns(confirmation: Confirmation) -> PageTable:
    table = confirmation.columns
    table = table[table["moved"] | (table["note"] != "")].sort_values(
        "needed_by", key=lambda users: users == "", kind="stable"
    )
    lines = [
        [
            confirmation.labels[0].column(row["column"]),
            row["note"] or shift_in_words(row, confirmation.labels[0], "the first"),
            listing(row["needed_by"].split("; "), 3),
        ]
        for row in records(table.head(MOST_COLUMNS))
    ]
    return PageTable(["Column", "In the second trial", "Used by"], lines, 3)
