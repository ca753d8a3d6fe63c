"""The published model's tables. Its groups were formed from the endpoint, so nothing is tested on it."""

import numpy as np

from ctibp.data.cohort import Cohort
from ctibp.data.types import Measurements
from ctibp.describe.features import describe
from ctibp.evaluate.subgroups.choice import MOST_GROUPS
from ctibp.evaluate.subgroups.subpopulations import definition, patient_table, subpopulation_table
from ctibp.evaluate.types import JointAnalysis
from ctibp.features.groups import Group
from ctibp.features.markers import Markers
from ctibp.features.types import Fit
from ctibp.outcomes.outcome import Outcome
from ctibp.stats.estimates import json_ready
from ctibp.text import unused_name


def with_endpoint(outcome: Outcome) -> Measurements:
    """The trial's columns, and the endpoint as the last."""
    cells = outcome.trial.measurements
    return cells.beside(outcome.as_column(unused_name(outcome.trial.endpoint.name, cells.names)))


def describe_joint(outcome: Outcome, fit: Fit, fitted: Measurements, *, seed: int, fdr: float = 0.05) -> JointAnalysis:
    cohort, features = Cohort.of(outcome.trial), [Group.of_feature(feature) for feature in fit.features]
    description = describe(cohort, fit, Markers(cohort.measurements), fdr, fitted)
    slope = outcome.slopes(np.reshape([feature.membership for feature in features], (-1, len(cohort.patients))).T)
    # A group that the endpoint separates perfectly has no finite slope, and is the most relevant of all.
    order = np.argsort(-np.nan_to_num(np.abs(slope.estimate / slope.error), nan=np.inf), kind="stable")
    chosen = [features[place] for place in sorted(order[:MOST_GROUPS])]
    return JointAnalysis(
        measure=outcome.measure,
        patients=patient_table(cohort, features, chosen),
        subpopulations=subpopulation_table(outcome, chosen, seed, landmark=False),
        features=description.features,
        signatures=description.signatures,
        summary=json_ready({"horizon": outcome.facts().get("horizon")} | definition(chosen)),
    )
