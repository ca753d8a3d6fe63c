"""The on-treatment section's numbers against the files that were read."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import ctibp
from tests.commands.test_trajectories import write
from tests.report.oracle import Binary, Survival
from tests.report.reading import Page, shows

WEEK_12 = 12 * 7 / 30.4375


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("on-treatment")
    return ctibp.run(write(folder), folder / "out", jobs=1)


@pytest.fixture(scope="module")
def page(run):
    return Page(run.folder)


@pytest.fixture(scope="module")
def data(run):
    """Only the clusters are the run's."""
    table = pd.read_csv(run.folder.parent / "trial.csv", index_col="id")
    scans = pd.read_csv(run.folder.parent / "scans.csv", index_col="id")
    first = scans.query("week == 0")["size"]
    smallest = scans.query("week > 0")["size"].groupby("id").min()
    shapes = run.results.study.trajectories[0].labels
    return table.assign(
        time=table.pfs,
        died=table.progressed,
        treated=table.group != "Placebo",
        shrinkage=100 * (smallest / first - 1),
        course=run.table("trajectories/patients")["cluster"].map(dict(enumerate(shapes, 1))).to_numpy(),
    )


def measurement(name, data):
    """The values that a row's name describes, and their landmark."""
    if name.startswith("Course of"):
        level = max((each for each in data.course.dropna() if f"size {each}" in name), key=len)
        return (1.0 * (data.course == level)).where(data.course.notna()), WEEK_12
    return data[name.split()[0]], WEEK_12 if name.startswith("shrinkage") else 0.5


def scores(values):
    normal = stats.norm.ppf((values.rank() - 0.5) / values.count())
    return pd.Series(stats.zscore(normal, nan_policy="omit"), values.index)


def typical(values):
    """A share with Wilson's interval, or a median with the order statistics of a sign test."""
    if values.isin([0, 1]).all():
        test = stats.binomtest(int(values.sum()), len(values))
        return np.array([test.statistic, *test.proportion_ci(method="wilson")])
    rank = round((len(values) - stats.norm.ppf(0.975) * len(values) ** 0.5) / 2)
    return np.array([values.median(), *np.sort(values)[[rank - 1, -rank]]])


def test_between_the_arms(page, data):
    assert len(page.tables["between-arms"]) == 8
    for name, *cells in page.tables["between-arms"]:
        arms = [measurement(name, data)[0][data.treated == arm].dropna() for arm in (False, True)]
        for cell, values in zip(cells, arms, strict=False):
            assert shows(cell, *(typical(values) if len(values) else ()), len(values)), (name, cell)
        if len(arms[0]):
            (a, a_low, a_high), (b, b_low, b_high) = typical(arms[1]), typical(arms[0])
            reach = np.array([0, -np.hypot(a - a_low, b_high - b), np.hypot(a_high - a, b - b_low)])
            assert shows(cells[2], *(a - b + reach)), (name, cells[2])


def test_within_each_arm_from_the_landmark(page, data):
    assert len(page.tables["within-arms"]) == 8
    for name, *cells in page.tables["within-arms"]:
        values, landmark = measurement(name, data)
        assert shows(name.rpartition("from")[2], landmark)
        for arm, own in ((False, cells[:2]), (True, cells[3:5])):
            rows = (data.treated == arm) & values.notna() & (data.time > landmark)
            x = scores(values) if "per SD" in name else values
            ratio = Survival().contrast(rows, x, table=data) if rows.any() else ()
            assert shows(" ".join(own), data.died[rows].sum(), rows.sum(), *ratio), (name, own)


def test_clusters(page, data):
    assert len(page.tables["trajectory-1-clusters"]) == 3
    for name, patients, _, *shares in page.tables["trajectory-1-clusters"]:
        inside = (data.course == name)[data.course.notna()]
        assert shows(" ".join([patients, *shares]), inside.sum(), *inside.groupby(data.treated).mean())


def test_what_foretells_a_cluster(page, data):
    assert page.tables["trajectory-1-markers"]
    for cluster, marker, odds, _ in page.tables["trajectory-1-markers"]:
        known, kind = data[data.course.notna()], Binary()
        kind.events = known.course == cluster
        x = stats.zscore(scores(data[marker.split()[0]])[known.index])
        x = pd.Series(x, known.index)
        assert shows(odds, *kind.regression(x.notna(), np.column_stack([x, x**0, known.treated]))), (cluster, marker)
