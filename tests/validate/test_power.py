"""How often a real modifier is found, beside one Cox interaction model a marker with Benjamini-Hochberg."""

from dataclasses import replace

import numpy as np
import pytest

from ctibp.stats.multiplicity import benjamini_hochberg
from tests.evaluate.screen import other_outcomes
from tests.evaluate.screen.cox_screen import interaction_p
from tests.evaluate.screen.rates import FDR, cohorts, predictive, share
from tests.evaluate.trials import redrawn

SAME_FEATURE = 0.7  # correlation with the planted members
MASKING = 2.2  # the members' untreated hazard ratio at which the pooled arms show no trend

pytestmark = pytest.mark.table("power", "What is found", "ctibp", "Screen")


def planted(simulated, contrasts):
    """A mask of the features that are the planted subgroup, among all owners."""
    alike = [np.corrcoef(group.membership, simulated.subgroup)[0, 1] for group in contrasts.markers.groups]
    return np.r_[np.abs(alike) > SAME_FEATURE, np.zeros(len(simulated.trial.measurements.columns), dtype=bool)]


def cox_flags(contrasts, trial):
    """For each column."""
    markers, first = contrasts.markers, len(contrasts.markers.groups)
    q = benjamini_hochberg(interaction_p(trial, markers.values[:, first:]))
    return np.bincount(markers.column[first:], q <= FDR) > 0


def true_columns(simulated):
    return np.isin(simulated.trial.measurements.names, simulated.predictive_columns)


def test_latent_scenario(figure):
    def found(simulated, contrasts, rng, untreated):
        trial = redrawn(replace(simulated, risk=simulated.risk + np.log(untreated) * simulated.subgroup), rng)
        ours = predictive(contrasts, trial)[1][planted(simulated, contrasts)].any()
        oracle = interaction_p(trial, simulated.subgroup[:, None] - simulated.subgroup.mean())[0] <= FDR
        return ours, cox_flags(contrasts, trial)[true_columns(simulated)].any(), oracle

    usual, masked = [], []
    for cohort in cohorts("latent", 40):
        usual.append([found(*cohort, 1.0) for _ in range(25)])
        masked.append([found(*cohort, MASKING) for _ in range(8)])
    ours, by_cox, oracle = np.moveaxis(usual, 2, 0)
    times = ours.mean() / by_cox.mean()
    error = np.std(ours.mean(axis=1) - times * by_cox.mean(axis=1)) / by_cox.mean() / np.sqrt(len(ours))
    hidden, hidden_by_cox, _ = np.moveaxis(masked, 2, 0)
    check, power = f"Latent scenario: the predictive feature ({ours.size:,} trials)", ours.mean()
    is_enough = figure(check, [share(ours), share(by_cox)], "at least 78%", power >= 0.78, known=power >= 0.74)
    is_ahead = figure("That power over the screen's", [f"{times:.2f} ± {error:.2f}", ""], "at least 2.5", times >= 2.5)
    figure("The same trials, by one Cox test that knows the true group", ["", share(oracle)])
    check = f"The same interaction, but members' untreated HR of {MASKING} hides the trend ({hidden.size:,} trials)"
    figure(check, [share(hidden), share(hidden_by_cox)])
    assert is_enough and is_ahead


def test_latent_scenario_with_other_outcomes(figure):
    """The subgroup's log hazard ratio becomes a mean difference or a log odds ratio.

    A response carries a quarter of an event's information, so twice the log odds ratio is as easy to see.
    """
    cases = [("response in 40%", 1), ("response in 40%", 2), ("normal values", 1), ("skewed noise", 1)]

    def found(outcome, times, simulated, contrasts, rng):
        trial = other_outcomes.redraw(simulated, outcome, simulated.risk, times * simulated.drug, rng)
        ours = predictive(contrasts, trial)[1][planted(simulated, contrasts)].any()
        return ours, cox_flags(contrasts, trial)[true_columns(simulated)].any()

    trials = [[[found(*case, *cohort) for case in cases] for _ in range(8)] for cohort in cohorts("latent", 40)]
    ratios = []
    for (outcome, times), (ours, theirs) in zip(cases, np.transpose(trials, (2, 3, 0, 1)), strict=True):
        ratios.append(ours.mean() / max(theirs.mean(), 1e-9))
        check = f"Latent scenario, {outcome}, effect {times * np.log(1 / 0.3):.1f} ({ours.size:,} trials)"
        figure(check, [share(ours), share(theirs)], "2.5 times", ratios[-1] >= 2.5)
    assert min(ratios) >= 2.5


def test_no_latent_structure(figure):
    def found(simulated, contrasts, rng):
        joint, flagged = predictive(contrasts, trial := redrawn(simulated, rng))
        direct = flagged[len(contrasts.markers.groups) :]
        return joint, cox_flags(contrasts, trial).any(), direct[~true_columns(simulated)].sum() / max(direct.sum(), 1)

    trials = [[found(*cohort) for _ in range(50)] for cohort in cohorts("unstructured", 10)]
    ours, by_cox, false = np.moveaxis(trials, 2, 0)
    check = f"No latent structure: heterogeneity p at most 0.05 ({ours.size:,} trials)"
    is_enough = figure(check, [share(ours), share(by_cox)], "at least 70%", ours.mean() >= 0.7)
    figure("In those trials, false among the flagged columns", [share(false), ""])
    assert is_enough


def test_lone_binary_modifier(figure):
    def found(simulated, contrasts, rng):
        trial, true = redrawn(simulated, rng), true_columns(simulated)
        return predictive(contrasts, trial)[1][-len(true) :][true].any(), cox_flags(contrasts, trial)[true].any()

    trials = [[found(*cohort) for _ in range(40)] for cohort in cohorts("modifier", 10)]
    ours, by_cox = np.moveaxis(trials, 2, 0)
    check = f"A lone mutation in 30%, with HR 0.3, among 80 columns ({ours.size:,} trials)"
    assert figure(check, [share(ours), share(by_cox)], "no lower", ours.mean() >= by_cox.mean())
