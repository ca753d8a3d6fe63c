"""One measurement, repeated over time."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal, Self

import numpy as np

Scale = Literal["linear", "log"]
FEWEST_FOLLOWED = 10  # patients with two visits or more


@dataclass(frozen=True)
class Visits:
    """In order of patient and time, with one value for each. Time 0 is the baseline, and none is past `until`."""

    name: str
    until: float  # in the endpoint's unit, as the times are
    scale: Scale | None  # on which shapes are compared; None lets the data choose
    rows: np.ndarray  # (visits,) the patients' places in the cohort
    times: np.ndarray
    values: np.ndarray
    label: str = ""

    @property
    def title(self) -> str:
        return self.label or self.name

    @property
    def column_names(self) -> tuple[str, str]:
        """Of the column that a fit adds: with several shapes, and with one."""
        return f"{self.name} shape", f"{self.name} fitted change"

    @property
    def starts(self) -> np.ndarray:
        """(patients + 1,) the first visit of each patient who has any."""
        return np.append(np.unique(self.rows, return_index=True)[1], len(self.rows))

    def select(self, kept: np.ndarray) -> Self:
        return replace(self, rows=self.rows[kept], times=self.times[kept], values=self.values[kept])

    def of_each(self, rows: np.ndarray) -> Iterator[set[tuple[float, float]]]:
        """These patients' times and values."""
        for first, end in zip(np.searchsorted(self.rows, rows), np.searchsorted(self.rows, rows + 1), strict=True):
            yield set(zip(self.times[first:end].tolist(), self.values[first:end].tolist(), strict=True))

    def followed(self) -> Self:
        """Of the patients with two visits or more. One visit shows a level, and no shape."""
        return self.select(np.bincount(self.rows)[self.rows] > 1)
