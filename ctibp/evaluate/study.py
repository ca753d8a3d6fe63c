"""What every question shares: the cohort, its features and its markers."""

from dataclasses import dataclass, field

import pandas as pd

from ctibp.data.cohort import Cohort
from ctibp.describe.features import Description, describe
from ctibp.features.groups import Group
from ctibp.features.markers import Markers
from ctibp.features.trajectories.types import Trajectory
from ctibp.features.types import Fit


@dataclass(frozen=True)
class Study:
    cohort: Cohort
    fit: Fit
    description: Description
    markers: Markers  # those that are explored: the global features and the baseline columns
    trajectories: tuple[Trajectory, ...] = ()
    foretelling: dict[str, pd.DataFrame] = field(default_factory=dict)  # by trajectory, its baseline markers

    @property
    def features(self) -> list[Group]:
        return [Group.of_feature(feature) for feature in self.fit.features]

    @property
    def subgroups(self) -> list[Group]:
        return [Group.of_subgroup(*each) for each in self.cohort.subgroups.items()]


def make_study(cohort: Cohort, fit: Fit, fdr: float) -> Study:
    columns = Markers(cohort.measurements.baseline())
    return Study(cohort, fit, describe(cohort, fit, columns, fdr), with_features(columns, fit))


def with_features(columns: Markers, fit: Fit) -> Markers:
    return columns.with_groups([Group.of_feature(feature) for feature in fit.features if feature.kind == "global"])
