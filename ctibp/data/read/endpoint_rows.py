"""Files with a row for each patient and endpoint, such as an ADTTE."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from ctibp.data.read.ids import numbered
from ctibp.data.read.ledger import Ledger
from ctibp.data.read.table import NO_CELL, Table
from ctibp.data.read.where import first_failed
from ctibp.errors import InputError
from ctibp.settings.questions import EndpointSettings
from ctibp.text import fold, quoted, shorten


@dataclass(frozen=True)
class EndpointRows:
    """The rows of one file that meet an endpoint's `where`."""

    endpoint: str
    table: Table  # of the ids, and then the endpoint's columns
    ids: list[str]
    problems: list[str]  # which matter only if no other file has the rows


def served_by(names: Sequence[str], endpoints: Sequence[EndpointSettings]) -> list[EndpointSettings]:
    """The endpoints with a `where` whose columns a file has."""
    selecting = [endpoint for endpoint in endpoints if endpoint.where]
    known = set(map(fold, names)) if selecting else set()
    return [endpoint for endpoint in selecting if known >= set(map(fold, [*endpoint.where, *endpoint.columns]))]


def select(table: Table, key: int, ids: list[str], endpoint: EndpointSettings, missing: Sequence[str]) -> EndpointRows:
    ledger = Ledger()
    rows = np.flatnonzero(first_failed(table, endpoint.where, missing, ledger) < 0)
    rows = rows[:0] if ledger.problems else rows
    columns = [key, *(table.index(name, "endpoints") for name in endpoint.columns)]
    own = Table(table.sheets, ["", *endpoint.columns], table.cells[columns][:, rows])
    return EndpointRows(endpoint.name, own, [ids[row] for row in rows], ledger.problems)


def endpoint_table(endpoint: EndpointSettings, endpoint_rows: Sequence[EndpointRows], patients: list[str]) -> Table:
    """The endpoint's columns with a row for each patient, from the one file that has them."""
    chosen = _only_one(endpoint, [each for each in endpoint_rows if each.endpoint == endpoint.name])
    ids, wanted = list(map(fold, chosen.ids)), list(map(fold, patients))
    counts = Counter(ids)
    if repeated := {patient for patient in wanted if counts[patient] > 1}:
        cells = chosen.table.cells[0, [patient in repeated for patient in ids]]
        raise InputError(
            f"{chosen.table.place(cells)}: {quoted(dict.fromkeys(chosen.table.texts(cells)), 3)} has several rows "
            f"of {endpoint.name}. Add a condition to the endpoint's `where` that leaves one for each patient."
        )
    row_of = {patient: row for row, patient in enumerate(ids)}
    rows = np.array([row_of.get(patient, -1) for patient in wanted])
    return replace(chosen.table, cells=np.where(rows >= 0, chosen.table.cells[:, rows], NO_CELL))


def _only_one(endpoint: EndpointSettings, candidates: list[EndpointRows]) -> EndpointRows:
    if not candidates:
        raise InputError(
            f"No file of `data:` has all of {quoted([*endpoint.where, *endpoint.columns])}, which the endpoint "
            f"{endpoint.name} names. Correct the names, or add the file."
        )
    found = {each.table.label: each for each in sorted(candidates, key=lambda each: len(each.ids)) if each.ids}
    if len(found) > 1:
        raise InputError(
            f"{quoted(found)} each have rows of {endpoint.name}. Set them apart with a `where` or `prefix` on a file."
        )
    if not found:
        problems = [problem for each in candidates for problem in each.problems]
        raise InputError(*problems or [f"No row meets the `where` of the endpoint {endpoint.name}. Loosen it."])
    return next(iter(found.values()))


def collapsed(table: Table, ids: list[str], needed: Sequence[bool]) -> tuple[Table, list[str]]:
    """One row for each patient. A column has a fault where a patient's rows differ, and is empty if not needed."""
    patients, distinct = numbered(ids)
    if len(distinct) == len(ids):
        return table, ids
    grid, faults = np.full((len(table.names), len(distinct)), NO_CELL, np.int32), []
    for column in np.flatnonzero(needed):
        filled = ~table.sheets[0].blank(table.cells[column])
        cells, owners = table.cells[column, filled], patients[filled]
        grid[column, owners] = cells
        if (clashes := np.flatnonzero(table.differing(cells, grid[column, owners]))).size:
            pair = np.array([cells[clashes[0]], grid[column, owners[clashes[0]]]])
            faults.append(partial(_differing_rows, table, pair, distinct[owners[clashes[0]]]))
            grid[column, owners[clashes]] = NO_CELL - len(faults)
    return Table(table.sheets, table.names, grid, tuple(faults)), distinct


def _differing_rows(table: Table, pair: np.ndarray, patient: str) -> str:
    return (
        f"{table.place(pair)}: the rows of patient '{shorten(patient)}' differ ({quoted(table.texts(pair))}). "
        "Leave the column out, or select one row for each patient with `where`."
    )
