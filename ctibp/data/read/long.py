"""A file with a row for each measurement, as a table with a column for each."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from ctibp.data.limits import check_shape
from ctibp.data.read.codes import is_missing, meaning
from ctibp.data.read.numerals import NOT_A_NUMBER
from ctibp.data.read.table import NO_CELL, Findings, Table
from ctibp.data.types import ABOVE, BELOW
from ctibp.settings.files import Long
from ctibp.text import fold, quoted, shorten

_MIDNIGHT = re.compile(r"[ T]00:00:00(\.0+)?$")  # one format's date is another's timestamp
# Columns that tell apart two measurements of one name, as CDISC and others call them.
_QUALIFIER = re.compile(
    r"..spec|specimen([ _]?type)?|spectype|sample[ _]?type|matrix|tissue|fluid|lbcat|param"
    r"|..eval(id)?|a?eval(id)?|parqual|reader|evaluator|assessor|rater|basetype|baseline[ _]?type"
)
_UNIT = re.compile(r"avalu|..stresu|..orresu|(.*[ _.])?units?|uom|valueuom")


def may_qualify(name: str) -> bool:
    """Whether a long file's column may be consulted though no setting names it."""
    key = fold(name)
    return bool(_QUALIFIER.fullmatch(key) or _UNIT.fullmatch(key) or re.fullmatch("avalc|..stresc", key))


def qualifiers(names: Sequence[str], long: Long) -> list[str]:
    """The columns of the value's unit, specimen, reader and baseline type."""
    value, stated = fold(long.value[0]), set(map(fold, [*long.name, *long.value, *long.pool]))
    units = [name for name in names if _UNIT.fullmatch(fold(name))]
    if len(units) > 1 or not value.endswith("orres"):  # original units do not describe a standardised result
        original = value.endswith("orres")
        units = [name for name in units if bool(re.search("orres|orig", fold(name))) == original]
    units = [name for name in units if not re.search("age|dose|time|visit", fold(name))]
    units = [name for name in units if fold(name) == value + "u"] or units
    others = [name for name in names if _QUALIFIER.fullmatch(fold(name))]
    return [name for name in dict.fromkeys(units + others) if fold(name) not in stated]


def text_twin(table: Table, value: str) -> str | None:
    """AVALC for AVAL, and LBSTRESC for LBSTRESN."""
    twin = re.sub(r"^aval$", "avalc", re.sub(r"stresn$", "stresc", fold(value)))
    return table.names[found[0]] if twin != fold(value) and (found := table.find(twin)) else None


