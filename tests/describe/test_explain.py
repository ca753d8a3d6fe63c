from dataclasses import replace

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from ctibp.data.cohort import Cohort
from ctibp.data.types import ABOVE, BELOW, Column
from ctibp.describe.explain.agreement import Validated, auc, learn
from ctibp.describe.explain.conditions import MarkerCondition
from ctibp.describe.explain.explain import NOTHING_PREDICTS, TOO_SMALL, explain
from ctibp.describe.explain.panels import MarkerPanel
from ctibp.describe.explain.types import RULE_LIST, SCORE, LabelledGroup
from ctibp.evaluate.subgroups.selected import selected_effects
from ctibp.features.groups import MEMBERS, RANKED, Group
from ctibp.features.markers import Markers
from ctibp.outcomes.confirmatory import Contrast
from ctibp.outcomes.kinds import outcome_of
from tests.describe.planted_panels import PATIENTS, all_come_back, plant
from tests.evaluate.trials import make_trial, outcomes
from tests.features.ibp.tables import mutations

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning", "error::FutureWarning")


def markers_of(values):
    columns = {f"m{k}": column for k, column in enumerate(values.T)}
    return Markers(make_trial(*np.ones((3, len(values))), columns).measurements)


def explained(columns, membership, kind="global", **options):
    rng, size = np.random.default_rng(1), len(membership)
    treated = np.arange(size) % 3 > 0
    trial = make_trial(*outcomes(rng, -1.2 * membership * treated), treated, columns)
    group = Group("F1", kind, MEMBERS, membership=membership.astype(float))
    explanation = explain(Cohort.of(trial), [LabelledGroup(group, "", ("predictive",))], 1, **options)
    everyone = np.ones(size, dtype=bool)
    effects = selected_effects(outcome_of(trial, 10.0), everyone, explanation.features, lambda *_: Contrast.of(0, 1))
    return trial, replace(explanation, tables=explanation.tables | {"effects": effects})


@pytest.fixture(scope="module")
def clinic():
    rng = np.random.default_rng(2)
    member = rng.random(300) < 0.4
    columns = {"nk": rng.normal(200 + 80 * member, 50), "albumin": rng.normal(40 - 6 * member, 4)}
    columns["nk"][:15] = np.nan
    columns[Column("crp", "positive")] = rng.lognormal(1 + 1.3 * member)
    columns[Column("ecog", "ordinal", ("0", "1", "2"))] = rng.binomial(2, 0.2 + 0.45 * member)
    columns[Column("site", "categorical", ("lung", "bone", "skin"))] = rng.integers(3 - 2 * member)
    columns |= {Column("trough", "real", measured_at=1.0): member, "empty": np.full(300, np.nan)}
    columns |= {f"noise{k}": rng.normal(size=300) for k in range(20)}
    return columns, member, *explained(columns, member)


def by_hand(trial, condition):
    """Apply a printed condition as a reader would."""
    name, _, claim = condition.partition(" is ")
    index = trial.measurements.names.index(name)
    values, levels = trial.measurements.values[:, index], trial.measurements.columns[index].levels
    value = claim.removeprefix("above ").removeprefix("not ").removesuffix(" or below").removesuffix(" or above")
    cut = levels.index(value) if levels else float(value)
    assert levels or len(value.replace(".", "").strip("0")) <= 3
    tests = {f"above {value}": values > cut, f"{value} or below": values <= cut, f"{value} or above": values >= cut}
    return np.where(np.isnan(values), np.nan, (tests | {value: values == cut, f"not {value}": values != cut})[claim])


@pytest.mark.parametrize("design", ["separate", "shared"])
def test_planted_panels_come_back(design):
    values, members, planted = plant(design, 1)
    panels = learn(markers_of(values), np.arange(PATIENTS), members.astype(float), 3).panels
    assert all_come_back(design, planted, [panel.markers for panel in panels])


def test_stand_ins_are_the_markers_that_measure_the_same():
    values, members, planted = plant("shared", 2)
    panel = learn(markers_of(values), np.arange(PATIENTS), members.astype(float), 3).panels[0]
    found = {frozenset([marker, *others]) for marker, others in zip(panel.markers, panel.stand_ins, strict=True)}
    assert found == set(map(frozenset, planted.T))


