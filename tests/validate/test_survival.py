"""Shrunken hazard ratios, markers flagged through features, and the subpopulations' intervals."""

from dataclasses import replace

import numpy as np
import pytest

from ctibp.data.cohort import Cohort
from ctibp.evaluate.study import make_study
from ctibp.evaluate.subgroups.subpopulations import subpopulation_table
from ctibp.features.markers import split_named
from ctibp.outcomes.kinds import outcome_of
from ctibp.simulation.outcomes import event_times, follow_up, randomize
from ctibp.simulation.scenarios import simulate
from tests.evaluate.screen.rates import FIRST_SEED, default_fit, mean, scaled, seeds
from tests.evaluate.trials import analyse_trial, groups_of, make_trial

FITS, OUTCOMES = 40, 6
COPIES = 50  # of each patient, in the large trial that gives a subgroup's true hazard ratio
EFFECTS = {"latent scenario": (0.3, 1.0), "a weaker subgroup effect": (0.55, 1.0), "a uniform effect": (0.7, 0.7)}

pytestmark = pytest.mark.table("estimates")


def redraw(simulated, effects, rng, copies=1):
    """New arms and outcomes for the same patients, which the global features never see."""
    subgroup, risk = np.tile(simulated.subgroup, copies), np.tile(simulated.risk, copies)
    strata = np.zeros(len(risk), dtype=int)
    treated = randomize(strata, 2.0, rng)
    endpoint = follow_up(event_times(risk + treated * np.log(np.where(subgroup, *effects)), rng), 0.9, rng)
    return replace(simulated.trial, treated=treated, endpoint=endpoint, strata=strata)


def picked_subgroups(simulated, analysis):
    """The feature and the marker with the smallest predictive p: each one's row, and its two sides."""
    feature = analysis.features.nsmallest(1, "predictive_p").iloc[0]
    members = analysis.patients[feature.feature].to_numpy() > 0.5
    yield "feature", feature, (members, ~members)
    marker = analysis.biomarkers.query("subgroup.str.startswith('above')").nsmallest(1, "predictive_p").iloc[0]
    cells = simulated.trial.measurements
    yield "marker", marker, split_named(cells.columns[marker.name], marker.subgroup).applied(cells, {}).masks


def squared_errors(row, sides, large):
    """Of the naive and the shrunken log hazard ratio, on the side where the drug looks best."""
    side, patients = (
        ("inside", sides[0]) if row.hazard_ratio_inside < row.hazard_ratio_outside else ("outside", sides[1])
    )
    truth = large.drug_effects(np.tile(patients, COPIES)[:, None]).estimate[0]
    return (np.log([row[f"hazard_ratio_{side}"], row[f"shrunken_{side}"]]) - truth) ** 2


@pytest.mark.long
def test_shrunken_ratios_and_flagged_markers(figure, monkeypatch):
    monkeypatch.setattr("ctibp.evaluate.analyse.effects_along", lambda *_: ())  # most of the time, and not judged here
    errors, flags, signatures = {}, [], []
    for seed in seeds(FITS):
        simulated, rng = simulate("latent", seed=seed), np.random.default_rng(seed)
        fitted = default_fit(simulated.trial.measurements)
        for name, effects in EFFECTS.items():
            large = outcome_of(redraw(simulated, effects, rng, COPIES))
            for _ in range(OUTCOMES if name == "latent scenario" else 2):
                analysis = analyse_trial(redraw(simulated, effects, rng), fitted, fdr=0.05, seed=1)
                for kind, row, sides in picked_subgroups(simulated, analysis):
                    errors.setdefault((name, kind), []).append(squared_errors(row, sides, large))
                if name == "latent scenario":
                    flagged = analysis.biomarkers.column[analysis.biomarkers.predictive]
                    flags.append([(~flagged.isin(simulated.predictive_columns)).sum(), len(flagged)])
        for _, rows in (
            make_study(Cohort.of(simulated.trial), fitted, 0.05)
            .description.signatures.query("significant")
            .groupby("feature")
        ):
            signatures.append(min((~rows.column.isin(true)).mean() for true in simulated.carriers.values()))
    false, flagged = np.transpose(flags)
    pooled = false.sum() / flagged.sum()
    error = np.std(false - pooled * flagged) / flagged.mean() / np.sqrt(len(flags))
    check = f"Latent scenario: false among the markers flagged as predictive ({len(flags)} trials)"
    figure(check, f"{pooled:.1%} ± {error:.1%}", "at most 5%", pooled <= 0.05)
    figure(
        f"Latent scenario: false among a signature's significant columns ({scaled(FITS)} fits)", mean(signatures, ".1%")
    )
    gains = []
    for name in EFFECTS:
        pairs = {kind: np.array(errors[name, kind]) for kind in ("feature", "marker")}
        finite = {kind: each[np.isfinite(each).all(axis=1)].T for kind, each in pairs.items()}
        gains.append(min(naive.mean() - shrunken.mean() for naive, shrunken in finite.values()))
        parts = (f"{kind} {mean(ours, '.3f')} ({mean(naive, '.3f')})" for kind, (naive, ours) in finite.items())
        check = f"Squared error of the best-looking log hazard ratio, {name} ({len(pairs['marker'])} trials)"
        figure(check, "; ".join(parts), "below the naive one's", gains[-1] > 0)
    assert pooled <= 0.05
    assert min(gains) > 0


@pytest.mark.parametrize("members", [15, 40])
def test_coverage_of_subpopulation_intervals(members, figure):
    rng, member, covered = np.random.default_rng(FIRST_SEED), np.arange(120) % 60 < members, []
    truth = {"mean_time": 6 * (1 - np.exp(-10 / 6)), "median_time": 6 * np.log(2)}
    for seed in range(scaled(500)):
        time, end = rng.exponential(6, 120), rng.uniform(10, 30, 120)
        trial = make_trial(np.minimum(time, end), time <= end, np.arange(120) >= 60)
        rows = subpopulation_table(outcome_of(trial, 10.0), groups_of({"F1": 1.0 * member}), seed).query("F1 == 1")
        missed = [(rows[f"{name}_lower"] > true) | (rows[f"{name}_upper"] < true) for name, true in truth.items()]
        covered.extend(~np.transpose(missed))
    coverages = (f"`{name}` {mean(hits, '.1%')}" for name, hits in zip(truth, np.transpose(covered), strict=True))
    check = f"95% intervals that cover, in a subpopulation of {members} ({len(covered):,} groups)"
    assert figure(check, "; ".join(coverages), "at least 92%", np.mean(covered, axis=0).min() >= 0.92)
