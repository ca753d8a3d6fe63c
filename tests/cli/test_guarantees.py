"""What every command promises, through the command line."""

import os
import pty
import re
import shutil
import stat
import subprocess
from contextlib import suppress

import pytest
from click.testing import CliRunner

import ctibp
from ctibp.cli.main import ctibp as command
from ctibp.errors import InputError
from tests.commands.support import CTIBP, UNCONVERGED, call, contents, tiny_table, write_trial

RUN = ("run", "trial.yaml", "--out", "out", "--no-report", "--jobs", "1")
LATER = [
    ("assign", "out", "trial.csv", "--out", "made/assigned.csv"),
    ("impute", "out", "--out", "made/filled.csv"),
    ("compare", "out", "out", "--out", "made/changes.csv"),
    ("explain", "out"),
    ("benefit", "out", "--jobs", "1"),
    ("plan", "out"),
    ("confirm", "out", "second/trial.yaml", "--out", "made", "--marker", "age"),
    ("calibrate", "trial.yaml", "--out", "made", "--replicates", "1", "--jobs", "1"),
]
HOSTILE = "a\x1b]0;title\x07\x1b[8m\x9b2J\u202eb"


@pytest.fixture(scope="module")
def doubtful(tmp_path_factory):
    """An unconverged run, on data that only their owner may read."""
    folder = tmp_path_factory.mktemp("doubtful")
    write_trial(folder, model=UNCONVERGED)
    (folder / "trial.csv").chmod(0o600)
    write_trial(folder / "second", tiny_table(seed=2)).chmod(0o600)
    (folder / "second/trial.csv").chmod(0o600)
    ctibp.run(folder / "trial.yaml", folder / "out", report=False, jobs=1)
    return folder


@pytest.fixture
def here(doubtful, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(doubtful, tmp_path / "here"))
    return tmp_path / "here"


def invoke(*arguments):
    return CliRunner().invoke(command, arguments, catch_exceptions=False)


def open_to_others(folder):
    return {name for name in contents(folder) if (folder / name).stat().st_mode & (stat.S_IRWXG | stat.S_IRWXO)}


@pytest.mark.parametrize("job", [RUN, (*RUN, "--force"), *LATER], ids=lambda job: job[0])
def test_a_doubtful_fit_is_repeated_under_quiet_and_private_data_stay_private(here, job):
    done = invoke(*job, "--quiet")
    assert (done.exit_code, done.stdout) == (0, "") and done.stderr.count("global fit has not converged") == 1
    assert open_to_others(here) <= {"trial.yaml"}


def test_a_skipped_run_closes_its_results_when_the_data_have_closed(here):
    for name in contents(here / "out"):
        (here / "out" / name).chmod(0o644)
    assert "skipped" in invoke(*RUN).stdout and not open_to_others(here / "out")


def test_a_shift_is_told_under_quiet(here):
    tiny_table().eval("age = age * 12").to_csv("months.csv", index=False)
    assert "differ from the trial's in age" in invoke("assign", "out", "months.csv", "--out", "a.csv", "-q").stderr
    assert "differ" not in invoke("assign", "out", "trial.csv", "--out", "a.csv", "-q").stderr


@pytest.mark.parametrize("out", ["x.shift.csv", "x.csv"])
def test_assign_spares_an_input_that_ctibp_wrote(here, out):
    invoke("impute", "out", "--out", "x.shift.csv")
    (here / "x.yaml").write_text("{data: x.shift.csv, patient: patient}")
    before = contents(here)
    with pytest.raises(InputError, match="reads it"):
        invoke("assign", "out", "x.yaml", "--out", out)
    assert contents(here) == before


def test_a_tilde_that_names_no_home_is_part_of_the_name(here):
    (here / "trial.csv").rename(here / "~old.csv")
    (here / "trial.yaml").write_text((here / "trial.yaml").read_text().replace("trial.csv", "~old.csv"))
    assert invoke("check", "trial.yaml").exit_code == 0


def on_a_terminal(*arguments):
    """Off a terminal, click would strip some of the codes itself."""
    ours, theirs = pty.openpty()
    with subprocess.Popen([CTIBP, *arguments], stdout=theirs, stderr=theirs, env=os.environ | {"TERM": "xterm"}):
        os.close(theirs)
        shown = b""
        with suppress(OSError):  # how Linux tells that the other end has closed
            while part := os.read(ours, 4096):
                shown += part
    os.close(ours)
    return shown.decode()


@pytest.mark.parametrize(
    "job",
    [("impute", "out", "--out", f"{HOSTILE}.csv"), ("impute", HOSTILE, "--out", "a.csv"), ("check", f"{HOSTILE}.yaml")],
    ids=["success", "usage error", "refusal"],
)
def test_control_codes_in_paths_are_spelt_out(here, job):
    (here / f"{HOSTILE}.yaml").write_text("data: absent.csv")
    shown = on_a_terminal(*job)
    assert "title" in shown and not re.search("[\x07\x1b\x9b\u202e]", shown)


def test_control_codes_in_names_are_inert_among_our_own_colours(here):
    table = tiny_table().replace({"Placebo": HOSTILE})
    write_trial(here, table, arm={"column": "group", "control": HOSTILE, "treated": ["Low", "High"]})
    shown = on_a_terminal(*RUN) + call("check", "trial.yaml").stdout
    assert "title" in shown and "\x1b[1m" in shown and not re.search(r"[\x07\x9b\u202e]|\x1b\]|\x1b\[8m", shown)
