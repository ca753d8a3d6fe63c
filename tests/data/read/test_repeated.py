"""Summaries of repeated rows, and the visits of trajectories."""

import io

import numpy as np
import pandas as pd
import pytest

from ctibp.data.draft.write import draft
from ctibp.data.load import load_cohort
from ctibp.errors import InputError
from ctibp.settings.load import load_settings
from tests.data.exports import PIPELINE, small_trial, write_pipeline

NAN = np.nan
# Patient 002 has no baseline, 003 nothing after it, and 004 no row.
LABS = """id,test,day,value
001,ALT,-14,50
001,ALT,0,40
001,ALT,28,20
001,ALT,14,60
001,ALT,42,30
001,ALT,70,1
001,ALT,35,
002,ALT,20,10
003,ALT,-3,7
001,AST,14,5
"""
ALT = {"path": "labs.csv", "where": {"test": "ALT"}}
WINDOW = {"value": "value", "time": "day", "until": 56}


def read(folder, labs=LABS, source=ALT, summaries=(), columns=None, **changes):
    data = ["trial.csv", *([source | {"summaries": list(summaries)}] if summaries else [])]
    columns = {"age": "real"} | ({"x": "real"} if columns is None else columns)
    files = {"trial.csv": small_trial(), "labs.csv": labs}
    return load_cohort(load_settings(write_pipeline(folder, files, data=data, columns=columns, **changes)))


def refused(folder, *arguments, **options):
    with pytest.raises(InputError) as caught:
        read(folder, *arguments, **options)
    return str(caught.value)


@pytest.mark.parametrize(
    ("summary", "expected"),
    [
        ({"take": "first"}, [60, 10, NAN, NAN]),
        ({"take": "last"}, [30, 10, NAN, NAN]),
        ({"take": "Minimum"}, [20, 10, NAN, NAN]),
        ({"take": "max", "absent": 0}, [60, 10, 0, 0]),
        ({"take": "mean", "after": 14}, [25, 10, NAN, NAN]),
        ({"take": "count"}, [3, 1, 0, 0]),
        ({"take": "change"}, [-10, NAN, NAN, NAN]),
        ({"take": "percent change"}, [-25, NAN, NAN, NAN]),
        ({"take": "min", "of": "percent_change"}, [-50, NAN, NAN, NAN]),
        ({"take": "change", "baseline": 14}, [-30, NAN, NAN, NAN]),
    ],
)
def test_each_summary(tmp_path, summary, expected):
    cells = read(tmp_path, summaries=[WINDOW | {"name": "x"} | summary])[0].measurements
    np.testing.assert_allclose(cells.values[:4, 1], expected)
    assert cells.columns[1].measured_at == pytest.approx(56 / 30.4375)  # the endpoint is in months


def test_a_window_that_ends_at_baseline_gives_a_baseline_column(tmp_path):
    cells = read(tmp_path, summaries=[WINDOW | {"name": "x", "take": "last", "until": 0}])[0].measurements
    np.testing.assert_allclose(cells.values[:4, 1], [40, NAN, 7, NAN])
    assert cells.at_baseline.all()


def test_no_row_is_no_and_the_timing_survives_a_prefix_a_glob_and_any_of(tmp_path):
    summary = {"by": "test", "take": "any", "time": "day", "until": 4, "unit": "weeks", "name": "seen"}
    columns = {"lab_*": "categorical", "either": {"any_of": ["lab_*"], "is": "yes"}}
    labs = "id,test,day\n001,rash,1\n002,Rash,9\n002,rash,8\n003,nausea,2\n"
    cells = read(tmp_path, labs, {"path": "labs.csv", "prefix": "lab_"}, [summary], columns)[0].measurements
    assert cells.names[1:] == ["lab_nausea_seen", "lab_rash_seen", "either"]
    assert cells.values[:4, 1:].tolist() == [[0, 1, 1], [0, 0, 0], [1, 0, 1], [0, 0, 0]]
    assert [column.measured_at for column in cells.columns[1:]] == pytest.approx([28 / 30.4375] * 3)


