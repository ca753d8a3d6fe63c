"""What the sampler reads and changes. A curve is a vector of TERMS spline coefficients.

    value = the patient's level + basis . (the patient's depth x the cluster's curve + the patient's deviation) + noise

Levels have a flat prior and are integrated out, so they cannot form clusters. Clusters follow a Dirichlet process
whose curves are standard normal (after Ray and Mallick, 2006). Depths are normal about 1, so one shape, a little
deeper or shallower, is one cluster. Deviations and noise are Student's t, written as normals with gamma weights, so
that neither an odd patient nor an odd value needs a cluster.
"""

from typing import NamedTuple

import numpy as np

TERMS = 4
MOST_CLUSTERS = 24
LIGHTEST_TAIL, HEAVIEST_TAIL = 0.02, 0.4  # the uniform prior of one over the degrees of freedom


class Priors(NamedTuple):
    concentration: float = 0.5
    depth_spread: float = 0.2
    noise_shape: float = 1.0  # the noise's precision is gamma, cut off at `most_precision`
    noise_rate: float = 0.01
    most_precision: float = 400.0
    deviation_freedom: float = float(TERMS)  # the deviations' covariance is inverse Wishart
    deviation_scatter: float = 0.1


class Problem(NamedTuple):
    starts: np.ndarray  # (patients + 1,) each patient's first visit
    basis: np.ndarray  # (visits, TERMS)
    values: np.ndarray  # (visits,)
    priors: Priors


class Student(NamedTuple):
    """Student's t as a scale mixture."""

    tail: np.ndarray  # (1,) one over the degrees of freedom
    weights: np.ndarray  # (items,) multiply the precision
    squares: np.ndarray  # (items,) standardised, before weighting


class State(NamedTuple):
    stream: np.ndarray  # (1,) uint64
    labels: np.ndarray  # (patients,) slots
    sizes: np.ndarray  # (slots,) 0 if unused
    curves: np.ndarray  # (slots, TERMS)
    depths: np.ndarray  # (patients,)
    deviations: np.ndarray  # (patients, TERMS)
    deviation_precision: np.ndarray  # (TERMS, TERMS)
    noise_precision: np.ndarray  # (1,)
    patients: Student
    visits: Student


class Gaussians(NamedTuple):
    """Likelihoods of a curve x, as exp(potential . x - x . precision . x / 2)."""

    precision: np.ndarray  # (items, TERMS, TERMS)
    potential: np.ndarray  # (items, TERMS)


class Scratch(NamedTuple):
    evidence: Gaussians  # each patient's, about the cluster's curve
    pooled: Gaussians  # each slot's, with the prior
    own_root: np.ndarray  # (patients, TERMS, TERMS) Cholesky factor of the precision of the patient's own curve
    own_potential: np.ndarray  # (patients, TERMS) from the visits alone
    sides: np.ndarray  # (patients,) in a proposed split
    gap: np.ndarray  # (TERMS,) as the next two: room for the `Pair` that is stretched
    centre: np.ndarray
    pull: np.ndarray
    slope: np.ndarray  # (patients,) of the log likelihood along a line of curves
    curvature: np.ndarray  # (patients,) along it, as a positive number
    chances: np.ndarray  # (slots,)
    matrix: np.ndarray  # (TERMS, TERMS)
    root: np.ndarray  # (TERMS, TERMS)
    vector: np.ndarray  # (TERMS,)


def new_state(problem: Problem, seed: np.random.SeedSequence) -> State:
    """Everyone starts in one flat cluster."""
    patients = len(problem.starts) - 1
    labels = np.zeros(patients, np.int64)
    return State(
        stream=seed.generate_state(1, np.uint64),
        labels=labels,
        sizes=np.bincount(labels, minlength=MOST_CLUSTERS),
        curves=np.zeros((MOST_CLUSTERS, TERMS)),
        depths=np.ones(patients),
        deviations=np.zeros((patients, TERMS)),
        deviation_precision=np.eye(TERMS),
        noise_precision=np.ones(1),
        patients=_student(patients),
        visits=_student(len(problem.values)),
    )


def new_scratch(patients: int) -> Scratch:
    return Scratch(
        evidence=_gaussians(patients),
        pooled=_gaussians(MOST_CLUSTERS),
        own_root=np.zeros((patients, TERMS, TERMS)),
        own_potential=np.zeros((patients, TERMS)),
        sides=np.zeros(patients, np.int64),
        gap=np.zeros(TERMS),
        centre=np.zeros(TERMS),
        pull=np.zeros(TERMS),
        slope=np.zeros(patients),
        curvature=np.zeros(patients),
        chances=np.zeros(MOST_CLUSTERS),
        matrix=np.zeros((TERMS, TERMS)),
        root=np.zeros((TERMS, TERMS)),
        vector=np.zeros(TERMS),
    )


def _student(items: int) -> Student:
    return Student(np.array([0.2]), np.ones(items), np.zeros(items))


def _gaussians(items: int) -> Gaussians:
    return Gaussians(np.zeros((items, TERMS, TERMS)), np.zeros((items, TERMS)))
