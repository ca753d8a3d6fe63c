"""Several questions from one fit, through every command."""

import shutil

import numpy as np
import pandas as pd
import pytest
from lifelines import KaplanMeierFitter

import ctibp
from ctibp.commands.compare import compare
from ctibp.report.tables import read_csv
from tests.commands.support import PIPELINE, QUICK, contents, tiny_table, write_trial
from tests.commands.test_reuse import invoke
from tests.report.reading import Page

ENDPOINTS = [
    PIPELINE["endpoint"] | {"name": "PFS"},
    {"name": "Response", "column": "bor", "success": "PR", "failure": "PD"},
    {"name": "CD4", "column": "cd4", "better": "higher", "unit": "cells"},
    {"name": "OS", "time": "os", "status": "died", "event": 1, "censored": 0},
]
SETTINGS = {
    "endpoint": None,
    "endpoints": ENDPOINTS,
    "columns": PIPELINE["columns"] | {"ras": "categorical"},
    "subgroups": {"Over 60": {"age": {"min": 61}}, "Wild": {"ras": "wild"}},
}


def trial_table(patients=450):
    """The drug helps the RAS wild-type, early and then no more. Almost nobody has died."""
    table, rng = tiny_table(patients), np.random.default_rng(5)
    wild = rng.random(patients) < 0.5
    helped = wild & (table.group != "Placebo")
    return table.assign(
        ras=np.where(rng.random(patients) < 0.05, "", np.where(wild, "wild", "mutant")),
        pfs=(0.6 + rng.exponential(5, patients) + 7 * helped * (rng.random(patients) < 0.9)).round(1),
        bor=np.where(rng.random(patients) < 0.1, "", np.where(rng.random(patients) < 0.2 + 0.6 * helped, "PR", "PD")),
        cd4=rng.normal(300 + 120 * helped, 80).round(),
        os=rng.uniform(20, 30, patients).round(1),
        died=(np.arange(patients) < 4).astype(int),
    )


TABLE = trial_table()
TREATED, WILD = TABLE.group != "Placebo", TABLE.ras == "wild"


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("questions")
    return ctibp.run(write_trial(folder, TABLE, **SETTINGS), folder / "out", jobs=1)


def odds(rows):
    return (TABLE.bor[rows] == "PR").sum() / (TABLE.bor[rows] == "PD").sum()


def test_each_question_has_its_effect_and_finds_the_mutation(run):
    questions = run.table("questions").set_index("question")
    assert list(questions.folder) == [".", "questions/response", "questions/cd4", "questions/os"]
    assert list(questions.measure) == ["hazard ratio", "odds ratio", "mean difference", "hazard ratio"]
    assert questions.effect["Response"] == pytest.approx(odds(TREATED) / odds(~TREATED))
    assert questions.effect["CD4"] == pytest.approx(TABLE.cd4[TREATED].mean() - TABLE.cd4[~TREATED].mean())
    assert list(questions.predictive) == ["ras"] * 3 + [""]
    assert list(questions.predictive_subgroups) == ["Wild"] * 3 + [""]


def test_a_name_that_is_text_in_one_table_is_a_number_in_another(run):
    assert run.table("questions").treated[0] == "Low + High" and run.table("baseline").treated.dtype == float


def test_too_few_events_cost_only_their_own_question(run):
    assert "too few events" in run.table("questions").note[3]
    assert run.unanswered[0].startswith("OS was not analysed")
    assert "This question was not analysed: too few events" in Page(run.folder / "questions/os").text
    assert not (run.folder / "questions/os/biomarkers.csv").exists()


def test_declared_subgroups_leave_out_those_of_whom_it_cannot_be_told(run):
    row = run.table("questions/response/subgroups").set_index("subgroup").loc["Wild"]
    mutant, known = TABLE.ras == "mutant", TABLE.bor != ""
    assert (row.patients_inside, row.unmeasured) == ((WILD & known).sum(), ((TABLE.ras == "") & known).sum())
    assert row.effect_inside == pytest.approx(odds(WILD & TREATED) / odds(WILD & ~TREATED))
    assert row.effect_outside == pytest.approx(odds(mutant & TREATED) / odds(mutant & ~TREATED))
    assert row.prognostic_effect_control == pytest.approx(odds(WILD & ~TREATED) / odds(mutant & ~TREATED))
    assert row.interaction_adjusted_p == pytest.approx(2 * row.interaction_p)
    text = Page(run.folder).text
    assert text.index("Fixed in advance") < text.index("global test of heterogeneity")


