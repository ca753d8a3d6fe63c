"""`make bench`: every command as a whole process. Arguments keep only the trials whose names contain one.

`real` gives the real trials, and `scaling` what ten times the data costs.
"""

import json
import os
import re
import sys
import tempfile
from pathlib import Path

import numpy as np

from tests.bench import baseline, forest, questions, scaling, sweeps, trajectories, trials
from tests.bench.processes import RUN, measure

REAL = [Path(__file__).parents[2] / f"pipelines/{name}.yaml" for name in ("gbsg2", "prostate")]
# Further pipeline files, for trials that cannot be shipped.
REAL += map(Path, filter(None, os.environ.get("CTIBP_BENCH_PIPELINES", "").split(os.pathsep)))
STAGES = ("Read", "Fitted", "Analysed", "Published")
OTHER_COMMANDS = {
    "check": ("check", "trial.yaml"),
    "init": ("init", "trial.csv", "--out", "draft.yaml"),
    "assign": ("assign", "out", "trial.csv", "--out", "assigned.csv"),
    "impute": ("impute", "out", "--out", "imputed.csv"),
    "explain": ("explain", "out", "--feature", "F1"),
    "plan": ("plan", "out", "--marker", "F1"),
    "confirm": ("confirm", "out", "second/trial.yaml", "--marker", "F1", "--out", "confirmed"),
    "benefit": ("benefit", "out"),
    "compare": ("compare", "out", "out"),
    "run, unchanged": ("run", "trial.yaml", "--out", "out"),
}


def show(headings, rows):
    print(f"\n| {' | '.join(headings)} |\n|{'---|' * len(headings)}")
    for row in rows:
        print(f"| {' | '.join(row)} |", flush=True)


def converged(folder):
    return "yes" if json.loads((folder / "out" / "summary.json").read_text())["diagnostics"]["converged"] else "no"


def time_trial(name, folder, others):
    table = trials.write(name, folder)
    trials.write_second(table, folder)
    run = sorted(measure(folder, "ctibp", *RUN) for _ in range(3 if table.size < 1e5 else 1))
    seconds, megabytes = run[len(run) // 2]
    cox, log = baseline.seconds(table), (folder / "out" / "ctibp.log").read_text()
    stages = np.diff([0, *(float(re.findall(rf"\+([\d.]+) s \w+ {stage}", log)[-1]) for stage in STAGES)])
    others.append([name, *(f"{measure(folder, 'ctibp', *a).seconds / seconds:.2f}" for a in OTHER_COMMANDS.values())])
    times = [f"{value:.1f}" for value in (seconds, *stages)]
    return [name, *times, f"{megabytes:,.0f}", converged(folder), f"{cox:,.1f}", f"{seconds / cox:.2g}"]


def time_real_trials(folder):
    trials.write("180 x 80", folder)
    for pipeline in REAL:
        small, own = (measure(folder, "ctibp", "run", each, *RUN[2:]) for each in (RUN[1], pipeline.absolute()))
        yield [pipeline.stem, f"{own.seconds:.1f}", f"{own.seconds / small.seconds:.1f}", converged(folder)]


def time_the_rest(folder):
    trials.write("180 x 80", folder)
    cache = {"NUMBA_CACHE_DIR": str(folder / "cache")}
    cold, warm = (measure(folder, "ctibp", *RUN, **cache).seconds for _ in range(2))
    yield ["First run, 180 x 80", f"{cold:.1f} s: compiling adds {cold / warm - 1:.1f} times the next run"]
    for arguments in (["--help"], ["simulate", "--out", "new"], ["calibrate", "trial.yaml", "--out", "calibration"]):
        yield [f"`{arguments[0]}`", f"{measure(folder, 'ctibp', *arguments).seconds:.2f} s"]


def main(patterns):
    names = [name for name in trials.TRIALS if not patterns or any(pattern in name for pattern in patterns)]
    with tempfile.TemporaryDirectory() as scratch:

        def new_folder():
            return Path(tempfile.mkdtemp(dir=scratch))

        measure(scratch, "ctibp", "simulate", "--out", ".")
        measure(scratch, "ctibp", "run", "simulated.yaml", "--out", "warm")
        others = []
        headings = ["Trial", "`run`, s", "start, read", "fit", "analyse", "write", "Peak MB", "Converged"]
        show([*headings, "Cox screen, s", "Ratio"], (time_trial(name, new_folder(), others) for name in names))
        show(["Time over `run`'s", *OTHER_COMMANDS], others)
        if not patterns or "real" in patterns:
            show(["Real trial", "`run`, s", "Over 180 x 80", "Converged"], time_real_trials(new_folder()))
        if "scaling" in patterns:
            show(scaling.HEADINGS, scaling.rows(new_folder))
        if not patterns:
            show(["Command", "Time"], [*time_the_rest(new_folder()), questions.row(new_folder())])
            show(["Sweep", "Features", "Time", "Matrix products alone", "Ratio"], sweeps.rows())
            show(forest.HEADINGS, forest.rows())
            show(trajectories.HEADINGS, trajectories.rows(new_folder()))


main(sys.argv[1:])
