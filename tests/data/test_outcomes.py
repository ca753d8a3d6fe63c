"""Endpoints that could be misread, and those that lie in rows of their own."""

import numpy as np
import pandas as pd
import pytest

from ctibp.data.load import load_cohort
from ctibp.settings.load import load_settings
from tests.data.exports import PIPELINE, column, load, refusal, small_trial, with_cells, write_pipeline

FRAME = small_trial(60).assign(pfs=np.random.default_rng(3).permutation(60) * 7 + 10)
PFS = PIPELINE["endpoint"]


def test_times_that_differ_by_rounding_error_are_tied(tmp_path):
    time = load(tmp_path, with_cells(FRAME, "pfs", 0.1 + 0.2, 0.3, 0.3001))[0].endpoint.time
    assert time[:3].tolist() == [0.3, 0.3, 0.3001]


@pytest.mark.parametrize(("unit", "days"), [("days", 1), ("weeks", 7), ("months", 30.4375), ("", 1)])
def test_a_duration_is_read_in_the_endpoints_unit(tmp_path, unit, days):
    files = {"a.parquet": FRAME.infer_objects().assign(pfs=pd.to_timedelta(FRAME.pfs, "D")).to_parquet()}
    time = load(tmp_path, files, data="a.parquet", endpoint=PFS | {"unit": unit})[0].endpoint.time
    np.testing.assert_allclose(time, FRAME.pfs / days)


@pytest.mark.parametrize(
    ("times", "missing", "own", "patients"),
    [
        ([99], [99], [], 60),
        ([99] * 6 + [430] * 20, [99], [], 54),
        ([999], [999], [], 59),
        ([-9], [-9], [], 59),
        ([99], [], [99], 59),
    ],
)
def test_a_missing_code_spares_a_time_like_any_other(tmp_path, times, missing, own, patients):
    trial, _ = load(tmp_path, with_cells(FRAME, "pfs", *times), missing=missing, endpoint=PFS | {"missing": own})
    assert len(trial.patients) == patients


@pytest.mark.parametrize(
    ("frame", "changes", "message"),
    [
        (FRAME.rename(columns={"status": "CNSR"}), {"status": "CNSR"}, "Swap `event` and `censored`"),
        (FRAME.assign(status=FRAME.status.map({1: "1:LIVING", 0: "0:DECEASED"})), {}, "'1:living' is no event"),
        (FRAME.assign(pfs=FRAME.pfs.where(FRAME.status == 1)), {}, "20 of the 20 censored patients have no time"),
        (FRAME.assign(pfs=FRAME.pfs.where(FRAME.status == 0)), {}, "40 of the 40 patients with an event have no"),
        (FRAME.assign(status=FRAME.status.where(FRAME.status == 1)), {}, "20 patients have a time but no status"),
        (with_cells(FRAME, "pfs", 9999, 9999), {}, "looks like a code for a missing value"),
    ],
)
def test_endpoints_that_would_give_a_wrong_effect(tmp_path, frame, changes, message):
    assert message in refusal(tmp_path, frame, endpoint=PFS | changes)


def test_an_empty_status_may_mean_censored(tmp_path):
    frame = FRAME.assign(status=FRAME.status.map({1: 1, 0: ""}))
    assert load(tmp_path, frame, endpoint=PFS | {"censored": [""]})[0].endpoint.event.tolist() == list(
        FRAME.status == 1
    )


OS = np.random.default_rng(4).integers(500, 900, 60)
ADTTE = pd.concat(
    pd.DataFrame({"id": FRAME.id, "PARAMCD": name, "AVAL": time, "CNSR": 1 - FRAME.status, "age": FRAME.age})
    for name, time in (("OS", OS), ("PFS", FRAME.pfs))
)[1:]
ADRS = pd.DataFrame(
    {"id": FRAME.id, "PARAMCD": "BOR", "AVAL": 1, "AVALC": np.resize(["PR", "PD", "SD", "CR", "PD"], 60)}
)
TIMES = {"time": "AVAL", "status": "CNSR", "event": 0, "censored": 1}
ENDPOINTS = [
    {"name": "PFS", "where": {"PARAMCD": "PFS"}} | TIMES,
    {"name": "OS", "where": {"PARAMCD": "OS"}} | TIMES,
    {"name": "ORR", "where": {"PARAMCD": "BOR"}, "column": "AVALC", "success": ["CR", "PR"], "failure": ["SD", "PD"]},
]
FILES = {"trial.csv": FRAME, "adtte.csv": ADTTE, "adrs.csv": ADRS}


def test_endpoints_come_from_the_rows_and_the_file_that_have_them(tmp_path):
    path = write_pipeline(tmp_path, FILES, data=list(FILES), endpoint=None, endpoints=ENDPOINTS)
    cohort, _ = load_cohort(load_settings(path))
    pfs, survival, response = cohort.endpoints
    assert (pfs.time.tolist(), pfs.event.tolist()) == (list(FRAME.pfs), list(FRAME.status == 1))
    np.testing.assert_array_equal(survival.time, [np.nan, *OS[1:]])
    assert response.values[:5].tolist() == [1, 0, 0, 1, 0]
    assert column(cohort, "age") == list(FRAME.age)


@pytest.mark.parametrize(
    ("files", "changes", "message"),
    [
        ({}, {"where": {"PARAMCD": "PSF"}}, "no row holds 'PSF', which `where` names"),
        ({}, {"where": {"PARAM": "PFS"}}, "No file of `data:` has all of 'PARAM', 'AVAL', 'CNSR'"),
        ({}, {"where": {"PARAMCD": ["PFS", "OS"]}}, "has several rows of PFS"),
        ({}, {"where": {}}, "the rows of patient '002' differ"),
        ({"adrs.csv": ADTTE}, {}, "'adtte.csv', 'adrs.csv' each have rows of PFS"),
    ],
)
def test_rows_that_do_not_single_out_an_endpoint(tmp_path, files, changes, message):
    endpoints = [ENDPOINTS[0] | changes, ENDPOINTS[1]]
    data = list(FILES if files else FILES.keys() - {"adrs.csv"})
    assert message in refusal(
        tmp_path, FILES | files, data=sorted(data, reverse=True), endpoint=None, endpoints=endpoints
    )
