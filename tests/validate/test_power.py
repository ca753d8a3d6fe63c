"""How often a real modifier is found, beside one Cox interaction model a marker with Benjamini-Hochberg."""

from dataclasses import replace

import numpy as np

from ctibp.simulation.outcomes import event_times, follow_up, randomize
from ctibp.simulation.scenarios import simulate
from ctibp.stats.multiplicity import benjamini_hochberg
from tests.evaluate.screen import other_outcomes
from tests.evaluate.screen.cox_screen import interaction_p
from tests.evaluate.screen.rates import FDR, FIRST_SEED, fitted_markers, scaled, share, verdicts

SAME_FEATURE = 0.7  # correlation with the planted members
MASKING = 2.2  # the members' untreated hazard ratio at which the pooled arms show no trend


def cohorts(scenario, fits):
    for seed in range(FIRST_SEED, FIRST_SEED + scaled(fits)):
        simulated = simulate(scenario, seed=seed)
        yield simulated, *fitted_markers(simulated.trial), np.random.default_rng(seed)


def redraw(simulated, rng, untreated=1.0):
    design, trial = simulated.design, simulated.trial
    treated = randomize(trial.strata, design.allocation, rng)
    drug = np.log(np.where(simulated.subgroup, design.effect, design.elsewhere))
    times = event_times(simulated.risk + np.log(untreated) * simulated.subgroup + treated * drug, rng)
    return replace(trial, treated=treated, endpoint=follow_up(times, design.event_share, rng))


def column_flags(simulated, markers, trial):
    """Ours and the Cox screen's, for each column; then which columns are truly predictive."""
    flagged = verdicts(markers, trial).predictive.q <= FDR
    q = benjamini_hochberg(interaction_p(trial, markers.values[:, len(markers.groups) :]))
    by_cox = np.bincount(markers.owner[len(markers.groups) :] - len(markers.groups), q <= FDR) > 0
    return flagged, by_cox, np.isin(trial.measurements.names, simulated.predictive_columns)


def test_latent_scenario(figure):
    def found(simulated, features, markers, rng, untreated):
        correlations = [np.corrcoef(each, simulated.subgroup)[0, 1] for each in features.values()]
        planted = np.abs(correlations) > SAME_FEATURE
        trial = redraw(simulated, rng, untreated)
        flagged, by_cox, true = column_flags(simulated, markers, trial)
        oracle = interaction_p(trial, simulated.subgroup[:, None] - simulated.subgroup.mean())[0] <= FDR
        return flagged[: len(features)][planted].any(), by_cox[true].any(), oracle

    usual, masked = [], []
    for cohort in cohorts("latent", 125):
        usual.append([found(*cohort, 1.0) for _ in range(8)])
        masked.append([found(*cohort, MASKING) for _ in range(4)])
    ours, by_cox, oracle = np.moveaxis(usual, 2, 0)
    times = ours.mean() / by_cox.mean()
    error = np.std(ours.mean(axis=1) - times * by_cox.mean(axis=1)) / by_cox.mean() / np.sqrt(len(ours))
    check = f"Latent scenario: predictive feature flagged ({ours.size:,} trials)"
    figure(check, share(ours), "at least 65%", ours.mean() >= 0.65)
    figure("Latent scenario: the Cox screen flags any of its columns", share(by_cox))
    figure("Latent scenario: power over the Cox screen's", f"{times:.2f} ± {error:.2f}", "at least 2.5", times >= 2.5)
    figure("Latent scenario: one Cox test that knows the true group", share(oracle))
    hidden, hidden_by_cox, _ = np.moveaxis(masked, 2, 0)
    figure(
        f"The same interaction, but members' untreated HR of {MASKING} hides the trend ({hidden.size:,} trials)",
        f"{share(hidden)}; Cox screen {share(hidden_by_cox)}",
    )
    assert ours.mean() >= 0.65
    assert times >= 2.5


def test_no_latent_structure(figure):
    def found(simulated, _, markers, rng):
        flagged, by_cox, true = column_flags(simulated, markers, redraw(simulated, rng))
        direct = flagged[len(markers.groups) :]
        return flagged.any(), by_cox.any(), direct[~true].sum() / max(direct.sum(), 1)

    trials = [[found(*cohort) for _ in range(20)] for cohort in cohorts("unstructured", 50)]
    ours, by_cox, false = np.moveaxis(trials, 2, 0)
    check = f"No latent structure: heterogeneity p at most 0.05 ({ours.size:,} trials)"
    figure(check, f"{share(ours)}; Cox screen {share(by_cox)}", "at least 70%", ours.mean() >= 0.7)
    figure("No latent structure: false among a trial's flagged columns", share(false))
    assert ours.mean() >= 0.7


def test_lone_binary_modifier(figure):
    def found(simulated, _, markers, rng):
        flagged, by_cox, true = column_flags(simulated, markers, redraw(simulated, rng))
        return flagged[len(markers.groups) :][true].any(), by_cox[true].any()

    trials = [[found(*cohort) for _ in range(15)] for cohort in cohorts("modifier", 40)]
    ours, by_cox = np.moveaxis(trials, 2, 0)
    check = f"A lone mutation in 30%, with HR 0.3, among 80 columns: flagged ({ours.size:,} trials)"
    figure(check, f"{share(ours)}; Cox screen {share(by_cox)}", "no lower", ours.mean() >= by_cox.mean())
    assert ours.mean() >= by_cox.mean()


def test_latent_scenario_with_other_outcomes(figure):
    """The subgroup's log hazard ratio becomes a mean difference or a log odds ratio.

    A response carries a quarter of an event's information, so twice the log odds ratio is as easy to see.
    """
    cases = [("response in 40%", 1), ("response in 40%", 2), ("normal values", 1), ("skewed noise", 1)]

    def found(outcome, times, simulated, features, markers, rng):
        planted = np.abs([np.corrcoef(each, simulated.subgroup)[0, 1] for each in features.values()]) > SAME_FEATURE
        drug = times * np.log(simulated.design.effect) * simulated.subgroup
        trial = other_outcomes.redraw(simulated, outcome, simulated.risk, drug, rng)
        flagged, by_regression, true = column_flags(simulated, markers, trial)
        return flagged[: len(features)][planted].any(), by_regression[true].any()

    trials = [[[found(*case, *cohort) for case in cases] for _ in range(8)] for cohort in cohorts("latent", 50)]
    ratios = []
    for (outcome, times), (ours, theirs) in zip(cases, np.transpose(trials, (2, 3, 0, 1)), strict=True):
        ratios.append(ours.mean() / max(theirs.mean(), 1e-9))
        check = f"Latent scenario, {outcome}, effect {times * np.log(1 / 0.3):.1f} ({ours.size:,} trials)"
        measured = f"{share(ours)}; a regression for each marker {share(theirs)}"
        figure(check, measured, "2.5 times", ratios[-1] >= 2.5)
    assert min(ratios) >= 2.5
