"""Patients who are in two trials. Ids cannot settle it: trials number from 1, and exports are renumbered."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from ctibp.data.cohort import Cohort
from ctibp.data.endpoints import Endpoint, TimeToEvent
from ctibp.text import fold

MOST_COLUMNS = 60
NEAR = 0.02  # standard deviations; an export may round
MOSTLY = 0.8  # of a patient's values agree between two exports
STRANGERS = 20_000  # random pairs
ODDS = np.log(1000)  # against any coincidence


def shared_patients(first: Cohort, second: Cohort, endpoints: Sequence[tuple[Endpoint, Endpoint]]) -> np.ndarray:
    """(patients,) bool, of the second. It has the first's baseline columns, and each pair is one outcome in both."""
    baseline = first.measurements.baseline()
    ours, theirs = baseline.values, second.measurements.values
    by_name_first = np.argsort([bool(column.block) for column in baseline.columns], kind="stable")
    measured = ~np.isnan(ours).all(axis=0) & ~np.isnan(theirs).all(axis=0)
    columns = by_name_first[measured[by_name_first]][:MOST_COLUMNS]
    at_baseline = ours[:, columns], theirs[:, columns]
    ours, theirs = (
        np.column_stack([cells, *(_values(pair[side]) for pair in endpoints)]) for side, cells in enumerate(at_baseline)
    )
    namesakes = rows_by_id(first, second)
    found = namesakes >= 0
    if found.any():
        pairs = ours[namesakes[found]], theirs[found]
        found[namesakes >= 0] = _alike(*pairs, ours) | _same_outcomes(*(each[:, len(columns) :] for each in pairs))
    # From the surest evidence on, so that strangers are not named. A later cut has other outcomes.
    for cells in ((ours, theirs), at_baseline):
        found = found if found.any() else _same_values(*cells)
    return found


def rows_by_id(first: Cohort, second: Cohort) -> np.ndarray:
    """For each of the second's patients, the first's row with that id, or -1."""
    rows = {fold(patient).lstrip("0"): row for row, patient in enumerate(first.patients)}
    return np.array([rows.get(fold(patient).lstrip("0"), -1) for patient in second.patients])


def _values(endpoint: Endpoint) -> np.ndarray:
    return endpoint.time if isinstance(endpoint, TimeToEvent) else endpoint.values


def _same_values(ours: np.ndarray, theirs: np.ndarray) -> np.ndarray:
    """Whatever the ids. Twins within one trial show how often different patients agree."""
    if not ours.shape[1]:
        return np.zeros(len(theirs), dtype=bool)
    cells = pd.DataFrame(np.vstack([ours, theirs]))
    profile = pd.factorize(pd.util.hash_pandas_object(cells, index=False))[0]
    counts = np.array([np.bincount(part, minlength=profile.max() + 1) for part in np.split(profile, [len(ours)])])
    sizes, twinned = counts.sum(axis=1), counts[0, profile[len(ours) :]] > 0
    expected = ((counts * (counts - 1) / 2).sum() + 1) * sizes.prod() / (sizes * (sizes - 1) / 2).sum()
    if _beyond_chance(counts[0] @ counts[1], expected):
        return twinned
    rarity = -np.log(cells.apply(lambda column: column.map(column.value_counts(normalize=True)))).sum(axis=1).to_numpy()
    bar = rarity[counts.max(axis=0)[profile] > 1].max(initial=np.log(sizes.prod()))
    return twinned & (rarity[len(ours) :] > bar + ODDS)


def _alike(ours: np.ndarray, theirs: np.ndarray, everyone: np.ndarray) -> np.ndarray:
    """Whether pairs with one id agree as strangers do not (Fellegi and Sunter, 1969)."""
    tolerance, rng = NEAR * np.nan_to_num(pd.DataFrame(everyone).std().to_numpy()), np.random.default_rng(0)

    def agreement(one: np.ndarray, other: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        near, compared = np.abs(one - other) <= tolerance, ~np.isnan(one - other)
        return near, near.sum(axis=1) >= MOSTLY * np.maximum(compared.sum(axis=1), 1)

    near, alike = agreement(ours, theirs)
    strangers, strangers_alike = agreement(
        *(cells[rng.integers(len(cells), size=STRANGERS)] for cells in (everyone, theirs))
    )
    if _beyond_chance(alike.sum(), strangers_alike.mean() * len(ours)):
        return alike
    surprise = near @ -np.log(strangers.mean(axis=0) + 1 / len(everyone))
    return alike & (surprise > np.log(len(ours)) + ODDS) & (strangers_alike.mean() * len(ours) < 0.5)


def _same_outcomes(ours: np.ndarray, theirs: np.ndarray) -> np.ndarray:
    """Of pairs with one id, whose samples were perhaps assayed anew. Sorted files agree in part by themselves."""
    same, by_chance = ((cells == theirs).all(axis=1) for cells in (ours, np.roll(ours, len(ours) // 2, axis=0)))
    return same & (same.mean() >= MOSTLY and _beyond_chance(same.sum(), by_chance.sum()))


def _beyond_chance(count: float, expected: float) -> bool:
    """With room for the error in `expected`."""
    return count > 2 * expected + 5 * np.sqrt(expected) + 10
