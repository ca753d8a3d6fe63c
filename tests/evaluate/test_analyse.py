import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from lifelines import CoxPHFitter, KaplanMeierFitter

from ctibp.data.cohort import Cohort
from ctibp.data.types import Column
from ctibp.errors import InputError
from ctibp.evaluate.joint import describe_joint
from ctibp.evaluate.study import make_study
from ctibp.evaluate.subgroups import subpopulations
from ctibp.features.groups import Group
from ctibp.features.ibp.fit import fit
from ctibp.features.types import Options
from ctibp.outcomes.kinds import outcome_of
from ctibp.outcomes.survival.curves import choose_horizon
from ctibp.outcomes.types import NOT_REACHED, TOO_FEW
from ctibp.stats import bootstrap
from tests.evaluate.trials import analyse_trial, exact_fit, make_trial, outcomes, sample_trial

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning", "error::FutureWarning")

CARRIERS = {"F1": ["a1", "a2", "a3"], "F2": ["b1", "b2", "b3"], "T1": ["trough", "peak"]}


def planted_trial(size=400, seed=1):
    """F1 predicts benefit and F2 is prognostic. T1 does nothing."""
    rng = np.random.default_rng(seed)
    treated, (one, two, exposed) = np.arange(size) % 3 > 0, rng.random((3, size)) < 0.5
    columns = {name: rng.normal(2 * one) for name in CARRIERS["F1"]}
    columns |= {name: rng.normal(2 * two) for name in CARRIERS["F2"]}
    columns |= {"noise": rng.normal(size=size), "constant": np.ones(size), "empty": np.full(size, np.nan)}
    columns[Column("site", "categorical", ("north", "south", "west"))] = np.where(one, rng.integers(3, size=size), 0)
    columns[Column("grade", "ordinal", ("I", "II", "III"))] = rng.integers(3, size=size)
    columns[Column("sex", "categorical", ("F", "M"))] = rng.integers(2, size=size)
    for name, when in (("trough", 1.0), ("peak", 2.0)):
        columns[Column(name, "real", measured_at=when)] = np.where(treated, rng.normal(2 * exposed), np.nan)
    return make_trial(*outcomes(rng, 1.0 * two + treated * (0.8 - 1.6 * one)), treated, columns)


def run(trial, carriers=CARRIERS, **options):
    return analyse_trial(trial, exact_fit(trial, carriers), fdr=0.05, seed=1, **options)


def described(trial, fitted):
    return make_study(Cohort.of(trial), fitted, 0.05).description


@pytest.fixture(scope="module")
def planted():
    trial = planted_trial()
    return trial, run(trial)


def cox_ratio(trial, rows, x, strata=None):
    frame = pd.DataFrame({"time": trial.endpoint.time, "event": trial.endpoint.event, "x": x})
    frame = frame.assign(arm=trial.treated.astype(int)) if strata else frame
    found = CoxPHFitter().fit(frame[rows], "time", "event", strata=strata).summary.loc["x"]
    return pytest.approx(list(found[["exp(coef)", "exp(coef) lower 95%", "exp(coef) upper 95%"]]), rel=1e-3)


def with_interval(row, name):
    return [row[name], row[f"{name}_lower"], row[f"{name}_upper"]]


def test_gbsg2_gives_the_published_numbers():
    trial = sample_trial("gbsg2")
    fitted = fit(trial.measurements, trial.treated, Options(draws=200, max_draws=200))
    analysis = analyse_trial(trial, fitted, fdr=0.05, seed=1)
    summary = analysis.summary
    assert (summary["patients"], summary["events"]) == (686, 299)
    assert np.round(with_interval(summary["overall"], "hazard_ratio"), 3).tolist() == [0.695, 0.544, 0.888]
    assert [arm["median_time"] for arm in summary["arms"].values()] == [1528, 2018]
    assert any("Progesterone" in label and "Estrogen" in label for label in analysis.features.label)
    # Several features share age and the menopause. Each must show what its members plainly have.
    values = pd.DataFrame(trial.measurements.values, columns=trial.measurements.names)
    for row in described(trial, fitted).signatures.itertuples():
        correlation = values[row.column].corr(analysis.patients[row.feature], method="spearman")
        assert abs(correlation) < 0.5 or (row.significant and row.effect * correlation > 0)


