"""Stored trees, applied to patients."""

from typing import NamedTuple

import numpy as np

from ctibp.compiled.options import kernel
from ctibp.evaluate.benefit.forest.kernels.patients import add_in, send_down
from ctibp.evaluate.benefit.forest.kernels.state import LEAF


class Nodes(NamedTuple):
    """Every node of every tree that has a split, parents first. Arrays are (nodes,), and as in `ForestPart`."""

    draw: np.ndarray  # int32
    node: np.ndarray  # uint8; 1 begins a tree
    split: np.ndarray
    rule: np.ndarray  # (nodes, 3)
    value: np.ndarray  # float32, times the scale


@kernel
def add_trees(nodes: Nodes, bins: np.ndarray, leaf: np.ndarray, totals: np.ndarray) -> None:
    """Add to (draws, patients) `totals`. `leaf` is (patients,) scratch."""
    for k in range(len(nodes.node)):
        if nodes.node[k] == 1:
            for i in range(len(leaf)):
                leaf[i] = 1
        if nodes.split[k] == LEAF:
            add_in(leaf, nodes.node[k], totals[nodes.draw[k]], nodes.value[k])
        else:
            send_down(leaf, nodes.node[k], bins[nodes.split[k]], nodes.rule[k])