def test_another_spelling_of_the_file_gives_the_same_values(tmp_path):
    labs = "Laboratory export\n\nID;Test;Day;Value\n001;alt;14;30,5\n\n001;ALT;0;40,0\n"
    cells = read(tmp_path, labs, summaries=[WINDOW | {"name": "x", "take": "change"}])[0].measurements
    assert cells.values[0, 1] == -9.5


def test_values_at_one_time_are_summed_or_averaged_when_asked(tmp_path):
    labs, summary = "id,test,day,value\n001,ALT,7,10\n001,ALT,7,30\n", WINDOW | {"name": "x", "take": "last"}
    assert "`same_time: sum` for parts such as lesions" in refused(tmp_path, labs, summaries=[summary])
    for how, expected in (("sum", 40), ("mean", 20)):
        assert read(tmp_path, labs, summaries=[summary | {"same_time": how}])[0].measurements.values[0, 1] == expected


@pytest.mark.parametrize(
    ("labs", "summary", "changes", "message"),
    [
        (LABS, {}, {"subgroups": {"Low": {"x": {"max": 20}}}, "columns": {}}, "not known before randomization"),
        (LABS, {}, {"strata": ["x"]}, "measured on treatment"),
        (LABS, {"until": 5000}, {}, "give an earlier `until`"),
        (LABS, {"time": None}, {}, "needs the `time` column"),
        (LABS, {"until": 0, "take": "change"}, {}, "after `baseline`"),
        (LABS, {"time": "visit"}, {}, "no column 'visit'"),
        (LABS.replace(",28,", ",week 4,"), {}, {}, "'week 4' is not a finite number"),
        (LABS.replace("00", ""), {}, {}, "leading zeros"),
        ("id,test,day,value,unit\n001,ALT,7,1,U/L\n002,ALT,7,1,ukat/L\n", {}, {}, "mix 'U/L', 'ukat/L'"),
        (LABS, {"unit": "days"}, {"endpoint": PIPELINE["endpoint"] | {"unit": ""}}, "give that a `unit` too"),
    ],
)
def test_refusals(tmp_path, labs, summary, changes, message):
    assert message in refused(tmp_path, labs, summaries=[WINDOW | {"name": "x", "take": "last"} | summary], **changes)


EVENTS = """id,day,grade,number
001,3,MILD,1
001,3,Severe,3
001,9,moderate,2
002,5,MILD,1
002,70,SEVERE,3
003,70,MILD,1
"""
GRADED = WINDOW | {"name": "x", "value": "grade", "levels": ["Mild", "Moderate", "Severe"], "absent": "None"}


def events(folder, summary, labs=EVENTS, kind="ordinal"):
    cells = read(folder, labs, {"path": "labs.csv"}, [summary], {"x": kind})[0].measurements
    return cells.columns[1].levels, cells.values[:4, 1]


@pytest.mark.parametrize(("take", "first"), [("max", 3), ("min", 1), ("first", 3), ("last", 2)])
def test_grades_in_words_keep_their_order(tmp_path, take, first):
    levels, values = events(tmp_path, GRADED | {"take": take})
    assert levels == ("None", "Mild", "Moderate", "Severe")
    assert values.tolist() == [first, 1, 0, 0]


def test_grades_without_absent_are_missing(tmp_path):
    np.testing.assert_array_equal(events(tmp_path, GRADED | {"take": "max", "absent": None})[1], [2, 0, NAN, NAN])


def test_the_worst_of_a_days_events_is_not_their_mean(tmp_path):
    labs = EVENTS + "".join(f"005,{day},MILD,1\n" for day in range(1, 20))
    summary = WINDOW | {"name": "x", "value": "number", "take": "max"}
    assert events(tmp_path, summary, labs, "real")[1][0] == 3
    assert events(tmp_path, summary | {"same_time": "max"}, kind="real")[1][0] == 3


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"levels": None, "absent": None}, "give its summary their `levels`"),
        ({"levels": None}, "`absent` is a number"),
        ({"levels": ["Mild", "Severe"]}, "'moderate' is not among"),
        ({"take": "mean"}, "an order but no size"),
    ],
)
def test_refusals_of_grades(tmp_path, change, message):
    with pytest.raises(InputError, match=message):
        events(tmp_path, GRADED | {"take": "max"} | change)


