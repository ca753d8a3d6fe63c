import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from scipy.stats import false_discovery_control, pearsonr

from ctibp.data.cohort import Cohort
from ctibp.data.types import Column
from ctibp.describe.features import feature_table
from ctibp.describe.gene_sets import gene_set_table
from ctibp.describe.signatures import feature_label, signature_table
from ctibp.features.markers import Markers
from ctibp.features.types import Feature
from ctibp.simulation.scenarios import simulate
from ctibp.stats.multiplicity import benjamini_hochberg
from ctibp.stats.ranks import normal_scores
from ctibp.stats.rounding import round_between
from tests.evaluate.trials import exact_fit, make_trial

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def signature(columns, carriers, shift=2.0):
    size = len(next(iter(columns.values())))
    trial = make_trial(np.ones(size), np.ones(size), np.arange(size) % 2, columns)
    fit = exact_fit(trial, {"F1": carriers}, shift)
    return signature_table(Cohort.of(trial), fit, trial.measurements, Markers(trial.measurements), 0.05).set_index(
        "column"
    )


def test_the_interval_of_a_level_that_few_others_have_covers():
    """Its variance is mostly among the members, so a pooled one would be too small."""
    rng, estimates = np.random.default_rng(0), []
    for _ in range(10):
        member = rng.permutation(300) < 45
        columns = {name: rng.normal(4 * member) for name in "abc"}
        for number in range(40):
            columns[Column(f"gene{number}", "categorical", ("no", "yes"))] = rng.random(300) < 0.02 + 0.4 * member
        estimates.append(signature(columns, list("abc"), 4.0).filter(like="gene", axis=0))
    table = pd.concat(estimates)
    assert 0.9 < ((table.effect_lower < table.effect.mean()) & (table.effect.mean() < table.effect_upper)).mean() < 0.99


def test_a_column_is_no_evidence_for_itself():
    rng = np.random.default_rng(1)
    columns = dict(zip("abc", rng.normal(1, size=(3, 300)), strict=True))
    columns["a"][:40] = np.nan
    table = signature(columns, list("abc"))
    assert not table.significant.any()
    assert table.effect.abs().max() < 0.2


def test_a_column_is_tested_against_the_membership_that_the_others_give():
    rng = np.random.default_rng(1)
    columns = dict(zip("abc", rng.normal(0.7 + 0.6 * (rng.random(300) < 0.5), size=(3, 300)), strict=True))
    columns["a"][:40] = np.nan
    table = signature(columns, list("abc"))
    others = expit(2 * (columns["b"] + columns["c"] - 2))[40:]
    expected = pearsonr(normal_scores(columns["a"][40:, None])[:, 0], others)
    assert (table.n["a"], table.p["a"]) == (260, pytest.approx(expected.pvalue, rel=0.1))


def test_no_column_claims_more_than_the_reported_memberships_show():
    rng = np.random.default_rng(6)
    shared = rng.normal(size=300)
    # The other columns go strongly with "a", but its own evidence cancels that in the membership.
    table = signature({"a": 1 + shared, "b": 1 - shared + rng.normal(size=300)}, list("ab"))
    assert table.p["a"] > 0.05
    assert abs(table.effect["a"]) < 0.2


def test_values_are_in_the_column_s_own_units():
    rng = np.random.default_rng(2)
    member = rng.random(600) < 0.4
    columns = {name: 40.0 * member - 19 for name in "ab"}
    columns[Column("afp", "positive")] = afp = rng.lognormal(3 - 1.5 * member)
    columns[Column("nodes", "count")] = nodes = rng.poisson(1 + member)
    columns[Column("site", "categorical", ("lung", "bone", "skin"))] = site = rng.integers(2 + member)
    columns[Column("ecog", "ordinal", ("0", "1", "2"))] = ecog = rng.binomial(2, 0.2 + 0.2 * member)
    table = signature(columns, list("ab"))
    quartiles = np.quantile(afp[~member], [0.25, 0.5, 0.75])
    assert list(table.loc["afp", ["others_q1", "others", "others_q3"]]) == pytest.approx(quartiles)
    assert table.effect_lower["afp"] < -1.5 < table.effect_upper["afp"]
    assert table.members["nodes"] == pytest.approx(nodes[member].mean())
    assert (table.level["site"], table.members["site"]) == ("skin", pytest.approx((site[member] == 2).mean()))
    assert (table.level["ecog"], table.others["ecog"]) == ("1 or above", pytest.approx((ecog[~member] > 0).mean()))
    declared = {column.name: column for column in columns if isinstance(column, Column)}
    assert feature_label(table.loc[["afp", "site", "ecog"]].reset_index(), declared) == "afp low, site skin, ecog high"


