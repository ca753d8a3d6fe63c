"""A run in ten seconds: the overall effect, the verdict, the flagged markers and the subpopulations."""

import sys
from collections.abc import Iterator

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
    analysis, found = results.analysis, verdict(results.analysis)
    console.print(_text(found.overall), end="\n\n")
    console.print(_text(found.headline, "bold"))
    findings = [f"- {finding}" for finding in found.findings or _closest(analysis)]
    for sentence in (found.heterogeneity, *findings, found.prognostic):
        console.print(_text(sentence))
    console.line()
    console.print(_subpopulations(analysis), soft_wrap=False)
    console.line()
    for note in _notes(results):
        console.print(_text(note))
    console.line()
    console.print(_text(found.caution))


def _closest(analysis: Analysis) -> list[str]:
    names = [
        f"{row['column']} ({words.equals('q', words.p_value(row['predictive_q'], analysis.summary['fdr']))})"
        for row in rows.candidates(analysis)[:3]
    ]
    return [f"Closest: {', '.join(names)}."] if names else []


def _subpopulations(analysis: Analysis) -> Table:
    """Only the times keep their intervals, and a long arm's name gives way, to fit in 80 characters."""
    headings, lines, _ = rows.subpopulations(analysis, analysis.summary["endpoint"])
    arms = analysis.summary["arms"]
    long = max(len(arm["name"]) for arm in arms.values()) > LONGEST_ARM
    roles = {arm["name"]: role.capitalize() for role, arm in arms.items() if long}
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False, collapse_padding=True)
    first_time = len(headings) - 2
    for index, heading in enumerate(headings):
        title = _cell(heading, index >= first_time, "\n")
        table.add_column(title, justify="right" if index else "left", overflow="fold")
    for arm, *cells in lines:
        shown = (roles.get(arm, arm), *cells)
        table.add_row(*(_cell(cell, index >= first_time) for index, cell in enumerate(shown)))
    return table


def _notes(results: Results) -> Iterator[str]:
    summary, audit = results.analysis.summary, results.audit
    for row in results.analysis.features.itertuples():
        if row.feature in summary["subpopulation_features"]:
            yield f"{row.feature}: {words.brief(row.label)}{' (treated only)' * (row.kind == 'treatment')}"
    horizon = f"{words.measured(summary['horizon'])} {summary['endpoint']['unit']}".strip()
    yield f"Means are restricted to {horizon}. NR: not reached."
    if audit.exclusions:
        yield f"Left out: {words.plural(len(audit.exclusions), 'patient')} (exclusions.csv)."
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
