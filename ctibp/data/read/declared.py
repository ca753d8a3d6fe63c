"""Which columns of a table each line of `columns:` stands for."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import count

from ctibp.data.read.codes import glob_pattern, is_glob
from ctibp.data.read.ledger import Ledger
from ctibp.data.read.needs import ByName
from ctibp.data.read.sheet import UNNAMED
from ctibp.data.read.table import Table
from ctibp.errors import InputError
from ctibp.settings.columns import ColumnSettings
from ctibp.text import fold, quoted


@dataclass(frozen=True)
class ColumnGroup:
    """Columns that are read alike. With `any_of`, the indexes are those of the one column's sources."""

    settings: ColumnSettings
    names: list[str]
    indexes: list[int]
    glob: str = ""


def matching(table: Table, glob: str) -> list[int]:
    """Sorted by name, so that the order in which a file holds them changes nothing."""
    fits, folded = glob_pattern(glob).fullmatch, table.folded
    found = [index for index, name in enumerate(folded) if fits(name) and not name.startswith(UNNAMED)]
    return sorted(sorted(found, key=table.names.__getitem__), key=folded.__getitem__)


def any_of_sources(table: Table, names: Sequence[str], locate: Callable[[str], int]) -> list[int]:
    """`locate` finds a column by its name."""
    return [index for name in names for index in (is_glob(name) and matching(table, name)) or [locate(name)]]


def known_at(table: Table, indexes: Sequence[int], declared: dict[str, ColumnSettings]) -> float:
    """When the last of these columns was measured, by its summary or its declaration; 0 if all are baseline."""
    stated = ByName({name: spec.measured_at or 0 for name, spec in declared.items() if not spec.any_of})
    times = [stated.get(table.names[index]) or 0 for index in indexes]
    return float(max([*times, *table.known_at(table.cells[list(indexes)])], default=0))


def resolve(
    table: Table, declared: dict[str, ColumnSettings], reserved: Collection[str], ledger: Ledger
) -> list[ColumnGroup]:
    """A glob skips the reserved columns, batches, those declared by name, and those of an earlier glob."""
    globs = {name for name, spec in declared.items() if is_glob(name) and not spec.any_of and not table.find(name)}
    named = [index for name in declared.keys() - globs for index in table.find(name)]
    if twice := [table.names[index] for index, times in Counter(named).items() if times > 1]:
        ledger.refuse(f"`columns` declares {quoted(twice)} twice, in different letter cases. Keep one.")
    batches = [name for spec in declared.values() for name in spec.adjust_for]
    taken = {*named, *(index for name in (*reserved, *batches) for index in table.find(name))}
    groups = []
    for name, spec in declared.items():
        with ledger.gathering():
            if spec.any_of:
                groups.append(_derived(table, name, declared, reserved))
            elif name in globs:
                groups.append(_globbed(table, name, spec, taken, ledger))
            elif spec.type == "ignore" and table.find(name):
                continue
            elif fold(name) in map(fold, reserved):
                ledger.refuse(f"`columns` declares '{name}', which is the patient, the arm or the endpoint. Remove it.")
            else:
                groups.append(ColumnGroup(spec, [name], [table.index(name, "columns")]))
    return [group for group in groups if group.settings.type != "ignore"]


def _derived(table: Table, name: str, declared: dict[str, ColumnSettings], reserved: Collection[str]) -> ColumnGroup:
    """It is known no sooner than its sources."""
    spec = declared[name]
    sources = any_of_sources(table, spec.any_of or (), lambda source: table.index(source, "any_of"))
    if seeing := [each for each in reserved if set(table.find(each)) & set(sources)]:
        raise InputError(
            f"`any_of` of '{name}' takes {quoted(seeing)}, the patient, the arm or an endpoint. Remove it."
        )
    measured_at = max(spec.measured_at or 0, known_at(table, sources, declared))
    return ColumnGroup(spec.model_copy(update={"measured_at": measured_at or None}), [name], sources)


def _globbed(table: Table, glob: str, spec: ColumnSettings, taken: set[int], ledger: Ledger) -> ColumnGroup:
    indexes = [index for index in matching(table, glob) if index not in taken]
    if not indexes:
        raise InputError(
            f"{table.label} has no column left for '{glob}' under `columns`. Correct or remove it; "
            f"the columns are {quoted(table.names)}."
        )
    taken.update(indexes)
    names = [table.names[index] for index in indexes]
    if spec.type != "ignore" and len(set(names)) < len(names):
        repeated = [name for name, times in Counter(names).items() if times > 1]
        text = f"{table.label} has several columns named {quoted(repeated)}; they are numbered in the file's order."
        ledger.remark("reading", glob, text)
    return ColumnGroup(spec, numbered_apart(names), indexes, glob)


def numbered_apart(names: list[str]) -> list[str]:
    """A gene with two probes becomes `TP53 (1)` and `TP53 (2)`."""
    if len(set(names)) == len(names):
        return names
    totals, counters = Counter(names), defaultdict[str, Iterator[int]](lambda: count(1))
    return [f"{name} ({next(counters[name])})" if totals[name] > 1 else name for name in names]
