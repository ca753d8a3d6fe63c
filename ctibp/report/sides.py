"""The two sides of each group that a report shows, with their names and their places on the page."""

from collections import Counter
from typing import NamedTuple, cast

from ctibp.evaluate.subgroups.forest import KINDS
from ctibp.evaluate.types import Analysis, Shown
from ctibp.features.groups import GroupKind, Split
from ctibp.report.tables import records
from ctibp.report.words import Row

_GROUP_KINDS = {in_forest: cast(GroupKind, kind) for kind, in_forest in KINDS.items()}


class Sides(NamedTuple):
    """A group's two rows of the forest table."""

    split: Split
    inside: Row
    outside: Row


def forest_sides(analysis: Analysis) -> dict[tuple[str, str], Sides]:
    """By the group's kind and name."""
    _, *rows = records(analysis.forest)
    found: dict[tuple[str, str], Sides] = {}
    for inside, outside in zip(rows[::2], rows[1::2], strict=True):
        split = Split(inside["name"], _GROUP_KINDS[inside["kind"]], (inside["subgroup"], outside["subgroup"]))
        found[split.kind, split.name] = Sides(split, inside, outside)
    return found


def by_anchor(analysis: Analysis) -> dict[str, Shown]:
    """A user's name may not suit a file or an address, so subgroups and columns are numbered."""
    groups, numbers = {}, Counter[str]()
    for shown in analysis.shown:
        split = shown.split
        numbers[split.kind] += 1
        groups[split.name if split.is_feature else f"{split.kind}-{numbers[split.kind]}"] = shown
    return groups


def links(analysis: Analysis) -> dict[tuple[str, str], str]:
    """The address of each group's curves, by its kind and name."""
    return {
        (shown.split.kind, shown.split.name): f"#feature-{anchor}" if shown.split.is_feature else f"#{anchor}"
        for anchor, shown in by_anchor(analysis).items()
    }
