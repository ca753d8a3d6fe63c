"""The tests of groups that were fixed before the outcomes were seen."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ctibp.data.types import Measurements
from ctibp.evaluate.screen.contrasts import Contrasts
from ctibp.evaluate.screen.guard import guarded_statistics, in_both
from ctibp.features.groups import Group
from ctibp.features.markers import Markers
from ctibp.outcomes.outcome import Outcome
from ctibp.stats.estimates import divide


class GroupTest(NamedTuple):
    """Of an interaction. Each z is signed as in `Screen`, and NaN if there is no test."""

    z: float = np.nan  # the normal deviate of its p-value, on the scale of the effect's own measure
    ranks_z: float = np.nan  # as much of it as shows in the ranks of a continuous outcome too
    guarded_z: float = np.nan  # and as much of that as risk alone could not explain


def group_markers(memberships: Sequence[np.ndarray], columns: Measurements) -> Markers:
    return Markers(columns).with_groups([Group.of_subgroup("", each) for each in memberships])


def interaction_tests(outcome: Outcome, markers: Markers) -> list[GroupTest]:
    """For each of the markers' groups. Their columns serve only the risk model, and nothing is drawn at random."""
    contrasts, groups = Contrasts(markers), np.arange(len(markers.groups))
    if not outcome.trial.controlled:
        return [GroupTest() for _ in groups]
    chosen = contrasts.testable & (contrasts.marker < len(groups))
    found = guarded_statistics(contrasts, outcome, chosen)
    guarded = found.z
    if found.at_equal_risk:  # a lone test has no slack for the garrote's bias, so each group takes that one itself
        direct = found.at_equal_risk.test(contrasts.values, contrasts.present, chosen).z
        guarded = np.where(np.isnan(direct), guarded, in_both(guarded, direct))
    kept = divide(np.abs([found.own_scale.z, found.unguarded, guarded]), np.abs(found.own_scale.z), 0.0)[:, groups]
    z = np.where(found.tested[groups], found.own_scale.deviates(groups), np.nan)
    return [GroupTest(*each) for each in (kept * z).T]
