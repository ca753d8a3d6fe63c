"""The features, subgroups and columns of a finished run that a later command is about."""

from collections.abc import Callable, Sequence

import numpy as np

from ctibp.describe.explain.types import LabelledGroup
from ctibp.errors import InputError
from ctibp.evaluate.types import FLAGS
from ctibp.features.groups import Group
from ctibp.features.markers import split_named
from ctibp.store.stored import Answer, StoredRun
from ctibp.text import fold, quoted, shorten, suggestion

MOST_COLUMNS = 3  # of each question's predictive ones, by default


def parted(asked: Sequence[str], is_name: Callable[[str], object]) -> list[str]:
    """An option's values, split at their commas unless they are names as they stand."""
    return [part for each in asked for part in ([each] if is_name(each) else each.split(","))]


def flagged_targets(run: StoredRun, answers: Sequence[Answer]) -> list[LabelledGroup]:
    """Every flagged feature, and the predictive columns that no such feature carries; the predictive first."""
    columns: list[str] = []
    for answer in answers:
        table = answer.table("biomarkers")
        direct = table[table["predictive_evidence"] == "direct"]
        columns += list(direct.nsmallest(MOST_COLUMNS, "predictive_q")["column"])
    groups = [*run.features, *(column_group(run, answers, name) for name in dict.fromkeys(columns))]
    flagged = [target for group in groups if (target := _target(run, group, answers)).flags]
    return sorted(flagged, key=lambda target: "predictive" not in target.flags)


def named_targets(
    run: StoredRun,
    answers: Sequence[Answer],
    asked: Sequence[str],
    option: str = "--feature",
    other_names: Sequence[str] = (),
    flag: str = "predictive",
) -> list[LabelledGroup]:
    """A name is a feature's, or else a subgroup's, or else a baseline column's. Commas may part several."""
    groups = [*run.features, *(Group.of_subgroup(*each) for each in run.cohort.subgroups.items())]
    names = [*(group.name for group in groups), *run.cohort.measurements.baseline().names]
    places = {key: place for place, name in reversed(list(enumerate(names))) for key in (fold(name), name)}
    parts = parted(asked, lambda each: fold(each) in places)
    if unknown := [part for part in parts if fold(part) not in places]:
        features = quoted((group.name for group in run.features), 30) or "none"
        raise InputError(
            f"{option}: this run has no feature, subgroup or baseline column {quoted(unknown)}. "
            f"Its features are {features}. {suggestion(unknown[0], [*other_names, *names])}"
        )
    chosen = dict.fromkeys(places.get(part, places[fold(part)]) for part in parts)
    named = (groups[i] if i < len(groups) else column_group(run, answers, names[i], flag) for i in chosen)
    return [_target(run, group, answers) for group in named]


def column_group(run: StoredRun, answers: Sequence[Answer], name: str, flag: str = "predictive") -> Group:
    """Split as the table of biomarkers shows it, for the question in which its evidence is strongest."""
    cells, tables = run.cohort.measurements, (answer.table("biomarkers") for answer in answers)
    rows = [row for table in tables for row in table[table["column"] == name].to_dict("records") if row["subgroup"]]
    if not rows:
        raise InputError(f"'{shorten(name)}' is the same in every patient, so it sets nobody apart. Name another.")
    row = min(rows, key=lambda row: np.nan_to_num(row[f"{flag}_p"], nan=1))
    column = cells.columns[cells.names.index(name)]
    # Of several levels, each test shows its own.
    side = row["prognostic_contrast"] if flag == "prognostic" and column.type == "categorical" else row["subgroup"]
    return split_named(column, side).applied(cells, {})


def _target(run: StoredRun, group: Group, answers: Sequence[Answer]) -> LabelledGroup:
    """It has each flag that any of the questions gave it."""
    flags = tuple(flag for flag in reversed(FLAGS) if any(_is_flagged(group, answer, flag) for answer in answers))
    if group.is_feature:
        return LabelledGroup(group, run.feature_table.at[group.name, "label"], flags)
    return LabelledGroup(group, group.sides[0] if group.kind == "column" else "fixed in advance", flags)


def _is_flagged(group: Group, answer: Answer, flag: str) -> bool:
    if group.kind != "column":
        return group.name in answer.summary["flagged"][flag]["features" if group.is_feature else "subgroups"]
    table = answer.table("biomarkers")
    return bool(table[flag][table["column"] == group.name].any())
