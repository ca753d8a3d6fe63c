"""Real processes: killed, raced, starved, and called from Make and cron."""

import os
import pty
import re
import resource
import shutil
import signal
import subprocess
from contextlib import contextmanager
from pathlib import Path
from shlex import quote

import pytest

import ctibp
from tests.commands.support import (
    CTIBP,
    ENDLESS,
    ROOT,
    UNCONVERGED,
    call,
    contents,
    tiny_table,
    without_make,
    write_trial,
)

RUN = ("run", "trial.yaml", "--out", "out", "--no-report")


def documented(language):
    """The one example in this language in the manual's page on automation."""
    (example,) = re.findall(f"```{language}\n(.*?)```", (ROOT / "docs/automation.md").read_text(), re.DOTALL)
    return example


def assert_intact_and_usable(work, before):
    assert contents(work / "out") == before
    assert ctibp.run(write_trial(work, fdr=0.1), work / "out", report=False).summary["fdr"] == 0.1
    assert contents(work / "out").keys() == before.keys() and not (work / "out/.ctibp/work").exists()


@contextmanager
def sampling(work):
    """A run that would take hours, on a terminal, once its progress bars show that it is sampling."""
    write_trial(work, model=ENDLESS)
    ours, theirs = pty.openpty()
    process = subprocess.Popen(
        [CTIBP, *RUN, "--jobs", "2"],
        cwd=work,
        stderr=theirs,
        env=os.environ | {"TERM": "xterm"},
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    os.close(theirs)
    try:
        shown = b""
        while b"global" not in shown.lower():
            shown += os.read(ours, 4096)
        assert b"Reading data" in shown and b"\x1b[" in shown
        yield process
    finally:
        process.kill()
        process.wait()
        os.close(ours)


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGINT, signal.SIGTERM], ids=lambda each: each.name)
def test_a_stopped_run_leaves_the_old_results_and_frees_the_folder(work, number):
    before = contents(work / "out")
    with sampling(work) as process:
        second = call(*RUN, cwd=work)
        assert second.returncode == 3 and "busy" in second.stderr
        process.send_signal(number)
        assert process.wait(60) == (-number if number == signal.SIGKILL else 1)
    assert number == signal.SIGKILL or f"Stopped by {number.name}" in (work / "out/ctibp.log").read_text()
    assert_intact_and_usable(work, before)


def test_a_disk_that_fills_leaves_the_old_results(work):
    before = contents(work / "out")
    write_trial(work, tiny_table(seed=2))
    room = max(map(len, before.values())) // 2  # the small files fit, and then writes fail as on a full disk
    done = call(*RUN, cwd=work, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (room, room)))
    assert done.returncode == 1 and "File too large" in done.stderr and "Traceback" not in done.stderr
    assert not (work / "out/.ctibp/work").exists()
    assert_intact_and_usable(work, before)


def test_bad_input_exits_2_with_its_place_and_leaves_the_old_results(work):
    before, table = contents(work / "out"), tiny_table().astype({"age": object})
    table.loc[7, "age"] = "sixty"
    write_trial(work, table)
    done = call(*RUN, "--quiet", cwd=work)
    assert (done.returncode, done.stdout) == (2, "") and "Traceback" not in done.stderr
    assert all(part in done.stderr for part in ("trial.csv", "age", "9", "sixty", "missing"))
    log = (work / "out/ctibp.log").read_text()
    assert "Refused" in log and "sixty" not in log
    assert_intact_and_usable(work, before)


def test_the_summary_is_plain_off_a_terminal_and_strict_exits_4(tmp_path, finished):
    write_trial(tmp_path, model=UNCONVERGED)
    done = call(*RUN, cwd=tmp_path)
    assert done.returncode == 0 and "Placebo" in done.stdout and "not converged" in done.stderr
    assert not re.search(r"[\x00-\x09\x0b-\x1f]", done.stdout + done.stderr)
    assert call(*RUN, "--strict", cwd=tmp_path).returncode == 4


def test_the_documented_crontab_line_is_silent_in_an_empty_environment(tmp_path, finished):
    home = tmp_path / "trial"
    write_trial(home, model={})
    command = documented("crontab").splitlines()[-1].split(maxsplit=5)[5]
    assert "%" not in command  # cron would cut the line there
    command = command.replace("/opt/ctibp/bin/ctibp", quote(CTIBP)).replace("/srv/trial", quote(str(home)))
    done = call("-c", command, program=["/bin/sh"], env={}, stdin=subprocess.DEVNULL)
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")
    assert (home / "results/report.html").exists() and "Published" in (home / "results/ctibp.log").read_text()


def make(folder, *arguments):
    path = f"{Path(CTIBP).parent}{os.pathsep}{os.environ['PATH']}"
    return call(*arguments, program=["make"], cwd=folder, env=without_make() | {"PATH": path})


def test_the_documented_makefile_settles_after_a_skip(work):
    rule = documented("make").replace("results/report.html", "out/summary.json")
    (work / "Makefile").write_text(rule.replace("--out results", "--out out --no-report"))
    assert make(work, "--question").returncode == 0
    (work / "trial.csv").touch()
    assert make(work, "--question").returncode == 1
    assert make(work).returncode == 0
    assert make(work, "--question").returncode == 0
    assert (work / "out/ctibp.log").read_text().count("Published") == 1


def test_make_results_in_parallel_redoes_only_what_changed(finished, tmp_path):
    shutil.copy(ROOT / "Makefile", tmp_path)
    (tmp_path / "pipelines").mkdir()
    for name in "ab":
        pipeline = write_trial(tmp_path / name, data=f"../{name}/trial.csv")
        pipeline.rename(tmp_path / f"pipelines/{name}.yaml")
    ctibp.run(tmp_path / "pipelines/a.yaml", tmp_path / "results/a", report=False)
    ctibp.run(tmp_path / "pipelines/b.yaml", tmp_path / "results/b", report=False)
    tiny_table(100).to_csv(tmp_path / "b/trial.csv", index=False)
    (tmp_path / "ours").symlink_to(Path(CTIBP).parent)
    use_ours = ("BIN=ours", "--assume-old=.venv/installed")
    done = make(tmp_path, "-j2", "results", "RUN_OPTIONS=--no-report", *use_ours)
    assert done.returncode == 0 and "results/a is up to date" in done.stdout
    assert [ctibp.open_run(tmp_path / "results" / name).summary["patients"] for name in "ab"] == [90, 100]
