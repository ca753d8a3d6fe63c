"""From the pipeline file's labels to those that a cohort and its columns carry."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import PurePath

from ctibp.data.cohort import Titles
from ctibp.data.read.arms import arm_names
from ctibp.data.read.codes import match_codes, unused_codes
from ctibp.data.read.declared import ColumnGroup
from ctibp.data.read.ledger import Ledger
from ctibp.data.types import Column
from ctibp.settings.columns import ColumnSettings
from ctibp.settings.pipeline import Settings
from ctibp.text import quoted, shorten


def titles_of(settings: Settings) -> Titles:
    """Without a title, a trial goes by the name of its first file."""
    return Titles(
        trial=settings.title or PurePath(settings.data[0].path).name,
        arms=dict(zip(arm_names(settings.arm), settings.arm.titles, strict=True)) if settings.arm else {},
        endpoints={endpoint.name: endpoint.label for endpoint in settings.endpoints if endpoint.label},
    )


def level_labels(spec: ColumnSettings, levels: Sequence[str]) -> tuple[str, ...]:
    """A level without a label stands for itself."""
    if not spec.level_labels:
        return ()
    labels, places = list(spec.level_labels.values()), match_codes(levels, list(spec.level_labels))
    return tuple(labels[place] if place >= 0 else level for level, place in zip(levels, places, strict=True))


def refuse_stray_labels(group: ColumnGroup, column: Column, ledger: Ledger) -> None:
    """A cut may lack a level. But labels for 0 and 1 on a column of 1 and 2 would name the wrong patients."""
    codes = list(group.settings.level_labels)
    if not codes or (group.glob and not group.settings.levels):
        return
    places = match_codes(column.levels, codes)
    if (stray := unused_codes(codes, places)) and (group.settings.levels or (places < 0).any()):
        ledger.refuse(
            f"`level_labels` of '{shorten(group.glob or column.name)}' has {quoted(stray)}, but its levels are "
            f"{quoted(column.levels)}. Correct it."
        )


def told_apart(columns: Sequence[Column]) -> tuple[Column, ...]:
    """Columns that share a label, as those of a glob do, add their names to it."""
    uses = Counter(column.title for column in columns)
    return tuple(
        replace(column, label=f"{column.label} ({column.name})") if uses[column.label] > 1 else column
        for column in columns
    )
