"""Endpoints, arms, subgroups, and the questions that they make."""

import numpy as np
import pandas as pd
import pytest

from ctibp.commands.check import check
from ctibp.data.load import load_cohort
from ctibp.errors import InputError
from ctibp.settings.load import load_settings
from tests.commands.support import PIPELINE, tiny_table, write_trial

PFS = PIPELINE["endpoint"] | {"name": "PFS"}
EACH = PIPELINE["arm"] | {"compare": "each"}


def cohort_of(folder, table=None, **settings):
    return load_cohort(load_settings(write_trial(folder, table, **settings)))[0]


def test_questions_are_each_endpoint_in_each_treated_arm(tmp_path):
    table = tiny_table().assign(bor=np.resize(["CR", "sd", "PD", "", "PR"], 90), weight=np.arange(90) % 17)
    endpoints = [PFS, {"name": "pfs?", "column": "bor", "success": ["CR", "PR"], "failure": ["SD", "PD", "NE"]}]
    endpoints.append({"column": "weight", "better": "Lower"})
    cohort = cohort_of(tmp_path, table, arm=EACH, endpoint=None, endpoints=endpoints)
    assert [(each.name, each.folder) for each in cohort.questions] == [
        ("PFS: Low", "."),
        ("PFS: High", "questions/pfs-high"),
        ("pfs?: Low", "questions/pfs-low"),
        ("pfs?: High", "questions/pfs-high-2"),
        ("weight: Low", "questions/weight-low"),
        ("weight: High", "questions/weight-high"),
    ]
    trial, asked = cohort.trial(cohort.question("pfs-high-2")), table[(table.group != "Low") & (table.bor != "")]
    assert (trial.patients, trial.arm_names) == (tuple(asked.id), ("Placebo", "High"))
    assert trial.endpoint.values.tolist() == asked.bor.isin(["CR", "PR"]).tolist()
    assert (len(cohort.patients), cohort.endpoints[2].better) == (90, "lower")


def test_a_listed_status_that_nobody_has_yet_is_no_error(tmp_path):
    assert cohort_of(tmp_path, tiny_table().assign(progressed=1)).endpoints[0].event.all()


@pytest.mark.parametrize(
    ("conditions", "expected"),
    [
        ({"ras": "wild"}, [1, 0, None, 1, 1, 0]),
        ({"ras": {"not": "Mutant"}}, [1, 0, None, 1, 1, 0]),
        ({"ras": ["Wild", ""]}, [1, 0, 1, 1, 1, 0]),
        ({"tmb": {"min": 16}}, [1, 0, 0, None, 1, None]),
        ({"tmb": {"max": 10}}, [0, 1, 1, None, 0, None]),
        ({"ras": "Wild", "tmb": {"min": 16}}, [1, 0, 0, None, 1, 0]),
    ],
)
@pytest.mark.parametrize("declared", [{}, {"ras": "categorical", "tmb": "positive"}])
def test_subgroups_tell_inside_from_outside_from_unknown(tmp_path, conditions, expected, declared):
    cells = pd.DataFrame(
        {"ras": ["Wild", "Mutant", "", "Wild", "Wild", "Mutant"], "tmb": [16, 3, "<5", "<50", ">16", ""]}
    )
    table = tiny_table().join(pd.concat([cells] * 15, ignore_index=True))
    cohort = cohort_of(tmp_path, table, columns={"age": "real"} | declared, subgroups={"Named": conditions})
    np.testing.assert_array_equal(cohort.subgroups["Named"][:6], np.array(expected, dtype=float))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"endpoints": [PFS]}, "either `endpoint`, or a list"),
        ({"endpoint": None, "endpoints": [PFS, PFS | {"name": "pfs"}]}, "several `endpoints` are named 'PFS'"),
        ({"endpoint": None, "endpoints": [PFS | {"name": f"E{k}"} for k in range(101)], "arm": EACH}, "202 questions"),
        ({"endpoint": {"column": "age"}}, "age needs `better`"),
        ({"endpoint": {"column": "site", "success": "lung"}}, "site needs `failure`"),
        ({"endpoint": PFS | {"column": "age"}}, "PFS is survival, and takes no `column`"),
        ({"endpoint": {"column": "progressed", "success": 1, "failure": 2}}, "'0' is neither a `success`"),
        ({"endpoint": {"column": "age", "better": "lower"}}, "'age', which is the patient, the arm or the endpoint"),
        ({"subgroups": {"Exposed": {"drug_0": {"min": 1}}}}, "not known before randomization"),
        ({"subgroups": {"Early": {"pfs": {"max": 3}}}}, "not known before randomization"),
        ({"subgroups": {"Lung": {"site": "lungs"}}}, "no patient has 'lungs'.*Did you mean 'lung'"),
        ({"subgroups": {"Late": {"site": {"min": 2}}}}, "levels are not numbers"),
        ({"subgroups": {"f1": {"site": "lung"}}}, "taken for a feature"),
        ({"subpopulations": ["age"]}, "values, not two"),
        ({"subpopulations": ["sites"]}, "Did you mean 'site'"),
    ],
)
def test_mistakes_are_named_before_any_fit(tmp_path, settings, message):
    with pytest.raises(InputError, match=message):
        check(load_settings(write_trial(tmp_path, **settings)))


def test_a_question_s_name_is_not_taken_for_another_s_folder(tmp_path):
    names = ["Week 20", "CD4 %", "CD4"]
    endpoints = [{"name": name, "column": "cd4", "better": "higher"} for name in names]
    cohort = cohort_of(tmp_path, tiny_table().assign(cd4=np.arange(90) % 17), endpoint=None, endpoints=endpoints)
    asked = ["week-20", "questions/cd4/", "CD4", "cd4-2"]
    assert [cohort.question(each).name for each in asked] == [*names, "CD4"]


@pytest.mark.parametrize(("name", "shown"), [("All patients", "everyone"), ("Not Old", "those outside 'Old'")])
def test_a_subgroup_cannot_take_the_title_of_other_patients(tmp_path, name, shown):
    subgroups = {"Old": {"age": {"min": 70}}, name: {"age": {"max": 50}}}
    with pytest.raises(InputError, match=f"already show {shown} as '{name}'"):
        check(load_settings(write_trial(tmp_path, subgroups=subgroups)))
