"""The columns' statistics as a few uncorrelated sums, for the test of many weak modifiers."""

from typing import NamedTuple

import numpy as np

from ctibp.evaluate.screen.evidence import Diffuse
from ctibp.evaluate.screen.guard import Guarded

NO_SPREAD = 1e-4  # of a component's variance, against that of the weightiest axis
FEWEST_CASES = 10  # in each arm; with fewer, the leading components are single patients


class Components(NamedTuple):
    axes: np.ndarray  # (markers, axes)
    rotation: np.ndarray  # (axes, components)
    terms: np.ndarray  # (patients, components)
    z: np.ndarray  # (components,) less what the risk score explains
    alternative: Diffuse

    @classmethod
    def along(cls, axes: np.ndarray, guarded: Guarded) -> "Components":
        found, markers = guarded.found, slice(len(axes))
        terms = found.terms[:, markers] @ axes
        spread, rotation = np.linalg.eigh(terms.T @ (terms * found.chance * (1 - found.chance)))
        kept = spread > NO_SPREAD * np.einsum("ij,ij->j", axes, axes).max(initial=0)
        kept &= guarded.fewest_cases >= FEWEST_CASES
        spread, rotation = spread[kept], rotation[:, kept] / np.sqrt(spread[kept])
        both = np.nan_to_num([found.z - guarded.shift, guarded.prognosis.left_over * guarded.tested])
        z, trend = both[:, markers].astype(np.float32) @ axes @ rotation
        alternative = Diffuse.weighted(spread / spread.sum(), trend, found.chance.mean())
        return cls(axes, rotation, (terms @ rotation).astype(np.float32), z, alternative)

    @property
    def evidence(self) -> float:
        return float(self.alternative.of(self.z))

    def parts(self, z: np.ndarray) -> np.ndarray:
        """(markers,) shares of the evidence: each one's statistic times its posterior slope, where those agree."""
        slopes = self.axes @ (self.rotation @ self.alternative.posterior(self.z))
        parts = np.maximum(z[: len(slopes)] * slopes, 0)
        return parts / (parts.sum() or 1)
