"""What `make validate` writes, tried on a small suite of its own."""

import os
import re
import shutil
import subprocess
import sys

import pytest

from tests.commands.support import ROOT
from tests.validate.tables import PAGE, STALE, TABLE, read, rewrite

SUITE = """
import pytest

@pytest.mark.table("rates")
@pytest.mark.parametrize("name", ["good", "admitted", "new"])
def test_rate(name, figure):
    assert figure(name, 1, "2", name == "good", known=name == "admitted")

@pytest.mark.long
@pytest.mark.table("rates")
def test_that_runs_first(figure):
    assert figure("last", 3)

@pytest.mark.table("outside", "Cohort", "Fits", "Features")
def test_shipped(figure):
    assert figure("shipped", [4, 5])

@pytest.mark.table("outside")
@pytest.mark.skip
def test_not_shipped(figure): ...

@pytest.mark.table("partial")
@pytest.mark.parametrize("met", [True, False])
def test_without_its_peer(met, figure, lacks):
    lacks("a peer")
    assert figure("ours", 7, "8", met)

@pytest.mark.table("broken")
def test_that_breaks(figure):
    figure("half", 6)
    raise KeyError
"""
BEFORE = "".join(f"Prose.\n\n<!-- table: {name} -->\n| old |\n\n" for name in ("rates", "outside", "partial", "broken"))
RATES = """| Check | Measured | Target |  |
| --- | --- | --- | --- |
| good | 1 | 2 | met |
| admitted | 1 | 2 | **missed**, known |
| new | 1 | 2 | **missed** |
| last | 3 |  |  |
"""


@pytest.fixture
def validate(tmp_path):
    for folder in ("tests/validate", "docs"):
        (tmp_path / folder).mkdir(parents=True)
    for name in ("pyproject.toml", "tests/validate/conftest.py", "tests/validate/tables.py"):
        shutil.copy(ROOT / name, tmp_path / name)
    (tmp_path / "tests/validate/test_small.py").write_text(SUITE)
    (tmp_path / "docs/validation.md").write_text(BEFORE)

    def run(*arguments, scale="1"):
        environment = os.environ | {"CTIBP_VALIDATE_SCALE": scale, "PYTHONPATH": ""}
        command = [sys.executable, "-m", "pytest", *arguments]
        return subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True).stdout

    return run


def test_a_whole_run_writes_the_tables_that_it_finished(validate, tmp_path):
    assert "3 failed, 3 passed, 2 skipped, 1 xfailed" in validate("tests/validate", "-n", "2")
    page = tmp_path / "docs/validation.md"
    expected = BEFORE.replace("| old |\n", RATES, 1).replace("| old |\n", f"| old |\n{STALE}")
    assert page.read_text() == expected
    rewrite(page, read(tmp_path / "results/validation.jsonl"))
    assert page.read_text() == expected
    assert "| shipped | 4 | 5 |" in (tmp_path / "results/validation.md").read_text()


@pytest.mark.parametrize(
    ("arguments", "scale"),
    [(["tests/validate"], "0.1"), (["tests/validate", "-k", "good"], "1"), (["tests/validate/test_small.py"], "1")],
)
def test_a_part_writes_only_results_of_its_own(validate, tmp_path, arguments, scale):
    validate(*arguments, scale=scale)
    assert (tmp_path / "docs/validation.md").read_text() == BEFORE
    assert "| good | 1 | 2 | met |" in (tmp_path / "results/validation-part.md").read_text()
    assert not (tmp_path / "results/validation.jsonl").exists()


def test_a_file_that_cannot_be_imported_leaves_the_manual_alone(validate, tmp_path):
    (tmp_path / "tests/validate/test_stale.py").write_text("import gone")
    assert "1 error" in validate("tests/validate", "-n", "2")
    assert (tmp_path / "docs/validation.md").read_text() == BEFORE


def test_the_manual_has_a_place_for_each_table_of_the_suite():
    source = "".join(path.read_text(encoding="utf-8") for path in ROOT.glob("tests/validate/test_*.py"))
    places = [match["name"] for match in TABLE.finditer(PAGE.read_text(encoding="utf-8"))]
    assert sorted(places) == sorted(set(re.findall(r'mark\.table\(\s*"(.+?)"', source)))
