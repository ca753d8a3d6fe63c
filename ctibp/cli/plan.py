"""`ctibp plan`."""

from pathlib import Path

import click

from ctibp.cli import options
from ctibp.cli.streams import say


@click.command("plan")
@click.argument("folder", metavar="DIR", type=options.EXISTING_FOLDER)
@options.markers
@options.question
@click.option(
    "--power",
    type=click.FloatRange(0.5, 1, max_open=True),
    default=0.8,
    show_default=True,
    metavar="SHARE",
    help="At the shrunken effect.",
)
@click.option(
    "--alpha",
    type=click.FloatRange(0, 0.5, min_open=True, max_open=True),
    default=0.025,
    show_default=True,
    metavar="LEVEL",
    help="The level of the next trial's test, one-sided.",
)
@click.option(
    "--allocation",
    type=click.FloatRange(0.2, 5),
    default=1.0,
    show_default=True,
    metavar="RATIO",
    help="Treated patients for each control.",
)
@click.option("--patients", type=click.IntRange(10, 1_000_000), metavar="N", help="Give the chances at this size.")
@options.quiet
def command(
    folder: Path,
    markers: tuple[str, ...],
    question: str | None,
    power: float,
    alpha: float,
    allocation: float,
    patients: int | None,
    quiet: bool,
) -> None:
    """Size the next trial, for all comers or enriched by a finding.

    DIR is a finished run. The table and the page go to DIR/plan.
    """
    from ctibp.commands.plan import JOB, plan_next
    from ctibp.evaluate.confirm.plan import Aims
    from ctibp.report.plan import PAGE, summary_lines

    planned = plan_next(folder, markers, question, Aims(power, alpha, allocation, patients))
    if not quiet:
        say(*summary_lines(planned), f"Page and table: {folder / JOB / PAGE}")
