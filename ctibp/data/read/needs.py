"""Which columns a pipeline file uses, so that no other has a say in how a file is read."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from re import Pattern
from typing import Any

from ctibp.data.read.codes import glob_pattern, is_glob
from ctibp.settings.files import Source
from ctibp.settings.pipeline import Settings
from ctibp.text import fold

NUMERIC = ("real", "positive", "count")


@dataclass(frozen=True)
class NameFilter:
    """Yes or no for names and globs. As in `columns`, a name outranks a glob, and a glob a later one."""

    choices: dict[str, bool]

    @cached_property
    def _names(self) -> dict[str, bool]:
        return {fold(name): choice for name, choice in self.choices.items()}

    def names(self, name: str) -> bool:
        """Whether it is chosen by its own name, and not by a glob."""
        return self._names.get(fold(name), False)

    @cached_property
    def _globs(self) -> list[tuple[Pattern[str], bool]]:
        return [(glob_pattern(name), choice) for name, choice in self.choices.items() if is_glob(name)]

    def __contains__(self, name: str) -> bool:
        if (key := fold(name)) in self._names:
            return self._names[key]
        return next((choice for glob, choice in self._globs if glob.fullmatch(key)), False)


@dataclass(frozen=True)
class Needs:
    """Columns by their names after `rename` and `prefix`. Without settings, as in a draft, all are needed."""

    read: NameFilter = field(default_factory=lambda: NameFilter({"*": True}))
    numeric: NameFilter = field(default_factory=lambda: NameFilter({"*": True}))
    baseline: NameFilter = field(default_factory=lambda: NameFilter({}))  # and not vouched for

    @classmethod
    def of(cls, settings: Settings) -> "Needs":
        declared = settings.columns
        # Any text of the settings may name a column; reading one too many does no harm.
        content = settings.model_dump(exclude={"columns"}) | {"": [spec.model_dump() for spec in declared.values()]}
        mentioned = dict.fromkeys(_texts(content), True)
        read = mentioned | {name: True for name, spec in declared.items() if spec.type != "ignore"}
        numeric = {name: spec.type in NUMERIC for name, spec in declared.items()}
        baseline = {name: not (spec.measured_at or spec.known_baseline) for name, spec in declared.items()}
        baseline |= {part: baseline[name] for name, spec in declared.items() for part in spec.any_of or ()}
        baseline |= dict.fromkeys(settings.reserved, False)
        ignored = {name: False for name, spec in declared.items() if name not in read and not is_glob(name)}
        return cls(NameFilter(read | ignored), NameFilter(numeric | _roles(settings)), NameFilter(baseline))

    def reads(self, source: Source, name: str) -> bool:
        """Whether a file's own column is needed."""
        return bool(source.transpose) or name in self.read or final_names(source, [name])[0] in self.read


def _roles(settings: Settings) -> dict[str, bool]:
    """Whether the columns of the arm and the endpoints hold quantities."""
    quantities = (each.column if each.kind == "continuous" else each.time for each in settings.endpoints)
    return dict.fromkeys(settings.reserved[1:], False) | dict.fromkeys(filter(None, quantities), True)


def _texts(content: Any) -> Iterator[str]:
    if isinstance(content, str):
        yield content
    elif isinstance(content, dict | list | tuple):
        for item in content.items() if isinstance(content, dict) else content:
            yield from _texts(item)


def final_names(source: Source, names: Sequence[str]) -> list[str]:
    renamed = {fold(old): new for old, new in source.rename.items()}
    return [source.prefix + (renamed.get(fold(name), name) if renamed else name) for name in names]
