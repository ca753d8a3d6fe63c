"""From an endpoint's columns to each patient's outcome."""

import re
from dataclasses import dataclass

import numpy as np

from ctibp.data.endpoints import Binary, Continuous, Endpoint, TimeToEvent
from ctibp.data.read.codes import UNMATCHED, meaning
from ctibp.data.read.endpoint_rows import endpoint_table
from ctibp.data.read.join import Joined
from ctibp.data.read.ledger import Ledger
from ctibp.data.read.sentinels import among_values, refuse_sentinels
from ctibp.data.read.table import NO_CELL, Table
from ctibp.data.types import EXACT
from ctibp.errors import InputError
from ctibp.settings.questions import EndpointSettings
from ctibp.settings.units import days_in
from ctibp.text import counted, fold, quoted

_TIE = np.sqrt(np.finfo(float).eps)  # as in R's survival::aeqSurv
_NEIGHBOURS = 10  # distinct values, that say how common a value should be
_NO_EVENT = re.compile(r"(\d ?: ?)?(censored|alive|living|no[ _]event|event[ _-]free|disease[ _-]?free)")
_YES = re.compile(r"y(es)?|true")


def read_endpoint(
    data: Joined, rows: np.ndarray, endpoint: EndpointSettings, missing: list[str], ledger: Ledger
) -> tuple[Endpoint, np.ndarray]:
    """The endpoint in these rows, and the reason to give for each patient who lacks it. Faults go to `ledger`."""
    reader, name = _EndpointReader(_table(data, rows, endpoint, ledger), endpoint, missing, ledger), endpoint.name
    lacking = np.full(len(rows), f"no {name}", dtype=object)
    if endpoint.kind == "binary":
        return Binary(name, "", reader.coded("column", "success", "failure")), lacking
    better = endpoint.better or "higher"
    if endpoint.kind == "continuous":
        values = reader.exact("column", "is not an exact value. Give one, or make the endpoint binary.")
        return Continuous(name, endpoint.unit, values, better), lacking
    earlier = len(ledger.problems)
    time, status = reader.times(), reader.coded("status", "event", "censored")
    if len(ledger.problems) == earlier and not np.isnan(status).all():
        reader.refuse_reversed(status)
        reader.refuse_selective_gaps(time, status)
    lacking += np.where(np.isnan(time), " time", " status").astype(object)
    time[np.isnan(status)] = np.nan
    return TimeToEvent(name, endpoint.unit, _tied(time), (status == 1) & ~np.isnan(time), better), lacking


def _table(data: Joined, rows: np.ndarray, endpoint: EndpointSettings, ledger: Ledger) -> Table:
    if endpoint.where:
        with ledger.gathering():
            return endpoint_table(endpoint, data.endpoint_rows, [data.patients[row] for row in rows.tolist()])
        return Table(data.table.sheets, endpoint.columns, np.full((len(endpoint.columns), len(rows)), NO_CELL))
    indexes = sorted({index for name in endpoint.columns for index in data.table.find(name)})
    if len(indexes) < len(endpoint.columns):  # the message offers the other columns
        return data.table.of_rows(rows)
    names = [data.table.names[index] for index in indexes]
    return Table(data.table.sheets, names, data.table.cells[indexes][:, rows], data.table.faults)


def _tied(time: np.ndarray) -> np.ndarray:
    """Times that differ by rounding error alone, as 0.1 + 0.2 and 0.3 do, become the least of them."""
    distinct = np.unique(time[~np.isnan(time)])
    if len(distinct) < 2:
        return time
    starts = distinct[np.diff(distinct, prepend=-np.inf) > _TIE * distinct.mean()]
    return np.where(np.isnan(time), np.nan, starts[np.searchsorted(starts, time, side="right") - 1])


