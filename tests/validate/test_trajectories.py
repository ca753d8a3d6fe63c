"""The trajectory sampler, the shapes that it finds, and the error rate of what is said of them."""

import importlib
import re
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
from tests.evaluate.screen.rates import scaled, seeds, span, tally
from tests.evaluate.test_on_treatment import seen_until_progression
from tests.evaluate.trials import make_trial, outcomes
from tests.features.ibp.test_specific import features, side_effects
from tests.features.trajectories.courses import continuum, one_shape, three_shapes
from tests.features.trajectories.geweke import LIMIT, largest, z_scores

pytestmark = pytest.mark.table("on treatment")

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


def test_joint_distribution(figure):
    whole, alone = (z_scores(20_000, sweep=sampler(kernels.__name__, stretches)) for stretches in (False, True))
    check = f"Trajectory sampler, joint-distribution test: worst of {len(whole)} statistics (20,000 replicates)"
    measured = f"{largest(whole):.1f} standard errors; its stretch move alone, {largest(alone):.1f}"
    assert figure(check, measured, f"under {LIMIT:g}", largest(whole) < LIMIT and largest(alone) < LIMIT)


def noticed(fault, tmp_path):
    """By how many standard errors."""
    file, right, wrong = FAULTS[fault]
    package = tmp_path / re.sub(r"\W", "_", fault)
    package.mkdir()
    for source in Path(kernels.__file__).parent.glob("*.py"):
        text = re.sub(rf"{kernels.__name__}(?!\.state)", package.name, source.read_text())
        assert source.stem != file or text.count(right) == 1
        (package / source.name).write_text(text.replace(right, wrong) if source.stem == file else text)
    importlib.invalidate_caches()
    return largest(z_scores(3000, sweep=sampler(package.name, file == "stretch")))


@pytest.mark.long
def test_broken_conditionals_are_noticed(figure, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    found = {fault: noticed(fault, tmp_path) for fault in FAULTS}
    check, met = f"{len(found)} conditionals broken on purpose, one at a time", all(z > LIMIT for z in found.values())
    assert figure(check, f"{span(found.values(), '.0f')} standard errors", f"over {LIMIT:g}", met), found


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
    for seed in seeds(20, 1000):
        visits, truth = three_shapes(seed, noise=noise)
        ours.append(adjusted_rand_score(truth, fit_trajectory(visits, 400, seed).clusters))
        models = KMeans(3, n_init=5, random_state=0), GaussianMixture(3, n_init=3, random_state=0)
        tables = [spline_coefficients(visits, ridge) for ridge in (0.01, 0.3, 3)]
        peers.append([[adjusted_rand_score(truth, model.fit_predict(x)) for x in tables] for model in models])
    index, (k_means, mixture) = np.mean(ours), np.mean(peers, axis=0).max(axis=1)
    least = 0.9 if noise < 0.1 else 0
    met = index >= least and index > max(k_means, mixture)
    measured = f"{index:.3f}; k-means {k_means:.3f}, Gaussian mixture {mixture:.3f}"
    check = f"Three shapes, {noise:.0%} noise: adjusted Rand index ({len(ours)} trials)"
    assert figure(check, measured, "0.9, and above both" if least else "above both", met)


@pytest.mark.parametrize(
    ("name", "draw", "trials"),
    [
        (
            "One shape, skewed levels and noise from t with 3 degrees",
            lambda seed: one_shape(seed, additive=seed % 2),
            100,
        ),
        ("A normal continuum of slopes", continuum, 40),
    ],
)
def test_one_shape(name, draw, trials, figure):
    single = [len(fit_trajectory(draw(seed), 400, seed).shapes) == 1 for seed in seeds(trials, 1000)]
    assert figure(f"{name}: trials with one cluster", tally(single), "95%", np.mean(single) >= 0.95)


def stopped_at_progression(seed, patients=200):
    """The outcome ignores the shapes. Visits end with follow-up, and so does the chance of a rash."""
    rng, (visits, _) = np.random.default_rng([seed, 1]), three_shapes(seed, patients, 6, 8)
    time, event = outcomes(rng, np.full(patients, -0.7))
    found = fit_trajectory(visits.select(visits.times <= time[visits.rows]), patients, seed).as_column()
    rash = rng.exponential(8, patients) < np.minimum(time, visits.until)
    columns = {found.columns[0]: found.values[:, 0], Column("rash", "categorical", ("no", "yes"), visits.until): rash}
    return make_trial(time, event, rng.permutation(patients) % 2, columns)


def test_no_immortal_time_bias(figure):
    trials, flagged = scaled(300), np.zeros((2, 2), int)
    for seed in range(1000, 1000 + trials):
        trial = stopped_at_progression(seed)
        early = tuple(replace(column, measured_at=1e-9) for column in trial.measurements.columns)
        for row, each in enumerate((trial, replace(trial, measurements=replace(trial.measurements, columns=early)))):
            table = on_treatment_table(outcome_of(each), 0.05, each.endpoint.time)
            flagged[row] += [(table["related_control"] | table["related_treated"]).any(), table["differs"].any()]
    (related, differs), (naive, _) = flagged
    check = "Visits and rashes stop at progression and mean nothing: trials with a relation flagged (200 patients)"
    figure(check, f"{related} of {trials}; without the landmark, {naive}", "at most 5%", related <= 0.05 * trials)
    check = "In those trials, a difference between arms flagged"
    figure(check, f"{differs} of {trials}", "at most 5%", differs <= 0.05 * trials)
    assert max(related, differs) <= binom.ppf(0.99, trials, 0.05)
    assert naive > trials / 2


@pytest.mark.parametrize("kind", ["survival", "response"])
def test_no_bias_when_another_endpoint_ends_the_visits(kind, figure):
    trials, flagged = scaled(200), np.zeros(2, int)
    for seed in range(2000, 2000 + trials):
        trial, first_ends = seen_until_progression(seed, 400, kind)
        outcome = outcome_of(replace(trial, measurements=trial.measurements.select([0])))
        for place, ends in enumerate((first_ends, Cohort.of(trial).first_ends)):
            flagged[place] += on_treatment_table(outcome, 0.05, ends).filter(like="related_").any(axis=None)
    check = f"Rashes are seen only until progression, and the endpoint is {kind}: a relation flagged (400 patients)"
    measured = f"{flagged[0]} of {trials}; if PFS is not listed, {flagged[1]}"
    figure(check, measured, "at most 5%", flagged[0] <= 0.05 * trials)
    assert flagged[0] <= binom.ppf(0.99, trials, 0.05)


def has_a_feature(**design):
    return [bool(features(side_effects(seed, **design)[0])) for seed in seeds(60, 1000)]


def test_side_effects_as_a_feature(figure):
    found = has_a_feature(reacting=(0.03, 0.35))
    check = "Three side effects in 35% of the treated and 3% of controls: a treatment-specific feature (300 patients)"
    assert figure(check, tally(found), "80%", np.mean(found) >= 0.8)


def test_side_effects_that_are_no_feature(figure):
    false = [has_a_feature(reacting=(0.2, 0.2)), has_a_feature(reacting=(0, 0), alone=(0.03, 0.5))]
    check = "The same in 20% of both arms, or each caused by the drug independently"
    assert figure(check, tally(false), "at most 5% of each", np.mean(false, axis=1).max() <= 0.05)
