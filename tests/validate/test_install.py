"""The product as users install it: into clean environments outside the checkout, with nothing compiled yet."""

import os
import re
import shutil
import subprocess
import sys
import tomllib
import venv
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.commands.support import ROOT, call, contents

COMPILING = "Compiling"


def succeed(*command, **options):
    done = call(*command, program=(), **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done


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


@pytest.mark.parametrize("form", [as_wheel, as_git_url], ids=["wheel", "git URL"])
def test_a_clean_install_simulates_runs_and_reports(form, tmp_path, figure, request):
    package = form(copy_of_the_checkout(tmp_path / "source"))
    venv.create(tmp_path / "environment", with_pip=True)
    programs = tmp_path / "environment/bin"
    succeed(programs / "pip", "install", package)
    shutil.rmtree(tmp_path / "source")
    options = {"cwd": tmp_path, "env": {"HOME": str(tmp_path)}}
    succeed(programs / "ctibp", "simulate", "--out", "trial", **options)
    (pipeline,) = tmp_path.glob("trial/*.yaml")
    assert COMPILING in succeed(programs / "ctibp", "run", pipeline, "--out", "out", **options).stderr
    assert "</html>" in (tmp_path / "out/report.html").read_text()
    shutil.rmtree(tmp_path / "environment")
    figure(f"Installed from a {request.node.callspec.id}: `simulate`, then `run`", "a report", "a report", True)


def oldest_allowed():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    extras = (each for name, extra in project["optional-dependencies"].items() if name != "dev" for each in extra)
    return [re.sub(r">=([\w.]+).*", r"==\1", each) for each in (*project["dependencies"], *extras)]


def test_the_oldest_libraries_that_we_allow_pass_the_tests(tmp_path, figure):
    venv.create(tmp_path / "environment", with_pip=True)
    programs, source = tmp_path / "environment/bin", copy_of_the_checkout(tmp_path / "source")
    succeed(programs / "pip", "install", source, *oldest_allowed(), "pytest", "hypothesis", "lifelines", "openpyxl")
    folders = [f"tests/{name}" for name in ("cli", "commands", "compiled", "data", "store")]
    succeed(programs / "pytest", *folders, cwd=source, env={"HOME": str(tmp_path), "PATH": os.environ["PATH"]})
    shutil.rmtree(tmp_path / "environment")
    figure("Tests of input, commands and storage, with every dependency at its floor", "pass", "pass", True)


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
