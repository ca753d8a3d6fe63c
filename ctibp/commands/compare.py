"""`ctibp compare`: what changed between the runs on two data cuts."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, fields, replace
from itertools import compress
from pathlib import Path
from typing import TypeVar

import numpy as np
import pandas as pd

from ctibp.data.cohort import Cohort, Question
from ctibp.data.endpoints import Binary, Endpoint, TimeToEvent
from ctibp.data.read.numerals import as_number, as_text
from ctibp.data.types import Column, Measurements
from ctibp.features.ibp.align import SAME_FEATURE, match
from ctibp.report import words
from ctibp.store.stored import Answer, StoredRun, open_run
from ctibp.store.table_file import publish_table, write_table
from ctibp.text import listing

FEWEST_SHARED = 10  # patients, to match features on
FLAGS = ("prognostic", "predictive")

Named = TypeVar("Named", bound=Question | Endpoint)


@dataclass(frozen=True, slots=True)
class Change:
    subject: str  # "setting", "question", "patient", "column", "feature" or "flag"
    change: str
    name: str
    old: str = ""
    new: str = ""
    question: str = ""  # or the endpoint, in a run that has several

    @property
    def is_loss(self) -> bool:
        """Whether its subject may be in the old run alone."""
        return self.change.endswith(("removed", "lost"))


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
    questions: list[tuple[Answer, Answer]]  # those that both runs analysed


@dataclass(frozen=True)
class _Cut:
    """One run's tables, and the rows of the patients that it shares with the other."""

    cohort: Cohort
    rows: np.ndarray
    memberships: pd.DataFrame  # of those rows
    features: pd.DataFrame


def compare(old_folder: Path, new_folder: Path, out: Path | None = None) -> Comparison:
    runs = open_run(old_folder), open_run(new_folder)
    shared = sorted(set(runs[0].cohort.patients) & set(runs[1].cohort.patients))
    old, new = (_cut(run, shared) for run in runs)
    matches = [*_match_features(old, new, "global"), *_match_features(old, new, "treatment")]
    questions = [
        (runs[0].answer(was), runs[1].answer(now))
        for was, now in _paired(old.cohort.questions, new.cohort.questions, lambda each: each.endpoint.kind)
        if not was.obstacle and not now.obstacle
    ]
    changes = [
        *_settings(*runs),
        *_questions(runs, questions),
        *_patients(runs),
        *_arms(old, new),
        *_outcomes(old, new),
        *_measurements(old, new),
        *_visits(old, new),
        *_memberships(old, new, matches),
        *_added_and_removed("column", old.cohort.measurements.names, new.cohort.measurements.names),
        *_features(old, new, matches),
        *(change for pair in questions for change in _question_flags(*pair, matches)),
    ]
    if out:
        names = [field.name for field in fields(Change)]
        with publish_table(out, inputs=[old_folder, new_folder]) as staging:
            write_table(pd.DataFrame({n: [getattr(c, n) for c in changes] for n in names}, dtype=str), staging)
    return Comparison(*runs, len(shared), matches, changes, questions)


def _cut(run: StoredRun, shared: list[str]) -> _Cut:
    return _Cut(
        run.cohort.as_read(),  # one more patient moves everyone's normalised values a little
        pd.Index(run.cohort.patients).get_indexer(shared),
        run.table("patients").set_index("patient").loc[shared],
        run.answer(run.cohort.question()).table("features").set_index("feature"),
    )


def _settings(old: StoredRun, new: StoredRun) -> Iterator[Change]:
    """Paths and columns are left out: a new cut has new files, and columns are compared as they were read."""

    def flat(run: StoredRun) -> dict[str, str]:
        provenance = run.summary["provenance"]
        settings = run.settings.model_dump(mode="json", by_alias=True, exclude_none=True, exclude={"data", "columns"})
        kept = settings | {"endpoints": {each["name"]: each for each in settings.get("endpoints", ())}}
        kept["trajectories"] = {each["name"]: each | {"path": ""} for each in settings.get("trajectories", ())}
        row = pd.json_normalize(kept | {"version": provenance["version"]}).iloc[0]
        return {str(key): str(value) for key, value in row.items()}

    before, after = flat(old), flat(new)
    for key in before | after:
        if before.get(key) != after.get(key):
            yield Change("setting", "changed", key, before.get(key, ""), after.get(key, ""))


def _added_and_removed(subject: str, old: Sequence[str], new: Sequence[str]) -> Iterator[Change]:
    yield from (Change(subject, "added", name) for name in sorted(set(new) - set(old)))
    yield from (Change(subject, "removed", name) for name in sorted(set(old) - set(new)))


def _patients(runs: Sequence[StoredRun]) -> Iterator[Change]:
    """Format 1 kept only those who had the endpoint, so against it the others count on neither side."""
    everyone = all(run.summary["format_version"] > 1 for run in runs)

    def counted(cohort: Cohort) -> list[str]:
        return list(compress(cohort.patients, everyone | np.any([each.known for each in cohort.endpoints], axis=0)))

    return _added_and_removed("patient", *(counted(run.cohort) for run in runs))


