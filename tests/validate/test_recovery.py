"""Default fits find what is planted, and nothing where nothing is."""

import itertools

import numpy as np
import pytest

from ctibp.features.ibp.fit import fit
from ctibp.features.types import Options
from ctibp.simulation.scenarios import simulate
from tests.evaluate.screen.rates import FIRST_SEED, scaled, share
from tests.features.ibp import tables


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


@pytest.mark.parametrize("reflex", [False, True], ids=["every assay run", "reflex testing"])
def test_a_planted_union(reflex, figure):
    found = []
    for cells, truth in (tables.mutations(seed, reflex=reflex) for seed in seeds(40)):
        unions = [each.membership for each in default_fit(cells).features if each.shape == "union"]
        found.append(len(unions) == 1 and np.corrcoef(unions[0], truth)[0, 1] > 0.95)
    check = f"A union of five exclusive mutations among 60 others{', reflex testing' * reflex} ({len(found)} trials)"
    figure(check, share([found]), "90% above 0.95", np.mean(found) >= 0.9)
    assert np.mean(found) >= 0.9


def test_independent_mutations(figure):
    false = [bool(default_fit(tables.mutations(seed, union=(), others=65)[0]).features) for seed in seeds(60)]
    check = f"Any feature from 65 independent mutations ({len(false)} trials)"
    figure(check, share([false]), "at most 5%", np.mean(false) <= 0.05)
    assert np.mean(false) <= 0.05


@pytest.mark.parametrize("patients", [180, 2000])
def test_a_continuum_is_one_feature(patients, figure):
    shapes = []
    for rng in map(np.random.default_rng, seeds(40)):
        cells = tables.observe(rng.standard_normal((patients, 1)) + rng.standard_normal((patients, 8)), rng)
        shapes.append([each.shape for each in default_fit(cells).features] == ["cut continuum"])
    check = f"A Gaussian axis on 8 mixed columns is one cut continuum, {patients:,} patients ({len(shapes)} trials)"
    figure(check, share([shapes]), "90%", np.mean(shapes) >= 0.9)
    assert np.mean(shapes) >= 0.9
