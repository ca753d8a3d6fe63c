"""Simulated trials with each patient's true benefit, and the rival estimate of it."""

import shutil
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from ctibp.evaluate.benefit.estimate import Grower
from ctibp.evaluate.benefit.forest.inputs import Baseline
from ctibp.features.ibp.fit import fit
from ctibp.features.markers import Markers
from ctibp.features.types import Options
from ctibp.outcomes.kinds import outcome_of
from ctibp.simulation.outcomes import MEDIAN_MONTHS, WEIBULL_SHAPE
from ctibp.simulation.scenarios import simulate

SHAPES = {
    "threshold": ("threshold", {}),
    "middle": ("middle", {}),
    "many": ("many", {}),
    "crossover": ("crossover", {}),
    "corner": ("unstructured", {"effect": np.exp(-0.6), "elsewhere": np.exp(0.6)}),
    "latent": ("latent", {}),
}
# Shorter chains than a run's, which change the features' scores little.
FEATURES = Options(chains=2, draws=200, max_draws=200)
GRF = """
for (file in commandArgs(TRUE)) {
  d <- read.csv(file)
  forest <- grf::causal_survival_forest(as.matrix(d[, -(1:4)]), d$time, d$treated, d$event, W.hat = mean(d$treated),
                                        horizon = d$horizon[1], num.threads = 1, seed = 1)
  write(predict(forest)$predictions, file, ncolumns = 1)
}
"""


def shape(name, seed):
    return simulate(SHAPES[name][0], seed=seed, **SHAPES[name][1])


def true_benefit(simulated, horizon):
    times = (np.arange(400) + 0.5) / 400 * horizon
    hazard = np.log(2) * (times / MEDIAN_MONTHS) ** WEIBULL_SHAPE
    control, drug = (np.exp(-np.outer(np.exp(simulated.risk + each), hazard)) for each in (0, simulated.drug))
    return horizon * (drug - control).mean(axis=1)


def grower_of(trial, features=True):
    """With the inputs that the command gives it."""
    cells = trial.measurements.baseline()
    baseline = Baseline(cells, {})
    if features:
        model = fit(cells, trial.treated, FEATURES).model
        baseline = Baseline.of(cells, model.scores(cells), model.memberships(cells), {})
    return Grower(outcome_of(trial), baseline, Markers(cells), seed=1)


def has_grf():
    return (
        bool(shutil.which("Rscript"))
        and not subprocess.run(["Rscript", "-e", "library(grf)"], capture_output=True).returncode
    )


def grf_benefits(growers):
    """Out-of-bag estimates of its causal survival forest, at its defaults, from the columns."""
    with tempfile.TemporaryDirectory() as folder:
        files = [Path(folder, f"{number}.csv") for number in range(len(growers))]
        for file, grower in zip(files, growers, strict=True):
            outcome = grower.outcome
            table = {"time": outcome.time, "event": 1 * outcome.event, "treated": 1 * outcome.treated}
            columns = pd.DataFrame(grower.markers.scores(slice(None)))
            pd.DataFrame(table).assign(horizon=outcome.horizon).join(columns).to_csv(file, index=False)
        (script := Path(folder, "grf.R")).write_text(GRF)
        subprocess.run(["Rscript", script, *files], check=True, capture_output=True)
        return [np.loadtxt(file) for file in files]
