"""The product as users install it: into clean environments outside the checkout, with nothing compiled yet."""

import os
import re
import shutil
import subprocess
import sys
import tomllib
import venv
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest

from tests.commands.support import ROOT, contents

COMPILING = "Compiling"
TEST_TOOLS = ("hypothesis", "openpyxl", "pytest", "scikit-learn", "selenium")


@pytest.fixture(autouse=True)
def checkout_out_of_sight(monkeypatch):
    """Or pip would find ctibp installed already."""
    monkeypatch.delenv("PYTHONPATH", raising=False)


def succeed(*command, **options):
    done = subprocess.run([*map(str, command)], capture_output=True, text=True, timeout=1800, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done


@contextmanager
def row(figure, check):
    """Says whether the assertions inside hold."""
    try:
        yield
    except AssertionError:
        figure(check, "no", "yes", False)
        raise
    figure(check, "yes", "yes", True)


def copy_of_the_checkout(folder):
    """With changes that are not committed yet, and without anything that git ignores."""
    names = succeed("git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=ROOT).stdout
    for name in names.split("\0"):
        if (ROOT / name).is_file():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, folder / name)
    return folder


def as_wheel(source):
    succeed(sys.executable, "-m", "pip", "wheel", "--no-deps", "--wheel-dir", source / "dist", source)
    return next(source.glob("dist/ctibp-*.whl"))


def as_git_url(source):
    author = ("-c", "user.name=test", "-c", "user.email=test@example.invalid")
    for command in (["init"], ["add", "."], [*author, "commit", "-m", "Test"]):
        succeed("git", *command, cwd=source)
    return f"git+{source.as_uri()}"


def install_simulate_and_run(form, folder):
    package = form(copy_of_the_checkout(folder / "source"))
    venv.create(folder / "environment", with_pip=True)
    programs = folder / "environment/bin"
    succeed(programs / "pip", "install", package)
    shutil.rmtree(folder / "source")
    options = {"cwd": folder, "env": {"HOME": str(folder)}}
    succeed(programs / "ctibp", "simulate", "--out", "trial", **options)
    (pipeline,) = folder.glob("trial/*.yaml")
    assert COMPILING in succeed(programs / "ctibp", "run", pipeline, "--out", "out", **options).stderr
    assert "</html>" in (folder / "out/report.html").read_text()
    shutil.rmtree(folder / "environment")


@pytest.mark.long
@pytest.mark.table("commands")
def test_a_clean_install_simulates_runs_and_reports(tmp_path, figure):
    with row(figure, "Installed from a wheel or a git URL, `simulate` and then `run` give a report"):
        for form in (as_wheel, as_git_url):
            install_simulate_and_run(form, tmp_path / form.__name__)


def oldest_allowed():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    extras = (each for name, extra in project["optional-dependencies"].items() if name != "dev" for each in extra)
    return [re.sub(r">=([\w.]+).*", r"==\1", each) for each in (*project["dependencies"], *extras)]


@pytest.mark.long
@pytest.mark.table("commands")
def test_the_oldest_libraries_that_we_allow_pass_the_tests(tmp_path, figure):
    venv.create(tmp_path / "environment", with_pip=True)
    programs, source = tmp_path / "environment/bin", copy_of_the_checkout(tmp_path / "source")
    folders = [f"tests/{name}" for name in ("cli", "commands", "compiled", "data", "store")]
    with row(figure, "The tests of input, commands and storage pass with the oldest libraries that are allowed"):
        succeed(programs / "pip", "install", source, *oldest_allowed(), *TEST_TOOLS)
        succeed(programs / "pytest", *folders, cwd=source, env={"HOME": str(tmp_path), "PATH": os.environ["PATH"]})
    shutil.rmtree(tmp_path / "environment")


@pytest.fixture
def installed(tmp_path):
    """Runs the simulated sample from a copy of the package, in an environment that holds only what is given."""
    shutil.copytree(ROOT / "ctibp", tmp_path / "site/ctibp", ignore=shutil.ignore_patterns("__pycache__"))
    pipeline = ROOT / "pipelines/simulated.yaml"
    # Root writes anywhere, unless it gives that right up.
    unprivileged = ["setpriv", "--bounding-set=-dac_override"] if os.geteuid() == 0 else []

    def run(out, *options, **environment):
        command = (sys.executable, "-m", "ctibp", "run", pipeline, "--out", tmp_path / out, *options)
        return succeed(*unprivileged, *command, cwd=tmp_path / "site", env=environment)

    return run


@pytest.mark.long
def test_two_simultaneous_first_runs_and_then_an_upgrade(installed, tmp_path):
    home = {"HOME": str(tmp_path / "home")}
    with ThreadPoolExecutor(2) as threads:
        assert all(COMPILING in done.stderr for done in threads.map(lambda out: installed(out, **home), "ab"))
    assert COMPILING not in installed("c", **home).stderr
    assert contents(tmp_path / "a") == contents(tmp_path / "b") == contents(tmp_path / "c")

    # numba's own cache would miss this: the changed constant is not in the file of the kernel that Python calls.
    callee = tmp_path / "site/ctibp/compiled/draws.py"
    source = callee.read_text()
    callee.write_text(source.replace("0x9E3779B97F4A7C15", "0x9E3779B97F4A7C17"))
    assert callee.read_text() != source
    assert COMPILING in installed("c", **home).stderr
    assert contents(tmp_path / "c/model") != contents(tmp_path / "a/model")


def test_a_user_without_an_account_gets_a_report(tmp_path):
    as_nobody = "import pwd; pwd.getpwuid = {}.__getitem__; from ctibp.cli.main import main; main()"
    job = ("run", ROOT / "pipelines/simulated.yaml", "--out", "out", "--quiet")
    done = succeed(sys.executable, "-c", as_nobody, *job, cwd=tmp_path, env={"PYTHONPATH": str(ROOT)})
    assert done.stderr == "" and [path.name for path in tmp_path.iterdir()] == ["out"]
    assert (tmp_path / "out/report.html").exists()


def test_a_read_only_install_without_a_writable_home(installed, tmp_path):
    subprocess.run(["chmod", "-R", "a-w", tmp_path / "site"], check=True)
    before = contents(tmp_path / "site")
    done = installed("out", "--quiet", HOME=str(tmp_path / "site/no_home"), TMPDIR=str(tmp_path))
    assert done.stdout == done.stderr == "" and (tmp_path / "out/report.html").exists()
    assert contents(tmp_path / "site") == before
