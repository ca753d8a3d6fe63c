"""Times a command as a whole process."""

import os
import subprocess
import sys
from typing import NamedTuple

# A child's peak memory starts from its parent's, so a small parent stands between the benchmark and the command.
PARENT = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""
RUN = ("run", "trial.yaml", "--force", "--out", "out")
BYTES_A_UNIT = 1 if sys.platform == "darwin" else 1024


class Cost(NamedTuple):
    seconds: float
    megabytes: float


def measure(folder, *arguments, **environment):
    command = [sys.executable, "-c", PARENT, sys.executable, "-m", *arguments]
    done = subprocess.run(command, cwd=folder, env=os.environ | environment, capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stderr)
    seconds, peak = map(float, done.stdout.split())
    return Cost(seconds, peak * BYTES_A_UNIT / 1e6)


def run_seconds(folder):
    """The better of two runs of the folder's trial."""
    return min(measure(folder, "ctibp", *RUN).seconds for _ in range(2))
