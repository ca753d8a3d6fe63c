"""The files of `trajectories:`, as the visits of a cohort's patients."""

from dataclasses import replace

import numpy as np

from ctibp.data.cohort import Cohort
from ctibp.data.read.dates import Roster
from ctibp.data.read.identify import identify
from ctibp.data.read.ids import numbered
from ctibp.data.read.join import match_patients, open_file, remark_on_guesses
from ctibp.data.read.ledger import Ledger
from ctibp.data.read.reading import PatientTable, Reading
from ctibp.data.read.repeated import Series, SeriesReader
from ctibp.data.read.table import Table
from ctibp.data.types import Audit, InputFile
from ctibp.data.visits import FEWEST_FOLLOWED, Visits
from ctibp.errors import InputError
from ctibp.settings.files import Trajectory
from ctibp.settings.pipeline import Settings
from ctibp.text import counted, fold, quoted


def with_visits(cohort: Cohort, audit: Audit, roster: Roster, settings: Settings) -> tuple[Cohort, Audit]:
    ledger, visits, inputs = Ledger(), [], list(audit.inputs)
    left_out = {exclusion.patient: exclusion.reason for exclusion in audit.exclusions}
    for trajectory in settings.trajectories:
        with ledger.gathering():
            table, rows, file = _rows(trajectory, cohort, left_out, settings, ledger)
            ids = np.array([*cohort.patients, ""], object)[rows].tolist()
            reader = SeriesReader(table, ids, roster, trajectory, settings.missing, ledger)
            series = reader.visits(rows, np.zeros_like(rows))
            visits.append(_from_baseline(series, trajectory, settings.time_unit))
            inputs.append(file)
            if not ledger.problems:
                _check(visits[-1], cohort, ledger)
    ledger.stop_if_refused()
    remarks = tuple(dict.fromkeys([*audit.remarks, *ledger.remarks]))
    return replace(cohort, visits=tuple(visits)), replace(audit, inputs=tuple(inputs), remarks=remarks)


def _rows(
    trajectory: Trajectory, cohort: Cohort, left_out: dict[str, str], settings: Settings, ledger: Ledger
) -> tuple[Table, np.ndarray, InputFile]:
    """Those that pass `where`, and each one's patient in the cohort, or -1."""
    reading = Reading.of(settings)
    sheet, file = open_file(trajectory, reading)
    found = identify(sheet, trajectory, reading, ledger)
    found = found.select(found.passing)
    table, (own, patients) = found.table, numbered(found.ids.tolist())
    remark_on_guesses(table.sheets[0], trajectory, ledger)
    places = match_patients(list(cohort.patients), left_out, PatientTable(table, patients), ledger)
    rows = np.full(len(patients), -1)
    rows[places[places >= 0]] = np.flatnonzero(places >= 0)
    return table, rows[own], file


def _from_baseline(series: Series, trajectory: Trajectory, time_unit: str) -> Visits:
    """The last value before treatment stands at time 0, and earlier ones are dropped."""
    before = series.times <= trajectory.baseline
    kept = ~before
    kept[before] = series.select(before).is_last
    times = np.where(before, 0, series.times * trajectory.in_unit(time_unit))
    until, label = trajectory.landmark(time_unit), trajectory.label
    return Visits(trajectory.name, until, trajectory.scale, series.owners, times, series.values, label).select(kept)


def _check(visits: Visits, cohort: Cohort, ledger: Ledger) -> None:
    about, followed = f"The trajectory '{visits.name}'", len(np.unique(visits.followed().rows))
    if visits.until >= (last := cohort.last_time):
        raise InputError(
            f"{about} has its `until` at {visits.until:g}, but follow-up ends at {last:g}. "
            "Give an earlier one, or the `unit` of its times if that is not the endpoint's."
        )
    if followed < FEWEST_FOLLOWED:
        raise InputError(
            f"{about} has {counted(followed, 'patient')} with two visits or more by `until`, and needs at least "
            f"{FEWEST_FOLLOWED}. Give a later `until`, or check its `time` and `where`."
        )
    if visits.scale == "log" and (visits.values.min() < 0 or visits.values.max() == 0):
        raise InputError(f"{about} has values below zero, or none above. Remove its `scale: log`.")
    if taken := [name for name in cohort.measurements.names if fold(name) in map(fold, visits.column_names)]:
        raise InputError(f"{about} adds a column that would be named like {quoted(taken)}. Give it another `name`.")
    if lacking := len(cohort.patients) - followed:
        text = f"{about} gives no shape to {counted(lacking, 'patient')} with fewer than two visits by `until`."
        ledger.remark("trajectory", visits.name, text)
