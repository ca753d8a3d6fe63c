"""What `explain` hands to its report."""

from dataclasses import dataclass

import pandas as pd

SCORE, RULE_LIST = "points score", "rule list"

AGREEMENT = ("agreement", "sensitivity", "specificity")
SIDE = (
    *("patients_{}", "events_{}", "hazard_ratio_{}", "hazard_ratio_{}_lower", "hazard_ratio_{}_upper"),
    *("shrunken_{}", "mean_difference_{}", "mean_difference_{}_lower", "mean_difference_{}_upper"),
)

# The columns of each table, which docs/explain.md describes.
TABLES = {
    "panels": ("feature", "panel", "column", "level", "weight", "agreement", "recurrence", "stand_ins"),
    "score": ("feature", "column", "condition", "points", "agreement"),
    "score_table": ("feature", "total", "probability", "patients", "members"),
    "rules": ("feature", "rule", "condition", "probability", "support", "members", "agreement"),
    "effects": (
        *("feature", "group", *AGREEMENT, "unmeasured"),
        *(name.format(side) for side in ("inside", "outside") for name in SIDE),
        "note",
    ),
    "patient": ("patient", "feature", "column", "value", "contribution", "probability"),
}


@dataclass(frozen=True)
class Explained:
    feature: str
    label: str
    kind: str
    flags: tuple[str, ...]  # "predictive", "prognostic"
    note: str  # why there is no panel or rule, if there is none


@dataclass(frozen=True)
class Explanation:
    features: tuple[Explained, ...]
    tables: dict[str, pd.DataFrame]  # by the names in TABLES; "patient" only if one was asked for
    excluded: tuple[str, ...]  # columns
    candidates: int  # baseline columns that were not excluded
    folds: int

    def rows(self, table: str, feature: str) -> pd.DataFrame:
        return self.tables[table][self.tables[table]["feature"] == feature]
