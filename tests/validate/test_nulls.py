"""How often a trial gets any flag that no marker deserves."""

import numpy as np
import pytest

from tests.evaluate.screen.nulls import NULLS, WIDE
from tests.evaluate.screen.other_outcomes import OUTCOMES as OTHER_OUTCOMES
from tests.evaluate.screen.other_outcomes import null_trial
from tests.evaluate.screen.rates import FDR, FIRST_SEED, fitted_markers, scaled, share, verdicts

FITS, OUTCOMES = 20, 100
WIDE_TRIALS = 200


@pytest.fixture(scope="module")
def cohorts():
    """Global features never see arms or outcomes, so nulls that differ only in those share their fits."""
    fitted = {}

    def of(null):
        if null.cohort not in fitted:
            patients = [null.patients(FIRST_SEED + number) for number in range(scaled(FITS))]
            fitted[null.cohort] = [(each, fitted_markers(each.trial)[1]) for each in patients]
        return fitted[null.cohort]

    return of


def report(figure, name, hits):
    for kind, found in hits.items():
        check = f"Any {kind} flag under its null: {name} ({np.size(found):,} trials)"
        figure(check, share(found), "at most 5%", np.mean(found) <= FDR)
    assert max(map(np.mean, hits.values())) <= FDR


def test_wide_null(figure):
    """No marker is prognostic either, so each trial serves both nulls."""
    simulated, rng = WIDE.patients(FIRST_SEED), np.random.default_rng(FIRST_SEED)
    _, markers = fitted_markers(simulated.trial)
    hits = {"predictive": [[]], "prognostic": [[]]}
    for _ in range(scaled(WIDE_TRIALS)):
        tests = verdicts(markers, WIDE.trial(simulated, rng, prognostic=False))
        for kind, (found,) in hits.items():
            found.append((getattr(tests, kind).q <= FDR).any())
    report(figure, "48,000 null columns, uniform effect", hits)


@pytest.mark.parametrize("name", NULLS)
def test_null(name, cohorts, figure):
    null, rng = NULLS[name], np.random.default_rng([FIRST_SEED, *name.encode()])

    def flagged(kind, simulated, markers):
        trial = null.trial(simulated, rng, prognostic=kind == "predictive")
        return (getattr(verdicts(markers, trial), kind).q <= FDR).any()

    hits = {
        kind: [[flagged(kind, *cohort) for _ in range(OUTCOMES)] for cohort in cohorts(null)]
        for kind in ("predictive", "prognostic")
    }
    report(figure, name, hits)


@pytest.mark.parametrize("outcome", OTHER_OUTCOMES)
def test_nulls_with_other_outcomes(outcome, cohorts, figure):
    """The nulls that differ from another only in their times have no counterpart here."""
    rng, rates = np.random.default_rng([FIRST_SEED, *outcome.encode()]), {"predictive": {}, "prognostic": {}}

    def flagged(null, kind, simulated, markers):
        trial = null_trial(null, simulated, outcome, rng, prognostic=kind == "predictive")
        return (getattr(verdicts(markers, trial), kind).q <= FDR).any()

    for name, null in NULLS.items():
        for kind, found in rates.items() if name not in ("27 events", "six-week scans") else ():
            trials = OUTCOMES // 2 if kind == "predictive" else OUTCOMES // 5
            found[name] = [[flagged(null, kind, *cohort) for _ in range(trials)] for cohort in cohorts(null)]
    worst = max(rates["predictive"], key=lambda name: np.mean(rates["predictive"][name]))
    hits = rates["predictive"][worst]
    check = f"Any predictive flag, {outcome}: the worst of {len(rates['predictive'])} nulls ({np.size(hits):,} trials)"
    figure(check, f"{share(hits)} ({worst})", "at most 5%", np.mean(hits) <= FDR)
    together = {kind: np.vstack([*each.values()]) for kind, each in rates.items()}
    report(figure, f"{outcome}, those nulls together", together)
    assert np.mean(hits) <= FDR
