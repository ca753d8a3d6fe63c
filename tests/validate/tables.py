"""Turns the log of a validation run into tables, and puts them in the manual.

python -m tests.validate.tables LOG... does that by hand. A test's last entry counts, so a second log can mend a first.
"""

import json
import re
import sys
from pathlib import Path

PAGE = Path(__file__).parents[2] / "docs/validation.md"
TABLE = re.compile(r"^<!-- table: (?P<name>.+) -->\n(?P<lines>(?:\|.*\n)*)", re.MULTILINE)
STALE = "| *The last run did not finish these checks, so their figures are from an earlier one.* |\n"


def read(*logs):
    """Each table's tests, in the order in which they were first logged."""
    entries = (json.loads(line) for log in logs for line in Path(log).read_text(encoding="utf-8").splitlines())
    tables = {}
    for test in {entry["test"]: entry for entry in entries}.values():
        if test["table"]:
            tables.setdefault(test["table"], []).append(test)
    return tables


def render(tests):
    header = [*tests[0]["columns"], "Target", ""]
    rows = [header, ["---"] * len(header), *(row for test in tests for row in test["rows"])]
    return "".join(f"| {' | '.join(cells)} |\n" for cells in rows)


def as_report(tables):
    return "".join(f"## {name}\n\n{render(tests)}\n" for name, tests in tables.items())


def rewrite(page, tables):
    """A table is replaced only if all its tests measured in full. Otherwise it stays, and says that it is older."""

    def replaced(match):
        tests = tables.get(match["name"], [])
        is_whole = tests and all(test["measured"] for test in tests)
        lines = render(tests) if is_whole else match["lines"].removesuffix(STALE) + STALE
        return f"<!-- table: {match['name']} -->\n{lines}"

    page.write_text(TABLE.sub(replaced, page.read_text(encoding="utf-8")), encoding="utf-8")


if __name__ == "__main__":
    rewrite(PAGE, read(*sys.argv[1:]))
