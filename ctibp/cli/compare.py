"""`ctibp compare`."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import click

from ctibp.cli import options
from ctibp.cli.streams import say
from ctibp.text import counted, listing

if TYPE_CHECKING:
    from ctibp.commands.compare import Change, Comparison
    from ctibp.describe.labels import Labels

SHOWN = 12  # names for each kind of change


@click.command("compare")
@click.argument("old", type=options.EXISTING_FOLDER)
@click.argument("new", type=options.EXISTING_FOLDER)
@click.option(
    "--out",
    type=click.Path(dir_okay=False, path_type=Path),
    metavar="FILE",
    help="Also write every change to this table.",
)
@options.quiet
def command(old: Path, new: Path, out: Path | None, quiet: bool) -> None:
    """List what changed between two runs."""
    from ctibp.commands.compare import compare
    from ctibp.describe.labels import Labels

    comparison = compare(old, new, out)
    if not quiet:
        earlier, labels = Labels(comparison.old.cohort), Labels(comparison.new.cohort)
        changes = [_labelled(each, earlier if each.is_loss else labels) for each in comparison.changes]
        say(*_headlines(comparison, labels), *_matches(comparison), *_changes(changes, out))


def _labelled(change: "Change", labels: "Labels") -> "Change":
    title = {"column": labels.column_and_name, "flag": labels.column_and_name, "question": labels.question_and_name}
    name = title.get(change.subject, str)(change.name)
    return replace(change, name=name, question=labels.question_and_name(change.question))


def _headlines(comparison: "Comparison", labels: "Labels") -> Iterator[str]:
    from ctibp.report import words
    from ctibp.report.terms import Terms

    def figures(summary: dict) -> dict[str, str]:
        terms = Terms(labels, summary)
        measure = terms.measure
        counts = {
            "Patients": words.count(summary["patients"]),
            **({f"{measure.event.capitalize()}s": words.count(summary["events"])} if measure.event else {}),
        }
        if not terms.controlled:
            return counts
        return counts | {
            measure.name.capitalize(): words.estimate(summary["overall"], measure.key, words.format_of(measure.key)),
            "Heterogeneity p": words.p_value(summary["heterogeneity_p"]),
        }

    for old, new in comparison.questions:
        if new.summary["question"]["asked"] > 1:
            yield labels.question_and_name(new.question.name)
        before, after = {"": "Old"} | figures(old.summary), {"": "New"} | figures(new.summary)
        for name in before | after:
            yield f"{name:<17}{before.get(name, ''):<21} {after.get(name, '')}".replace(words.NOTHING, "-")


def _matches(comparison: "Comparison") -> Iterator[str]:
    yield ""
    shared = f"the {counted(comparison.shared, 'patient')} in both runs"
    yield f"Features matched on {shared}:" if comparison.matches else f"No feature matches on {shared}."
    for each in comparison.matches:
        yield f"  {each.old} -> {each.new}  correlation {each.correlation:.2f}  {each.label}"


def _changes(changes: list["Change"], out: Path | None) -> Iterator[str]:
    groups: dict[tuple[str, str], list[Change]] = {}
    for each in changes:
        change = f"{each.change} in {each.question}" if each.question else each.change
        groups.setdefault((each.subject, change), []).append(each)
    yield ""
    if not changes:
        yield "No patient, feature or flag changed."
    for (subject, change), group in groups.items():
        heading = f"{subject.capitalize()}s, {change} ({len(group):,}):"
        if subject == "patient" or not (group[0].old or group[0].new) or len(group) > SHOWN:
            yield f"{heading} {listing([each.name for each in group], SHOWN)}"
        else:
            yield heading
            yield from (f"  {each.name}: {' -> '.join(filter(None, (each.old, each.new)))}" for each in group)
    if out or any(len(group) > SHOWN for group in groups.values()):
        yield ""
        yield f"Every change: {out}" if out else "--out FILE lists every change."
