import os
import subprocess
import sys
from functools import partial
from types import SimpleNamespace
from unittest.mock import MagicMock

import pytest

from ctibp.commands import executors
from ctibp.commands.executors import open_executor
from ctibp.errors import CtibpError

ORPHANING = """
import os, signal
from ctibp.commands.executors import open_executor
with open_executor(2, processes=True) as executor:
    print(*executor.map(abs, [-1]), flush=True)
    os.kill(os.getpid(), signal.SIGKILL)
"""


@pytest.mark.parametrize(("jobs", "processes"), [(1, False), (3, False), (2, True)])
def test_results_come_in_order_and_errors_come_through(jobs, processes):
    with open_executor(jobs, processes=processes) as executor:
        assert list(executor.map(abs, range(0, -40, -1))) == list(range(40))
        with pytest.raises(ValueError, match="two"):
            list(executor.map(int, ["1", "two"]))


@pytest.mark.parametrize(("platform", "workers"), [("win32", 61), ("linux", 128)])
def test_windows_gets_no_more_processes_than_it_allows(monkeypatch, platform, workers):
    monkeypatch.setattr(executors, "sys", SimpleNamespace(platform=platform))
    monkeypatch.setattr(executors, "ProcessPoolExecutor", pool := MagicMock())
    with open_executor(128, processes=True):
        assert pool.call_args.args[0] == workers


class CountsItsPickles:
    pickles = 0

    def __reduce__(self):
        self.pickles += 1
        return partial, (abs,)


def test_a_function_is_pickled_once_for_all_its_tasks():
    function = CountsItsPickles()
    with open_executor(2, processes=True) as executor:
        assert (sum(executor.map(function, [-1] * 20)), function.pickles) == (20, 1)


def test_a_dead_worker_process_is_an_error_and_no_hang():
    with pytest.raises(CtibpError, match="killed"), open_executor(2, processes=True) as executor:
        list(executor.map(os._exit, [1]))


def test_worker_processes_do_not_outlive_a_killed_parent():
    """They share its stdout, which reaches its end only when all of them have gone."""
    assert subprocess.run([sys.executable, "-c", ORPHANING], capture_output=True, timeout=120).stdout == b"1\n"
