"""`ctibp compare`: what changed between the runs on two data cuts."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields
from pathlib import Path

import numpy as np
import pandas as pd

from ctibp.data.read.numerals import as_number, as_text
from ctibp.data.types import Column, Measurements, Trial
from ctibp.features.ibp.align import SAME_FEATURE, match
from ctibp.report import words
from ctibp.store.stored import StoredRun, open_run
from ctibp.store.table_file import publish_table, write_table
from ctibp.text import listing

FEWEST_SHARED = 10  # patients, to match features on
FLAGS = ("prognostic", "predictive")


@dataclass(frozen=True, slots=True)
class Change:
    subject: str  # "setting", "patient", "column", "feature" or "flag"
    change: str
    name: str
    old: str = ""
    new: str = ""


@dataclass(frozen=True)
class Match:
    old: str
    new: str
    correlation: float  # negative if the one's members are the other's non-members
    label: str


@dataclass(frozen=True)
class Comparison:
    old: StoredRun
    new: StoredRun
    shared: int  # patients in both
    matches: list[Match]
    changes: list[Change]


@dataclass(frozen=True)
class _Cut:
    """One run's tables, and the rows of the patients that it shares with the other."""

    trial: Trial
    rows: np.ndarray
    memberships: pd.DataFrame  # of those rows
    features: pd.DataFrame
    biomarkers: pd.DataFrame


def compare(old_folder: Path, new_folder: Path, out: Path | None = None) -> Comparison:
    runs = open_run(old_folder), open_run(new_folder)
    shared = sorted(set(runs[0].trial.patients) & set(runs[1].trial.patients))
    old, new = (_cut(run, shared) for run in runs)
    matches = [*_match_features(old, new, "global"), *_match_features(old, new, "treatment")]
    changes = [
        *_settings(*runs),
        *_added_and_removed("patient", old.trial.patients, new.trial.patients),
        *_arms_and_outcomes(old, new),
        *_measurements(old, new),
        *_memberships(old, new, matches),
        *_added_and_removed("column", old.trial.measurements.names, new.trial.measurements.names),
        *_features(old, new, matches),
        *_feature_flags(old, new, matches),
        *_flags(old.biomarkers, new.biomarkers),
    ]
    if out:
        names = [field.name for field in fields(Change)]
        with publish_table(out, inputs=[old_folder, new_folder]) as staging:
            write_table(pd.DataFrame({n: [getattr(c, n) for c in changes] for n in names}, dtype=str), staging)
    return Comparison(*runs, len(shared), matches, changes)


def _cut(run: StoredRun, shared: list[str]) -> _Cut:
    return _Cut(
        run.trial,
        pd.Index(run.trial.patients).get_indexer(shared),
        run.table("patients").set_index("patient").loc[shared],
        run.table("features").set_index("feature"),
        run.table("biomarkers").set_index("column"),
    )


def _settings(old: StoredRun, new: StoredRun) -> Iterator[Change]:
    """Paths and columns are left out: a new cut has new files, and columns are compared as they were read."""

    def flat(run: StoredRun) -> dict[str, str]:
        provenance = run.summary["provenance"]
        kept = {key: value for key, value in provenance["settings"].items() if key not in ("data", "columns")}
        row = pd.json_normalize(kept | {"version": provenance["version"]}).iloc[0]
        return {str(key): str(value) for key, value in row.items()}

    before, after = flat(old), flat(new)
    for key in before | after:
        if before.get(key) != after.get(key):
            yield Change("setting", "changed", key, before.get(key, ""), after.get(key, ""))


def _added_and_removed(subject: str, old: Sequence[str], new: Sequence[str]) -> Iterator[Change]:
    yield from (Change(subject, "added", name) for name in sorted(set(new) - set(old)))
    yield from (Change(subject, "removed", name) for name in sorted(set(old) - set(new)))


def _arms_and_outcomes(old: _Cut, new: _Cut) -> Iterator[Change]:
    patients = old.memberships.index
    was_treated, is_treated = old.trial.treated[old.rows], new.trial.treated[new.rows]
    for row in np.flatnonzero(was_treated != is_treated):
        arms = (cut.memberships["arm"].iat[row] for cut in (old, new))
        yield Change("patient", "changed arm", patients[row], *arms)
    times = np.array([cut.trial.endpoint.time[cut.rows] for cut in (old, new)])
    events = np.array([cut.trial.endpoint.event[cut.rows] for cut in (old, new)])
    for row in np.flatnonzero((times[0] != times[1]) | (events[0] != events[1])):
        # Follow-up can only grow, and an event is final. Anything else is a correction, worth a query.
        grew = not events[0, row] and times[1, row] >= times[0, row]
        change = "outcome revised" if not grew else "new event" if events[1, row] else "longer follow-up"
        outcomes = (
            f"{'event' if event else 'censored'} at {as_text(time)}"
            for time, event in zip(times[:, row], events[:, row], strict=True)
        )
        yield Change("patient", change, patients[row], *outcomes)


