"""From a pipeline file's settings to a typed trial, and from new patients' files to their measurements."""

from collections.abc import Sequence

import numpy as np

from ctibp.data.audit.balance import balance, remarks_on
from ctibp.data.audit.leaks import find_leaks
from ctibp.data.limits import LEAST_EVENTS, LEAST_PER_ARM
from ctibp.data.read.codes import ABSENT, UNMATCHED, is_missing, meaning, unused_codes
from ctibp.data.read.columns import Reader
from ctibp.data.read.declared import Group, resolve
from ctibp.data.read.join import Joined, read_files
from ctibp.data.read.new_patients import load_new_patients
from ctibp.data.read.table import NO_CELL, Findings, Table
from ctibp.data.types import EXACT, Audit, Endpoint, Exclusion, Trial
from ctibp.settings.pipeline import Settings
from ctibp.text import counted, quoted, shorten, suggestion

__all__ = ["load_new_patients", "load_trial"]


def load_trial(settings: Settings) -> tuple[Trial, Audit]:
    """The trial and its audit, or an InputError with every problem found."""
    findings = Findings()
    data = read_files(settings, settings.patient, findings)
    arm, endpoint = settings.arm, settings.endpoint
    arms = _read_arms(data.table, settings, findings)
    time, status = _read_endpoint(data.table, settings, arms >= 0, findings)
    rows = np.flatnonzero((arms >= 0) & ~np.isnan(time) & (status >= 0))
    sound = not findings.problems
    # With a fault in the arm or the endpoint, who is in the trial is unknown: check every row that might be.
    table = data.table.of_rows(rows if sound else np.flatnonzero((arms >= 0) | (arms < 0).all()))
    treated, event = arms[rows] >= len(arm.control), status[rows] < len(endpoint.event)
    if sound:
        _check_counts(table.label, settings, treated, event, findings)
    reserved = (settings.patient, arm.column, endpoint.time, endpoint.status)
    groups = resolve(table, settings.columns, reserved, findings)
    measurements = Reader(table, settings.missing, findings).read(groups)
    strata = _read_strata(table, settings, findings)
    if not sound:
        findings.stop_if_refused()
    trial = Trial(
        patients=tuple(data.patients[row] for row in rows.tolist()),
        treated=treated,
        arm_names=(" + ".join(arm.control), " + ".join(arm.treated)),
        endpoint=Endpoint(endpoint.name, endpoint.unit, time[rows], event),
        strata=strata,
        measurements=measurements,
    )
    _check_timing(trial, groups, findings)
    _check_leaks(trial, groups, table.label, findings)
    findings.stop_if_refused()
    missing, imbalance = balance(measurements, treated)
    remarks = (*dict.fromkeys(findings.remarks), *remarks_on(trial, missing, imbalance))
    exclusions = _exclusions(data, settings, arms, time, status)
    return trial, Audit(data.inputs, exclusions, remarks, missing, imbalance)


def _match_declared(
    table: Table, name: str, setting: str, declared: Sequence[str], settings: Settings, findings: Findings
) -> np.ndarray:
    cells = table.column(name, setting)
    matches = table.match(cells, declared, settings.missing)
    for code in unused_codes(declared, matches):
        findings.refuse(
            f"{table.label}, column '{name}': no patient has '{shorten(code)}', "
            f"which `{setting.partition('.')[0]}` lists. "
            f"Correct it or take it off the list. {suggestion(code, sorted(table.labels(cells)[1][1:]))}"
        )
    return matches


def _read_arms(table: Table, settings: Settings, findings: Findings) -> np.ndarray:
    """Each patient's index among the control and then the treated codes, or UNMATCHED or ABSENT."""
    arm = settings.arm
    with findings.gathering():
        return _match_declared(table, arm.column, "arm.column", [*arm.control, *arm.treated], settings, findings)
    return np.full(table.cells.shape[1], ABSENT)


def _read_endpoint(
    table: Table, settings: Settings, in_arms: np.ndarray, findings: Findings
) -> tuple[np.ndarray, np.ndarray]:
    """Times, and each patient's index among the event and then the censoring codes."""
    endpoint = settings.endpoint
    time, status = np.full(len(in_arms), np.nan), np.full(len(in_arms), ABSENT)
    in_arms = in_arms | (not in_arms.any())
    with findings.gathering():
        cells = np.where(in_arms, table.column(endpoint.time, "endpoint.time"), NO_CELL)
        time, bounds = table.checked_numbers(cells, settings.missing, findings)
        table.refuse(cells, time < 0, "is a negative time. Correct it, or list it under `missing:`.", findings)
        remedy = "Give the time of last follow-up, and mark the patient as censored in the status."
        table.refuse(cells, bounds != EXACT, f"is not an exact time. {remedy}", findings)
    with findings.gathering():
        codes = [*endpoint.event, *endpoint.censored]
        status = _match_declared(table, endpoint.status, "endpoint.status", codes, settings, findings)
        complaint = (
            f"is neither an `event` ({quoted(endpoint.event)}) nor `censored` ({quoted(endpoint.censored)}). "
            "Add it to one of them, or to `missing:`."
        )
        table.refuse(table.column(endpoint.status, ""), in_arms & (status == UNMATCHED), complaint, findings)
    return time, status


