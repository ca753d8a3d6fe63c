"""What a fit of one trajectory hands to the later layers."""

from dataclasses import dataclass

import numpy as np

from ctibp.data.types import Column, Measurements
from ctibp.data.visits import Scale, Visits


@dataclass(frozen=True)
class Trajectory:
    """A change is from the start: in the values' unit on the linear scale, and in percent on the log scale."""

    visits: Visits  # of the patients who have two or more
    scale: Scale
    shapes: tuple[str, ...]  # each cluster in words, from the one that ends lowest
    clusters: np.ndarray  # (patients,) indexes into `shapes`; NaN with fewer than two visits
    probability: np.ndarray  # (patients,) of that cluster
    final_change: np.ndarray  # (patients,) of each one's own curve, at the last of `times`
    changes: np.ndarray  # (visits,) as observed
    times: np.ndarray  # (points,)
    curves: np.ndarray  # (3, clusters, points) each cluster's change, with its lower and upper 95% limit
    agreement: float  # the least share of patients whom one chain puts where all together do

    @property
    def name(self) -> str:
        return self.visits.name

    @property
    def labels(self) -> tuple[str, ...]:
        """Clusters with the same words go by their numbers too."""
        numbered = enumerate(self.shapes, 1)
        return tuple(shape if self.shapes.count(shape) == 1 else f"{shape} ({number})" for number, shape in numbered)

    @property
    def sizes(self) -> np.ndarray:
        return np.bincount(self.clusters[~np.isnan(self.clusters)].astype(int))

    def as_column(self) -> Measurements:
        """For the tests and the treatment-specific features. With one shape, patients differ only in degree."""
        shape, change = self.visits.column_names
        title, until = self.visits.title, self.visits.until
        if len(self.shapes) == 1:
            unit = "%" if self.scale == "log" else ""
            column = Column(change, "real", (), until, label=f"Fitted change in {title}", unit=unit)
            return Measurements.of_column(column, self.final_change)
        column = Column(shape, "categorical", self.labels, until, label=f"Course of {title}")
        return Measurements.of_column(column, self.clusters)
