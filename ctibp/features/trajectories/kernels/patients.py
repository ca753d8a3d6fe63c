"""Each patient's own curve and level: integrated out for the clusters' sake, and then drawn."""

import math

import numpy as np

from ctibp.compiled.draws import normal
from ctibp.compiled.options import step
from ctibp.features.trajectories.kernels.gaussian import dot, draw, factorise, quadratic, solve_lower
from ctibp.features.trajectories.kernels.state import TERMS, Problem, Scratch, State


@step
def weigh_evidence(problem: Problem, state: State, scratch: Scratch) -> None:
    """With the visits' A and g, and the deviation's precision Q: Q - Q (A + Q)^-1 Q and Q (A + Q)^-1 g."""
    whitened, potential = scratch.matrix, scratch.vector
    for patient in range(len(state.labels)):
        root, weight = scratch.own_root[patient], state.patients.weights[patient]
        _sum_visits(problem, state, patient, root, scratch.own_potential[patient], scratch.vector)
        for a in range(TERMS):
            potential[a] = scratch.own_potential[patient, a]
            for b in range(TERMS):
                whitened[a, b] = weight * state.deviation_precision[a, b]
                root[a, b] += whitened[a, b]
        factorise(root)
        solve_lower(root, potential)
        for a in range(TERMS):
            solve_lower(root, whitened[a])
        for a in range(TERMS):
            scratch.evidence.potential[patient, a] = dot(whitened[a], potential)
            for b in range(TERMS):
                lost = dot(whitened[a], whitened[b])
                scratch.evidence.precision[patient, a, b] = weight * state.deviation_precision[a, b] - lost


@step
def _sum_visits(
    problem: Problem, state: State, patient: int, precision: np.ndarray, potential: np.ndarray, sums: np.ndarray
) -> None:
    """About the patient's weighted means, which integrates out the level."""
    total = value_sum = 0.0
    for a in range(TERMS):
        sums[a] = potential[a] = 0.0
        for b in range(TERMS):
            precision[a, b] = 0.0
    for visit in range(problem.starts[patient], problem.starts[patient + 1]):
        weight, value = state.visits.weights[visit] * state.noise_precision[0], problem.values[visit]
        total += weight
        value_sum += weight * value
        for a in range(TERMS):
            term = weight * problem.basis[visit, a]
            sums[a] += term
            potential[a] += term * value
            for b in range(TERMS):
                precision[a, b] += term * problem.basis[visit, b]
    for a in range(TERMS):
        potential[a] -= sums[a] * value_sum / total
        for b in range(TERMS):
            precision[a, b] -= sums[a] * sums[b] / total


@step
def update_deviations(problem: Problem, state: State, scratch: Scratch) -> None:
    """Leaves the squares of the deviations and of the residuals, which the scales need."""
    own = scratch.vector
    for patient in range(len(state.labels)):
        curve, deviation = state.curves[state.labels[patient]], state.deviations[patient]
        depth = state.depths[patient]
        for a in range(TERMS):
            pull = state.patients.weights[patient] * depth * dot(state.deviation_precision[a], curve)
            own[a] = scratch.own_potential[patient, a] + pull
        solve_lower(scratch.own_root[patient], own)
        draw(state.stream, scratch.own_root[patient], own, own)
        for a in range(TERMS):
            deviation[a] = own[a] - depth * curve[a]
        state.patients.squares[patient] = quadratic(state.deviation_precision, deviation)
        _square_residuals(problem, state, patient, own)


@step
def _square_residuals(problem: Problem, state: State, patient: int, own: np.ndarray) -> None:
    """About a level that is drawn here, and not kept."""
    residuals, precision = state.visits.squares, state.noise_precision[0]
    total = weighted = 0.0
    for visit in range(problem.starts[patient], problem.starts[patient + 1]):
        residuals[visit] = problem.values[visit] - dot(problem.basis[visit], own)
        total += state.visits.weights[visit]
        weighted += state.visits.weights[visit] * residuals[visit]
    level = weighted / total + normal(state.stream) / math.sqrt(total * precision)
    for visit in range(problem.starts[patient], problem.starts[patient + 1]):
        residuals[visit] = precision * (residuals[visit] - level) ** 2
