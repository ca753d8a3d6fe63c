"""One sweep of the sampler."""

import numpy as np

from ctibp.compiled.draws import uniform
from ctibp.compiled.options import kernel, step
from ctibp.features.ibp.kernels.births import NOBODY, judge_jump, propose_jump, update_alpha
from ctibp.features.ibp.kernels.cells import update_choices, update_intervals
from ctibp.features.ibp.kernels.loadings import summarise, update_loadings
from ctibp.features.ibp.kernels.noise import update_noise
from ctibp.features.ibp.kernels.pairs import mix_pairs, scale_continua
from ctibp.features.ibp.kernels.record import record
from ctibp.features.ibp.kernels.scores import update_scores
from ctibp.features.ibp.kernels.sides import shift_sides
from ctibp.features.ibp.kernels.state import CellLines, Problem, Scratch, State, Totals

# How much a call updates; each includes those before it. The last explores the posterior, and the search uses the rest.
CELLS, PARAMETERS, SCORES, SHAPES, EVERYTHING = range(5)


@kernel
def run_sweeps(
    problem: Problem, state: State, scratch: Scratch, lines: CellLines, totals: Totals, scope: int, trace: np.ndarray
) -> None:
    """A sweep for each row of `trace`, which receives the QUANTITIES."""
    for sweep in range(len(trace)):
        if scope >= SCORES:
            update_scores(problem, state, scratch, scope >= SHAPES)
        update_intervals(problem.cells, problem.patients, state, lines)
        update_choices(problem.cells, state, lines)
        if scope >= PARAMETERS:
            has_newborn = _update_buffet(problem, state, scratch, totals, scope == EVERYTHING)
            update_loadings(problem, state, scratch, has_newborn)
            update_noise(problem, state, scratch)
            record(problem, state, scratch, totals, trace[sweep])
        if scope >= SCORES:
            shift_sides(problem, state, scratch)
            mix_pairs(problem, state, scratch)
            scale_continua(problem, state)


@step
def _update_buffet(problem: Problem, state: State, scratch: Scratch, totals: Totals, jumps: bool) -> bool:
    """A birth or a death in one layer, then its alpha. Leaves the Gram matrices, and says if a feature was born."""
    layer = int(uniform(state.stream) * len(state.alpha))
    k = propose_jump(problem, state, scratch, totals, layer) if jumps else NOBODY
    summarise(problem, state, scratch, max(state.slots[0], k + 1))
    has_newborn = k != NOBODY and judge_jump(problem, state, scratch, totals, k)
    update_alpha(problem, state, layer)
    return has_newborn
