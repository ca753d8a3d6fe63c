import json
import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import ctibp
from ctibp.report.tables import read_csv
from ctibp.report.write import write_tables
from tests.report import oracle
from tests.report.cases import with_diagnostics

TESTS = "prognostic_p prognostic_q predictive_p predictive_q prognostic predictive"
PROMISED = {
    "patients": "patient arm subpopulation",
    "subpopulations": "subpopulation arm size events mean_time median_time mean_time_lower median_time_upper",
    "features": f"feature kind size stability {TESTS} hazard_ratio_inside hazard_ratio_outside",
    "signatures": "feature column effect p q significant members others",
    "biomarkers": f"column n {TESTS} evidence support hazard_ratio_inside hazard_ratio_inside_lower",
    "exclusions": "patient reason",
    "audit": "topic column text",
}


@pytest.mark.parametrize("case", ["results", "featureless"])
def test_promised_columns_are_there_even_without_rows(case, request, tmp_path):
    write_tables(request.getfixturevalue(case), tmp_path)
    for name, columns in PROMISED.items():
        assert set(columns.split()) <= set(pd.read_csv(tmp_path / f"{name}.csv")), name


@pytest.mark.parametrize("name", ["patients", "subpopulations", "features", "signatures", "biomarkers"])
def test_tables_lose_nothing(name, results, folder):
    table = getattr(results.study.description if name == "signatures" else results.analysis, name)
    back = read_csv(folder / f"{name}.csv")
    pd.testing.assert_frame_equal(back, table, check_dtype=False, check_exact=True, check_like=True)


def test_summary_is_strict_json_with_diagnostics(results, folder):
    summary = json.loads((folder / "summary.json").read_text(), parse_constant=pytest.fail)
    assert (summary["format_version"], summary["patients"]) == (2, 300)
    assert summary["events"] == results.trial.endpoint.event.sum()
    assert summary["flow"] == {"exported": 303, "fitted": 300, "excluded": 3, "reasons": {"no arm": 2, "no time": 1}}
    assert summary["provenance"]["inputs"] == [{"path": "trial.csv", "sha256": "ab" * 32}]
    diagnostics = summary["diagnostics"]
    assert list(diagnostics["stages"]) == ["global", "treatment"]
    assert list(diagnostics["held_out_fit"]) == results.trial.measurements.names
    assert diagnostics["features"] == {
        feature.name: {"stability": feature.stability, "shape": feature.shape} for feature in results.fit.features
    }


def test_no_result_depends_on_a_label(asked, tmp_path):
    bare = re.sub(
        r", (labels|level_labels): {.*?}|, label: [\w ]+|, unit: (years|\w+/L)|title: .*", "", oracle.PIPELINE
    )
    oracle.TABLE.to_csv(tmp_path / "trial.csv")
    (tmp_path / "trial.yaml").write_text(bare)
    plain = ctibp.run(tmp_path / "trial.yaml", tmp_path / "out", report=False, jobs=1)
    assert plain.table("features").label[0] != asked.table("features").label[0]
    for path in plain.folder.rglob("*.csv"):
        one, other = (pd.read_csv(run.folder / path.relative_to(plain.folder)) for run in (plain, asked))
        shown = ["label"] * (path.stem == "features")
        pd.testing.assert_frame_equal(one.drop(columns=shown), other.drop(columns=shown), check_exact=True)


def test_a_column_without_a_fit_is_null(featureless, tmp_path):
    diagnostics = replace(featureless.fit.diagnostics, held_out_fit=np.full(20, np.nan))
    write_tables(with_diagnostics(featureless, diagnostics), tmp_path)
    summary = json.loads((tmp_path / "summary.json").read_text(), parse_constant=pytest.fail)
    assert set(summary["diagnostics"]["held_out_fit"].values()) == {None}


def test_the_joint_fit_is_labelled_and_tests_nothing_about_the_endpoint(folder):
    assert "descriptive" in (folder / "joint" / "README.txt").read_text()
    columns = pd.read_csv(folder / "joint" / "features.csv").columns
    assert not columns.str.contains("prognostic|predictive|hazard").any()
