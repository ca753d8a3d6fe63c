"""`ctibp assign`."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import click

from ctibp.cli import options
from ctibp.cli.streams import say
from ctibp.text import counted, listing, quoted

if TYPE_CHECKING:
    from ctibp.commands.assign import Assigned

SHOWN = 10  # columns


@click.command("assign")
@click.argument("folder", metavar="DIR", type=options.EXISTING_FOLDER)
@click.argument("data", type=options.EXISTING_FILE)
@options.out_file
@options.quiet
def command(folder: Path, data: Path, out: Path, quiet: bool) -> None:
    """Give new patients their memberships, from baseline columns.

    DIR is a finished run. DATA is a table of patients, or a pipeline file whose `data:` joins several.
    """
    from ctibp.commands.assign import assign

    assigned = assign(folder, data, out)
    if not quiet:
        say(*_memberships(assigned, out), *_gaps(assigned), *_shift(assigned))


def _memberships(assigned: "Assigned", out: Path) -> Iterator[str]:
    yield f"Assigned {counted(len(assigned.new.patients), 'patient')}: {out}"
    for name, membership in assigned.memberships.items():
        members, unsure = (membership > 0.5).sum(), ((membership > 0.1) & (membership < 0.9)).sum()
        title = f"{name} ({assigned.feature_labels[name]})"
        yield f"  {title}: {counted(members, 'likely member')}; {unsure:,} with a probability from 0.1 to 0.9"
    if not assigned.memberships:
        yield "  The run found no global features, so there are no memberships."


def _gaps(assigned: "Assigned") -> Iterator[str]:
    import numpy as np

    new, title = assigned.new, assigned.labels.column_and_name
    if left_out := [each.patient for each in new.exclusions]:
        yield f"Left out by `where` ({len(left_out):,}): {listing(left_out)}."
    if new.absent:
        yield f"Absent columns, taken as missing ({len(new.absent):,}): {listing(list(map(title, new.absent)))}."
    for name, levels in list(new.unseen.items())[:SHOWN]:
        yield f"Levels of {title(name)} that the trial did not have, taken as missing: {quoted(levels)}."
    if blank := [new.patients[row] for row in np.flatnonzero(np.isnan(new.measurements.values).all(axis=1))]:
        yield f"No baseline values, so only the trial's shares ({len(blank):,}): {listing(blank)}."


def _shift(assigned: "Assigned") -> Iterator[str]:
    from ctibp.report.shift import shift_in_words

    columns, labels = assigned.columns, assigned.labels
    moved = columns[columns["moved"]].sort_values(["far_outside", "p"], ascending=[False, True], kind="stable")
    checked = counted(columns["p"].count(), "column")
    if moved.empty:
        yield f"No shift from the trial's patients was detected in {checked}: {assigned.columns_path}"
        return
    yield f"Shift from the trial's patients in {len(moved):,} of {checked}, so the probabilities may be off:"
    for row in moved.head(SHOWN).to_dict("records"):
        yield f"  {labels.column_and_name(row['column'])}: {shift_in_words(row, labels, 'the trial')}"
    yield f"Every column: {assigned.columns_path}"
