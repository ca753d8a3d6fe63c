"""A run in ten seconds: the overall effect, the verdict, the flagged markers and the subpopulations."""

import sys
from collections.abc import Iterator

import pandas as pd
from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from ctibp.evaluate.types import Analysis
from ctibp.report import rows, words
from ctibp.report.page import Cell
from ctibp.report.types import Results
from ctibp.report.verdict import verdict

WIDEST, LONGEST_ARM = 100, 10  # characters


def print_summary(results: Results) -> None:
    # A log or a mail keeps each sentence on one line, and never gets control codes.
    terminal = sys.stdout.isatty()
    console = Console(force_terminal=terminal, soft_wrap=not terminal)
    console.width = min(console.width, WIDEST) if terminal else WIDEST
    if results.analysis:
        _print_question(console, results, results.analysis)
    if results.overview is not None and len(results.overview) > 1:
        console.line()
        console.print(_text(f"{len(results.overview)} questions were asked, each at its own error rate:"))
        for line in _questions(results.overview, results.provenance["settings"]["fdr"]):
            console.print(_text(line))


def _print_question(console: Console, results: Results, analysis: Analysis) -> None:
    found = verdict(analysis)
    console.print(_text(found.overall), end="\n\n")
    console.print(_text(found.headline, "bold"))
    declared = [f"Fixed in advance: {sentence}" for sentence in found.declared]
    findings = [f"- {finding}" for finding in found.findings or _closest(analysis)]
    for sentence in filter(None, (*declared, found.heterogeneity, *findings, found.prognostic)):
        console.print(_text(sentence))
    console.line()
    console.print(_subpopulations(analysis), soft_wrap=False)
    console.line()
    for note in _notes(results, analysis):
        console.print(_text(note))
    console.line()
    console.print(_text(found.caution))


def _questions(overview: pd.DataFrame, fdr: float) -> Iterator[str]:
    for row in overview.to_dict("records"):
        parts = [row["note"]]
        if words.is_number(row["effect"]):
            parts.append(f"{row['measure']} {words.estimate(row, 'effect', words.number)}")
        if words.is_number(row["heterogeneity_p"]):
            parts.append(words.equals("heterogeneity p", words.p_value(row["heterogeneity_p"], fdr)))
        if found := rows.predictive_in(row):
            parts.append(f"predictive: {found}")
        yield f"- {row['question']}: {'; '.join(filter(None, parts))}"


def _closest(analysis: Analysis) -> list[str]:
    names = [
        f"{row['column']} ({words.equals('q', words.p_value(row['predictive_q'], analysis.summary['fdr']))})"
        for row in rows.candidates(analysis)[:3]
    ]
    return [f"Closest: {', '.join(names)}."] if names else []


def _subpopulations(analysis: Analysis) -> Table:
    """Only the outcomes keep their intervals, and a long arm's name gives way, to fit in 80 characters."""
    headings, lines, _ = rows.subpopulations(analysis, analysis.summary)
    arms = analysis.summary["arms"]
    long = max(len(arm["name"]) for arm in arms.values()) > LONGEST_ARM
    roles = {arm["name"]: role.capitalize() for role, arm in arms.items() if long}
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False, collapse_padding=True)
    first_time = len(headings) - len(analysis.measure.summaries)
    for index, heading in enumerate(headings):
        title = _cell(heading, index >= first_time, "\n")
        table.add_column(title, justify="right" if index else "left", overflow="fold")
    for arm, *cells in lines:
        shown = (roles.get(arm, arm), *cells)
        table.add_row(*(_cell(cell, index >= first_time) for index, cell in enumerate(shown)))
    return table


def _notes(results: Results, analysis: Analysis) -> Iterator[str]:
    summary, audit = analysis.summary, results.audit
    for row in analysis.features.itertuples():
        if row.feature in summary["subpopulation_features"]:
            yield f"{row.feature}: {words.brief(row.label)}{' (treated only)' * (row.kind == 'treatment')}"
    if "horizon" in summary:
        horizon = f"{words.measured(summary['horizon'])} {summary['endpoint']['unit']}".strip()
        yield f"Means are restricted to {horizon}. NR: not reached."
    if results.exclusions:
        yield f"Left out: {words.plural(len(results.exclusions), 'patient')} (exclusions.csv)."
    if audit.remarks:
        yield f"The data audit made {words.plural(len(audit.remarks), 'remark')} (audit.csv)."


def _cell(cell: str | Cell, with_aside: bool, gap: str = " ") -> Text:
    if isinstance(cell, str):
        return _text(cell)
    parts = [_text(cell.text), _text(cell.aside, "dim")]
    return Text(gap).join(parts) if with_aside else parts[0]


def _text(text: str, style: str = "") -> Text:
    """As `Text`, users' names are never read as markup."""
    return Text(words.printable(text).replace(words.NOTHING, "-").replace(words.MINUS, "-"), style)
