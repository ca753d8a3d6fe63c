"""Leaf values. They are proposed from a Laplace approximation and weighed exactly (Linero, 2025)."""

import math

import numpy as np

from ctibp.compiled.draws import normal
from ctibp.compiled.options import step
from ctibp.compiled.regression import Rows
from ctibp.evaluate.benefit.forest.kernels.patients import add_in, shift_in, sum_in
from ctibp.evaluate.benefit.forest.kernels.state import BinnedInputs, ForestPart, Scratch

LONGEST_STEP = 3.0  # of Newton's method, in the linear predictor


@step
def gather(design: BinnedInputs, rows: Rows, part: ForestPart, scratch: Scratch, tree: int, node: int) -> None:
    """Sum a leaf's patients, and take its own value out."""
    for arm in range(2):
        start, stop = _arm(design, rows, arm)
        slope, curvature = sum_in(part.leaf[tree, start:stop], node, rows.slope[start:stop], rows.curvature[start:stop])
        rise, growth = _rise(-_unit(part, arm) * part.value[tree, node], rows.are_counts)
        scratch.sums[node, arm, 0] = slope - curvature * rise
        scratch.sums[node, arm, 1] = curvature * (1 + growth)


@step
def propose(stream: np.ndarray, rows: Rows, part: ForestPart, scratch: Scratch, tree: int, node: int) -> None:
    """Draw a value for the node, and weigh both it and the current one."""
    sums, longest = scratch.sums[node], LONGEST_STEP / abs(part.scale[0])
    mean = precision = 0.0
    for _ in range(2):
        _, slope, precision = _posterior(rows, part, sums, mean)
        mean += min(max(slope / precision, -longest), longest)
    normaliser = math.log(part.prior.trees / precision) / 2
    new, old = mean + normal(stream) / math.sqrt(precision), part.value[tree, node]
    scratch.proposed[node] = new
    scratch.proposed_weight[node] = (
        _posterior(rows, part, sums, new)[0] + normaliser + precision * (new - mean) ** 2 / 2
    )
    scratch.current_weight[node] = _posterior(rows, part, sums, old)[0] + normaliser + precision * (old - mean) ** 2 / 2


@step
def set_value(design: BinnedInputs, rows: Rows, part: ForestPart, tree: int, node: int, value: float) -> None:
    change = value - part.value[tree, node]
    part.value[tree, node] = value
    add_in(part.leaf[tree], node, part.total, change)
    for arm in range(2):
        start, stop = _arm(design, rows, arm)
        rise, growth = _rise(_unit(part, arm) * change, rows.are_counts)
        shift_in(part.leaf[tree, start:stop], node, rows.slope[start:stop], rows.curvature[start:stop], rise, growth)


@step
def _posterior(rows: Rows, part: ForestPart, sums: np.ndarray, value: float) -> tuple[float, float, float]:
    """A leaf's log posterior at this value, less that at zero, with its slope and curvature."""
    curvature = float(part.prior.trees)
    height, slope = -curvature * value * value / 2, -curvature * value
    for arm in range(2):
        unit = _unit(part, arm)
        shift = unit * value
        rise, growth = _rise(shift, rows.are_counts)
        height += sums[arm, 0] * shift - sums[arm, 1] * (rise - shift if rows.are_counts else shift * shift / 2)
        slope += (sums[arm, 0] - sums[arm, 1] * rise) * unit
        curvature += sums[arm, 1] * (1 + growth) * unit * unit
    return height, slope, curvature


@step
def _rise(shift: float, are_counts: bool) -> tuple[float, float]:
    """The shares of the curvature that a shift takes from the slope, and adds to the curvature."""
    if are_counts and shift:
        rise = math.exp(shift) - 1
        return rise, rise
    return shift, 0.0


@step
def _unit(part: ForestPart, arm: int) -> float:
    return part.scale[0] * part.coding[arm]


@step
def _arm(design: BinnedInputs, rows: Rows, arm: int) -> tuple[int, int]:
    return (design.controls, len(rows.slope)) if arm else (0, design.controls)
