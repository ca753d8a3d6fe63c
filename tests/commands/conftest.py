import shutil

import pytest

import ctibp
from tests.commands.support import write_trial


@pytest.fixture(scope="session")
def finished(tmp_path_factory):
    """A folder with the tiny trial and, in out/, its run without a report. Not to be changed."""
    folder = tmp_path_factory.mktemp("finished")
    ctibp.run(write_trial(folder), folder / "out", report=False, jobs=1)
    return folder


@pytest.fixture
def work(finished, tmp_path):
    """A copy of `finished`, timestamps included."""
    return shutil.copytree(finished, tmp_path / "work")
