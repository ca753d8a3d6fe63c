"""What every kind of outcome supplies: working models for the tests, effects, and summaries.

Subgroups come as (patients, subgroups) masks, and a soft group as each patient's weight in it.
"""

import copy
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd

from ctibp.data.types import Measurements, Trial
from ctibp.outcomes.measures import Measure
from ctibp.outcomes.types import Panel, Series
from ctibp.outcomes.working import Arms
from ctibp.stats.estimates import Estimate
from ctibp.stats.newton import Maximum

Summariser = Callable[[np.ndarray], dict[str, Any]]


class Outcome(ABC):
    measure: ClassVar[Measure]
    benefit: int  # the sign of an effect that helps
    why_unknown: ClassVar[str]  # an effect could not be estimated

    def __init__(self, trial: Trial) -> None:
        self.trial, self.treated, self.strata = trial, trial.treated, trial.strata
        self.everyone = np.ones((len(self.treated), 1), dtype=bool)

    @property
    def scale(self) -> float:
        """The size of an effect that is as large as a log ratio of one."""
        return 1.0

    @abstractmethod
    def working_models(self) -> tuple[Arms, ...]:
        """The first serves every test. An interaction must show in the others too."""

    @abstractmethod
    def drug_effects(self, subgroups: np.ndarray) -> Estimate:
        """Within strata."""

    @abstractmethod
    def slopes(self, scores: np.ndarray, arm: bool | None = None) -> Estimate:
        """Of each column of scores, among those who have it: in one arm, or else within both."""

    @abstractmethod
    def regression(self, rows: np.ndarray, design: np.ndarray) -> Maximum:
        """One model of a few standardised terms, within strata. `design` has only these rows."""

    @abstractmethod
    def compare(self, rows: np.ndarray, group: np.ndarray) -> tuple[Estimate, float]:
        """The group against the other patients of these rows, within strata, and the p-value."""

    def gain(self, subgroup: np.ndarray) -> tuple[float, float, float]:
        """The drug's effect on the measure's absolute scale, with its interval."""
        return np.nan, np.nan, np.nan

    @abstractmethod
    def series(self, label: str, treated: bool, weights: np.ndarray) -> Series: ...

    def summariser(self, arm: np.ndarray, rng: np.random.Generator) -> Summariser:
        """From the weights of a group in this arm to the measure's summaries with their intervals, and a note."""

        def summarise(weights: np.ndarray) -> dict[str, Any]:
            found, key = self.series("", False, weights * arm), self.measure.summaries[-1]
            limits = {f"{key}_lower": found.typical_lower, f"{key}_upper": found.typical_upper}
            return {key: found.typical} | limits | {"note": found.note}

        return summarise

    def arm_summary(self, series: Series) -> dict[str, Any]:
        rows = self.treated == series.treated
        return self.summariser(rows, np.random.default_rng(0))(rows.astype(float))

    def facts(self) -> dict[str, Any]:
        """What summary.json says of this kind of outcome alone."""
        return {}

    def more_of_overall(self, effect: Estimate) -> dict[str, float]:
        """What this kind of outcome adds to the overall effect and its gain."""
        return {}

    def more_tables(self, subgroups: Mapping[str, np.ndarray]) -> dict[str, pd.DataFrame]:
        """Tables that only this kind of outcome has, about the subgroups that are shown."""
        return {}

    @abstractmethod
    def as_column(self, name: str) -> Measurements:
        """The outcome as one more measurement on treatment, for the joint fit."""

    def without_columns(self) -> Self:
        """A copy that is cheap to send to a worker."""
        light = copy.copy(self)
        light.trial = replace(self.trial, patients=(), measurements=self.trial.measurements.select([]))
        return light

    def counts(self, subgroups: np.ndarray, pattern: str = "{}") -> dict[str, np.ndarray]:
        counts = {pattern.format("patients"): subgroups.sum(axis=0)}
        if (events := self.trial.endpoint.events) is not None:
            counts[pattern.format("events")] = subgroups[events].sum(axis=0)
        return counts

    def panel(self, title: str, weights: np.ndarray | float = 1.0) -> Panel:
        """A group's arms side by side."""
        arms = (False, True)[not self.trial.controlled :]
        series = (self.series(self.trial.arm_names[arm], arm, weights * (self.treated == arm)) for arm in arms)
        return Panel(title, tuple(series))

    def followed_past(self, landmarks: np.ndarray) -> np.ndarray:
        """(patients, landmarks) whose outcome was still open then. Without a time, everyone's is taken to be."""
        return np.ones((len(self.treated), len(landmarks)), dtype=bool)

    def panel_from(self, title: str, landmark: float, arm: bool, groups: Mapping[str, np.ndarray]) -> Panel:
        """Groups of one arm's patients that were known by the landmark."""
        rows = 1.0 * (self.treated == arm)
        return Panel(title, tuple(self.series(label, arm, rows * group) for label, group in groups.items()))

    @property
    def after_landmark(self) -> np.ndarray:
        """The treated patients in whom what was measured on treatment can be related to the outcome."""
        return self.treated

    def landmark_facts(self) -> dict[str, Any] | None:
        return None

    def landmark_panel(self, name: str, membership: np.ndarray) -> Panel:
        sides = {"Others": 1 - membership, "Members": membership}
        series = (self.series(label, True, np.nan_to_num(side) * self.treated) for label, side in sides.items())
        return Panel(f"{name} among the treated" if self.trial.controlled else name, tuple(series))
