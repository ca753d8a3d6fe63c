"""`ctibp benefit`, from the command line."""

import json
import shutil

import numpy as np
import pytest
from click.testing import CliRunner
from threadpoolctl import threadpool_limits

import ctibp
from ctibp.cli.main import ctibp as command
from ctibp.commands.assign import assign
from ctibp.commands.confirm import confirm
from ctibp.commands.forests import baseline_of
from ctibp.errors import InputError
from ctibp.report.tables import read_csv
from ctibp.store.forest import load_forests
from ctibp.store.stored import open_run
from tests.commands.support import PIPELINE, ROOT, contents, tiny_table, write_trial
from tests.commands.test_questions import SETTINGS, TABLE
from tests.report.browser import chromium, layout_faults

MARKUP = "<b>age</b>"
ASKED = ("--marker", f"ras,F1,ecog,crp,Wild,{MARKUP}", "--next-assay", "NK_0", "--count", "10")


def benefit(folder, *options):
    return CliRunner().invoke(command, ["benefit", str(folder), "-j", "1", *options], catch_exceptions=False)


@pytest.fixture(scope="module")
def answered(tmp_path_factory):
    """Three kinds of outcome, and a question that cannot be analysed. The drug helps the RAS wild-type."""
    folder = tmp_path_factory.mktemp("benefit")
    settings = SETTINGS | {"columns": SETTINGS["columns"] | {MARKUP: "real"}}
    table = TABLE.assign(**{MARKUP: np.arange(len(TABLE)) % 37})
    ctibp.run(write_trial(folder, table, **settings), folder / "out", report=False, jobs=1)
    return folder / "out", benefit(folder / "out", *ASKED).stdout


@pytest.mark.parametrize(
    ("place", "gain", "error"), [(".", 4, 2.5), ("questions/response", 0.6, 0.1), ("questions/cd4", 120, 20)]
)
def test_each_question_finds_who_gains_and_how_much(answered, place, gain, error):
    """The wild-type's PFS hazards cross, which the forest cannot follow, so their gain is understated."""
    folder = answered[0] / "benefit" / place
    patients = read_csv(folder / "patients.csv")
    assert list(patients.patient) == list(TABLE.id)
    assert ((patients.benefit_lower < patients.benefit) & (patients.benefit < patients.benefit_upper)).all()
    means = patients.benefit.groupby(TABLE.ras).mean()
    assert means["wild"] == pytest.approx(gain, abs=error) and abs(means["mutant"]) < gain / 4
    assert patients.horizon.notna().all() == (place == ".")
    assert read_csv(folder / "rules.csv").condition[0].startswith("ras is")
    ranges = read_csv(folder / "ranges.csv")
    assert "wild" in ranges.levels[ranges.marker == "ras"].item()
    assert json.loads((folder / "summary.json").read_text())["average_benefit"] == pytest.approx(
        patients.benefit.mean()
    )


def test_the_saved_forest_gives_the_same_benefit(answered):
    run = open_run(answered[0])
    saved = load_forests(answered[0] / "benefit")
    assert [each.question for each in saved] == ["PFS", "CD4", "Response"]
    with threadpool_limits(1):  # as every command has it; more threads sum in another order
        again = saved[0].forest.predict(baseline_of(run, run.cohort.measurements, run.cohort.subgroups))
    assert np.array_equal(again.benefit, read_csv(answered[0] / "benefit" / "patients.csv").benefit)


def test_a_damaged_forest_is_refused(answered, tmp_path):
    folder = shutil.copytree(answered[0] / "benefit", tmp_path / "benefit")
    about = json.loads((folder / "forest/forest.json").read_text())
    (folder / "forest/forest.json").write_text(json.dumps(about | {"inputs": about["inputs"][:2]}))
    with pytest.raises(InputError, match="Make it again"):
        load_forests(folder)


def test_one_question_alone_gives_the_same_bytes_on_two_cores_and_replaces_the_rest(answered, tmp_path):
    folder = shutil.copytree(answered[0], tmp_path / "out")
    benefit(folder, "--question", "cd4", "-j", "2")
    assert (folder / "benefit/patients.csv").read_bytes() == (
        answered[0] / "benefit/questions/cd4/patients.csv"
    ).read_bytes()
    assert not (folder / "benefit/questions").exists() and not (folder / "benefit/next_assay.csv").exists()


def test_the_page_fits_and_keeps_names_as_text(answered):
    page = answered[0] / "benefit" / "benefit.html"
    assert MARKUP not in page.read_text() and "&lt;b&gt;age" in page.read_text()
    assert (
        'href="questions/cd4/benefit.html"' in page.read_text() and "ras: benefit is at least 90% likely" in answered[1]
    )
    with chromium() as browser:
        browser.get(page.as_uri())
        assert layout_faults(browser) == []


