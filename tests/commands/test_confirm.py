import json
import shutil
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from lifelines import CoxPHFitter

import ctibp
from ctibp.cli.main import ctibp as command
from ctibp.commands.confirm import confirm
from ctibp.commands.explain import explain_run
from ctibp.commands.findings import freeze
from ctibp.commands.plan import plan_next
from ctibp.errors import InputError
from ctibp.evaluate.confirm.plan import Aims
from ctibp.report.tables import read_csv
from tests.commands.support import PIPELINE, ROOT, contents, tiny_table, write_trial

ENDPOINTS = [
    PIPELINE["endpoint"] | {"name": "PFS"},
    {"name": "Response", "column": "best", "success": ["CR", "PR"], "failure": ["SD", "PD"]},
    {"name": "Pain", "column": "pain", "better": "lower", "unit": "mm"},
]
SETTINGS = {"endpoint": None, "endpoints": ENDPOINTS, "subgroups": {"High NK": {"nk_0": {"min": 1.1}}}}
MARKERS = ["F1", "nk_1", "site", "ecog", "High NK"]


def table_of(patients, seed):
    """The drug helps those with high NK counts, in all three endpoints."""
    table, rng = tiny_table(patients, seed), np.random.default_rng([seed, 1])
    helped = (table.filter(like="nk_").mean(axis=1) > 1.1) & (table.group != "Placebo")
    table["best"] = np.where(rng.random(patients) < 0.25 + 0.55 * helped, "PR", "SD")
    return table.assign(pain=rng.normal(50 - 15 * helped, 10).round(1))


def write(folder, table, **settings):
    pipeline = write_trial(folder, table, **SETTINGS | settings)
    pipeline.write_text(pipeline.read_text().replace("endpoint: null\n", ""))
    return pipeline


@pytest.fixture(scope="module")
def first(tmp_path_factory):
    folder = tmp_path_factory.mktemp("first")
    ctibp.run(write(folder, table_of(400, 1)), folder / "out", report=False, jobs=1)
    explain_run(folder / "out", ["F1"])
    return folder / "out"


@pytest.fixture(scope="module")
def confirmed(first, tmp_path_factory):
    folder = tmp_path_factory.mktemp("second")
    printed = invoke("confirm", first, write(folder, table_of(600, 2)), "--out", folder / "out")
    return folder / "out", printed


def invoke(*arguments):
    return CliRunner().invoke(command, list(map(str, arguments)), catch_exceptions=False).output


def tried(first, folder, table, markers=("F1",), maps=(), question="PFS", prognostic=False, **settings):
    pipeline = write(folder, table, **settings)
    return confirm(first, pipeline, folder / "out", markers, maps, question, prognostic).table.set_index("marker")


@pytest.fixture(scope="module")
def plain(first, tmp_path_factory):
    return tried(first, tmp_path_factory.mktemp("plain"), table_of(600, 2), MARKERS)


def test_a_true_finding_is_confirmed_for_every_kind_of_outcome(confirmed):
    out, printed = confirmed
    table = read_csv(out / "confirmation.csv")
    feature = table[table.marker == "F1"]
    assert list(feature.measure) == ["hazard ratio", "odds ratio", "mean difference"]
    assert feature.confirmed.all() and set(feature.better) == {"inside"}
    assert {"F1 panel 1", "F1 points score", "F1 rule list", "High NK"} <= set(table.marker)
    assert not table.leading[table.kind.isin(["panel", "rule"])].any()
    assert (table.adjusted_p >= table.p).all()
    page = (out / "confirmation.html").read_text()
    assert "F1 (PFS): confirmed" in printed and "<svg" in page
    assert f"{feature.effect_inside.iloc[0]:.2f}" in page
    assert len(json.loads((out / "confirmation.json").read_text())["findings"]) == len(table)


