"""`ctibp run`: locks the folder, skips what is up to date, and publishes new results whole."""

import hashlib
import json
import logging
import os
import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from ctibp import __version__
from ctibp.errors import NotConvergedError
from ctibp.settings.load import load_settings
from ctibp.settings.pipeline import Settings
from ctibp.store.build import libraries, source_digest
from ctibp.store.folder import Folder, hold
from ctibp.store.stored import JOB, StoredRun
from ctibp.store.switch import digest
from ctibp.work import Progress, no_progress

if TYPE_CHECKING:
    from ctibp.report.types import Results

REPORT = "report.html"
# The names that a user's own file is likeliest to have are checked before the fit; all are checked after it.
LIKELY_TAKEN = ("patients.csv", "biomarkers.csv", "features.csv", "baseline.csv", "questions.csv", "summary.json")

log = logging.getLogger(__name__)


class Run(StoredRun):
    """A stored run, and its first question's results in memory unless it was up to date and skipped."""

    def __init__(self, folder: Path, results: "Results | None") -> None:
        super().__init__(folder)
        self.results = results

    @property
    def skipped(self) -> bool:
        return self.results is None


def run(
    pipeline: str | os.PathLike[str],
    out: str | os.PathLike[str],
    *,
    report: bool = True,
    force: bool = False,
    strict: bool = False,
    jobs: int | None = None,
    scheduler: str | None = None,
    progress: Progress = no_progress,
) -> Run:
    """Analyse the trial that the file `pipeline` describes, and write the results to the folder `out`.

    The options are those of `ctibp run`. Raises InputError, BusyError or, if `strict`, NotConvergedError.
    """
    started, pipeline = time.time_ns(), Path(pipeline)
    settings = load_settings(pipeline)
    inputs = [pipeline, *settings.input_paths()]
    with hold(Path(out), inputs=inputs) as folder:
        log.info("ctibp %s, running %s.", __version__, pipeline.absolute())
        if not force and _is_up_to_date(folder, settings, report):
            results = None
            _catch_up(folder, inputs, started)
            folder.restrict(JOB)
            log.info("Skipped: the data, settings and version are unchanged.")
        else:
            results = _run_afresh(folder, settings, report, jobs, scheduler, progress, started)
            log.info("Published, after %.1f s.", (time.time_ns() - started) / 1e9)
        finished = Run(folder.path, results)
        for warning in [*finished.warnings, *finished.unanswered]:
            log.warning("%s", warning)
        if strict and not finished.converged:
            raise NotConvergedError(
                f"The fit has not converged; its results are in {folder.path}. Raise model.max_draws."
            )
    return finished


def _run_afresh(
    folder: Folder,
    settings: Settings,
    report: bool,
    jobs: int | None,
    scheduler: str | None,
    progress: Progress,
    started: int,
) -> "Results":
    # Each import waits until it is needed: a skipped run loads no pandas, and bad data no numba.
    from ctibp.data.load import load_cohort

    folder.claim(JOB, [*LIKELY_TAKEN, *[REPORT] * report])
    progress("Reading data", 0, 1)
    cohort, audit = load_cohort(settings)
    progress("Reading data", 1, 1)
    log.info(
        "Read %d patients and %d columns; %d patients left out.",
        *cohort.measurements.values.shape,
        len(audit.exclusions),
    )

    from ctibp.commands import core
    from ctibp.commands.executors import open_executor

    key = _key(settings, (each.sha256 for each in audit.inputs))
    with open_executor(jobs, scheduler) as executor:
        study = core.fit_study(cohort, settings, executor, progress)
        with folder.stage(JOB, key, outdates=["explain", "plan", "benefit"]) as staging:
            results = core.write_results(
                core.answers(study, audit, settings, executor, progress), staging, report, progress
            )
            # Dated from the start, so that Make sees an export that arrived during the run as newer.
            _date(staging.rglob("*"), started)
    return results


def _key(settings: Settings, inputs: Iterable[str]) -> str:
    """Everything that the results depend on."""
    parts = [settings.model_dump_json(), list(inputs), source_digest(), libraries()]
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()


def _is_up_to_date(folder: Folder, settings: Settings, report: bool) -> bool:
    paths = settings.located
    if (REPORT if report else "summary.json") not in folder.files(JOB):
        return False
    try:
        return all(map(Path.is_file, paths)) and folder.is_current(JOB, _key(settings, map(digest, paths)))
    except PermissionError:  # the run itself says which file cannot be read
        return False


def _catch_up(folder: Folder, inputs: list[Path], now: int) -> None:
    """After an input was saved again unchanged, Make must find the results newer, or it keeps calling."""
    newest = max(path.stat().st_mtime_ns for path in inputs)
    paths = (folder.path / name for name in folder.files(JOB))
    _date((path for path in paths if path.stat().st_mtime_ns < newest), now)


def _date(paths: Iterable[Path], nanoseconds: int) -> None:
    for path in paths:
        with suppress(PermissionError):  # in a shared folder, only a file's owner may choose its date
            os.utime(path, ns=(nanoseconds, nanoseconds))
