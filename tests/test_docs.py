"""The manual's examples and links work."""

import re
import shlex
import shutil

import click
import pytest
import yaml
from click.testing import CliRunner

from ctibp.cli.main import COMMANDS, ctibp
from ctibp.settings.load import load_settings
from tests.commands.support import ROOT

PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), ROOT / "sample_data/README.md"])
FENCED = re.compile(r"^```(\w*)\n(.*?)^```", re.DOTALL | re.MULTILINE)
COMMAND = re.compile(rf"\bctibp ((?:{'|'.join(COMMANDS)})\b[^#)\n]*)")
LEAST_PIPELINE = {
    "data": "trial.csv",
    "patient": "id",
    "endpoint": {"time": "t", "unit": "days", "status": "s", "event": 1, "censored": 0},
    "columns": {"x": "real"},
}
every_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.relative_to(ROOT).as_posix())


def examples(page):
    """The arguments of each command line in a code block."""
    text = page.read_text(encoding="utf-8")
    blocks = [match[2] or match[0] for match in re.finditer(rf"{FENCED.pattern}|^    ctibp [^\n]*", text, FENCED.flags)]
    return [shlex.split(line) for block in blocks for line in COMMAND.findall(block)]


def command_named(name):
    return ctibp.get_command(click.Context(ctibp), name)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", FENCED.sub("", page.read_text(encoding="utf-8")), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_every_command_has_an_example():
    assert {name for page in PAGES for name, *_ in examples(page)} == set(COMMANDS)


@every_page
def test_command_lines_parse(page, monkeypatch):
    monkeypatch.setattr(click.Path, "convert", lambda self, value, *_: value)  # the user's files are not here
    for name, *arguments in examples(page):
        command_named(name).make_context(name, arguments, click.Context(ctibp))


@every_page
def test_options_in_the_text_exist(page):
    known = {
        name: {flag for each in command_named(name).params for flag in each.opts + each.secondary_opts}
        for name in COMMANDS
    }
    for span in re.findall(r"`([^`\n]+)`", FENCED.sub("", page.read_text(encoding="utf-8"))):
        first = span.removeprefix("ctibp ").split()[0]
        if first in known or first.startswith("--"):
            options = known.get(first) or set().union(*known.values())
            assert set(re.findall(r"(?<!\S)--[a-z-]+", span)) <= options | {"--help", "--version"}, span


@every_page
def test_pipeline_examples_are_valid(page, tmp_path):
    for language, block in FENCED.findall(page.read_text(encoding="utf-8")):
        if language == "yaml":
            given = {key.removesuffix("s") for key in yaml.safe_load(block)}
            rest = {key: value for key, value in LEAST_PIPELINE.items() if key.removesuffix("s") not in given}
            (tmp_path / "trial.yaml").write_text(block + (yaml.safe_dump(rest) if rest else ""), encoding="utf-8")
            load_settings(tmp_path / "trial.yaml")


@every_page
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        target = page.parent / path if path else page
        assert target.exists() and (not anchor or anchor in anchors(target)), f"{path}#{anchor}"


def test_the_examples_on_the_simulated_sample_run(tmp_path, monkeypatch):
    """The walk from discovery to confirmation makes `results`, which the other pages go on with."""
    for folder in ("pipelines", "sample_data"):
        shutil.copytree(ROOT / folder, tmp_path / folder)
    monkeypatch.chdir(tmp_path)
    lines = [line for name in ("confirm", "explain", "benefit", "reuse") for line in examples(ROOT / f"docs/{name}.md")]
    lines = [line for line in lines if not {"DIR", "OLD"} & set(line)]
    assert len(lines) > 12
    for line in lines:
        result = CliRunner().invoke(ctibp, line, catch_exceptions=False)
        assert result.exit_code == 0, (line, result.output)
