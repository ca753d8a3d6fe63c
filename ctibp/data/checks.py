"""What is refused in a cohort whose cells could all be read."""

from collections.abc import Sequence

import numpy as np

from ctibp.data.audit.leaks import find_leaks
from ctibp.data.cohort import Cohort
from ctibp.data.endpoints import TimeToEvent
from ctibp.data.omics.batches import without_batch_leaks
from ctibp.data.read.declared import ColumnGroup
from ctibp.data.read.ledger import Ledger
from ctibp.data.types import Column, Measurements
from ctibp.settings.pipeline import Settings
from ctibp.settings.units import days_in
from ctibp.text import fold, quoted, shorten

EARLIEST_UNSTATED = 0.1  # a landmark, as a share of the median follow-up, before which its unit must be known


def refuse_faults(
    cohort: Cohort, groups: Sequence[ColumnGroup], label: str, settings: Settings, ledger: Ledger
) -> None:
    _check_questions(cohort, label, ledger)
    _check_timing(cohort, ledger)
    _check_assumed_units(cohort, settings, ledger)
    _check_leaks(cohort, groups, label, ledger)
    _check_subgroups(cohort, settings, ledger)
    _check_strata(cohort, ledger)


def _check_questions(cohort: Cohort, label: str, ledger: Ledger) -> None:
    """One that cannot be analysed costs the others nothing."""
    if all(question.obstacle for question in cohort.questions):
        ledger.refuse(*(f"{label}, {question.name}: {question.obstacle}" for question in cohort.questions))


def _check_timing(cohort: Cohort, ledger: Ledger) -> None:
    timed = [endpoint for endpoint in cohort.endpoints if isinstance(endpoint, TimeToEvent)]
    last = cohort.last_time
    for column in cohort.measurements.columns:
        if (column.measured_at or 0) >= last:
            ledger.refuse(
                f"`measured_at` of '{column.block or column.name}' is {column.measured_at:g}, but follow-up ends at "
                f"{last:g}. Give it in the endpoint's unit; for a summary, give an earlier `until`, or its `unit`."
            )
    units = {fold(endpoint.unit): endpoint.unit for endpoint in timed if endpoint.unit}
    if len(units) > 1 and not cohort.measurements.at_baseline.all():
        ledger.refuse(
            f"`measured_at` is in the endpoints' unit of time, but they have {quoted(units.values())}. "
            "Export their times in one unit."
        )
    if not ledger.problems and not cohort.measurements.at_baseline.any():
        ledger.refuse("`columns` has no baseline column. Declare at least one without `measured_at`.")


def _check_assumed_units(cohort: Cohort, settings: Settings, ledger: Ledger) -> None:
    """Months taken for days would put the landmark at the very start, and bring immortal-time bias back."""
    times = [time[~np.isnan(time)] for time in cohort.times]
    usual = min((float(np.median(each)) for each in times if each.size), default=0)
    for series in settings.on_treatment_series:
        own = days_in(series.time_unit)
        is_safe = own and (own <= 1 or days_in(settings.time_unit))  # no endpoint is in less than days
        if series.time and not is_safe and series.until < EARLIEST_UNSTATED * usual:
            ledger.refuse(
                f"`until: {series.until:g}` in the column '{series.time}' is very early beside a median follow-up of "
                f"{usual:g}, so their units may differ. Give a `unit` beside that `until`, and one to the endpoint."
            )


def _check_leaks(cohort: Cohort, groups: Sequence[ColumnGroup], label: str, ledger: Ledger) -> None:
    vouched = {name for group in groups if group.settings.known_baseline for name in group.names}
    leaks = find_leaks(cohort.measurements, cohort.arms, cohort.endpoints, cohort.strata)
    for index, fault in without_batch_leaks(cohort, leaks, vouched, ledger).items():
        column = cohort.measurements.columns[index]
        if column.name in vouched:
            ledger.remark("possible leak", column.name, f"{column.name} {fault}, but is declared `known_baseline`.")
            continue
        ledger.refuse(
            f"{label}, column '{shorten(column.name)}' is declared as baseline but {fault}. Remove it "
            f"(`{shorten(column.name)}: ignore`); give it `measured_at` if it was measured on treatment; "
            f"or give it `known_baseline: true` if it truly was known before {cohort.start}."
        )


def _check_subgroups(cohort: Cohort, settings: Settings, ledger: Ledger) -> None:
    """Declared columns were judged, and perhaps vouched for. A subgroup may rest on others."""
    declared = set(map(fold, cohort.measurements.names)) if cohort.subgroups else set()
    for name, inside in cohort.subgroups.items():
        if conditions := {key: test for key, test in settings.subgroups[name].items() if fold(key) not in declared}:
            codes = tuple(code for test in conditions.values() for code in test.codes)
            column = Measurements.of_column(Column(", ".join(conditions), "ordinal", codes), inside)
            for fault in find_leaks(column, cohort.arms, cohort.endpoints, cohort.strata).values():
                ledger.refuse(
                    f"The subgroup '{shorten(name)}' {fault}. Remove it, or declare {quoted(conditions)} under "
                    f"`columns` with `known_baseline: true` if it truly was known before {cohort.start}."
                )


def _check_strata(cohort: Cohort, ledger: Ledger) -> None:
    if cohort.controlled and cohort.strata.any():
        shares = np.bincount(cohort.strata, cohort.treated) / np.bincount(cohort.strata)
        if np.isin(shares, (0, 1))[cohort.strata].mean() > 0.5:
            ledger.refuse(
                "`strata` put most patients in a stratum with one arm only, where nothing can be "
                "re-randomized. List only the factors that the randomization used."
            )
