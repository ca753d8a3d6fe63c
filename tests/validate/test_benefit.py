"""`ctibp benefit` against known truth. Its priors were chosen on seeds below 100, and these begin at 1,000."""

import os
import shutil
import subprocess
import sys
from dataclasses import replace
from functools import cache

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


def seeds(count):
    return range(FIRST_SEED, FIRST_SEED + count)


def mean_and_error(values, digits=2):
    return f"{np.mean(values):.{digits}f} ± {np.std(values, ddof=1) / np.sqrt(len(values)):.{digits}f}"


def error(estimate, truth):
    return np.sqrt(np.mean((estimate - truth) ** 2))


@pytest.mark.parametrize("kind", joint.KINDS)
@pytest.mark.parametrize("sampler", joint.SAMPLERS)
def test_the_samplers_keep_to_their_priors(figure, sampler, kind):
    worst = joint.worst(joint.z_scores(sampler, kind, 20_000, seed=FIRST_SEED))
    figure(f"Joint distribution, {sampler}, {kind}: worst z", f"{worst:.1f}", "below 4", worst < 4)
    assert worst < 4


@pytest.mark.parametrize("fault", FAULTS)
def test_a_broken_conditional_is_caught(figure, tmp_path, fault):
    sampler, file, right, wrong = FAULTS[fault]
    source = shutil.copytree(ROOT / "ctibp", tmp_path / "ctibp") / "evaluate/benefit" / file
    assert source.read_text().count(right) == 1
    source.write_text(source.read_text().replace(right, wrong))
    command = [sys.executable, "-m", "tests.evaluate.benefit.joint", sampler, "continuous", "20000"]
    environment = os.environ | {"PYTHONPATH": str(ROOT), "NUMBA_CACHE_DIR": str(tmp_path / "cache")}
    worst = float(subprocess.check_output(command, cwd=tmp_path, env=environment))
    figure(f"Joint distribution with {fault}: worst z", f"{worst:.1f}", "above 4", worst > 4)
    assert worst > 4


@cache
def fitted(name):
    """For each trial, its grower, the true benefit and the forest's."""
    found = []
    for seed in seeds(TRIALS):
        grower = grower_of((simulated := shape(name, seed)).trial)
        forest = grower.grow_without(deal_folds(simulated.trial.treated, 1), -1)
        found.append((grower, true_benefit(simulated, grower.outcome.horizon), forest.predict(grower.baseline)))
    return found


def test_the_forest_beats_a_uniform_effect_and_its_intervals_cover(figure):
    ratios, coverages = [], []
    for name in SHAPES:
        errors, covered = [], []
        for grower, truth, found in fitted(name):
            overall = grower.outcome.gain(np.ones(len(truth), dtype=bool))[0]
            errors.append([error(found.benefit, truth), error(overall, truth)])
            covered.append(np.mean((found.benefit_lower <= truth) & (truth <= found.benefit_upper)))
        ratio = np.array(errors)[:, 0] / np.mean(errors, axis=0)[1]
        figure(f"Benefit, {name}: error over a uniform effect's", mean_and_error(ratio), "below 1", ratio.mean() < 1)
        figure(f"Benefit, {name}: coverage", mean_and_error(covered), "0.90", np.mean(covered) >= 0.9)
        ratios.append(ratio.mean())
        coverages.append(covered)
    overall = np.mean(coverages, axis=0)
    figure("Benefit, all six: coverage", mean_and_error(overall, 3), "0.90", overall.mean() >= 0.9)
    assert max(ratios) < 1 and overall.mean() > 0.88


@pytest.mark.skipif(not has_grf(), reason="needs Rscript on the PATH, with grf")
def test_the_forest_beats_grf(figure):
    ratios = []
    for name in SHAPES:
        growers, truths, found = zip(*fitted(name)[:GRF_TRIALS], strict=True)
        ours = np.array([error(each.benefit, truth) for each, truth in zip(found, truths, strict=True)])
        theirs = np.array([error(each, truth) for each, truth in zip(grf_benefits(growers), truths, strict=True)])
        ratio = ours.mean() / theirs.mean()
        ratios.append(ratio + (ours - ratio * theirs) / theirs.mean())  # their spread is the paired ratio's error
        figure(f"Benefit, {name}: error over grf's", mean_and_error(ratios[-1]))
    overall = np.mean(ratios, axis=0)
    figure("Benefit, all six: error over grf's", mean_and_error(overall, 3), "at most 0.80", overall.mean() <= 0.8)
    assert overall.mean() < 0.9


@pytest.mark.parametrize(("hazard_ratio", "trials"), [(1.0, 200), (0.7, 100)])
def test_targeting_is_seldom_claimed_under_a_uniform_hazard_ratio(figure, hazard_ratio, trials):
    claims = 0
    for seed in seeds(trials):
        trial = simulate("threshold", seed=seed, patients=300, effect=hazard_ratio, elsewhere=hazard_ratio).trial
        grower, folds = grower_of(trial, features=False), deal_folds(trial.treated, 1)
        claims += targeting(grower.check(folds, [grower.grow_without(folds, fold) for fold in range(FOLDS)]))["pays"]
    met = claims <= 0.05 * trials
    figure(f"Targeting claimed under a uniform HR of {hazard_ratio}", f"{claims} of {trials}", "at most 5%", met)
    assert met


@pytest.mark.parametrize("patients", [600, 2400])
@pytest.mark.parametrize("name", ["threshold", "middle"])
def test_curves_cover_and_beat_a_penalised_spline(figure, name, patients):
    """A curve is not adjusted for other columns, so the truth is each side's hazard ratio in a huge trial."""
    huge = simulate(name, seed=FIRST_SEED, patients=200_000)
    sides = outcome_of(huge.trial).drug_effects(np.column_stack([huge.drug == 0, huge.drug != 0])).estimate
    found = []
    for seed in seeds(150 if patients < 1000 else 60):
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
    ratio, title = 1 + (ours - theirs) / theirs.mean(), f"Curve, {name}, {patients:,} patients"
    figure(f"{title}: error over a penalised spline's", mean_and_error(ratio), "below 1", ratio.mean() < 1)
    figure(f"{title}: coverage", mean_and_error(covered), "0.90", covered.mean() >= 0.9)
    assert ratio.mean() < 1 and covered.mean() > 0.88


def interaction(outcome, values, rows):
    """Its estimate and variance in a Cox model of the assayed."""
    x, z = values[rows], outcome.treated[rows] - 0.5
    (estimates,), (covariance,) = outcome.regression(rows, np.column_stack([x * z, x, z]))
    return estimates[0], covariance[0, 0]


@pytest.mark.parametrize(("assay", "target"), [("x", 1), ("v", None)], ids=["in a block", "independent"])
def test_chosen_assays_teach_more_and_keep_a_later_test_valid(figure, assay, target):
    """Of 1,000 patients 100 have the assay, which is prognostic and not predictive. 150 are chosen, or 200 drawn."""
    found, first = [], np.arange(1000) < 100
    for seed in seeds(200):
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
    ratio, rejected, at_random, promised = np.reshape(found, (200, 20, -1)).mean(axis=1).T
    met = ratio.mean() <= 1
    figure(f"Assays of {assay}: variance with 150 chosen over 200 at random", mean_and_error(ratio), "at most 1", met)
    figure(f"Assays of {assay}: random ones that were promised", mean_and_error(promised, 0))
    rates = f"{mean_and_error(100 * rejected, 1)}; at random {mean_and_error(100 * at_random, 1)}"
    figure(f"Assays of {assay}: percent with a false interaction", rates, "5")
    assert rejected.mean() < 0.06 and (met or not target)
