"""`ctibp benefit` against known truth. Its priors were chosen on seeds below 100, and these begin at 1,000."""

import os
import shutil
import subprocess
import sys
from dataclasses import replace
from itertools import product

import numpy as np
import pytest

from ctibp.evaluate.benefit.assays import choose_assays
from ctibp.evaluate.benefit.check import FOLDS, deal_folds, targeting
from ctibp.evaluate.benefit.curves.fit import fit_curves
from ctibp.evaluate.benefit.curves.summary import curve_table
from ctibp.features.markers import Markers
from ctibp.outcomes.kinds import outcome_of
from ctibp.simulation.outcomes import event_times, follow_up
from ctibp.simulation.scenarios import simulate
from tests.commands.support import ROOT
from tests.evaluate.benefit import joint
from tests.evaluate.benefit.spline import spline_effect
from tests.evaluate.screen.rates import mean, seeds, span, tally
from tests.validate.benefit_trials import SHAPES, grf_benefits, grower_of, has_grf, shape, true_benefit

FIRST_SEED, TRIALS, GRF_TRIALS = 1000, 40, 16
FAULTS = {
    "no proposal ratio for a split": ("forest", "forest/kernels/trees.py", " * pruning / growing", ""),
    "a leaf's proposal too wide": ("forest", "forest/kernels/leaves.py", "+ normal(stream)", "+ 1.3 * normal(stream)"),
    "every rule change accepted": ("forest", "forest/kernels/rules.py", "< try_shift(rows, part.scale[0])[0]", "< 0"),
    "a slope counts itself": ("forest", "forest/kernels/sweep.py", " - (part.slopes[k] != 0)", " - 0.5"),
    "births miscounted": ("curves", "curves/kernels/sweep.py", "/ net.size[0])", "/ (net.size[0] + 1))"),
    "an intensity ignores its units": ("curves", "curves/kernels/sweep.py", "1.0 + inside", "1.0"),
}
KNOWN_MISSES = ("middle", "corner")  # of coverage
checks = pytest.mark.table("benefit checks")


def error(estimate, truth):
    return np.sqrt(np.mean((estimate - truth) ** 2))


@checks
@pytest.mark.long
def test_the_samplers_keep_to_their_priors(figure):
    cases = product(joint.SAMPLERS, joint.KINDS)
    found = {case: joint.worst(joint.z_scores(*case, 20_000, seed=FIRST_SEED)) for case in cases}
    check, met = (
        "Joint-distribution tests of both samplers, under all three likelihoods",
        all(z < 4 for z in found.values()),
    )
    assert figure(check, f"at worst {max(found.values()):.1f} standard errors", "under 4", met), found


def noticed(fault, folder):
    """By how many standard errors."""
    sampler, file, right, wrong = fault
    source = shutil.copytree(ROOT / "ctibp", folder / "ctibp") / "evaluate/benefit" / file
    assert source.read_text().count(right) == 1
    source.write_text(source.read_text().replace(right, wrong))
    command = [sys.executable, "-m", "tests.evaluate.benefit.joint", sampler, "continuous", "20000"]
    environment = os.environ | {"PYTHONPATH": str(ROOT), "NUMBA_CACHE_DIR": str(folder / "cache")}
    return float(subprocess.check_output(command, cwd=folder, env=environment))


@checks
@pytest.mark.long
def test_broken_conditionals_are_noticed(figure, tmp_path):
    found = {name: noticed(fault, tmp_path / name) for name, fault in FAULTS.items()}
    check, met = f"{len(found)} conditionals broken on purpose, one at a time", all(z > 4 for z in found.values())
    assert figure(check, f"{span(found.values(), '.0f')} standard errors", "over 4", met), found


def fitted(name, seed):
    """A trial's grower, the true benefit and the forest's."""
    grower = grower_of((simulated := shape(name, seed)).trial)
    forest = grower.grow_without(deal_folds(simulated.trial.treated, 1), -1)
    return grower, true_benefit(simulated, grower.outcome.horizon), forest.predict(grower.baseline)


