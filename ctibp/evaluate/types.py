"""What the analysis of one question hands to the report: finished numbers.

The tables' columns are declared in `report/schemas.py`, and docs/outputs.md says what they mean. An estimate `x`
comes with its 95% interval in `x_lower` and `x_upper`. What cannot be estimated is NaN in a table and None in
`summary`, with the reason in `note`. Text is "" when there is none.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ctibp.features.groups import Split
from ctibp.outcomes.measures import Measure
from ctibp.outcomes.types import Panel

FLAGS = ("prognostic", "predictive")


@dataclass(frozen=True)
class Shown:
    """A group whose outcomes are drawn."""

    split: Split
    panels: tuple[Panel, ...]  # the arms inside it, then outside; of a treatment feature, one panel of both sides


@dataclass(frozen=True)
class MarkerEffect:
    """The drug's effect along a continuous marker."""

    column: str
    values: np.ndarray  # (points,) in the column's units, from its 5th to its 95th percentile
    effect: np.ndarray
    lower: np.ndarray
    upper: np.ndarray
    rug: np.ndarray  # at most 200 evenly ranked observed values within that range
    log_scale: bool  # the marker is positive and skewed


@dataclass(frozen=True)
class Analysis:
    measure: Measure
    summary: dict[str, Any]  # JSON-ready; `report/summary.py` declares it
    patients: pd.DataFrame  # the whole cohort
    subpopulations: pd.DataFrame
    subgroups: pd.DataFrame
    features: pd.DataFrame
    biomarkers: pd.DataFrame
    forest: pd.DataFrame
    baseline: pd.DataFrame
    more_tables: dict[str, pd.DataFrame]  # that only this kind of outcome has
    overall: Panel
    subpopulation_panels: tuple[Panel, ...]  # the arms in each pattern that is known at baseline
    shown: tuple[Shown, ...]  # every declared subgroup and feature, then the columns that are findings or leads
    marker_effects: tuple[MarkerEffect, ...]  # at most 6 continuous markers, by predictive p
    on_treatment: pd.DataFrame  # empty if nothing was measured then
    cluster_panels: dict[str, tuple[Panel, ...]]  # by trajectory, one for each arm

    @property
    def controlled(self) -> bool:
        return "control" in self.summary["arms"]

    @property
    def panels(self) -> list[Panel]:
        sets = [self.subpopulation_panels, *(each.panels for each in self.shown), *self.cluster_panels.values()]
        return [self.overall, *(panel for panels in sets for panel in panels)]


@dataclass(frozen=True)
class JointAnalysis:
    """The fit that saw the endpoint. It describes: nothing here is a test about the endpoint."""

    measure: Measure
    patients: pd.DataFrame
    subpopulations: pd.DataFrame
    features: pd.DataFrame
    signatures: pd.DataFrame  # without the endpoint's column
    summary: dict[str, Any]  # as in Analysis: the horizon, and what defines the subpopulations
