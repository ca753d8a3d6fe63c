"""A network of radial basis functions, whose centres are a Poisson process along the marker's ranks.

A unit's steepness follows the process's intensity at its centre, so the curve can be sharp in one place and smooth in
another. A unit has a flat top, unlike the paper's bells, of which a threshold would take many in line.
"""

from typing import NamedTuple

import numpy as np

STRETCHES = 8  # of the ranks from 0 to 1, each with its own intensity
MOST_UNITS = 40
WIDEST = 0.5  # radii are uniform up to this


class Prior(NamedTuple):
    units: float  # about how many
    sharpness: float  # a unit is logistic(sharpness x intensity x (radius - distance from its centre))
    weight: float  # a unit's standard deviation
    slope: float  # the standard deviation of a linear term, which is there at even odds
    constant: float


class Axis(NamedTuple):
    """(bins,) float32. The rows of the regression are these bins in controls, and then in the treated."""

    ranks: np.ndarray
    scores: np.ndarray


class Net(NamedTuple):
    """`coding` x (constant + slope x score + the weighted sum of units)."""

    prior: Prior
    coding: tuple[float, float]  # for controls and for the treated
    line: np.ndarray  # the constant and the slope
    size: np.ndarray  # (1,) the number of units
    centres: np.ndarray  # (MOST_UNITS,)
    radii: np.ndarray  # (MOST_UNITS,)
    weights: np.ndarray  # (MOST_UNITS,)
    intensity: np.ndarray  # (STRETCHES,) each exponential at the `rate`
    rate: np.ndarray  # (1,)
    curve: np.ndarray  # (bins,) float32: all but the coding, after a sweep
    scratch: np.ndarray  # (bins,) float32


def empty_net(prior: Prior, coding: tuple[float, float], bins: int) -> Net:
    return Net(
        prior=prior,
        coding=coding,
        line=np.zeros(2),
        size=np.zeros(1, dtype=np.int64),
        centres=np.zeros(MOST_UNITS),
        radii=np.zeros(MOST_UNITS),
        weights=np.zeros(MOST_UNITS),
        intensity=np.full(STRETCHES, prior.units),
        rate=np.array([1 / prior.units]),
        curve=np.zeros(bins, dtype=np.float32),
        scratch=np.zeros(bins, dtype=np.float32),
    )
