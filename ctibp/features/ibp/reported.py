"""Which of a fit's features are reported, which way round, and in which order."""

from dataclasses import replace

import numpy as np

from ctibp.data.types import Measurements
from ctibp.features.ibp.align import Consensus
from ctibp.features.ibp.average import Average
from ctibp.features.ibp.exclusion import Found, find_unions, union_replicability
from ctibp.features.ibp.kernels.state import FEWEST_MEMBERS, LEAST_STRENGTH
from ctibp.features.ibp.links import runs
from ctibp.features.ibp.parameters import is_group
from ctibp.features.ibp.problem import Stage
from ctibp.features.ibp.redundancy import are_one_variable

LEAST_REPLICABILITY = 0.6
LEAST_STABILITY = 0.8
LEADING = 0.25  # of the share that a feature explains of its best marker
MARKED, FEWEST_MARKERS = 0.05, 2  # a feature explains this share of so many columns' variance


def tidied(consensus: Consensus, stage: Stage, of_treated: bool) -> Consensus:
    """A group becomes its minority side and a continuum its high one, and those that explain most come first."""
    average = consensus.average
    shares = average.variance_shares()
    backwards = np.where(
        is_group(average), average.share > average.grouped / 2, (np.sign(average.loadings) * shares**2).sum(axis=1) < 0
    )
    order = np.argsort(-shares.sum(axis=1), kind="stable")
    average = replace(average, layer=average.layer | of_treated).flipped(backwards).select(order)
    return Consensus(average, consensus.stability[order], consensus.is_disputed[order])


def is_candidate(consensus: Consensus, stage: Stage) -> np.ndarray:
    """(features,) whether each would be reported if it replicates. A categorical's levels count as one column."""
    average = consensus.average
    markers = np.logical_or.reduceat(average.variance_shares() > MARKED, runs(stage.links.source), axis=1).sum(axis=1)
    members = average.share * stage.problem.eligible[average.layer]
    large = ~is_group(average) | (members >= FEWEST_MEMBERS * average.grouped)
    strong = (average.strength > LEAST_STRENGTH) & (markers >= FEWEST_MARKERS)
    return strong & large & (consensus.stability >= LEAST_STABILITY)


def replicable_unions(cells: Measurements, rng: np.random.Generator) -> list[Found]:
    found = find_unions(cells)
    figures = union_replicability(cells, [each.union for each in found], rng).tolist() if found else []
    pairs = zip(found, figures, strict=True)
    return [each._replace(replicability=figure) for each, figure in pairs if figure >= LEAST_REPLICABILITY]


def is_one_alteration(average: Average, stage: Stage, cells: Measurements, unions: list[Found]) -> np.ndarray:
    """(features,) whether each only repeats a union, or rests on columns that record one thing."""
    repeats = np.zeros(len(average.layer), dtype=bool)
    for k, shares in enumerate(average.variance_shares()):
        leading = np.unique(stage.links.source[shares >= LEADING * shares.max()])
        in_union = any(each.columns.issuperset(leading.tolist()) for each in unions)
        repeats[k] = in_union or are_one_variable(cells, leading)
    return repeats
