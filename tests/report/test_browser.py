import json

import pytest
from selenium.webdriver.support.select import Select

from tests.report.browser import chromium, layout_faults, printed, show


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


def column(browser, index):
    return browser.execute_script(
        "return [...document.querySelectorAll('#biomarker-table tbody tr:not([hidden])')]"
        f".map((row) => row.cells[{index}].firstChild?.textContent.trim())"
    )


def requests(browser):
    events = [json.loads(entry["message"])["message"] for entry in browser.get_log("performance")]
    urls = [each["params"]["request"]["url"] for each in events if each["method"] == "Network.requestWillBeSent"]
    return [url for url in urls if not url.startswith(("data:", "chrome"))]


def test_it_sorts_and_searches_offline_without_errors(browser, folder, results):
    address, table = (folder / "report.html").as_uri(), results.analysis.biomarkers
    requests(browser)
    show(browser, folder / "report.html", 1280)
    headings = browser.find_elements("css selector", "#biomarker-table thead tr:last-child th")
    p_values = table.set_index("column").prognostic_p
    for ascending in (True, False):  # untested columns stay last
        headings[7].click()
        expected = p_values.sort_values(ascending=ascending).tolist()
        assert p_values[column(browser, 0)].tolist() == pytest.approx(expected, rel=1e-5, abs=0, nan_ok=True)
    headings[0].send_keys("\n")
    assert column(browser, 0)[:2] == sorted(table.column)[:2]
    browser.find_element("css selector", "input[type=search]").send_keys("CD16")
    assert sorted(column(browser, 0)) == sorted(name for name in table.column if "cd16" in name) != []
    assert browser.get_log("browser") == []
    assert requests(browser) == [address]


def test_a_filtered_table_says_so_on_paper(browser, folder, results, tmp_path):
    table = results.analysis.biomarkers
    show(browser, folder / "report.html", 1280)
    flags = Select(browser.find_element("css selector", ".search select"))
    flags.select_by_value("predictive")
    assert sorted(column(browser, 0)) == sorted(table.column[table.predictive]) != []
    notice = f"Filtered: {table.predictive.sum()} of {len(table)} rows (predictive)"
    assert notice in [text for text, _ in printed(browser, tmp_path / "report.pdf")]
    flags.select_by_value("")
    assert len(column(browser, 0)) == len(table)
    assert "Filtered" not in browser.find_element("id", "biomarker-table").text


@pytest.fixture
def pages(folder, hostile_folder, asked):
    return [each / "report.html" for each in (folder, hostile_folder, asked.folder, asked.folder / "questions/pain")]


@pytest.mark.parametrize("width", [390, 820, 1280])
def test_nothing_overlaps_or_is_cut_off(browser, pages, width):
    for page in pages:
        show(browser, page, width)
        assert layout_faults(browser) == [], page
        assert browser.get_log("browser") == []


def test_the_first_screen_has_all_the_answers(browser, folder):
    show(browser, folder / "report.html", 1280, 800)
    assert browser.execute_script("return document.querySelector('.answers').getBoundingClientRect().bottom") <= 800


def test_print_is_readable(browser, pages, tmp_path):
    for page in pages[1:3]:
        show(browser, page, 1280)
        assert min(size for _, size in printed(browser, tmp_path / "report.pdf")) >= 8, page


def test_figures_have_names(browser, asked):
    show(browser, asked.folder / "report.html", 1280)
    names = [each.accessible_name for each in browser.find_elements("css selector", ".drawings > svg, .chart")]
    assert all(names) and "Kaplan-Meier curves of overall survival: KRAS: mutant" in names


def test_each_question_is_a_click_away(browser, asked):
    show(browser, asked.folder / "report.html", 390)
    for link, title in (
        ("Pain", "Pain"),
        ("Response", "Response"),
        ("Overview of all 3 questions", "Overall survival"),
    ):
        browser.find_element("link text", link).click()
        assert browser.title == f"{title}: 1.0 mg or 5.0 mg against placebo"
