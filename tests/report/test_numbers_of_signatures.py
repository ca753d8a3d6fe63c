"""A signature's numbers, for every type of column, against the file that was read."""

import re

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import ctibp
from ctibp.commands.assign import assign
from tests.commands.support import write_trial
from tests.report.oracle import normal_scores, shuffled_p
from tests.report.reading import Page, is_near, shows

COLUMNS = {
    "albumin": "real",
    "crp": "positive",
    "lesions": "count",
    "ecog": {"type": "ordinal", "levels": [0, 1, 2]},
    "site": "categorical",
    "gene": "categorical",
    "weight": "real",
}


def make_table(patients=300):
    """Every column marks the ill, and has gaps."""
    rng = np.random.default_rng(5)
    ill = rng.random(patients) < 0.35
    cells = {
        "albumin": rng.normal(42 - 8 * ill, 3).round(1),
        "crp": rng.lognormal(1 + 1.5 * ill, 0.6).round(2),
        "lesions": pd.array(rng.poisson(1 + 4 * ill), "Int64"),
        "ecog": pd.array(rng.binomial(2, 0.15 + 0.6 * ill), "Int64"),
        "site": np.where(rng.random(patients) < 0.1 + 0.7 * ill, "liver", rng.choice(["lung", "node"], patients)),
        "gene": np.where(rng.random(patients) < 0.15 + 0.65 * ill, "lost", "present"),
        "weight": rng.normal(75 - 4 * ill, 10).round(1),
    }
    about = {
        "id": [f"{number:04d}" for number in range(patients)],
        "group": rng.choice(["Placebo", "Low", "High"], patients),
        "pfs": rng.exponential(10, patients).round(2),
        "progressed": 1,
    }
    return pd.DataFrame(about).join(pd.DataFrame(cells).mask(rng.random((patients, len(cells))) < 0.05))


TABLE = make_table()


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("signature")
    return ctibp.run(write_trial(folder, TABLE, columns=COLUMNS), folder / "out", jobs=1)


@pytest.fixture(scope="module")
def lines(run):
    found = {re.match(r"\w+", cells[0])[0]: cells for cells in Page(run.folder).tables["F1-signature"][:-1]}
    assert set(found) == set(COLUMNS)
    return found


def described(name, title):
    """The known values that the line's own words describe, and their summary."""
    values, words = TABLE[name].dropna(), title.removeprefix(name).strip(",: ")
    if words in ("median", "mean"):
        return values.astype(float), words
    if name != "ecog":
        return 1.0 * (values == words), "mean"
    return 1.0 * (values >= int(words[0])).astype(float), "mean"


@pytest.mark.parametrize("name", COLUMNS)
def test_members_and_others(run, lines, name):
    title, members, others, *_ = lines[name]
    values, statistic = described(name, title)
    sides = values.groupby(run.table("patients").F1 > 0.5).agg(statistic)
    assert shows(f"{members} {others}", sides[True], sides[False]), lines[name]


@pytest.fixture(scope="module")
def compared(run, lines):
    """Each column's scores, beside the memberships that `assign` gives the patients when it is withheld."""
    found = {}
    for name in COLUMNS:
        TABLE.drop(columns=name).to_csv(path := run.folder.parent / "without.csv", index=False)
        membership = assign(run.folder, path, path.with_name("assigned.csv")).memberships["F1"]
        values = described(name, lines[name][0])[0] if name in ("site", "gene") else TABLE[name].dropna().astype(float)
        found[name] = normal_scores(values).to_numpy(), membership[values.index]
    return found


def difference(scores, member, axis=-1):
    """Of weighted mean normal scores, in standard deviations within the two sides."""
    gap = np.average(scores, axis, member) - np.average(scores, axis, 1 - member)
    return gap / np.sqrt(scores.var(axis) - member.mean(axis) * (1 - member.mean(axis)) * gap**2)


@pytest.mark.parametrize("name", COLUMNS)
def test_the_difference_and_its_interval(lines, compared, name):
    printed = np.array(re.findall(r"-?[\d.]+", lines[name][3]), dtype=float)
    resampled = stats.bootstrap(compared[name], difference, paired=True, method="percentile", n_resamples=1000, rng=0)
    assert printed[0] == pytest.approx(difference(*compared[name]), abs=0.02)
    assert np.ptp(printed) == pytest.approx(np.ptp(resampled.confidence_interval), rel=0.12)
    assert printed[1:].mean() == pytest.approx(printed[0], abs=0.01)


def test_q_values(lines, compared):
    """They spend half the rate, and a column of three levels is three tests."""
    p = [shuffled_p(*compared[name], 0) * (3 if name == "site" else 1) for name in COLUMNS]
    for name, q in zip(COLUMNS, 2 * stats.false_discovery_control(p), strict=True):
        assert is_near(lines[name][4], q), (lines[name], q)
    assert "<" not in lines["weight"][4]
