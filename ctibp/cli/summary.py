"""A run in ten seconds: the report's first screen, and then the statistician's figures."""

import shlex
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

from rich.console import Console
from rich.text import Text

from ctibp.cli.columns import aligned
from ctibp.evaluate.types import Analysis
from ctibp.report import words
from ctibp.report.page import Cell, PageTable
from ctibp.report.plain.findings import PlainFinding
from ctibp.report.plain.summary import PlainSummary, plain_summary
from ctibp.report.rows import groups, markers, on_treatment, questions
from ctibp.report.site import Step
from ctibp.report.types import Results
from ctibp.report.verdict import verdict
from ctibp.text import counted, printable

WIDEST = 100  # characters


def print_summary(results: Results, pipeline: Path, folder: Path) -> None:
    # A log or a mail keeps each sentence on one line, and never gets control codes.
    terminal = sys.stdout.isatty()
    console = Console(force_terminal=terminal, soft_wrap=not terminal)
    console.width = min(console.width, WIDEST) if terminal else WIDEST
    if analysis := results.analysis:
        plain = plain_summary(results, analysis)
        if (asked := len(results.cohort.questions)) > 1:
            console.print(_text(f"Question 1 of {asked}: {results.labels.question(results.question)}"))
        console.print(_text(plain.headline, "bold"))
        for heading, sentences in _answers(plain, {"DIR": folder, "PIPELINE": pipeline}).items():
            _paragraph(console, heading, sentences)
        _paragraph(console, "On treatment", on_treatment.sentences(analysis.on_treatment, results.terms))
        _paragraph(console, "Statistics", _statistics(results, analysis))
        _paragraph(console, f"Subpopulations, by {results.terms.endpoint}", aligned(_subpopulations(results, analysis)))
        _paragraph(console, "Notes", _notes(results, analysis))
    if results.overview is not None and len(results.overview) > 1:
        heading = f"{len(results.overview)} questions were asked, each at its own error rate"
        _paragraph(console, heading, _questions(questions.questions(results, results.overview)))


def _paragraph(console: Console, heading: str, sentences: Iterable[str]) -> None:
    if lines := [_text(sentence) for sentence in sentences if sentence]:
        console.print("", _text(heading, "bold"), *lines, sep="\n")


def _answers(plain: PlainSummary, paths: dict[str, Path]) -> dict[str, list[str]]:
    advised = [_step(step, paths) for step in plain.steps if plain.result in step.advised_after]
    return {
        "Overall": [plain.overall],
        "In the subgroups fixed in advance": [*map(_finding, plain.declared), plain.other_declared],
        "In whom": [*map(_finding, plain.explored), plain.other_explored],
        "By how much": [*aligned(plain.amounts), plain.amounts_note] if plain.amounts else [],
        "How sure": [" ".join(plain.certainty)],
        "What next": [plain.advice, *advised],
    }


def _finding(finding: PlainFinding) -> str:
    return " ".join(filter(None, [words.sentence(finding.direction), finding.profile]))


def _step(step: Step, paths: dict[str, Path]) -> str:
    parts = (Path(word).parts for word in step.command.split())
    command = shlex.join(str(Path(paths.get(first, first), *rest)) for first, *rest in parts)
    return f"- {step.purpose}: {command} {step.options}".rstrip()


def _statistics(results: Results, analysis: Analysis) -> list[str]:
    found = verdict(results, analysis)
    declared = [f"Fixed in advance: {sentence}" for sentence in found.declared]
    findings = [f"- {finding}" for finding in found.findings or _closest(results, analysis)]
    return [found.overall, *declared, found.heterogeneity, *findings, found.prognostic]


def _closest(results: Results, analysis: Analysis) -> list[str]:
    names = [
        f"{row.get('feature') or results.labels.column(row['column'])} ({results.terms.test('q', row['predictive_q'])})"
        for row in markers.candidates(analysis)[:3]
    ]
    return [f"Closest: {', '.join(names)}."] if names else []


def _questions(table: PageTable) -> Iterator[str]:
    for question, overall, *rest in ([_as_cell(cell) for cell in row] for row in table.rows):
        effect = next((cell for cell in rest if cell.aside), None)
        figures = f" ({effect.below} {effect.text}, {effect.aside.strip('()')})" if effect else ""
        differs = f"; effect differs by: {rest[0].text}" if effect and rest[0].text else ""
        yield f"- {question.text}: {overall.text}{figures}{differs}"


def _subpopulations(results: Results, analysis: Analysis) -> PageTable:
    """The arms go by their roles and only the outcomes keep their intervals, to fit in 80 characters."""
    terms = results.terms
    roles = ("  Control", "  Treated" if terms.controlled else "  All")
    table, keys = groups.subpopulations(analysis, terms, roles), terms.measure.summaries
    counts = len(table.headings) - len(keys)
    outcomes = [words.in_unit(key.removesuffix("_time").capitalize(), terms.unit) for key in keys]
    headings, *rows = ([_as_cell(cell).text for cell in row[:counts]] for row in (table.headings, *table.rows))
    return PageTable([*headings, *outcomes], [[*row, *own[counts:]] for row, own in zip(rows, table.rows, strict=True)])


def _notes(results: Results, analysis: Analysis) -> Iterator[str]:
    yield from map(results.name_of, analysis.summary["subpopulation_features"])
    if results.terms.timed:
        yield f"Means are restricted to {results.terms.horizon}. NR: not reached."
    if results.exclusions:
        yield f"Not in this comparison: {counted(len(results.exclusions), 'patient')} (exclusions.csv)."
    if results.audit.remarks:
        yield f"The data audit made {counted(len(results.audit.remarks), 'remark')} (audit.csv)."


def _as_cell(cell: str | Cell) -> Cell:
    return Cell(cell) if isinstance(cell, str) else cell


def _text(text: str, style: str = "") -> Text:
    """As `Text`, users' names are never read as markup."""
    return Text(printable(text).replace(words.NOTHING, "-"), style)
