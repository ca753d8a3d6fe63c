"""The data as the later layers see them: plain arrays, with patients sorted by id."""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from typing import Any, Literal

import numpy as np

from ctibp.data.endpoints import Endpoint

ColumnType = Literal["real", "positive", "count", "ordinal", "categorical"]

BELOW, EXACT, ABOVE = -1, 0, 1


@dataclass(frozen=True, slots=True)
class Column:
    name: str
    type: ColumnType
    levels: tuple[str, ...] = ()  # of an ordinal column, in order, or of a categorical one
    measured_at: float | None = None  # on treatment, in the endpoint's unit; None at baseline
    block: str = ""  # the glob that declared it; empty if it was declared by name
    # For display alone.
    label: str = field(default="", compare=False)
    unit: str = field(default="", compare=False)
    level_labels: tuple[str, ...] = field(default=(), compare=False)  # one for each level, or none
    # Made from other columns, as a gene set's score is: a marker, but no part of any feature.
    derived: bool = field(default=False, kw_only=True)

    @property
    def title(self) -> str:
        return self.label or self.name

    @property
    def level_titles(self) -> tuple[str, ...]:
        return self.level_labels or self.levels


def columns_to_json(columns: Sequence[Column]) -> dict[str, list[Any]]:
    """A list for each field, which keeps 48,000 columns small."""
    return {each.name: [getattr(column, each.name) for column in columns] for each in fields(Column)}


def columns_from_json(stored: dict[str, list[Any]]) -> tuple[Column, ...]:
    """A field that was not stored takes its default."""
    typed: dict[str, list[Any]] = {k: [tuple(v) if type(v) is list else v for v in each] for k, each in stored.items()}
    return tuple(Column(**dict(zip(typed, row, strict=True))) for row in zip(*typed.values(), strict=True))


@dataclass(frozen=True)
class Measurements:
    columns: tuple[Column, ...]
    values: np.ndarray  # (patients, columns) float64; NaN if missing; a level is its index in `levels`
    bounds: np.ndarray  # (patients, columns) int8; BELOW for "<5" and ABOVE for ">200", the limit in `values`

    @classmethod
    def of_column(cls, column: Column, values: np.ndarray, bounds: np.ndarray | int = EXACT) -> "Measurements":
        return cls((column,), values[:, None], np.broadcast_to(bounds, values.shape).astype(np.int8)[:, None])

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    @property
    def at_baseline(self) -> np.ndarray:
        return np.array([column.measured_at is None for column in self.columns], dtype=bool)

    @property
    def derived(self) -> np.ndarray:
        return np.array([column.derived for column in self.columns], dtype=bool)

    def select(self, indexes: Sequence[int] | np.ndarray) -> "Measurements":
        indexes = np.asarray(indexes, dtype=np.intp)
        if np.array_equal(indexes, np.arange(len(self.columns))):
            return self
        columns = tuple(self.columns[index] for index in indexes)
        return Measurements(columns, self.values[:, indexes], self.bounds[:, indexes])

    def beside(self, *others: "Measurements") -> "Measurements":
        parts = (self, *others)
        values, bounds = np.hstack([part.values for part in parts]), np.hstack([part.bounds for part in parts])
        return Measurements(tuple(column for part in parts for column in part.columns), values, bounds)

    def baseline(self) -> "Measurements":
        return self.select(np.flatnonzero(self.at_baseline))

    def on_treatment(self) -> "Measurements":
        return self.select(np.flatnonzero(~self.at_baseline))

    def of_patients(self, rows: np.ndarray) -> "Measurements":
        if rows.dtype == bool and rows.all():
            return self
        return Measurements(self.columns, self.values[rows], self.bounds[rows])


@dataclass(frozen=True)
class Trial:
    """What one question sees of a cohort: two arms, or a treated one alone, and one endpoint that all have."""

    patients: tuple[str, ...]
    treated: np.ndarray  # (patients,) bool
    arm_names: tuple[str, str]  # control, then treated; pooled arms are joined by " + "
    endpoint: Endpoint
    strata: np.ndarray  # (patients,) int64 codes from 0; all 0 without strata
    measurements: Measurements  # every declared column, constant and empty ones too

    @property
    def controlled(self) -> bool:
        return not self.treated.all()


@dataclass(frozen=True)
class Exclusion:
    patient: str
    reason: str


@dataclass(frozen=True)
class InputFile:
    path: str  # as written in the pipeline file
    sha256: str


@dataclass(frozen=True)
class Remark:
    """Something that the audit saw and that did not stop the run."""

    topic: str  # "unmatched join", "constant column", "rare level", "missingness by arm", "imbalance", ...
    column: str  # empty if it is about no one column
    text: str  # a whole sentence, without patient ids


@dataclass(frozen=True)
class Audit:
    inputs: tuple[InputFile, ...]
    exclusions: tuple[Exclusion, ...]  # with the cohort's patients, everyone in the first file
    remarks: tuple[Remark, ...]
    missing: np.ndarray  # (2, columns) share of cells missing among control and treated patients
    imbalance: np.ndarray  # (columns,) standardised difference, treated minus control; NaN if undefined
    lacking: dict[str, np.ndarray] = field(default_factory=dict)  # by endpoint, why each patient would be left out
    inferred: dict[str, Any] = field(default_factory=dict)  # JSON-ready: what the files settled, for new patients


@dataclass(frozen=True)
class NewPatients:
    patients: tuple[str, ...]  # sorted
    arms: tuple[str, ...]  # as the file has them; empty where it has none
    measurements: Measurements
    absent: tuple[str, ...]  # columns that the file lacks, which are all missing
    unseen: dict[str, tuple[str, ...]]  # by column, levels that the trial did not have, which became missing
    exclusions: tuple[Exclusion, ...] = ()  # patients whom a pipeline file's `where` left out
    subgroups: dict[str, np.ndarray] = field(default_factory=dict)  # as a cohort's