def test_a_flagged_column_gets_its_medians_and_its_effect_over_time(run):
    row = run.table("outcomes").set_index(["panel", "label"]).sort_index().loc["ras: wild", "Low + High"]
    curve = KaplanMeierFitter().fit(TABLE.pfs[WILD & TREATED], TABLE.progressed[WILD & TREATED])
    assert (row["size"], row.median_time) == ((WILD & TREATED).sum(), curve.median_survival_time_)
    milestones = run.table("milestones").query("group == 'ras: wild'")
    assert list(milestones.treated_rate) == pytest.approx(list(curve.predict(milestones.time)))
    periods = run.table("periods").set_index("group").loc["ras: wild"]
    assert periods.early_hazard_ratio < periods.late_hazard_ratio / 3
    assert "The drug's effect over time" in Page(run.folder).text


def test_features_and_exploration_owe_nothing_to_other_endpoints_contrasts_or_subgroups(run, tmp_path):
    columns = {"columns": SETTINGS["columns"]}
    alone = ctibp.run(write_trial(tmp_path, TABLE, endpoint=ENDPOINTS[1], **columns), tmp_path / "one", report=False)
    assert contents(alone.folder / "model") == contents(run.folder / "model")
    pd.testing.assert_frame_equal(alone.table("biomarkers"), run.table("questions/response/biomarkers"))
    assert (
        set(alone.table("exclusions").patient) == set(TABLE.id[TABLE.bor == ""]) < set(alone.table("patients").patient)
    )
    settings = SETTINGS | {"arm": PIPELINE["arm"] | {"compare": "each"}, "endpoints": ENDPOINTS[::-1][:2]}
    each = ctibp.run(write_trial(tmp_path, TABLE, **settings), tmp_path / "each")
    assert contents(each.folder / "model") == contents(run.folder / "model")
    high = TABLE.cd4[TABLE.group == "High"].mean() - TABLE.cd4[~TREATED].mean()
    assert each.table("questions").effect.tolist() == pytest.approx(
        [np.nan, np.nan, *each.table("questions").effect[2:3], high], nan_ok=True
    )
    assert 'href="questions/cd4-high/report.html"' in Page(each.folder).source  # though the first has no results
    assert "F1 -> F1" in invoke("compare", run.folder, each.folder)
    invoke("assign", each.folder, tmp_path / "trial.csv", "--out", tmp_path / "assigned.csv")
    assert list(read_csv(tmp_path / "assigned.csv").arm) == list(TABLE.group)


def test_subpopulations_by_a_column_and_a_subgroup_are_named_alike_for_new_patients(tmp_path):
    settings = SETTINGS | {
        "endpoints": ENDPOINTS[2:3],
        "subpopulations": ["RAS", "over 60"],
        "model": QUICK | {"joint": True},
    }
    found = ctibp.run(write_trial(tmp_path, TABLE, **settings), tmp_path / "out", report=False)
    table, rows = found.table("subpopulations").set_index("subpopulation"), ~TREATED & WILD & (TABLE.age <= 60)
    row = table.loc["Placebo ras (wild) Over 60-"]
    assert (row["size"], row["mean"]) == pytest.approx((rows.sum(), TABLE.cd4[rows].mean()))
    assert table["size"].sum() == len(TABLE) and table["size"]["Placebo not measured"] > 0
    invoke("assign", found.folder, tmp_path / "trial.csv", "--out", tmp_path / "assigned.csv")
    assert read_csv(tmp_path / "assigned.csv").subpopulation.equals(found.table("patients").subpopulation)
    assert "mean" in found.table("joint/subpopulations")


def test_explain_impute_and_compare_cover_every_question(run, tmp_path):
    folder = shutil.copytree(run.folder.parent, tmp_path / "copy")
    assert "ras: wild (predictive" in invoke("explain", folder / "out")
    itself = read_csv(folder / "out/explain/questions/response/effects.csv").set_index("group").loc["ras: wild"]
    assert itself.odds_ratio_inside == pytest.approx(odds(WILD & TREATED) / odds(WILD & ~TREATED))
    invoke("impute", folder / "out", "--out", folder / "filled.csv")
    filled = read_csv(folder / "filled.csv")
    assert list(filled.Response_values.isna()) == list(TABLE.bor == "") and list(filled.PFS_time) == list(TABLE.pfs)
    later = TABLE.assign(died=(TABLE.index < 40).astype(int), cd4=TABLE.cd4.mask(TABLE.index == 7, 1))
    ctibp.run(write_trial(folder, later, **SETTINGS), folder / "later", report=False)
    said = invoke("compare", folder / "out", folder / "later")
    assert "Questions, added (1): OS" in said and "new event in OS (36)" in said
    assert "outcome revised in CD4 (1): 0007" in said


