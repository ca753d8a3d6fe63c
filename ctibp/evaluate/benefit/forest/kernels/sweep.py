"""A sweep over one part of the forest."""

import math

import numpy as np
from numpy import float32

from ctibp.compiled.draws import gamma, uniform
from ctibp.compiled.options import kernel, step
from ctibp.compiled.regression import ALWAYS, Rows, draw_coefficient
from ctibp.evaluate.benefit.forest.kernels.rules import change_rule
from ctibp.evaluate.benefit.forest.kernels.state import BinnedInputs, ForestPart, Scratch
from ctibp.evaluate.benefit.forest.kernels.trees import update_tree

MOST_SLOPES, RULE_CHANGES = 48, 6  # in one sweep
SLOPE_FREEDOM = 3.0  # of the scaled inverse chi-square prior on the slopes' variance


@kernel
def sweep(stream: np.ndarray, design: BinnedInputs, rows: Rows, part: ForestPart, scratch: Scratch) -> None:
    _add_trees(design, rows, part, -1.0)
    for turn in range(part.prior.rounds * part.prior.trees):
        update_tree(stream, design, rows, part, scratch, turn % part.prior.trees)
    _add_trees(design, rows, part, 1.0)
    for _ in range(RULE_CHANGES):
        change_rule(stream, design, rows, part, scratch)
    _update_coefficients(stream, design, rows, part)
    _update_spreads(stream, design, part)


@step
def _add_trees(design: BinnedInputs, rows: Rows, part: ForestPart, sign: float) -> None:
    """The trees' updates keep their own sum, and leave the predictor alone."""
    _point_along(design, rows, part, part.total)
    for i in range(len(rows.predictor)):
        rows.predictor[i] += float32(sign * part.scale[0]) * rows.direction[i]


@step
def _update_coefficients(stream: np.ndarray, design: BinnedInputs, rows: Rows, part: ForestPart) -> None:
    """The trees' scale, the fixed terms and a run of slopes, in one loop so that it is compiled once."""
    prior, fixed, inputs = part.prior, len(part.fixed), len(part.slopes)
    first, kinds = int(uniform(stream) * inputs), (part.slopes[: design.derived], part.slopes[design.derived :])
    for turn in range(-1, fixed + min(inputs, MOST_SLOPES)):
        if turn < 0:
            values, k, term, spread, log_odds = part.scale, 0, part.total, prior.scale, ALWAYS
        elif turn < fixed:
            values, k, term, spread, log_odds = part.fixed, turn, part.terms[turn], prior.fixed, ALWAYS
        else:
            k = (first + turn) % inputs
            kind = int(k >= design.derived)
            others = _count_sloped(kinds[kind]) - (part.slopes[k] != 0)
            values, term, spread = part.slopes, design.scores[k], part.spread[kind]
            log_odds = math.log((prior.sloping + others) / (len(kinds[kind]) - others))
        _point_along(design, rows, part, term)
        values[k] = draw_coefficient(stream, rows, values[k], spread, log_odds)


@step
def _update_spreads(stream: np.ndarray, design: BinnedInputs, part: ForestPart) -> None:
    for kind in range(2):
        slopes = part.slopes[design.derived :] if kind else part.slopes[: design.derived]
        squares = SLOPE_FREEDOM * part.prior.slopes[kind] ** 2
        for k in range(len(slopes)):
            squares += slopes[k] ** 2
        part.spread[kind] = math.sqrt(squares / 2 / gamma(stream, (SLOPE_FREEDOM + _count_sloped(slopes)) / 2))


@step
def _count_sloped(slopes: np.ndarray) -> int:
    count = 0
    for k in range(len(slopes)):
        count += slopes[k] != 0
    return count


@step
def _point_along(design: BinnedInputs, rows: Rows, part: ForestPart, term: np.ndarray) -> None:
    control, treated = float32(part.coding[0]), float32(part.coding[1])
    for i in range(len(term)):
        rows.direction[i] = term[i] * (control if i < design.controls else treated)