def test_values_are_the_reported_members_even_when_the_column_decides_who_they_are():
    rng = np.random.default_rng(7)
    history = rng.random(400) < 0.4
    columns = {Column("hx", "categorical", ("no", "yes")): history, "a": rng.normal(0.6 + 0.1 * history, 0.1)}
    table = signature(columns, ["hx", "a"], shift=1.0)
    members = history + columns["a"] > 1
    assert list(table.loc["hx", ["members", "others"]]) == [history[members].mean(), history[~members].mean()]


def test_a_wide_block_is_trimmed_and_drowns_nothing():
    rng = np.random.default_rng(3)
    member = np.arange(200) < 100
    columns = {name: rng.normal(2 * member) for name in "abc"}
    columns |= {"weak": np.tile(rng.normal(size=100), 2) + 0.5 * member}
    columns |= {Column(f"g{k}", "real", block="g*"): rng.normal(1.5 * member * (k < 20)) for k in range(5000)}
    table = signature(columns, list("abc"))
    assert len(table) == 104
    assert table.significant[["weak", *(f"g{k}" for k in range(20))]].all()
    assert table.significant.sum() <= 26
    assert table.p["weak"] > 0.05 * 26 / 5004  # which one family of all columns would need


def test_one_patient_s_rare_level_proves_nothing():
    member = np.arange(200) < 6
    columns = {name: 40.0 * member - 19 for name in "ab"}
    table = signature(columns | {Column("rare", "categorical", ("no", "yes")): np.arange(200) == 0}, list("ab"))
    assert table.p["rare"] > 0.01  # Fisher's exact test gives 0.03, and the normal tail 1e-8


def test_q_values_match_scipy():
    p = np.random.default_rng(4).random(50) ** 3
    np.testing.assert_allclose(benjamini_hochberg(p), false_discovery_control(p))


def test_round_cuts_split_the_data_as_the_exact_ones_do():
    low, high = np.array([[0, 0.7, 12.31, 987, -0.04, 2e-7, 3], [1, 0.8, 12.87, 1040, 0.3, 9e-7, 7]])
    np.testing.assert_allclose(round_between(low, high), [0, 0.7, 12.5, 1000, 0, 5e-7, 5])
    values = np.sort(np.random.default_rng(5).lognormal(0, 5, 2000))
    cuts = round_between(values[:-1], values[1:])
    assert np.all((values[:-1] <= cuts) & (cuts < values[1:]))


def test_features_with_the_same_leading_markers_are_told_apart_by_size_or_by_more_markers():
    trial = simulate("null").trial
    features = tuple(
        Feature(name, "global", (np.arange(180) < size) * 1.0, 1.0, "cut continuum", -np.arange(180.0))
        for name, size in (("F1", 18), ("F2", 72))
    )
    signatures = pd.DataFrame(
        {"feature": ["F1", "F2"], "column": "age", "level": "", "effect": 1.0, "significant": True}
    )
    sets = gene_set_table(Cohort.of(trial), features, signatures, 0.05)
    labels = feature_table(Cohort.of(trial), features, signatures, sets)["label"].tolist()
    assert labels == ["age high; 10% of patients", "age high; 40% of patients"]
    columns = ["age", "bmi", "alt", "ast", "bmi", "alt", "age", "crp"]
    signatures = pd.DataFrame(
        {"feature": np.repeat(["F1", "F2"], 4), "column": columns, "level": "", "effect": 1.0, "significant": True}
    )
    labels = feature_table(Cohort.of(trial), features, signatures, sets)["label"].tolist()
    assert labels == ["age high, bmi high, alt high, ast high", "bmi high, alt high, age high, crp high"]
