"""Which columns a pipeline file uses, so that no other has a say in how a file is read."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from re import Pattern
from typing import Any, Generic, TypeVar

from ctibp.data.read.codes import glob_pattern, is_glob
from ctibp.data.read.sheet import UNNAMED
from ctibp.settings.files import Source
from ctibp.settings.pipeline import Settings
from ctibp.text import fold

Value = TypeVar("Value")
NUMERIC = ("real", "positive", "count")


@dataclass(frozen=True)
class ByName(Generic[Value]):
    """A value for names and globs. As in `columns`, a name outranks a glob, and a glob a later one."""

    values: dict[str, Value]

    @cached_property
    def exact(self) -> dict[str, Value]:
        return {fold(name): value for name, value in self.values.items()}

    @cached_property
    def _globs(self) -> list[tuple[Pattern[str], Value]]:
        return [(glob_pattern(name), value) for name, value in self.values.items() if is_glob(name)]

    def get(self, name: str) -> Value | None:
        if (key := fold(name)) in self.exact:
            return self.exact[key]
        for glob, value in self._globs:
            if glob.fullmatch(key):
                return value
        return None

    def __contains__(self, name: str) -> bool:
        return bool(self.get(name))


@dataclass(frozen=True)
class Needs:
    """Columns by their names after `rename` and `prefix`. Without settings, as in a draft, all are needed."""

    read: ByName[bool] = field(default_factory=lambda: ByName({"*": True}))
    numeric: ByName[bool] = field(default_factory=lambda: ByName({"*": True}))
    baseline: ByName[bool] = field(default_factory=lambda: ByName({}))  # and not vouched for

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
        return cls(ByName(read | ignored), ByName(numeric | _roles(settings)), ByName(baseline))

    def reads(self, source: Source, name: str) -> bool:
        """Whether a file's own column is needed."""
        if source.transpose or source.variants:
            return True
        return name in self.read or final_names(source, [name])[0] in self.read

    def numeric_among(self, names: Sequence[str]) -> list[int]:
        return [index for index, name in enumerate(names) if name in self.numeric and not name.startswith(UNNAMED)]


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
