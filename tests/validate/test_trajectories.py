"""The trajectory sampler, the shapes that it finds, and the error rate of what is said of them."""

import importlib
import re
import sys
from pathlib import Path

import numpy as np
import pytest
from sklearn.cluster import KMeans
from sklearn.metrics import adjusted_rand_score
from sklearn.mixture import GaussianMixture

from ctibp.features.trajectories import kernels
from ctibp.features.trajectories.design import lay_out
from ctibp.features.trajectories.fit import fit_trajectory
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


def test_joint_distribution(figure):
    scores = z_scores(20_000)
    worst = largest(scores)
    figure(f"Trajectories: joint distribution, largest of {len(scores)} z", f"{worst:.1f}", f"< {LIMIT}", worst < LIMIT)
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
    worst = largest(z_scores(3000, sweep=importlib.import_module(f"{package.name}.sweep").run_sweeps))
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
    met = index >= 0.9 and index > max(k_means, mixture)
    measured = f"{index:.3f}; k-means {k_means:.3f}, Gaussian mixture {mixture:.3f}"
    figure(f"Three shapes, noise {noise}: adjusted Rand index", measured, ">= 0.9, above both" * (noise < 0.1), met)
    assert index > max(k_means, mixture)
    assert met or noise > 0.1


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
