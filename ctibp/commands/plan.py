"""`ctibp plan`: the size of the next trial."""

from collections.abc import Sequence
from pathlib import Path

from threadpoolctl import threadpool_limits

from ctibp.commands.findings import freeze
from ctibp.describe.labels import Labels
from ctibp.errors import InputError
from ctibp.evaluate.confirm.plan import Aims, plan
from ctibp.report.plan import Plan, write_plan
from ctibp.report.site import home
from ctibp.store.folder import publish
from ctibp.store.stored import StoredRun, open_run

JOB = "plan"


def plan_next(folder: Path, markers: Sequence[str] = (), question: str | None = None, aims: Aims = Aims()) -> Plan:  # noqa: B008
    """Write `folder`/plan for all comers, and for the named findings or else the flagged ones."""
    if not open_run(folder).cohort.controlled:  # first, so that no lock is left in a folder that holds no run
        raise InputError(
            f"The run in {folder} has no control arm, so it holds no effect of the drug to size a trial for."
        )
    with publish(folder, JOB, inputs=[folder]) as staging, threadpool_limits(1):
        run = StoredRun(folder)
        answers, labels = run.answers(question), Labels(run.cohort)
        findings = freeze(run, answers, markers, "predictive")
        table = plan([(answer.question, answer.outcome) for answer in answers], findings, aims)
        planned = Plan(table, [answer.question for answer in answers], findings, labels, aims)
        write_plan(planned, home(labels.trial, folder / JOB, folder), staging / JOB)
    return planned