def over_a_uniform_effect(trials):
    """For each trial, its error over the mean error of a uniform effect, and the share of intervals that cover."""
    errors, covered = [], []
    for grower, truth, found in trials:
        overall = grower.outcome.gain(np.ones(len(truth), dtype=bool))[0]
        errors.append([error(found.benefit, truth), error(overall, truth)])
        covered.append(np.mean((found.benefit_lower <= truth) & (truth <= found.benefit_upper)))
    return np.array(errors)[:, 0] / np.mean(errors, axis=0)[1], covered


def over_grf(trials):
    """Their mean is the ratio of errors, and their spread gives the paired ratio's standard error."""
    growers, truths, found = zip(*trials, strict=True)
    ours = np.array([error(each.benefit, truth) for each, truth in zip(found, truths, strict=True)])
    theirs = np.array([error(each, truth) for each, truth in zip(grf_benefits(growers), truths, strict=True)])
    ratio = ours.mean() / theirs.mean()
    return ratio + (ours - ratio * theirs) / theirs.mean()


@pytest.mark.long
@pytest.mark.table("benefit", "Scenario", "Error over a uniform effect's", "Over grf's", "95% intervals cover")
def test_the_forest_beats_a_uniform_effect_and_grf_and_its_intervals_cover(figure, lacks):
    with_grf, found, verdicts = has_grf(), [], []
    for name in SHAPES:
        trials = [fitted(name, seed) for seed in seeds(TRIALS, FIRST_SEED)]
        ratio, covered = over_a_uniform_effect(trials)
        rival = over_grf(trials[:GRF_TRIALS]) if with_grf else [np.nan] * 2
        found.append((ratio, rival, covered))
        met, known = ratio.mean() < 1 and np.mean(covered) >= 0.9, ratio.mean() < 1 and name in KNOWN_MISSES
        verdicts.append(figure(name, [mean(ratio), mean(rival), mean(covered, ".1%")], "below 1; 90%", met, known))
    ratio, rival, covered = (np.mean(each, axis=0) for each in zip(*found, strict=True))
    figure("mean", [mean(ratio), "", mean(covered, ".1%")], "below 1; 90%", ratio.mean() < 1 and covered.mean() >= 0.9)
    if with_grf:
        verdicts.append(
            figure("mean, over grf's", ["", mean(rival), ""], "at most 0.8", rival.mean() <= 0.8, rival.mean() < 0.9)
        )
    else:
        lacks("Rscript on the PATH, with grf")
    assert all(verdicts) and covered.mean() > 0.88


@checks
@pytest.mark.parametrize(("hazard_ratio", "trials"), [(1.0, 200), (0.7, 100)])
def test_targeting_is_seldom_claimed_under_a_uniform_hazard_ratio(figure, hazard_ratio, trials):
    claims = []
    for seed in seeds(trials, FIRST_SEED):
        trial = simulate("threshold", seed=seed, patients=300, effect=hazard_ratio, elsewhere=hazard_ratio).trial
        grower, folds = grower_of(trial, features=False), deal_folds(trial.treated, 1)
        forests = [grower.grow_without(folds, fold) for fold in range(FOLDS)]
        claims.append(targeting(grower.check(folds, forests))["pays"])
    check = f"Targeting claimed under a uniform hazard ratio of {hazard_ratio:g}, 300 patients"
    assert figure(check, tally(claims), "at most 5%", np.mean(claims) <= 0.05)


