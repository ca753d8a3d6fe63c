"""A joint-distribution test (Geweke, 2004). The model is written out again here, as a simulation.

Each replicate draws parameters from the prior, and then alternates new data with sweeps. A right sampler leaves the
joint distribution as it was. Replicates are independent, so the standard errors are exact.
"""

import numpy as np

from ctibp.features.trajectories.design import Spline
from ctibp.features.trajectories.kernels import state as states
from ctibp.features.trajectories.kernels.state import HEAVIEST_TAIL, LIGHTEST_TAIL, TERMS, Priors, Problem
from ctibp.features.trajectories.kernels.sweep import run_sweeps

PRIORS = Priors(
    concentration=1.0,
    depth_spread=0.5,
    noise_shape=3.0,
    noise_rate=3.0,
    most_precision=2.0,
    deviation_freedom=9.0,
    deviation_scatter=5.0,
)
COUNTS = np.array([2, 3, 6, 2, 5, 4, 3])
ROWS = np.repeat(np.arange(len(COUNTS)), COUNTS)
TIMES = np.random.default_rng(0).uniform(0, 1, len(ROWS))
LIMIT = 4.0  # of the largest z


def z_scores(replicates, rounds=12, priors=PRIORS, sweep=run_sweeps):
    """For each statistic, its mean change from the prior's draw. The sampler is told `priors`."""
    rng = np.random.default_rng(1)
    problem = Problem(np.r_[0, np.cumsum(COUNTS)], Spline.of(TIMES)(TIMES) / 2, np.zeros(len(ROWS)), priors)
    scratch, changes = states.new_scratch(len(COUNTS)), []
    for seed in np.random.SeedSequence(2).spawn(replicates):
        state = states.new_state(problem, seed)
        _draw_parameters(rng, state)
        _draw_values(rng, problem, state)
        before = _statistics(problem, state)
        for _ in range(rounds):
            _draw_values(rng, problem, state)
            sweep(problem, state, scratch, 1)
        changes.append(np.subtract([*_statistics(problem, state).values()], [*before.values()]))
    errors = np.maximum(np.std(changes, axis=0), 1e-9) / np.sqrt(replicates)
    return dict(zip(before, np.mean(changes, axis=0) / errors, strict=True))


def largest(scores):
    return np.abs(np.nan_to_num(list(scores.values()), nan=np.inf)).max()


def _draw_parameters(rng, state):
    for patient in range(1, len(COUNTS)):
        joins = rng.uniform() < patient / (patient + PRIORS.concentration)
        state.labels[patient] = state.labels[rng.integers(patient)] if joins else state.labels.max() + 1
    state.sizes[:] = np.bincount(state.labels, minlength=len(state.sizes))
    state.curves[:] = rng.normal(size=state.curves.shape)
    state.depths[:] = rng.normal(1, PRIORS.depth_spread, len(COUNTS))
    for student in (state.patients, state.visits):
        tail = student.tail[0] = rng.uniform(LIGHTEST_TAIL, HEAVIEST_TAIL)
        student.weights[:] = rng.gamma(0.5 / tail, 2 * tail, len(student.weights))
    factors = rng.normal(size=(int(PRIORS.deviation_freedom), TERMS))
    state.deviation_precision[:] = factors.T @ factors / PRIORS.deviation_scatter
    root = np.linalg.cholesky(np.linalg.inv(state.deviation_precision))
    state.deviations[:] = rng.normal(size=state.deviations.shape) @ root.T / np.sqrt(state.patients.weights[:, None])
    precisions = rng.gamma(PRIORS.noise_shape, 1 / PRIORS.noise_rate, 30)
    state.noise_precision[0] = precisions[precisions < PRIORS.most_precision][0]


def _draw_values(rng, problem, state):
    """Any levels will do, since the sampler must ignore them."""
    noise = rng.normal(size=len(ROWS)) / np.sqrt(state.visits.weights * state.noise_precision[0])
    problem.values[:] = 3.0 * ROWS + _fitted(problem, state) + noise


def _fitted(problem, state):
    return (problem.basis * (state.depths[:, None] * state.curves[state.labels] + state.deviations)[ROWS]).sum(axis=1)


def _statistics(problem, state):
    weights, residuals = state.visits.weights, problem.values - _fitted(problem, state)
    residuals -= (np.bincount(ROWS, weights * residuals) / np.bincount(ROWS, weights))[ROWS]
    squares = ((state.deviations @ state.deviation_precision) * state.deviations).sum(axis=1)
    curves = state.curves[state.labels]
    return {
        "clusters": np.count_nonzero(state.sizes),
        "largest cluster": state.sizes.max(),
        "a pair together": float(state.labels[2] == state.labels[4]),
        "curves": curves.mean(),
        "curves squared": (curves**2).mean(),
        "depths": state.depths.mean(),
        "depths squared": ((state.depths - 1) ** 2).mean(),
        "curves by deviations": np.tanh(curves * state.deviations).mean(),
        "standardised deviations": (state.patients.weights * squares).mean(),
        "standardised residuals": (weights * residuals**2).mean() * state.noise_precision[0],
        "deviation precision": np.linalg.slogdet(state.deviation_precision)[1],
        "deviation covariance": state.deviation_precision[0, -1] ** 2,
        "noise precision": state.noise_precision[0],
        "tail of deviations": state.patients.tail[0],
        "tail of noise": state.visits.tail[0],
        "weights of patients": np.log(state.patients.weights).mean(),
        "weights of visits": np.log(weights).mean(),
        "weights by tail": ((weights - 1) ** 2).mean() / state.visits.tail[0],
    }
