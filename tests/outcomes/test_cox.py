import numpy as np
import pandas as pd
import pytest
from lifelines import CoxPHFitter

from ctibp.evaluate.subgroups.shrinkage import shrink
from ctibp.outcomes.survival import cox
from ctibp.stats.estimates import Estimate


@pytest.fixture(params=["distinct times", "tied times"])
def patients(request):
    rng = np.random.default_rng(3)
    scores = rng.standard_normal((150, 4))
    time = rng.exponential(6 * np.exp(-1.5 * scores[:, 0]))
    time = np.floor(time / 1.5) if request.param == "tied times" else time
    event, stratum, treated = rng.random(150) < 0.8, rng.integers(3, size=150), rng.random(150) < 0.6
    return pd.DataFrame({"time": time, "event": event, "stratum": stratum, "treated": treated}), scores, rng


def risk_sets(frame):
    return cox.RiskSets(*(frame[name].to_numpy() for name in ("time", "event", "stratum")))


def by_lifelines(frame):
    options = {"precision": 1e-10, "r_precision": 1e-14}
    return CoxPHFitter().fit(frame, "time", "event", strata="stratum", fit_options=options)


def test_slopes_use_the_patients_who_have_each_marker(patients):
    frame, scores, rng = patients
    scores[rng.random(scores.shape) < [0, 0.1, 0.4, 0.7]] = np.nan
    found = cox.slopes(risk_sets(frame), scores)
    for k, marker in enumerate(scores.T):
        expected = by_lifelines(frame.drop(columns="treated").assign(x=marker).dropna())
        assert found.estimate[k] == pytest.approx(expected.params_["x"], abs=1e-5)
        assert found.error[k] == pytest.approx(expected.standard_errors_["x"], rel=1e-4)


def test_drug_ratios_in_subgroups(patients):
    frame, scores, _ = patients
    found = cox.group_ratios(risk_sets(frame), frame.treated.to_numpy(), scores > 0)
    for k, subgroup in enumerate(scores.T > 0):
        expected = by_lifelines(frame[subgroup])
        assert found.estimate[k] == pytest.approx(expected.params_["treated"], abs=1e-5)
        assert found.error[k] == pytest.approx(expected.standard_errors_["treated"], rel=1e-4)


def test_several_covariates(patients):
    frame, scores, _ = patients
    (estimate,), (covariance,) = cox.regression(risk_sets(frame), np.column_stack([frame.treated, scores]))
    expected = by_lifelines(frame.assign(**dict(zip("abcd", scores.T, strict=True))))
    np.testing.assert_allclose(estimate, expected.params_, atol=1e-5)
    np.testing.assert_allclose(covariance, expected.variance_matrix_, atol=1e-6)


def test_no_number_where_the_likelihood_has_no_maximum(patients):
    frame, scores, _ = patients
    sets, treated, event = risk_sets(frame), frame.treated.to_numpy(), frame.event.to_numpy()
    subgroups = np.column_stack([treated, ~event, ~(event & treated), event & False, scores[:, 0] > 0])
    assert list(np.isnan(cox.group_ratios(sets, treated, subgroups).estimate)) == [True] * 4 + [False]
    markers = np.column_stack([event, np.ones(150), np.full(150, np.nan), scores[:, 0]])
    assert list(np.isnan(cox.slopes(sets, markers).error)) == [True] * 3 + [False]
    assert np.isnan(cox.regression(sets, np.column_stack([event, scores[:, 0]])).covariance).all()
    assert np.isnan(cox.regression(sets, scores[:, [0, 0]]).covariance).all()


def test_a_marker_that_orders_the_events_has_no_slope():
    time = np.arange(40.0)
    sets = cox.RiskSets(time, time >= 0, np.zeros(40))
    assert np.isnan(cox.slopes(sets, (20 - time[:, None]) / time.std()).estimate[0])


def test_rare_groups_are_finite_exactly_when_each_side_has_an_event_while_the_other_is_at_risk():
    rng = np.random.default_rng(5)
    time, event, group = rng.integers(30, size=200), rng.random(200) < 0.7, rng.random(200) < 0.5
    subgroups = rng.random((200, 500)) < 0.03
    found = cox.group_ratios(cox.RiskSets(time, event, np.zeros(200)), group, subgroups)
    for estimate, rows in zip(found.estimate, subgroups.T, strict=True):
        finite = [
            time[rows & side & event].min(initial=99) <= time[rows & ~side].max(initial=-1) for side in (group, ~group)
        ]
        assert np.isfinite(estimate) == all(finite)


def test_shrinking_removes_noise_and_keeps_a_clear_interaction():
    rng = np.random.default_rng(1)
    error = np.full(2000, 0.25)
    inside, outside = rng.normal(-0.2, 0.25, (2, 2000))
    inside[:2], outside[:2] = [-1.7, np.nan], 0.8
    shrunken = np.array(shrink(Estimate(inside, error), Estimate(outside, error)))[:2, 0]
    differences = shrunken[0] - shrunken[1]
    assert -2.5 < differences[0] < -1.6
    assert np.isnan(shrunken[:, 1]).all()
    assert np.abs(differences[2:]).max() < 0.4 * np.abs(inside - outside)[2:].max()
    np.testing.assert_allclose(shrunken.mean(axis=0), (inside + outside) / 2)
