"""What `init` makes of files with several endpoints, arms or rows for a patient."""

import re

import numpy as np
import pandas as pd
import pytest

from ctibp.data.draft.write import draft
from ctibp.data.load import load_cohort
from ctibp.errors import InputError
from ctibp.settings.load import load_settings
from tests.data.exports import column, small_trial

FRAME = small_trial(80).rename(columns={"pfs": "time"})
BASELINE = FRAME.drop(columns=["time", "status"])
RANDOM = np.random.default_rng(6)
OS, BEST = (FRAME.time + RANDOM.exponential(9, 80)).astype(float).round(2), RANDOM.choice(["CR", "PR", "SD", "PD"], 80)
MARKERS = ["age", "afp", "lesions", "sex", "ecog"]


def drafted(folder, **frames):
    for name, frame in frames.items():
        frame.to_csv(folder / f"{name}.csv", index=False)
    return draft([folder / f"{name}.csv" for name in frames], folder)


def settled(folder, text, event=1):
    text = text.replace("event: [CHOOSE]", f"event: [{event}]").replace(
        "censored: [CHOOSE]", f"censored: [{1 - event}]"
    )
    (folder / "draft.yaml").write_text(text)
    return load_cohort(load_settings(folder / "draft.yaml"))[0]


def adam(parameter, **columns):
    return pd.DataFrame({"id": FRAME.id, "PARAMCD": parameter, **columns})


def test_times_from_an_adtte_and_response_from_an_adrs(tmp_path):
    times = [adam(name, AVAL=time, CNSR=1 - FRAME.status) for name, time in (("OS", OS), ("PFS", FRAME.time))]
    responses = [adam("OVR", AVALC="SD", AVAL=3), adam("OVR", AVALC="PD", AVAL=4), adam("BOR", AVALC=BEST, AVAL=1)]
    adtte = pd.concat([*times, adam("DOR", AVAL=OS, CNSR=0)[:30]])
    text = drafted(tmp_path, adrs=pd.concat(responses), adtte=adtte, adsl=BASELINE)
    cohort = settled(tmp_path, text, event=0)
    assert [endpoint.name for endpoint in cohort.endpoints] == ["PFS", "OS", "BOR"]
    assert cohort.endpoints[1].time.tolist() == list(OS)
    assert cohort.endpoints[2].values.tolist() == np.isin(BEST, ["CR", "PR"]).tolist()
    assert "# - name: DOR  # only 30 patients have it" in text
    assert cohort.measurements.names == MARKERS


def test_an_endpoint_for_each_reader(tmp_path):
    read = [
        adam("PFS", AVAL=time, CNSR=1 - FRAME.status, PARQUAL=by) for by, time in (("BICR", OS), ("INV", FRAME.time))
    ]
    cohort = settled(tmp_path, drafted(tmp_path, adsl=BASELINE, adtte=pd.concat(read)), event=0)
    assert [(each.name, each.time[0]) for each in cohort.endpoints] == [("PFS BICR", OS[0]), ("PFS INV", FRAME.time[0])]


def test_endpoints_side_by_side_and_a_best_response_under_any_name(tmp_path):
    frame = BASELINE.assign(os_months=OS, death=FRAME.status, pfs_months=FRAME.time, pfs_event=FRAME.status, x=BEST)
    cohort = settled(tmp_path, drafted(tmp_path, trial=frame))
    assert [endpoint.name for endpoint in cohort.endpoints] == ["PFS", "OS", "Response"]
    assert cohort.measurements.names == MARKERS


def test_a_row_for_each_kind_of_event_and_each_of_several_arms(tmp_path):
    frame = FRAME.assign(arm=np.resize(["Obs", "Low", "High", "Obs"], 80))
    text = drafted(tmp_path, colon=pd.concat([frame.assign(etype=2, time=OS), frame.assign(etype=1)]))
    text = text.replace("control: [CHOOSE]", "control: [Obs]").replace("treated: [CHOOSE]", "treated: [Low, High]")
    cohort = settled(tmp_path, text.replace("# compare: each", "compare: each"))
    assert [each.name for each in cohort.questions] == [
        "etype 1: Low",
        "etype 1: High",
        "etype 2: Low",
        "etype 2: High",
    ]
    assert (cohort.endpoints[1].time.tolist(), cohort.measurements.names) == (list(OS), MARKERS)


