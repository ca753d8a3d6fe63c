"""What one question's outcome says of each feature."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from ctibp.evaluate.screen.screen import FLAGS
from ctibp.evaluate.subgroups.effects import group_table
from ctibp.features.groups import Group
from ctibp.outcomes.outcome import Outcome
from ctibp.stats.estimates import notes

TEXTS = ["predictive_shape", "withheld"]
NO_COMPARATOR = "formed on treatment, so it has no randomized comparator and no {} for the drug"


def feature_results(outcome: Outcome, features: Sequence[Group], tests: pd.DataFrame, fdr: float) -> pd.DataFrame:
    """The global ones come first, with a row of `tests` each."""
    tested = [feature for feature in features if feature.kind == "global"]
    table = group_table(outcome, tested, tests["weight"].to_numpy())
    table["note"] = np.array([notes(*pair) for pair in zip(tests["note"], table["note"], strict=True)], dtype=object)
    table = table.join(tests.drop(columns=["feature", "n", "weight", "note"])).reindex(range(len(features)))
    table[TEXTS] = table[TEXTS].astype(object).where(table[TEXTS].notna(), "")
    table[[*outcome.measure.interval("landmark_{}", 0, 0), "landmark_p"]] = np.nan
    for row, feature in enumerate(features):
        if feature.kind == "treatment":
            found = _among_the_treated(outcome, feature)
            table.loc[row, list(found)] = list(found.values())
    return table.assign(**{flag: table[f"{flag}_q"] <= fdr for flag in FLAGS})


def _among_the_treated(outcome: Outcome, feature: Group) -> dict[str, Any]:
    """Members against the other treated patients: an association, since nobody randomized it."""
    members, others = feature.masks
    ((estimate,), (error,)), p = outcome.compare(outcome.after_landmark & (members | others), members)
    too_few = f"{outcome.why_unknown} to compare its members with the others" if np.isnan(estimate) else ""
    note = notes(NO_COMPARATOR.format(outcome.measure.name), too_few)
    return outcome.measure.interval("landmark_{}", estimate, error) | {"landmark_p": p, "note": note}
