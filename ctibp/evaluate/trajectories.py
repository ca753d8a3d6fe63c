"""What goes with a trajectory's clusters: the baseline markers that foretell them, and the outcomes that follow."""

import numpy as np
import pandas as pd

from ctibp.data.cohort import Cohort
from ctibp.data.endpoints import Binary
from ctibp.data.types import Trial
from ctibp.evaluate.screen.prognostic import prognostic_z
from ctibp.features.markers import PER_DEVIATION, Markers
from ctibp.features.trajectories.types import Trajectory
from ctibp.outcomes.kinds import outcome_of
from ctibp.outcomes.outcome import Outcome
from ctibp.outcomes.types import Panel
from ctibp.stats.estimates import two_sided
from ctibp.stats.multiplicity import benjamini_hochberg

MOST_UNFLAGGED = 20  # markers listed for a cluster, beyond those that foretell it


def foretelling_markers(cohort: Cohort, markers: Markers, trajectory: Trajectory, fdr: float) -> pd.DataFrame:
    """Each cluster against the others, within the arms. Of two clusters, the second says it all."""
    rows, count = ~np.isnan(trajectory.clusters), len(trajectory.shapes)
    markers, clusters = markers.of_patients(rows), range(count) if count > 2 else range(1, count)
    outcomes = [_membership(cohort, rows, trajectory.clusters == cluster) for cluster in clusters]
    z = np.reshape([prognostic_z(markers, outcome) for outcome in outcomes], (len(outcomes), len(markers.owner)))
    tables = []
    for cluster, outcome, own_z, q in zip(clusters, outcomes, z, benjamini_hochberg(two_sided(z)), strict=True):
        listed = min(np.isfinite(own_z).sum(), (q <= fdr).sum() + MOST_UNFLAGGED)
        shown = np.argsort(-np.abs(own_z), kind="stable")[:listed]
        table = _odds_ratios(markers, shown, outcome).assign(z=own_z[shown], p=two_sided(own_z[shown]), q=q[shown])
        tables.append(table.assign(trajectory=trajectory.name, cluster=cluster + 1, foretells=q[shown] <= fdr))
    return pd.concat(tables, ignore_index=True) if tables else pd.DataFrame()


def _membership(cohort: Cohort, rows: np.ndarray, member: np.ndarray) -> Outcome:
    """Being in the cluster, as a binary outcome."""
    endpoint, nothing = Binary("", "", 1.0 * member[rows]), cohort.measurements.select([]).of_patients(rows)
    return outcome_of(Trial((), cohort.treated[rows], ("", ""), endpoint, np.zeros(rows.sum(), np.int64), nothing))


def _odds_ratios(markers: Markers, shown: np.ndarray, outcome: Outcome) -> pd.DataFrame:
    names = [*(group.name for group in markers.groups), *markers.measurements.names]
    scores, contrasts = markers.scores(shown), np.full(len(shown), PER_DEVIATION, dtype=object)
    for place in np.flatnonzero(markers.two_valued[shown]):
        group = markers.group(shown[place])
        scores[:, place], contrasts[place] = group.membership, group.sides[0]
    ratios = outcome.measure.interval("{}", *outcome.slopes(scores))
    return pd.DataFrame({"marker": [names[owner] for owner in markers.owner[shown]], "contrast": contrasts, **ratios})


def cluster_panels(outcome: Outcome, trajectory: Trajectory, rows: np.ndarray) -> tuple[Panel, ...]:
    """For each arm, its clusters' outcomes from the landmark on. `rows` are the question's."""
    if len(trajectory.shapes) == 1:
        return ()
    groups = {label: trajectory.clusters[rows] == cluster for cluster, label in enumerate(trajectory.labels)}
    return tuple(
        outcome.panel_from(f"{trajectory.name} in {outcome.trial.arm_names[arm]}", trajectory.visits.until, arm, groups)
        for arm in (False, True)[not outcome.trial.controlled :]
    )
