"""One tree's update: grow or prune it (Chipman, George and McCulloch, 2010), and draw its leaves."""

import math

import numpy as np

from ctibp.compiled.draws import uniform
from ctibp.compiled.options import step
from ctibp.compiled.regression import Rows
from ctibp.evaluate.benefit.forest.kernels.leaves import gather, propose, set_value
from ctibp.evaluate.benefit.forest.kernels.patients import send_down, send_up
from ctibp.evaluate.benefit.forest.kernels.rules import draw_rule
from ctibp.evaluate.benefit.forest.kernels.state import ABSENT, LEAF, NODES, BinnedInputs, ForestPart, Scratch

NO_FORK = 0
FAVOUR = 1 / 3  # the prior's share for features and subgroups alone, so that many columns do not drown them
DEPTH = np.log2(np.maximum(np.arange(NODES), 1)).astype(int)
SPLITTING = np.where(np.arange(NODES) < NODES // 2, (1.0 + DEPTH) ** -2, 0)


@step
def update_tree(
    stream: np.ndarray, design: BinnedInputs, rows: Rows, part: ForestPart, scratch: Scratch, tree: int
) -> None:
    """Both moves compare a tree that has some fork, a node over two leaves, with one that has a leaf there."""
    split, nodes = part.split[tree], scratch.nodes
    growing = split[1] == LEAF or uniform(stream) < 0.5
    fork = _grow(stream, design, part, nodes, tree) if growing else nodes[_below(stream, _list_forks(split, nodes))]
    forks = _list_forks(split, nodes)
    leaves = _list_leaves(split, nodes)
    for k in range(leaves):
        gather(design, rows, part, scratch, tree, nodes[k])
    nodes[leaves] = fork
    _pool_children(scratch.sums, fork)
    for k in range(leaves + (fork != NO_FORK)):
        propose(stream, rows, part, scratch, tree, nodes[k])
    moved = fork != NO_FORK and _accept(stream, scratch, fork, growing, _log_odds_of_fork(part, fork, leaves, forks))
    merging = fork != NO_FORK and moved != growing
    for k in range(leaves):
        node = nodes[k]
        if fork != NO_FORK and node // 2 == fork:
            is_new, value = moved, scratch.proposed[fork if merging else node]
        else:
            is_new = math.log(uniform(stream)) < scratch.proposed_weight[node] - scratch.current_weight[node]
            value = scratch.proposed[node]
        if is_new:
            set_value(design, rows, part, tree, node, value)
    if merging:
        _merge(part, tree, fork)


@step
def _grow(stream: np.ndarray, design: BinnedInputs, part: ForestPart, nodes: np.ndarray, tree: int) -> int:
    """Split a leaf by a rule from the prior. Its children keep its value, and may be empty."""
    node = nodes[_below(stream, _list_leaves(part.split[tree], nodes))]
    if not SPLITTING[node] or not len(part.uses):
        return NO_FORK
    chosen = part.split[tree, node] = _draw_input(stream, design, part)
    draw_rule(stream, design, part, chosen, part.rule[tree, node])
    part.uses[chosen] += 1
    for child in range(2 * node, 2 * node + 2):
        part.split[tree, child], part.value[tree, child] = LEAF, part.value[tree, node]
    send_down(part.leaf[tree], node, design.bins[chosen], part.rule[tree, node])
    return node


@step
def _merge(part: ForestPart, tree: int, fork: int) -> None:
    part.uses[part.split[tree, fork]] -= 1
    part.split[tree, fork], part.value[tree, fork] = LEAF, part.value[tree, 2 * fork]
    part.split[tree, 2 * fork] = part.split[tree, 2 * fork + 1] = ABSENT
    send_up(part.leaf[tree], fork)


@step
def _accept(stream: np.ndarray, scratch: Scratch, fork: int, growing: bool, log_odds: float) -> bool:
    forked = scratch.proposed_weight if growing else scratch.current_weight
    merged = scratch.current_weight if growing else scratch.proposed_weight
    log_ratio = log_odds + forked[2 * fork] + forked[2 * fork + 1] - merged[fork]
    return math.log(uniform(stream)) < (log_ratio if growing else -log_ratio)


@step
def _log_odds_of_fork(part: ForestPart, fork: int, leaves: int, forks: int) -> float:
    """The prior odds, times the chance of proposing to prune it over that of proposing to grow it."""
    own, child = part.prior.splitting * SPLITTING[fork], part.prior.splitting * SPLITTING[2 * fork]
    pruning, growing = 0.5 / forks, (1.0 if fork == 1 else 0.5) / (leaves - 1)
    return math.log(own / (1 - own) * (1 - child) ** 2 * pruning / growing)


@step
def _draw_input(stream: np.ndarray, design: BinnedInputs, part: ForestPart) -> int:
    """From Polya's urn, which is the Dirichlet prior with its shares integrated out."""
    inputs, splits = len(part.uses), 0
    for each in range(inputs):
        splits += part.uses[each]
    place = uniform(stream) * (splits + part.prior.variety)
    if place < splits:
        for each in range(inputs):
            place -= part.uses[each]
            if place < 0:
                return each
    return _below(stream, design.derived if design.derived and uniform(stream) < FAVOUR else inputs)


@step
def _pool_children(sums: np.ndarray, fork: int) -> None:
    for arm in range(2):
        for k in range(2):
            sums[fork, arm, k] = sums[2 * fork, arm, k] + sums[2 * fork + 1, arm, k] if fork != NO_FORK else 0


@step
def _list_leaves(split: np.ndarray, nodes: np.ndarray) -> int:
    count = 0
    for node in range(1, NODES):
        nodes[count] = node
        count += split[node] == LEAF
    return count


@step
def _list_forks(split: np.ndarray, nodes: np.ndarray) -> int:
    count = 0
    for node in range(1, NODES // 2):
        nodes[count] = node
        count += (split[2 * node] == LEAF) & (split[2 * node + 1] == LEAF)
    return count


@step
def _below(stream: np.ndarray, count: int) -> int:
    return int(uniform(stream) * count)
