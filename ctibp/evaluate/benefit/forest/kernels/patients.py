"""Passes over the patients of one tree. Each visits them all under a mask, which vectorises."""

import numpy as np
from numpy import float32, uint8

from ctibp.compiled.options import step
from ctibp.compiled.special import ZERO
from ctibp.evaluate.benefit.forest.kernels.state import MISSING


@step
def send_down(leaf: np.ndarray, node: int, bins: np.ndarray, rule: np.ndarray) -> None:
    parent, left = uint8(node), uint8(2 * node)
    low, high, missing_right = rule[0], rule[1], rule[2] != 0
    for i in range(len(leaf)):
        right = ((bins[i] > low) & (bins[i] <= high)) | ((bins[i] == uint8(MISSING)) & missing_right)
        leaf[i] = uint8(left + uint8(right)) if leaf[i] == parent else leaf[i]


@step
def send_up(leaf: np.ndarray, node: int) -> None:
    parent = uint8(node)
    for i in range(len(leaf)):
        leaf[i] = parent if uint8(leaf[i] >> uint8(1)) == parent else leaf[i]


@step
def sum_in(leaf: np.ndarray, node: int, slope: np.ndarray, curvature: np.ndarray) -> tuple[float, float]:
    slopes = curvatures = ZERO
    for i in range(len(leaf)):
        inside = float32(leaf[i] == uint8(node))
        slopes += inside * slope[i]
        curvatures += inside * curvature[i]
    return np.float64(slopes), np.float64(curvatures)


@step
def shift_in(leaf: np.ndarray, node: int, slope: np.ndarray, curvature: np.ndarray, rise: float, growth: float) -> None:
    for i in range(len(leaf)):
        inside = curvature[i] * float32(leaf[i] == uint8(node))
        slope[i] -= inside * float32(rise)
        curvature[i] += inside * float32(growth)


@step
def add_in(leaf: np.ndarray, node: int, total: np.ndarray, value: float) -> None:
    for i in range(len(leaf)):
        total[i] += float32(value) * float32(leaf[i] == uint8(node))
