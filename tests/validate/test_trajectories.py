"""The trajectory sampler, the shapes that it finds, and the error rate of what is said of them."""

import importlib
import re
import sys
from dataclasses import replace
from pathlib import Path

import numba
import numpy as np
import pytest
from scipy.stats import binom
from sklearn.cluster import KMeans
from sklearn.metrics import adjusted_rand_score
from sklearn.mixture import GaussianMixture

from ctibp.compiled.options import OPTIONS
from ctibp.data.cohort import Cohort
from ctibp.data.types import Column
from ctibp.evaluate.on_treatment import on_treatment_table
from ctibp.features.trajectories import kernels
from ctibp.features.trajectories.design import lay_out
from ctibp.features.trajectories.fit import fit_trajectory
from ctibp.outcomes.kinds import outcome_of
from tests.evaluate.test_on_treatment import seen_until_progression
from tests.evaluate.trials import make_trial, outcomes
from tests.features.ibp.test_specific import features, side_effects
from tests.features.trajectories.courses import continuum, one_shape, three_shapes
from tests.features.trajectories.geweke import LIMIT, largest, z_scores

# In a file of the kernels, the right text and a wrong one.
FAULTS = {
    "labels ignore the clusters' sizes": ("clusters", "else state.sizes[slot]) *", "else 1) *"),
    "a split forgets its proposal": ("clusters", "math.log(total / dealt)", "math.log(total)"),
    "depths are too certain": ("clusters", "/ math.sqrt(precision)", "/ precision"),
    "a stretch lacks its Jacobian": ("stretch", "TERMS * math.log(factor)", "0.0"),
    "the level is not drawn": ("patients", "+ normal(state.stream) / math.sqrt(total * precision)", ""),
    "weights lose a dimension": ("scales", "(freedom + dimensions) / 2) /", "freedom / 2) /"),
    "the Wishart has too much freedom": ("scales", "patients - term)", "patients)"),
}


def sampler(package, stretches_alone):
    """In a whole sweep the Gibbs steps would wash out most of a fault in the stretch, so it is also run alone."""
    sweep, gaussian = (importlib.import_module(f"{package}.{name}") for name in ("sweep", "gaussian"))
    weigh, stretch, finish, deepen = sweep.weigh_evidence, sweep.stretch, sweep.update_deviations, gaussian.deepen

    @numba.njit(**OPTIONS)
    def stretches(problem, state, scratch, _):
        evidence = scratch.evidence
        for _ in range(20):
            weigh(problem, state, scratch)
            for patient in range(len(state.depths)):
                depth = state.depths[patient]
                deepen(evidence, patient, depth, evidence.precision[patient], evidence.potential[patient])
            stretch(state, scratch, problem.priors)
        weigh(problem, state, scratch)
        finish(problem, state, scratch)

    return stretches if stretches_alone else sweep.run_sweeps


@pytest.mark.parametrize("moves", ["whole sweeps", "stretches alone"])
def test_joint_distribution(moves, figure):
    worst = largest(z_scores(20_000, sweep=sampler(kernels.__name__, moves == "stretches alone")))
    figure(f"Trajectories: joint distribution under {moves}, largest z", f"{worst:.1f}", f"< {LIMIT}", worst < LIMIT)
    assert worst < LIMIT


@pytest.mark.parametrize("fault", FAULTS)
def test_a_planted_fault_is_caught(fault, figure, tmp_path, monkeypatch):
    file, right, wrong = FAULTS[fault]
    package = tmp_path / re.sub(r"\W", "_", fault)
    package.mkdir()
    for source in Path(kernels.__file__).parent.glob("*.py"):
        text = re.sub(rf"{kernels.__name__}(?!\.state)", package.name, source.read_text())
        assert source.stem != file or text.count(right) == 1
        (package / source.name).write_text(text.replace(right, wrong) if source.stem == file else text)
    monkeypatch.setattr(sys, "path", [str(tmp_path), *sys.path])
    worst = largest(z_scores(3000, sweep=sampler(package.name, file == "stretch")))
    figure(f"Trajectories: planted fault, {fault}", f"z = {worst:.0f}", f"> {LIMIT}", worst > LIMIT)
    assert worst > LIMIT


def spline_coefficients(visits, ridge):
    """Of each patient alone, on the same scale and basis, without the level."""
    problem, coefficients = lay_out(visits).problem, []
    for first, last in zip(problem.starts[:-1], problem.starts[1:], strict=True):
        basis = problem.basis[first:last] - problem.basis[first:last].mean(axis=0)
        normal = basis.T @ basis + ridge * np.eye(basis.shape[1])
        coefficients.append(np.linalg.solve(normal, basis.T @ problem.values[first:last]))
    return np.array(coefficients)


