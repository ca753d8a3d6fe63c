"""Exact updates of a regression's coefficients, for counts and for normal values alike.

A shift d in a row's linear predictor adds `slope * d - curvature * bend(d)` to the log-likelihood, where the bend
is exp(d) - 1 - d for counts and d^2 / 2 for normal values. So a sampler need know no more of the outcome.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy import float32

from ctibp.compiled.draws import normal, uniform
from ctibp.compiled.options import step
from ctibp.compiled.special import HALF, ONE, ZERO, exp

ALWAYS = 50.0  # as the log-odds of a coefficient that is never zero


class Rows(NamedTuple):
    """Arrays are (rows,) float32."""

    predictor: np.ndarray
    slope: np.ndarray
    curvature: np.ndarray
    direction: np.ndarray  # what the predictor gains from a unit of the coefficient that is being drawn
    are_counts: bool
    climbing: bool  # accept whatever fits better: far from the mode, a Newton step is too long to be reversed


def empty_rows(count: int, are_counts: bool) -> Rows:
    predictor, slope, curvature, direction = np.zeros((4, count), dtype=float32)
    return Rows(predictor, slope, curvature, direction, are_counts, climbing=False)


@step
def bend(shift: float32, are_counts: bool) -> tuple[float32, float32]:
    """And its derivative. Near zero a series takes over, since the exponential's error would add up over rows."""
    square = HALF * shift * shift
    series = square * (ONE + shift * (float32(1 / 3) + shift * (float32(1 / 12) + shift * float32(1 / 60))))
    counted = series if abs(shift) < float32(0.2) else exp(shift) - ONE - shift
    return (counted, counted + shift) if are_counts else (square, shift)


@step
def try_shift(rows: Rows, distance: float) -> tuple[float, float, float]:
    """The log-likelihood's gain at this distance along `direction`, and its slope and curvature there."""
    gain = slope = curvature = ZERO
    length, growing = float32(distance), float32(rows.are_counts)
    for i in range(len(rows.slope)):
        x, weight = rows.direction[i], rows.curvature[i]
        bent, rise = bend(length * x, rows.are_counts)
        gain += rows.slope[i] * length * x - weight * bent
        slope += (rows.slope[i] - weight * rise) * x
        curvature += weight * (ONE + growing * rise) * x * x
    return np.float64(gain), np.float64(slope), np.float64(curvature)


@step
def shift(rows: Rows, distance: float) -> None:
    length, growing = float32(distance), float32(rows.are_counts)
    for i in range(len(rows.slope)):
        change = length * rows.direction[i]
        lost = rows.curvature[i] * bend(change, rows.are_counts)[1]
        rows.predictor[i] += change
        rows.slope[i] -= lost
        rows.curvature[i] = max(rows.curvature[i] + growing * lost, ZERO)


@step
def draw_coefficient(stream: np.ndarray, rows: Rows, value: float, spread: float, log_odds: float) -> float:
    """Update the coefficient of `direction`, whose prior is N(0, spread^2) at these log-odds and otherwise zero.

    A Metropolis-Hastings step proposes from the posterior that a quadratic log-likelihood would give (Gamerman, 1997).
    """
    slope, curvature = _derivatives(rows)
    pull, precision = slope + curvature * value, curvature + spread**-2
    evidence = _log_evidence(pull, precision, spread, log_odds)
    new = 0.0
    if uniform(stream) > math.exp(-evidence):
        new = pull / precision + normal(stream) / math.sqrt(precision)
    if new == value:
        return value
    gain, slope_back, curvature_back = try_shift(rows, new - value)
    pull_back = slope_back + curvature_back * new
    forth = evidence + new * (curvature * new / 2 - pull)  # the log of the prior over the proposal
    back = _log_evidence(pull_back, curvature_back + spread**-2, spread, log_odds)
    back += value * (curvature_back * value / 2 - pull_back)
    if math.log(uniform(stream)) < gain + forth - back or (rows.climbing and gain > 2):
        shift(rows, new - value)
        return new
    return value


@step
def _derivatives(rows: Rows) -> tuple[float, float]:
    slope = curvature = ZERO
    for i in range(len(rows.slope)):
        x = rows.direction[i]
        slope += rows.slope[i] * x
        curvature += rows.curvature[i] * x * x
    return np.float64(slope), np.float64(curvature)


@step
def _log_evidence(pull: float, precision: float, spread: float, log_odds: float) -> float:
    """Minus the log of the chance that zero is proposed."""
    odds = log_odds + (pull * pull / precision - math.log(precision * spread * spread)) / 2
    return max(odds, 0.0) + math.log1p(math.exp(-abs(odds)))