def test_the_first_trial_is_shown_as_its_run_showed_it(first, plain):
    features, columns = (read_csv(first / f"{name}.csv") for name in ("features", "biomarkers"))
    tools = read_csv(first / "explain/effects.csv").assign(marker=lambda table: "F1 " + table.group)
    shown = pd.concat([features.set_index("feature"), columns.set_index("column"), tools.set_index("marker")])
    for marker, row in plain.drop("High NK").iterrows():
        ours = row[["first_patients_inside", "first_effect_inside", "forecast_inside", "forecast_outside"]]
        theirs = shown.loc[marker, ["patients_inside", "hazard_ratio_inside", "shrunken_inside", "shrunken_outside"]]
        assert list(ours) == pytest.approx(list(theirs)), marker
    rule = plain.loc["F1 rule list"]
    assert rule.first_effect_inside <= rule.forecast_inside < rule.forecast_outside


def test_a_column_is_cut_where_the_first_trial_was_and_tested_as_a_cox_interaction(first, tmp_path):
    table = table_of(600, 2).eval("nk_1 = nk_1 + 1")
    row = tried(first, tmp_path, table, ["nk_1"]).loc["nk_1"]
    cut = float(read_csv(first / "biomarkers.csv").set_index("column").subgroup["nk_1"].removeprefix("above "))
    table = table.dropna(subset="nk_1").assign(high=lambda t: t.nk_1 > cut, drug=lambda t: t.group != "Placebo")
    table = table.assign(both=table.high & table.drug)[["pfs", "progressed", "high", "drug", "both"]].astype(float)
    model = CoxPHFitter().fit(table, "pfs", "progressed", strata="high").summary
    assert row.patients_inside == table.high.sum() > 400
    assert (row.interaction, row.p) == pytest.approx((model["exp(coef)"]["both"], model.p["both"] / 2), rel=1e-3)


def test_a_patient_s_side_does_not_depend_on_the_others(first, tmp_path):
    table, sides = table_of(600, 2), []
    for number, part in enumerate((table, table[table.nk_2 > 0.5])):
        tried(first, tmp_path / str(number), part, MARKERS)
        sides.append(read_csv(tmp_path / f"{number}/out/confirmation_patients.csv").set_index("patient"))
    pd.testing.assert_frame_equal(sides[0].loc[sides[1].index], sides[1], atol=1e-3)


def test_a_drug_that_helps_all_alike_contradicts_the_finding(first, tmp_path):
    table = table_of(2000, 3)
    table["pfs"] = np.random.default_rng(0).exponential(5 + 5 * (table.group != "Placebo")).round(2) + 0.1
    row = tried(first, tmp_path, table).loc["F1"]
    assert (row.verdict, row.benefit_p < 1e-6, row.power > 0.95) == ("contradicted", True, True)


def test_an_enriched_trial_shows_the_benefit_and_confirms_no_difference(first, tmp_path):
    row = tried(first, tmp_path, table_of(600, 2).query("nk_0 >= 1.1"), ["High NK"]).loc["High NK"]
    assert (row.verdict, row.benefit_p < 0.01, "too few patients outside" in row.note) == ("inconclusive", True, True)


def test_renamed_and_recoded_columns_give_the_same_result(first, plain, tmp_path):
    table = table_of(600, 2).rename(columns={"nk_0": "NK0", "site": "organ"})
    table["organ"] = table.organ.map({"liver": 3, "lung": 1, "node": 2})
    organ = {"type": "categorical", "level_labels": {3: "Liver", 1: "lung", 2: "node"}}
    settings = {
        "columns": PIPELINE["columns"] | {"NK0": "real", "organ": organ, "ecog": "count"},
        "endpoints": [PIPELINE["endpoint"] | {"name": "Progression"}],
    }
    maps = ["nk_0=NK0", "SITE=organ", "PFS=Progression"]
    pd.testing.assert_frame_equal(tried(first, tmp_path, table, MARKERS, maps, **settings), plain)
    settings["columns"]["organ"] = "categorical"
    with pytest.raises(InputError, match=r"'site' is not comparable: its levels are .* `level_labels`"):
        tried(first, tmp_path, table, MARKERS, maps, **settings)


def test_missing_columns_are_named_with_their_cost(first, plain, tmp_path, caplog):
    found = tried(first, tmp_path, table_of(600, 2).drop(columns=["nk_0", "nk_1", "nk_2"]), MARKERS)
    feature = found.loc["F1"]
    assert feature.missing_columns == "nk_0; nk_1; nk_2"
    assert 0.3 < feature.information_kept < 0.9 and feature.confirmed
    for marker in ("nk_1", "High NK"):
        assert np.isnan(found.p[marker]) and "lacks nk_" in found.note[marker]
    assert "lacks nk_0, nk_1, nk_2" in caplog.text


