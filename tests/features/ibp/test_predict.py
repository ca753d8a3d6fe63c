import json

import numpy as np
import pytest
from scipy.special import expit, ndtr

from ctibp.errors import InputError
from ctibp.features.ibp import store
from ctibp.features.ibp.fit import fit
from ctibp.features.ibp.links import encode
from ctibp.features.types import Options
from tests.features.ibp.tables import memberships, observe, planted, with_treatment

QUICK = Options(draws=200, max_draws=200)


@pytest.fixture(scope="module")
def fitted():
    cells, treated, _ = with_treatment(120, patients=400)
    return cells, treated, fit(cells, treated, QUICK)


def naive_posterior(parameters, cells, draws=20_000):
    """Memberships and mean scores by Bayes' rule over draws of the prior, with each cell's exact likelihood."""
    rng, (low, high) = np.random.default_rng(0), encode(parameters.links, cells)
    share, gap, spread = parameters.share[1:], parameters.gap[1:], parameters.spread[1:]
    members = rng.random((draws, len(share))) < share
    scores = gap * members + spread * rng.standard_normal(members.shape)
    mean, deviation = parameters.loadings[0] + scores @ parameters.loadings[1:], np.sqrt(parameters.variance)
    weights = []
    for start, end in zip(low.T, high.T, strict=True):
        a, b = (start - mean) / deviation, (end - mean) / deviation
        weights.append(np.where(start == end, np.exp(-a * a / 2), ndtr(b) - ndtr(a)).prod(axis=1))
    weights /= np.sum(weights, axis=1, keepdims=True)
    standard = (scores - gap * share) / np.sqrt(parameters.score_variance[1:])
    return (weights @ np.where(gap > 0, members, scores > 0)).T, (weights @ standard).T


def shared_groups(kinds):
    return planted(121, patients=500, columns=20, features=3, pool=16, shift=1.5, kinds=kinds, missing=0.1)[0]


def shared_continua(kinds):
    rng = np.random.default_rng(121)
    loadings = 1.2 * np.array([np.arange(14) < 8, np.arange(14) > 5])
    return observe(rng.standard_normal((500, 2)) @ loadings + rng.standard_normal((500, 14)), rng, kinds, missing=0.1)


@pytest.mark.parametrize(
    ("draw", "shapes"), [(shared_groups, ["distinct group"] * 3), (shared_continua, ["cut continuum"] * 2)]
)
def test_memberships_and_scores_are_bayes_rule_also_when_features_share_columns(draw, shapes):
    cells = draw(("real", "binary", "count", "ordinal"))
    result = fit(cells, np.arange(500) % 2 == 0, QUICK)
    assert [feature.shape for feature in result.features] == shapes
    parameters = result.model.stages["global"]
    rows = [parameters.row(feature.name) - 1 for feature in result.features]
    expected, scores = (each[rows] for each in naive_posterior(parameters, cells.of_patients(np.arange(50))))
    assert np.abs(memberships(result)[:, :50] - expected).mean() < 0.01  # discrete cells are approximated
    assert np.abs([feature.score[:50] for feature in result.features] - scores).mean() < 0.02


def test_the_trials_own_patients_get_their_own_memberships_in_any_company(fitted):
    cells, _, result = fitted
    rows = np.array([7, 3, 250])
    predicted = result.model.memberships(cells.baseline().of_patients(rows))
    np.testing.assert_allclose(list(predicted.values()), memberships(result)[:, rows], atol=1e-4)
    scores = result.model.scores(cells.baseline().of_patients(rows))
    np.testing.assert_allclose(list(scores.values()), [f.score[rows] for f in result.features[:2]], atol=1e-2)


def test_absent_columns_widen_the_uncertainty_until_a_patient_is_not_measured(fitted):
    cells, _, result = fitted
    full, most, none = (result.model.memberships(cells.select(range(n)))["F1"] for n in (30, 22, 0))
    assert full.std() > most.std() and np.isnan(none).all()


def test_evidence_adds_up_to_the_membership(fitted):
    cells, treated, result = fitted
    for feature in result.features:
        log_odds = result.model.evidence(feature.name, cells, treated).log_odds
        rows = treated if feature.kind == "treatment" else slice(None)
        np.testing.assert_allclose(expit(log_odds[rows]), feature.membership[rows], atol=1e-3)


