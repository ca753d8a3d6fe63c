"""What is noted while files are read."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from ctibp.data.types import Remark
from ctibp.errors import InputError

MOST_PROBLEMS = 40


@dataclass
class Ledger:
    """Gathers what is wrong, so that users hear of it all at once, and what is only worth a remark."""

    problems: list[str] = field(default_factory=list)
    remarks: list[Remark] = field(default_factory=list)
    untold: int = 0
    negatives: dict[str, list[str]] = field(default_factory=dict)  # by `any_of` column, the values read as no
    genes: dict[str, list[str]] = field(default_factory=dict)  # by a variant list's prefix, the columns that it gave

    def refuse(self, *problems: str) -> None:
        self.problems += problems

    def remark(self, topic: str, column: str, text: str) -> None:
        self.remarks.append(Remark(topic, column, text))

    @contextmanager
    def gathering(self) -> Iterator[None]:
        """Notes a refusal and carries on after the block."""
        try:
            yield
        except InputError as error:
            self.refuse(*error.problems)

    @property
    def full(self) -> bool:
        return len(self.problems) >= MOST_PROBLEMS

    def stop_if_refused(self) -> None:
        problems = list(dict.fromkeys(self.problems))
        more = self.untold + len(problems[MOST_PROBLEMS:])
        if problems:
            raise InputError(*problems[:MOST_PROBLEMS], *([f"There are {more:,} more problems."] if more else []))
