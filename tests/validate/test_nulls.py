"""How often a trial gets any flag that no marker deserves."""

from dataclasses import replace

import numpy as np
import pytest

from ctibp.data.endpoints import Continuous
from tests.evaluate.screen.nulls import NULLS, WIDE
from tests.evaluate.screen.other_outcomes import OUTCOMES as OTHER_OUTCOMES
from tests.evaluate.screen.other_outcomes import null_trial
from tests.evaluate.screen.rates import (
    FDR,
    FIRST_SEED,
    cohorts,
    fitted_contrasts,
    predictive,
    prognostic,
    scaled,
    share,
)
from tests.evaluate.trials import redrawn

FITS, OUTCOMES = 5, 400
WIDE_TRIALS = 1000
SIZES = (500, 1000, 3000)
nulls = pytest.mark.table("nulls", "Null", "Any predictive flag", "Joint test", "Any prognostic flag")
other_outcomes = pytest.mark.table(
    "other outcomes", "Outcome", "Any predictive flag", "Joint test", "Any prognostic flag", "Worst null"
)
RISK_ALONE = {
    "A, a cure fraction": ("cure", {}),
    "B, frailty": ("frailty", {}),
    "C, hidden responders": ("responders", {}),
    "D, beside a true modifier": ("middle", {"effect": 0.25, "slopes": (0.7, 0.7, 0.0)}),
    "E, curved risk and dropout": ("dropout", {}),
    "F, the drug all but cures a random 30%": ("responders", {"effect": 0.01, "responders": 0.3}),
}


def fitted(null, count=FITS):
    patients = [null.patients(FIRST_SEED + number) for number in range(scaled(count))]
    return [(each, fitted_contrasts(each.trial.measurements)) for each in patients]


def fired(contrasts, trial):
    joint, flags = predictive(contrasts, trial)
    return flags.any(), joint


def holds(hits):
    """Of (fits, trials, 2) hits. The joint test spends the whole 5%, so its measured rate may be above it by chance."""
    flagged, joint = np.moveaxis(hits, 2, 0)
    error = np.sqrt(FDR * (1 - FDR) / joint.size)
    return flagged.mean() <= FDR and joint.mean() <= FDR + 3 * error


def rates(hits):
    return [share(each) for each in np.moveaxis(hits, 2, 0)]


def false_flags(scenario, **changes):
    """Beside a true modifier the joint test should fire, so it is not counted."""
    hits = []
    for simulated, contrasts, rng in cohorts(scenario, 2, **changes):
        names = [group.name for group in contrasts.markers.groups] + simulated.trial.measurements.names
        false = ~np.isin(names, simulated.predictive_columns)
        verdicts = [predictive(contrasts, redrawn(simulated, rng)) for _ in range(500)]
        hits.append([(flags[false].any(), joint and false.all()) for joint, flags in verdicts])
    return hits


@pytest.mark.table("risk alone", "Any false predictive flag (joint test)", *(f"{size:,} patients" for size in SIZES))
@pytest.mark.long
@pytest.mark.parametrize("name", RISK_ALONE)
def test_risk_alone(name, figure):
    scenario, changes = RISK_ALONE[name]
    found = [false_flags(scenario, patients=patients, **changes) for patients in SIZES]
    cells = [flagged if scenario == "middle" else f"{flagged} ({joint})" for flagged, joint in map(rates, found)]
    assert figure(name, cells, "at most 5%", all(map(holds, found)))


@nulls
@pytest.mark.parametrize("name", NULLS)
def test_null(name, figure):
    null, rng = NULLS[name], np.random.default_rng([FIRST_SEED, *name.encode()])
    pairs = fitted(null)
    hits = [[fired(tested, null.trial(each, rng)) for _ in range(OUTCOMES)] for each, tested in pairs]
    no_risk = [
        [prognostic(tested, null.trial(each, rng, False)).any() for _ in range(OUTCOMES)] for each, tested in pairs
    ]
    assert figure(name, [*rates(hits), share(no_risk)], "at most 5%", holds(hits) and np.mean(no_risk) <= FDR)


@nulls
@pytest.mark.long
def test_wide_null(figure):
    """No marker is prognostic either, so each trial serves both nulls."""
    ((simulated, contrasts),), rng = fitted(WIDE, 1), np.random.default_rng(FIRST_SEED)
    trials = [WIDE.trial(simulated, rng, prognostic=False) for _ in range(scaled(WIDE_TRIALS))]
    no_risk = [prognostic(contrasts, each).any() for each in trials[::5]]
    hits = [[fired(contrasts, trial) for trial in trials]]
    check = f"48,000 null columns, uniform effect ({len(trials):,} trials; {len(no_risk)} for prognostic flags)"
    assert figure(check, [*rates(hits), share(no_risk)], "at most 5%", holds(hits) and np.mean(no_risk) <= FDR)


@other_outcomes
@pytest.mark.parametrize("outcome", OTHER_OUTCOMES)
def test_nulls_with_other_outcomes(outcome, figure):
    """The nulls that differ from another only in their times have no counterpart here."""
    rng, hits, no_risk = np.random.default_rng([FIRST_SEED, *outcome.encode()]), {}, []
    for name, null in NULLS.items():
        for each, tested in fitted(null) if name not in ("27 events", "six-week scans") else ():
            hits.setdefault(name, []).append([fired(tested, null_trial(null, each, outcome, rng)) for _ in range(200)])
            no_risk.append([prognostic(tested, null_trial(null, each, outcome, rng, False)).any() for _ in range(50)])
    flagged, together = {name: np.array(each)[..., 0] for name, each in hits.items()}, np.vstack([*hits.values()])
    worst = max(flagged, key=lambda name: flagged[name].mean())
    met = holds(together) and flagged[worst].mean() <= FDR and np.mean(no_risk) <= FDR
    assert figure(outcome, [*rates(together), share(no_risk), f"{share(flagged[worst])}, {worst}"], "at most 5%", met)


@other_outcomes
@pytest.mark.parametrize("off_the_floor", [0.05, 0.25])
def test_controls_at_a_floor(off_the_floor, figure):
    """As a titre or a count is, which only the drug raises."""

    def drawn(trial, rng):
        values = np.where(trial.treated, rng.normal(1, 1, 180), rng.random(180) < off_the_floor)
        return replace(trial, endpoint=Continuous("Titre", "", values))

    rng, pairs = np.random.default_rng(FIRST_SEED), fitted(NULLS["no drug effect"])
    hits = [[fired(tested, drawn(each.trial, rng)) for _ in range(200)] for each, tested in pairs]
    check = f"a value that is 0 in {1 - off_the_floor:.0%} of controls ({200 * len(pairs):,} trials)"
    assert figure(check, [*rates(hits), "", ""], "at most 5%", holds(hits))
