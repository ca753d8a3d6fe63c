"""From an endpoint's columns to each patient's outcome."""

from dataclasses import dataclass

import numpy as np

from ctibp.data.endpoints import Binary, Continuous, Endpoint, TimeToEvent
from ctibp.data.read.codes import UNMATCHED
from ctibp.data.read.table import Findings, Table
from ctibp.data.types import EXACT
from ctibp.settings.questions import EndpointSettings
from ctibp.text import quoted


def read_endpoint(
    table: Table, endpoint: EndpointSettings, missing: list[str], findings: Findings
) -> tuple[Endpoint, np.ndarray]:
    """The endpoint, and the reason to give for each patient who lacks it. Faults go to `findings`."""
    reader, name = _Reader(table, endpoint, missing, findings), endpoint.name
    lacking = np.full(table.cells.shape[1], f"no {name}", dtype=object)
    if endpoint.kind == "binary":
        return Binary(name, "", reader.coded("column", "success", "failure")), lacking
    if endpoint.better:
        values = reader.exact("column", "is not an exact value. Give one, or make the endpoint binary.")
        return Continuous(name, endpoint.unit, values, endpoint.better), lacking
    time, status = reader.times(), reader.coded("status", "event", "censored")
    lacking += np.where(np.isnan(time), " time", " status").astype(object)
    time[np.isnan(status)] = np.nan
    return TimeToEvent(name, endpoint.unit, time, (status == 1) & ~np.isnan(time)), lacking


@dataclass(frozen=True)
class _Reader:
    """Methods take the keys of the endpoint's settings."""

    table: Table
    endpoint: EndpointSettings
    missing: list[str]
    findings: Findings

    def times(self) -> np.ndarray:
        remedy = "Give the time of last follow-up, and mark the patient as censored in the status."
        time = self.exact("time", f"is not an exact time. {remedy}")
        if (time < 0).any():
            complaint = "is a negative time. Correct it, or list it under `missing:`."
            self.table.refuse(self._cells("time"), time < 0, complaint, self.findings)
        return time

    def exact(self, key: str, complaint: str) -> np.ndarray:
        with self.findings.gathering():
            cells = self._cells(key)
            values, bounds = self.table.checked_numbers(cells, self.missing, self.findings)
            self.table.refuse(cells, bounds != EXACT, complaint, self.findings)
            return values
        return self._unknown()

    def coded(self, key: str, yes: str, no: str) -> np.ndarray:
        """1 or 0. A listed code that nobody has is no fault: an early cut may have nobody censored."""
        with self.findings.gathering():
            cells, ones, zeros = self._cells(key), getattr(self.endpoint, yes), getattr(self.endpoint, no)
            matches = self.table.match(cells, [*ones, *zeros], self.missing)
            complaint = (
                f"is neither {'an' if yes == 'event' else 'a'} `{yes}` ({quoted(ones)}) nor `{no}` ({quoted(zeros)}). "
                "Add it to one of them, or to `missing:`."
            )
            self.table.refuse(cells, matches == UNMATCHED, complaint, self.findings)
            return np.where(matches >= 0, matches < len(ones), np.nan)
        return self._unknown()

    def _cells(self, key: str) -> np.ndarray:
        return self.table.column(getattr(self.endpoint, key), f"endpoint.{key}")

    def _unknown(self) -> np.ndarray:
        return np.full(self.table.cells.shape[1], np.nan)
