import shutil

import pytest
from click.testing import CliRunner

import ctibp
from ctibp.cli.explain import command
from ctibp.commands.explain import explain_run
from ctibp.errors import InputError
from ctibp.report.tables import read_csv
from tests.commands.support import PIPELINE, contents, tiny_table, write_trial

HOSTILE = "=<b>nk</b>, [red]"


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    folder, table = tmp_path_factory.mktemp("explain"), tiny_table(240).rename(columns={"nk_0": HOSTILE})
    table.loc[239, "group"] = None
    pipeline = write_trial(folder, table, columns=PIPELINE["columns"] | {HOSTILE: "real"})
    ctibp.run(pipeline, folder / "out", report=False, jobs=1)
    return folder / "out"


@pytest.fixture
def out(finished, tmp_path):
    return shutil.copytree(finished, tmp_path / "out")


def invoke(*arguments):
    return CliRunner().invoke(command, list(map(str, arguments)), catch_exceptions=False).output


def test_the_flagged_feature_gets_tables_and_a_page(out):
    before = contents(out)
    printed = invoke(out)
    panels, page = read_csv(out / "explain/panels.csv"), (out / "explain/explain.html").read_text()
    assert list(panels)[:6] == ["feature", "panel", "column", "level", "weight", "agreement"]
    assert set(panels.feature) == {"F1"}
    assert HOSTILE in set(panels.column)
    assert f"{HOSTILE} ({panels.direction[panels.column == HOSTILE].iloc[0]})" in printed
    assert printed.count("it gives no answer") == page.count("it gives no answer") == 2
    assert "<b>nk" not in page
    assert "&lt;b&gt;nk" in page
    assert f"<td>{panels.agreement[0]:.2f}</td>" in page
    first = contents(out)
    assert before.items() < first.items()
    assert invoke(out, "--quiet") == ""
    assert contents(out) == first


def test_a_patient_s_terms_add_up_to_their_membership(out):
    patients = read_csv(out / "patients.csv")
    treated = patients[patients.arm != "Placebo"]
    unsure = treated.loc[(treated.F1 - 0.5).abs().idxmin()]
    printed = invoke(out, "--feature", "f1,T1", "--patient", unsure.patient)
    terms = read_csv(out / "explain/patient.csv").groupby("feature")
    assert terms.probability.last().to_dict() == pytest.approx(unsure[["F1", "T1"]].to_dict(), abs=1e-3)
    assert f"Patient {unsure.patient}, F1" in printed
    assert f">{unsure.patient}" not in (out / "explain/explain.html").read_text()
    explain_run(out)
    assert not (out / "explain/patient.csv").exists()


@pytest.mark.parametrize(
    ("exclude", "excluded"),
    [([HOSTILE], {HOSTILE}), (["NK_1, crp", "age"], {"nk_1", "crp", "age"}), (["nk_[12]"], {"nk_1", "nk_2"})],
)
def test_exclusions_by_name_list_or_glob(out, exclude, excluded):
    explanation = explain_run(out, exclude=exclude)
    assert set(explanation.excluded) == excluded
    assert not excluded & set(explanation.tables["panels"].column)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"features": ["F7"]}, "no feature, subgroup or baseline column 'F7'. Its features are 'F1'"),
        ({"exclude": ["lesion"]}, "Did you mean 'lesions'"),
        ({"patient": "7"}, "no patient '7'. Give an id as patients.csv has it, such as '0000'"),
        ({"patient": "0239"}, "was left out of this run"),
    ],
)
def test_a_mistake_is_named_and_costs_nothing(out, options, message):
    before = contents(out)
    with pytest.raises(InputError, match=message):
        explain_run(out, **options)
    assert contents(out) == before


def test_a_folder_without_a_run_is_left_alone(tmp_path):
    with pytest.raises(InputError, match="holds no run"):
        explain_run(tmp_path)
    assert not list(tmp_path.iterdir())


def test_a_run_without_features_says_so(tmp_path):
    ctibp.run(write_trial(tmp_path, columns={"age": "real"}), tmp_path / "out", report=False, jobs=1)
    assert "flagged no feature" in invoke(tmp_path / "out", "--patient", "0001")
    assert read_csv(tmp_path / "out/explain/panels.csv").empty
