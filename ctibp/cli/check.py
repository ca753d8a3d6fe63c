"""`ctibp check`."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from ctibp.cli import options
from ctibp.text import listing, shorten

if TYPE_CHECKING:
    from ctibp.commands.check import Checked

COUNTED = {"survival": ("events", "Censored"), "binary": ("successes", "Failures")}


@click.command("check")
@click.argument("pipeline", type=options.EXISTING_FILE)
@click.option("--list-inputs", is_flag=True, help="Print the data files' paths, one a line, and read none.")
@options.quiet
def command(pipeline: Path, list_inputs: bool, quiet: bool) -> None:
    """Audit the data of a pipeline file, without fitting."""
    from ctibp.settings.load import load_settings

    settings = load_settings(pipeline)
    if list_inputs:
        click.echo("\n".join(map(str, settings.input_paths())))
        return
    from ctibp.commands.check import check

    checked = check(settings)
    if not quiet:
        parts = (_arms, _questions, _subgroups, _exclusions, _columns, _trajectories, _remarks)
        click.echo("\n\n".join(filter(None, (part(checked) for part in parts))))
        click.echo("\nThe data are ready for `ctibp run`.")


def _table(headings: Sequence[str], rows: Iterable[Sequence[str]], text: int = 1) -> str:
    """The first `text` columns are set left, and the others right."""
    from ctibp.cli.columns import aligned
    from ctibp.report.page import PageTable

    return "\n".join(aligned(PageTable(headings, [[shorten(cell, 80) for cell in row] for row in rows], text)))


def _arms(checked: "Checked") -> str:
    cohort, labels = checked.cohort, checked.labels
    roles = enumerate(map(labels.arm_and_name, cohort.arm_names) if cohort.controlled else ())
    arms = {f"{name} ({'treated' if arm else 'control'})": cohort.arms == arm for arm, name in roles}
    tables = []
    for endpoint in cohort.endpoints:
        title = labels.endpoint_and_name(endpoint.name)
        counts = {f"Patients with {title}": endpoint.known}
        if endpoint.events is not None:
            event, other = COUNTED[endpoint.kind]
            counts = {"Patients": endpoint.known, f"{title} {event}": endpoint.events, other: ~endpoint.events}
        rows = [
            (name, *(f"{(inside & endpoint.known & kind).sum():,}" for kind in counts.values()))
            for name, inside in (arms | {"All": endpoint.known}).items()
        ]
        tables.append(_table(("Arm" if cohort.controlled else "", *counts), rows))
    return "\n\n".join(tables)


def _questions(checked: "Checked") -> str:
    questions, title = checked.cohort.questions, checked.labels.question_and_name
    obstacles = [f"{title(each.name)} will not be analysed: {each.obstacle}" for each in questions if each.obstacle]
    return "\n".join([f"There are {len(questions)} questions.", *obstacles]) if len(questions) > 1 else ""


def _subgroups(checked: "Checked") -> str:
    import numpy as np

    rows = [
        (name, *(f"{side.sum():,}" for side in (inside == 1, inside == 0, np.isnan(inside))))
        for name, inside in checked.cohort.subgroups.items()
    ]
    return _table(("Subgroup", "Inside", "Outside", "Cannot tell"), rows) if rows else ""


def _exclusions(checked: "Checked") -> str:
    rows = [(reason, listing(patients, 3), f"{len(patients):,}") for reason, patients in checked.exclusions.items()]
    return _table(("Left out", "Who", "Patients"), rows, text=2) if rows else "No patient is left out."


def _columns(checked: "Checked") -> str:
    from ctibp.report.words import fixed, percent

    controlled = checked.cohort.controlled
    rows = [
        (
            checked.labels.column_and_name(item.name) if item.columns == 1 else f"{item.name} ({item.columns:,})",
            item.type,
            "baseline" if item.measured_at is None else f"{item.measured_at:g} {checked.labels.time_unit}",
            *([*map(percent, item.missing), fixed(item.imbalance)] if controlled else [percent(item.missing[1])]),
        )
        for item in checked.declared
    ]
    if not controlled:
        return _table(("Column", "Type", "Measured", "Missing"), rows, text=3)
    headings = ("Column", "Type", "Measured", "Missing: control", "treated", "Imbalance")
    legend = "Imbalance is treated minus control, in standard deviations; for a glob, its columns' largest."
    return f"{_table(headings, rows, text=3)}\n{legend}"


def _trajectories(checked: "Checked") -> str:
    import numpy as np

    from ctibp.describe.labels import with_name

    rows = []
    for visits in checked.cohort.visits:
        title, counts = with_name(visits.title, visits.name), np.diff(visits.followed().starts)
        rows.append((title, f"{visits.until:g}", f"{len(counts):,}", f"{np.median(counts):g}", f"{counts.max():,}"))
    return _table(("Trajectory", "Until", "Patients", "Visits: median", "most"), rows) if rows else ""


def _remarks(checked: "Checked") -> str:
    remarks = ((item.topic, checked.labels.remark(item, named=True)) for item in checked.audit.remarks)
    return "\n".join(f"{topic.capitalize()}: {shorten(text, 500)}" for topic, text in remarks)
