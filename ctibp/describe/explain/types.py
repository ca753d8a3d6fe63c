"""What `explain` hands to its report."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pandas as pd

from ctibp.describe.labels import Labels
from ctibp.features.groups import Group

SCORE, RULE_LIST = "points score", "rule list"
AGREEMENT = ("agreement", "sensitivity", "specificity")

# The columns of each table, which docs/explain.md describes.
TABLES = {
    "panels": (
        "feature",
        "panel",
        "column",
        "level",
        "weight",
        "agreement",
        "recurrence",
        "stand_ins",
        "direction",
        "signed_stand_ins",
    ),
    "score": ("feature", "column", "condition", "points", "agreement", "cannot_tell"),
    "score_table": ("feature", "total", "probability", "patients", "members"),
    "rules": ("feature", "rule", "condition", "probability", "support", "members", "agreement", "cannot_tell"),
    "missed": ("feature", "group", "condition", "patients", "members", "missed"),
    "patient": ("patient", "feature", "column", "value", "contribution", "probability"),
}


def with_direction(column: str, direction: str) -> str:
    """A panel's marker with what points to membership: "albumin (lower)", "kras (mutant)"."""
    return f"{column} ({direction})"


class LabelledGroup(NamedTuple):
    """A feature, a declared subgroup or one side of a column."""

    group: Group
    label: str
    flags: tuple[str, ...]  # "predictive", "prognostic"


class Selection(NamedTuple):
    """Whom a panel or a rule picks out, and whom it leaves. Those who lack one of its columns are in neither."""

    name: str
    inside: np.ndarray
    outside: np.ndarray
    agreement: dict[str, float]  # under AGREEMENT; empty for a part of a rule list


@dataclass(frozen=True)
class Explained:
    target: LabelledGroup
    note: str  # why there is no panel or rule, if there is none
    selections: tuple[Selection, ...]
    tools: dict[str, dict] = field(default_factory=dict)  # by the selections' names, as they are stored

    @property
    def feature(self) -> str:
        return self.target.group.name


@dataclass(frozen=True)
class Explanation:
    features: tuple[Explained, ...]
    tables: dict[str, pd.DataFrame]  # by the names in TABLES; "patient" only if one was asked for
    excluded: tuple[str, ...]  # columns
    candidates: int  # baseline columns that were not excluded
    folds: int
    labels: Labels
    controlled: bool

    def rows(self, table: str, feature: str) -> pd.DataFrame:
        return self.tables[table][self.tables[table]["feature"] == feature]
