"""`ctibp init`."""

import shlex
from pathlib import Path

import click

from ctibp.cli import options
from ctibp.text import listing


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

    draft = write_draft(data, out)
    sentences = [f"Wrote {out}."]
    if draft.lacks_arm:
        sentences.append(NO_ARM)
    if lines := draft.undecided:
        sentences.append(f"Replace {UNDECIDED} on {'lines' if len(lines) > 1 else 'line'} {listing(lines, 20)}.")
    click.echo(f"{' '.join(sentences)} Review it, then run: ctibp check {shlex.quote(str(out))}")
