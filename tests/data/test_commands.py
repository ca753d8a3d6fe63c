"""`ctibp init` and `ctibp check`."""

import numpy as np
import pandas as pd
import pyreadstat
import pytest
from click.testing import CliRunner

from ctibp.cli.main import ctibp
from ctibp.errors import InputError
from ctibp.settings.load import load_settings
from tests.data.exports import column, small_trial, with_cells, write_pipeline
from tests.evaluate.trials import load_trial

FRAME = small_trial(80)
RANDOM = np.random.default_rng(2)


def run(*arguments):
    return CliRunner().invoke(ctibp, list(map(str, arguments)), catch_exceptions=False).output


def drafted(tmp_path, files):
    for name, frame in files.items():
        if frame is not None:
            frame.to_csv(tmp_path / name, index=False)
    run("init", *(tmp_path / name for name in files), "--out", tmp_path / "pipelines" / "draft.yaml")
    return (tmp_path / "pipelines" / "draft.yaml").read_text()


def settled(tmp_path, text, event=1, censored=0):
    text = text.replace("event: [CHOOSE]", f"event: [{event}]").replace("censored: [CHOOSE]", f"censored: [{censored}]")
    (tmp_path / "pipelines" / "draft.yaml").write_text(text)
    return load_trial(load_settings(tmp_path / "pipelines" / "draft.yaml"))[0]


def test_the_draft_shows_the_codes_and_leaves_their_meaning_open(tmp_path):
    text = drafted(tmp_path, {"a.csv": FRAME.assign(arm=np.resize([0, 1], 80)).rename(columns={"status": "event"})})
    assert "# patients by value: 0 (40), 1 (40)" in text
    assert "# patients by value: 0 (26), 1 (54)" in text
    with pytest.raises(InputError) as caught:
        load_settings(tmp_path / "pipelines" / "draft.yaml")
    undecided = [problem.split("`")[1] for problem in caught.value.problems]
    assert undecided == ["arm.control", "arm.treated", "endpoint.event", "endpoint.censored"]


def test_types_are_proposed_and_doubtful_columns_come_commented_out(tmp_path):
    later = np.where(RANDOM.random(80) < 0.7, RANDOM.normal(size=80), np.nan)
    doubtful = {
        "site_id": (RANDOM.integers(1, 5, 80), "an id"),
        "seen": (pd.date_range("2024-01-01", periods=80).strftime("%d/%m/%Y"), "a date"),
        "remark": ([f"text {number}" for number in range(80)], "free text"),
        "alt_week4": (RANDOM.normal(size=80), "its name has a visit"),
        "best_response": (RANDOM.choice(["PR", "SD"], 80), "suggests treatment or outcome"),
        "cd420": (later, "a later visit of cd40"),
        "r": (np.isnan(later).astype(int), "whether cd420 was measured"),
        "kit": (FRAME.arm.map({"Drug": "A", "Placebo": "B"}), "copy of the arm"),
        "x": (FRAME.pfs * 30, "copy of the endpoint's time"),
        "crp": (["BLQ", *range(79)], "numbers mixed with 'BLQ'"),
    }
    frame = FRAME.assign(cd40=RANDOM.normal(size=80), grade=RANDOM.choice(["Low", "High", "Medium", "Unknown"], 80))
    frame["odd: #1\n[x]"] = RANDOM.choice(["a, b", "null", 'c"d', "No"], 80)
    text = drafted(tmp_path, {"a.csv": frame.assign(**{name: cells for name, (cells, _) in doubtful.items()})})
    for name, (_, reason) in doubtful.items():
        assert reason in next(line for line in text.splitlines() if line.startswith(f"  # {name}:"))
    columns = {item.name: item for item in settled(tmp_path, text).measurements.columns}
    assert list(columns) == ["age", "afp", "lesions", "sex", "ecog", "cd40", "grade", "odd: #1 [x]"]
    assert [columns[name].type for name in ("age", "afp", "sex", "ecog")] == [
        "real",
        "positive",
        "categorical",
        "ordinal",
    ]
    assert columns["grade"].levels == ("Low", "Medium", "High")


