"""The trial as a whole: its arms and their baseline."""

from ctibp.evaluate.types import Analysis
from ctibp.report import words
from ctibp.report.page import Cell, PageTable
from ctibp.report.rows.cells import Rows, count_headings, estimate, summaries, summary_headings
from ctibp.report.tables import records
from ctibp.report.terms import Terms
from ctibp.report.words import Row


def arms(terms: Terms) -> PageTable:
    counts = count_headings(terms.measure)
    rows: Rows = [
        [getattr(terms, role), *(words.count(arm[key]) for key in counts), *summaries(arm, terms.measure)]
        for role, arm in terms.summary["arms"].items()
    ]
    return PageTable(["Arm" if terms.controlled else "Group", *counts.values(), *summary_headings(terms)], rows)


def baseline(analysis: Analysis, terms: Terms) -> PageTable:
    table, labels, roles = analysis.baseline, terms.labels, terms.summary["arms"]
    rows: Rows = [
        [
            labels.condition(row["column"], row["level"]) if row["level"] else labels.with_unit(row["column"]),
            *(_described(row, role) for role in roles),
            " / ".join(words.count(row[f"{role}_missing"]) for role in roles) if first else "",
        ]
        for row, first in zip(records(table), ~table.column.duplicated(), strict=True)
    ]
    headings = [Cell(getattr(terms, role), f"n = {words.count(arm['patients'])}") for role, arm in roles.items()]
    return PageTable(["Measurement", *headings, Cell("Missing", "in each arm" if terms.controlled else "")], rows)


def _described(row: Row, role: str) -> Cell:
    if row["statistic"] == "count":
        return Cell(words.count(row[role]), f"({words.percent(row[f'{role}_share'])})")
    return estimate(row, role, words.measured)
