from pathlib import Path

import numpy as np
import pytest
from lifelines import CoxPHFitter
from pandas import DataFrame

from ctibp.data.read.new_patients import load_new_patients
from ctibp.errors import InputError
from ctibp.settings.load import load_settings
from tests.data.exports import PIPELINE, column, load, refusal, small_trial, with_cells, write_pipeline
from tests.evaluate.trials import load_trial

FRAME = small_trial()
PIPELINES = Path(__file__).parents[2] / "pipelines"


def test_gbsg2_has_its_published_figures():
    trial, _ = load_trial(load_settings(PIPELINES / "gbsg2.yaml"))
    assert (len(trial.patients), trial.treated.sum(), trial.endpoint.event.sum()) == (686, 246, 299)
    frame = DataFrame({"time": trial.endpoint.time, "event": trial.endpoint.event, "treated": trial.treated})
    assert CoxPHFitter().fit(frame, "time", "event").hazard_ratios_.item() == pytest.approx(0.695, abs=5e-4)


def test_prostate_has_its_published_counts():
    trial, _ = load_trial(load_settings(PIPELINES / "prostate.yaml"))
    assert (len(trial.patients), trial.treated.sum(), trial.endpoint.event.sum()) == (502, 251, 354)
    performance = trial.measurements.values[:, trial.measurements.names.index("pf")]
    assert np.bincount(performance.astype(int)).tolist() == [450, 37, 13, 2]


def test_every_fault_is_reported_at_once_with_its_place(tmp_path):
    frame = FRAME.copy()
    faults = {"id": "002", "pfs": -1, "status": 9, "age": "old", "afp": -2, "lesions": 1.5, "ecog": 3}
    for row, (name, value) in enumerate(faults.items(), start=3):
        frame.loc[row, name] = value
    message = refusal(tmp_path, frame, columns=PIPELINE["columns"] | {"sexx": "real", "gene_*": "real"})
    for part in (
        "trial.csv, column 'id', rows 3, 5: '002' is a repeated patient. Keep one row",
        "trial.csv, column 'pfs', row 6: '-1' is a negative time",
        "trial.csv, column 'status', row 7: '9' is neither an `event`",
        "trial.csv, column 'age', row 8: 'old' is not a finite number. Correct it, or list it under",
        "trial.csv, column 'afp', row 9: '-2' is below zero",
        "trial.csv, column 'lesions', row 10: '1.5' is not a whole count",
        "trial.csv, column 'ecog', row 11: '3' is not among the levels '0', '1', '2'",
        "no column 'sexx', which `columns` names. Did you mean 'sex'?",
        "no column left for 'gene_*'",
    ):
        assert part in message


@pytest.mark.parametrize(
    ("frame", "changes", "message"),
    [
        (FRAME, {"arm": PIPELINE["arm"] | {"treated": "Drugs"}}, "no patient has 'Drugs'"),
        (FRAME, {"arm": PIPELINE["arm"] | {"column": "trt"}}, "no column 'trt', which `arm.column` names"),
        (FRAME, {"endpoint": PIPELINE["endpoint"] | {"censored": [2]}}, "'0' is neither an `event`"),
        (FRAME.assign(pfs=FRAME.pfs.where(FRAME.arm == "Drug")), {}, "the control arm has 0 patients"),
        (FRAME.assign(pfs=FRAME.pfs.where(FRAME.arm != "Drug")), {}, "the treated arm has 0 patients"),
        (FRAME.assign(status=[1] * 9 + [0] * 31), {}, "too few events. PFS has 9 among 40 patients"),
        (with_cells(FRAME, "pfs", ">24"), {}, "'>24' is not an exact time"),
        (with_cells(FRAME, "age", "inf", "1e300"), {}, "rows 2, 3: 'inf', '1e300' is not a finite number"),
        (FRAME, {"columns": {"sex": "ordinal"}}, "have no known order"),
        (FRAME, {"columns": {"afp": "categorical"}}, "nearly a level for each patient"),
        (small_trial(900), {"columns": {"afp": "ordinal"}}, "limit of 200 levels"),
        (FRAME, {"columns": {"pfs": "real"}}, "which is the patient, the arm or the endpoint"),
        (FRAME, {"columns": {"age": "real", "AGE": "real"}}, "declares 'age' twice"),
        (FRAME, {"columns": {"age": "ignore"}}, "no baseline column"),
        (FRAME, {"columns": {"age": "real", "afp": {"type": "real", "measured_at": 140}}}, "endpoint's unit"),
        (FRAME, {"columns": {"x": {"any_of": ["sex"], "is": "M"}}}, "holds 'M'. Choose from"),
        (FRAME, {"strata": "arm"}, "stratum with one arm only"),
        (FRAME, {"data": "nowhere.csv"}, "nowhere.csv: No such file"),
    ],
)
def test_refusals(tmp_path, frame, changes, message):
    assert message in refusal(tmp_path, frame, **changes)


def test_a_wide_blocks_faults_are_counted_not_listed(tmp_path):
    frame = FRAME.join(DataFrame("x", FRAME.index, [f"g{number}" for number in range(100)]))
    lines = refusal(tmp_path, frame, columns={"g*": "real"}).splitlines()
    assert (len(lines), lines[-1]) == (41, "There are 60 more problems.")


