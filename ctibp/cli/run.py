"""`ctibp run`."""

from pathlib import Path
from typing import Any

import click

from ctibp.cli import options
from ctibp.cli.progress import progress_bars


@click.command("run")
@click.argument("pipeline", type=options.EXISTING_FILE)
@options.out_folder
@click.option("--report/--no-report", default=True, help="Write report.html and its figures, or only tables.")
@click.option("--force", is_flag=True, help="Run even if the data, settings and version are unchanged.")
@click.option("--strict", is_flag=True, help="Exit with status 4 if the fit has not converged.")
@options.jobs
@options.scheduler
@options.quiet
def command(pipeline: Path, out: Path, quiet: bool, report: bool, **choices: Any) -> None:
    """Find a trial's subpopulations and biomarkers."""
    from ctibp.commands.run import REPORT, run

    with progress_bars(quiet) as progress:
        finished = run(pipeline, out, report=report, progress=progress, **choices)
    if quiet:
        return
    if finished.results is None:
        click.echo(f"{out} is up to date; skipped. --force runs it again.")
    else:
        from ctibp.cli.summary import print_summary

        print_summary(finished.results, pipeline, out)
        click.echo(f"\nReport: {out / REPORT}" if report else f"\nTables: {out}")
