"""Logs each test's rows as it ends. A whole run at full scale then writes the tables of docs/validation.md."""

import json
import os
from pathlib import Path

import pytest

from tests.validate import tables

MISSED, KNOWN = "**missed**", "**missed**, known"
SELECTIONS = ("keyword", "markexpr", "deselect", "ignore", "ignore_glob", "lf", "collectonly")


@pytest.fixture
def figure(record_property):
    """Records a row, and returns whether the test may pass. `measured` is a cell, or a list of them.

    `known` says that a miss is no worse than the manual admits. A test with only such misses is an expected failure.
    """

    def record(check, measured, target="", met=None, known=False):
        verdict = "" if met is None else "met" if met else KNOWN if known else MISSED
        cells = measured if isinstance(measured, list) else [measured]
        record_property("row", [check, *map(str, cells), target, verdict])
        return verdict != MISSED

    return record


@pytest.fixture
def lacks(record_property):
    """Names an input without which the test does only a part. It can still fail, and otherwise counts as skipped."""
    return lambda what: record_property("lacks", what)


def is_full_scale():
    return float(os.environ.get("CTIBP_VALIDATE_SCALE", 1)) == 1


def is_whole(config):
    is_all = [Path(each).resolve() for each in config.args] == [Path(__file__).resolve().parent]
    return is_all and is_full_scale() and not any(config.getoption(name, None) for name in SELECTIONS)


def log_of(config):
    return config.rootpath / "results" / ("validation.jsonl" if is_whole(config) else "validation-part.jsonl")


def log(item, outcome, rows=(), seconds=0, measured=False):
    name, *columns = item.get_closest_marker("table", pytest.mark.table("").mark).args
    entry = {"test": item.nodeid, "outcome": outcome, "seconds": round(seconds), "measured": measured}
    entry |= {"table": name, "columns": columns or ["Check", "Measured"], "rows": rows}
    log_of(item.config).parent.mkdir(exist_ok=True)
    with log_of(item.config).open("a", encoding="utf-8") as file:
        file.write(json.dumps(entry) + "\n")


def recorded(item, kind):
    return [value for name, value in item.user_properties if name == kind]


def pytest_configure(config):
    # Each worker has a core. This reaches the workers and the processes that tests start.
    os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")
    if not hasattr(config, "workerinput"):
        log_of(config).unlink(missing_ok=True)


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(config, items):
    """The log begins with every test, in the order of the tables. Long ones run first, so no worker ends alone."""
    if getattr(config, "workerinput", {}).get("workerid", "gw0") == "gw0":
        for item in items:
            log(item, "waiting")
    items.sort(key=lambda item: not item.get_closest_marker("long"))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item):
    yield
    if absent := recorded(item, "lacks"):
        pytest.skip(f"a part needs {', '.join(absent)}")
    if known := [check for check, *_, verdict in recorded(item, "row") if verdict == KNOWN]:
        pytest.xfail(f"as docs/validation.md says: {'; '.join(known)}")


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_makereport(item, call):
    report = yield
    if call.when == "call" or not report.passed:
        rows, is_known = recorded(item, "row"), hasattr(report, "wasxfail")
        # A test asserts after its last row. One that was skipped, or that broke on the way, has not measured.
        has_ended = report.passed or is_known or bool(rows and call.excinfo.errisinstance(AssertionError))
        measured = has_ended and is_full_scale() and not recorded(item, "lacks")
        log(item, "known miss" if is_known else report.outcome, rows, call.duration, measured)
    return report


def pytest_terminal_summary(terminalreporter, config):
    if hasattr(config, "workerinput") or not log_of(config).exists():
        return
    found, page = tables.read(log_of(config)), log_of(config).with_suffix(".md")
    page.write_text(tables.as_report(found), encoding="utf-8")
    # The tests of a file that cannot be imported are not in the log, and their rows would vanish.
    if is_whole(config) and all(each.when != "collect" for each in terminalreporter.getreports("error")):
        tables.rewrite(page := tables.PAGE, found)
    terminalreporter.write_line(f"The tables are in {page}.")