def test_flags_reach_columns_through_their_features(planted):
    _, analysis = planted
    assert analysis.summary["flagged"]["predictive"]["features"] == ["F1"]
    markers = analysis.biomarkers.set_index("column")
    assert set(markers.index[markers.predictive]) == {"a1", "a2", "a3", "site"}
    assert markers.predictive_evidence["a1"] == "direct; F1"
    assert markers.evidence["b1"] == "direct; F2"
    assert (markers.evidence != "").equals(markers.predictive | markers.prognostic)
    assert markers.evidence.str.contains("direct").equals(
        (markers[["prognostic_q", "predictive_q"]] <= 0.05).any(axis=1)
    )


def test_hazard_ratios_can_be_redone_from_the_tables(planted):
    trial, analysis = planted
    feature, members = analysis.features.iloc[0], analysis.patients.F1.to_numpy() > 0.5
    everyone = np.ones(400, dtype=bool)
    assert with_interval(feature, "hazard_ratio_inside") == cox_ratio(trial, members, trial.treated)
    assert with_interval(feature, "prognostic_hazard_ratio") == cox_ratio(trial, everyone, members, "arm")
    markers = analysis.biomarkers.set_index("column")
    values = pd.DataFrame(trial.measurements.values, columns=trial.measurements.names)
    cut = float(markers.subgroup["a1"].removeprefix("above "))
    assert (values.a1 > cut).sum() == markers.patients_inside["a1"] == 200
    assert with_interval(markers.loc["a1"], "hazard_ratio_outside") == cox_ratio(trial, values.a1 <= cut, trial.treated)
    assert markers.prognostic_contrast["sex"] == "M"
    assert with_interval(markers.loc["sex"], "prognostic_hazard_ratio") == cox_ratio(trial, everyone, values.sex, "arm")
    assert (markers.subgroup["site"], markers.patients_inside["site"]) == ("north", (values.site == 0).sum())


def test_what_is_empty_says_why(planted):
    _, analysis = planted
    markers = analysis.biomarkers.set_index("column")
    assert set(markers.index[markers.hazard_ratio_inside.isna()]) == {"constant", "empty", "trough", "peak"}
    assert (markers.note != "").equals(markers.hazard_ratio_inside.isna())
    json.dumps(analysis.summary, allow_nan=False)


def test_the_forest_repeats_the_tables(planted):
    _, analysis = planted
    forest, feature = analysis.forest.set_index(["name", "subgroup"]).sort_index(), analysis.features.iloc[0]
    others = forest.loc["F1", "others"]
    assert (others.hazard_ratio, others.events) == pytest.approx((feature.hazard_ratio_outside, feature.events_outside))
    assert (forest.control_events + forest.treated_events).equals(forest.events)
    marker = analysis.biomarkers.nsmallest(1, "predictive_p").iloc[0]
    assert forest.loc[marker.column, marker.subgroup].patients == marker.patients_inside


def test_the_effect_falls_along_a_predictive_marker(planted):
    effect = planted[1].marker_effects[0]
    assert effect.column in CARRIERS["F1"]
    assert effect.lower[0] > 1 > effect.upper[-1]


def test_subpopulations_share_out_every_patient(planted):
    trial = planted[0]
    analysis = run(trial, subpopulations=list(CARRIERS))
    table, patients = analysis.subpopulations.set_index("subpopulation"), analysis.patients
    assert table.groupby("arm")["size"].sum().to_dict() == pytest.approx({"Placebo": 134, "Drug": 266})
    assert table.events.sum() == pytest.approx(trial.endpoint.event.sum())
    assert set(patients.subpopulation) == set(table.index)
    assert len(table) == 12
    weights = (patients.F1 * (1 - patients.F2) * ~trial.treated).to_numpy()
    with pytest.warns(match="weights are not integers"):
        curve = KaplanMeierFitter().fit(
            *(each[weights > 0] for each in (trial.endpoint.time, trial.endpoint.event)), weights=weights[weights > 0]
        )
    row = table.loc["Placebo F1+ F2-"]
    assert (row["size"], row.median_time) == pytest.approx((weights.sum(), curve.median_survival_time_))
    assert row.median_time_lower < row.median_time < row.median_time_upper


def test_large_arms_get_the_intervals_that_the_bootstrap_gives(monkeypatch):
    trial = planted_trial(1200)
    outcome, chosen = outcome_of(trial, 10.0), [Group.of_feature(exact_fit(trial, CARRIERS).features[0])]
    resampled = subpopulations.subpopulation_table(outcome, chosen, 1)
    monkeypatch.setattr(bootstrap, "LARGEST_RESAMPLED", 0)
    by_formula = subpopulations.subpopulation_table(outcome, chosen, 1)
    for name in ("size", "events", "mean_time", "median_time"):
        widths = [table[f"{name}_upper"] - table[f"{name}_lower"] for table in (resampled, by_formula)]
        np.testing.assert_allclose(*widths, rtol=0.25 if name == "median_time" else 0.12)


