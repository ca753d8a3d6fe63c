"""From a pipeline file's settings to a cohort."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ctibp.data.audit.balance import balance, remarks_on
from ctibp.data.audit.leaks import find_leaks
from ctibp.data.cohort import Cohort
from ctibp.data.endpoints import TimeToEvent
from ctibp.data.omics.batches import without_batch_leaks
from ctibp.data.omics.prepare import prepare
from ctibp.data.read.arms import arm_names, read_arms, read_strata
from ctibp.data.read.codes import ABSENT
from ctibp.data.read.columns import ColumnReader
from ctibp.data.read.dates import Roster
from ctibp.data.read.declared import ColumnGroup, resolve
from ctibp.data.read.endpoints import read_endpoint
from ctibp.data.read.files import returning_memory
from ctibp.data.read.join import Joined, read_files
from ctibp.data.read.labels import titles_of
from ctibp.data.read.ledger import Ledger
from ctibp.data.read.side_files import side_inputs
from ctibp.data.read.subgroups import read_subgroups
from ctibp.data.read.visits import check_assumed_units, with_visits
from ctibp.data.types import Audit, Column, Exclusion, Measurements
from ctibp.settings.pipeline import Settings
from ctibp.text import fold, quoted, shorten


@returning_memory()
def load_cohort(settings: Settings) -> tuple[Cohort, Audit]:
    """The cohort and its audit, or an InputError with every problem found."""
    ledger, side_files = Ledger(), side_inputs(settings)
    data = read_files(settings, ledger)
    cohort, audit = with_visits(*cohort_in(data, settings, ledger), Roster(data.table, data.patients), settings)
    return cohort, replace(audit, inputs=audit.inputs + side_files)


def cohort_in(data: Joined, settings: Settings, ledger: Ledger) -> tuple[Cohort, Audit]:
    arms = read_arms(data.table, settings, ledger)
    # With a fault in the arm, who is in the trial is unknown: check every row that might be.
    rows = np.flatnonzero((arms >= 0) | (arms < 0).all())
    table = data.table.of_rows(rows)
    read = [read_endpoint(data, rows, endpoint, settings.missing, ledger) for endpoint in settings.endpoints]
    sound = not ledger.problems
    groups = resolve(table, settings.columns, settings.reserved, ledger)
    cells = ColumnReader(table, settings.missing, ledger).read(groups)
    measurements, omics = prepare(cells, groups, table, settings, ledger)
    cohort = Cohort(
        patients=tuple(data.patients[row] for row in rows.tolist()),
        arms=arms[rows],
        arm_names=arm_names(settings.arm),
        strata=read_strata(table, settings, ledger),
        measurements=measurements,
        endpoints=tuple(endpoint for endpoint, _ in read),
        titles=titles_of(settings),
        subgroups=read_subgroups(table, measurements, settings, ledger),
        omics=omics,
    )
    if sound:
        _check_questions(cohort, table.label, ledger)
        _check_timing(cohort, ledger)
        check_assumed_units(cohort, settings, ledger)
        _check_leaks(cohort, groups, table.label, ledger)
        _check_subgroups(cohort, settings, ledger)
        _check_strata(cohort, ledger)
    ledger.stop_if_refused()
    missing, imbalance = balance(measurements, cohort.treated)
    remarks = (*dict.fromkeys(ledger.remarks), *remarks_on(cohort, missing, imbalance))
    lacking = {endpoint.name: reasons for endpoint, reasons in read}
    inferred = {"decimal": [sheet.mark for sheet in data.table.sheets], "negatives": ledger.negatives}
    inferred |= {"genes": ledger.genes} if ledger.genes else {}
    return cohort, Audit(data.inputs, _exclusions(data, settings, arms), remarks, missing, imbalance, lacking, inferred)


def _check_questions(cohort: Cohort, label: str, ledger: Ledger) -> None:
    """One that cannot be analysed costs the others nothing."""
    if all(question.obstacle for question in cohort.questions):
        ledger.refuse(*(f"{label}, {question.name}: {question.obstacle}" for question in cohort.questions))


def _check_timing(cohort: Cohort, ledger: Ledger) -> None:
    timed = [endpoint for endpoint in cohort.endpoints if isinstance(endpoint, TimeToEvent)]
    last = max((np.nanmax(endpoint.time, initial=0) for endpoint in timed), default=0)
    for column in cohort.measurements.columns:
        if last and (column.measured_at or 0) >= last:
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
            "or give it `known_baseline: true` if it truly was known before randomization."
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
                    "`columns` with `known_baseline: true` if it truly was known before randomization."
                )


def _check_strata(cohort: Cohort, ledger: Ledger) -> None:
    if cohort.controlled and cohort.strata.any():
        shares = np.bincount(cohort.strata, cohort.treated) / np.bincount(cohort.strata)
        if np.isin(shares, (0, 1))[cohort.strata].mean() > 0.5:
            ledger.refuse(
                "`strata` put most patients in a stratum with one arm only, where nothing can be "
                "re-randomized. List only the factors that the randomization used."
            )


def _exclusions(data: Joined, settings: Settings, arms: np.ndarray) -> tuple[Exclusion, ...]:
    reasons, rows = dict(data.filtered), np.flatnonzero(arms < 0)
    names = data.table.texts(data.table.column(settings.arm.column, "arm")[rows]) if settings.arm else []
    for row, name in zip(rows, names, strict=True):
        reasons[data.patients[row]] = "no arm" if arms[row] == ABSENT else f"arm not compared: {name}"
    return tuple(Exclusion(*item) for item in sorted(reasons.items()))
