"""Which groups define the subpopulations: those that were asked for, or else what was found."""

from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd

from ctibp.data.cohort import EVERYONE, Cohort
from ctibp.errors import InputError
from ctibp.features.groups import Group
from ctibp.features.markers import Markers
from ctibp.settings.pipeline import FEATURE_NAME
from ctibp.text import fold, quoted, shorten, suggestion

MOST_GROUPS = 3
ALIKE = 0.5  # crossing groups that correlate more would leave cells nearly empty


def check_requested(cohort: Cohort, names: Sequence[str]) -> None:
    """What can be refused before the fit."""
    for name in names:
        if not FEATURE_NAME.fullmatch(name) and _place(name, list(cohort.subgroups)) is None:
            _two_level_column(name, cohort)


def check_titles(cohort: Cohort) -> None:
    """Curves and rows are known by their titles, so no two sets of patients may share one."""
    subgroups = (Group.of_subgroup(*each) for each in cohort.subgroups.items())
    taken = {EVERYONE: "everyone"} | {group.titles[1]: f"those outside '{shorten(group.name)}'" for group in subgroups}
    for name in cohort.subgroups:
        if name in taken:
            raise InputError(
                f"subgroups: the results already show {taken[name]} as '{shorten(name)}'. "
                "Leave that subgroup out, or give it another name."
            )


def requested_groups(names: Sequence[str], cohort: Cohort, groups: Sequence[Group], markers: Markers) -> list[Group]:
    """`groups` are the features and the declared subgroups, whose names come before those of columns."""
    chosen = []
    for name in names:
        if (place := _place(name, [group.name for group in groups])) is not None:
            chosen.append(groups[place])
        elif FEATURE_NAME.fullmatch(name) and _place(name, cohort.measurements.names) is None:
            features = [group.name for group in groups if group.is_feature]
            raise InputError(
                f"subpopulations: names '{name.upper()}', but this fit found {quoted(features, 30) or 'no features'}. "
                "Name only features that it found, or leave `subpopulations` out."
            )
        else:
            column = markers.measurements.names.index(_two_level_column(name, cohort))
            chosen.append(markers.group(int(np.argmax(markers.column == column))))
    chosen = list({(group.kind, group.name): group for group in chosen}.values())
    # Features keep their own order, so that a subpopulation's name does not depend on how they were listed.
    in_order = (group for group in groups if group.is_feature and any(group is each for each in chosen))
    return [next(in_order) if group.is_feature else group for group in chosen]


def first_findings(tiers: Iterable[Sequence[Group]], on_treatment: Sequence[Group]) -> list[Group]:
    """The first tier that has any, less its near copies, and the treatment features if there is room."""
    chosen: list[Group] = []
    for group in next(filter(None, tiers), []):
        if not any(abs(pd.Series(group.membership).corr(pd.Series(each.membership))) > ALIKE for each in chosen):
            chosen.append(group)
    # The leading treatment feature always has a place, as it splits only the treated.
    room = MOST_GROUPS - bool(on_treatment)
    return [*chosen[:room], *on_treatment][:MOST_GROUPS]


def _place(name: str, known: list[str]) -> int | None:
    if name in known:
        return known.index(name)
    folded = list(map(fold, known))
    return folded.index(fold(name)) if fold(name) in folded else None


def _two_level_column(name: str, cohort: Cohort) -> str:
    cells = cohort.measurements
    if (index := _place(name, cells.names)) is None:
        raise InputError(
            f"subpopulations: '{shorten(name)}' is no feature (such as F1), declared column or subgroup. "
            f"{suggestion(name, [*cohort.subgroups, *cells.names])}"
        )
    column, values = cells.columns[index], cells.values[:, index]
    if column.measured_at is not None:
        raise InputError(f"subpopulations: '{shorten(name)}' was measured on treatment. Name a baseline column.")
    if (distinct := len(np.unique(values[~np.isnan(values)]))) != 2 or len(column.levels) > 2:
        raise InputError(
            f"subpopulations: '{shorten(name)}' has {max(distinct, len(column.levels)):,} values, not two. Say who is "
            "inside under `subgroups`, and name that subgroup here."
        )
    return column.name
