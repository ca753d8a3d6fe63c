"""How the layers hand out independent tasks and tell of their progress."""

from collections.abc import Callable, Iterable, Iterator
from typing import Protocol, TypeVar

Task = TypeVar("Task")
Result = TypeVar("Result")

CHUNK_CELLS = 1 << 18
# The logging level of what is worth showing, but not under --quiet. A warning casts doubt on a result, so always shows.
NOTICE = 25

# Called with a stage's name, the steps done and the steps in all.
Progress = Callable[[str, int, int], None]


def chunks(count: int, cells_each: int, cells: int = CHUNK_CELLS) -> list[slice]:
    """Consecutive runs of `count` items, of about `cells` cells a run, so that temporary arrays stay small."""
    size = max(1, cells // max(cells_each, 1))
    return [slice(start, min(start + size, count)) for start in range(0, count, size)]


def no_progress(stage: str, done: int, total: int) -> None:
    """Tell nobody."""


class Executor(Protocol):
    """Runs tasks anywhere and yields their results in order.

    A task may be pickled or run twice, so it carries its own seed and leaves its arguments unchanged.
    """

    def map(self, function: Callable[[Task], Result], tasks: Iterable[Task]) -> Iterator[Result]: ...


class Serial:
    def map(self, function: Callable[[Task], Result], tasks: Iterable[Task]) -> Iterator[Result]:
        return map(function, tasks)


SERIAL = Serial()
