"""Recognisable parts of a group that a panel or a rule leaves out, such as the carriers of a rare mutation."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from ctibp.describe.explain.conditions import MOST_MARKERS, MarkerCondition, conditions_about
from ctibp.describe.explain.training import prepare
from ctibp.features.markers import Markers

MOST_PARTS, FEWEST_MISSED = 3, 3
BY_CHANCE = 0.05  # that a part is named, over all the markers, when the missed members have nothing in common


def missed_parts(
    markers: Markers, chances: np.ndarray, eligible: np.ndarray, members: np.ndarray
) -> Iterator[dict[str, Any]]:
    """Conditions whose patients are mostly members, and whose members are mostly not selected."""
    cells, left_out = markers.measurements, eligible & (chances <= 0.5)
    unexplained = left_out.copy()
    for _ in range(MOST_PARTS):
        for condition in _common_to_members(markers, unexplained, members):
            meets = eligible & (condition.truth(cells) == 1)
            found, missed = (meets & members).sum(), (meets & members & left_out).sum()
            if 2 * missed > found:
                yield {"condition": condition.words(cells), "patients": meets.sum(), "members": found, "missed": missed}
                unexplained &= ~meets
                break
        else:
            return


def _common_to_members(markers: Markers, among: np.ndarray, members: np.ndarray) -> list[MarkerCondition]:
    """Those that pick out members among these patients beyond chance, the surest first."""
    rows = np.flatnonzero(among)
    if members[rows].sum() < FEWEST_MISSED or members[rows].all():
        return []
    from scipy.stats import hypergeom  # slow to import, and `plan` and `confirm` never get here

    training, found = prepare(markers, rows, members[rows].astype(float), MOST_MARKERS), []
    for marker, correlation in zip(training.pool.tolist(), training.correlation, strict=True):
        conditions = conditions_about(training, marker, bool(correlation > 0))
        for condition in conditions:
            meets = condition.truth(markers.measurements)[rows] == 1
            hits, tries = (meets & members[rows]).sum(), 2 * len(conditions) * len(markers.column)
            if hits >= FEWEST_MISSED and 2 * hits > meets.sum():
                found.append((tries * hypergeom.sf(hits - 1, len(rows), members[rows].sum(), meets.sum()), condition))
    return [condition for p, condition in sorted(found, key=lambda each: each[0]) if p < BY_CHANCE]
