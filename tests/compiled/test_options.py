"""The cache of compiled kernels, on two folders of small ones."""

import subprocess
import sys

import numba
import pytest

from ctibp.compiled.options import kernel
from ctibp.errors import InputError
from tests.commands.support import ROOT

STEP = """
from ctibp.compiled.options import step

@step
def cube(x):
    return x ** 3

@step
def total(values):
    found = 0.0
    for i in range(len(values)):
        for j in range(len(values)):
            found += values[i] * values[j] / (1 + i + j) - cube(values[j])
    return found
"""
KERNEL = """
from ctibp.compiled.options import kernel
from .steps import total

@kernel
def ratio(values):
    return total(values) / total(values[1:])
"""
PROGRAM = """
import logging, sys, numpy
logging.basicConfig(level=logging.INFO)
import first.kernel, second.kernel
ratio = sys.modules[sys.argv[1]].ratio
print(ratio(numpy.sin(numpy.arange(99.0))).hex())
if not ratio.stats.cache_hits:
    shared = [line for line in ratio.inspect_llvm(ratio.signatures[0]).splitlines() if "define linkonce" in line]
    assert not shared, "a first run would call other code than later ones"
"""
NO_ACCOUNT = "import pwd; pwd.getpwuid = {}.__getitem__\n"


@pytest.fixture
def use(tmp_path):
    for folder in (tmp_path / "first", tmp_path / "second"):
        folder.mkdir()
        (folder / "steps.py").write_text(STEP)
        (folder / "kernel.py").write_text(KERNEL)

    def use(name, program=PROGRAM, environment=(("NUMBA_CACHE_DIR", tmp_path / "cache"),)):
        options = {"cwd": tmp_path, "env": dict(environment, PYTHONPATH=ROOT), "capture_output": True, "text": True}
        done = subprocess.run([sys.executable, "-B", "-c", program, f"{name}.kernel"], **options)
        assert done.returncode == 0, done.stderr
        return done.stdout, done.stderr

    return use


def test_each_folder_compiles_when_it_is_used_and_again_only_when_it_changes(use, tmp_path):
    result, notice = use("first")
    assert notice.count("Compiling") == 1 and len(list(tmp_path.rglob("*.nbc"))) == 1
    assert "Compiling" in use("second")[1]
    (tmp_path / "second/steps.py").write_text(STEP.replace("** 3", "** 2"))
    assert use("first") == (result, "")
    assert use("second")[0] != result


def test_code_that_was_compiled_for_debugging_is_kept_from_other_runs(use, tmp_path):
    use("first", environment={"NUMBA_CACHE_DIR": tmp_path / "cache", "NUMBA_BOUNDSCHECK": "1", "NUMBA_DEBUGINFO": "1"})
    assert "Compiling" in use("first")[1]


def test_a_step_that_numba_discards_is_an_error_and_no_crash(use, tmp_path):
    with pytest.raises(AssertionError, match="InputError: numba discarded"):
        use("first", environment={"NUMBA_CACHE_DIR": tmp_path / "cache", "NUMBA_OPT": "max"})


def test_a_kernel_says_that_it_cannot_run_as_plain_python(monkeypatch):
    monkeypatch.setattr(numba.config, "DISABLE_JIT", 1)

    @kernel
    def double(x):
        return 2 * x

    with pytest.raises(InputError, match="Unset NUMBA_DISABLE_JIT"):
        double(1.0)


def test_an_upgrade_between_import_and_first_call_does_not_reach_the_compiler(use):
    upgrade = "open('first/steps.py', 'w').write('')\nratio ="
    assert use("second")[0] == use("first", PROGRAM.replace("ratio =", upgrade))[0]


def test_a_user_without_an_account_or_a_home_compiles_each_time(use, tmp_path):
    assert "NUMBA_CACHE_DIR" in use("first", NO_ACCOUNT + PROGRAM, environment={})[1]
    assert {path.name for path in tmp_path.iterdir()} == {"first", "second"}
