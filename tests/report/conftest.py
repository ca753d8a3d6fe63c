import pytest

import ctibp
from ctibp.data.types import Exclusion
from ctibp.simulation.scenarios import simulate
from tests.report import oracle
from tests.report.cases import hostile, renamed, results_of, write


@pytest.fixture(scope="session")
def results():
    exclusions = (Exclusion("left-1", "no arm"), Exclusion("left-2", "no arm"), Exclusion("left-3", "no time"))
    return results_of(simulate("reference", seed=3, patients=300).trial, exclusions, joint=True)


@pytest.fixture(scope="session")
def folder(results, tmp_path_factory):
    return write(results, tmp_path_factory.mktemp("reference"))


@pytest.fixture(scope="session")
def hostile_results():
    return results_of(renamed(simulate("reference", seed=3).trial, hostile))


@pytest.fixture(scope="session")
def hostile_folder(hostile_results, tmp_path_factory):
    return write(hostile_results, tmp_path_factory.mktemp("hostile"))


@pytest.fixture(scope="session")
def featureless():
    return results_of(simulate("unstructured", seed=1, patients=120, elsewhere=0.295).trial)


@pytest.fixture(scope="session")
def asked(tmp_path_factory):
    """A run of the oracle's trial."""
    folder = tmp_path_factory.mktemp("asked")
    oracle.TABLE.to_csv(folder / "trial.csv")
    (folder / "trial.yaml").write_text(oracle.PIPELINE)
    return ctibp.run(folder / "trial.yaml", folder / "out", jobs=1)