def _measurements(old: _Cut, new: _Cut) -> Iterator[Change]:
    names = old.biomarkers.index.intersection(new.biomarkers.index, sort=False)
    before, after = (
        cut.trial.measurements.select(cut.biomarkers.index.get_indexer(names)).of_patients(cut.rows)
        for cut in (old, new)
    )
    for was, now in zip(before.columns, after.columns, strict=True):
        if (was.type, was.measured_at) != (now.type, now.measured_at):
            yield Change("column", "redeclared", was.name, _declaration(was), _declaration(now))
    was_missing, is_missing = np.isnan(before.values), np.isnan(after.values)
    differs = (_recoded(before, after) != after.values) | (before.bounds != after.bounds)
    for change, cells in (("values filled in", was_missing & ~is_missing), ("values revised", ~was_missing & differs)):
        for row in np.flatnonzero(cells.any(axis=1)):
            yield Change("patient", change, old.memberships.index[row], new=listing(names[cells[row]]))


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


def _match_features(old: _Cut, new: _Cut, kind: str) -> Iterator[Match]:
    rows = (old.trial.treated[old.rows] & new.trial.treated[new.rows]) | (kind == "global")
    if rows.sum() < FEWEST_SHARED:
        return
    before, after = (cut.memberships.loc[rows, cut.features.index[cut.features["kind"] == kind]] for cut in (old, new))
    for i, j, correlation in match(before.to_numpy(float).T, after.to_numpy(float).T):
        if abs(correlation) > SAME_FEATURE:
            name = after.columns[j]
            yield Match(before.columns[i], name, correlation, new.features.at[name, "label"])


def _memberships(old: _Cut, new: _Cut, matches: list[Match]) -> Iterator[Change]:
    """Patients who crossed a probability of one half, in the new feature's terms."""
    for each in matches:
        before, after = old.memberships[each.old], new.memberships[each.new]
        if each.correlation < 0:
            before = (1 - before) * (old.trial.treated[old.rows] | (old.features.at[each.old, "kind"] == "global"))
        crossed = (before > 0.5) != (after > 0.5)
        for patient, was, now in zip(before.index[crossed], before[crossed], after[crossed], strict=True):
            change = f"{'joined' if now > 0.5 else 'left'} {each.new}"
            yield Change("patient", change, patient, words.fixed(was), words.fixed(now))


def _features(old: _Cut, new: _Cut, matches: list[Match]) -> Iterator[Change]:
    for name, label in old.features["label"].drop([each.old for each in matches]).items():
        yield Change("feature", "lost", name, old=label)
    for name, label in new.features["label"].drop([each.new for each in matches]).items():
        yield Change("feature", "new", name, new=label)
    for each in matches:
        if each.correlation < 0 or each.old != each.new:
            change = "renamed" if each.correlation > 0 else "members and others swapped"
            yield Change("feature", change, each.new, each.old, each.new)


def _feature_flags(old: _Cut, new: _Cut, matches: list[Match]) -> Iterator[Change]:
    renamed = {each.old: each.new for each in matches}
    yield from _flags(old.features.rename(lambda name: renamed.get(name, f"old {name}")), new.features)


def _flags(old: pd.DataFrame, new: pd.DataFrame) -> Iterator[Change]:
    for flag in FLAGS:
        before, after = (table.index[table[flag].eq(True)] for table in (old, new))
        for change, names in (("gained", after.difference(before)), ("lost", before.difference(after))):
            for name in names:
                yield Change("flag", f"{flag} {change}", name, _grounds(old, name, flag), _grounds(new, name, flag))


def _grounds(table: pd.DataFrame, name: str, flag: str) -> str:
    if name not in table.index:
        return "absent"
    q = words.equals("q", words.p_value(table.at[name, f"{flag}_q"]))
    evidence = table.at[name, f"{flag}_evidence"] if f"{flag}_evidence" in table else ""
    return f"{q}, evidence {evidence}" if evidence and isinstance(evidence, str) else q