def test_the_next_assays_do_not_depend_on_arms_or_outcomes(tmp_path):
    table, chosen = tiny_table(), []
    table.loc[40:, "nk_0"] = np.nan
    shuffled = table.assign(
        **table[["group", "pfs", "progressed"]].sample(frac=1, random_state=1).reset_index(drop=True)
    )
    columns = {name: kind for name, kind in PIPELINE["columns"].items() if name != "drug_*"}
    for name, each in {"real": table, "shuffled": shuffled}.items():
        ctibp.run(write_trial(tmp_path / name, each, columns=columns), tmp_path / name / "out", report=False, jobs=1)
        benefit(tmp_path / name / "out", "--next-assay", "nk_0", "--count", "12")
        chosen.append(read_csv(tmp_path / name / "out/benefit/next_assay.csv"))
    assert chosen[0].equals(chosen[1]) and len(chosen[0]) == 12
    assert table.set_index("id").nk_0[chosen[0].patient].isna().all()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (("--marker", "agee"), "Did you mean 'age'"),
        (("--marker", "T1"), "measured on treatment"),
        (("--next-assay", "drug_0", "--count", "3"), "no baseline column 'drug_0'"),
        (("--next-assay", MARKUP, "--count", "3"), "already"),
        (("--question", "OS"), "cannot be analysed"),
    ],
)
def test_a_bad_request_is_refused_and_costs_nothing(answered, options, message):
    before = contents(answered[0])
    with pytest.raises(InputError, match=message):
        benefit(answered[0], *options)
    assert contents(answered[0]) == before


def test_a_count_needs_an_assay(answered):
    assert "together" in benefit(answered[0], "--count", "3").stderr


def test_a_single_arm_is_refused(tmp_path):
    table = tiny_table().query("group != 'Placebo'")
    ctibp.run(write_trial(tmp_path, table, arm=None), tmp_path / "out", report=False, jobs=1)
    with pytest.raises(InputError, match="single arm"):
        benefit(tmp_path / "out")


def test_a_format_1_run_is_answered(tmp_path):
    folder = shutil.copytree(ROOT / "tests/store/released/format_1", tmp_path / "old")
    benefit(folder / "out")
    assert read_csv(folder / "out/benefit/patients.csv").benefit.notna().sum() == 90


def test_a_new_run_removes_the_estimates(work):
    benefit(work / "out")
    assert (work / "out/benefit/forest/draws.npz").exists()
    ctibp.run(work / "trial.yaml", work / "out", report=False, jobs=1, force=True)
    assert not (work / "out/benefit").exists()


def test_assign_gives_the_trials_own_patients_their_benefit_again(answered, tmp_path):
    assign(answered[0], answered[0].with_name("trial.csv"), tmp_path / "new.csv")
    new = read_csv(tmp_path / "new.csv")
    for place, prefix in ((".", ""), ("questions/cd4", "CD4: ")):
        own = read_csv(answered[0] / "benefit" / place / "patients.csv")
        assert np.allclose(new[[f"{prefix}benefit", f"{prefix}benefit_upper"]], own[["benefit", "benefit_upper"]])


def test_confirm_checks_the_forest_where_the_second_trial_measures_the_same_thing(answered, tmp_path):
    """Here the drug raises CD4 in the wild-type and lowers it in the rest, and PFS is in other units."""
    rng, table = np.random.default_rng(9), tiny_table(400, seed=2)
    wild, treated = rng.random(400) < 0.5, table.group != "Placebo"
    cd4 = rng.normal(300 + treated * np.where(wild, 120, -100), 80)
    table = table.assign(ras=np.where(wild, "wild", "mutant"), cd4=cd4, id="B" + table.id)
    endpoints = [SETTINGS["endpoints"][0] | {"unit": "weeks"}, SETTINGS["endpoints"][2]]
    pipeline = write_trial(tmp_path, table, **SETTINGS | {"endpoints": endpoints})
    confirm(answered[0], pipeline, tmp_path / "out", markers=["ras"])
    found = {each["question"]: each for each in json.loads((tmp_path / "out/confirmation.json").read_text())["benefit"]}
    assert "different units" in found["PFS"]["note"] and "no endpoint" in found["Response"]["note"]
    assert found["CD4"]["targeting"]["over_treating_none_lower"] > 0
    groups = read_csv(tmp_path / "out/confirmation_benefit_check.csv")
    assert set(groups.question) == {"CD4"} and groups.observed_upper[0] < 0 < groups.observed_lower[3]
    assert len(read_csv(tmp_path / "out/confirmation_benefit.csv")) == 3 * 400
    assert "Did patients gain as predicted?" in (tmp_path / "out/confirmation.html").read_text()