@pytest.mark.parametrize(
    ("question", "key", "low", "high"), [("response", "odds_ratio", 2, 40), ("CD4", "mean_difference", 30, 150)]
)
def test_calibrate_plants_a_benefit_in_the_question_s_own_measure(run, tmp_path, question, key, low, high):
    invoke(
        "calibrate",
        run.folder.with_name("trial.yaml"),
        "--out",
        tmp_path,
        "--question",
        question,
        "--replicates",
        6,
        "-j1",
    )
    found = read_csv(tmp_path / "detectable.csv").iloc[0]
    assert low < found[key] < high and found[f"{key}_lower"] < found[key]


@pytest.mark.parametrize("endpoint", ENDPOINTS[:2], ids=["survival", "binary"])
def test_a_single_arm_has_prognostic_flags_and_on_treatment_features_but_nothing_predictive(tmp_path, endpoint):
    pipeline = write_trial(tmp_path, TABLE[TREATED], **SETTINGS | {"arm": None, "endpoints": [endpoint]})
    assert "cannot show whether treatment helps" in invoke("run", pipeline, "--out", tmp_path / "out", "-j1")
    found = ctibp.open_run(tmp_path / "out")
    markers = found.table("biomarkers").set_index("column")
    assert markers.prognostic["ras"] and markers.predictive_p.isna().all() and found.summary["heterogeneity_p"] is None
    assert list(found.table("features").kind) == ["global", "treatment"]
    assert found.table("subpopulations")["size"].sum() == pytest.approx(
        TREATED.sum() - found.summary["flow"]["excluded"]
    )
    assert "cannot show whether treatment helps" in Page(found.folder).text
    if "time" in endpoint:
        rates = found.table("milestones").query("group == 'All patients'")
        curve = KaplanMeierFitter().fit(TABLE.pfs[TREATED], TABLE.progressed[TREATED])
        assert list(rates.treated_rate) == pytest.approx(list(curve.predict(rates.time)))
        assert not (found.folder / "periods.csv").exists()
    assert "Panel 1" in invoke("explain", found.folder, "--feature", "F1")
    assert "Prognostic" in invoke("calibrate", pipeline, "--out", tmp_path / "calibrated", "--replicates", 3, "-j1")


def test_a_group_named_as_a_column_of_the_table_keeps_its_own(tmp_path):
    subgroups = {"size_lower": {"age": {"min": 61}}}
    pipeline = write_trial(tmp_path, subgroups=subgroups, subpopulations=["size_lower"])
    table = ctibp.run(pipeline, tmp_path / "out", report=False, jobs=1).table("subpopulations")
    assert list(table.size_lower_[:2]) == [0, 1] and table.size_lower[0] > 1


def test_a_horizon_past_one_question_s_follow_up_costs_nobody_their_results(tmp_path, caplog):
    short = (TABLE.group == "High") & (TABLE.pfs > 8)
    table = TABLE.assign(pfs=TABLE.pfs.mask(short, 8), progressed=TABLE.progressed.mask(short, 0))
    pipeline = write_trial(tmp_path, table, arm=PIPELINE["arm"] | {"compare": "each"}, horizon=12)
    found = ctibp.run(pipeline, tmp_path / "out", report=False, jobs=1)
    assert [answer.summary["horizon"] for answer in found.answers()] == [12, 8]
    assert "PFS: High is not followed up to the horizon of 12" in caplog.text


def test_a_joint_fit_is_not_left_out_silently(tmp_path, caplog):
    settings = SETTINGS | {"endpoints": ENDPOINTS[:1:-1], "model": QUICK | {"joint": True}}
    found = ctibp.run(write_trial(tmp_path, TABLE, **settings), tmp_path / "out", report=False, jobs=1)
    assert found.summary["joint"] is None and "There is no joint fit" in caplog.text


def test_compare_never_takes_one_endpoint_for_another(tmp_path):
    def run_of(name, *endpoints):
        pipeline = write_trial(tmp_path / name, TABLE, **SETTINGS | {"endpoints": list(endpoints)})
        return ctibp.run(pipeline, tmp_path / name / "out", report=False, jobs=1).folder

    pfs, _, cd4, too_few = ENDPOINTS
    other = pfs | {"name": "Other"}
    for old, new in ((run_of("a", pfs), run_of("b", cd4)), (run_of("c", pfs, too_few), run_of("d", other, too_few))):
        found = compare(old, new)
        assert not found.questions and {each.subject for each in found.changes} == {"setting", "question"}


def test_a_treatment_feature_of_another_arm_does_not_define_the_subpopulations(tmp_path):
    table = TABLE.assign(**{name: TABLE[name].where(TABLE.group == "High") for name in TABLE.filter(like="drug_")})
    pipeline = write_trial(tmp_path, table, arm=PIPELINE["arm"] | {"compare": "each"})
    low, high = ctibp.run(pipeline, tmp_path / "out", report=False, jobs=1).answers()
    assert "T1" not in low.table("subpopulations") and "T1" in high.table("subpopulations")
