"""A censored sweep of the forest beside an uncensored one of dbarts, in CPU time on one core.

Both have 1,000 patients, 30 inputs, 200 trees and BART's usual prior on their depth. Ours also draws its linear terms
and its baseline hazards. `python -m tests.bench.forest` runs this alone.
"""

import shutil
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from ctibp.evaluate.benefit.forest.fit import PROGNOSIS, Chain
from ctibp.evaluate.benefit.forest.inputs import Baseline, Binning, Input
from ctibp.evaluate.benefit.forest.kernels.state import LEAF, empty_part
from ctibp.outcomes.kinds import outcome_of
from ctibp.outcomes.likelihood import Layout
from ctibp.outcomes.likelihoods import likelihood_of
from tests.evaluate.trials import make_trial

PATIENTS, INPUTS, TREES, SWEEPS, REPEATS = 1000, 30, 200, 400, 5
HEADINGS = ["Sweep, 1,000 x 30, 200 trees", "CPU ms", "Leaves a tree"]
DBARTS = f"""
d <- as.matrix(read.csv(commandArgs(TRUE), header = FALSE))
control <- dbarts::dbartsControl(n.trees = {TREES}L, n.chains = 1L, n.threads = 1L, keepTrainingFits = FALSE,
                                 updateState = FALSE)
sampler <- dbarts::dbarts(d[, -1], d[, 1], control = control)
splits <- sum(sampler$run({SWEEPS}L, 1L)$varcount)
times <- replicate({REPEATS}, sum(system.time(sampler$run({SWEEPS}L - 1L, 1L))[1:2]))
cat(median(times) / {SWEEPS}, 1 + splits / {TREES})
"""


def ours(x, times):
    treated, end = np.arange(PATIENTS) >= PATIENTS // 2, np.quantile(times, 0.7)
    trial = make_trial(np.minimum(times, end), times <= end, treated, {f"x{k}": each for k, each in enumerate(x.T)})
    outcome, baseline, everyone = outcome_of(trial), Baseline(trial.measurements, {}), np.arange(PATIENTS)
    binning = Binning.of(baseline, [Input(name, "column") for name in trial.measurements.names])
    prior = PROGNOSIS._replace(trees=TREES, splitting=0.95, variety=1000.0)
    part = empty_part(prior, (1.0, 1.0), np.ones((1, PATIENTS)), INPUTS)
    likelihood = likelihood_of(outcome).of(outcome, Layout(everyone, everyone, treated), proportional=False)
    chain, seconds = Chain(binning.design(binning.bins(baseline), PATIENTS // 2), likelihood, [part], [1]), []
    for _ in range(REPEATS + 1):
        start = time.process_time()
        chain.advance(SWEEPS)
        seconds.append(time.process_time() - start)
    return np.median(seconds[1:]) / SWEEPS, (part.split == LEAF).sum() / TREES


def dbarts(x, times):
    """None if R or the package is lacking."""
    if (
        not shutil.which("Rscript")
        or subprocess.run(["Rscript", "-e", "library(dbarts)"], capture_output=True).returncode
    ):
        return None
    with tempfile.TemporaryDirectory() as folder:
        np.savetxt(data := Path(folder, "data.csv"), np.column_stack([np.log(times), x]), delimiter=",")
        (script := Path(folder, "sweep.R")).write_text(DBARTS)
        return tuple(map(float, subprocess.check_output(["Rscript", script, data], text=True).split()))


def rows():
    rng = np.random.default_rng(1)
    x = rng.random((PATIENTS, INPUTS))
    friedman = 10 * np.sin(np.pi * x[:, 0] * x[:, 1]) + 20 * (x[:, 2] - 0.5) ** 2 + 10 * x[:, 3] + 5 * x[:, 4]
    times = rng.exponential(np.exp(friedman / 5))
    with threadpool_limits(1):
        found = {"ctibp, censored": ours(x, times), "dbarts, uncensored": dbarts(x, times)}
    for name, each in found.items():
        yield [name, f"{each[0] * 1e3:.3f}", f"{each[1]:.1f}"] if each else [name, "skipped: needs R with dbarts", ""]


if __name__ == "__main__":
    for row in (HEADINGS, *rows()):
        print(" | ".join(row))
