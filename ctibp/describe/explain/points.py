"""A points score: a few conditions with small whole points (after Ustun and Rudin's SLIM, 2016).

The points are searched as whole numbers. Rounding a regression's coefficients afterwards would lose more.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import expit, xlogy

from ctibp.describe.explain.conditions import MarkerCondition, look_up, truth_table
from ctibp.describe.explain.training import Training, fit_logistic
from ctibp.features.markers import Markers

MOST_CONDITIONS = 5
POINTS = np.array([2, 1, 3])  # the first condition takes the middle value, which leaves room on both sides
RIDGE = 0.1


@dataclass(frozen=True)
class Score:
    conditions: tuple[MarkerCondition, ...]
    points: np.ndarray
    chances: np.ndarray  # the probability of membership at each total, from 0

    def totals(self, markers: Markers) -> np.ndarray:
        """NaN for a patient of whom one condition cannot be told."""
        return self.points @ truth_table(self.conditions, markers.measurements)

    def probability(self, markers: Markers) -> np.ndarray:
        return look_up(self.chances, self.totals(markers))

    def possible_totals(self) -> list[int]:
        totals = {0}
        for points in self.points.tolist():
            totals |= {total + points for total in totals}
        return sorted(totals)


def find_score(training: Training, conditions: Sequence[MarkerCondition]) -> Score | None:
    """Add conditions while they pay, then try to replace each in turn."""
    if not conditions:
        return None
    truths = truth_table(conditions, training.markers.measurements)[:, training.rows]
    membership, chosen = training.membership, dict[int, int]()
    best = _log_likelihood(np.zeros(1), np.array([membership.sum()]), np.array([len(membership)])).item()
    for _ in range(MOST_CONDITIONS):
        likelihood, extended = _best_addition(truths, membership, chosen)
        if likelihood < best + np.log(len(membership)):
            break
        best, chosen = likelihood, extended
    for _ in range(len(chosen)):
        chosen = _best_addition(truths, membership, dict(list(chosen.items())[1:]))[1]
    if not chosen:
        return None
    order = sorted(chosen, key=lambda place: (-chosen[place], place))
    points = np.array([chosen[place] for place in order])
    points //= np.gcd.reduce(points)
    design = np.column_stack([np.ones(len(membership)), points @ truths[order]])
    told = ~np.isnan(design[:, 1])
    constant, slope = fit_logistic(design[told], membership[told], 1.0, RIDGE)
    chances = expit(constant + slope * np.arange(points.sum() + 1))
    return Score(tuple(conditions[place] for place in order), points, chances)


def _best_addition(truths: np.ndarray, membership: np.ndarray, chosen: dict[int, int]) -> tuple[float, dict[int, int]]:
    """Try every condition at every number of points. Patients are grouped by their total so far."""
    so_far = np.array(list(chosen.values())) @ truths[list(chosen)]
    totals = np.unique(so_far[~np.isnan(so_far)])
    in_group = (so_far[:, None] == totals).astype(float)
    patients, members = (
        np.hstack([(truths == 0) @ counted, (truths == 1) @ counted])
        for counted in (in_group, in_group * membership[:, None])
    )
    points = POINTS if chosen else POINTS[:1]
    new_totals = np.array([np.append(totals, totals + each) for each in points])
    likelihood = _log_likelihood(new_totals[:, None], members, patients)
    # Those without a total keep the overall share, so a column that many lack gains little.
    share = membership.mean()
    likelihood += np.isnan(truths + so_far) @ (xlogy(membership, share) + xlogy(1 - membership, 1 - share))
    likelihood[:, list(chosen)] = -np.inf
    value, place = np.unravel_index(likelihood.argmax(), likelihood.shape)
    return likelihood.max(), chosen | {int(place): int(points[value])}


def _log_likelihood(totals: np.ndarray, members: np.ndarray, patients: np.ndarray) -> np.ndarray:
    """Of the best logistic curve along the totals."""
    design = np.stack(np.broadcast_arrays(1.0, totals, members)[:2], axis=-1)
    odds = (design @ fit_logistic(design, members, patients, RIDGE, steps=6)[..., None])[..., 0]
    return (members * odds - patients * np.logaddexp(0, odds)).sum(axis=-1)
