"""How the patients and columns of two data cuts differ."""

from collections.abc import Iterator, Sequence
from itertools import compress

import numpy as np
import pandas as pd

from ctibp.commands.changes.types import Change, DataCut, paired
from ctibp.data.cohort import Cohort
from ctibp.data.endpoints import Binary, Endpoint, TimeToEvent
from ctibp.data.read.numerals import as_number, as_text
from ctibp.data.types import Column, Measurements
from ctibp.text import listing


def patient_changes(old: DataCut, new: DataCut) -> Iterator[Change]:
    for changes in (_enrolment, _arms, _outcomes, _measurements, _visits):
        yield from changes(old, new)


def column_changes(old: DataCut, new: DataCut) -> Iterator[Change]:
    return _added_and_removed("column", old.cohort.measurements.names, new.cohort.measurements.names)


def _added_and_removed(subject: str, old: Sequence[str], new: Sequence[str]) -> Iterator[Change]:
    yield from (Change(subject, "added", name) for name in sorted(set(new) - set(old)))
    yield from (Change(subject, "removed", name) for name in sorted(set(old) - set(new)))


def _enrolment(old: DataCut, new: DataCut) -> Iterator[Change]:
    """Format 1 kept only those who had the endpoint, so against it the others count on neither side."""
    everyone = all(cut.run.summary["format_version"] > 1 for cut in (old, new))

    def counted(cohort: Cohort) -> list[str]:
        has_endpoint = np.any([each.known for each in cohort.endpoints], axis=0)
        return list(compress(cohort.patients, everyone | has_endpoint))

    return _added_and_removed("patient", counted(old.cohort), counted(new.cohort))


def _arms(old: DataCut, new: DataCut) -> Iterator[Change]:
    """A treated arm that was only renamed, or pooled with another, is no change."""
    names = [cut.patients["arm"].to_numpy() for cut in (old, new)]
    moved = old.treated != new.treated
    if set(old.cohort.arm_names) == set(new.cohort.arm_names):
        moved |= names[0] != names[1]
    yield from (
        Change("patient", "changed arm", old.patients.index[row], names[0][row], names[1][row])
        for row in np.flatnonzero(moved)
    )


def _outcomes(old: DataCut, new: DataCut) -> Iterator[Change]:
    for was, now in paired(old.cohort.endpoints, new.cohort.endpoints, lambda each: each.kind):
        name = now.name if len(new.cohort.endpoints) > 1 else ""
        was, now = was.of_patients(old.rows), now.of_patients(new.rows)
        before, after = _outcome_texts(was), _outcome_texts(now)
        for row in np.flatnonzero(before != after).tolist():
            yield Change(
                "patient", _what_changed(was, now, row), old.patients.index[row], before[row], after[row], name
            )


def _outcome_texts(endpoint: Endpoint) -> np.ndarray:
    if isinstance(endpoint, TimeToEvent):
        pairs = zip(endpoint.time.tolist(), endpoint.event, strict=True)
        texts = [f"{'event' if event else 'censored'} at {as_text(time)}" for time, event in pairs]
    elif isinstance(endpoint, Binary):
        texts = ["success" if success else "failure" for success in endpoint.events]
    else:
        texts = list(map(as_text, endpoint.values.tolist()))
    return np.where(endpoint.known, np.array(texts, dtype=object), "")


def _what_changed(was: Endpoint, now: Endpoint, row: int) -> str:
    """Follow-up can only grow, and an event is final. Anything else is a correction, worth a query."""
    if not was.known[row]:
        return "outcome filled in"
    if not (isinstance(was, TimeToEvent) and isinstance(now, TimeToEvent)):
        return "outcome revised"
    if was.event[row] or not now.time[row] >= was.time[row]:
        return "outcome revised"
    return "new event" if now.event[row] else "longer follow-up"


def _measurements(old: DataCut, new: DataCut) -> Iterator[Change]:
    names = pd.Index(old.cohort.measurements.names).intersection(new.cohort.measurements.names, sort=False)
    names = names.difference([name for each in new.cohort.visits for name in each.column_names], sort=False)
    before, after = (
        cut.cohort.measurements.select(pd.Index(cut.cohort.measurements.names).get_indexer(names)).of_patients(cut.rows)
        for cut in (old, new)
    )
    for was, now in zip(before.columns, after.columns, strict=True):
        if (was.type, was.measured_at) != (now.type, now.measured_at):
            yield Change("column", "redeclared", was.name, _declaration(was), _declaration(now))
    was_missing, is_missing = np.isnan(before.values), np.isnan(after.values)
    differs = (_recoded(before, after) != after.values) | (before.bounds != after.bounds)
    for change, cells in (("values filled in", was_missing & ~is_missing), ("values revised", ~was_missing & differs)):
        for row in np.flatnonzero(cells.any(axis=1)):
            yield Change("patient", change, old.patients.index[row], new=listing(names[cells[row]]))


def _visits(old: DataCut, new: DataCut) -> Iterator[Change]:
    """A trajectory's own column is a result, so its visits are compared instead."""
    earlier = {visits.name: visits for visits in old.cohort.visits}
    for visits in (each for each in new.cohort.visits if each.name in earlier):
        before, after = earlier[visits.name].of_each(old.rows), visits.of_each(new.rows)
        for patient, was, now in zip(old.patients.index, before, after, strict=True):
            if was != now:
                yield Change("patient", "new visits" if was < now else "visits revised", patient, new=visits.name)


def _declaration(column: Column) -> str:
    return column.type if column.measured_at is None else f"{column.type} at {column.measured_at:g}"


def _recoded(old: Measurements, new: Measurements) -> np.ndarray:
    """The old values in the new run's codes, which shift when a level appears; -1 for one that is gone."""
    values = old.values.copy()
    for index, (was, now) in enumerate(zip(old.columns, new.columns, strict=True)):
        if was.levels != now.levels:
            known = ~np.isnan(values[:, index])
            cells = values[known, index]
            texts = [was.levels[int(cell)] if was.levels else as_text(cell) for cell in cells]
            as_numbers = np.array([as_number(text) for text in texts], dtype=float)
            values[known, index] = pd.Index(now.levels).get_indexer(texts) if now.levels else as_numbers
    return values
