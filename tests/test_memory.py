import os
import platform
import subprocess
import sys

import pytest

COUNT_FAULTS = """
import resource
from ctibp.commands.executors import _prepare_worker

def faults():
    before = resource.getrusage(resource.RUSAGE_SELF).ru_minflt
    for _ in range(100):
        b"x" * 1_000_000
    return resource.getrusage(resource.RUSAGE_SELF).ru_minflt - before

unprepared = faults()
_prepare_worker()
print(unprepared, faults())
"""


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="other allocators are left alone")
def test_a_worker_reuses_freed_memory_under_the_setting_that_dask_gives_it():
    environment = os.environ | {"MALLOC_TRIM_THRESHOLD_": "65536"}
    output = subprocess.check_output([sys.executable, "-c", COUNT_FAULTS], env=environment)
    unprepared, prepared = map(int, output.split())
    assert prepared < unprepared / 20