def dated(folder, form, origin="randomized", own_origin=False, spoil=lambda text: text, **options):
    """The count of visits and the visits themselves, from a file with dates in place of days."""
    trial = small_trial().assign(randomized=pd.date_range("2024-01-20", periods=40))
    labs = pd.read_csv(io.StringIO(visits_file()), dtype={"id": str}).merge(trial[["id", "randomized"]])
    labs["day"] = (labs["randomized"] + pd.to_timedelta(labs["day"], "D")).dt.strftime(form)
    labs = labs.rename(columns={"randomized": "start"}) if own_origin else labs.drop(columns="randomized")
    window = WINDOW | {"origin": origin} | options
    pipeline = write_pipeline(
        folder,
        {"trial.csv": trial, "labs.csv": spoil(labs.to_csv(index=False))},
        data=["trial.csv", ALT | {"summaries": window | {"name": "x", "take": "count"}}],
        columns={"age": "real", "x": "count"},
        trajectories=[ALT | window | {"name": "alt"}],
    )
    cohort, _ = load_cohort(load_settings(pipeline))
    return cohort.measurements.values[:13, 1].tolist(), (cohort.visits[0].times[:4] * 30.4375).round(6).tolist()


@pytest.mark.parametrize(
    "form", ["%Y-%m-%d", "%Y-%m-%dT23:30-05:00", "%d%b%Y", "%d%b%Y:08:00:00", "%d.%m.%Y", "%d/%m/%Y", "%m/%d/%Y"]
)
def test_dates_count_from_the_origin_in_the_first_file(tmp_path, form):
    assert dated(tmp_path, form) == ([3] * 12 + [0], [0, 1, 28, 56])


def test_dates_with_their_own_origin_another_unit_and_a_partial_date(tmp_path):
    def partial(text):
        return text.replace("002,ALT,2024-02-18", "002,ALT,2024-02")

    counts, times = dated(tmp_path, "%Y-%m-%d", "start", True, partial, unit="weeks", until=8)
    assert (counts[:3], times) == ([3, 2, 3], [0, 1, 28, 56])


@pytest.mark.parametrize(
    ("form", "origin", "message"),
    [("%Y-%m-%d", None, "as `origin`"), ("01/%m/%Y", "randomized", "not a clear date"), ("%Y-%m-%d", "age", "'age'")],
)
def test_refusals_of_dates(tmp_path, form, origin, message):
    with pytest.raises(InputError, match=message):
        dated(tmp_path, form, origin)


def timed_in(folder, time, endpoint, scale=1):
    """When a summary up to 3 is known, if the file's times are called `time`."""
    trial = small_trial().assign(**{endpoint["time"]: scale * small_trial()["pfs"]})
    summary = {"name": "x", "take": "any", "time": time, "until": 3}
    pipeline = write_pipeline(
        folder,
        {"trial.csv": trial, "rash.csv": f"id,{time}\n001,2\n"},
        data=["trial.csv", {"path": "rash.csv", "summaries": summary}],
        columns={"age": "real", "x": "categorical"},
        endpoint=PIPELINE["endpoint"] | {"unit": ""} | endpoint,
    )
    return load_cohort(load_settings(pipeline))[0].measurements.columns[1].measured_at


@pytest.mark.parametrize(
    ("time", "endpoint", "expected"),
    [
        ("week", {"time": "pfs", "unit": "d"}, 21),
        ("week", {"time": "pfs_days"}, 21),
        ("weeks_on_study", {"time": "pfs", "unit": "days"}, 21),
        ("visit_wk", {"time": "PFS (days)"}, 21),
        ("ADY", {"time": "pfs_5year"}, 3),
    ],
)
def test_the_landmark_is_in_the_endpoints_unit_however_that_is_told(tmp_path, time, endpoint, expected):
    assert timed_in(tmp_path, time, endpoint, scale=30) == expected


