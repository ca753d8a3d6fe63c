"""The on-treatment section's numbers against the files that were read."""

import html
import re

import numpy as np
import pandas as pd
import pytest
import yaml
from scipy import stats

import ctibp
from tests.commands.support import PIPELINE, tiny_table, write_trial
from tests.commands.test_trajectories import TRUTH, write
from tests.features.trajectories.courses import SHAPES
from tests.report.oracle import Binary, Survival, Z, log_rank_scores, normal_scores, shuffled_p
from tests.report.reading import Page, is_near, shows

WEEK_12 = 12 * 7 / 30.4375


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("on-treatment")
    endpoints = [
        PIPELINE["endpoint"] | {"name": "pfs"},
        {"name": "NK", "column": "nk_0", "better": "higher", "unit": "cells"},
    ]
    pipeline = yaml.safe_load(write(folder, endpoints=endpoints).read_text())
    del pipeline["endpoint"], pipeline["columns"]["nk_*"]
    (folder / "trial.yaml").write_text(yaml.safe_dump(pipeline, sort_keys=False))
    return ctibp.run(folder / "trial.yaml", folder / "out", jobs=1)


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
            x = normal_scores(values) if "per SD" in name else values
            ratio = Survival().contrast(rows, x, table=data) if rows.any() else ()
            assert shows(" ".join(own), data.died[rows].sum(), rows.sum(), *ratio), (name, own)


def test_visits_keep_their_unit_on_another_endpoints_page(run):
    assert "Up to 2.76 months, the" in Page(run.folder / "questions/nk").text


def q_values(p):
    return dict(zip(p, stats.false_discovery_control(list(p.values())), strict=True))


def test_q_values_between_the_arms(page, data):
    printed = {name: cells[-1] for name, *cells in page.tables["between-arms"] if re.search(r"\d", cells[-1])}
    q = q_values({name: shuffled_p(normal_scores(measurement(name, data)[0]), data.treated, 0) for name in printed})
    assert len(q) == 4 and all(is_near(printed[name], q[name]) for name in q), (printed, q)


def test_q_values_within_the_arms(page, data):
    """The page's tails for a share are exact, and differ from these normal ones."""
    printed, p = {}, {}
    for name, *cells in page.tables["within-arms"]:
        values, landmark = measurement(name, data)
        for arm, cell in ((False, cells[2]), (True, cells[5])):
            if (rows := (data.treated == arm) & values.notna() & (data.time > landmark)).any():
                printed[name, arm] = cell
                p[name, arm] = shuffled_p(normal_scores(values[rows]), log_rank_scores(data[rows]), 0)
    q = q_values(p)
    assert len(q) == 12 and all(is_near(printed[key], q[key], 0.35) for key in q), (printed, q)


def test_the_sentences(page, data):
    sentences = re.findall(r"(?i)<li>(higher shrinkage|course of .*?) went with (.*?), from (\S+) months", page.source)
    assert len(sentences) > 2
    for name, relations, start in sentences:
        name = html.unescape(name).removeprefix("Higher ").replace("size: ", "size ")
        values, landmark = measurement(name, data)
        x = normal_scores(values) if name == "shrinkage" else values
        assert shows(start, landmark)
        for way, arm, ratio in re.findall(r"(better|worse) pfs on (\w+).*?\(HR ([\d.]+)", relations) or pytest.fail():
            rows = (data.treated == (arm != "Placebo")) & values.notna() & (data.time > landmark)
            expected = Survival().contrast(rows, x, table=data)[0]
            assert shows(ratio, expected) and (way == "worse") == (expected > 1)


def test_a_clusters_final_change(run, page, data):
    """The curve's end, against each member's own change along the shape that the cluster was simulated from."""
    visits = pd.read_csv(run.folder.parent / "scans.csv", index_col="id")
    for name, _, change, *_ in page.tables["trajectory-1-clusters"]:
        members = data.index[data.course == name]
        shape = SHAPES[np.bincount(TRUTH[members]).argmax()]
        own = [np.polyfit(shape(visits.week[each]), np.log(visits["size"][each]), 1)[0] * shape(12) for each in members]
        estimate, lower, upper = np.log1p(np.array(re.findall(r"[-+][\d.]+", change), dtype=float) / 100)
        assert lower < np.mean(own) < upper and abs(estimate - np.mean(own)) < 0.04, (change, np.mean(own))
        # The model knows no shape in advance, so it cannot be surer than this, nor vaguer than its patients' spread.
        assert stats.sem(own) < (upper - lower) / (2 * Z) < np.std(own), change


def test_the_sentence_on_a_difference(tmp_path):
    table = tiny_table(120).drop(columns="drug_0")
    treated = table.group != "Placebo"
    table["drug_0"] = np.random.default_rng(3).normal(0.8 * treated).round(2)
    run = ctibp.run(write_trial(tmp_path, table), tmp_path / "out", jobs=1)
    medians, q = re.search(r"Median drug_0 was (.*?) \((q.*?)\)", Page(run.folder).text).groups()
    assert shows(medians, table.drug_0[treated].median(), table.drug_0[~treated].median())
    assert is_near(q, shuffled_p(normal_scores(table.drug_0), treated, 0))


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
        x = stats.zscore(normal_scores(data[marker.split()[0]])[known.index])
        x = pd.Series(x, known.index)
        assert shows(odds, *kind.regression(x.notna(), np.column_stack([x, x**0, known.treated]))), (cluster, marker)
