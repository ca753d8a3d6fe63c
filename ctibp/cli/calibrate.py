"""`ctibp calibrate`."""

from pathlib import Path
from typing import Any

import click

from ctibp.cli import options
from ctibp.cli.progress import progress_bars
from ctibp.cli.streams import say


@click.command("calibrate")
@click.argument("pipeline", type=options.EXISTING_FILE)
@options.out_folder
@click.option(
    "--replicates",
    type=click.IntRange(1, 1_000_000),
    metavar="N",
    help="Simulated trials for each false-flag rate.  [default: 1000, or 200 on large data]",
)
@click.option("--question", metavar="NAME", help="One of the pipeline file's questions.  [default: the first]")
@options.jobs
@options.scheduler
@options.quiet
def command(pipeline: Path, out: Path, quiet: bool, **choices: Any) -> None:
    """Measure the false-flag rate and the power on this very trial."""
    from ctibp.settings.load import load_settings

    settings = load_settings(pipeline)

    from ctibp.cli.columns import aligned
    from ctibp.commands.calibrate import calibrate
    from ctibp.report import calibration as report

    with progress_bars(quiet) as progress:
        calibration = calibrate(settings, out, progress=progress, **choices)
    if quiet:
        return
    say(report.headline(calibration), report.on_false_flags(calibration))
    for table in (report.false_flag_table(calibration), report.detectable_table(calibration)):
        say("", *aligned(table))
    say("", f"Page, plot and tables: {out / report.PAGE}")
