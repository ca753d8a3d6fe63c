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


def report_predictive(figure, name, hits):
    """The joint test spends the whole 5%, so its measured rate may be above that by chance."""
    flagged, joint = np.moveaxis(hits, 2, 0)
    holds = flagged.mean() <= FDR and joint.mean() <= FDR + 3 * np.sqrt(FDR * (1 - FDR) / joint.size)
    measured = f"{share(flagged)}; joint test {share(joint)}"
    figure(f"Any predictive flag: {name} ({flagged.size:,} trials)", measured, "at most 5%", holds)
    return holds


def report_any(figure, check, hits):
    figure(f"{check} ({np.size(hits):,} trials)", share(hits), "at most 5%", np.mean(hits) <= FDR)
    return np.mean(hits) <= FDR


@pytest.mark.parametrize("patients", [500, 1000, 3000])
@pytest.mark.parametrize("name", RISK_ALONE)
def test_risk_alone(name, patients, figure):
    (scenario, changes), hits = RISK_ALONE[name], []
    for simulated, contrasts, rng in cohorts(scenario, 2, patients=patients, **changes):
        names = [group.name for group in contrasts.markers.groups] + simulated.trial.measurements.names
        false = ~np.isin(names, simulated.predictive_columns)
        verdicts = [predictive(contrasts, redrawn(simulated, rng)) for _ in range(500)]
        hits.append([(flags[false].any(), joint) for joint, flags in verdicts])
    if false.all():
        assert report_predictive(figure, f"{name}, {patients:,} patients", hits)
    else:
        assert report_any(figure, f"Any other predictive flag: {name}, {patients:,} patients", np.array(hits)[..., 0])


@pytest.mark.parametrize("name", NULLS)
def test_null(name, figure):
    null, rng = NULLS[name], np.random.default_rng([FIRST_SEED, *name.encode()])
    pairs = fitted(null)
    hits = [[fired(tested, null.trial(each, rng)) for _ in range(OUTCOMES)] for each, tested in pairs]
    no_risk = [
        [prognostic(tested, null.trial(each, rng, False)).any() for _ in range(OUTCOMES)] for each, tested in pairs
    ]
    assert report_predictive(figure, name, hits) & report_any(figure, f"Any prognostic flag: {name}", no_risk)


@pytest.mark.parametrize("outcome", OTHER_OUTCOMES)
def test_nulls_with_other_outcomes(outcome, figure):
    """The nulls that differ from another only in their times have no counterpart here."""
    rng, hits, no_risk = np.random.default_rng([FIRST_SEED, *outcome.encode()]), {}, []
    for name, null in NULLS.items():
        for each, tested in fitted(null) if name not in ("27 events", "six-week scans") else ():
            hits.setdefault(name, []).append([fired(tested, null_trial(null, each, outcome, rng)) for _ in range(200)])
            no_risk.append([prognostic(tested, null_trial(null, each, outcome, rng, False)).any() for _ in range(50)])
    flagged = {name: np.array(each)[..., 0] for name, each in hits.items()}
    worst = max(flagged, key=lambda name: flagged[name].mean())
    assert (
        report_predictive(figure, f"{outcome}, {len(hits)} nulls together", np.vstack([*hits.values()]))
        & report_any(figure, f"Any predictive flag: {outcome}, the worst of them: {worst}", flagged[worst])
        & report_any(figure, f"Any prognostic flag: {outcome}, {len(hits)} nulls together", no_risk)
    )


@pytest.mark.parametrize("off_the_floor", [0.05, 0.25])
def test_controls_at_a_floor(off_the_floor, figure):
    """As a titre or a count is, which only the drug raises."""

    def drawn(trial, rng):
        values = np.where(trial.treated, rng.normal(1, 1, 180), rng.random(180) < off_the_floor)
        return replace(trial, endpoint=Continuous("Titre", "", values))

    rng, pairs = np.random.default_rng(FIRST_SEED), fitted(NULLS["no drug effect"])
    hits = [[fired(tested, drawn(each.trial, rng)) for _ in range(200)] for each, tested in pairs]
    assert report_predictive(figure, f"a value that is 0 in {1 - off_the_floor:.0%} of controls", hits)


def test_wide_null(figure):
    """No marker is prognostic either, so each trial serves both nulls."""
    ((simulated, contrasts),), rng = fitted(WIDE, 1), np.random.default_rng(FIRST_SEED)
    trials = [WIDE.trial(simulated, rng, prognostic=False) for _ in range(scaled(WIDE_TRIALS))]
    name, no_risk = "48,000 null columns, uniform effect", [prognostic(contrasts, each).any() for each in trials[::5]]
    hits = [[fired(contrasts, trial) for trial in trials]]
    assert report_predictive(figure, name, hits) & report_any(figure, f"Any prognostic flag: {name}", [no_risk])