def _check_counts(label: str, settings: Settings, treated: np.ndarray, event: np.ndarray, findings: Findings) -> None:
    for role, size in (("control", (~treated).sum()), ("treated", treated.sum())):
        if size < LEAST_PER_ARM:
            findings.refuse(
                f"{label}, column '{settings.arm.column}': the {role} arm has "
                f"{counted(size, 'patient')} with an endpoint, and needs at least {LEAST_PER_ARM}. "
                "Check `arm`, `where` and the endpoint's columns."
            )
    if event.sum() < LEAST_EVENTS:
        findings.refuse(
            f"{label}, column '{settings.endpoint.status}': too few events. {settings.endpoint.name} has "
            f"{event.sum()} among {counted(len(event), 'patient')}, and needs at least {LEAST_EVENTS}. "
            "Check the `event` codes, choose another endpoint, or wait for longer follow-up."
        )


def _read_strata(table: Table, settings: Settings, findings: Findings) -> np.ndarray:
    strata = np.zeros(table.cells.shape[1], np.int64)
    for name in settings.strata:
        with findings.gathering():
            codes, texts = table.labels(table.column(name, "strata"))
            absent = is_missing(texts, settings.missing)
            # NA is a region as often as a gap, and is a stratum of its own either way.
            keys = ["" if gap and text != "NA" else str(meaning(text)) for text, gap in zip(texts, absent, strict=True)]
            own = np.unique(keys, return_inverse=True)[1][codes]
            strata = np.unique(strata * len(texts) + own, return_inverse=True)[1]
            if lacking := (own == 0).sum():
                findings.remark(
                    "strata", name, f"{name} is missing in {counted(lacking, 'patient')}, who form a stratum."
                )
    return strata


def _check_timing(trial: Trial, groups: Sequence[Group], findings: Findings) -> None:
    last = trial.endpoint.time.max(initial=0)
    for group in groups:
        if last and (group.settings.measured_at or 0) >= last:
            findings.refuse(
                f"`measured_at` of '{group.glob or group.names[0]}' is {group.settings.measured_at:g}, "
                f"but follow-up ends at {last:g}. Give it in the endpoint's unit."
            )
    if not findings.problems and not trial.measurements.at_baseline.any():
        findings.refuse("`columns` has no baseline column. Declare at least one without `measured_at`.")


def _check_leaks(trial: Trial, groups: Sequence[Group], label: str, findings: Findings) -> None:
    vouched = {name for group in groups if group.settings.known_baseline for name in group.names}
    leaks = find_leaks(trial.measurements, trial.treated, trial.endpoint.time, trial.endpoint.event)
    for index, fault in leaks.items():
        column = trial.measurements.columns[index]
        if column.name in vouched:
            findings.remark("possible leak", column.name, f"{column.name} {fault}, but is declared `known_baseline`.")
            continue
        findings.refuse(
            f"{label}, column '{shorten(column.name)}' is declared as baseline but {fault}. Remove it "
            f"(`{shorten(column.name)}: ignore`); give it `measured_at` if it was measured on treatment; "
            "or give it `known_baseline: true` if it truly was known before randomization."
        )
    if len(trial.patients) and trial.strata.any():
        shares = np.bincount(trial.strata, trial.treated) / np.bincount(trial.strata)
        if np.isin(shares, (0, 1))[trial.strata].mean() > 0.5:
            findings.refuse(
                "`strata` put most patients in a stratum with one arm only, where nothing can be "
                "re-randomized. List only the factors that the randomization used."
            )


def _exclusions(
    data: Joined, settings: Settings, arms: np.ndarray, time: np.ndarray, status: np.ndarray
) -> tuple[Exclusion, ...]:
    reasons = dict(data.filtered)
    rows = np.flatnonzero((arms < 0) | np.isnan(time) | (status < 0))
    names = data.table.texts(data.table.column(settings.arm.column, "arm")[rows])
    for row, name in zip(rows, names, strict=True):
        if arms[row] < 0:
            reason = "no arm" if arms[row] == ABSENT else f"arm not compared: {name}"
        else:
            reason = f"no {settings.endpoint.name} {'time' if np.isnan(time[row]) else 'status'}"
        reasons[data.patients[row]] = reason
    return tuple(Exclusion(*item) for item in sorted(reasons.items()))
