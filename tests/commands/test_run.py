"""What `run` finds, and when it skips."""

import os
import subprocess
import sys

import numpy as np
import pytest

import ctibp
from ctibp.commands import core
from ctibp.errors import InputError, NotConvergedError
from ctibp.store.folder import publish
from tests.commands.support import QUICK, ROOT, UNCONVERGED, contents, tiny_table, write_trial


def rerun(folder, **options):
    return ctibp.run(folder / "trial.yaml", folder / "out", **{"report": False} | options)


def test_gbsg2_gives_the_published_answers(tmp_path):
    """Expected: coxph(Surv(time, cens) ~ horTh, GBSG2) and survfit, in R's survival."""
    run = ctibp.run(ROOT / "pipelines/gbsg2.yaml", tmp_path, report=False)
    summary = run.summary
    assert (summary["patients"], summary["events"]) == (686, 299)
    ratio = [summary["overall"][f"hazard_ratio{end}"] for end in ("", "_lower", "_upper")]
    assert ratio == pytest.approx([0.695, 0.544, 0.888], abs=5e-4)
    assert [summary["arms"][arm]["median_time"] for arm in ("control", "treated")] == [1528, 2018]
    signatures = run.table("signatures").query("significant").groupby("feature")
    leading = [set(rows["column"].head(2)) for _, rows in signatures]
    assert {"progrec", "estrec"} in leading


def test_shuffled_arms_and_outcomes_leave_global_memberships_alone(finished, tmp_path):
    table, rng = tiny_table(), np.random.default_rng(2)
    for column in ("group", "pfs", "progressed"):
        table[column] = rng.permutation(table[column])
    shuffled = ctibp.run(write_trial(tmp_path, table), tmp_path / "out", report=False).table("patients")
    original = ctibp.open_run(finished / "out").table("patients")
    assert (shuffled["arm"] != original["arm"]).any() and "F1" in original
    assert shuffled.filter(regex=r"^F\d").equals(original.filter(regex=r"^F\d"))


def test_same_bytes_whatever_the_threads(finished, tmp_path):
    ctibp.run(finished / "trial.yaml", tmp_path, report=False, jobs=3)
    assert contents(tmp_path) == contents(finished / "out")


def test_same_bytes_whatever_the_order_of_rows(finished, tmp_path):
    run = ctibp.run(write_trial(tmp_path, tiny_table().sample(frac=1, random_state=1)), tmp_path / "out", report=False)
    hashes = [
        each.summary["provenance"]["inputs"][0]["sha256"].encode() for each in (run, ctibp.open_run(finished / "out"))
    ]
    assert hashes[0] != hashes[1]
    assert {name: data.replace(*hashes) for name, data in contents(run.folder).items()} == contents(finished / "out")


def test_the_joint_fit_is_kept_apart_and_leaves_with_its_setting(work):
    blinded = contents(work / "out")
    write_trial(work, model=QUICK | {"joint": True})
    run = rerun(work)
    assert not run.table("joint/subpopulations").empty
    assert not [name for name in run.table("joint/features") if name.endswith(("_p", "_q"))]
    assert all(
        data == blinded[name]
        for name, data in contents(run.folder).items()
        if name in blinded.keys() - {"summary.json"}
    )
    write_trial(work)
    assert contents(rerun(work).folder) == blinded and not (work / "out/joint").exists()


def test_unchanged_content_is_skipped_and_forced(work):
    dates = {path: path.stat().st_mtime_ns for path in (work / "out").glob("*.csv")}
    assert rerun(work).skipped
    assert dates == {path: path.stat().st_mtime_ns for path in dates}
    with (work / "trial.yaml").open("a") as file:
        file.write("# a comment changes no setting\n")
    assert rerun(work).skipped
    assert not rerun(work, force=True).skipped


def edit_a_cell_but_not_the_date(folder, monkeypatch):
    path, before = folder / "trial.csv", (folder / "trial.csv").stat()
    path.write_text(path.read_text().replace("lung", "node", 1))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