def measurement_names(table: Table, long: Long) -> tuple[np.ndarray, list[str]]:
    """Each row's index among the names, each in its commonest spelling; -1 for a row without one."""
    codes, texts = table.labels(table.column(long.name[0], "long.name"))
    for column in long.name[1:]:
        more, endings = table.labels(table.column(column, "long.name"))
        pairs, codes = np.unique(codes * len(endings) + more, return_inverse=True)
        parts = [(texts[pair // len(endings)], endings[pair % len(endings)]) for pair in pairs.tolist()]
        texts = [f"{name}_{ending}" if name and ending else name for name, ending in parts]
    counts = np.bincount(codes)
    spelled = {fold(texts[code]): texts[code] for code in np.argsort(counts, kind="stable") if texts[code]}
    index = {key: order for order, key in enumerate(spelled)}
    return np.array([index.get(fold(text), -1) for text in texts])[codes], list(spelled.values())


def mixed_names(table: Table, qualifier: str, columns: np.ndarray) -> dict[int, np.ndarray]:
    """For each name whose rows differ in the qualifier, a cell of each kind. `columns` is -1 for rows to pass over."""
    cells = table.cells[table.find(qualifier)[0]]
    codes, texts = table.labels(cells)
    kinds = np.unique([fold(text).replace(" ", "").replace("μ", "u") for text in texts], return_inverse=True)[1][codes]
    rows = np.flatnonzero((columns >= 0) & ~is_missing(texts, ())[codes])
    rows = rows[np.unique(columns[rows] * len(texts) + kinds[rows], return_index=True)[1]]
    names, starts, counts = np.unique(columns[rows], return_index=True, return_counts=True)
    mixed = zip(names[counts > 1].tolist(), starts[counts > 1], counts[counts > 1], strict=True)
    return {name: cells[rows[start : start + count]] for name, start, count in mixed}


@dataclass
class _Grid:
    cells: np.ndarray  # (names, patients)
    faults: list[Callable[[], str]] = field(default_factory=list)

    def spoil(self, name: int, patients: np.ndarray | slice, message: Callable[[], str]) -> None:
        self.faults.append(message)
        self.cells[name, patients] = NO_CELL - len(self.faults)


def pivoted(
    table: Table, ids: list[str], counts: np.ndarray, long: Long, missing: Sequence[str], findings: Findings
) -> tuple[Table, list[str]]:
    """A column for each name. Of several values, the last that is not missing counts.

    `counts` says of each row whether it is a patient's, and not a control sample's, say.
    """
    numbered: dict[str, int] = {}
    patients = np.array([numbered.setdefault(patient, len(numbered)) for patient in ids])
    columns, names = measurement_names(table, long)
    check_shape(table.label, len(numbered), len(names))
    cells, known = _values(table, long, missing)
    known &= counts
    complaint = "names no measurement. Fill it in, or remove the row."
    table.refuse(table.column(long.name[0], "long.name"), known & (columns < 0), complaint, findings)
    when = _order_of(table, long.last_by, known, missing, findings) if long.last_by else np.zeros(len(ids))
    slots = columns * len(numbered) + patients
    order = np.lexsort((when, known, slots))
    order = order[columns[order] >= 0]
    last = order[np.searchsorted(slots[order], slots[order], side="right") - 1]
    grid = _Grid(np.full((len(names), len(numbered)), NO_CELL, np.int32))
    grid.cells[columns[last], patients[last]] = cells[last]
    rivals = (order != last) & known[order] & ~(when[order] < when[last])
    rivals[rivals] = differing(table, cells[order[rivals]], cells[last[rivals]])
    for name, pairs in _by_name(columns[last[rivals]], np.column_stack([order[rivals], last[rivals]])):
        message = partial(_clash, table, cells[pairs[0]], ids[pairs[0, 0]], names[name], len(pairs))
        grid.spoil(name, patients[pairs[:, 0]], message)
    if twin := len(long.value) == 1 and text_twin(table, long.value[0]):
        written = table.cells[table.find(twin)[0]]
        lost = last[(order == last) & ~known[last] & np.isin(table.numbers(written[last])[1], (BELOW, ABOVE))]
        for name, rows in _by_name(columns[lost], lost):
            grid.spoil(name, patients[rows], partial(_lost_limits, table, written[rows], long.value[0], twin))
    for qualifier in reversed(qualifiers(table.names, long)):
        for name, kinds in mixed_names(table, qualifier, np.where(known, columns, -1)).items():
            grid.spoil(name, slice(None), partial(_mixture, table, kinds, names[name], qualifier, long))
    return Table(table.sheets, names, grid.cells, tuple(grid.faults)), list(numbered)


def _values(table: Table, long: Long, missing: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
    """Each row's first cell that is not missing, and whether it has one."""
    cells = np.array([table.column(name, "long.value") for name in long.value])
    values, kinds = table.numbers(cells, missing)
    known = ~np.isnan(values) | (kinds >= NOT_A_NUMBER)
    if len(cells) == 1:
        return cells[0], known[0]
    written = table.labels(cells)[0] > 0  # NA or None may yet be a level
    return np.take_along_axis(cells, (2 * known + written).argmax(axis=0)[None], axis=0)[0], known.any(axis=0)


def _by_name(columns: np.ndarray, items: np.ndarray) -> list[tuple[int, np.ndarray]]:
    """`columns` are sorted."""
    names, starts = np.unique(columns, return_index=True)
    return list(zip(names.tolist(), np.split(items, starts[1:]), strict=False))


def _clash(table: Table, cells: np.ndarray, patient: str, name: str, count: int) -> str:
    return (
        f"{table.place(cells)}: patient '{shorten(patient)}' has different values of '{shorten(name)}' "
        f"(such clashes: {count:,}). Select one with `where`, or name a `last_by` column that orders them."
    )


def _lost_limits(table: Table, cells: np.ndarray, value: str, twin: str) -> str:
    return (
        f"{table.place(cells)}: {quoted(dict.fromkeys(table.texts(cells)), 3)} is a result beyond a limit, "
        f"which {value} leaves empty. Give `long` the `value: [{value}, {twin}]`."
    )


def _mixture(table: Table, cells: np.ndarray, name: str, qualifier: str, long: Long) -> str:
    return (
        f"{table.place(cells)}: the rows of '{shorten(name)}' mix {quoted(table.texts(cells))}. Select one kind with "
        f"`where`; or give `long` the `name: [{', '.join(long.name)}, {qualifier}]` to keep them apart, "
        f"or `pool: [{qualifier}]` if they are the same measurement."
    )


def _order_of(table: Table, name: str, counts: np.ndarray, missing: Sequence[str], findings: Findings) -> np.ndarray:
    """Numbers, or dates whose order is beyond doubt; NaN where there is neither."""
    import pandas as pd

    cells = np.where(counts, table.column(name, "long.last_by"), NO_CELL)
    when, kinds = table.numbers(cells, missing)
    if (written := kinds >= NOT_A_NUMBER).any():
        if not np.isnan(when).all():  # a year alone is a partial date
            written |= ~np.isnan(when)
        codes, texts = table.labels(cells[written])
        dates = pd.Series(pd.to_datetime(texts, format="ISO8601", errors="coerce", utc=True))
        dates = dates.fillna(pd.Series(pd.to_datetime(texts, format="%d%b%Y", errors="coerce", utc=True)))
        when[written] = dates.rank(method="dense").to_numpy()[codes]
        remedy = "Order by a study day, or by dates such as 2024-01-31 or 31JAN2024."
        table.refuse(cells, written & np.isnan(when), f"is not a number or a clear date. {remedy}", findings)
    return when


def differing(table: Table, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Which pairs of cells disagree, as numbers (to the digits that exports keep) and as text."""
    (one, one_kind), (other, other_kind) = table.numbers(first), table.numbers(second)
    differ = ~(np.isclose(one, other, rtol=1e-6, atol=0) & (one_kind == other_kind))
    codes, texts = table.labels(np.stack([first[differ], second[differ]]))
    meanings = np.array([meaning(_MIDNIGHT.sub("", text)) for text in texts], object)
    differ[differ] = meanings[codes[0]] != meanings[codes[1]]
    return differ
