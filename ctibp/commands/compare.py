"""`ctibp compare`: what changed between the runs on two data cuts."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields
from pathlib import Path

import pandas as pd

from ctibp.commands.changes import data, results
from ctibp.commands.changes.types import Change, DataCut, Match, paired
from ctibp.store.stored import Answer, StoredRun, open_run
from ctibp.store.table_file import publish_table, write_table


@dataclass(frozen=True)
class Comparison:
    old: StoredRun
    new: StoredRun
    shared: int  # patients in both
    matches: list[Match]
    changes: list[Change]
    questions: list[tuple[Answer, Answer]]  # those that both runs analysed


def compare(old_folder: Path, new_folder: Path, out: Path | None = None) -> Comparison:
    runs = open_run(old_folder), open_run(new_folder)
    shared = sorted(set(runs[0].cohort.patients) & set(runs[1].cohort.patients))
    old, new = (DataCut.of(run, shared) for run in runs)
    matches = results.matched_features(old, new)
    questions = [
        (old.run.answer(was), new.run.answer(now))
        for was, now in paired(old.cohort.questions, new.cohort.questions, lambda each: each.endpoint.kind)
        if not was.obstacle and not now.obstacle
    ]
    changes = [
        *_settings(*runs),
        *_questions(runs, questions),
        *data.patient_changes(old, new),
        *results.membership_changes(old, new, matches),
        *data.column_changes(old, new),
        *results.feature_changes(old, new, matches),
        *(change for pair in questions for change in results.flag_changes(*pair, matches)),
    ]
    if out:
        table = {field.name: [getattr(change, field.name) for change in changes] for field in fields(Change)}
        with publish_table(out, inputs=[old_folder, new_folder]) as staging:
            write_table(pd.DataFrame(table, dtype=str), staging)
    return Comparison(*runs, len(shared), matches, changes, questions)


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


def _questions(runs: Sequence[StoredRun], in_both: list[tuple[Answer, Answer]]) -> Iterator[Change]:
    """One that has gained enough events to be analysed counts as added."""
    for side, change in enumerate(("removed", "added")):
        kept = {pair[side].question.name for pair in in_both}
        names = (each.name for each in runs[side].cohort.questions if not each.obstacle)
        yield from (Change("question", change, name) for name in names if name not in kept)