def test_adam_files_and_a_transposed_matrix_in_any_order(tmp_path):
    subjects = pd.DataFrame({"USUBJID": FRAME.id, "TRT01P": FRAME.arm, "AGE": FRAME.age, "ITTFL": ["N"] + ["Y"] * 79})
    subjects = subjects.assign(AGEGR1=np.where(FRAME.age > 64, "old", "young"), TRTDURD=RANDOM.integers(1, 99, 80))
    pyreadstat.write_xport(subjects.infer_objects(), tmp_path / "adsl.xpt")
    pfs = pd.DataFrame({"USUBJID": FRAME.id, "PARAMCD": "PFS", "AVAL": FRAME.pfs, "CNSR": 1 - FRAME.status, "AGE": 1})
    labs = pd.DataFrame({"USUBJID": FRAME.id, "PARAMCD": "AFP", "AVAL": FRAME.afp, "ABLFL": "Y"})
    genes = pd.DataFrame(RANDOM.normal(size=(60, 80)), [f"{letter}{n}" for letter in "AB" for n in range(30)], FRAME.id)
    genes.loc["B7"] = (FRAME.arm == "Drug").to_numpy(float)
    files = {
        "rna.csv": genes.reset_index(names="gene"),
        "adtte.csv": pd.concat([pfs.assign(PARAMCD="OS", AVAL=99), pfs]),
        "adlb.csv": pd.concat([labs, labs.assign(AVAL=0, ABLFL="")]),
        "adsl.xpt": None,
        "sites.csv": pd.DataFrame({"site": ["a", "b"], "town": ["c", "d"]}),
    }
    text = drafted(tmp_path, files)
    assert "event: [CHOOSE]  # in ADaM, 0 is the event" in text
    assert "rename: {AGE: adtte_AGE}" in text
    assert "# - {path: ../sites.csv}  # no column holds the first file's ids" in text
    trial = settled(tmp_path, text, event=0, censored=1)
    assert list(trial.endpoint.time) == list(FRAME.pfs[1:])
    assert list(trial.endpoint.event) == list(FRAME.status[1:] == 1)
    assert column(trial, "adlb_AFP") == list(FRAME.afp[1:])
    assert [item.name for item in trial.measurements.columns if not item.block] == ["AGE", "adlb_AFP"]
    assert {item.name for item in trial.measurements.columns if item.block == "rna_*"} == set("rna_" + genes.index) - {
        "rna_B7"
    }


def test_one_wide_file_without_ids_or_a_common_prefix(tmp_path):
    genes = pd.DataFrame(RANDOM.normal(size=(80, 234)), columns=[f"{chr(65 + n % 26)}{n}X" for n in range(234)])
    frame = FRAME.drop(columns="id").assign(os_months=RANDOM.random(80)).join(genes)
    trial = settled(tmp_path, drafted(tmp_path, {"a.csv": frame}))
    assert set(trial.measurements.names) == {*genes, "age", "afp", "lesions", "sex", "ecog"}


def test_init_never_overwrites(tmp_path):
    path = write_pipeline(tmp_path)
    before = path.read_bytes()
    with pytest.raises(InputError, match="never overwrites"):
        run("init", tmp_path / "trial.csv", "--out", path)
    assert path.read_bytes() == before


def test_check_prints_the_audit_with_users_text_as_text(tmp_path):
    frame = with_cells(small_trial(), "arm", "[red]\x1b[2J", "Drug").assign(afp=["", 1] * 20, lesions=2)
    frame = with_cells(frame, "afp", *[1] * 20)
    output = run("check", write_pipeline(tmp_path, frame))
    lines = [" ".join(line.split()) for line in output.splitlines()]
    assert lines[1:4] == ["Placebo (control) 19 12 7", "Drug (treated) 20 14 6", "All 39 26 13"]
    assert "arm not compared: [red]\\x1b[2J 001 1" in lines
    assert any(line.startswith("afp positive baseline 53% 0%") for line in lines)
    assert "Constant column: lesions is the same in every patient who has it." in lines
    assert run("check", tmp_path / "trial.yaml", "--quiet") == ""


def test_check_refuses_a_horizon_that_run_would(tmp_path):
    with pytest.raises(InputError, match="beyond follow-up"):
        run("check", write_pipeline(tmp_path, horizon=1000))