def changed(**keys):
    return {"endpoints": [ENDPOINTS[0] | keys]}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (changed(name="OS"), "no endpoint 'PFS', but 'OS'. If that is the same outcome, add --map \"PFS=OS\""),
        (changed(event=0, censored=1), "count '1', '0' in opposite ways"),
        ({"endpoints": [ENDPOINTS[1] | {"name": "PFS"}]}, "survival in the first and binary in the second"),
        ({"endpoints": [ENDPOINTS[2] | {"better": "higher"}], "question": "Pain"}, "lower is better in the first"),
        ({"endpoints": [ENDPOINTS[2] | {"unit": "cm"}], "question": "Pain"}, "in 'mm' in the first and 'cm'"),
        ({"arm": {"column": "group", "control": ["Low", "High"], "treated": "Placebo"}}, "Correct `arm`"),
        ({"markers": ["T1"]}, "formed on treatment"),
        ({"markers": ["F1 rule lst"]}, "Did you mean 'F1 rule list'"),
        ({"maps": ["nk0=age"]}, "Did you mean 'nk_0'"),
        ({"maps": ["age=years"]}, "the second trial has no column, endpoint or treated arm 'years'"),
    ],
)
def test_what_is_not_comparable_is_refused(first, tmp_path, options, message):
    with pytest.raises(InputError, match=message):
        tried(first, tmp_path, table_of(200, 2), **options)
    assert not contents(tmp_path / "out")


@pytest.mark.parametrize("renumbered", [False, True])
def test_patients_of_the_first_trial_are_refused_whatever_their_ids(first, tmp_path, renumbered):
    again = table_of(400, 1).tail(2).eval("pfs = pfs + 3")
    again = again.assign(id=["new-1", "new-2"]) if renumbered else again.round({"nk_0": 2})
    with pytest.raises(InputError, match="already had 2 patients"):
        tried(first, tmp_path, pd.concat([table_of(300, 2), again]))


def test_a_single_arm_can_confirm_only_what_goes_with_the_outcome(first, tmp_path):
    pipeline = write(tmp_path, table_of(600, 2).query("group != 'Placebo'"), arm=None)
    pipeline.write_text(pipeline.read_text().replace("arm: null\n", ""))
    with pytest.raises(InputError, match="--prognostic"):
        confirm(first, pipeline, tmp_path / "out")
    row = confirm(first, pipeline, tmp_path / "out", ["F1"], question="PFS", prognostic=True).table.iloc[0]
    shown = read_csv(first / "features.csv").prognostic_hazard_ratio[0]
    assert (row.claim, row.confirmed, row.first_effect_inside) == ("prognostic", True, pytest.approx(shown))


def test_a_format_1_run_can_be_confirmed_and_planned_from(tmp_path):
    old = shutil.copytree(ROOT / "tests/store/released/format_1/out", tmp_path / "old")
    table = confirm(old, write_trial(tmp_path, tiny_table(900, 5)), tmp_path / "out", ["F1", "nk_0"]).table
    assert list(table.inside) == ["F1 members", "nk_0: above 0.7"]
    assert table.patients_inside[1] == (tiny_table(900, 5).nk_0 > 0.7).sum()
    assert table.forecast_inside[1] == pytest.approx(0.616305290502545)
    assert table.confirmed.all()
    assert confirm(old, tmp_path / "trial.yaml", tmp_path / "out", prognostic=True).table.confirmed[0]
    assert plan_next(old, ["nk_0"]).table.effect[1] == pytest.approx(0.616305290502545)


def test_panels_and_rules_come_back_from_the_tables_alone_as_format_1_has_them(first, tmp_path):
    copy, sides = shutil.copytree(first, tmp_path / "copy"), []
    for _ in range(2):
        run = ctibp.open_run(copy)
        found = freeze(run, run.answers("PFS"), ["F1", "F1 rules 1 to 2"], "predictive")[1:]
        sides.append({each.name: each.assay.tool.probability(each.assay.markers) for each in found})
        for name in ("explain/tools.json", ".ctibp/explain.json"):
            (copy / name).unlink(missing_ok=True)
    assert len(sides[0]) >= 4
    pd.testing.assert_frame_equal(pd.DataFrame(sides[0]), pd.DataFrame(sides[1]), atol=1e-5)


