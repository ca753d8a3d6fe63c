"""Commands whose readers must find a column in their files print its label and its name."""

import pandas as pd
import pytest
from click.testing import CliRunner

from ctibp.cli.main import ctibp
from tests.report.oracle import PIPELINE, TABLE

ECOG = "{type: ordinal, levels: [0, 1, 2], label: Activity, level_labels: {0: full, 1: limited, 2: in bed}}"
TRIAL = TABLE.assign(ecog=[1 * (number % 10 == 0) for number in range(len(TABLE))])


def printed(*arguments):
    result = CliRunner().invoke(ctibp, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.output


def write(folder, table, pipeline=PIPELINE):
    table.to_csv(folder / "trial.csv")
    (folder / "trial.yaml").write_text(pipeline.replace("columns:", f"columns:\n  ecog: {ECOG}"))
    return folder / "trial.yaml"


def run_in(folder, *trial):
    printed("run", write(folder, *trial), "--out", folder / "out", "--jobs", 1, "--no-report", "--quiet")
    return folder / "out"


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return run_in(tmp_path_factory.mktemp("labelled"), TRIAL)


def test_check(tmp_path):
    text = printed("check", write(tmp_path, TRIAL.assign(alb=40)))
    for words in ("placebo [0] (control)", "1.0 mg or 5.0 mg [1 or 2] (treated)", "overall survival [OS] events"):
        assert words in text
    assert "\nKRAS [mut] " in text and "Constant column: Albumin [alb] is the same" in text
    assert "Response successes" in text
    assert "Activity [ecog] has fewer than 5 patients at 'in bed [2]'." in text


def test_an_arm_without_events_goes_by_its_label(tmp_path):
    text = printed(
        "check", write(tmp_path, TRIAL.assign(died=TRIAL.died * (TRIAL.rx > 0), mut=TRIAL.mut.to_numpy()[::-1]))
    )
    assert "The arm 'placebo [0]' has no events of 'overall survival [OS]'" in text


def test_assign(run, tmp_path):
    TRIAL.assign(mut=1, age=TRIAL.age + 20, ecog=2).drop(columns="ldh").to_csv(tmp_path / "new.csv")
    text = printed("assign", run, tmp_path / "new.csv", "--out", tmp_path / "out.csv")
    assert f"F1 ({pd.read_csv(run / 'features.csv').label[0]}): " in text
    assert "(1): LDH [ldh]." in text and "Activity [ecog]: 100% above limited, against" in text
    assert "KRAS [mut]: 100% mutant" in text or "KRAS [mut]: 0% wild-type" in text
    assert "years, against" in text.partition("  Age [age]: ")[2].partition("\n")[0]
    assert "mut" in set(pd.read_csv(tmp_path / "out.shift.csv").column)


def test_compare_names_what_only_the_old_run_had(run, tmp_path):
    lines = [line for line in PIPELINE.splitlines() if "mut" not in line]
    text = printed("compare", run, run_in(tmp_path, TRIAL, "\n".join(lines)), "--out", tmp_path / "changes.csv")
    assert text.startswith("overall survival [OS]\n")
    assert "Columns, removed (1): KRAS [mut]" in text
    assert "  KRAS [mut]: q" in text.partition("Flags, predictive lost in overall survival [OS]")[2]
    assert "mut" in set(pd.read_csv(tmp_path / "changes.csv").name)
