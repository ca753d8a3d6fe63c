"""Power where the truth is no latent feature: how often the joint test finds that the drug's effect varies."""

from itertools import islice

import numpy as np
import pytest

from ctibp.evaluate.screen.contrasts import Contrasts
from ctibp.features.markers import Markers
from tests.evaluate.screen import outside
from tests.evaluate.screen.cox_screen import interaction_p
from tests.evaluate.screen.rates import FDR, cohorts, fitted_contrasts, predictive, scaled, share
from tests.evaluate.trials import redrawn

# Each with the best of four peers, in percent. docs/validation.md has them all.
SHAPES = {
    "above a median": ("threshold", {}, 53),
    "in the middle half": ("middle", {}, 27),
    "ten weak modifiers": ("many", {}, 68),
    "a crossover with no trend": ("crossover", {}, 58),
    "a corner of four columns": ("unstructured", {"effect": 0.549, "elsewhere": 1.822, "event_share": 0.7}, 37),
}
# The tests and features of version 0.1.0 on the same patients, in percent.
EARLIER = {"nki70": 63.5, "chop": 61.0, "NSBCD": 28.0, "dataOvarian1": 69.0}  # of 200 trials each
EARLIER |= {"threshold": 60.8, "linear": 82.2, "AND": 44.6, "OR": 12.4}  # of 500
EARLIER_SEED = 20_000  # of those trials
outside_data = pytest.mark.table("outside data", "Data", "Joint test fires", "A test that knows the module")


def needs(name):
    if not (outside.FOLDER / f"{name}.csv").exists():
        pytest.skip(f"CTIBP_VALIDATE_DATA has no {name}.csv")


def trials_of(scenario, changes):
    """(cohorts, trials, 2) whether the joint test fires, and whether anything is flagged."""
    found = []
    for simulated, contrasts, rng in cohorts(scenario, 5, **changes):
        verdicts = [predictive(contrasts, redrawn(simulated, rng)) for _ in range(200)]
        found.append([(joint, flags.any()) for joint, flags in verdicts])
    return np.array(found)


@pytest.mark.long
@pytest.mark.table("shapes", "Benefit", "Joint test fires", "With a flag")
def test_five_shapes(figure):
    powers, gaps = [], []
    for name, (scenario, changes, peer) in SHAPES.items():
        joint, flagged = np.moveaxis(trials_of(scenario, changes), 2, 0)
        powers.append(joint)
        gaps.append(peer - 100 * joint.mean())
        figure(name, [share(joint), share(flagged)], f"at least {peer - 12}%", gaps[-1] <= 12)
    mean = np.hstack(powers)
    figure("mean of the five", [share(mean), ""], "at least 50%", mean.mean() >= 0.5)
    assert mean.mean() >= 0.5 and max(gaps) <= 12


@outside_data
@pytest.mark.long
@pytest.mark.parametrize("name", outside.MODULES)
def test_real_correlation(name, figure):
    needs(name)
    genes, rng = outside.genes(name), np.random.default_rng(EARLIER_SEED)
    both = fitted_contrasts(genes), Contrasts(Markers(genes))
    found = [
        [*(predictive(each, trial)[0] for each in both), interaction_p(trial, module[:, None])[0] <= FDR]
        for trial, module in islice(outside.module_trials(name, genes, rng), scaled(400))
    ]
    ours, without, oracle = np.transpose(found)[:, None] * 1
    check, added = f"A gene module in {name} ({ours.size:,} trials)", ours - without
    gain, cells = 100 * ours.mean() - EARLIER[name], [share(ours), share(oracle)]
    gained = figure(check, cells, f"{EARLIER[name]}% + 15", gain >= 15, known=name == "nki70" and gain >= 13)
    is_no_loss = figure("Of that, added by the features", [share(added), ""], "not below 0", added.mean() >= 0)
    assert gained and is_no_loss


@outside_data
@pytest.mark.parametrize("name", outside.BENCHTM)
def test_benchtm(name, figure):
    needs("benchtm")
    rng, found = np.random.default_rng(EARLIER_SEED), []
    for table in outside.benchtm_cohorts(scaled(10)):
        cells, hazards = outside.measurements_of(table), outside.BENCHTM[name](table)
        contrasts = fitted_contrasts(cells)
        found.append([predictive(contrasts, outside.benchtm_trial(cells, *hazards, rng))[0] for _ in range(100)])
    kept = 100 * np.mean(found) >= EARLIER[name] - 5
    assert figure(f"benchtm, {name} ({np.size(found):,} trials)", [share(found), ""], f"{EARLIER[name]}% - 5", kept)
