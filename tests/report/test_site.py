"""The report and the later commands' pages as one site."""

import re
import shutil
from urllib.parse import unquote

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from scipy import stats

from ctibp.cli.main import ctibp
from ctibp.report import site
from tests.commands.support import contents
from tests.report import oracle
from tests.report.browser import chromium, layout_faults, show
from tests.report.oracle import EVERYONE, TABLE, Survival
from tests.report.reading import Page, shows

QUICKLY = {
    "benefit": ["--jobs", "1"],
    "calibrate": ["--replicates", "6", "--jobs", "1"],
    "explain": ["--feature", "F1,mut"],
}


@pytest.fixture(scope="module")
def out(asked, tmp_path_factory):
    """The run's folder, after every command that the report suggests."""
    folder = tmp_path_factory.mktemp("site")
    shutil.copytree(asked.folder, out := folder / "the run", symlinks=True)
    oracle.make_table(400).rename(lambda patient: f"Q{patient}").to_csv(folder / "trial.csv")
    (folder / "other.yaml").write_text(oracle.PIPELINE.replace("ORACLE", "second"))
    paths = {"DIR": out, "PIPELINE": asked.folder.parent / "trial.yaml", "OTHER_PIPELINE": folder / "other.yaml"}
    for step in site.steps(asked.cohort.questions[0], "finding"):
        _, name, *arguments = (
            re.sub("^[A-Z_]+", lambda word: str(paths[word[0]]), each) for each in step.command.split()
        )
        assert (
            CliRunner().invoke(ctibp, [name, *arguments, *QUICKLY.get(name, ())], catch_exceptions=False).exit_code == 0
        )
    return out


def test_every_link_leads_somewhere(out):
    for page in out.rglob("*.html"):
        for address in re.findall(r'<a [^>]*href="([^"#]+)', page.read_text(encoding="utf-8")):
            assert (page.parent / unquote(address)).is_file(), (page, address)


@pytest.mark.parametrize("step", site.STEPS, ids=lambda step: step.page)
def test_each_page_names_its_trial_and_links_back(out, step):
    page = Page(out, step.page)
    assert f'href="{step.page}"' in Page(out).source
    assert "The ORACLE trial" in page.text and 'href="../report.html"' in page.source


def test_the_runs_own_files_are_untouched(asked, out):
    before = {name: data for name, data in contents(asked.folder).items() if name != "ctibp.log"}
    assert before.items() <= contents(out).items()


def test_the_score_says_how_to_use_it_and_what_it_means_for_treatment(out):
    page, totals = Page(out, "explain/explain.html"), 0
    columns = {"Albumin": TABLE.alb, "CRP": TABLE.crp, "LDH": TABLE.ldh, "Age": TABLE.age}
    for condition, points in page.tables["score-1"]:
        name, above, cut = re.match(r"(\w+) is (above )?([\d.]+) \S+", condition).groups()
        totals += int(points) * ((columns[name] > float(cut)) == bool(above))
    selected = totals >= int(re.search(r"A total of (\d+) or more selects", page.text_of("how-1"))[1])
    numbers = page.text_of("treatment-1").partition("placebo: ")[2].partition("Response")[0]
    expected = [number for rows in (selected, ~selected) for number in (rows.sum(), *abs(Survival().gain(rows)))]
    assert shows(numbers, *expected), numbers
    assert "no reason to give or withhold the drug" in page.text_of("group-1")
    assert "KRAS: mutant" in page.text_of("group-2")


def test_the_confirmations_effects_in_both_trials(out):
    second = oracle.make_table(400)
    lines = Page(out, "confirmation/confirmation.html").tables["effects-1"]
    for (title, _), first, _, again in (lines[:4], lines[4:8]):
        for (_, *cells), table in ((first, TABLE), (again, second)):
            rows = table.mut == (title == "KRAS: mutant")
            assert shows(" ".join(cells), rows.sum(), *Survival().contrast(rows, table.rx > 0, table=table)), cells


def test_the_plans_shares_effects_and_events(out):
    """Events are near Schoenfeld's formula, which asks too few for a strong effect."""
    everyone, enriched, *_ = Page(out, "plan/plan.html").tables["designs-1"]
    for (_, share, effect, events, patients, screened, *_), rows in ((everyone, EVERYONE), (enriched, TABLE.mut == 0)):
        expected, events, patients, screened = (
            float(cell.split()[0].replace(",", "")) for cell in (effect, events, patients, screened)
        )
        assert shows(f"{share} {effect.partition('seen')[2]}", rows.mean(), Survival().contrast(rows)[0])
        assert 0.95 < events / (2 * stats.norm.ppf([0.975, 0.8]).sum() / np.log(expected)) ** 2 < 1.25
        assert events == pytest.approx(patients * TABLE.died[rows].mean(), rel=0.05, abs=2)
        assert screened == pytest.approx(patients / rows.mean(), abs=1)


def test_the_benefit_pages_groups(out):
    """Its estimates are adjusted for prognosis, so each need only be near the arms' plain difference."""
    page, patients = Page(out, "benefit/benefit.html"), pd.read_csv(out / "benefit/patients.csv", index_col="patient")
    ranks, below = patients.held_out_benefit.rank(method="first"), 0
    for _, size, _, observed in page.tables["check-table"]:
        rows, below = ranks.between(below + 1, below + int(size)), below + int(size)
        _, lower, upper = Survival().gain(rows)
        assert lower < float(observed.split()[0]) < upper
    assert below == len(TABLE)
    _, lower, upper = Survival().gain(EVERYONE)
    assert lower < float(re.search(r"The average benefit is (\S+)", page.text)[1]) < upper
    assert sum(int(size) for _, size, _ in page.tables["rule-table"]) == len(TABLE)


def test_calibrations_headline_is_the_smallest_effect_that_could_be_found(out):
    best = pd.read_csv(out / "calibration/detectable.csv").nlargest(1, "hazard_ratio").iloc[0]
    headline = Page(out, "calibration/calibration.html").text.partition("The smallest effect")[2].partition(". A")[0]
    assert shows(headline, 0.8, best.hazard_ratio, best.share)


def test_the_later_pages_fit_every_screen(out):
    with chromium() as browser:
        for step in site.STEPS:
            for width in (390, 1280):
                show(browser, out / step.page, width)
                assert layout_faults(browser) == [], (step.page, width)
