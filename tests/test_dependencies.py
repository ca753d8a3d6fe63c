import ast
import re
import sys
import tomllib
from importlib.metadata import packages_distributions

from tests.commands.support import ROOT

LOADED_BY_NAME = {"pyreadstat", "python_calamine"}


def imported():
    for path in (ROOT / "ctibp").rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import):
                yield from (alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                yield node.module


def test_what_is_imported_is_declared_with_a_floor_and_nothing_else_is():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    extras = (each for name, extra in project["optional-dependencies"].items() if name != "dev" for each in extra)
    declared = {each.partition(">=")[0] for each in (*project["dependencies"], *extras)}
    modules = {name.partition(".")[0] for name in imported()} - {"ctibp", *sys.stdlib_module_names} | LOADED_BY_NAME
    homes = packages_distributions()
    assert {re.sub("[_.]", "-", homes[module][0]).lower() for module in modules} == declared