def test_no_fold_learns_from_its_held_out_patients():
    values, members, _ = plant("shared", 3)
    markers, everyone = markers_of(values), np.ones(PATIENTS, dtype=bool)
    held, tools = Validated(markers, everyone, members.astype(float), 3, 1).folds[0]
    scrambled = np.where(np.isin(np.arange(PATIENTS), held), np.nan, members)
    again = learn(markers, np.setdiff1d(np.arange(PATIENTS), held), scrambled, 3)
    for name, tool in tools.by_name().items():
        np.testing.assert_array_equal(tool.probability(markers), again.by_name()[name].probability(markers))


def test_a_lucky_marker_gets_no_credit_from_the_folds():
    """Among 2,000 columns it stands out only with every patient, so most folds do not find it."""
    values = np.random.default_rng(4).standard_normal((150, 2000))
    members = np.arange(150) < 50
    values[:, 0] = np.tile(values[:50, 0], 3) + 0.9 * values[:50, 0].std() * members
    found = Validated(markers_of(values), members | ~members, members.astype(float), 3, 1)
    assert found.agreement("panel 1")["agreement"] < auc(values[:, 0], members) - 0.1


def test_only_true_baseline_markers_are_used(clinic):
    _, _, _, explanation = clinic
    true = {"nk", "albumin", "crp", "ecog", "site"}
    assert set(explanation.tables["panels"].column) == true
    assert set(explanation.tables["score"].column) <= true
    assert explanation.tables["effects"].agreement.min() > 0.8


def test_the_printed_score_gives_the_printed_table(clinic):
    _, member, trial, explanation = clinic
    score, table = explanation.tables["score"], explanation.tables["score_table"].set_index("total")
    assert len(score) <= 5
    assert set(score.points) <= {1, 2, 3}
    totals = sum(row.points * by_hand(trial, row.condition) for row in score.itertuples())
    assert list(table.patients) == [(totals == total).sum() for total in table.index]
    assert table.probability.is_monotonic_increasing
    measured = ~np.isnan(totals)
    assert table.probability @ table.patients == pytest.approx(member[measured].sum(), abs=0.01)
    assert set(score.cannot_tell) == {15}
    effect = explanation.tables["effects"].set_index("group").loc[SCORE]
    assert effect.unmeasured == 15
    assert effect.patients_inside == (table.probability[totals[measured]] > 0.5).sum()
    assert effect.hazard_ratio_inside < effect.hazard_ratio_outside
    assert effect.note == "exploratory"


def test_the_printed_rules_fall_and_give_their_support(clinic):
    _, member, trial, explanation = clinic
    rules, left = explanation.tables["rules"], np.ones(300, dtype=bool)
    assert (np.diff(rules.probability) < 0).all()
    for row in rules.itertuples():
        parts = [] if row.condition == "otherwise" else row.condition.split(" and ")
        truths = np.array([np.ones(300), *(by_hand(trial, part) for part in parts)])
        decided = left & (truths == 1).all(axis=0)
        assert (row.support, row.members) == (decided.sum(), member[decided].sum())
        left &= (truths == 0).any(axis=0)
    assert rules.support.sum() + rules.cannot_tell[0] == 300
    assert rules.cannot_tell[0] > 0
    assert {RULE_LIST, "rule 1", "rules 1 to 2"} <= set(explanation.tables["effects"].group)


def test_excluded_markers_appear_nowhere(clinic):
    columns, member, _, _ = clinic
    _, explanation = explained(columns, member, excluded=["albumin", "crp"], size=2)
    text = "".join(table.to_csv() for table in explanation.tables.values())
    assert "albumin" not in text
    assert "crp" not in text
    assert explanation.tables["panels"].groupby("panel").size().max() == 2


@pytest.mark.parametrize("columns", [0, 1, 300])
def test_noise_gives_no_panel(columns):
    rng = np.random.default_rng(5)
    _, explanation = explained({f"m{k}": rng.normal(size=150) for k in range(columns)}, rng.random(150) < 0.4)
    assert explanation.features[0].note == NOTHING_PREDICTS
    assert all(table.empty for table in explanation.tables.values())


def test_a_tiny_feature_is_not_explained():
    member = np.arange(100) < 4
    assert explained({"a": member}, member)[1].features[0].note == TOO_SMALL


def test_one_column_that_is_the_feature():
    member = np.arange(100) % 10 == 0
    _, explanation = explained({Column("kras", "categorical", ("wild", "mutant")): member, "copy": member}, member)
    assert len(explanation.tables["score"]) == 1
    assert list(explanation.tables["rules"].support) == [10, 90]
    assert list(explanation.tables["panels"].stand_ins) in (["copy", "kras"], ["kras", "copy"])
    assert (explanation.tables["panels"].agreement == 1).all()


