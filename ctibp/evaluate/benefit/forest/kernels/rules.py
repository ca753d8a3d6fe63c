"""A split's rule: drawn from the prior, and drawn again while the tree's shape and values stay."""

import math

import numpy as np
from numpy import float32

from ctibp.compiled.draws import uniform
from ctibp.compiled.options import step
from ctibp.compiled.regression import Rows, shift, try_shift
from ctibp.evaluate.benefit.forest.kernels.patients import add_in, send_down
from ctibp.evaluate.benefit.forest.kernels.state import LEAF, NODES, BinnedInputs, ForestPart, Scratch

LOW, HIGH, MISSING_RIGHT = 0, 1, 2


@step
def draw_rule(stream: np.ndarray, design: BinnedInputs, part: ForestPart, chosen: int, rule: np.ndarray) -> None:
    """A cut tends to the middle, where it tells most. A window's ends lie in the lower and the upper half."""
    cuts, first, second = design.cuts[chosen], uniform(stream), uniform(stream)
    rule[LOW], rule[HIGH] = 1 + int((first + second) / 2 * cuts), cuts + 1
    if cuts > 1 and uniform(stream) < part.prior.windows:
        rule[LOW], rule[HIGH] = 1 + int(first * (cuts // 2)), cuts - int(second * (cuts // 2))
    _draw_side_of_missing(stream, design, chosen, rule)


@step
def change_rule(stream: np.ndarray, design: BinnedInputs, rows: Rows, part: ForestPart, scratch: Scratch) -> None:
    """Of one split in the forest. A split that matters is never pruned, so nothing else would move it."""
    tree, node = _any_split(stream, part)
    if not node:
        return
    rule = part.rule[tree, node]
    low, high, missing_right = rule[LOW], rule[HIGH], rule[MISSING_RIGHT]
    _propose(stream, design, part, part.split[tree, node], rule)
    _reroute(design, part, scratch, tree)
    control, treated = float32(part.coding[0]), float32(part.coding[1])
    for i in range(len(scratch.change)):
        rows.direction[i] = scratch.change[i] * (control if i < design.controls else treated)
    if math.log(uniform(stream)) < try_shift(rows, part.scale[0])[0]:
        shift(rows, part.scale[0])
        for i in range(len(scratch.leaf)):
            part.leaf[tree, i] = scratch.leaf[i]
            part.total[i] += scratch.change[i]
    else:
        rule[LOW], rule[HIGH], rule[MISSING_RIGHT] = low, high, missing_right


@step
def _propose(stream: np.ndarray, design: BinnedInputs, part: ForestPart, chosen: int, rule: np.ndarray) -> None:
    """From the prior: the side of the missing alone, or one end of a window, or else the whole rule."""
    low, high, choice = rule[LOW], rule[HIGH], uniform(stream)
    draw_rule(stream, design, part, chosen, rule)
    are_windows = max(high, rule[HIGH]) <= design.cuts[chosen]
    if choice < 1 / 3 or (are_windows and choice < 2 / 3):
        rule[LOW] = low
    if choice < 1 / 3 or (are_windows and choice >= 2 / 3):
        rule[HIGH] = high
    _draw_side_of_missing(stream, design, chosen, rule)


@step
def _draw_side_of_missing(stream: np.ndarray, design: BinnedInputs, chosen: int, rule: np.ndarray) -> None:
    """By the sides' sizes, so that a new patient who lacks what nobody here lacked is averaged over its values."""
    rule[MISSING_RIGHT] = uniform(stream) < design.above[chosen, rule[LOW]] - design.above[chosen, rule[HIGH]]


@step
def _reroute(design: BinnedInputs, part: ForestPart, scratch: Scratch, tree: int) -> None:
    for i in range(len(scratch.leaf)):
        scratch.leaf[i], scratch.change[i] = 1, 0
    for node in range(1, NODES):
        if part.split[tree, node] > LEAF:
            send_down(scratch.leaf, node, design.bins[part.split[tree, node]], part.rule[tree, node])
        elif part.split[tree, node] == LEAF:
            add_in(scratch.leaf, node, scratch.change, part.value[tree, node])
            add_in(part.leaf[tree], node, scratch.change, -part.value[tree, node])


@step
def _any_split(stream: np.ndarray, part: ForestPart) -> tuple[int, int]:
    """Its tree and node; node 0 if there is none."""
    splits = 0
    for each in range(len(part.uses)):
        splits += part.uses[each]
    place = int(uniform(stream) * splits)
    for tree in range(part.prior.trees):
        for node in range(1, NODES // 2):
            place -= part.split[tree, node] > LEAF
            if place < 0:
                return tree, node
    return 0, 0
