import subprocess
import sys

import pytest

from ctibp.errors import InputError
from ctibp.features.types import Options
from ctibp.settings.load import load_settings
from ctibp.settings.pipeline import Settings

TEXT = """\
data: data/trial.csv
patient: id
arm: {column: arm, control: No, treated: [N, 007, 1.50]}
endpoint: {time: t, status: s, event: [1:PROGRESSION], censored: 0}
columns:
  age: real
"""


def read(tmp_path, text, encoding="utf-8"):
    (tmp_path / "p.yaml").write_text(text, encoding)
    return load_settings(tmp_path / "p.yaml")


def test_values_stay_as_typed_and_one_stands_for_a_list(tmp_path):
    settings = read(tmp_path, TEXT)
    assert (settings.arm.control, settings.arm.treated) == (["No"], ["N", "007", "1.50"])
    assert settings.endpoint.event == ["1:PROGRESSION"]
    assert settings.input_paths() == [tmp_path.resolve() / "data" / "trial.csv"]


def test_defaults_are_the_models(tmp_path):
    model = read(tmp_path, TEXT + "model:\nstrata:\nhorizon: null\n").model
    assert Options(**model.model_dump(exclude={"joint"})) == Options()


def test_round_trip_through_json_holds_no_absolute_path(tmp_path):
    text = TEXT.replace("data/trial.csv", "[{path: a.csv, where: {A: {not: x}, B: {min: 1}, C: [y, z]}}]")
    settings = read(tmp_path, text + "  ras: {any_of: [a, b], is: M, measured_at: 2}\n")
    dumped = settings.model_dump_json()
    assert Settings.model_validate_json(dumped).model_dump() == settings.model_dump()
    assert str(tmp_path) not in dumped


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_saved_on_windows(tmp_path, encoding):
    text = TEXT.replace("  age: real", "\tGröße: Real").replace("data/", "data\\").replace("\n", "\r\n")
    settings = read(tmp_path, text, encoding)
    assert settings.columns["Größe"].type == "real"
    assert settings.input_paths()[0].parent.name == "data"


@pytest.mark.parametrize(
    ("addition", "message"),
    [
        ("stratum: x", "`stratum` is not a setting. Did you mean 'strata'?"),
        ("model: {chian: 2}", "Did you mean 'chains'?"),
        ("  x: {type: real, measured: 2}", "Did you mean 'measured_at'?"),
        ("  x: postive", "Did you mean 'positive'?"),
        ("  x:", "`columns.x`: give its type"),
        ("  x: {type: real, levels: [a]}", "only ordinal and categorical"),
        ("  x: {type: real, measured_at: 0}", "greater than 0"),
        ("  x: {any_of: [a, b]}", "`any_of` and `is` go together"),
        ("  age: count", "line 7: 'age' is given twice"),
        ("  *_bl: real", "put quotes"),
        ("fdr: 5", "`fdr`: should be less than 1; it is '5'"),
        ("fdr: nan", "finite"),
        ("subgroups: {Old: {age: {minimum: 3}}}", "Did you mean 'min'?"),
        ("trajectories: {path: a, name: a, value: v, time: t, until: 3, scal: log}", "Did you mean 'scale'?"),
        ("  x*: {type: real, annotation: {path: a, symbl: b}}", "Did you mean 'symbol'?"),
        ("model: seed:3", "`key: value`"),
        ("horizon: CHOOSE", "replace CHOOSE"),
    ],
)
def test_mistakes_are_named(tmp_path, addition, message):
    with pytest.raises(InputError) as caught:
        read(tmp_path, f"{TEXT}{addition}\n")
    assert message in str(caught.value)


def test_all_mistakes_at_once(tmp_path):
    text = TEXT.replace("data/trial.csv", "[a.csv, {path: b.csv, wehre: x, long: {name: a, valeu: b}}]")
    with pytest.raises(InputError) as caught:
        read(tmp_path, text.replace("control: No", "control: N"))
    for part in ("(file 2)", "Did you mean 'where'", "Did you mean 'value'", "under both `control` and `treated`"):
        assert part in str(caught.value)


def test_a_pipeline_file_cannot_run_code(tmp_path):
    with pytest.raises(InputError, match="line 7"):
        read(tmp_path, f"{TEXT}fdr: !!python/object/apply:os.mkdir ['{tmp_path}/made']\n")
    assert not (tmp_path / "made").exists()


@pytest.mark.parametrize(("addition", "status"), [("", 0), ("fdr: x", 2)])
def test_listing_inputs_imports_nothing_heavy(tmp_path, addition, status):
    (tmp_path / "p.yaml").write_text(TEXT + addition)
    command = [sys.executable, "-X", "importtime", "-m", "ctibp", "check", tmp_path / "p.yaml", "--list-inputs"]
    done = subprocess.run(command, capture_output=True, text=True)
    imported = {line.split()[-1] for line in done.stderr.splitlines()}
    assert "yaml" in imported
    assert not imported & {"numpy", "pandas", "pyarrow", "numba", "matplotlib"}
    assert done.returncode == status
    assert done.stdout == ("" if status else f"{tmp_path.resolve()}/data/trial.csv\n")
