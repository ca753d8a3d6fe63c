"""`ctibp benefit`."""

from pathlib import Path

import click

from ctibp.cli import options
from ctibp.cli.progress import progress_bars
from ctibp.cli.streams import say


@click.command("benefit")
@click.argument("folder", metavar="DIR", type=options.EXISTING_FOLDER)
@click.option(
    "--marker",
    "markers",
    multiple=True,
    metavar="NAME",
    help="Draw the drug's effect along this column or feature. Repeat for more.  [default: the forest's leading three]",
)
@click.option("--next-assay", metavar="COLUMN", help="Rank the patients who lack this column by what it would teach.")
@click.option("--count", type=click.IntRange(min=1), metavar="N", help="How many assays --next-assay may choose.")
@options.question
@options.jobs
@options.quiet
def command(
    folder: Path,
    markers: tuple[str, ...],
    next_assay: str | None,
    count: int | None,
    question: str | None,
    jobs: int | None,
    quiet: bool,
) -> None:
    """Estimate how much each patient would gain from the drug.

    DIR is a finished run. The tables, the page and the saved forest go to DIR/benefit.
    """
    if bool(next_assay) != bool(count):
        raise click.UsageError("Give --next-assay and --count together, such as --next-assay pdl1 --count 40.")

    from ctibp.commands.benefit import JOB, Request, benefit_run
    from ctibp.report.benefit.page import PAGE
    from ctibp.report.benefit.wording import Wording

    with progress_bars(quiet) as progress:
        found = benefit_run(folder, Request(markers, next_assay, count or 0, question), jobs, progress)
    if not quiet:
        lines = [line for findings in found for line in Wording(findings).for_terminal()]
        say(*lines, *Wording(found[0]).assays(), f"Page and tables: {folder / JOB / PAGE}")
