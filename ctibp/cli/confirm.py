"""`ctibp confirm`."""

from pathlib import Path

import click

from ctibp.cli import options
from ctibp.cli.streams import say


@click.command("confirm")
@click.argument("folder", metavar="DIR", type=options.EXISTING_FOLDER)
@click.argument("pipeline", type=options.EXISTING_FILE)
@options.out_folder
@options.markers
@click.option(
    "--map",
    "maps",
    multiple=True,
    metavar="FIRST=SECOND",
    help="The two trials' names for a column, an endpoint or a treated arm. Repeat for more.",
)
@options.question
@click.option("--prognostic", is_flag=True, help="Test what goes with the outcome, and not who gains from the drug.")
@click.option(
    "--alpha",
    type=click.FloatRange(0, 0.5, min_open=True, max_open=True),
    default=0.05,
    show_default=True,
    metavar="LEVEL",
    help="The chance of confirming any false finding, one-sided.",
)
@options.quiet
def command(
    folder: Path,
    pipeline: Path,
    out: Path,
    markers: tuple[str, ...],
    maps: tuple[str, ...],
    question: str | None,
    prognostic: bool,
    alpha: float,
    quiet: bool,
) -> None:
    """Test a run's findings, frozen, in another trial.

    DIR is a finished run, and PIPELINE is the second trial's pipeline file.
    """
    from ctibp.commands.confirm import confirm
    from ctibp.report.confirm import PAGE, summary_lines

    confirmation = confirm(folder, pipeline, out, markers, maps, question, prognostic, alpha)
    if not quiet:
        say(*summary_lines(confirmation), f"Page and tables: {out / PAGE}")
