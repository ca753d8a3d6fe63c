"""How the pages find each other. A later command never rewrites the report, so each has a usual place."""

import os
import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import Literal, NamedTuple
from urllib.parse import quote

from ctibp.data.cohort import Question

REPORT = "report.html"


class Home(NamedTuple):
    """What a page is about, and the way back."""

    trial: str
    report: str = ""  # its address from the page; empty if there is none


Result = Literal["finding", "leads", "nothing"]


class Step(NamedTuple):
    """A later command. DIR stands for the run's folder, and PIPELINE for its pipeline file."""

    purpose: str
    command: str
    page: str  # where it writes, from the run's folder
    advised_after: tuple[Result, ...]
    needs_control: bool = False
    takes: tuple[str, ...] = ("--question",)
    options: str = ""  # for one question, quoted for a shell


STEPS = (
    Step("Get a bedside rule for a group", "ctibp explain DIR", "explain/explain.html", ("finding",), takes=()),
    Step(
        "Estimate each patient's gain",
        "ctibp benefit DIR",
        "benefit/benefit.html",
        ("finding", "leads"),
        needs_control=True,
    ),
    Step(
        "Size the next trial",
        "ctibp plan DIR",
        "plan/plan.html",
        ("finding", "leads"),
        needs_control=True,
        takes=("--question", "--marker"),
    ),
    Step(
        "Test a group in another trial",
        "ctibp confirm DIR OTHER_PIPELINE --out DIR/confirmation",
        "confirmation/confirmation.html",
        ("finding", "leads"),
        needs_control=True,
        takes=("--question", "--marker"),
    ),
    Step(
        "See how large an effect could have been missed",
        "ctibp calibrate PIPELINE --out DIR/calibration",
        "calibration/calibration.html",
        ("nothing",),
    ),
)


def steps(question: Question, result: Result, leads: Sequence[str] = (), controlled: bool = True) -> list[Step]:
    """As they apply to this question, the advised first. Commands take up what was flagged, but not leads."""
    values = {"--question": Path(question.folder).parts[-1:], "--marker": leads}
    own = [
        step._replace(options=shlex.join(word for name in step.takes for each in values[name] for word in (name, each)))
        for step in STEPS
        if controlled or not step.needs_control
    ]
    return sorted(own, key=lambda step: result not in step.advised_after)


def home(trial: str, page_folder: Path, run_folder: Path) -> Home:
    """`page_folder` is where the page will be published, and not its staging folder."""
    report = run_folder.resolve() / REPORT
    if not report.is_file():
        return Home(trial)
    return Home(trial, quote(os.fsencode(os.path.relpath(report, page_folder.resolve()))))