def _paired(old: Sequence[Named], new: Sequence[Named], kind: Callable[[Named], str]) -> list[tuple[Named, Named]]:
    """By name, and within a kind of endpoint; but one on each side is the same one, whatever it is called."""
    by_name = {each.name: each for each in old}
    pairs = [(by_name[each.name], each) for each in new if each.name in by_name]
    if len(old) == len(new) == 1:
        pairs = [(old[0], new[0])]
    return [(was, now) for was, now in pairs if kind(was) == kind(now)]


def _questions(runs: Sequence[StoredRun], paired: list[tuple[Answer, Answer]]) -> Iterator[Change]:
    """One that has gained enough events to be analysed counts as added."""
    for side, change in enumerate(("removed", "added")):
        in_both = {pair[side].question.name for pair in paired}
        names = (each.name for each in runs[side].cohort.questions if not each.obstacle)
        yield from (Change("question", change, name) for name in names if name not in in_both)


def _arms(old: _Cut, new: _Cut) -> Iterator[Change]:
    """A treated arm that was only renamed, or pooled with another, is no change."""
    names = [cut.memberships["arm"].to_numpy() for cut in (old, new)]
    moved = old.cohort.treated[old.rows] != new.cohort.treated[new.rows]
    if set(old.cohort.arm_names) == set(new.cohort.arm_names):
        moved |= names[0] != names[1]
    yield from (
        Change("patient", "changed arm", old.memberships.index[row], names[0][row], names[1][row])
        for row in np.flatnonzero(moved)
    )


def _outcomes(old: _Cut, new: _Cut) -> Iterator[Change]:
    for was, now in _paired(old.cohort.endpoints, new.cohort.endpoints, lambda each: each.kind):
        name, was, now = (
            now.name * (len(new.cohort.endpoints) > 1),
            was.of_patients(old.rows),
            now.of_patients(new.rows),
        )
        before, after = _outcome_texts(was), _outcome_texts(now)
        for row in np.flatnonzero(before != after).tolist():
            yield Change(
                "patient", _what_changed(was, now, row), old.memberships.index[row], before[row], after[row], name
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
    if (
        isinstance(was, TimeToEvent)
        and isinstance(now, TimeToEvent)
        and not was.event[row]
        and now.time[row] >= was.time[row]
    ):
        return "new event" if now.event[row] else "longer follow-up"
    return "outcome revised"


def _measurements(old: _Cut, new: _Cut) -> Iterator[Change]:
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
            yield Change("patient", change, old.memberships.index[row], new=listing(names[cells[row]]))


def _visits(old: _Cut, new: _Cut) -> Iterator[Change]:
    """A trajectory's own column is a result, so its visits are compared instead."""
    earlier = {visits.name: visits for visits in old.cohort.visits}
    for visits in (each for each in new.cohort.visits if each.name in earlier):
        before, after = earlier[visits.name].of_each(old.rows), visits.of_each(new.rows)
        for patient, was, now in zip(old.memberships.index, before, after, strict=True):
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


def _match_features(old: _Cut, new: _Cut, kind: str) -> Iterator[Match]:
    rows = (old.cohort.treated[old.rows] & new.cohort.treated[new.rows]) | (kind == "global")
    if rows.sum() < FEWEST_SHARED:
        return
    before, after = (cut.memberships.loc[rows, cut.features.index[cut.features["kind"] == kind]] for cut in (old, new))
    for i, j, correlation in match(*(each.fillna(each.mean()).to_numpy(float).T for each in (before, after))):
        if abs(correlation) > SAME_FEATURE:
            name = after.columns[j]
            yield Match(before.columns[i], name, correlation, new.features.at[name, "label"])


def _memberships(old: _Cut, new: _Cut, matches: list[Match]) -> Iterator[Change]:
    """Patients who crossed a probability of one half, in the new feature's terms."""
    for each in matches:
        before, after = old.memberships[each.old], new.memberships[each.new]
        if each.correlation < 0:
            before = (1 - before) * (old.cohort.treated[old.rows] | (old.features.at[each.old, "kind"] == "global"))
        crossed = ((before > 0.5) != (after > 0.5)) & before.notna() & after.notna()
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


def _question_flags(old: Answer, new: Answer, matches: list[Match]) -> Iterator[Change]:
    renamed = {each.old: each.new for each in matches}
    was, now = (answer.table("features").set_index("feature") for answer in (old, new))
    changes = [
        *_flags(*map(_subgroup_flags, (old, new))),
        *_flags(was.rename(lambda name: renamed.get(name, f"old {name}")), now),
        *_flags(*(answer.table("biomarkers").set_index("column") for answer in (old, new))),
    ]
    yield from (
        replace(change, question=new.question.name * (new.summary["question"]["asked"] > 1)) for change in changes
    )


def _subgroup_flags(answer: Answer) -> pd.DataFrame:
    if not answer.run.cohort.subgroups:
        return pd.DataFrame(columns=FLAGS)
    as_q = {"interaction_adjusted_p": "predictive_q", "prognostic_adjusted_p": "prognostic_q"}
    return answer.table("subgroups").set_index("subgroup").rename(columns=as_q)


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
