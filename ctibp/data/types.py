"""A trial as the later layers see it: plain arrays, with patients sorted by id."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

ColumnType = Literal["real", "positive", "count", "ordinal", "categorical"]

BELOW, EXACT, ABOVE = -1, 0, 1


@dataclass(frozen=True, slots=True)
class Column:
    name: str
    type: ColumnType
    levels: tuple[str, ...] = ()  # of an ordinal column, in order, or of a categorical one
    measured_at: float | None = None  # on treatment, in the endpoint's unit; None at baseline
    block: str = ""  # the glob that declared it; empty if it was declared by name


@dataclass(frozen=True)
class Measurements:
    columns: tuple[Column, ...]
    values: np.ndarray  # (patients, columns) float64; NaN if missing; a level is its index in `levels`
    bounds: np.ndarray  # (patients, columns) int8; BELOW for "<5" and ABOVE for ">200", the limit in `values`

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    @property
    def at_baseline(self) -> np.ndarray:
        return np.array([column.measured_at is None for column in self.columns], dtype=bool)

    def select(self, indexes: Sequence[int] | np.ndarray) -> "Measurements":
        indexes = np.asarray(indexes, dtype=np.intp)
        if np.array_equal(indexes, np.arange(len(self.columns))):
            return self
        columns = tuple(self.columns[index] for index in indexes)
        return Measurements(columns, self.values[:, indexes], self.bounds[:, indexes])

    def baseline(self) -> "Measurements":
        return self.select(np.flatnonzero(self.at_baseline))

    def on_treatment(self) -> "Measurements":
        return self.select(np.flatnonzero(~self.at_baseline))

    def of_patients(self, rows: np.ndarray) -> "Measurements":
        return Measurements(self.columns, self.values[rows], self.bounds[rows])


@dataclass(frozen=True)
class Endpoint:
    name: str  # "PFS"
    unit: str  # "months"; may be empty
    time: np.ndarray  # (patients,) float64
    event: np.ndarray  # (patients,) bool; False if censored


@dataclass(frozen=True)
class Trial:
    patients: tuple[str, ...]
    treated: np.ndarray  # (patients,) bool
    arm_names: tuple[str, str]  # control, then treated; pooled arms are joined by " + "
    endpoint: Endpoint
    strata: np.ndarray  # (patients,) int64 codes from 0; all 0 without strata
    measurements: Measurements  # every declared column, constant and empty ones too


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
    exclusions: tuple[Exclusion, ...]  # with the trial's patients, everyone in the first file
    remarks: tuple[Remark, ...]
    missing: np.ndarray  # (2, columns) share of cells missing among control and treated patients
    imbalance: np.ndarray  # (columns,) standardised difference, treated minus control; NaN if undefined


@dataclass(frozen=True)
class NewPatients:
    patients: tuple[str, ...]  # sorted
    arms: tuple[str, ...]  # as the file has them; empty where it has none
    measurements: Measurements
    absent: tuple[str, ...]  # columns that the file lacks, which are all missing
    unseen: dict[str, tuple[str, ...]]  # by column, levels that the trial did not have, which became missing
    exclusions: tuple[Exclusion, ...] = ()  # patients whom a pipeline file's `where` left out