@pytest.mark.parametrize(
    "change",
    [
        edit_a_cell_but_not_the_date,
        lambda folder, _: write_trial(folder, fdr=0.1),
        lambda folder, _: (folder / "out/biomarkers.csv").unlink(),
        lambda folder, _: (folder / "out/model/parameters.npz").write_bytes(b""),
        lambda _, monkeypatch: monkeypatch.setattr("ctibp.commands.run.source_digest", lambda: "upgraded"),
    ],
    ids=["data", "settings", "missing result", "damaged result", "version"],
)
def test_any_real_change_runs_again(work, monkeypatch, change):
    names = contents(work / "out").keys()
    change(work, monkeypatch)
    assert not rerun(work).skipped
    assert contents(work / "out").keys() == names and all(contents(work / "out").values())
    assert rerun(work).skipped


def test_a_report_is_made_when_first_wanted_and_never_left_stale(work):
    assert not rerun(work, report=True).skipped
    assert rerun(work).skipped and (work / "out/report.html").exists()
    write_trial(work, fdr=0.1)
    rerun(work)
    assert not (work / "out/report.html").exists() and not (work / "out/figures").exists()


def test_strict_fails_a_skipped_run_too(tmp_path):
    write_trial(tmp_path, model=UNCONVERGED)
    for _ in range(2):
        with pytest.raises(NotConvergedError):
            rerun(tmp_path, strict=True)
    run = rerun(tmp_path)
    assert run.skipped and not run.converged and "not converged" in run.warnings[0]


def test_a_rerun_removes_the_old_explanation_but_not_the_users_files(work):
    with publish(work / "out", "explain", inputs=[]) as staging:
        (staging / "explain").mkdir()
        (staging / "explain/panels.csv").write_text("of the old features")
    (work / "out/explain/notes.txt").write_text("mine")
    assert rerun(work).skipped and (work / "out/explain/panels.csv").exists()
    rerun(work, force=True)
    assert contents(work / "out/explain") == {"notes.txt": b"mine"}


def test_results_can_share_the_folder_of_their_inputs(finished, tmp_path, monkeypatch):
    monkeypatch.chdir(write_trial(tmp_path).parent)
    inputs = contents(tmp_path)
    ctibp.run("trial.yaml", ".", report=False)
    assert contents(tmp_path) == contents(finished / "out") | inputs


def test_an_export_named_like_a_result_is_refused_before_the_fit(tmp_path, monkeypatch):
    pipeline = write_trial(tmp_path, data="patients.csv")
    (tmp_path / "trial.csv").rename(tmp_path / "patients.csv")
    before = contents(tmp_path)
    monkeypatch.delattr(core, "fit_study")
    with pytest.raises(InputError, match=r"patients\.csv is in the way"):
        ctibp.run(pipeline, tmp_path)
    assert contents(tmp_path) == before


def test_an_export_that_arrives_during_a_run_is_newer_than_the_results(work):
    def deliver(stage, done, total):
        if stage == "Writing results" and not done:
            write_trial(work, tiny_table(100))

    rerun(work, force=True, progress=deliver)
    assert (work / "trial.csv").stat().st_mtime_ns > (work / "out/summary.json").stat().st_mtime_ns
    assert rerun(work).summary["patients"] == 100


@pytest.mark.parametrize(
    "case", ["--help", "--version", "run --help", "run typo.yaml --out out", "run trial.yaml --out out --no-report"]
)
def test_help_errors_and_skips_import_nothing_heavy(work, case):
    (work / "typo.yaml").write_text((work / "trial.yaml").read_text().replace("columns:", "colums:"))
    command = [sys.executable, "-X", "importtime", "-m", "ctibp", *case.split()]
    done = subprocess.run(command, cwd=work, capture_output=True, text=True)
    assert done.returncode == (2 if "typo" in case else 0)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "click" in imported and not imported & {"numba", "pandas", "matplotlib", "numpy"}
