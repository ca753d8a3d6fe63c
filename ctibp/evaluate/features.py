"""The table of features."""

import numpy as np
import pandas as pd

from ctibp.data.types import Trial
from ctibp.describe.signatures import label
from ctibp.evaluate.subgroups.effects import Comparison
from ctibp.features.types import Feature
from ctibp.outcomes.survival import cox
from ctibp.outcomes.survival.landmark import Landmark
from ctibp.stats.estimates import notes, ratio

QUESTIONS = ("prognostic", "predictive")
NO_COMPARATOR = "formed on treatment, so it has no randomized comparator and no hazard ratio for the drug"
AT_LANDMARK = ["landmark_hazard_ratio", "landmark_hazard_ratio_lower", "landmark_hazard_ratio_upper", "landmark_p"]


def describe_features(trial: Trial, features: tuple[Feature, ...], signatures: pd.DataFrame) -> pd.DataFrame:
    """What can be said without the endpoint."""
    columns = {column.name: column for column in trial.measurements.columns}
    own = [signatures[signatures["feature"] == feature.name] for feature in features]
    size = np.array([feature.membership.sum() for feature in features])
    eligible = {"global": len(trial.treated), "treatment": trial.treated.sum()}
    share = size / [eligible[feature.kind] for feature in features]
    labels = [label(signature, columns) for signature in own]
    # Two cuts of one continuum have the same leading markers.
    labels = [
        f"{text}; {x:.0%} of patients" if labels.count(text) > 1 else text
        for text, x in zip(labels, share, strict=True)
    ]
    return pd.DataFrame(
        {
            "feature": np.array([feature.name for feature in features], dtype=object),
            "kind": np.array([feature.kind for feature in features], dtype=object),
            "label": np.array(labels, dtype=object),
            "size": size,
            "share": share,
            "stability": np.array([feature.stability for feature in features]),
            "shape": np.array([feature.shape for feature in features], dtype=object),
            "markers": np.array([signature["significant"].sum() for signature in own], dtype=int),
        }
    )


def feature_results(
    comparison: Comparison,
    features: tuple[Feature, ...],
    tests: pd.DataFrame,
    landmark: Landmark | None,
    *,
    horizon: float,
    fdr: float,
) -> pd.DataFrame:
    """What the endpoint says of each feature. The global ones come first, with a row of `tests` each."""
    randomized = _randomized(comparison, [f for f in features if f.kind == "global"], tests, horizon)
    table = randomized.reindex(range(len(features)))
    table[AT_LANDMARK] = np.nan
    for row, feature in enumerate(features):
        if feature.kind == "treatment" and landmark:
            found = landmark.compare(feature)
            table.loc[row, list(found)] = list(found.values())
            too_few = "too few events after the landmark" if np.isnan(found["landmark_hazard_ratio"]) else ""
            table.loc[row, "note"] = notes(NO_COMPARATOR, too_few)
    for place, question in enumerate(QUESTIONS, table.columns.get_loc("support")):
        table.insert(place, question, table[f"{question}_q"] <= fdr)
    return table[[*table.columns.drop("note"), "note"]]


def by_relevance(table: pd.DataFrame) -> list[str]:
    """Feature names: the predictive ones, then the rest by their smallest p-value about the endpoint."""
    smallest = table[["prognostic_p", "predictive_p", "landmark_p"]].min(axis=1).fillna(1)
    return list(table["feature"].iloc[np.lexsort((smallest, ~table["predictive"]))])


def members_of(features: list[Feature], patients: int) -> np.ndarray:
    """(patients, features): more likely a member than not."""
    return np.reshape([feature.membership for feature in features], (-1, patients)).T > 0.5


def _randomized(comparison: Comparison, features: list[Feature], tests: pd.DataFrame, horizon: float) -> pd.DataFrame:
    members = members_of(features, len(comparison.time))
    shown = [*(f"{question}_{value}" for question in QUESTIONS for value in "pq"), "support"]
    table = {name: tests[name].to_numpy(float) for name in shown} | comparison.split(members, ~members, horizon)
    table |= ratio("prognostic_hazard_ratio", *cox.slopes(comparison.within_arms, members.astype(float)))
    reasons = zip(tests["note"], table["note"], strict=True)
    return pd.DataFrame(table | {"note": np.array([notes(*pair) for pair in reasons], dtype=object)})
