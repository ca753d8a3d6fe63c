"""What the forest's kernels read and change. Patients are in order of arm, controls first."""

from typing import NamedTuple

import numpy as np

# A tree is a heap: the root is node 1, and node k's children are 2k and 2k + 1.
NODES = 32
ABSENT, LEAF = -2, -1  # in place of the input that a node splits on
MISSING = 0  # in place of a bin


class BinnedInputs(NamedTuple):
    bins: np.ndarray  # (inputs, patients) uint8, from 1
    scores: np.ndarray  # (inputs, patients) float32, standardised; 0 if missing
    cuts: np.ndarray  # (inputs,) how many places each can be split at
    above: np.ndarray  # (inputs, bins) the share of patients in a higher bin
    derived: int  # how many of the first inputs are features' and subgroups'
    controls: int


class Prior(NamedTuple):
    trees: int
    rounds: int  # over the trees in a sweep
    splitting: float  # a node at depth d splits with chance splitting / (1 + d)^2
    windows: float  # the share of splits that set a range of values apart from both ends
    variety: float  # the concentration of the Dirichlet prior on which inputs are split (Linero, 2018)
    scale: float  # of the half-normal prior on the standard deviation of the trees' sum
    slopes: tuple[float, float]  # the typical size of a linear term that is not zero, as in `ForestPart.spread`
    sloping: float  # the share of each kind of input with a linear term is Beta(sloping, 1)
    fixed: float  # the standard deviation of the terms that are always there


class ForestPart(NamedTuple):
    """Prognosis, or the drug's effect: `coding` x (fixed terms + linear terms + scale x the sum of trees)."""

    prior: Prior
    coding: tuple[float, float]  # for controls and for the treated
    terms: np.ndarray  # (fixed, patients) float32; the first is the constant
    fixed: np.ndarray  # (fixed,)
    slopes: np.ndarray  # (inputs,)
    spread: np.ndarray  # (2,) of the slopes that are not zero: the derived inputs', then the columns'
    scale: np.ndarray  # (1,) of either sign
    split: np.ndarray  # (trees, NODES) int16: an input, LEAF or ABSENT
    # (trees, NODES, 3) uint8: bins above the first and up to the second go right, as the missing do if the third is 1
    rule: np.ndarray
    value: np.ndarray  # (trees, NODES) of leaves, each N(0, 1 / trees) a priori
    uses: np.ndarray  # (inputs,) splits on each
    leaf: np.ndarray  # (trees, patients) uint8: where each patient is
    total: np.ndarray  # (patients,) float32: the sum of trees


class Scratch(NamedTuple):
    """For the tree that is being updated."""

    nodes: np.ndarray  # (NODES,) a list of some
    sums: np.ndarray  # (NODES, 2, 2) by arm, the slope and curvature that a node's patients would have at value 0
    proposed: np.ndarray  # (NODES,) values
    proposed_weight: np.ndarray  # (NODES,) the log of likelihood x prior / proposal
    current_weight: np.ndarray  # (NODES,)
    leaf: np.ndarray  # (patients,) uint8: under another rule
    change: np.ndarray  # (patients,) float32: in the sum of trees, under that rule


def empty_part(prior: Prior, coding: tuple[float, float], terms: np.ndarray, inputs: int) -> ForestPart:
    shape, patients = (prior.trees, NODES), terms.shape[1]
    split = np.full(shape, ABSENT, dtype=np.int16)
    split[:, 1] = LEAF
    return ForestPart(
        prior=prior,
        coding=coding,
        terms=terms.astype(np.float32),
        fixed=np.zeros(len(terms)),
        slopes=np.zeros(inputs),
        spread=np.array(prior.slopes),
        scale=np.array([prior.scale]),
        split=split,
        rule=np.zeros((*shape, 3), dtype=np.uint8),
        value=np.zeros(shape),
        uses=np.zeros(inputs, dtype=np.int64),
        leaf=np.ones((prior.trees, patients), dtype=np.uint8),
        total=np.zeros(patients, dtype=np.float32),
    )


def empty_scratch(patients: int) -> Scratch:
    nodes, sums = np.zeros(NODES, dtype=np.int64), np.zeros((NODES, 2, 2))
    leaf, change = np.zeros(patients, dtype=np.uint8), np.zeros(patients, dtype=np.float32)
    return Scratch(nodes, sums, np.zeros(NODES), np.zeros(NODES), np.zeros(NODES), leaf, change)
