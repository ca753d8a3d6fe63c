"""Default fits find what is planted, and nothing where nothing is."""

import itertools
import os
from pathlib import Path

import numpy as np
import pytest

from ctibp.features.ibp.align import match
from ctibp.features.ibp.fit import fit
from ctibp.features.types import Options
from ctibp.settings.load import load_settings
from ctibp.simulation.scenarios import simulate
from tests.evaluate.screen.rates import FIRST_SEED, scaled, share
from tests.evaluate.trials import load_trial
from tests.features.ibp import tables

SAMPLES = [Path(__file__).parents[2] / f"pipelines/{name}.yaml" for name in ("gbsg2", "prostate")]
# Further pipeline files, for trials that cannot be shipped.
SAMPLES += map(Path, filter(None, os.environ.get("CTIBP_VALIDATE_PIPELINES", "").split(os.pathsep)))


def seeds(count):
    return range(FIRST_SEED, FIRST_SEED + scaled(count))


def default_fit(cells, treated=None, **options):
    return fit(cells, np.arange(len(cells.values)) % 3 > 0 if treated is None else treated, Options(**options))


def latent(**changes):
    def draw(seed):
        simulated = simulate("latent", seed=seed, **changes)
        return simulated.trial.measurements, list(simulated.truth.values())

    return draw


def overlapping(patients):
    return lambda seed: tables.planted(seed, patients, shift=2.5, pool=16, linked=0.5)


def beside_dense_genes(seed):
    clinical, truth = latent()(seed)
    return tables.side_by_side(clinical, tables.wide_block(seed, columns=5000, features=0, factors=10)[0]), truth


PLANTED = {
    "180 patients": (latent(), 100),
    "1,000 patients": (latent(patients=1000), 25),
    "10,000 patients": (latent(patients=10_000), 8),
    "2.5 SD, correlated, sharing 16 columns, 1,000 patients": (overlapping(1000), 10),
    "2.5 SD, correlated, sharing 16 columns, 10,000 patients": (overlapping(10_000), 3),
    "in 200 of 48,000 columns": (latent(wide_columns=48_000, wide_features=4, wide_carriers=50), 3),
    "clinical, beside 48,000 columns of noise": (latent(wide_columns=48_000), 2),
    "the four images": (tables.four_images, 20),
}


@pytest.mark.parametrize("case", PLANTED)
def test_planted_features(case, figure):
    draw, count = PLANTED[case]
    fits = [(default_fit(cells), truth) for cells, truth in map(draw, seeds(count))]
    correlations, spurious = zip(*itertools.starmap(tables.recovery, fits), strict=True)
    found, converged = np.array(correlations) > 0.7, sum(each.diagnostics.converged for each, _ in fits)
    met = found.mean() >= 0.95 and np.mean(spurious) <= 0.5
    measured = f"{found.sum()} of {found.size} found; {np.mean(spurious):.2f} spurious a fit; {converged} converged"
    figure(f"Planted features, {case} ({len(fits)} fits)", measured, "95%; at most 0.5", met)
    assert met


def test_clinical_features_beside_a_dense_block(figure):
    found = np.array([tables.recovery(default_fit(x), z)[0] > 0.7 for x, z in map(beside_dense_genes, seeds(2))])
    check = "Planted features, clinical, beside 5,000 columns driven by ten dense factors"
    figure(check, f"{found.sum()} of {found.size} found", "95%", found.mean() >= 0.95)
    assert found.mean() >= 0.95


def test_the_reference_scenario(figure):
    correlations = []
    for simulated in (simulate("reference", seed=seed) for seed in seeds(40)):
        trial, truth = simulated.trial, simulated.truth
        result = default_fit(trial.measurements, trial.treated)
        both = tables.recovery(result, [truth["predictive"], truth["prognostic"]])[0]
        correlations.append([*both, *tables.recovery(result, [truth["treatment"]], "treatment", trial.treated)[0]])
    for name, values in zip(("predictive", "prognostic", "treatment"), np.transpose(correlations), strict=True):
        measured = f"median {np.median(values):.2f}; {(values > 0.8).sum()} of {len(values)} above 0.8"
        figure(
            f"Reference scenario: correlation with the {name} feature",
            measured,
            "95% above 0.8",
            np.mean(values > 0.8) >= 0.95,
        )
    assert (np.mean(np.array(correlations) > 0.8, axis=0) >= 0.95).all()


@pytest.mark.parametrize("kind", tables.INDEPENDENT)
def test_independent_columns(kind, figure):
    draw = tables.INDEPENDENT[kind]
    false = [bool(default_fit(draw(np.random.default_rng(seed), (180, 80))).features) for seed in seeds(60)]
    check = f"Any feature from independent columns, {kind} ({len(false)} trials)"
    figure(check, share([false]), "at most 5%", np.mean(false) <= 0.05)
    assert np.mean(false) <= 0.05


@pytest.mark.parametrize(
    ("case", "confusion"),
    [
        ("independent columns", {}),
        ("columns correlated in both arms", {"shared": 0.4}),
        ("the same, with a 4 SD drug effect", {"shared": 0.4, "placebo": 0, "drug": 4}),
        ("a global feature shifts exposure by 2 SD", {"exposure_shift": 2}),
    ],
)
def test_no_treatment_feature(case, confusion, figure):
    trials = (tables.with_treatment(seed, responders=0, **confusion) for seed in seeds(60))
    false = [tables.memberships(default_fit(cells, treated), "treatment") is not None for cells, treated, _ in trials]
    check = f"Any treatment feature where there is none: {case} ({len(false)} trials)"
    figure(check, share([false]), "at most 5%", np.mean(false) <= 0.05)
    assert np.mean(false) <= 0.05


@pytest.mark.parametrize("pipeline", SAMPLES, ids=lambda path: path.stem)
def test_two_seeds_agree_on_real_data(pipeline, figure):
    trial, _ = load_trial(load_settings(pipeline))
    fits = [default_fit(trial.measurements, trial.treated, seed=seed) for seed in (1001, 1002)]
    first, second = map(tables.memberships, fits)
    matched = [abs(value) for *_, value in match(first, second)] + [0] * abs(len(first) - len(second))
    converged = sum(each.diagnostics.converged for each in fits)
    measured = f"{np.median(matched):.2f} ({len(first)} and {len(second)} features; {converged} of 2 fits converged)"
    check = f"{pipeline.stem}: median correlation of two seeds' features, 0 for an unmatched one"
    figure(check, measured, "at least 0.9", np.median(matched) >= 0.9)
    assert np.median(matched) >= 0.9
