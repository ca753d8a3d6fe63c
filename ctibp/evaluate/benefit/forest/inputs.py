"""The forest's inputs: features, declared subgroups and columns, in bins that can be applied to other patients."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
from scipy.special import ndtri

from ctibp.data.types import Measurements
from ctibp.evaluate.benefit.forest.kernels.state import MISSING, BinnedInputs
from ctibp.features.groups import RANKED
from ctibp.stats.ranks import bin_starts

BINS = 100


class Input(NamedTuple):
    name: str
    kind: Literal["score", "membership", "subgroup", "column"]  # a feature has the first two
    level: int = RANKED  # of a categorical column: the one that it indicates


@dataclass(frozen=True)
class Baseline:
    """All that is known of some patients before treatment."""

    measurements: Measurements
    derived: Mapping[Input, np.ndarray]  # (patients,) for each feature and subgroup; NaN if unknown

    @classmethod
    def of(
        cls,
        measurements: Measurements,
        scores: Mapping[str, np.ndarray],
        memberships: Mapping[str, np.ndarray],
        subgroups: Mapping[str, np.ndarray],
    ) -> "Baseline":
        derived = {Input(name, "score"): values for name, values in scores.items()}
        derived |= {Input(name, "membership"): values for name, values in memberships.items()}
        return cls(measurements, derived | {Input(name, "subgroup"): values for name, values in subgroups.items()})

    def of_patients(self, rows: np.ndarray) -> "Baseline":
        return Baseline(self.measurements.of_patients(rows), {key: each[rows] for key, each in self.derived.items()})

    def values(self, inputs: Sequence[Input]) -> np.ndarray:
        """(inputs, patients); NaN if missing. "<5" lies just below 5."""
        cells = self.measurements
        places = {name: place for place, name in enumerate(cells.names)}
        values = np.full((len(inputs), len(cells.values)), np.nan)
        for row, each in zip(values, inputs, strict=True):
            if each.kind != "column":
                row[:] = self.derived.get(each, np.nan)
            elif (place := places.get(each.name)) is not None:
                own, bounds = cells.values[:, place], cells.bounds[:, place]
                row[:] = own if each.level == RANKED else np.where(np.isnan(own), np.nan, own == each.level)
                row[bounds != 0] += (1e-9 * bounds * np.maximum(np.abs(own), 1e-9))[bounds != 0]
        return values


@dataclass(frozen=True)
class Binning:
    """Arrays are (inputs, BINS + 1), by bin. Bins count from 1 and hold about equal numbers of patients."""

    inputs: tuple[Input, ...]
    upper: np.ndarray  # limits; infinite from the last bin on
    scores: np.ndarray  # standardised, for the linear terms
    above: np.ndarray  # the share of patients in higher bins

    @classmethod
    def of(cls, baseline: Baseline, inputs: Sequence[Input]) -> "Binning":
        """Columns come last. Inputs that do not vary are dropped."""
        found = {each: _bin(values, each) for each, values in zip(inputs, baseline.values(inputs), strict=True)}
        kept = {each: table for each, table in found.items() if table is not None}
        return cls(tuple(kept), *np.reshape([*kept.values()], (-1, 3, BINS + 1)).transpose(1, 0, 2))

    def bins(self, baseline: Baseline) -> np.ndarray:
        """(inputs, patients)."""
        values = baseline.values(self.inputs)
        bins = np.empty(values.shape, dtype=np.uint8)
        for row, upper, own in zip(bins, self.upper, values, strict=True):
            row[:] = np.where(np.isnan(own), MISSING, np.searchsorted(upper, own))
        return bins

    def linear(self, bins: np.ndarray) -> np.ndarray:
        return np.take_along_axis(self.scores.astype(np.float32), bins, axis=1)

    def design(self, bins: np.ndarray, controls: int) -> BinnedInputs:
        bins, cuts = np.ascontiguousarray(bins), np.isfinite(self.upper).sum(axis=1)
        derived = sum(each.kind != "column" for each in self.inputs)
        scores, above = map(np.ascontiguousarray, (self.linear(bins), self.above))
        return BinnedInputs(bins, scores, cuts, above, derived, controls)


def _bin(values: np.ndarray, source: Input) -> np.ndarray | None:
    """(3, BINS + 1), as in `Binning`. A membership is a probability, and all else is scored by its normal rank."""
    seen = np.sort(values[~np.isnan(values)])
    if source.kind == "membership":
        seen = seen.round(1)
    if not len(starts := bin_starts(seen, BINS)):
        return None
    shares = np.diff(starts, prepend=0, append=len(seen)) / len(seen)
    scores = seen[np.r_[0, starts]] if source.kind == "membership" else ndtri(shares.cumsum() - shares / 2)
    scores = scores - shares @ scores
    table = np.zeros((3, BINS + 1))
    table[0] = np.r_[-np.inf, (seen[starts - 1] + seen[starts]) / 2, np.full(BINS - len(starts), np.inf)]
    table[1:, 1 : len(shares) + 1] = scores / np.sqrt(shares @ scores**2), 1 - shares.cumsum()
    return table
