"""`ctibp impute`."""

from pathlib import Path

import click

from ctibp.cli import options
from ctibp.text import counted, listing


@click.command("impute")
@click.argument("folder", metavar="DIR", type=options.EXISTING_FOLDER)
@options.out_file
@click.option(
    "--draws", type=click.IntRange(min=1), metavar="N", help="Write N random completions, not the best guess."
)
@click.option("--seed", type=click.IntRange(min=0), metavar="N", help="For the draws.  [default: the run's]")
@options.quiet
def command(folder: Path, out: Path, draws: int | None, seed: int | None, quiet: bool) -> None:
    """Write a run's data with its missing cells filled in."""
    from ctibp.commands.impute import impute

    imputed = impute(folder, out, draws or 0, seed)
    if quiet:
        return
    each = f" in each of {counted(draws, 'draw')}" if draws else ""
    click.echo(f"Filled {counted(imputed.filled, 'cell')}{each}: {out}")
    if imputed.left:
        click.echo(
            f"Left {counted(sum(imputed.left.values()), 'cell')} empty, where the column or the arm "
            f"has no values to learn from: {listing(list(map(imputed.labels.column_and_name, imputed.left)))}."
        )
