"""`ctibp confirm`: a run's findings, frozen, in another trial."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from threadpoolctl import threadpool_limits

from ctibp.commands.findings import freeze
from ctibp.commands.trials import Trials
from ctibp.data.cohort import Question
from ctibp.describe.labels import Labels
from ctibp.evaluate.confirm.verdicts import judge
from ctibp.outcomes.confirmatory import Claim
from ctibp.report.confirm import TABLE, Confirmation, write_confirmation
from ctibp.report.site import home
from ctibp.settings.load import load_settings
from ctibp.store.folder import hold
from ctibp.store.stored import open_run

if TYPE_CHECKING:
    from ctibp.report.benefit.transfer import Transfer

JOB = "confirm"

log = logging.getLogger(__name__)


def confirm(
    folder: Path,
    pipeline: Path,
    out: Path,
    markers: Sequence[str] = (),
    maps: Sequence[str] = (),
    question: str | None = None,
    prognostic: bool = False,
    level: float = 0.05,
) -> Confirmation:
    """`maps` are FIRST=SECOND: the two trials' names for a column, an endpoint or a treated arm."""
    run, settings = open_run(folder), load_settings(pipeline)
    claim: Claim = "prognostic" if prognostic or not run.cohort.controlled else "predictive"
    with hold(out, inputs=[folder, pipeline, *settings.input_paths()]) as held, threadpool_limits(1):
        held.claim(JOB, [TABLE])
        answers = run.answers(question)
        findings = freeze(run, answers, markers, claim)
        trials = Trials.of(run, settings, maps)
        # Without findings, the trials are still checked: a pipeline file should not fail only on the day it matters.
        asked = [each.question for each in findings] or [answer.question for answer in answers]
        counterparts = trials.counterparts(asked, claim)
        trials.refuse_shared_patients(asked, counterparts)
        trials.refuse_faults(findings)
        attempts = trials.attempts(findings, counterparts)
        confirmation = Confirmation(
            table=judge(attempts, level),
            attempts=attempts,
            memberships=trials.membership_table(findings),
            columns=trials.column_table(findings),
            labels=(Labels(run.cohort), Labels(trials.second.cohort)),
            remarks=trials.remarks(counterparts),
            claim=claim,
            level=level,
            transfers=_transfers(trials, [answer.question for answer in answers]) if claim == "predictive" else [],
        )
        with held.stage(JOB) as staging:
            write_confirmation(
                confirmation, trials.provenance, home(confirmation.labels[0].trial, out, folder), staging
            )
        for warning in confirmation.warnings:
            log.warning("%s", warning)
    return confirmation


def _transfers(trials: Trials, asked: Sequence[Question]) -> "list[Transfer]":
    if not (trials.run.folder / "benefit").exists():  # spares the import of numba
        return []
    from ctibp.commands.forests import transfers

    return transfers(trials, asked)
