"""What the long checks of error rates and power share."""

import hashlib
import os

import numpy as np

from ctibp.evaluate.screen.contrasts import Contrasts
from ctibp.evaluate.screen.predictive import quick_verdict
from ctibp.evaluate.screen.screen import prognostic_tests
from ctibp.evaluate.study import with_features
from ctibp.features.ibp.fit import fit
from ctibp.features.markers import Markers
from ctibp.features.types import Options
from ctibp.outcomes.kinds import outcome_of
from ctibp.simulation.scenarios import simulate

FDR = 0.05
FIRST_SEED = 40_000  # nothing was tuned on these

_fits = {}


def scaled(number):
    """CTIBP_VALIDATE_SCALE=0.1 runs a tenth of the trials, whose noise may then miss a target."""
    return max(1, round(number * float(os.environ.get("CTIBP_VALIDATE_SCALE", 1))))


def seeds(count, first=FIRST_SEED):
    return range(first, first + scaled(count))


def default_fit(baseline):
    """Global features never see arms or outcomes, so checks that have the same patients share one fit."""
    key = hashlib.sha256(baseline.values.tobytes()).digest()
    if key not in _fits:
        _fits[key] = fit(baseline, np.arange(len(baseline.values)) % 2 > 0, Options())
    return _fits[key]


def fitted_contrasts(baseline):
    """What `ctibp run` would test."""
    return Contrasts(with_features(Markers(baseline), default_fit(baseline)))


def cohorts(scenario, count, **changes):
    for seed in seeds(count):
        simulated = simulate(scenario, seed=seed, **changes)
        yield (
            simulated,
            fitted_contrasts(simulated.trial.measurements),
            np.random.default_rng([seed, simulated.design.patients, *scenario.encode()]),
        )


def predictive(contrasts, trial):
    """Whether the joint test fires, and a flag for each feature and then each column."""
    return quick_verdict(contrasts, outcome_of(trial), FDR)


def prognostic(contrasts, trial):
    return prognostic_tests(contrasts.markers, outcome_of(trial)).q <= FDR


def share(hits):
    """Of (fits, trials) hits, with the Monte Carlo standard error. Trials that share a fit may be alike."""
    hits = np.array(hits, dtype=float, ndmin=2)
    error = np.sqrt(hits.var() / hits.size)
    if len(hits) >= 10:
        error = max(error, hits.mean(axis=1).std(ddof=1) / np.sqrt(len(hits)))
    return f"{hits.mean():.1%} ± {error:.1%}"


def mean(values, form=".2f"):
    """With its standard error."""
    return f"{np.mean(values):{form}} ± {np.std(values, ddof=1) / np.sqrt(len(values)):{form}}"


def tally(hits):
    return f"{np.sum(hits):,} of {np.size(hits):,}"


def span(values, form):
    return f"{min(values):{form}} to {max(values):{form}}"
