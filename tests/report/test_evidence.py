"""The page and the files agree to the last printed digit, where the data give a test's figures only nearly."""

import re

import pandas as pd
import pytest

from tests.report.reading import Page, shows, with_interval


@pytest.fixture(scope="module")
def page(folder):
    return Page(folder)


def rows_of(folder, name):
    return pd.read_csv(folder / f"{name}.csv").to_dict("records")


def p_and_q(row):
    return [row[f"{flag}_{value}"] for flag in ("predictive", "prognostic") for value in "pq"]


@pytest.mark.parametrize(
    ("table", "file"), [("subpopulation-table", "subpopulations"), ("joint-subpopulations", "joint/subpopulations")]
)
def test_subpopulations(page, folder, table, file):
    rows, pattern = {frozenset(row["subpopulation"].split()): row for row in rows_of(folder, file)}, ""
    for name, *cells in page.tables[table]:
        if not cells:
            pattern = name
            continue
        signs = re.sub(r"Not in (\w+)", r"\1-", re.sub(r"(\w+) members", r"\1+", f"{name} {pattern}"))
        row = rows.pop(frozenset(re.findall(r"[\w+-]+", signs)))
        for cell, key in zip(cells, ("size", "events", "mean_time", "median_time"), strict=True):
            assert shows(cell, *with_interval(row, key))
    assert not rows


def test_features(page, folder):
    for cells, row in zip(page.tables["feature-table"], rows_of(folder, "features"), strict=True):
        assert shows(" ".join(cells[4:]), row["markers"], row["replicability"], *p_and_q(row))
        if row["predictive"]:
            assert shows(page.text_of("plain-certainty").partition("(")[2], row["predictive_q"], row["support"])


def test_biomarkers(page, folder):
    rows = {row["column"]: row for row in rows_of(folder, "biomarkers")}
    assert len(page.tables["biomarker-table"]) == len(rows)
    for cells in page.tables["biomarker-table"]:
        row = rows[cells[0].split()[0]]
        assert shows(" ".join(cells[index] for index in (2, 3, 7, 8)), *p_and_q(row))
        for cell, side in ((cells[5], "inside"), (cells[6], "outside")):
            assert shows(cell.partition("shrunken")[2], row[f"shrunken_{side}"])
        assert bool(re.search("flagged|through", cells[3])) == row["predictive"]
        assert bool(re.search("flagged|through", cells[8])) == row["prognostic"]


def test_forest(page, folder):
    lines, rows = page.tables["forest"][1:-1], rows_of(folder, "forest")[1:]
    for head, inside, outside, *own in zip(lines[::3], lines[1::3], lines[2::3], rows[::2], rows[1::2], strict=True):
        assert shows(f"{head[1]} {inside[4]} {outside[4]}", own[0]["interaction_p"], *(row["shrunken"] for row in own))
        assert ("flagged" in head[1]) == own[0]["predictive"]


def test_signatures(page, folder):
    for feature, rows in pd.read_csv(folder / "signatures.csv").groupby("feature"):
        significant = rows[rows.significant].head(12).to_dict("records")
        for (name, *cells), row in zip(page.tables[f"{feature}-signature"], significant, strict=False):
            assert name.startswith(row["column"])
            assert shows(" ".join(cells), row["members"], row["others"], *with_interval(row, "effect"), row["q"])