def test_not_reached_and_too_few_are_results():
    member = np.arange(60) < 4
    trial = make_trial(
        np.arange(60.0), np.isin(np.arange(60), range(10, 20)), np.arange(60) % 2, {"a": 40 * member - 20}
    )
    table = run(trial, {"F1": ["a"]}, subpopulations=["F1"]).subpopulations
    assert list(table.note) == [NOT_REACHED, TOO_FEW] * 2
    assert table.median_time.isna().all()
    assert list(table.mean_time.isna()) == [False, True] * 2


def test_no_mean_beyond_a_group_s_own_follow_up():
    time = np.arange(1.0, 61)
    trial = make_trial(time, (time > 20) | (time < 5), np.arange(60) % 2, {"a": 40 * (time <= 20) - 20})
    table = run(trial, {"F1": ["a"]}, subpopulations=["F1"], horizon=50).subpopulations
    assert list(table.mean_time.isna()) == [False, True] * 2
    assert "follow-up ends before the horizon" in table.note[1]


def test_a_treatment_feature_is_compared_from_the_landmark(planted):
    trial, analysis = planted
    time, event = trial.endpoint.time, trial.endpoint.event
    at_risk, feature = trial.treated & (time > 2), analysis.features.iloc[2]
    early = {"events_before": (trial.treated & (time <= 2) & event).sum(), "censored_before": 0}
    assert analysis.summary["landmark"] == {"time": 2, "column": "peak", "at_risk": at_risk.sum(), **early}
    assert with_interval(feature, "landmark_hazard_ratio") == cox_ratio(trial, at_risk, analysis.patients.T1 > 0.5)
    assert feature[["hazard_ratio_inside", "predictive_p", "prognostic_p"]].isna().all()
    assert sum(series.size for series in analysis.shown[2].panels[0].series) == pytest.approx(at_risk.sum())


def test_surviving_long_enough_to_be_exposed_is_no_benefit():
    rng = np.random.default_rng(2)
    treated, (time, event) = np.arange(1400) % 3 > 0, outcomes(rng, np.zeros(1400))
    exposed = (time > 4) & (rng.random(1400) < 0.5)
    dose = {Column(name, "real", measured_at=4.0): rng.normal(6 * exposed - 2) for name in ("dose", "trough")}
    analysis = run(make_trial(time, event, treated, dose | {"age": rng.normal(size=1400)}), {"T1": ["dose", "trough"]})
    _, low, high = analysis.subpopulations.mean_time
    assert abs(high - low) < 0.7
    assert analysis.features.landmark_p[0] > 0.05


def test_surviving_long_enough_to_be_measured_is_no_benefit():
    rng = np.random.default_rng(2)
    treated, (time, event) = np.arange(3000) % 2 > 0, outcomes(rng, np.zeros(3000))
    exposed = np.where(treated & (time <= 4), np.nan, treated & (rng.random(3000) < 0.5))
    dose = {Column("dose", "real", measured_at=4.0): rng.normal(6 * exposed), "age": rng.normal(size=3000)}
    trial = make_trial(time, event, treated, dose)
    fitted = exact_fit(trial, {"T1": ["dose"]})
    fitted = replace(fitted, features=(replace(fitted.features[0], membership=exposed),))
    table = analyse_trial(trial, fitted).subpopulations.set_index("subpopulation")
    assert list(table.mean_time[["Drug T1-", "Drug T1+"]]) == pytest.approx([table.mean_time["Placebo"]] * 2, abs=0.7)
    assert table["size"].sum() == 3000


def test_numbers_at_risk_count_times_at_or_after_each_tick():
    time = np.repeat(np.arange(13.0), 2)
    panel = run(make_trial(time, time % 4 < 3, np.arange(26) % 2, {"age": np.arange(26) % 5}), {}).overall
    assert list(panel.ticks) == [0, 2, 4, 6, 8, 10, 12]
    assert list(panel.series[0].curve.at_risk) == [13, 11, 9, 7, 5, 3, 1]
    assert list(panel.series[0].curve.censored_time) == [3, 7, 11]
    assert panel.series[0].curve.censored_survival[0] == pytest.approx(10 / 13)


