"""The rows that meet a `where`."""

from collections.abc import Sequence

import numpy as np

from ctibp.data.read.codes import is_missing, match_codes, unused_codes
from ctibp.data.read.ledger import Ledger
from ctibp.data.read.sentinels import refuse_spreadsheet_errors
from ctibp.data.read.table import NO_CELL, Table
from ctibp.errors import InputError
from ctibp.settings.files import Condition
from ctibp.text import quoted, suggestion


def first_failed(table: Table, where: dict[str, Condition], missing: Sequence[str], ledger: Ledger) -> np.ndarray:
    """For each row, the index of the first condition that it fails; -1 if it passes all."""
    failed = np.full(table.cells.shape[1], -1)
    # Ranges come last, so that text in rows that other conditions drop is no fault.
    ordered = sorted(enumerate(where.items()), key=lambda item: not (item[1][1].is_ or item[1][1].not_))
    for order, (name, condition) in ordered:
        with ledger.gathering():
            cells = table.column(name, "where")
            passes = _listed(table, cells, name, condition)
            if codes := [*(condition.is_ or ()), *(condition.not_ or ())]:
                refuse_spreadsheet_errors(table, np.where(failed < 0, cells, NO_CELL), [*missing, *codes], ledger)
            if condition.min is not None or condition.max is not None:
                values, _ = table.checked_numbers(np.where(passes & (failed < 0), cells, NO_CELL), missing, ledger)
                passes &= values >= (-np.inf if condition.min is None else condition.min)
                passes &= values <= (np.inf if condition.max is None else condition.max)
            failed[~passes & (failed < 0)] = order
    return failed


def _listed(table: Table, cells: np.ndarray, name: str, condition: Condition) -> np.ndarray:
    passes = np.ones(len(cells), bool)
    for declared, wanted in ((condition.is_, True), (condition.not_, False)):
        if not declared:
            continue
        codes, texts = table.labels(cells)
        matches = match_codes(texts, declared)
        if "" in declared:
            matches[is_missing(texts, ()) & (matches < 0)] = declared.index("")
        if unused := unused_codes(declared, matches):
            raise InputError(
                f"{table.label}, column '{name}': no row holds {quoted(unused)}, which `where` names. "
                f"{suggestion(unused[0], texts[1:])}"
            )
        passes &= (matches[codes] >= 0) == wanted
    return passes