def test_exclusions_pooled_arms_and_several_censoring_codes(tmp_path):
    frame = with_cells(FRAME, "arm", "", "Other", "Drug", "Drug", "High")
    frame = with_cells(with_cells(frame, "pfs", "junk", 1, "NA"), "status", 7, 1, 1, "", 2)
    arm, endpoint = (PIPELINE["arm"] | {"treated": ["Drug", "High"]}, PIPELINE["endpoint"] | {"censored": [0, 2]})
    trial, audit = load(tmp_path, frame, arm=arm, endpoint=endpoint)
    reasons = ["no arm", "arm not compared: Other", "no PFS time", "no PFS status"]
    assert [(item.patient, item.reason) for item in audit.exclusions] == list(zip(FRAME.id, reasons, strict=False))
    assert (trial.patients[0], trial.treated[0], trial.endpoint.event[0]) == ("005", True, False)
    assert trial.arm_names == ("Placebo", "Drug + High")


def test_globs_yield_to_exact_names_and_skip_the_arm_and_endpoint(tmp_path):
    frame = FRAME.rename(columns={"afp": "AFP [ng/mL]"}).to_csv()
    columns = {"*": "real", "sex": "ignore", "afp [ng/ml]": {"type": "positive", "measured_at": 1.5}}
    found = load(tmp_path, frame, columns=columns)[0].measurements.columns
    assert [(c.name, c.block, c.measured_at) for c in found] == [
        ("age", "*", None),
        ("ecog", "*", None),
        ("lesions", "*", None),
        ("afp [ng/ml]", "", 1.5),
    ]


def test_any_of_is_missing_only_if_none_matches_and_one_is_missing(tmp_path):
    frame = with_cells(with_cells(FRAME.assign(k="WT", n="WT"), "k", "Mutant", "", ""), "n", "", "mutant", "WT")
    trial, _ = load(tmp_path, frame, columns={"ras": {"any_of": ["k", "n"], "is": "Mutant"}})
    assert column(trial, "ras")[:4] == ["yes", "yes", None, "no"]


def test_strata_are_the_combinations(tmp_path):
    strata = load(tmp_path, strata=["sex", "ecog"])[0].strata
    assert strata.tolist() == FRAME.groupby(["sex", "ecog"]).ngroup().tolist()


def test_row_numbers_stand_in_for_ids(tmp_path):
    trial, _ = load(tmp_path, FRAME.drop(columns="id").to_csv(index=False) + "\n\n", patient="row_number")
    assert dict(zip(trial.patients, trial.endpoint.time, strict=True)) == {
        str(n + 1): t for n, t in enumerate(FRAME.pfs)
    }


def test_the_audit(tmp_path):
    frame = small_trial(200)
    drug = frame.arm == "Drug"
    frame = frame.assign(flat=0.1, void="", age=frame.age + 12 * drug, afp=frame.afp.mask(drug & (frame.index < 100)))
    columns = PIPELINE["columns"] | {"flat": "real", "void": "categorical"}
    _, audit = load(tmp_path, with_cells(frame, "sex", "Other"), columns=columns)
    assert {(remark.topic, remark.column) for remark in audit.remarks} == {
        ("imbalance", "age"),
        ("missingness by arm", "afp"),
        ("rare level", "sex"),
        ("constant column", "flat"),
        ("empty column", "void"),
    }
    treated, control = frame.age[drug], frame.age[~drug]
    assert audit.imbalance[0] == pytest.approx(
        (treated.mean() - control.mean()) / np.sqrt((treated.var() + control.var()) / 2)
    )
    assert audit.missing[:, 1].tolist() == [0, 0.5]
    assert np.isnan(audit.imbalance[-2:]).all()


def new_patients(tmp_path, files, path, **changes):
    settings = load_settings(write_pipeline(tmp_path, **changes))
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    return load_new_patients(tmp_path / path, settings, load_trial(settings)[0].measurements.columns)


def test_new_patients_are_coded_as_the_trial_was(tmp_path):
    new = new_patients(tmp_path, {"new.csv": "ID;Sex;afp\nb;MALE;<2,5\na;Other;7\n"}, "new.csv")
    assert (new.patients, new.arms) == (("a", "b"), ("", ""))
    assert (new.absent, new.unseen) == (("age", "lesions", "ecog"), {"sex": ("Other",)})
    nan = np.nan
    np.testing.assert_array_equal(new.measurements.values, [[nan, 7, nan, nan, nan], [nan, 2.5, nan, 1, nan]])
    assert new.measurements.bounds[1, 1] == -1


def test_new_patients_from_joined_files_with_derived_and_renamed_columns(tmp_path):
    files = {"a.csv": "id,arm,age\nx,Drug,50\n", "b.csv": "id,sex\nx,Male\n", "new.yaml": "data: [a.csv, b.csv]"}
    data = {"path": "trial.csv", "rename": {"age": "years"}}
    new = new_patients(
        tmp_path, files, "new.yaml", data=data, columns={"years": "real", "man": {"any_of": "sex", "is": "Male"}}
    )
    assert (new.arms, new.absent, new.measurements.values.tolist()) == (("Drug",), (), [[50, 1]])


@pytest.mark.parametrize(
    ("text", "message"), [("id,x\na,1\n", "none of the run's columns"), ("id,age\na,old\n", "row 2: 'old'")]
)
def test_new_patients_that_cannot_be_read(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        new_patients(tmp_path, {"new.csv": text}, "new.csv")
