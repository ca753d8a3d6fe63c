"""The tests of one group that was fixed before the outcomes were seen."""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from ctibp.evaluate.screen.contrasts import Contrasts
from ctibp.evaluate.screen.guard import guarded_statistics
from ctibp.evaluate.screen.prognostic import prognostic_z
from ctibp.features.groups import MEMBERS, Group
from ctibp.features.markers import Markers
from ctibp.outcomes.outcome import Outcome


class GroupTest(NamedTuple):
    """Each z is the normal deviate of its p-value, signed as in `Screen`; NaN if there is no test."""

    testable: bool  # enough patients are on each side
    prognostic_z: float
    predictive_z: float = np.nan  # on the scale of the effect's own measure
    # One-sided, in the direction of the interaction. A flag needs both to be small too.
    ranks_p: float = np.nan  # that it shows in the ranks of a continuous outcome as well
    beyond_risk_p: float = np.nan  # that it is more than the group's prognostic strength could explain


def group_test(outcome: Outcome, membership: np.ndarray) -> GroupTest:
    """It adjusts for no other marker, and involves no random draw."""
    group = Group("", "subgroup", MEMBERS, membership=membership)
    markers = Markers(outcome.trial.measurements.select([])).with_groups([group])
    prognostic = GroupTest(bool(markers.testable[0]), float(prognostic_z(markers, outcome)[0]))
    if not outcome.trial.controlled or not (found := guarded_statistics(Contrasts(markers), outcome)).tested[0]:
        return prognostic
    return prognostic._replace(
        predictive_z=float(found.own_scale.deviates(np.array([0]))[0]),
        ranks_p=float(ndtr(-found.found.z[0] * np.sign(found.own_scale.z[0]))),
        beyond_risk_p=float(found.beyond_risk_p[0]),
    )
