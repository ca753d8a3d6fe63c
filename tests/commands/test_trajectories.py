"""A trial with visits, through every command that meets them."""

import json

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import adjusted_rand_score

import ctibp
from ctibp.cli.summary import print_summary
from ctibp.commands.assign import assign
from ctibp.commands.compare import compare
from ctibp.commands.impute import impute
from ctibp.report.rows.on_treatment import sentences
from ctibp.settings.load import load_settings
from tests.commands.support import PIPELINE, tiny_table, write_trial
from tests.features.trajectories.courses import three_shapes
from tests.report.browser import chromium, layout_faults, show
from tests.report.reading import Page

VISITS, TRUTH = three_shapes(0, 150)
SERIES = {"path": "visits.csv", "time": "week", "value": "size"}


def write(folder, change=lambda visits: visits, seed=0, **settings):
    """Patients whose tumours grow are older and progress sooner. The last patient has no visit."""
    table, rng = tiny_table(151), np.random.default_rng(seed)
    grows = np.append(TRUTH == 0, False)
    table["age"] = 60 + 10 * grows + np.random.default_rng(0).normal(0, 8, 151)
    table["pfs"] = 2 + rng.exponential(np.where(grows, 4, 16))
    summaries = [
        {"name": "first_size", "take": "last", "time": "week", "value": "size", "until": 0},
        {"name": "shrinkage", "take": "min", "of": "percent_change", "time": "week", "value": "size", "until": 12},
    ]
    pipeline = write_trial(
        folder,
        table,
        data=["trial.csv", {"path": "scans.csv", "summaries": summaries}],
        columns=PIPELINE["columns"] | {"first_size": "positive", "shrinkage": "real"},
        trajectories=[{"name": "size", "label": "Tumour <b>size", **SERIES, "until": 12}],
        **settings,
    )
    visits = pd.DataFrame({"id": table["id"].to_numpy()[VISITS.rows], "week": VISITS.times, "size": VISITS.values})
    visits.to_csv(folder / "scans.csv", index=False)
    change(visits).to_csv(folder / "visits.csv", index=False)
    return pipeline


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("visits")
    return ctibp.run(write(folder), folder / "out", jobs=1)


def test_clusters_are_found_foretold_and_related_to_the_endpoint(run):
    patients, markers = run.table("trajectories/patients"), run.table("trajectories/markers")
    assert adjusted_rand_score(TRUTH, patients["cluster"][:150]) > 0.95
    assert np.isnan(patients["cluster"][150])
    assert markers.query("cluster == 3 and foretells")["marker"].tolist() == ["age"]
    rising = run.table("on_treatment").query("level == 'rising'").iloc[0]
    assert rising["related_treated"] and rising["landmark_hazard_ratio_treated"] > 2
    assert rising["measured_at"] == pytest.approx(12 * 7 / 30.4375)
    assert "size shape" in [column.name for column in run.model.columns]


def test_trajectories_see_no_outcome_and_no_later_visit_and_features_see_no_visit(run, tmp_path):
    def with_later(visits):
        return pd.concat([visits, visits.assign(week=visits["week"] + 13, size=1.0)]).iloc[::-1]

    other = ctibp.run(write(tmp_path / "a", with_later, seed=5), tmp_path / "a/out", report=False, jobs=1)
    for name in ("patients", "curves", "markers"):
        assert other.table(f"trajectories/{name}").equals(run.table(f"trajectories/{name}"))
    pipeline = write(tmp_path / "b", lambda visits: visits.assign(size=visits["size"].to_numpy()[::-1]))
    other = ctibp.run(pipeline, tmp_path / "b/out", report=False, jobs=1)
    assert other.table("patients").filter(like="F").equals(run.table("patients").filter(like="F"))


def test_a_changed_visit_is_noticed_by_run_and_compare(run, tmp_path):
    pipeline = write(tmp_path)
    assert tmp_path / "visits.csv" in load_settings(pipeline).input_paths()
    assert [ctibp.run(pipeline, tmp_path / "out", report=False, jobs=1).skipped for _ in range(2)] == [False, True]
    write(tmp_path, lambda visits: visits.drop(index=1))
    assert not ctibp.run(pipeline, tmp_path / "out", report=False, jobs=1).skipped
    changes = compare(tmp_path / "out", run.folder).changes
    found = [(each.change, each.name) for each in changes if "visits" in each.change or "values" in each.change]
    assert found == [("new visits", "0000")]


def test_assign_summarises_new_patients_as_the_run_did_and_impute_fills_a_shape(run, tmp_path):
    paths = [str(run.folder.parent / name) for name in ("trial.csv", "scans.csv")]
    (tmp_path / "new.yaml").write_text(json.dumps({"data": paths}))
    assigned = assign(run.folder, tmp_path / "new.yaml", tmp_path / "new.csv")
    np.testing.assert_array_equal(assigned.new.measurements.values, run.cohort.measurements.baseline().values)
    impute(run.folder, tmp_path / "filled.csv")
    assert pd.read_csv(tmp_path / "filled.csv")["size shape"].str.match("falling|rising").all()


def test_the_page_and_the_terminal_say_what_the_table_holds(run, capsys):
    row = run.table("on_treatment").query("level == 'rising'").iloc[0]
    print_summary(run.results, run.folder.parent / "trial.yaml", run.folder)
    for text in (Page(run.folder).text, capsys.readouterr().out):
        assert "Course of Tumour <b>size: rising went with worse PFS" in text
        assert f"(HR {row['landmark_hazard_ratio_treated']:.2f}, " in text
    assert "These baseline markers foretell a cluster" in Page(run.folder).text
    assert "<b>size" not in (run.folder / "report.html").read_text()
    assert (run.folder / "figures/trajectory-1-outcome.svg").is_file()


def test_a_withheld_relation_is_named(run):
    table = run.table("on_treatment").assign(related_control=False, related_treated=False, withheld="")
    table.loc[table["column"] == "shrinkage", "withheld"] = "follow-up"
    assert "Not flagged: higher shrinkage. The relation to PFS" in " ".join(sentences(table, run.results.terms))


def test_a_single_arm_with_a_binary_endpoint_fits_a_phone_as_a_trial_does(run, tmp_path):
    pipeline = write(tmp_path, arm=None, endpoint={"column": "progressed", "success": 0, "failure": 1})
    single = ctibp.run(pipeline, tmp_path / "out", jobs=1)
    text = Page(single.folder).text
    assert "fell into 3 clusters" in text and "has no time, so all patients count" in text
    assert "Between the arms" not in text
    with chromium() as browser:
        for folder in (run.folder, single.folder):
            show(browser, folder / "report.html", 390)
            assert layout_faults(browser) == []
