"""Features that mirror how the data were made: a batch, depth, an assay that was not run, or filled-in values."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.special import fdtrc

from ctibp.data.cohort import Cohort
from ctibp.data.read.codes import levels_not_known
from ctibp.features.types import Feature
from ctibp.text import listing

FOLLOWS, MIRRORS = 0.5, 0.8  # correlations: with a batch or depth; with being unmeasured or filled in
CHANCE = 1e-3
_LEADING, _FEWEST_FILLED = 10, 3  # columns of a signature
_MOST_PATTERNS = 500


class Artefacts:
    def __init__(self, cohort: Cohort) -> None:
        self.omics, self.cells = cohort.omics, cohort.measurements

    def mirrored_by(self, feature: Feature, signature: pd.DataFrame) -> str:
        """In words; empty if there is nothing."""
        leading = [self._places[name] for name in signature["column"][signature["significant"]].head(_LEADING)]
        suspects = [*self._filled_in(leading), *self._made]
        # A union rests on positive results. Its later assays are missing because of those, not the reverse.
        if not feature.alterations:
            suspects = [*self._not_done(leading), *suspects]
            if feature.kind == "global":  # on treatment, who is measured depends on who is still there
                suspects += self._unmeasured
        ties = [(_tie(feature, design), least, words) for words, design, least in suspects]
        found = [(tie, words) for tie, least, words in ties if tie >= least]
        return max(found, key=lambda each: round(each[0], 2))[1] if found else ""

    @cached_property
    def _places(self) -> dict[str, int]:
        return {name: index for index, name in enumerate(self.cells.names)}

    @cached_property
    def _made(self) -> list[tuple[str, np.ndarray, float]]:
        batches = [
            (name, np.where(labels[:, None] == "", np.nan, labels[:, None] == np.unique(labels)), FOLLOWS)
            for name, labels in self.omics.batches.items()
        ]
        return batches + [
            (f"the depth of {name}", sizes[:, None], FOLLOWS) for name, sizes in self.omics.depths.items()
        ]

    @cached_property
    def _unmeasured(self) -> list[tuple[str, np.ndarray, float]]:
        """The patterns of gaps that most baseline columns share."""
        gaps, patterns = np.isnan(self.cells.values), dict[bytes, list[int]]()
        for index in np.flatnonzero(self.cells.at_baseline & (gaps.mean(axis=0) > 0.03)).tolist():
            patterns.setdefault(np.packbits(gaps[:, index]).tobytes(), []).append(index)
        commonest = sorted(patterns.values(), key=len, reverse=True)[:_MOST_PATTERNS]
        return [(f"whether {self._named(own)} was measured", 1.0 * gaps[:, own[:1]], MIRRORS) for own in commonest]

    def _not_done(self, leading: list[int]) -> Iterator[tuple[str, np.ndarray, float]]:
        for index in leading:
            column = self.cells.columns[index]
            if levels := levels_not_known(column.levels):
                yield (
                    f"whether {column.title} was measured",
                    1.0 * np.isin(self.cells.values[:, [index]], levels),
                    MIRRORS,
                )

    def _filled_in(self, leading: list[int]) -> Iterator[tuple[str, np.ndarray, float]]:
        """The same patients have one value in several columns that otherwise vary freely."""
        spikes = {index: spike for index in leading if (spike := self._spike(index)) is not None}
        if len(spikes) >= _FEWEST_FILLED:
            filled = np.all(list(spikes.values()), axis=0)
            if filled.any() and all(self._is_no_floor(index, filled) for index in spikes):
                yield f"values of {self._named(list(spikes))} that were filled in", 1.0 * filled[:, None], MIRRORS

    def _spike(self, index: int) -> np.ndarray | None:
        values = self.cells.values[:, index]
        distinct, counts = np.unique(values[~np.isnan(values)], return_counts=True)
        if self.cells.columns[index].levels or len(distinct) < 10 or counts.max() < max(5, 2 * np.sort(counts)[-2]):
            return None
        return values == distinct[counts.argmax()]

    def _is_no_floor(self, index: int, filled: np.ndarray) -> bool:
        """Women have no reads of Y's genes, and non-smokers no pack years. But nobody has none of a whole panel."""
        values, block = self.cells.values[:, index], self.cells.columns[index].block
        if values[filled][0] > np.nanmin(values):
            return True
        panel = self.cells.values[filled][:, [column.block == block for column in self.cells.columns]]
        return bool(block) and (np.ptp(panel, axis=0) == 0).mean() > 0.95 and not self.cells.bounds[filled, index].any()

    def _named(self, indexes: list[int]) -> str:
        columns = [self.cells.columns[index] for index in indexes]
        return listing(list(dict.fromkeys(column.block or column.title for column in columns)), 3)


def _tie(feature: Feature, design: np.ndarray) -> float:
    return max(_multiple_correlation(feature.membership, design), _multiple_correlation(feature.score, design))


def _multiple_correlation(values: np.ndarray, design: np.ndarray) -> float:
    """Adjusted for the number of terms, and 0 if chance could give it."""
    rows = np.isfinite(values) & np.isfinite(design).all(axis=1)
    if rows.sum() < 10:
        return 0.0
    centred, terms = values[rows] - values[rows].mean(), design[rows] - design[rows].mean(axis=0)
    slopes, _, rank, _ = np.linalg.lstsq(terms, centred, rcond=1e-9)
    spare, total = rows.sum() - rank - 1, centred @ centred
    if not rank or spare < 1 or total < 1e-12:
        return 0.0
    left = max(((centred - terms @ slopes) ** 2).sum() / total, 1e-12)
    beyond_chance = fdtrc(rank, spare, (1 - left) / rank / (left / spare)) < CHANCE
    return float(np.sqrt(max(1 - left * (rows.sum() - 1) / spare, 0))) if beyond_chance else 0.0
