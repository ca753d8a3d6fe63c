"""Options that several commands share."""

from pathlib import Path

import click

from ctibp.cli.progress import QUIET

EXISTING_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
EXISTING_FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)


def _note_quiet(context: click.Context, option: click.Parameter, quiet: bool) -> bool:
    context.meta[QUIET] = quiet
    return quiet


jobs = click.option("--jobs", "-j", type=click.IntRange(min=1), metavar="N", help="Cores to use.  [default: all]")
scheduler = click.option(
    "--scheduler", metavar="ADDRESS", help="Work on the dask cluster at this address, such as tcp://host:8786."
)
quiet = click.option(
    "--quiet", "-q", is_flag=True, callback=_note_quiet, help="Print only errors, and warnings about the results."
)
out_folder = click.option(
    "--out",
    required=True,
    type=click.Path(file_okay=False, path_type=Path),
    metavar="DIR",
    help="Folder for the results.",
)
out_file = click.option(
    "--out",
    required=True,
    type=click.Path(dir_okay=False, path_type=Path),
    metavar="FILE",
    help="The table to write: CSV, or Parquet if it ends in .parquet.",
)
markers = click.option(
    "--marker",
    "markers",
    multiple=True,
    metavar="NAME",
    help='A feature, a column, a subgroup, or a panel or rule such as "F2 rule list".  [default: what was flagged]',
)
question = click.option("--question", metavar="NAME", help="Only this one of the run's questions.  [default: all]")
