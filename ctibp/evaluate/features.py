"""What one question's outcome says of each feature."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from ctibp.evaluate.immortal_time import fully_followed, guarded_p
from ctibp.evaluate.subgroups.effects import group_table
from ctibp.evaluate.types import FLAGS
from ctibp.features.groups import Group
from ctibp.outcomes.landmark import find_landmark
from ctibp.outcomes.outcome import Outcome
from ctibp.stats.estimates import notes

TEXTS = ["predictive_shape", "withheld"]
NO_COMPARATOR = "formed on treatment, so it has no randomized comparator and no {} for the drug"
LEFT_EARLY = "the difference does not show without the patients in whom another endpoint had ended by the landmark"


def feature_results(
    outcome: Outcome, features: Sequence[Group], tests: pd.DataFrame, fdr: float, first_ends: np.ndarray
) -> pd.DataFrame:
    """The global ones come first, with a row of `tests` each."""
    tested = [feature for feature in features if feature.kind == "global"]
    table = group_table(outcome, tested, tests["weight"].to_numpy())
    table["note"] = np.array([notes(*pair) for pair in zip(tests["note"], table["note"], strict=True)], dtype=object)
    table = table.join(tests.drop(columns=["feature", "n", "weight", "note"])).reindex(range(len(features)))
    table[TEXTS] = table[TEXTS].astype(object).where(table[TEXTS].notna(), "")
    table[[*outcome.measure.interval("landmark_{}", 0, 0), "landmark_p"]] = np.nan
    for row, feature in enumerate(features):
        if feature.kind == "treatment":
            found = _among_the_treated(outcome, feature, fdr, first_ends)
            table.loc[row, list(found)] = list(found.values())
    return table.assign(**{flag: table[f"{flag}_q"] <= fdr for flag in FLAGS})


def _among_the_treated(outcome: Outcome, feature: Group, fdr: float, first_ends: np.ndarray) -> dict[str, Any]:
    """Members against the other treated patients: an association, since nobody randomized it."""
    members, others = feature.masks
    rows = outcome.after_landmark & (members | others)
    fully = fully_followed(first_ends, find_landmark(outcome.trial)[0])[:, 0]
    ((estimate,), (error,)), apparent_p = outcome.compare(rows, members)
    ((again,), _), p_again = outcome.compare(rows & fully, members)
    p = float(guarded_p(apparent_p, estimate, p_again, again))
    note = notes(
        NO_COMPARATOR.format(outcome.measure.name),
        f"{outcome.why_unknown} to compare its members with the others" if np.isnan(estimate) else "",
        LEFT_EARLY if apparent_p <= fdr and not p <= fdr else "",
    )
    return outcome.measure.interval("landmark_{}", estimate, error) | {"landmark_p": p, "note": note}
