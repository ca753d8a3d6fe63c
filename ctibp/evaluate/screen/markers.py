"""Features and baseline columns, made ready for testing. Nothing here depends on arms or outcomes."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from ctibp.data.types import Measurements
from ctibp.features.scores import RANKED, marker_scores
from ctibp.work import chunks

FEWEST_DIFFERING = 5  # patients who must differ from the rest


@dataclass(frozen=True)
class Markers:
    """The features first. A column has one marker, or one for each of three or more unordered levels."""

    values: np.ndarray  # (patients, markers) with mean 0 and variance 1; 0 where missing
    present: np.ndarray  # (patients, markers) bool
    counts: np.ndarray  # (markers,) patients who have it
    owner: np.ndarray  # (markers,) the index of a feature, or the number of features plus that of a column
    level: np.ndarray  # (markers,) as in `Scores`
    family: np.ndarray  # (markers,) 0 for features, 1 for columns declared by name, then one for each glob
    varies: np.ndarray  # (markers,) bool: enough to be tested
    two_valued: np.ndarray  # (markers,) bool
    features: int
    owners: int  # features and declared columns, on-treatment ones included


def prepare(measurements: Measurements, features: Mapping[str, np.ndarray]) -> Markers:
    scores, count = marker_scores(measurements.baseline()), len(features)
    column = np.flatnonzero(measurements.at_baseline)[scores.column]
    values = np.empty((len(scores.values), count + len(column)), order="F")
    values[:, count:] = scores.values
    for index, membership in enumerate(features.values()):
        values[:, index] = membership
    present = ~np.isnan(values)
    varies, two_valued = np.empty((2, values.shape[1]), dtype=bool)
    for chunk in chunks(*values.T.shape):
        varies[chunk], two_valued[chunk] = _variety(values[:, chunk])
        values[:, chunk] = _standardise(values[:, chunk], present[:, chunk])
    blocks = {"": 1}
    family = np.array([blocks.setdefault(c.block, len(blocks) + 1) for c in measurements.columns], dtype=int)
    return Markers(
        values,
        present,
        counts=present.sum(axis=0),
        owner=np.r_[np.arange(count), count + column],
        level=np.r_[np.full(count, RANKED), scores.level],
        family=np.r_[np.zeros(count, dtype=int), family[column]],
        varies=varies,
        two_valued=two_valued,
        features=count,
        owners=count + len(measurements.columns),
    )


def _variety(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    above, below = values > np.fmin.reduce(values), values < np.fmax.reduce(values)
    return np.minimum(above.sum(axis=0), below.sum(axis=0)) >= FEWEST_DIFFERING, ~(above & below).any(axis=0)


def _standardise(values: np.ndarray, present: np.ndarray) -> np.ndarray:
    patients = np.maximum(present.sum(axis=0), 1)
    values = np.where(present, values, 0.0)
    values = (values - values.sum(axis=0) / patients) * present
    return values / np.sqrt(np.maximum((values * values).sum(axis=0) / patients, 1e-20))
