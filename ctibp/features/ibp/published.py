"""The published model (Pradier et al., 2019): binary features, with a Gaussian loading on every column."""

import numpy as np

from ctibp.features.ibp.chain import Chain
from ctibp.features.ibp.kernels.linear import ROWS_AT_ONCE
from ctibp.features.ibp.kernels.state import Problem, State
from ctibp.features.ibp.kernels.sweep import PARAMETERS
from ctibp.features.ibp.problem import UNLIMITED

ALPHA_RATE = 10.0  # looser than the graded model's, since a continuum takes several binary features


def published_problem(problem: Problem) -> Problem:
    blocks = problem.blocks._replace(
        sparsity=np.zeros_like(problem.blocks.sparsity),
        optional=np.zeros_like(problem.blocks.optional),
        room=np.full_like(problem.blocks.room, UNLIMITED),
    )
    return problem._replace(blocks=blocks, priors=problem.priors._replace(graded=False, alpha_rate=ALPHA_RATE))


def published_chain(problem: Problem, state: State) -> Chain:
    """On a published problem, from the graded model's search, which finds more. A continuum is cut at its median."""
    state = state._replace(layer=np.resize(state.layer, len(state.design) - ROWS_AT_ONCE))
    chain = Chain(problem, state)
    for feature, slot in enumerate(range(chain.features.start, chain.features.stop)):
        scores, members = (
            rows[slot, : problem.eligible[state.layer[slot]]] for rows in (state.design, state.shapes.members)
        )
        chain.regroup(feature, members > 0 if state.shapes.gap[slot] else scores >= np.median(scores), spread=0)
    state.sparsity.rate[1:], state.sparsity.slab[1:] = 1, problem.priors.slab
    chain.run(3, PARAMETERS)
    return chain