def test_a_treatment_feature_is_learned_from_the_treated_alone():
    rng = np.random.default_rng(6)
    weight, treated = rng.normal(size=300), np.arange(300) % 3 > 0
    _, explanation = explained({"weight": weight}, (weight > 0) & treated, kind="treatment")
    assert explanation.tables["panels"].agreement[0] == 1
    assert explanation.tables["rules"].support.sum() == 200


def test_a_limit_settles_a_condition_only_from_its_own_side():
    cells = make_trial(*np.ones((3, 6)), {"afp": [10, 10, np.nan, 50, 10, 5]}).measurements
    cells.bounds[:, 0] = ABOVE, 0, 0, BELOW, BELOW, ABOVE
    above = np.array([1, 0, np.nan, np.nan, 0, np.nan])
    np.testing.assert_array_equal(MarkerCondition(0, RANKED, 10, high=True).truth(cells), above)
    np.testing.assert_array_equal(MarkerCondition(0, RANKED, 10, high=False).truth(cells), 1 - above)


@pytest.mark.parametrize("sign", [1, -1])
def test_a_limit_settles_a_panel_only_from_its_own_side(sign):
    cells = markers_of(np.array([[50, 5, 50, 5, 1, 2, 3, 60, 70, 80.0]]).T).measurements
    cells.bounds[:4, 0] = BELOW, BELOW, ABOVE, ABOVE
    chances = MarkerPanel(np.array([0]), np.array([0, 4.0 * sign])).probability(Markers(cells))
    assert np.flatnonzero(np.isnan(chances)).tolist() == [0, 3]
    assert (sign * (chances[1:3] - 0.5) > 0).tolist() == [False, True]


def test_an_untested_patient_is_neither_otherwise_nor_zero_points():
    member = np.arange(200) % 2 == 0
    kras = np.where(np.arange(200) < 40, np.nan, member)
    tables = explained({Column("kras", "categorical", ("wild", "mutant")): kras}, member)[1].tables
    assert tables["rules"][["support", "members", "cannot_tell"]].values.tolist() == [[80, 80, 40], [80, 0, 40]]
    assert tables["score_table"][["patients", "members"]].values.tolist() == [[80, 0], [80, 80]]
    assert tables["missed"].empty


def test_each_marker_and_stand_in_has_its_direction(clinic):
    panels = clinic[3].tables["panels"]
    truth = {"nk": "higher", "albumin": "lower", "crp": "higher", "ecog": "higher", "site": "lung"}
    assert dict(zip(panels.column, panels.direction, strict=True)) == truth
    stood_in = panels[panels.stand_ins != ""]
    assert len(stood_in)
    for row in stood_in.itertuples():
        assert [f"{name} ({truth[name]})" for name in row.stand_ins.split("; ")] == row.signed_stand_ins.split("; ")


def test_a_rule_that_misses_the_carriers_of_a_rare_mutation_says_so():
    place = np.arange(400)
    genes = {"kras": place < 150, "nras": (place >= 150) & (place < 154), "other": place % 50 == 7}
    columns = {Column(name, "categorical", ("wild", "mutant")): carriers for name, carriers in genes.items()}
    missed = explained(columns, place < 154, size=1)[1].tables["missed"].set_index("group")
    assert missed.loc[RULE_LIST].tolist() == ["F1", "nras is mutant", 4, 4, 4]
    assert set(missed.condition) == {"nras is mutant"}
    assert "panel 1" in missed.index


def test_members_missed_at_random_are_no_recognisable_part():
    rng = np.random.default_rng(8)
    columns = {f"m{k}": rng.random(400) < 0.02 for k in range(200)} | {"kras": np.arange(400) < 150}
    assert explained(columns, columns["kras"] | (rng.random(400) < 0.15))[1].tables["missed"].empty


def test_auc_matches_scikit_learn():
    rng = np.random.default_rng(7)
    members = rng.random(80) < 0.3
    chance = rng.integers(4, size=80) + members
    assert auc(chance, members) == pytest.approx(roc_auc_score(members, chance))


def test_reflex_tests_give_a_rule_list_and_no_score_that_holds_only_in_the_last_assays_patients():
    cells, members = mutations(1, others=5, reflex=True)
    tools = learn(Markers(cells), np.arange(len(members)), 1.0 * members, 3)
    assert not tools.score and len(tools.rule_list.rules) == 5
    for panel in tools.panels:
        assert np.isfinite(panel.probability(Markers(cells))[members]).mean() > 0.6
