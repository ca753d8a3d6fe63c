"""What a fit hands to the later layers."""

import math
from dataclasses import dataclass
from typing import Any, Literal, Protocol

import numpy as np

from ctibp.data.types import Measurements

Kind = Literal["global", "treatment"]
KINDS: tuple[Kind, Kind] = ("global", "treatment")  # by layer
Shape = Literal["distinct group", "cut continuum", "union"]

CERTAIN = 12.0  # log-odds that stand for a certainty; beyond them single precision resolves no probability


@dataclass(frozen=True)
class Options:
    seed: int = 1
    chains: int = 4
    loadings: Literal["sparse", "gaussian"] = "sparse"
    max_features: int = 30  # for each block of columns
    draws: int | None = None  # kept sweeps a chain before convergence is first judged; None fits the data's size
    max_draws: int | None = None  # the budget for sampling on


@dataclass(frozen=True)
class Feature:
    name: str  # F1, F2, ... or T1, T2, ...
    kind: Kind
    # (patients,) posterior probability; NaN if the feature's columns were not measured; 0 for controls in a
    # treatment feature
    membership: np.ndarray
    stability: float  # agreement between chains, up to 1
    shape: Shape
    # (patients,) graded and higher for members, in standard deviations from the trial's mean; NaN if not measured,
    # as controls are in a treatment feature
    score: np.ndarray
    replicability: float = math.nan  # how well two disjoint halves of the patients agree on the score, up to 1
    group_probability: float = math.nan  # the posterior chance that it is a distinct group
    cut: float | None = None  # a continuum's members are those whose true score lies above this
    alterations: tuple[tuple[str, tuple[int, ...]], ...] = ()  # a union's columns, each with its altered levels


@dataclass(frozen=True)
class Evidence:
    """A feature's log-odds of membership, as the prior's plus one term for each column that it loads on."""

    prior: float
    columns: np.ndarray  # (loaded,) indexes into the measurements that were given
    terms: np.ndarray  # (patients, loaded); 0 for a missing cell, or for a control in a treatment feature
    without: np.ndarray  # (patients, loaded) the membership's probability from all columns but that one

    @property
    def log_odds(self) -> np.ndarray:
        return self.prior + self.terms.sum(axis=1)


class Predictor(Protocol):
    """The fitted model. Columns are matched by name, and one that is absent counts as missing."""

    def kind(self, feature: str) -> Kind: ...

    def evidence(self, feature: str, measurements: Measurements, treated: np.ndarray) -> Evidence: ...

    def fitted_cdf(self, feature: str, column: str, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """P(column <= value) among the feature's members and among the others; a level is its index."""
        ...

    def forget_patients(self) -> None:
        """Drop what it keeps from one call of `evidence` to the next, which is twice as large as the data."""


@dataclass(frozen=True)
class Diagnostics:
    converged: bool
    warnings: tuple[str, ...]  # whole sentences: not converged, a cap was hit
    # By stage ("global", "treatment" or "joint"), as summary.json has them.
    stages: dict[str, dict[str, Any]]
    # (columns,) share of each column's variance that the features predict from the other columns; NaN if constant
    held_out_fit: np.ndarray


@dataclass(frozen=True)
class Fit:
    features: tuple[Feature, ...]  # the reported ones: global, then treatment
    model: Predictor
    diagnostics: Diagnostics
