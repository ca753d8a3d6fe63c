"""What a user reads of a single-arm cohort names no arms, controls or drug, but to say that there is no control."""

import re

import pytest

import ctibp
from ctibp.commands.check import check
from ctibp.errors import InputError
from ctibp.settings.load import load_settings
from tests.commands.support import write_trial
from tests.commands.test_questions import ENDPOINTS, SETTINGS, TABLE, TREATED
from tests.commands.test_reuse import invoke

SINGLE = SETTINGS | {"arm": None, "endpoints": ENDPOINTS[:2], "strata": "site"}
OF_TWO_ARMS = r"\b(arms?|controls?|(un)?treated|drug|randomization|imbalance|predictive|heterogeneity)\b"
STILL_TRUE = r"no control arm|a single arm|no predictive test|case-control Indian"


def of_two_arms(text):
    text = re.sub(STILL_TRUE, "", " ".join(text.split()))
    return [text[max(each.start() - 40, 0) : each.end() + 20] for each in re.finditer(OF_TWO_ARMS, text, re.I)]


def words_of(page):
    """With those of its figures, and of its folded parts."""
    return re.sub(r"(?s)<(style|script).*?</\1>|<[^>]*>", " ", page.read_text(encoding="utf-8"))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("single")
    pipeline = write_trial(folder, TABLE[TREATED], **SINGLE)
    (folder / "said.txt").write_text(invoke("run", pipeline, "--out", folder / "out", "-j1"), encoding="utf-8")
    return folder


def test_check_gives_one_share_missing(folder):
    said = invoke("check", folder / "trial.yaml")
    assert not of_two_arms(said)
    assert re.search(rf"Measured +Missing\n.*\nage +real +baseline +{TABLE.age[TREATED].isna().mean():.0%}\n", said)


def test_the_summary_and_the_reports(folder):
    assert not of_two_arms((folder / "said.txt").read_text(encoding="utf-8"))
    for page in ("report.html", "questions/response/report.html"):
        assert "T1" in (words := words_of(folder / "out" / page))
        assert not of_two_arms(words)


def test_a_report_without_findings(tmp_path):
    pipeline = write_trial(tmp_path, TABLE[TREATED], arm=None, columns={"age": "real", "lesions": "count"})
    assert not of_two_arms(invoke("run", pipeline, "--out", tmp_path / "out", "-j1"))
    assert not of_two_arms(words_of(tmp_path / "out/report.html"))
    assert not of_two_arms(invoke("explain", tmp_path / "out"))


def test_the_forest_table_says_why_it_has_no_effects(folder):
    assert set(ctibp.open_run(folder / "out").table("forest").note) == {"there is no control arm"}


def test_explain(folder):
    assert not of_two_arms(invoke("explain", folder / "out", "--feature", "F1,T1"))
    assert not of_two_arms(words_of(folder / "out/explain/explain.html"))


def test_compare_has_no_rows_for_an_effect(folder):
    said = invoke("compare", folder / "out", folder / "out")
    assert "Events" in said and "ratio" not in said and not of_two_arms(said)


def test_a_leak_is_refused_without_a_word_of_randomization(tmp_path):
    table = TABLE[TREATED].assign(best_response=lambda each: (each.pfs > 5) + each.nk_0 / 3)
    with pytest.raises(InputError, match="best_response") as refusal:
        check(load_settings(write_trial(tmp_path, table, arm=None, columns={"best_response": "real"})))
    assert not of_two_arms(str(refusal.value).replace(str(tmp_path), ""))