@pytest.mark.parametrize("noise", [0.08, 0.2])
def test_three_shapes(noise, figure):
    """The peers are told that there are three, and get the best of three ridges."""
    ours, peers = [], []
    for seed in range(1000, 1020):
        visits, truth = three_shapes(seed, noise=noise)
        ours.append(adjusted_rand_score(truth, fit_trajectory(visits, 400, seed).clusters))
        models = KMeans(3, n_init=5, random_state=0), GaussianMixture(3, n_init=3, random_state=0)
        tables = [spline_coefficients(visits, ridge) for ridge in (0.01, 0.3, 3)]
        peers.append([[adjusted_rand_score(truth, model.fit_predict(x)) for x in tables] for model in models])
    index, (k_means, mixture) = np.mean(ours), np.mean(peers, axis=0).max(axis=1)
    least = 0.9 if noise < 0.1 else 0
    met = index >= least and index > max(k_means, mixture)
    measured = f"{index:.3f}; k-means {k_means:.3f}, Gaussian mixture {mixture:.3f}"
    figure(f"Three shapes, noise {noise}: adjusted Rand index", measured, "above both" + ", >= 0.9" * bool(least), met)
    assert met


@pytest.mark.parametrize(
    ("name", "draw", "trials"),
    [
        ("skewed levels and heavy-tailed noise", lambda seed: one_shape(seed, additive=seed % 2), 100),
        ("a normal continuum of slopes", continuum, 40),
    ],
)
def test_one_shape(name, draw, trials, figure):
    single = sum(len(fit_trajectory(draw(seed), 400, seed).shapes) == 1 for seed in range(1000, 1000 + trials))
    figure(f"One cluster, with {name}", f"{single} of {trials}", ">= 95%", single >= 0.95 * trials)
    assert single >= 0.95 * trials


def stopped_at_progression(seed, patients=200):
    """The outcome ignores the shapes. Visits end with follow-up, and so does the chance of a rash."""
    rng, (visits, _) = np.random.default_rng([seed, 1]), three_shapes(seed, patients, 6, 8)
    time, event = outcomes(rng, np.full(patients, -0.7))
    found = fit_trajectory(visits.select(visits.times <= time[visits.rows]), patients, seed).as_column()
    rash = rng.exponential(8, patients) < np.minimum(time, visits.until)
    columns = {found.columns[0]: found.values[:, 0], Column("rash", "categorical", ("no", "yes"), visits.until): rash}
    return make_trial(time, event, rng.permutation(patients) % 2, columns)


def test_no_immortal_time_bias(figure):
    trials, flagged = 300, np.zeros((2, 2), int)
    for seed in range(1000, 1000 + trials):
        trial = stopped_at_progression(seed)
        early = tuple(replace(column, measured_at=1e-9) for column in trial.measurements.columns)
        for row, each in enumerate((trial, replace(trial, measurements=replace(trial.measurements, columns=early)))):
            table = on_treatment_table(outcome_of(each), 0.05, each.endpoint.time)
            flagged[row] += [(table["related_control"] | table["related_treated"]).any(), table["differs"].any()]
    (related, differs), (naive, _) = flagged
    measured = f"{related} of {trials}; {naive} without the landmark; {differs} with a difference between arms"
    figure("Visits stop at progression: trials with a false flag", measured, "<= 5%", related <= 0.05 * trials)
    assert max(related, differs) <= binom.ppf(0.99, trials, 0.05)
    assert naive > trials / 2


@pytest.mark.parametrize("kind", ["survival", "response"])
def test_no_bias_when_another_endpoint_ends_the_visits(kind, figure):
    trials, flagged = 200, np.zeros(2, int)
    for seed in range(2000, 2000 + trials):
        trial, first_ends = seen_until_progression(seed, 400, kind)
        outcome = outcome_of(replace(trial, measurements=trial.measurements.select([0])))
        for place, ends in enumerate((first_ends, Cohort.of(trial).first_ends)):
            flagged[place] += on_treatment_table(outcome, 0.05, ends).filter(like="related_").any(axis=None)
    measured, met = f"{flagged[0]} of {trials}; {flagged[1]} if PFS is not listed", flagged[0] <= 0.05 * trials
    figure(f"Visits stop at progression, and the endpoint is {kind}: trials with a false flag", measured, "<= 5%", met)
    assert flagged[0] <= binom.ppf(0.99, trials, 0.05)


@pytest.mark.parametrize(
    ("name", "design", "wanted"),
    [
        ("35% of the treated and 3% of controls react", {"reacting": (0.03, 0.35)}, True),
        ("20% of both arms react", {"reacting": (0.2, 0.2)}, False),
        ("the drug causes each side effect independently", {"reacting": (0, 0), "alone": (0.03, 0.5)}, False),
    ],
)
def test_side_effects_as_a_feature(name, design, wanted, figure):
    found = sum(bool(features(side_effects(seed, **design)[0])) for seed in range(1000, 1060))
    met = found >= 48 if wanted else found <= 3
    figure(f"Treatment-specific feature when {name}", f"{found} of 60", ">= 80%" if wanted else "<= 5%", met)
    assert met
