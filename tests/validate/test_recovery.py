"""Default fits find what is planted, and nothing where nothing is."""

import itertools

import numpy as np
import pytest

from ctibp.features.ibp.fit import fit
from ctibp.features.types import Options
from ctibp.simulation.scenarios import simulate
from tests.evaluate.screen.rates import seeds, tally
from tests.features.ibp import tables

pytestmark = pytest.mark.table("recovery")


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


# Each row's scenarios, with their numbers of fits. Each scenario must meet the target.
PLANTED = {
    "180, 1,000 and 10,000 patients": [(latent(), 100), (latent(patients=1000), 25), (latent(patients=10_000), 8)],
    "the four images": [(tables.four_images, 20)],
    "2.5 SD, correlated, sharing 16 columns, 1,000 and 10,000 patients": [
        (overlapping(1000), 10),
        (overlapping(10_000), 3),
    ],
    "each in 50 of 48,000 columns": [(latent(wide_columns=48_000, wide_features=4, wide_carriers=50), 4)],
    "clinical, beside 48,000 columns of noise": [(latent(wide_columns=48_000), 2)],
}
CONFUSIONS = {
    "independent columns": {},
    "columns correlated in both arms": {"shared": 0.4},
    "the same, with a 4 SD drug effect": {"shared": 0.4, "placebo": 0, "drug": 4},
    "a global feature shifts exposure by 2 SD": {"exposure_shift": 2},
}


def recovered(draw, count):
    """Which planted features are found, and each fit's spurious features and convergence."""
    fits = ((default_fit(cells), truth) for cells, truth in map(draw, seeds(count)))
    found = [(*tables.recovery(each, truth), each.diagnostics.converged) for each, truth in fits]
    correlations, spurious, converged = zip(*found, strict=True)
    return np.ravel(correlations) > 0.7, spurious, converged


@pytest.mark.long
@pytest.mark.parametrize("case", PLANTED)
def test_planted_features(case, figure):
    scenarios = list(itertools.starmap(recovered, PLANTED[case]))
    met = all(found.mean() >= 0.95 and np.mean(spurious) <= 0.5 for found, spurious, _ in scenarios)
    found, spurious, converged = map(np.concatenate, zip(*scenarios, strict=True))
    check = f"Planted features: {case} ({' + '.join(str(len(fits)) for *_, fits in scenarios)} fits)"
    measured = f"{tally(found)} found; {spurious.sum()} spurious; {tally(converged)} fits converged"
    assert figure(check, measured, "95%; at most 0.5 spurious a fit", met)


def test_clinical_features_beside_a_dense_block(figure):
    found = np.array([tables.recovery(default_fit(x), z)[0] > 0.7 for x, z in map(beside_dense_genes, seeds(2))])
    check = f"Planted features: clinical, beside 5,000 columns with ten dense factors ({len(found)} fits)"
    assert figure(check, f"{tally(found)} found", "95%", found.mean() >= 0.95)


def test_the_reference_scenario(figure):
    correlations = []
    for simulated in (simulate("reference", seed=seed) for seed in seeds(40)):
        trial, truth = simulated.trial, simulated.truth
        result = default_fit(trial.measurements, trial.treated)
        both = tables.recovery(result, [truth["predictive"], truth["prognostic"]])[0]
        correlations.append([*both, *tables.recovery(result, [truth["treatment"]], "treatment", trial.treated)[0]])
    close = np.array(correlations) > 0.8
    check = f"Reference scenario: its predictive, prognostic and treatment features ({len(close)} trials)"
    assert figure(check, f"{tally(close)} correlate above 0.8", "95% of each", close.mean(axis=0).min() >= 0.95)


def test_a_continuum_is_one_feature(figure):
    def is_one(patients, rng):
        cells = tables.observe(rng.standard_normal((patients, 1)) + rng.standard_normal((patients, 8)), rng)
        return [each.shape for each in default_fit(cells).features] == ["cut continuum"]

    found = [[is_one(patients, np.random.default_rng(seed)) for seed in seeds(40)] for patients in (180, 2000)]
    check = "A Gaussian axis on 8 mixed columns is one cut continuum, with 180 or 2,000 patients"
    assert figure(check, tally(found), "90% of each", np.mean(found, axis=1).min() >= 0.9)


@pytest.mark.long
def test_a_planted_union(figure):
    def is_found(cells, truth):
        unions = [each.membership for each in default_fit(cells).features if each.shape == "union"]
        return len(unions) == 1 and np.corrcoef(unions[0], truth)[0, 1] > 0.95

    found = [[is_found(*tables.mutations(seed, reflex=reflex)) for seed in seeds(40)] for reflex in (False, True)]
    check = "A union of five exclusive mutations among 60 others, 600 patients, with or without reflex testing"
    assert figure(check, f"{tally(found)} correlate above 0.95", "90% of each", np.mean(found, axis=1).min() >= 0.9)


@pytest.mark.long
def test_independent_columns(figure):
    false = [
        [bool(default_fit(draw(np.random.default_rng(seed), (180, 80))).features) for seed in seeds(60)]
        for draw in tables.INDEPENDENT.values()
    ]
    check, rates = f"Any feature from independent columns, of {len(false)} kinds", np.mean(false, axis=1)
    assert figure(check, tally(false), "at most 5% of each", rates.max() <= 0.05), rates


def test_independent_mutations(figure):
    false = [bool(default_fit(tables.mutations(seed, union=(), others=65)[0]).features) for seed in seeds(60)]
    assert figure("Any feature from 65 independent mutations", tally(false), "at most 5%", np.mean(false) <= 0.05)


@pytest.mark.long
def test_no_treatment_feature(figure):
    def has_one(cells, treated, _):
        return tables.memberships(default_fit(cells, treated), "treatment") is not None

    false = [
        [has_one(*tables.with_treatment(seed, responders=0, **confusion)) for seed in seeds(60)]
        for confusion in CONFUSIONS.values()
    ]
    check, rates = f"Any treatment feature where there is none, in {len(false)} designs", np.mean(false, axis=1)
    assert figure(check, tally(false), "at most 5% of each", rates.max() <= 0.05), rates
