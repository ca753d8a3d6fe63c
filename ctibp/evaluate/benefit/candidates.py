"""Which columns the forest is given. Large blocks come in through the features, and by their few clear columns."""

import numpy as np
from scipy.special import ndtri

from ctibp.evaluate.benefit.forest.inputs import Input
from ctibp.features.markers import Markers
from ctibp.stats.estimates import divide

MOST_GIVEN, MOST_CHOSEN = 300, 50
FALSE_CHOICE = 0.05  # the chance of choosing any column of noise, for prognosis and again for the effect


def always_given(markers: Markers) -> np.ndarray:
    """(markers,) bool: the named columns and each glob, whole and the smallest first, while they fit."""
    sizes = np.bincount(markers.family, markers.testable)
    order = np.argsort(sizes, kind="stable")
    return markers.testable & np.isin(markers.family, order[sizes[order].cumsum() <= MOST_GIVEN])


def choose_markers(markers: Markers, observed: np.ndarray, treated: np.ndarray, patients: np.ndarray) -> np.ndarray:
    """(markers,) bool, from these patients' outcomes alone.

    The bar is Bonferroni's. The forest cannot allow for a choice that it did not see, so it would fit the best of
    thousands of noise columns as if they were real.
    """
    given = always_given(markers)
    if not (others := markers.testable & ~given).any():
        return given
    residuals = np.zeros(len(observed))
    for arm in (patients[treated[patients]], patients[~treated[patients]]):
        residuals[arm] = observed[arm] - observed[arm].mean()
    weights = np.array([residuals, residuals * (treated - treated[patients].mean())])
    strength = np.zeros(len(given))
    for chunk in markers.chunks():
        x = markers.values[:, chunk]
        strength[chunk] = np.abs(divide(weights @ x, np.sqrt(weights**2 @ (x * x)), 0.0)).max(axis=0) * others[chunk]
    strongest = np.argsort(-strength, kind="stable")[:MOST_CHOSEN]
    given[strongest] |= strength[strongest] > -ndtri(FALSE_CHOICE / 2 / others.sum())
    return given


def as_input(markers: Markers, marker: int) -> Input:
    return Input(markers.measurements.columns[markers.column[marker]].name, "column", int(markers.level[marker]))