@pytest.mark.parametrize(("time", "unit"), [("month", ""), ("visit", "days"), ("visit", "")])
def test_a_landmark_that_seems_to_be_in_another_unit_is_refused(tmp_path, time, unit):
    assert timed_in(tmp_path, time, {"time": "pfs", "unit": unit}) == 3
    with pytest.raises(InputError, match="their units may differ"):
        timed_in(tmp_path, time, {"time": "pfs", "unit": unit}, scale=30)


def visits_file(patients=12):
    rows = [f"{number:03d},ALT,{day},{day + 20}" for number in range(1, patients + 1) for day in (70, -9, 1, 28, 56)]
    return "\n".join(["id,test,day,value", *rows, "999,ALT,3,oops"])


def test_visits_start_at_the_last_baseline_value_and_end_at_until(tmp_path):
    trajectory = ALT | WINDOW | {"name": "alt", "baseline": 1}
    cohort, audit = read(tmp_path, visits_file(), columns={}, trajectories=[trajectory])
    (visits,) = cohort.visits
    assert visits.rows.tolist() == np.repeat(np.arange(12), 3).tolist()
    assert visits.times[:3] * 30.4375 == pytest.approx([0, 28, 56])
    assert visits.values[:3].tolist() == [21, 48, 76]
    assert [each.path for each in audit.inputs] == ["trial.csv", "labs.csv"]


@pytest.mark.parametrize(
    ("patients", "change", "message"),
    [(5, {}, "needs at least 10"), (12, {"until": 9000}, "follow-up ends"), (12, {"prefix": "x"}, "a row for each")],
)
def test_trajectories_that_cannot_be_fitted_are_refused(tmp_path, patients, change, message):
    trajectory = ALT | WINDOW | {"name": "alt"} | change
    assert message in refused(tmp_path, visits_file(patients), columns={}, trajectories=[trajectory])


def test_init_drafts_summaries_of_adam_files(tmp_path):
    ids, rng = [f"S-{number}" for number in range(40)], np.random.default_rng(0)

    def findings(*parameters):
        rows = [(each, code, day, "Y" * (day == 1)) for each in ids for code in parameters for day in (1, 43, 85)]
        table = pd.DataFrame(rows, columns=["USUBJID", "PARAMCD", "ADY", "ABLFL"])
        return table.assign(AVAL=rng.normal(50, 5, len(rows)).round(1))

    files = {
        "adae.csv": pd.DataFrame({"USUBJID": ids[:8], "AEDECOD": ["Rash"] * 7 + ["Cough"], "ASTDY": 5}),
        "adsl.csv": pd.DataFrame({"USUBJID": ids, "TRT01P": ["Placebo", "Drug"] * 20, "AGE": rng.normal(60, 9, 40)}),
        "adtte.csv": pd.DataFrame({"USUBJID": ids, "PARAMCD": "OS", "AVAL": rng.integers(30, 400, 40), "CNSR": 0}),
        "adlb.csv": findings("ALT", "AST"),
        "adtr.csv": findings("SDIAM"),
    }
    for name, table in files.items():
        table.to_csv(tmp_path / name, index=False)
    text = draft([tmp_path / name for name in files], tmp_path)
    text = text.replace("event: [CHOOSE]", "event: [0]").replace("censored: [CHOOSE]", "censored: [1]")
    text = text.replace("# trajectories", "trajectories").replace("#   - {name: tum", "  - {name: tum")
    (tmp_path / "trial.yaml").write_text(text.replace("until: CHOOSE", "until: 90"))
    cohort, _ = load_cohort(load_settings(tmp_path / "trial.yaml"))
    later = cohort.measurements.on_treatment()
    assert later.names == ["ALT_change_day63", "AST_change_day63", "best_tumour_change_day63", "Rash_by_day63"]
    assert later.values[:, -1].sum() == 7
    assert len(cohort.visits[0].times) == 120
