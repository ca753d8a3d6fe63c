"""`ctibp init`."""

import shlex
from pathlib import Path

import click

from ctibp.cli import options


@click.command("init")
@click.argument("data", nargs=-1, required=True, type=options.EXISTING_FILE)
@click.option(
    "--out",
    required=True,
    type=click.Path(dir_okay=False, path_type=Path),
    metavar="PIPELINE",
    help="The pipeline file to write; it must not exist.",
)
def command(data: tuple[Path, ...], out: Path) -> None:
    """Draft a pipeline file from a trial's exports."""
    from ctibp.commands.init import write_draft
    from ctibp.data.draft.write import NO_ARM
    from ctibp.settings.section import UNDECIDED
    from ctibp.text import listing

    draft = write_draft(data, out)
    lines, arm = draft.undecided, f"{NO_ARM} " * draft.lacks_arm
    choices = f"Replace {UNDECIDED} on line{'s' * (len(lines) > 1)} {listing(lines, 20)}. " if lines else ""
    click.echo(f"Wrote {out}. {arm}{choices}Review it, then run: ctibp check {shlex.quote(str(out))}")