@dataclass(frozen=True)
class _EndpointReader:
    """Methods take the keys of the endpoint's settings."""

    table: Table
    endpoint: EndpointSettings
    missing: list[str]
    ledger: Ledger

    def times(self) -> np.ndarray:
        remedy = "Give the time of last follow-up, and mark the patient as censored in the status."
        time = self.exact("time", f"is not an exact time. {remedy}")
        if (time < 0).any():
            complaint = "is a negative time. Correct it, or list it under `missing:`."
            self.table.refuse(self._cells("time"), time < 0, complaint, self.ledger)
        return time

    def exact(self, key: str, complaint: str) -> np.ndarray:
        with self.ledger.gathering():
            cells = self._cells(key)
            values, bounds = self.table.checked_numbers(cells, [*self.missing, *self.endpoint.missing], self.ledger)
            self.table.refuse(cells, bounds != EXACT, complaint, self.ledger)
            self._restore_true_values(cells, values)
            refuse_sentinels(self.table, cells, values, self.endpoint.not_missing, self.ledger)
            durations = self.table.holds_durations(cells)
            return np.where(durations, values / self._days_in_unit(), values) if durations.any() else values
        return self._unknown()

    def _restore_true_values(self, cells: np.ndarray, values: np.ndarray) -> None:
        """`missing: [99]` is meant for other columns if 99 is an outcome like any other, and about as common."""
        written = self.table.numbers(cells, self.endpoint.missing)[0]
        coded = np.isnan(values) & ~np.isnan(written)
        others, counts = np.unique(values[~np.isnan(values)], return_counts=True)
        plausible = among_values(written, coded, margin=0.1)
        for code in np.unique(written[plausible]):
            usual = np.median(counts[np.argsort(np.abs(others - code))[:_NEIGHBOURS]])
            if (count := int((written == code).sum())) <= usual + 2 * np.sqrt(usual):
                values[written == code] = code
                text = f"{code:g} is a value of {self.endpoint.name} in {counted(count, 'patient')}, and was kept"
                self.ledger.remark("reading", "", f"{text}; the endpoint can have a `missing` of its own.")

    def _days_in_unit(self) -> float:
        if days := days_in(self.endpoint.unit or "days"):
            return days
        raise InputError(
            f"{self.table.label} stores {self.endpoint.name} as durations, which cannot be converted to "
            f"{quoted([self.endpoint.unit])}. Give it the `unit` days, weeks, months or years."
        )

    def refuse_reversed(self, status: np.ndarray) -> None:
        """The coding is the user's to declare, but not against what the file itself says."""
        cells, name = self._cells("status"), self.endpoint.status or ""
        events = set(map(fold, self.table.texts(cells[status == 1])))
        adam = fold(name) == "cnsr" or (fold(name).endswith("cnsr") and fold(self.endpoint.time or "").endswith("aval"))
        if adam and 0 in map(meaning, self.endpoint.censored or ()):
            self.ledger.refuse(
                f"{self.table.label}, column '{name}': in ADaM, 0 is the event and other codes are censored. Swap "
                f"`event` and `censored` of {self.endpoint.name}, or `rename` the column if it does not follow ADaM."
            )
        elif events and all(map((_YES if _NO_EVENT.fullmatch(fold(name)) else _NO_EVENT).fullmatch, events)):
            self.ledger.refuse(
                f"{self.table.label}, column '{name}': {quoted(sorted(events))} is no event. "
                f"Swap `event` and `censored` of {self.endpoint.name}."
            )

    def refuse_selective_gaps(self, time: np.ndarray, status: np.ndarray) -> None:
        """Leaving out just those who did well, or badly, would bias every estimate."""
        untimed = np.isnan(time)
        for code, group in ((0, "censored patients"), (1, "patients with an event")):
            own, others = untimed[status == code], untimed[status == 1 - code]
            if own.sum() >= 3 and others.size and own.mean() - others.mean() >= 0.25:
                self._refuse_times(f"{own.sum():,} of the {own.size:,} {group} have no time")
        if (censored := time[(status == 0) & ~untimed]).size >= max(3, 0.05 * len(time)) and not censored.any():
            self._refuse_times(f"all {censored.size:,} censored patients have the time 0")
        if not (status == 0).any():
            self._refuse_hidden_censoring(untimed, np.isnan(status))

    def _refuse_times(self, fault: str, otherwise: str = "") -> None:
        self.ledger.refuse(
            f"{self.table.label}, column '{self.endpoint.time}': {fault}. "
            f"Export one column with the time of the event, or else of the last follow-up{otherwise}."
        )

    def _refuse_hidden_censoring(self, untimed: np.ndarray, gaps: np.ndarray) -> None:
        """An endpoint in rows, such as the duration of response, may rightly have none for many patients."""
        if not self.endpoint.where and (blank := (gaps & untimed).sum()) >= max(3, 0.1 * len(gaps)):
            fault = f"nobody is censored, and {blank:,} patients have neither a time nor a status"
            self._refuse_times(fault, "; or leave them out with `where`")
        if (unstated := (gaps & ~untimed).sum()) >= max(3, 0.05 * len(gaps)):
            self.ledger.refuse(
                f"{self.table.label}, column '{self.endpoint.status}': nobody is censored, and {unstated:,} patients "
                'have a time but no status. If they are the censored ones, give `censored: [""]`; '
                "otherwise leave them out with `where`."
            )

    def coded(self, key: str, yes: str, no: str) -> np.ndarray:
        """1 or 0. A listed code that nobody has is no fault: an early cut may have nobody censored."""
        with self.ledger.gathering():
            cells, ones, zeros = self._cells(key), getattr(self.endpoint, yes), getattr(self.endpoint, no)
            matches = self.table.match(cells, [*ones, *zeros], [*self.missing, *self.endpoint.missing])
            complaint = (
                f"is neither {'an' if yes == 'event' else 'a'} `{yes}` ({quoted(ones)}) nor `{no}` ({quoted(zeros)}). "
                "Add it to one of them, or to `missing:`."
            )
            self.table.refuse(cells, matches == UNMATCHED, complaint, self.ledger)
            return np.where(matches >= 0, matches < len(ones), np.nan)
        return self._unknown()

    def _cells(self, key: str) -> np.ndarray:
        return self.table.column(getattr(self.endpoint, key), f"endpoint.{key}")

    def _unknown(self) -> np.ndarray:
        return np.full(self.table.cells.shape[1], np.nan)
