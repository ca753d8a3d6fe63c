"""What the long checks of error rates and power share."""

import os
from functools import cache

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
FIRST_SEED = 20_000  # nothing was tuned on these


def scaled(number):
    """CTIBP_VALIDATE_SCALE=0.1 runs a tenth of the trials, whose noise may then miss a target."""
    return max(1, round(number * float(os.environ.get("CTIBP_VALIDATE_SCALE", 1))))


def default_fit(measurements):
    """Of baseline columns, so the arms do not matter."""
    return fit(measurements, np.arange(len(measurements.values)) % 2 > 0, Options())


@cache
def scenario_fit(scenario, seed, **changes):
    return default_fit(simulate(scenario, seed=seed, **changes).trial.measurements)


def contrasts_of(measurements, fitted):
    """What `ctibp run` would test."""
    return Contrasts(with_features(Markers(measurements), fitted))


def predictive(contrasts, trial):
    """Whether the joint test fires, and a flag for each feature and then each column."""
    return quick_verdict(contrasts, outcome_of(trial), FDR)


def prognostic(contrasts, trial):
    return prognostic_tests(contrasts.markers, outcome_of(trial)).q <= FDR


def share(hits):
    """Of (fits, trials) hits, with the Monte Carlo standard error. Trials that share a fit may be alike."""
    hits = np.asarray(hits, dtype=float)
    error = np.sqrt(hits.var() / hits.size)
    if len(hits) >= 10:
        error = max(error, hits.mean(axis=1).std(ddof=1) / np.sqrt(len(hits)))
    return f"{hits.mean():.1%} ± {error:.1%}"
