import csv
import re
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from xml.etree import ElementTree

import matplotlib as mpl
import numpy as np
import pytest

from ctibp.report import gallery
from ctibp.report.rows import markers
from ctibp.report.tables import read_csv
from ctibp.simulation.scenarios import simulate
from tests.report.cases import hostile, results_of, with_diagnostics, write
from tests.report.reading import Page


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_sections_come_in_order_and_every_figure_is_a_file(folder):
    page = Page(folder)
    sections = ["summary", "verdict", "trial", "subpopulations", "features", "biomarkers", "details"]
    assert [name for name in page.ids if name in sections] == sections
    assert len(set(page.ids)) == len(page.ids)
    assert set(re.findall(r'(?:href="|url\()#([^")]+)', page.source)) <= set(page.ids)
    assert {path.stem for path in (folder / "figures").iterdir()} == set(page.figures)
    for name, texts in page.figures.items():
        drawing = ElementTree.parse(folder / "figures" / f"{name}.svg")
        in_its_table = {cell for row in page.tables.get(name, ()) for cell in row if cell}
        assert {text.text for text in drawing.iterfind(".//{*}text")} >= {*texts, *in_its_table} != set()
    assert all("PFS (months)" in texts for name, texts in page.figures.items() if "survival" in name)


def test_a_finding_is_stated_with_its_limits(folder, results):
    text, features = Page(folder).text, results.analysis.features
    (name,) = features.feature[features.predictive]
    assert f"In an exploratory search, patients in group {name} (" in text
    assert "Do not select patients for treatment on this search alone" in text
    assert "no proof of a uniform effect" not in text
    assert "T1 has no treatment hazard ratio" in text
    assert "The joint fit is descriptive" in text
    assert "303 in the export 3 left out (exclusions.csv): 2 · no arm 1 · no time" in text
    assert "The seed was 1" in text
    assert f"trial.csv (SHA-256 {'ab' * 32})" in text


def test_no_finding_is_no_proof_and_is_still_ranked(featureless, tmp_path):
    page = Page(write(featureless, tmp_path))
    assert "No group of patients was shown to gain more or less than the rest" in page.text
    assert "Of 0 features and 20 columns tested, none was flagged" in page.text
    assert "no proof of a uniform effect" in page.text
    assert "No global feature was found" in page.text
    assert "because no column was measured on treatment" in page.text
    best = featureless.analysis.biomarkers.assign(q=lambda table: table.predictive_q.clip(upper=0.5))
    best = best.sort_values(["q", "predictive_p"])
    assert [cells[0] for cells in page.tables["ranking"]] == list(best.column[:5])
    assert not (tmp_path / "joint").exists()


def test_a_fit_that_has_not_converged_says_so_beside_the_verdict(featureless, tmp_path):
    diagnostics = replace(featureless.fit.diagnostics, converged=False, warnings=("It has not converged.",))
    text = Page(write(with_diagnostics(featureless, diagnostics), tmp_path)).text
    assert text.index("It has not converged.") < text.index("Patient flow")
    assert "did not meet its convergence criteria" in text


@pytest.mark.parametrize("lack", ["events in one arm", "variation", "baseline columns"])
def test_what_cannot_be_estimated_is_never_a_number(lack, tmp_path):
    trial = simulate("reference", seed=2, patients=60).trial
    cells = trial.measurements
    if lack == "events in one arm":
        trial = replace(trial, endpoint=replace(trial.endpoint, event=trial.endpoint.event & ~trial.treated))
    elif lack == "variation":
        trial = replace(trial, measurements=replace(cells, values=np.ones_like(cells.values), bounds=0 * cells.bounds))
    else:
        trial = replace(trial, measurements=cells.on_treatment())
    text = Page(write(results_of(trial), tmp_path)).text
    assert "could not be tested" in text
    assert not re.findall(r"\b(?:nan|inf|None)\b", text)


def test_users_text_stays_text(hostile_folder, hostile_results):
    page = Page(hostile_folder)
    assert "img" not in page.tags
    assert [cells[0] for cells in page.tables["arms"]] == [hostile("Placebo"), hostile("Drug")]
    assert any("$\\oops{{7*7}}$" in text for text in page.figures["survival"])
    for path in (hostile_folder / "figures").iterdir():
        ElementTree.parse(path)
    for path in hostile_folder.glob("*.csv"):
        with path.open(newline="", encoding="utf-8") as file:
            assert not [cell for row in csv.reader(file) for cell in row if cell.startswith("=")]
    assert tuple(read_csv(hostile_folder / "patients.csv").patient) == hostile_results.trial.patients


def test_no_patient_is_named(folder, results):
    source = Page(folder).source + (folder / "summary.json").read_text(encoding="utf-8")
    assert not [patient for patient in (*results.trial.patients, "left-1") if patient in source]


def test_the_same_bytes_whatever_the_users_matplotlib_settings(results, folder, tmp_path):
    with mpl.rc_context({"font.size": 30, "text.usetex": True, "svg.image_inline": False, "axes.grid": True}):
        assert contents(write(results, tmp_path)) == contents(folder)


def test_a_drawing_keeps_nothing_of_those_before_it_or_beside_it(results, folder, hostile_results, tmp_path):
    """The other trial's levels are long enough to be slanted."""
    with ThreadPoolExecutor(2) as threads:
        _, again = threads.map(write, (hostile_results, results), (tmp_path / "other", tmp_path / "again"))
    assert contents(again) == contents(folder)
    assert any("rotate(-60" in path.read_text() for path in (tmp_path / "other/figures").iterdir())


def test_too_much_for_the_page_is_left_to_the_files(results, tmp_path, monkeypatch):
    monkeypatch.setattr(markers, "MOST_MARKERS", 60)
    monkeypatch.setattr(gallery, "MOST_BYTES", 250_000)
    page, table = Page(write(results, tmp_path)), results.analysis.biomarkers
    shown = {cells[0].split()[0] for cells in page.tables["biomarker-table"]}
    assert len(shown) == 60
    assert shown >= set(table.column[(table.predictive_q <= 0.05) | (table.prognostic_q <= 0.05)])
    assert "The table has 60 of the 86 columns" in page.text
    assert page.figures["survival"]
    assert not page.figures["T1-survival"]
    assert 'href="figures/T1-survival.svg"' in page.source
    assert (tmp_path / "figures" / "T1-survival.svg").exists()
