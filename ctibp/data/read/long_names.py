"""What the rows of a long file measure: their names, and the units and specimens that may differ within one."""

import re
from collections.abc import Sequence

import numpy as np

from ctibp.data.read.codes import is_missing
from ctibp.data.read.table import Table
from ctibp.text import fold

# Columns that tell apart two measurements of one name, as CDISC and others call them.
_QUALIFIER = re.compile(
    r"..spec|(bio)?specimen([ _]?(type|source))?|spectype|sample[ _]?type|matrix|tissue|fluid|lbcat|param"
    r"|..eval(id)?|a?eval(id)?|parqual|reader|evaluator|assessor|rater|aperiod|basetype|baseline[ _]?type"
)
_UNIT = re.compile(
    r"avalu|..stresu|..orresu|(value)?uom|(.*[ _.]|result|value|lab|test|std)?units?( ?\(.*\)|.?name|.?of.?measure\w*)?"
)


def may_qualify(name: str) -> bool:
    """Whether a long file's column may be consulted though no setting names it."""
    key = fold(name)
    return bool(_QUALIFIER.fullmatch(key) or _UNIT.fullmatch(key) or re.fullmatch("avalc|..stresc", key))


def qualifiers(names: Sequence[str], value: str, stated: Sequence[str]) -> list[str]:
    """The columns of the value's unit, specimen, reader and baseline type, but for those that are `stated`."""
    value, spared = fold(value), set(map(fold, [value, *stated]))
    units = [name for name in names if _UNIT.fullmatch(fold(name))]
    if len(units) > 1 or not value.endswith("orres"):  # original units do not describe a standardised result
        original = value.endswith("orres")
        units = [name for name in units if bool(re.search("orres|orig", fold(name))) == original]
    units = [name for name in units if not re.search("age|dose|time|visit", fold(name))]
    units = [name for name in units if fold(name) == value + "u"] or units
    others = [name for name in names if _QUALIFIER.fullmatch(fold(name))]
    return [name for name in dict.fromkeys(units + others) if fold(name) not in spared]


def text_twin(table: Table, value: str) -> str | None:
    """AVALC for AVAL, and LBSTRESC for LBSTRESN."""
    twin = re.sub(r"^aval$", "avalc", re.sub(r"stresn$", "stresc", fold(value)))
    return table.names[found[0]] if twin != fold(value) and (found := table.find(twin)) else None


def measurement_names(table: Table, columns: Sequence[str], setting: str) -> tuple[np.ndarray, list[str]]:
    """Each row's index among the names, each in its commonest spelling; -1 for a row without one."""
    codes, texts = table.labels(table.column(columns[0], setting))
    for column in columns[1:]:
        more, endings = table.labels(table.column(column, setting))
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
