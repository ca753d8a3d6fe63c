"""The drug's effect in the patients whom a panel or a rule selects."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

from ctibp.describe.explain.types import AGREEMENT, Explained, Selection
from ctibp.evaluate.subgroups.effects import effect_columns, side_columns
from ctibp.features.groups import INSIDE, Group
from ctibp.outcomes.outcome import Outcome
from ctibp.stats.estimates import Estimate, notes

EXPLORATORY = "exploratory"


def selected_effects(
    outcome: Outcome, rows: np.ndarray, explained: Sequence[Explained], features: Sequence[Group], columns: pd.DataFrame
) -> pd.DataFrame:
    """`rows` are the outcome's patients in the cohort, and `columns` is the question's table of biomarkers."""
    nobody = np.empty((rows.sum(), 0), dtype=bool)
    names = ["feature", "group", *AGREEMENT, "unmeasured", *side_columns(outcome, nobody, nobody)]
    found = [row for each in explained for row in _rows(outcome, rows, each, features, columns)]
    return pd.DataFrame(found, columns=names)


def _rows(
    outcome: Outcome, rows: np.ndarray, explained: Explained, features: Sequence[Group], columns: pd.DataFrame
) -> Iterator[dict[str, Any]]:
    group, shrunken = explained.target.group, [f"shrunken_{side}" for side in INSIDE]
    if not group.is_feature:  # it can be told at the bedside as it is
        row = _row(outcome, rows, Selection(group.titles[0], *group.masks, {})) | {"feature": group.name}
        in_its_family = columns[columns["column"] == group.name].to_dict("records") if group.kind == "column" else []
        yield row | {name: in_its_family[0][name] if in_its_family else np.nan for name in shrunken}
    # The group was picked from among the run's features, so its effects are shrunken with theirs.
    peers = [feature.masks for feature in features if feature.kind == "global" and feature.name != group.name]
    for selection in explained.selections:
        family = np.array([(selection.inside, selection.outside), *peers])[:, :, rows]
        effects: list[Estimate] = [outcome.drug_effects(family[:, side].T) for side in (0, 1)]
        together = effect_columns(outcome, *effects)
        yield _row(outcome, rows, selection) | {name: together[name][0] for name in shrunken} | {"feature": group.name}


def _row(outcome: Outcome, rows: np.ndarray, selection: Selection) -> dict[str, Any]:
    inside, outside = selection.inside[rows, None], selection.outside[rows, None]
    row = {name: values[0] for name, values in side_columns(outcome, inside, outside).items()}
    about = {"group": selection.name, "unmeasured": (~inside & ~outside).sum(), "note": notes(EXPLORATORY, row["note"])}
    return row | selection.agreement | about
