"""How the pages find each other. A later command never rewrites the report, so each has a usual place."""

import os
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

from ctibp.data.cohort import Question

REPORT = "report.html"


class Home(NamedTuple):
    """What a page is about, and the way back."""

    trial: str
    report: str = ""  # its address from the page; empty if there is none


class Step(NamedTuple):
    """A later command. DIR stands for the run's folder, PIPELINE for its pipeline file, and QUESTION for an option."""

    purpose: str
    command: str
    page: str  # where it writes, from the run's folder
    advised: bool = True  # after a finding
    needs_control: bool = False


STEPS = (
    Step("Get a bedside rule for a group", "ctibp explain DIR", "explain/explain.html"),
    Step("Estimate each patient's gain", "ctibp benefit DIR QUESTION", "benefit/benefit.html", needs_control=True),
    Step("Size the next trial", "ctibp plan DIR QUESTION", "plan/plan.html", needs_control=True),
    Step(
        "Test the findings in another trial",
        "ctibp confirm DIR OTHER_PIPELINE --out DIR/confirmation QUESTION",
        "confirmation/confirmation.html",
        needs_control=True,
    ),
    Step(
        "See how large an effect could have been missed",
        "ctibp calibrate PIPELINE --out DIR/calibration QUESTION",
        "calibration/calibration.html",
        advised=False,
    ),
)


def steps(question: Question, *, found: bool, controlled: bool = True) -> list[Step]:
    """As they apply to this question, with those that are advised first."""
    option = "" if question.folder == "." else f" --question {question.folder.rpartition('/')[2]}"
    own = [
        step._replace(command=step.command.replace(" QUESTION", option), advised=step.advised == found)
        for step in STEPS
        if controlled or not step.needs_control
    ]
    return sorted(own, key=lambda step: not step.advised)


def home(trial: str, page_folder: Path, run_folder: Path) -> Home:
    """`page_folder` is where the page will be published, and not its staging folder."""
    report = run_folder.resolve() / REPORT
    if not report.is_file():
        return Home(trial)
    return Home(trial, quote(os.fsencode(os.path.relpath(report, page_folder.resolve()))))
