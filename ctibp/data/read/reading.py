"""What reading one file takes from the rest of the pipeline file, and what it gives."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from ctibp.data.read.dates import Roster
from ctibp.data.read.endpoint_rows import EndpointRows
from ctibp.data.read.needs import Needs
from ctibp.data.read.table import Table
from ctibp.settings.files import Files, Source
from ctibp.settings.pipeline import Settings
from ctibp.settings.questions import EndpointSettings
from ctibp.text import fold


@dataclass(frozen=True)
class Reading:
    files: Files  # which locate a source's side files
    patient: str  # the column of ids
    missing: Sequence[str] = ()
    needs: Needs = field(default_factory=Needs)
    endpoints: Sequence[EndpointSettings] = ()
    time_unit: str = ""  # of the endpoints
    roster: Roster | None = None  # the first file; None while that is read
    repeats: bool = False  # whether a patient may have several rows, though no endpoint selects among them
    new_patients: bool = False  # who need not have every column and code
    expected_mark: str = ""  # for new patients, the decimal mark of the trial's file

    @classmethod
    def of(cls, settings: Settings) -> "Reading":
        needs = Needs.of(settings)
        return cls(settings, settings.patient, settings.missing, needs, settings.endpoints, settings.time_unit)

    def are_patients(self, ids: Sequence[str]) -> np.ndarray:
        """No fault in the rows of another id, such as a control sample's, matters."""
        if self.roster is None:
            return np.ones(len(ids), bool)
        known = {text for text in set(ids) if fold(text) in self.roster.rows}
        return np.array([text in known for text in ids], bool)

    def key_names(self, source: Source) -> list[str]:
        """What the file may call the column that identifies its rows."""
        if source.transpose:
            return [source.transpose]
        patient = source.patient or self.patient
        return [*(old for old, new in source.rename.items() if fold(new) == fold(patient)), patient]


@dataclass(frozen=True)
class PatientTable:
    table: Table  # without the column of ids
    patients: list[str]
    filtered: dict[str, str] = field(default_factory=dict)  # patients of whom `where` left no row, and why
    endpoint_rows: tuple[EndpointRows, ...] = ()  # of the endpoints that have a `where`
    absent: np.ndarray | None = None  # (columns,) the cells of a patient without a row, if they are not missing
