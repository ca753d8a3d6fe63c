"""How large and how heavy-tailed the deviations and the noise are."""

import math

import numpy as np

from ctibp.compiled.draws import gamma, gamma_below, normal, uniform
from ctibp.compiled.options import step
from ctibp.features.trajectories.kernels.gaussian import factorise, solve_upper
from ctibp.features.trajectories.kernels.state import (
    HEAVIEST_TAIL,
    LIGHTEST_TAIL,
    TERMS,
    Priors,
    Scratch,
    State,
    Student,
)

LARGEST_PRODUCT = 1e100


@step
def update_student(stream: np.ndarray, student: Student, dimensions: float) -> None:
    """The tail by a random walk with the weights integrated out, and then the weights."""
    items = len(student.weights)
    proposed = student.tail[0] + normal(stream) * min(0.2, 1.5 / math.sqrt(items))
    if LIGHTEST_TAIL < proposed < HEAVIEST_TAIL:
        before = _log_density(student.squares, student.tail[0], dimensions)
        if math.log(uniform(stream)) < _log_density(student.squares, proposed, dimensions) - before:
            student.tail[0] = proposed
    freedom = 1 / student.tail[0]
    for item in range(items):
        student.weights[item] = 2 * gamma(stream, (freedom + dimensions) / 2) / (freedom + student.squares[item])


@step
def _log_density(squares: np.ndarray, tail: float, dimensions: float) -> float:
    logs, product = 0.0, 1.0
    for item in range(len(squares)):
        product *= 1 + tail * squares[item]
        if product > LARGEST_PRODUCT:  # one logarithm serves many items
            logs, product = logs + math.log(product), 1.0
    power = (1 / tail + dimensions) / 2
    constant = math.lgamma(power) - math.lgamma(0.5 / tail) + dimensions / 2 * math.log(tail)
    return len(squares) * constant - power * (logs + math.log(product))


@step
def update_noise(state: State, priors: Priors) -> None:
    visits, weighted = state.visits, 0.0
    for visit in range(len(visits.weights)):
        weighted += visits.weights[visit] * visits.squares[visit]
    shape = priors.noise_shape + len(visits.weights) / 2
    rate = priors.noise_rate + weighted / state.noise_precision[0] / 2
    state.noise_precision[0] = gamma_below(state.stream, shape, priors.most_precision * rate) / rate


@step
def update_deviation_precision(state: State, scratch: Scratch, priors: Priors) -> None:
    """Wishart, by Bartlett's decomposition."""
    scatter, column, patients = scratch.root, scratch.vector, len(state.labels)
    for a in range(TERMS):
        for b in range(TERMS):
            total = priors.deviation_scatter if a == b else 0.0
            for patient in range(patients):
                total += state.patients.weights[patient] * state.deviations[patient, a] * state.deviations[patient, b]
            scatter[a, b], state.deviation_precision[a, b] = total, 0.0
    factorise(scatter)
    for term in range(TERMS):
        for a in range(TERMS):
            column[a] = normal(state.stream) if a > term else 0.0
        column[term] = math.sqrt(2 * gamma(state.stream, (priors.deviation_freedom + patients - term) / 2))
        solve_upper(scatter, column)
        for a in range(TERMS):
            for b in range(TERMS):
                state.deviation_precision[a, b] += column[a] * column[b]
