"""The drug's effect in the patients whom a panel or a rule selects."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

from ctibp.describe.explain.types import AGREEMENT, Explained, Selection
from ctibp.evaluate.subgroups.effects import side_columns
from ctibp.outcomes.confirmatory import Contrast
from ctibp.outcomes.outcome import Outcome
from ctibp.stats.estimates import notes

EXPLORATORY = "exploratory"

Forecaster = Callable[[Explained, str | None], Contrast]  # for the named panel or rule, or for the group itself


def selected_effects(
    outcome: Outcome, rows: np.ndarray, explained: Sequence[Explained], forecast: Forecaster
) -> pd.DataFrame:
    """`rows` are the outcome's patients in the cohort."""
    nobody = np.empty((rows.sum(), 0), dtype=bool)
    names = ["feature", "group", *AGREEMENT, "unmeasured", *side_columns(outcome, nobody, nobody)]
    found = [
        _row(outcome, rows, selection) | _shrunken(outcome, forecast(each, tool)) | {"feature": each.feature}
        for each in explained
        for tool, selection in _selections(each)
    ]
    return pd.DataFrame(found, columns=names)


def _selections(explained: Explained) -> Iterator[tuple[str | None, Selection]]:
    if not (group := explained.target.group).is_feature:  # it can be told at the bedside as it is
        yield None, Selection(group.titles[0], *group.masks, {})
    yield from ((selection.name, selection) for selection in explained.selections)


def _row(outcome: Outcome, rows: np.ndarray, selection: Selection) -> dict[str, Any]:
    inside, outside = selection.inside[rows, None], selection.outside[rows, None]
    row = {name: values[0] for name, values in side_columns(outcome, inside, outside).items()}
    about = {"group": selection.name, "unmeasured": (~inside & ~outside).sum(), "note": notes(EXPLORATORY, row["note"])}
    return row | selection.agreement | about


def _shrunken(outcome: Outcome, forecast: Contrast) -> dict[str, float]:
    return {
        "shrunken_inside": outcome.measure.shown(forecast.inside),
        "shrunken_outside": outcome.measure.shown(forecast.outside),
        "shrunken_inside_error": forecast.inside_error,
        "shrunken_outside_error": forecast.outside_error,
        "shrunken_interaction_error": forecast.error,
    }
