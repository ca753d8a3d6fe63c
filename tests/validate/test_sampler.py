"""The sampler targets its posterior, and the checks that say so notice a conditional that is broken on purpose."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.features.ibp import enumeration, geweke

ROOT = Path(__file__).parents[2]
LIMIT = 4  # standard errors

# The file, what to replace with what, and whether enumeration can see it: that has two real columns and
# looks at memberships only.
FAULTS = {
    "births at the wrong odds": ("sweep.py", "expected / (features + birth)", "expected / (features + 1)", True),
    "a feature's share off by one": ("memberships.py", "eligible - size + 1", "eligible - size + 2", True),
    "no Jacobian in the cut's move": ("memberships.py", "+ loaded * log_stretch", "", False),
    "no Occam factor for a loading": ("loadings.py", "- math.log(precision * problem.priors.slab) / 2", "", True),
    "alpha blind to the features": ("sweep.py", "alpha_shape + features", "alpha_shape + 1", True),
    "interval cells drawn too narrowly": (
        "cells.py",
        "= np.sqrt(state.variance[d])",
        "= np.sqrt(state.variance[d] / 1.2)",
        False,
    ),
    "a chosen level free of its rivals": (
        "cells.py",
        "highest if chosen | (rival < highest) else rival",
        "highest",
        False,
    ),
}
PROBE = """
import json, sys
from tests.features.ibp import enumeration
from tests.features.ibp import geweke
joint = geweke.worst(geweke.z_scores(3000, seed=7, advance=getattr(geweke, sys.argv[1])))
print(json.dumps([joint, enumeration.compare(60_000, seed=7)[1]]))
"""


@pytest.mark.parametrize("loadings", ["sparse", "gaussian"])
def test_joint_distribution(loadings, figure):
    scores = geweke.z_scores(30_000, seed=1001, gaussian=loadings == "gaussian")
    worst = geweke.worst(scores)
    check = f"Joint-distribution test, {loadings} loadings: worst of {len(scores)} statistics (30,000 replicates)"
    figure(check, f"{worst:.1f} standard errors", f"under {LIMIT}", worst < LIMIT)
    assert worst < LIMIT, scores


def test_the_memberships_step_alone(figure):
    worst = geweke.worst(geweke.z_scores(10_000, seed=1001, advance=geweke.memberships_alone))
    check = "Joint-distribution test of the memberships' step alone (10,000 replicates)"
    figure(check, f"{worst:.1f} standard errors", f"under {LIMIT}", worst < LIMIT)
    assert worst < LIMIT


def test_exact_enumeration(figure):
    distance, worst = enumeration.compare(400_000, seed=1001)
    measured = f"total variation {distance:.3f}; worst state {worst:.1f} standard errors"
    figure("Exact enumeration of 120 states (400,000 draws)", measured, f"under {LIMIT}", worst < LIMIT)
    assert worst < LIMIT and distance < 0.01


@pytest.mark.parametrize("fault", FAULTS)
def test_a_broken_conditional_is_noticed(fault, figure, tmp_path):
    name, right, wrong, is_enumerated = FAULTS[fault]
    path = shutil.copytree(ROOT / "ctibp", tmp_path / "ctibp") / "features" / "ibp" / "kernels" / name
    assert path.read_text().count(right) == 1
    path.write_text(path.read_text().replace(right, wrong))
    environment = os.environ | {"PYTHONPATH": str(ROOT), "NUMBA_CACHE_DIR": str(tmp_path / "cache")}
    advance = "memberships_alone" if "Jacobian" in fault else "whole_sweeps"
    output = subprocess.check_output([sys.executable, "-c", PROBE, advance], cwd=tmp_path, env=environment, timeout=900)
    joint, enumerated = json.loads(output)
    met = joint > LIMIT and (enumerated > LIMIT or not is_enumerated)
    measured = f"joint test {joint:.0f}" + f", enumeration {min(enumerated, 999):.0f}" * is_enumerated
    figure(f"Broken on purpose: {fault}", f"{measured} standard errors", f"over {LIMIT}", met)
    assert met
