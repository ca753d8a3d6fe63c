"""A run in ten seconds: the report's first screen, and then the statistician's figures."""

import shlex
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from ctibp.evaluate.types import Analysis
from ctibp.report import page, words
from ctibp.report.page import Cell
from ctibp.report.plain.findings import Finding
from ctibp.report.plain.summary import Summary, plain_summary
from ctibp.report.rows import groups, markers, on_treatment, questions
from ctibp.report.types import Results
from ctibp.report.verdict import verdict

WIDEST = 100  # characters


def print_summary(results: Results, pipeline: Path, folder: Path) -> None:
    # A log or a mail keeps each sentence on one line, and never gets control codes.
    terminal = sys.stdout.isatty()
    console = Console(force_terminal=terminal, soft_wrap=not terminal)
    console.width = min(console.width, WIDEST) if terminal else WIDEST
    if analysis := results.analysis:
        plain = plain_summary(results, analysis)
        console.print(_text(plain.headline, "bold"))
        for heading, sentences in _answers(plain, {"DIR": folder, "PIPELINE": pipeline}).items():
            _paragraph(console, heading, sentences)
        _paragraph(console, "On treatment", on_treatment.sentences(analysis.on_treatment, results.terms))
        _paragraph(console, "Statistics", _statistics(results, analysis))
        console.print("", _subpopulations(results, analysis), soft_wrap=False)
        _paragraph(console, "Notes", _notes(results, analysis))
    if results.overview is not None and len(results.overview) > 1:
        heading = f"{len(results.overview)} questions were asked, each at its own error rate"
        _paragraph(console, heading, _questions(questions.questions(results, results.overview)))


def _paragraph(console: Console, heading: str, sentences: Iterable[str]) -> None:
    if lines := [_text(sentence) for sentence in sentences if sentence]:
        console.print("", _text(heading, "bold"), *lines, sep="\n")


def _answers(plain: Summary, paths: dict[str, Path]) -> dict[str, list[str]]:
    advised = [f"- {step.purpose}: {_with_paths(step.command, paths)}" for step in plain.steps if step.advised]
    return {
        "Overall": [plain.overall],
        "In the subgroups fixed in advance": [*map(_finding, plain.declared), plain.other_declared],
        "In whom": [*map(_finding, plain.explored), plain.other_explored, plain.amounts_note],
        "How sure": [" ".join(plain.certainty)],
        "What next": [plain.advice, *advised],
    }


def _finding(finding: Finding) -> str:
    return " ".join(filter(None, [words.sentence(finding.direction), finding.amounts, finding.profile]))


def _with_paths(command: str, paths: dict[str, Path]) -> str:
    parts = (Path(word).parts for word in command.split())
    return shlex.join(str(Path(paths.get(first, first), *rest)) for first, *rest in parts)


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


def _questions(table: page.Table) -> Iterator[str]:
    for question, overall, differs, _, effect, *_ in (map(_as_cell, row) for row in table.rows):
        figures = f" ({effect.below} {effect.text}, {effect.aside.strip('()')})" if effect.aside else ""
        by = f"; effect differs by: {differs.text}" if differs.text else ""
        yield f"- {question.text}: {overall.text}{figures}{by}"


def _subpopulations(results: Results, analysis: Analysis) -> Table:
    """Only the outcomes keep their intervals, to fit in 80 characters."""
    found = groups.subpopulations(analysis, results.terms)
    first_outcome = len(found.headings) - len(analysis.measure.summaries)
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False, collapse_padding=True)
    for index, heading in enumerate(found.headings):
        title = _cell(heading, index >= first_outcome, "\n")
        table.add_column(title, justify="right" if index else "left", overflow="fold", max_width=21 if index else 22)
    for row in found.rows:
        cells = [_cell(cell, index >= first_outcome) for index, cell in enumerate(row)]
        table.add_row(*cells, style="bold" if len(row) == 1 else "")
    return table


def _notes(results: Results, analysis: Analysis) -> Iterator[str]:
    yield from map(results.name_of, analysis.summary["subpopulation_features"])
    if results.terms.timed:
        yield f"Means are restricted to {results.terms.horizon}. NR: not reached."
    if results.exclusions:
        yield f"Left out: {words.plural(len(results.exclusions), 'patient')} (exclusions.csv)."
    if results.audit.remarks:
        yield f"The data audit made {words.plural(len(results.audit.remarks), 'remark')} (audit.csv)."


def _as_cell(cell: str | Cell) -> Cell:
    return Cell(cell) if isinstance(cell, str) else cell


def _cell(cell: str | Cell, with_aside: bool, gap: str = " ") -> Text:
    if isinstance(cell, str):
        return _text(cell)
    parts = [_text(cell.text), _text(cell.aside, "dim")]
    return Text(gap).join(parts) if with_aside else parts[0]


def _text(text: str, style: str = "") -> Text:
    """As `Text`, users' names are never read as markup."""
    return Text(words.printable(text).replace(words.NOTHING, "-").replace(words.MINUS, "-"), style)