@pytest.mark.parametrize(
    "frame", [FRAME.drop(columns="arm").assign(horTh=["no", "yes"] * 40), FRAME.assign(arm="Drug")]
)
def test_only_the_user_makes_a_cohort_single_arm(tmp_path, frame):
    text = drafted(tmp_path, trial=frame)
    assert "remove `arm` if this is a single-arm cohort" in text
    with pytest.raises(InputError, match=r"arm\.column.*replace CHOOSE"):
        settled(tmp_path, text)
    assert not settled(tmp_path, re.sub(r"\narm:(\n  .*)+", "", text)).controlled


def test_an_arm_is_known_by_its_placebo(tmp_path):
    cohort = settled(tmp_path, drafted(tmp_path, trial=FRAME.rename(columns={"arm": "regimen"})))
    assert (cohort.arm_names, cohort.measurements.names) == (("Placebo", "Drug"), MARKERS)


def test_nothing_is_claimed_from_one_of_a_patients_rows(tmp_path):
    text = drafted(tmp_path, trial=pd.concat([FRAME.assign(k=2), FRAME[:9].assign(k=3), FRAME.assign(k=1)]))
    assert "where: {CHOOSE: CHOOSE}}  # repeats patients" in text
    assert "the rows of patient '001' differ" in next(line for line in text.splitlines() if "# k:" in line)


def test_redcap_events_keep_a_later_value_from_filling_a_baseline_one(tmp_path):
    first = BASELINE.assign(redcap_event_name="baseline_arm_1", afp=[None, *FRAME.afp[1:]])
    later = FRAME[["id", "time", "status"]].assign(redcap_event_name="end_arm_1", afp=[5] + [None] * 79, rash=OS)
    cohort = settled(tmp_path, drafted(tmp_path, export=pd.concat([first, later]).rename(columns={"id": "record_id"})))
    assert (cohort.measurements.names, column(cohort, "afp")[0]) == (MARKERS, None)
    assert cohort.endpoints[0].time.tolist() == list(FRAME.time)


@pytest.mark.parametrize("second", [{"ADY": (-2, 85)}, {"APERIOD": (1, 2)}, {"ADY": (-2, 85), "BASETYPE": "AB"}])
def test_a_second_periods_baseline_is_not_taken(tmp_path, second):
    periods = [{name: values[period] for name, values in second.items()} for period in (0, 1)]
    labs = pd.concat(
        [adam("ALB", AVAL=FRAME.afp, ABLFL="Y", **periods[0]), adam("ALB", AVAL=0, ABLFL="Y", **periods[1])]
    )
    assert column(settled(tmp_path, drafted(tmp_path, adsl=FRAME, adlb=labs)), "adlb_ALB") == list(FRAME.afp)


def test_results_in_words_and_specimens_of_one_test(tmp_path):
    kras = RANDOM.choice(["MUTANT", "WILD"], 80)
    labs = [
        adam("GLUC", AVAL=FRAME.afp, LBSPEC="SERUM"),
        adam("GLUC", AVAL=OS, LBSPEC="URINE"),
        adam("KRAS", AVALC=kras),
    ]
    cohort = settled(tmp_path, drafted(tmp_path, adsl=FRAME.assign(time=FRAME.time[::-1].values), adlb=pd.concat(labs)))
    assert [column(cohort, f"adlb_{name}") for name in ("GLUC_SERUM", "KRAS")] == [list(FRAME.afp), list(kras)]


def test_a_lab_file_of_one_test_keeps_its_results_below_a_limit(tmp_path):
    results = ["<5"] * 10 + [*RANDOM.integers(5, 90, 70)]
    adlb = adam("CRP", AVAL=pd.to_numeric(results, errors="coerce"), AVALC=results, ABLFL="Y")
    cells = settled(tmp_path, drafted(tmp_path, adsl=FRAME, adlb=adlb)).measurements
    assert (cells.names, cells.bounds[:, -1].nonzero()[0].tolist()) == ([*MARKERS, "adlb_CRP"], [*range(10)])


@pytest.mark.parametrize("name", ["outcome", "improved", "postTreatmentPain"])
def test_another_outcome_is_not_drafted_as_baseline(tmp_path, name):
    text = drafted(tmp_path, trial=FRAME.assign(**{name: RANDOM.integers(2, size=80)}))
    assert settled(tmp_path, text).measurements.names == MARKERS