def test_leaving_a_column_out_is_the_same_as_not_having_it():
    cells, _ = planted(122, patients=500, columns=12, features=2, pool=12, shift=1.5)
    model = fit(cells, treated := np.arange(500) % 2 == 0, QUICK).model
    evidence = model.evidence("F1", cells, treated)
    for column, without in zip(evidence.columns, evidence.without.T, strict=True):
        expected = model.memberships(cells.select(np.delete(np.arange(12), column)))["F1"]
        assert np.abs(without - expected).mean() < 0.01


def test_fitted_distributions_follow_the_observed_ones(fitted):
    cells, treated, result = fitted
    for feature in result.features:
        for index in result.model.evidence(feature.name, cells, treated).columns:
            x = cells.values[:, index]
            rows = ~np.isnan(x) & (treated | (feature.kind == "global"))
            values, q = np.quantile(x[rows], [0.25, 0.5, 0.75], method="lower"), feature.membership[rows]
            curves = result.model.fitted_cdf(feature.name, cells.names[index], values)
            for curve, weights in zip(curves, (q, 1 - q), strict=True):
                np.testing.assert_allclose(curve, weights @ (x[rows, None] <= values) / weights.sum(), atol=0.12)


@pytest.mark.parametrize("draws", [0, 2])
def test_imputation_fills_only_gaps_and_keeps_types(fitted, draws):
    cells, treated, result = fitted
    observed, lacking = ~np.isnan(cells.values), np.zeros(cells.values.shape, dtype=bool)
    lacking[~treated, 30:33] = True
    tables = result.model.impute(cells, treated, draws)
    assert len(tables) == max(draws, 1) == len({table.tobytes() for table in tables})
    for table in tables:
        np.testing.assert_array_equal(table[observed], cells.values[observed])
        np.testing.assert_array_equal(np.isnan(table), lacking)
        for column, filled, seen in zip(cells.columns, table.T, cells.values.T, strict=True):
            assert np.nanmin(seen) - 1e-9 <= np.nanmin(filled) and np.nanmax(filled) <= np.nanmax(seen) + 1e-9
            assert column.type in ("real", "positive") or (filled == np.rint(filled)).all()


def test_a_saved_model_predicts_the_same(fitted, tmp_path):
    cells, treated, result = fitted
    store.save(result.model, tmp_path)
    loaded = store.load(tmp_path)
    assert loaded.columns == cells.columns and loaded.feature_names == ["F1", "F2", "T1"]
    np.testing.assert_array_equal(loaded.impute(cells, treated), result.model.impute(cells, treated))


def newer(path):
    path.write_text(json.dumps(json.loads(path.read_text()) | {"format_version": 3}))


@pytest.mark.parametrize(
    ("name", "damage", "message"),
    [
        ("model.json", newer, "Upgrade ctibp"),
        ("model.json", lambda path: path.write_text("[]"), "damaged"),
        ("model.json", lambda path: path.write_text(path.read_text().replace("c1", "c2")), "checksum"),
        ("parameters.npz", lambda path: path.write_bytes(path.read_bytes()[:-9]), "checksum"),
        ("parameters.npz", lambda path: path.unlink(), "missing"),
    ],
)
def test_a_newer_or_damaged_model_is_refused(fitted, tmp_path, name, damage, message):
    store.save(fitted[2].model, tmp_path)
    damage(tmp_path / name)
    with pytest.raises(InputError, match=message):
        store.load(tmp_path)


def test_imputation_does_not_depend_on_the_order_of_the_columns():
    cells, _ = planted(123, patients=200, columns=320, features=2, markers=12, shift=2.5, kinds=("real",), missing=0.1)
    treated, backwards = np.arange(200) % 2 == 0, cells.select(np.arange(320)[::-1])
    one, other = (fit(each, treated, QUICK).model.impute(each, treated)[0] for each in (cells, backwards))
    difference = ((one - other[:, ::-1]) / np.nanstd(cells.values, axis=0))[np.isnan(cells.values)]
    assert np.sqrt((difference**2).mean()) < 0.03