def test_the_plan_covers_all_comers_and_each_finding_and_goes_when_it_is_outdated(first, tmp_path):
    copy = shutil.copytree(first, tmp_path / "copy")
    printed, table = invoke("plan", copy), read_csv(copy / "plan/plan.csv")
    pfs = table[table.question == "PFS"].set_index("marker")
    effect = read_csv(first / "features.csv").shrunken_inside[0]
    assert pfs.effect["F1"] == pytest.approx(effect)
    assert pfs.events["F1"] == pytest.approx(4 * (1.96 + 0.8416) ** 2 / np.log(effect) ** 2, rel=0.06)
    assert pfs.events["F1"] < pfs.patients["F1"] < min(pfs.screened["F1"], pfs.patients["all comers"])
    assert (table.chance_of_success < table.power).all() and table.power.between(0.8, 0.86).all()
    assert "F1 rule list" in pfs.index and set(table.question) == {"PFS", "Response", "Pain"}
    assert f"{pfs.screened['F1']:.0f} to screen" in printed
    assert plan_next(copy, aims=Aims(patients=int(pfs.patients["F1"]))).table.power.max() >= pfs.power["F1"]
    explain_run(copy, ["F1"], size=2)
    assert not (copy / "plan/plan.csv").exists()


def test_only_confirm_imports_lifelines(first, tmp_path):
    copy = shutil.copytree(first, tmp_path / "copy")
    script = (
        "import sys, pathlib, ctibp.commands.explain, ctibp.commands.plan as p; p.plan_next(pathlib.Path(sys.argv[1]))"
    )
    subprocess.run([sys.executable, "-c", f"{script}; assert 'lifelines' not in sys.modules", copy], check=True)


def test_a_benefit_in_the_middle_of_a_range_is_frozen_as_that_range(tmp_path):
    tables = [tiny_table(1500, seed) for seed in (1, 2)]
    for seed, table in enumerate(tables):
        helped = table.age.between(55, 66) & (table.group != "Placebo")
        table["pfs"] = np.random.default_rng([seed, 1]).exponential(5 + 15 * helped).round(2) + 0.1
    run = ctibp.run(write_trial(tmp_path, tables[0], columns={"age": "real"}), tmp_path / "first", report=False, jobs=1)
    low, high = map(float, run.table("biomarkers").subgroup[0].removeprefix("above ").split(" up to "))
    row = confirm(run.folder, write_trial(tmp_path, tables[1]), tmp_path / "out").table.iloc[0]
    assert (row.marker, row.verdict) == ("age", "confirmed")
    assert row.patients_inside == tables[1].age.between(low, high, inclusive="right").sum()


def test_a_drug_that_multiplies_everyone_s_value_confirms_no_prognostic_group(first, tmp_path):
    table, rng = table_of(900, 4), np.random.default_rng(0)
    untreated = np.exp(rng.normal(3.5 + 0.5 * (table.nk_0 >= 1.1), 0.3))
    table["pain"] = (untreated * np.where(table.group == "Placebo", 1, 0.5)).round(1)
    row = tried(first, tmp_path, table, ["High NK"], question="Pain").loc["High NK"]
    assert (row.adjusted_p < 0.001, row.verdict, "the sides differ" in row.note) == (True, "inconclusive", True)


def test_a_patient_of_any_tested_arm_is_not_said_to_be_left_out(tmp_path):
    arm = PIPELINE["arm"] | {"compare": "each"}
    first, second = (tmp_path / name for name in ("first", "second"))
    first.mkdir(), second.mkdir()
    run = ctibp.run(write_trial(first, tiny_table(150, 1), arm=arm), first / "out", report=False, jobs=1)
    pipeline = write_trial(second, tiny_table(150, 2), arm=arm)
    assert "Left out" not in " ".join(confirm(first / "out", pipeline, second / "out", ["site"]).remarks)
    high = run.cohort.questions[1].name
    remarks = confirm(first / "out", pipeline, second / "out", ["site"], question=high).remarks
    assert "Left out: arm not compared: Low" in " ".join(remarks)
