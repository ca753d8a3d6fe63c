"""Each of these libraries takes longer to import than a small command takes to work."""

import subprocess
import sys

import pytest


@pytest.mark.parametrize(
    ("commands", "unused"),
    [
        ("assign impute compare plan explain confirm", "numba"),
        ("core executors assign impute compare plan confirm benefit", "scipy.stats"),
    ],
)
def test_commands_do_not_load_what_they_do_not_use(commands, unused):
    imports = ", ".join(f"ctibp.commands.{command}" for command in commands.split())
    program = f"import sys, {imports}; print(*sys.modules)"
    assert unused not in subprocess.check_output([sys.executable, "-c", program], text=True).split()
