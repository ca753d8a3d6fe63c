"""The rows of the forest plot, taken from the tables so that the two cannot disagree."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from ctibp.evaluate.features import members_of
from ctibp.evaluate.subgroups.effects import SIDES, Comparison
from ctibp.evaluate.types import TOO_FEW
from ctibp.features.markers import Markers
from ctibp.features.types import Feature
from ctibp.stats.estimates import named

MOST_MARKERS = 5
ENDS = ("", "_lower", "_upper")


def forest_table(
    comparison: Comparison,
    overall: dict[str, Any],
    features: list[Feature],
    feature_table: pd.DataFrame,
    markers: Markers,
    marker_table: pd.DataFrame,
    fdr: float,
) -> pd.DataFrame:
    """`marker_table` has each baseline column's name, tests and effects."""
    ratios = [overall[f"hazard_ratio{end}"] for end in ENDS]
    rows = [_row(comparison, ("overall", "", "All patients"), comparison.everyone, ratios, np.nan)]
    members = members_of(features, len(comparison.time))
    for place, found in enumerate(feature_table.head(len(features)).to_dict("records")):
        sides = {"members": members[:, [place]], "others": ~members[:, [place]]}
        rows += _pair(comparison, "feature", found["feature"], list(sides.items()), found, fdr)
    leading = marker_table.dropna(subset="predictive_p").nsmallest(MOST_MARKERS, "predictive_p")
    for found in leading.to_dict("records"):
        halves = zip((found["subgroup"], found["rest"]), markers.sides(np.array([found["marker"]])), strict=True)
        rows += _pair(comparison, "marker", found["column"], list(halves), found, fdr)
    return pd.DataFrame(rows)


def _pair(
    comparison: Comparison,
    kind: str,
    name: str,
    sides: list[tuple[str, np.ndarray]],
    found: Mapping[str, Any],
    fdr: float,
) -> list[dict[str, Any]]:
    test = {"interaction_p": found["predictive_p"], "predictive": found["predictive_q"] <= fdr}
    rows = []
    for side, (subgroup, patients) in zip(SIDES, sides, strict=True):
        ratios = [found[f"hazard_ratio_{side}{end}"] for end in ENDS]
        rows.append(_row(comparison, (kind, name, subgroup), patients, ratios, found[f"shrunken_{side}"]) | test)
    return rows


def _row(
    comparison: Comparison, names: tuple[str, str, str], patients: np.ndarray, ratios: list[float], shrunken: float
) -> dict[str, Any]:
    treated = comparison.treated[:, None]
    counts = (
        comparison.counts(patients)
        | comparison.counts(patients & ~treated, "control_{}")
        | comparison.counts(patients & treated, "treated_{}")
    )
    return {
        **dict(zip(("kind", "name", "subgroup"), names, strict=True)),
        **{name: int(count[0]) for name, count in counts.items()},
        **named("hazard_ratio", *ratios),
        "shrunken": shrunken,
        "interaction_p": np.nan,
        "predictive": False,
        "note": TOO_FEW if np.isnan(ratios[0]) else "",
    }
