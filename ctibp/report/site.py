"""How the pages find each other. A later command never rewrites the report, so each has a usual place."""

import os
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

REPORT = "report.html"


class Home(NamedTuple):
    """What a later command's page is about, and the way back."""

    trial: str
    report: str = ""  # its address from the page; empty if there is none


def home(trial: str, page_folder: Path, run_folder: Path) -> Home:
    """`page_folder` is where the page will be published, and not its staging folder."""
    report = run_folder.resolve() / REPORT
    if not report.is_file():
        return Home(trial)
    return Home(trial, quote(os.fsencode(os.path.relpath(report, page_folder.resolve()))))
