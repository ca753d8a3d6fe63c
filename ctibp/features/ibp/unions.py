"""Unions of alterations that exclude each other, as when a pathway is hit by one of several mutations.

Each member of such a feature is marked by a different column, so its columns do not correlate positively and no
loading can express it. An assay that was not run counts as nothing found: labs often skip the later assays once one
is positive.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy.special import logit

from ctibp.data.types import Measurements
from ctibp.features.types import CERTAIN, Evidence


class Alteration(NamedTuple):
    column: int
    levels: tuple[int, ...]  # that count as altered


def carriers(cells: Measurements, alterations: Sequence[Alteration]) -> np.ndarray:
    """(patients, alterations): 1 for a carrier, 0 for another patient, NaN for one who was not assayed."""
    found = np.empty((len(cells.values), len(alterations)), dtype=np.float32, order="F")
    for carries, (column, levels) in zip(found.T, alterations, strict=True):
        values = cells.values[:, column]
        carries[:] = np.where(np.isnan(values), np.nan, (values[:, None] == levels).any(axis=1))
    return found


@dataclass(frozen=True)
class Union:
    alterations: tuple[Alteration, ...]
    odds: tuple[float, ...]  # of carrying each against none; a patient with several is shared between them

    @classmethod
    def fitted(cls, cells: Measurements, alterations: tuple[Alteration, ...]) -> "Union":
        found = carriers(cells, alterations)
        finds = (found == 1).sum(axis=1, keepdims=True)
        members = ((found == 1) / np.maximum(finds, 1)).sum(axis=0)
        others = ((found == 0) & (finds == 0)).sum(axis=0)
        return cls(alterations, tuple(((members + 0.5) / (others + 0.5)).tolist()))

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "Union":
        pairs = zip(stored["columns"], map(tuple, stored["levels"]), strict=True)
        return cls(tuple(Alteration(*pair) for pair in pairs), tuple(stored["odds"]))

    def to_json(self) -> dict[str, Any]:
        columns, levels = zip(*self.alterations, strict=True)
        return {"columns": list(columns), "levels": list(map(list, levels)), "odds": list(self.odds)}

    @property
    def share(self) -> float:
        return sum(self.odds) / (1 + sum(self.odds))

    def membership(self, cells: Measurements, least_measured: float) -> np.ndarray:
        """NaN without a find, if the assays that were run cover less than this share of the members."""
        found = carriers(cells, self.alterations)
        covered = np.isfinite(found) @ np.array(self.odds) >= least_measured * sum(self.odds)
        return np.where(covered | (found == 1).any(axis=1), self._probability(found), np.nan)

    def score(self, membership: np.ndarray) -> np.ndarray:
        return (membership - self.share) / np.sqrt(self.share * (1 - self.share))

    def evidence(self, cells: Measurements) -> Evidence:
        """A member's log-odds go to the finds, and another patient's to the negative assays, by their odds."""
        found, prior = carriers(cells, self.alterations), float(logit(self.share))
        is_member = (found == 1).any(axis=1, keepdims=True)
        weights = np.where(is_member, found == 1, np.isfinite(found) * self.odds)
        change = np.clip(logit(self._probability(found)), -CERTAIN, CERTAIN) - prior
        terms = weights * (change / np.maximum(weights.sum(axis=1), 1e-9))[:, None]
        hidden = np.eye(len(self.odds), dtype=bool)
        without = np.column_stack([self._probability(np.where(row, np.nan, found)) for row in hidden])
        return Evidence(prior, np.array([each.column for each in self.alterations]), terms, without)

    def _probability(self, found: np.ndarray) -> np.ndarray:
        unassayed = np.isnan(found) @ np.array(self.odds)
        return np.where((found == 1).any(axis=1), 1.0, unassayed / (1 + unassayed))
