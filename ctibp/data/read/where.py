"""The rows that meet a `where`."""

from collections.abc import Sequence

import numpy as np

from ctibp.data.read.codes import ABSENT, match_codes, unused_codes
from ctibp.data.read.ledger import Ledger
from ctibp.data.read.sentinels import refuse_spreadsheet_errors
from ctibp.data.read.table import NO_CELL, Table
from ctibp.errors import InputError
from ctibp.settings.files import Condition
from ctibp.text import quoted, suggestion


def first_failed(
    table: Table, where: dict[str, Condition], missing: Sequence[str], ledger: Ledger, new_patients: bool = False
) -> np.ndarray:
    """For each row, the index of the first condition that it fails, or -1. New patients need not have every code."""
    failed = np.full(table.cells.shape[1], -1)
    # Ranges come last, so that text in rows that other conditions drop is no fault.
    ordered = sorted(enumerate(where.items()), key=lambda item: not item[1][1].lists)
    for order, (name, condition) in ordered:
        with ledger.gathering():
            cells = table.column(name, "where")
            passes = _listed(table, cells, name, condition, new_patients)
            if condition.codes:
                refuse_spreadsheet_errors(
                    table, np.where(failed < 0, cells, NO_CELL), [*missing, *condition.codes], ledger
                )
            if condition.has_range:
                values, _ = table.checked_numbers(np.where(passes & (failed < 0), cells, NO_CELL), missing, ledger)
                low, high = condition.range
                passes &= (values >= low) & (values <= high)
            failed[~passes & (failed < 0)] = order
    return failed


def _listed(table: Table, cells: np.ndarray, name: str, condition: Condition, new_patients: bool) -> np.ndarray:
    passes = np.ones(len(cells), bool)
    for declared, wanted in condition.lists:
        codes, texts = table.labels(cells)
        matches = match_codes(texts, declared)
        if "" in declared:
            matches[matches == ABSENT] = declared.index("")
        if not new_patients and (unused := unused_codes(declared, matches)):
            raise InputError(
                f"{table.label}, column '{name}': no row holds {quoted(unused)}, which `where` names. "
                f"{suggestion(unused[0], texts[1:])}"
            )
        passes &= (matches[codes] >= 0) == wanted
    return passes
