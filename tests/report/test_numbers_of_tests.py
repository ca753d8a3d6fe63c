"""The page's p-values, q-values and shrunken effects against the patients' data.

The tests here are textbook ones and not the page's own, so they agree with it only nearly. Where the page's number
rests on a prior, the data give bounds.
"""

import re

import numpy as np
import pandas as pd
import pytest
from lifelines import CoxPHFitter
from scipy import stats

from ctibp.data.types import Column
from tests.evaluate.trials import make_trial, outcomes
from tests.report.cases import results_of, write
from tests.report.oracle import TABLE, TREATED, Binary, Continuous, Survival, log_rank_scores, normal_scores, shuffled_p
from tests.report.reading import Page, is_near

MODIFIES = {"a": -0.35, "b": 0.25, "c": 0.0, "d": 0.0, "e": 0.0}  # the drug's log hazard ratio


def make_table(patients=900):
    """Independent mutations, with effects that are neither certain nor hopeless."""
    rng = np.random.default_rng(7)
    table = pd.DataFrame(1 * (rng.random((patients, 6)) < 0.5), columns=["treated", *MODIFIES])
    time, died = outcomes(rng, (table.treated * (table[list(MODIFIES)] @ pd.Series(MODIFIES)) + 0.2 * table.c).values)
    return table.assign(time=time, died=1 * died)


MUTATIONS = make_table()


@pytest.fixture(scope="module")
def page(tmp_path_factory):
    columns = {Column(name, "categorical", ("no", "yes")): MUTATIONS[name].values for name in MODIFIES}
    trial = make_trial(MUTATIONS.time.values, MUTATIONS.died.values == 1, MUTATIONS.treated.values == 1, columns)
    return Page(write(results_of(trial), tmp_path_factory.mktemp("mutations")))


@pytest.fixture(scope="module")
def lines(page):
    return {name: cells for name, _, *cells in page.tables["biomarker-table"]}


def cox(table, terms, **options):
    return CoxPHFitter().fit(table[["time", "died", *terms]], "time", "died", **options).summary


@pytest.fixture(scope="module")
def interaction_p():
    tables = {name: MUTATIONS.assign(both=MUTATIONS[name] * MUTATIONS.treated) for name in MODIFIES}
    return {name: cox(table, [name, "both", "treated"], strata="treated").p["both"] for name, table in tables.items()}


def number(text):
    return float(re.search(r"\d[\d.]*", text)[0])


def test_predictive_p_values(lines, interaction_p):
    assert all(is_near(lines[name][0], p, 0.3) for name, p in interaction_p.items()), (lines, interaction_p)


def test_a_predictive_q_pays_for_the_search_and_for_no_more(page, lines, interaction_p):
    """Bonferroni's price, give or take the prior's weights."""
    for name, p in interaction_p.items():
        bonferroni = 1 - (1 - p) ** len(MODIFIES)
        assert max(p, bonferroni / 4) / 1.5 < number(lines[name][1]) < 8 * bonferroni, (name, lines[name], p)
    first = min(interaction_p, key=interaction_p.get)
    assert f"{first} came out of a search of 5 measurements" in page.text
    assert number(page.text_of("plain-certainty").partition("(")[2]) == number(lines[first][1]) < 0.05


def test_prognostic_p_and_q(lines):
    residuals = pd.concat(log_rank_scores(arm) for _, arm in MUTATIONS.groupby("treated"))
    p = [shuffled_p(MUTATIONS[name], residuals, MUTATIONS.treated) for name in MODIFIES]
    q = np.minimum(stats.false_discovery_control(p) / 0.8, 1)
    for name, own_p, own_q in zip(MODIFIES, p, q, strict=True):
        assert is_near(lines[name][5], own_p) and is_near(lines[name][6], own_q), (lines[name], own_p, own_q)


@pytest.mark.parametrize("kind", [Survival(), Binary(), Continuous()], ids=lambda kind: type(kind).__name__)
def test_prognostic_p_values_of_each_kind_of_outcome(asked, kind):
    lines = {cells[0].split()[0]: cells[7] for cells in Page(asked.folder / kind.folder).tables["biomarker-table"]}
    for title, column in (("Age", "age"), ("KRAS", "mut"), ("CRP", "crp")):
        p = shuffled_p(normal_scores(TABLE[column]), kind.residuals(), TREATED)
        assert is_near(lines[title], p), (title, lines[title], p)


def test_shrunken_effects_move_together_about_their_mean_and_the_weaker_further(lines):
    kept = {}
    for name in MODIFIES:
        sides = pd.concat(cox(MUTATIONS[MUTATIONS[name] == level], ["treated"]) for level in (1, 0))
        seen, weights = sides["coef"].values, sides["se(coef)"].values ** -2
        shrunken = np.log([number(cell.partition("shrunken")[2]) for cell in lines[name][3:5]])
        assert np.average(shrunken, weights=weights) == pytest.approx(np.average(seen, weights=weights), abs=0.01)
        assert (seen.min() - 0.01 < shrunken).all() and (shrunken < seen.max() + 0.01).all()
        kept[name] = np.diff(shrunken).item() / np.diff(seen).item() if np.ptp(seen) > 0.1 else 0
    assert 1 > kept["a"] > 0.5 > max(kept[name] for name in "cde") and min(kept.values()) >= 0, kept


def interaction_z(copies, marker):
    """(resamples,) of the arms' difference in the slope of log-rank scores, for (resamples, patients) copies."""
    scores, slopes, variances = log_rank_scores(MUTATIONS), [], []
    for _, cell in scores.groupby([MUTATIONS.treated, MUTATIONS[marker]]):
        counts = copies[:, cell.index]
        slopes.append(counts @ cell.to_numpy() / counts.sum(axis=1))
        variances.append(scores.var() / counts.sum(axis=1))
    return np.array([1, -1, -1, 1]) @ slopes / np.sqrt(sum(variances))


def test_support_is_how_often_resampled_patients_pass_the_price_of_the_search(page, lines):
    """A marker's p and q say how many tests it paid for. Far from a flag they do not, and Bonferroni's count serves."""
    patients = len(MUTATIONS)
    copies = np.random.default_rng(0).multinomial(patients, np.full(patients, 1 / patients), 2000)
    printed = {cells[0].strip(): number(cells[-1]) / 100 for cells in page.tables["ranking"]}
    for name in MODIFIES:
        p, q = map(number, lines[name][:2])
        tests = np.log1p(-q) / np.log1p(-p) if q < 0.5 else len(MODIFIES)
        passed = (abs(interaction_z(copies, name)) > stats.norm.isf(0.025 / tests)).mean()
        assert printed[name] == pytest.approx(passed, abs=0.06), (name, p, q)
    assert f"came back in {printed['a']:.0%} of resamples" in page.text_of("plain-certainty")
