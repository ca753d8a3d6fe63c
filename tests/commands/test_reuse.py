"""`assign`, `impute` and `compare`, on a finished run."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import ctibp
from ctibp.cli.main import ctibp as command
from ctibp.commands.compare import compare
from ctibp.errors import BusyError, InputError
from ctibp.report.tables import read_csv, write_csv
from tests.commands.support import ROOT, contents, tiny_table, write_trial

STORED = ROOT / "tests/store/released/format_1"
NK = [f"nk_{i}" for i in range(5)]


def invoke(*arguments):
    return CliRunner().invoke(command, list(map(str, arguments)), catch_exceptions=False).stdout


def assigned(finished, tmp_path, table):
    table.to_csv(tmp_path / "new.csv", index=False)
    said = invoke("assign", finished / "out", tmp_path / "new.csv", "--out", tmp_path / "assigned.csv")
    return read_csv(tmp_path / "assigned.csv"), said


def as_typed(path):
    return pd.read_csv(path, dtype=str, keep_default_na=False)


def test_assign_gives_the_trials_patients_their_memberships_from_baseline_alone(finished, tmp_path):
    expected = ctibp.open_run(finished / "out").table("patients")
    table, said = assigned(finished, tmp_path, tiny_table())
    assert list(table) == list(expected) == ["patient", "arm", "subpopulation", "F1", "T1", "F1_score", "T1_score"]
    assert table[["patient", "arm"]].equals(expected[["patient", "arm"]]) and table["T1"].isna().all()
    assert table["F1"].to_numpy() == pytest.approx(expected["F1"], abs=1e-4)
    assert all(map(str.startswith, expected["subpopulation"], table["subpopulation"])) and "No shift" in said
    blind, _ = assigned(finished, tmp_path, tiny_table().filter(regex="id|nk|age|crp|lesions|site|ecog"))
    assert blind["F1"].equals(table["F1"]) and set(blind["subpopulation"]) == {"F1+", "F1-"}


def test_assign_is_less_sure_with_less_to_go_on(finished, tmp_path):
    new = tiny_table(300, seed=2)
    doubts = []
    for table in (new, new.assign(nk_0=np.nan, nk_1=np.nan), new.drop(columns=NK[:4])):
        result, said = assigned(finished, tmp_path, table)
        doubts.append((result["F1"] * (1 - result["F1"])).mean())
    assert doubts[0] < doubts[1] < doubts[2] and "nk_0, nk_1, nk_2, nk_3" in said


def test_assign_names_unseen_levels_and_columns_that_moved(finished, tmp_path):
    new = tiny_table(80, seed=3)
    _, said = assigned(finished, tmp_path, new.assign(age=new["age"] + 15).replace({"site": {"node": "bone"}}))
    shift = read_csv(tmp_path / "assigned.shift.csv").set_index("column")
    assert set(shift.index[shift["moved"]]) == {"age", "site"} and "'bone'" in shift.at["site", "note"]
    assert "  age: " in said and "'bone'" in said


def test_assign_sees_another_unit_in_a_lone_patient(finished, tmp_path):
    table, said = assigned(finished, tmp_path, tiny_table(1, seed=4).assign(age=60 * 12))
    assert len(table) == 1 and "age" in said and "check the unit" in said


@pytest.mark.parametrize("job", [("impute",), ("assign", "trial.csv"), ("compare", "out")], ids=lambda job: job[0])
def test_out_never_replaces_a_file_of_someone_elses(work, monkeypatch, job):
    monkeypatch.chdir(work)
    before = contents(work)
    for name in ("trial.csv", "out/patients.csv"):
        with pytest.raises(InputError, match="in the way"):
            invoke(job[0], "out", *job[1:], "--out", name)
    assert contents(work) == before
    for _ in range(2):
        assert invoke(job[0], "out", *job[1:], "--out", "own.csv", "--quiet") == ""


def test_impute_fills_gaps_in_their_own_types_and_touches_nothing_else(work):
    given = as_typed(work / "trial.csv")
    (work / "trial.csv").unlink()  # the run keeps what it needs
    said = invoke("impute", work / "out", "--out", work / "filled.csv")
    filled = as_typed(work / "filled.csv")
    assert filled["patient"].equals(given["id"]) and (filled["crp"] == "<1.2").any()
    for name in given.columns[4:]:
        seen = given[name] != ""
        assert filled[name][seen].equals(given[name][seen].str.removesuffix(".0"))
        assert (filled[name] == "").equals((given["group"] == "Placebo") & name.startswith("drug"))
    assert set(filled["site"]) == {"liver", "lung", "node"} and set(filled["ecog"]) == {"0", "1", "2"}
    assert filled["lesions"].str.isdigit().all() and (filled["crp"][given["crp"] == ""].astype(float) > 0).all()
    assert "drug_0" in said


def test_impute_draws_differ_only_in_the_gaps_and_follow_the_seed(finished, tmp_path):
    def draw(name, *options):
        invoke("impute", finished / "out", "--out", tmp_path / name, "--draws", 3, *options)
        return pd.read_parquet(tmp_path / name)

    table = draw("a.parquet")
    assert table["draw"].tolist() == [1] * 90 + [2] * 90 + [3] * 90
    assert table.groupby("patient")["nk_0"].nunique().tolist() == np.where(tiny_table()["nk_0"].isna(), 3, 1).tolist()
    assert table.equals(draw("b.parquet")) and not table.equals(draw("c.parquet", "--seed", 9))
    with pytest.raises(InputError, match="over the limit"):
        draw("d.parquet", "--draws", 10**7)


def test_compare_finds_exactly_what_changed_between_cuts(finished, tmp_path):
    old = tiny_table()
    new = pd.concat([old.drop(index=3), tiny_table(95, seed=5).tail(5)])
    censored, progressed = old.index[old["progressed"] == 0][-2:], old.index[old["progressed"] == 1][-1]
    new.loc[censored, "pfs"] += 1
    new.loc[[censored[0], progressed], "progressed"] = [1, 0]
    gap = old.index[old["age"].isna()][-1]
    new.loc[gap, "age"] = 50
    new.loc[10, "site"] = "bone"  # sorts first, so every other level's code shifts
    ctibp.run(write_trial(tmp_path, new, fdr=1e-12), tmp_path / "out", report=False)
    said = invoke("compare", finished / "out", tmp_path / "out", "--out", tmp_path / "changes.csv")
    changes = as_typed(tmp_path / "changes.csv")
    patients = changes[(changes["subject"] == "patient") & ~changes["change"].str.match("joined|left")]
    assert patients.groupby("change")["name"].agg(lambda ids: list(map(int, ids))).to_dict() == {
        "added": [90, 91, 92, 93, 94],
        "removed": [3],
        "new event": [censored[0]],
        "longer follow-up": [censored[1]],
        "outcome revised": [progressed],
        "values filled in": [gap],
        "values revised": [10],
    }
    was = ctibp.open_run(finished / "out").table("features").query("prognostic")["feature"]
    assert len(was) and set(changes.query("change == 'prognostic lost'")["name"]) >= set(was)
    assert "F1 -> F1" in said and "T1 -> T1" in said and "fdr: 0.05 -> 1e-12" in said


def test_compare_follows_a_feature_through_a_new_name_and_a_swap_of_sides(finished, tmp_path):
    assert compare(finished / "out", finished / "out").changes == []
    copy = shutil.copytree(finished / "out", tmp_path / "copy", ignore=shutil.ignore_patterns(".ctibp"))
    patients, features = read_csv(copy / "patients.csv"), read_csv(copy / "features.csv")
    patients = patients.assign(F1=1 - patients["F1"], T1=np.roll(patients["T1"], 1))
    write_csv(patients.rename(columns={"F1": "F2"}), copy / "patients.csv")
    write_csv(features.replace({"feature": {"F1": "F2"}}), copy / "features.csv")
    changes = [(each.change, each.name) for each in compare(finished / "out", copy).changes]
    assert changes == [("lost", "T1"), ("new", "T1"), ("members and others swapped", "F2")]


def test_format_1_still_reads_and_means_the_same(tmp_path):
    invoke("assign", STORED / "out", STORED / "trial.csv", "--out", tmp_path / "assigned.csv")
    expected = read_csv(STORED / "out/patients.csv")["F1"]
    assert read_csv(tmp_path / "assigned.csv")["F1"].to_numpy() == pytest.approx(expected, abs=1e-3)
    run = ctibp.open_run(STORED / "out")
    odds = run.model.evidence("T1", run.trial.measurements, run.trial.treated).log_odds
    assert ((odds > 0) == (run.table("patients")["T1"] > 0.5))[run.trial.treated].all()
    assert (run.cohort.arm_names, run.summary["format_version"]) == (("Placebo", "Low + High"), 1)
    assert run.trial.endpoint.time.tolist() == read_csv(STORED / "trial.csv")["pfs"].tolist()
    assert read_csv(tmp_path / "assigned.csv")["subpopulation"][0] in run.table("patients")["subpopulation"][0]
    copy = shutil.copytree(STORED / "out", tmp_path / "copy")
    assert "Panel 1" in invoke("explain", copy, "--feature", "F1,age", "--patient", "0001")
    assert "Filled" in invoke("impute", STORED / "out", "--out", tmp_path / "filled.csv")
    assert "No patient, feature or flag changed" in invoke("compare", STORED / "out", STORED / "out")


def test_format_2_still_reads_and_means_the_same(tmp_path):
    stored = STORED.with_name("format_2")
    run, table = ctibp.open_run(stored / "out"), read_csv(stored / "trial.csv")
    invoke("assign", run.folder, stored / "trial.csv", "--out", tmp_path / "assigned.csv")
    for name in ("F1", "F1_score"):
        expected = pytest.approx(run.table("patients")[name], abs=1e-3, nan_ok=True)
        assert read_csv(tmp_path / "assigned.csv")[name].to_numpy() == expected
    assert [endpoint.kind for endpoint in run.cohort.endpoints] == ["survival", "binary", "continuous", "survival"]
    assert run.cohort.endpoints[2].values.tolist() == table["cd4"].tolist()
    assert list(run.cohort.subgroups["Wild"] == 1) == list(table["ras"] == "wild")
    assert "No patient, feature or flag changed" in invoke("compare", run.folder, run.folder)


@pytest.mark.parametrize("name", ["summary.json", "model/model.json"])
def test_a_newer_format_is_refused(work, name):
    path = work / "out" / name
    path.write_text(json.dumps(json.loads(path.read_text()) | {"format_version": 3}))
    with pytest.raises(InputError, match=r"format 3.*Upgrade"):
        invoke("impute", work / "out", "--out", work / "filled.csv")


@pytest.mark.parametrize("with_manifest", [True, False])
@pytest.mark.parametrize(
    "name", ["summary.json", "model/model.json", "model/parameters.npz", "trial/names.json", "trial/arrays.npz"]
)
def test_a_damaged_run_is_refused(work, name, with_manifest):
    if not with_manifest:
        shutil.rmtree(work / "out/.ctibp")
    whole = (work / "out" / name).read_bytes()
    half = len(whole) // 2
    for damaged in (b"", b"[]", whole[:half], whole[:half] + b"\xff" * 200 + whole[half + 200 :]):
        (work / "out" / name).write_bytes(damaged)
        with pytest.raises(InputError, match="damaged"):
            invoke("impute", work / "out", "--out", work / "filled.csv")
    assert not (work / "filled.csv").exists()


def test_a_reader_never_mixes_two_runs(work):
    reader = ctibp.open_run(work / "out")
    ctibp.run(write_trial(work, tiny_table(100)), work / "out", report=False)
    with pytest.raises(BusyError):
        reader.table("patients")


def test_patients_whom_format_1_left_out_for_lacking_the_endpoint_are_not_new(tmp_path):
    table = pd.read_csv(STORED / "trial.csv", dtype=str)
    extra = table[:2].assign(id=["lacks it", "has it"], pfs=["", "3"])
    ctibp.run(write_trial(tmp_path, pd.concat([table, extra])), tmp_path / "out", report=False)
    assert [each.name for each in compare(STORED / "out", tmp_path / "out").changes if each.change == "added"] == [
        "has it"
    ]
