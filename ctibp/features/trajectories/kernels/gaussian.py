"""Normal distributions of a curve. Loops have the constant length TERMS, so they unroll."""

import math

import numpy as np

from ctibp.compiled.draws import normal
from ctibp.compiled.options import step
from ctibp.features.trajectories.kernels.state import TERMS, Gaussians


@step
def dot(x: np.ndarray, y: np.ndarray) -> float:
    total = 0.0
    for a in range(TERMS):
        total += x[a] * y[a]
    return total


@step
def quadratic(matrix: np.ndarray, x: np.ndarray) -> float:
    total = 0.0
    for a in range(TERMS):
        total += x[a] * dot(matrix[a], x)
    return total


@step
def factorise(matrix: np.ndarray) -> None:
    """The lower triangle becomes the Cholesky factor L, with the reciprocals of its diagonal."""
    for a in range(TERMS):
        for b in range(a + 1):
            rest = matrix[a, b]
            for c in range(b):
                rest -= matrix[a, c] * matrix[b, c]
            matrix[a, b] = 1 / math.sqrt(rest) if a == b else rest * matrix[b, b]


@step
def solve_lower(root: np.ndarray, x: np.ndarray) -> None:
    for a in range(TERMS):
        rest = x[a]
        for b in range(a):
            rest -= root[a, b] * x[b]
        x[a] = rest * root[a, a]


@step
def solve_upper(root: np.ndarray, x: np.ndarray) -> None:
    for a in range(TERMS - 1, -1, -1):
        rest = x[a]
        for b in range(a + 1, TERMS):
            rest -= root[b, a] * x[b]
        x[a] = rest * root[a, a]


@step
def draw(stream: np.ndarray, root: np.ndarray, whitened: np.ndarray, out: np.ndarray) -> None:
    """From the normal of precision L L', given L^-1 times its potential."""
    for a in range(TERMS):
        out[a] = whitened[a] + normal(stream)
    solve_upper(root, out)


@step
def reset(pooled: Gaussians, slot: int) -> None:
    """To the prior of a cluster's curve."""
    for a in range(TERMS):
        pooled.potential[slot, a] = 0.0
        for b in range(TERMS):
            pooled.precision[slot, a, b] = 1.0 if a == b else 0.0


@step
def absorb(pooled: Gaussians, slot: int, evidence: Gaussians, patient: int) -> None:
    for a in range(TERMS):
        pooled.potential[slot, a] += evidence.potential[patient, a]
        for b in range(TERMS):
            pooled.precision[slot, a, b] += evidence.precision[patient, a, b]


@step
def deepen(evidence: Gaussians, patient: int, depth: float, precision: np.ndarray, potential: np.ndarray) -> None:
    """The evidence about a curve that the patient follows at this depth."""
    for a in range(TERMS):
        potential[a] = depth * evidence.potential[patient, a]
        for b in range(TERMS):
            precision[a, b] = depth * depth * evidence.precision[patient, a, b]


@step
def log_integral(root: np.ndarray, vector: np.ndarray) -> float:
    """Of a Gaussian over all curves. Its precision and potential become what `draw` takes."""
    factorise(root)
    solve_lower(root, vector)
    determinant = 1.0
    for a in range(TERMS):
        determinant *= root[a, a]
    return dot(vector, vector) / 2 + math.log(determinant)


@step
def log_marginal(
    pooled: Gaussians, slot: int, evidence: Gaussians, patient: int, root: np.ndarray, vector: np.ndarray
) -> float:
    """Of a slot's patients and one more, with their curve integrated out."""
    for a in range(TERMS):
        vector[a] = pooled.potential[slot, a] + evidence.potential[patient, a]
        for b in range(TERMS):
            root[a, b] = pooled.precision[slot, a, b] + evidence.precision[patient, a, b]
    return log_integral(root, vector)
