"""What the long checks of error rates and power share."""

import os

import numpy as np

from ctibp.evaluate.screen.screen import run_tests
from ctibp.features.ibp.fit import fit
from ctibp.features.types import Options
from ctibp.outcomes.kinds import outcome_of
from tests.evaluate.trials import markers_of

FDR = 0.05
FIRST_SEED = 20_000  # nothing was tuned on these


def scaled(number):
    """CTIBP_VALIDATE_SCALE=0.1 runs a tenth of the trials, whose noise may then miss a target."""
    return max(1, round(number * float(os.environ.get("CTIBP_VALIDATE_SCALE", 1))))


def fitted_markers(trial):
    """The default fit's features, and the markers that `ctibp run` would test."""
    fitted = fit(trial.measurements, trial.treated, Options())
    features = {feature.name: feature.membership for feature in fitted.features}
    return features, markers_of(trial, features)


def verdicts(markers, trial):
    return run_tests(markers, outcome_of(trial))


def share(hits):
    """Of (fits, trials) hits, with the Monte Carlo standard error. Trials that share a fit may be alike."""
    hits = np.asarray(hits, dtype=float)
    error = np.sqrt(hits.var() / hits.size)
    if len(hits) >= 10:
        error = max(error, hits.mean(axis=1).std(ddof=1) / np.sqrt(len(hits)))
    return f"{hits.mean():.1%} ± {error:.1%}"