@pytest.mark.table("curves", "Curve along the marker", "Error over a penalised spline's", "Bands cover")
@pytest.mark.parametrize("patients", [600, 2400])
@pytest.mark.parametrize("name", ["threshold", "middle"])
def test_curves_cover_and_beat_a_penalised_spline(figure, name, patients):
    """A curve is not adjusted for other columns, so the truth is each side's hazard ratio in a huge trial."""
    huge = simulate(name, seed=FIRST_SEED, patients=200_000)
    sides = outcome_of(huge.trial).drug_effects(np.column_stack([huge.drug == 0, huge.drug != 0])).estimate
    found = []
    for seed in seeds(150 if patients < 1000 else 60, FIRST_SEED):
        simulated = simulate(name, seed=seed, patients=patients)
        outcome, cells, truth = (
            outcome_of(simulated.trial),
            simulated.trial.measurements,
            sides[1 * (simulated.drug != 0)],
        )
        values = cells.values[:, cells.names.index("m")]
        curve = curve_table(outcome, fit_curves(outcome, values, 4, 500, 1))
        rows = np.searchsorted(curve["highest"], values)
        effect, lower, upper = np.log(curve[["effect", "effect_lower", "effect_upper"]].to_numpy()[rows].T)
        covered = np.mean((lower <= truth) & (truth <= upper))
        found.append([error(effect, truth), error(spline_effect(outcome, values), truth), covered])
    ours, theirs, covered = np.transpose(found)
    ratio, check = 1 + (ours - theirs) / theirs.mean(), f"{name}, {patients:,} patients ({len(found)} trials)"
    figure(check, [mean(ratio), mean(covered, ".1%")], "below 1; 90%", ratio.mean() < 1 and covered.mean() >= 0.9)
    assert ratio.mean() < 1 and covered.mean() > 0.88


def interaction(outcome, values, rows):
    """Its estimate and variance in a Cox model of the assayed."""
    x, z = values[rows], outcome.treated[rows] - 0.5
    (estimates,), (covariance,) = outcome.regression(rows, np.column_stack([x * z, x, z]))
    return estimates[0], covariance[0, 0]


@checks
@pytest.mark.parametrize(("assay", "kin"), [("x", "four columns correlate 0.5"), ("v", "no column correlates")])
def test_chosen_assays_teach_more_and_keep_a_later_test_valid(figure, assay, kin):
    """Of 1,000 patients 100 have the assay, which is prognostic and not predictive. 150 are chosen, or 200 drawn."""
    found, first = [], np.arange(1000) < 100
    for seed in seeds(200, FIRST_SEED):
        simulated, rng = simulate("threshold", seed=seed, patients=1000), np.random.default_rng(seed)
        trial, cells = simulated.trial, simulated.trial.measurements
        column, partial, rows = cells.names.index(assay), cells.values.copy(), first.copy()
        partial[~first, column] = np.nan
        choice = choose_assays(Markers(replace(cells, values=partial)), column, np.ones(1000, dtype=bool), 150, 1)
        rows[choice.patients] = True
        for _ in range(20):  # the choice is blind, so it serves any number of arms and outcomes
            treated = rng.permutation(trial.treated)
            endpoint = follow_up(event_times(simulated.risk + np.log(0.7) * treated, rng), 0.7, rng)
            outcome = outcome_of(replace(trial, treated=treated, endpoint=endpoint))
            fits = [interaction(outcome, cells.values[:, column], each) for each in (rows, np.arange(1000) < 300)]
            estimates, variances = np.transpose(fits)
            found.append([variances[0] / variances[1], *(estimates**2 > 3.841 * variances), choice.random_needed])
    ratio, rejected, at_random, promised = np.reshape(found, (-1, 20, 4)).mean(axis=1).T
    check = f"Variance of an assay's interaction, 150 chosen over 200 at random, if {kin} with it"
    measured = f"{mean(ratio)}; said to equal {promised.mean():.0f} at random"
    teaches = figure(check, measured, *(("at most 1", ratio.mean() <= 1) if assay == "x" else ()))
    check, rates = (
        "False interactions in a Cox model of those, at 5%",
        f"{mean(rejected, '.1%')}; at random {mean(at_random, '.1%')}",
    )
    is_valid = figure(check, rates, "under 6%", rejected.mean() < 0.06)
    assert teaches and is_valid
