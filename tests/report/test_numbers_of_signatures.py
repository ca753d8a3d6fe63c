"""A signature's numbers, for every type of column, against the file that was read."""

import re

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import ctibp
from tests.commands.support import write_trial
from tests.report.reading import Page, shows

COLUMNS = {
    "albumin": "real",
    "crp": "positive",
    "lesions": "count",
    "ecog": {"type": "ordinal", "levels": [0, 1, 2]},
    "site": "categorical",
    "gene": "categorical",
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


@pytest.mark.parametrize("name", COLUMNS)
def test_the_difference_has_the_datas_sign_and_claims_no_more_than_they_show(run, lines, name):
    """It is taken without the column's own evidence, so the data give a bound and no equal."""
    values = described(name, lines[name][0])[0] if name in ("site", "gene") else TABLE[name].dropna().astype(float)
    scores = stats.zscore(stats.norm.ppf((values.rank() - 0.5) / len(values)))
    member = run.table("patients").F1[values.index]
    difference = np.average(scores, weights=member) - np.average(scores, weights=1 - member)
    plain = difference / np.sqrt(1 - member.mean() * (1 - member.mean()) * difference**2)
    assert 0.7 < float(lines[name][3].split()[0].replace("\N{MINUS SIGN}", "-")) / plain < 1.01, lines[name]
