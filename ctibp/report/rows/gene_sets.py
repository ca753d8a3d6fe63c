"""The gene sets that a feature carries."""

import pandas as pd

from ctibp.describe.labels import Labels
from ctibp.report import words
from ctibp.report.page import Cell, PageTable
from ctibp.report.rows.cells import Rows
from ctibp.report.tables import records

MOST_SETS, MOST_GENES = 8, 5


def carried(own: pd.DataFrame, labels: Labels) -> PageTable:
    """`own` are the feature's significant rows."""
    rows: Rows = [
        [
            Cell(row["gene_set"].replace("_", " "), below=_leading(row["leading_columns"], labels)),
            row["direction"],
            words.count(row["genes"]),
            words.fixed(row["correlation"]),
            words.p_value(row["q"]),
        ]
        for row in records(own.head(MOST_SETS))
    ]
    return PageTable(["Gene set", "In members", "Genes", "Mean correlation", "q"], rows, 2)


def _leading(names: str, labels: Labels) -> str:
    return ", ".join(labels.column(name) for name in names.split("; ")[:MOST_GENES] if name)
