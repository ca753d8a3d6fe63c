"""The columns' statistics summed along their principal components, for the test of many weak modifiers.

The axes come from the columns alone. Axes fitted to the score residuals would lean towards the arms as they were
assigned, within which the residuals were fitted, and re-randomization would not repeat that.
"""

from typing import NamedTuple

import numpy as np

from ctibp.evaluate.screen.contrasts import Axes
from ctibp.evaluate.screen.evidence import Diffuse
from ctibp.evaluate.screen.guard import Guarded
from ctibp.stats.estimates import divide

NO_SPREAD = 1e-4  # of a component's variance, against that of the weightiest axis
FEWEST_CASES = 10  # in each arm; with fewer, the leading components are single patients


class Components(NamedTuple):
    axes: np.ndarray  # (markers, axes)
    unit: np.ndarray  # (axes,) what standardises each; 0 for one that is left out
    terms: np.ndarray  # (patients, axes)
    z: np.ndarray  # (axes,) less what the risk score explains
    alternative: Diffuse

    @classmethod
    def along(cls, axes: Axes, guarded: Guarded) -> "Components":
        found, markers = guarded.found, slice(len(axes.weights))
        terms = found.terms[:, markers] @ axes.weights
        spread = (found.chance * (1 - found.chance))[:, 0] @ (terms * terms)
        kept = spread > NO_SPREAD * axes.weightiest
        spread *= kept & (guarded.prognosis.model.arms.cases(np.ones((len(terms), 1))).min() >= FEWEST_CASES)
        unit = divide(1.0, np.sqrt(spread), 0.0)
        both = np.nan_to_num([found.z - guarded.shift, guarded.prognosis.left_over * guarded.tested])
        z, trend = both[:, markers].astype(np.float32) @ axes.weights * unit
        alternative = Diffuse.weighted(spread / (spread.sum() or 1), trend, found.chance.mean())
        return cls(axes.weights, unit, (terms * unit).astype(np.float32), z, alternative)

    @property
    def evidence(self) -> float:
        return float(self.alternative.of(self.z))

    def parts(self, z: np.ndarray) -> np.ndarray:
        """(markers,) shares of the evidence: each one's statistic times its posterior slope, where those agree."""
        slopes = self.axes @ (self.unit * self.alternative.posterior(self.z))
        parts = np.maximum(z[: len(slopes)] * slopes, 0)
        return parts / (parts.sum() or 1)
