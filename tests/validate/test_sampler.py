"""The sampler targets its posterior, and the checks that say so notice a conditional that is broken on purpose."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.evaluate.screen.rates import span
from tests.features.ibp import enumeration, geweke

ROOT = Path(__file__).parents[2]
KERNELS = "ctibp/features/ibp/kernels"
LIMIT = 4  # standard errors

pytestmark = pytest.mark.table("sampler")

# The file, what to replace with what, the joint test that looks for it, and whether enumeration must see it too:
# that has two real columns and looks at shapes and memberships only.
FAULTS = {
    "births at the wrong odds": (
        "births.py",
        "(state, layer) + is_birth)",
        "(state, layer) + 1)",
        "whole_sweeps",
        True,
    ),
    "a group's share off by one": ("shapes.py", "eligible - size + 1", "eligible - size + 2", "scores_alone", False),
    "a change of shape at the wrong odds": ("shapes.py", "* harmonic * share", "* harmonic", "whole_sweeps", True),
    "a stretch free of the slab's prior": (
        "shapes.py",
        "slab_odds(priors, slab, growth)",
        "0.0",
        "scores_alone",
        False,
    ),
    "no Occam factor for a loading": (
        "mixture.py",
        "chance / (1 + squares * variance)",
        "chance",
        "whole_sweeps",
        True,
    ),
    "a background born without its Jacobian": ("mixture.py", "math.log(ratio)", "0.0", "whole_sweeps", False),
    "a shear that pulls the wrong way": ("pairs.py", "(pull - overlap", "(pull + overlap", "whole_sweeps", False),
    "a side shifted with no way back": ("sides.py", "+ of_loading, variance", ", variance", "sides_alone", False),
    "a continuum scaled up": ("pairs.py", "layer[k]] / 2)", "layer[k]] / 2 + 1)", "whole_sweeps", False),
    "interval cells drawn too narrowly": (
        "cells.py",
        "= np.sqrt(state.variance[d])",
        "= np.sqrt(state.variance[d] / 1.2)",
        "whole_sweeps",
        False,
    ),
    "a chosen level free of its rivals": ("cells.py", "floor if chosen else rival", "floor", "whole_sweeps", False),
    "a lone missing cell without its features": (
        "cells.py",
        "for k in range(slots)",
        "for k in range(1)",
        "large",
        False,
    ),
    "later tiles weighed by the first one's noise": (
        "loadings.py",
        "variance[first:]",
        "variance[start:]",
        "large",
        False,
    ),
}
PROBE = """
import json, sys
from tests.features.ibp import enumeration
from tests.features.ibp import geweke
large = {"replicates": 600, "size": geweke.LARGE, "advance": geweke.few_sweeps}
how = large if sys.argv[1] == "large" else {"replicates": 10_000, "advance": getattr(geweke, sys.argv[1])}
enumerated = enumeration.compare(60_000, seed=7)[1] if sys.argv[2] == "True" else 0
print(json.dumps([geweke.worst(geweke.z_scores(seed=7, **how)), enumerated]))
"""
JOINT = {
    "the graded model": {"replicates": 20_000},
    "the published model": {"replicates": 10_000, "graded": False},
    "the scores' step alone": {"replicates": 5000, "advance": geweke.scores_alone},
    "the shift of a group's side alone": {"replicates": 20_000, "advance": geweke.sides_alone},
    "35 patients and 1,527 columns": {"replicates": 2000, "advance": geweke.few_sweeps, "size": geweke.LARGE},
}


@pytest.mark.parametrize("case", JOINT)
def test_joint_distribution(case, figure):
    scores = geweke.z_scores(seed=1001, **JOINT[case])
    worst, replicates = geweke.worst(scores), JOINT[case]["replicates"]
    check = f"Joint-distribution test, {case}: worst of {len(scores)} statistics ({replicates:,} replicates)"
    figure(check, f"{worst:.1f} standard errors", f"under {LIMIT}", worst < LIMIT)
    assert worst < LIMIT, scores


@pytest.mark.parametrize(("model", "states"), [("graded", 45), ("published", 120)])
def test_enumeration(model, states, figure):
    distance, worst = enumeration.compare(250_000, seed=1001, graded=model == "graded")
    measured = f"total variation {distance:.3f}; worst state {worst:.1f} standard errors"
    check = f"Enumeration of {states} states, the {model} model (250,000 draws)"
    assert figure(check, measured, f"under 0.01; under {LIMIT}", worst < LIMIT and distance < 0.01)


def noticed(fault, folder):
    """The standard errors by which the joint test sees it, and enumeration if that must."""
    name, right, wrong, advance, is_enumerated = fault
    shutil.copytree(ROOT / "ctibp", folder / "ctibp")
    path = folder / KERNELS / name
    assert path.read_text().count(right) == 1
    path.write_text(path.read_text().replace(right, wrong))
    environment = os.environ | {"PYTHONPATH": str(ROOT), "NUMBA_CACHE_DIR": str(folder / "cache")}
    command = [sys.executable, "-c", PROBE, advance, str(is_enumerated)]
    return json.loads(subprocess.check_output(command, cwd=folder, env=environment, timeout=900))[: 1 + is_enumerated]


@pytest.mark.long
def test_broken_conditionals_are_noticed(figure, tmp_path):
    found = {name: noticed(fault, tmp_path / name) for name, fault in FAULTS.items()}
    joint, met = [each[0] for each in found.values()], all(z > LIMIT for each in found.values() for z in each)
    check = f"{len(found)} conditionals broken on purpose, one at a time"
    assert figure(check, f"{span(joint, '.1f')} standard errors", f"over {LIMIT}", met), found
