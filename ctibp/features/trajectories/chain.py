"""One chain of the sampler."""

from typing import NamedTuple

import numpy as np

from ctibp.features.trajectories.kernels.state import TERMS, Problem, new_scratch, new_state
from ctibp.features.trajectories.kernels.sweep import run_sweeps

SCATTERING, BURN_IN, DRAWS, THINNING = 15, 300, 50, 3
TIGHT = 100.0  # the deviations' precision while a chain is scattered


class Draws(NamedTuple):
    labels: np.ndarray  # (draws, patients) slots, whose meaning changes between draws
    curves: np.ndarray  # (draws, slots, TERMS)
    own_curves: np.ndarray  # (patients, TERMS) posterior means


def run_chain(task: tuple[Problem, np.random.SeedSequence]) -> Draws:
    """It starts from too many clusters, since wide deviations about one curve would hide several for long."""
    problem, seed = task
    state = new_state(problem, seed)
    scratch = new_scratch(len(state.labels))
    for _ in range(SCATTERING):
        state.deviation_precision[:], state.patients.weights[:] = TIGHT * np.eye(TERMS), 1
        run_sweeps(problem, state, scratch, 1)
    run_sweeps(problem, state, scratch, BURN_IN)
    labels, curves, own_curves = [], [], np.zeros_like(state.deviations)
    for _ in range(DRAWS):
        run_sweeps(problem, state, scratch, THINNING)
        labels.append(state.labels.astype(np.int8))
        curves.append(state.curves.copy())
        own_curves += state.depths[:, None] * state.curves[state.labels] + state.deviations
    return Draws(np.array(labels), np.array(curves), own_curves / DRAWS)


def pooled(chains: list[Draws]) -> Draws:
    labels, curves, own_curves = zip(*chains, strict=True)
    return Draws(np.concatenate(labels), np.concatenate(curves), np.mean(own_curves, axis=0))