def test_subpopulations_take_what_was_found_or_the_named_ones(planted):
    trial, _ = planted
    carriers = {"F1": ["noise"], "F2": ["b1", "b2"], "F3": ["constant"], "F4": ["a1", "a2"], "F5": ["b3"]}
    assert run(trial, carriers).summary["subpopulation_features"] == ["F4"]
    assert run(trial, {"F1": ["noise"], "F2": ["b1"]}).summary["subpopulation_groups"][0]["name"] in CARRIERS["F1"]
    assert run(trial, subpopulations=["f2", "F1"]).patients.subpopulation[0].startswith("Placebo F1")
    with pytest.raises(InputError, match=r"names 'F9', but this fit found 'F1'"):
        run(trial, subpopulations=["F9"])


def test_the_horizon_stays_inside_follow_up():
    trial = make_trial([*range(1, 21), *range(1, 41)], np.arange(60) != 59, np.arange(60) >= 20)
    assert (choose_horizon(trial.endpoint, trial.treated), choose_horizon(trial.endpoint, trial.treated, 40)) == (
        18,
        40,
    )
    with pytest.raises(InputError, match="ends at 40 months"):
        choose_horizon(trial.endpoint, trial.treated, 41)


@pytest.mark.parametrize("events", ["none on the drug", "all at zero", "one", "before the landmark"])
@pytest.mark.parametrize("carriers", [CARRIERS, {}])
def test_thin_trials_give_tables_and_no_made_up_number(events, carriers):
    trial = planted_trial(15)
    time, event = {
        "none on the drug": (trial.endpoint.time, ~trial.treated),
        "all at zero": (np.zeros(15), np.ones(15, dtype=bool)),
        "one": (trial.endpoint.time, np.arange(15) == 0),
        "before the landmark": (np.where(trial.treated, 1.0, 5.0), np.ones(15, dtype=bool)),
    }[events]
    analysis = run(replace(trial, endpoint=replace(trial.endpoint, time=time, event=event)), carriers)
    assert (analysis.summary["overall"]["hazard_ratio"] is None) == (events != "all at zero")
    assert len(analysis.features) == len(carriers) == sum(shown.split.is_feature for shown in analysis.shown)
    for table in (analysis.features, analysis.biomarkers, analysis.subpopulations, analysis.forest):
        assert not np.isinf(table.select_dtypes("number")).any(axis=None)
        assert table.note.map(type).eq(str).all()


def test_without_features_the_tables_keep_their_columns(planted):
    trial, full = planted
    analysis = run(trial, {})
    assert list(analysis.features) == list(full.features)
    assert list(described(trial, exact_fit(trial, {})).signatures) == list(
        described(trial, exact_fit(trial, CARRIERS)).signatures
    )
    assert analysis.summary["landmark"] is None


def test_the_joint_fit_is_described_without_a_test_of_the_endpoint(planted):
    trial, _ = planted
    columns = dict(zip(trial.measurements.columns, trial.measurements.values.T, strict=True))
    seen = make_trial(
        trial.endpoint.time, trial.endpoint.event, trial.treated, columns | {"PFS": trial.endpoint.time / 4}
    )
    joint_fit = exact_fit(seen, CARRIERS | {"F3": ["noise"], "F4": ["PFS"]})
    joint = describe_joint(outcome_of(trial), joint_fit, seen.measurements, seed=1)
    assert "F4" in joint.summary["subpopulation_features"]
    assert "PFS" not in set(joint.signatures.column)
    assert not [name for name in (*joint.features, *joint.subpopulations) if name.endswith(("_p", "_q"))]


@pytest.mark.parametrize(
    ("values", "labels"),
    [
        ([0, 1, 2, 3], "0 1 2 3"),
        ([1, 1, 1, 2, 3, 4, 9, 30], "1 2 3-5 6-10 11-20 >20"),
        ([0, 0, 0.3, 0.7, 8], "0 0-0.5 0.5-1 1-2 2-5 >5"),
        ([0, 0, 3, 20, 2500], "0 1-10 11-100 101-1000 >1000"),
        ([0, 0, 0, 0.5], "0 >0"),
        ([40, 55, 61, 80], ""),
        ([0.1, 0.2, 0.5, 3, 90], ""),
    ],
)
def test_histograms_hold_everyone_in_bins_that_suit_the_column(values, labels):
    column = np.resize(values, 120)
    columns = {"a": column, "b": column / column.mean()}
    trial = make_trial(np.arange(120.0), np.ones(120), np.arange(120) % 2, columns)
    drawn = described(trial, exact_fit(trial, {"F1": ["b"]})).cards[0].distributions[0]
    assert " ".join(drawn.labels) == labels
    assert drawn.observed.shape == drawn.fitted.shape == (2, len(drawn.labels) or len(drawn.edges) - 1)
    np.testing.assert_allclose([drawn.observed.sum(axis=1), drawn.fitted.sum(axis=1)], 1)
