"""`ctibp explain`."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import click

from ctibp.cli import options
from ctibp.cli.progress import progress_bars
from ctibp.cli.streams import say

if TYPE_CHECKING:
    import pandas as pd

    from ctibp.describe.explain.types import Explained, Explanation
    from ctibp.describe.labels import Labels

SHOWN = 10  # of a patient's columns


@click.command("explain")
@click.argument("folder", metavar="DIR", type=options.EXISTING_FOLDER)
@click.option(
    "--feature",
    "features",
    multiple=True,
    metavar="NAME",
    help="A feature such as F2, a column or a subgroup.  [default: what was flagged]",
)
@click.option(
    "--exclude", multiple=True, metavar="COLUMN", help="A column that cannot be measured, or a glob. Repeat for more."
)
@click.option("--patient", metavar="ID", help="Also list what each column adds to this patient's log-odds.")
@click.option(
    "--size", type=click.IntRange(1, 8), default=3, show_default=True, metavar="N", help="Most markers in a panel."
)
@options.question
@options.quiet
def command(
    folder: Path,
    features: tuple[str, ...],
    exclude: tuple[str, ...],
    patient: str | None,
    size: int,
    question: str | None,
    quiet: bool,
) -> None:
    """Find short marker panels and bedside rules for a finding.

    DIR is a finished run. The tables and the page go to DIR/explain.
    """
    from ctibp.commands.explain import JOB, explain_run
    from ctibp.report.explain import PAGE

    with progress_bars(quiet) as progress:
        explanation = explain_run(folder, features, exclude, patient, size, question, progress)
    if not quiet:
        say(*_summary(explanation), f"Page and tables: {folder / JOB / PAGE}")


def _summary(explanation: "Explanation") -> Iterator[str]:
    from ctibp.report.explain import nothing_flagged, title

    for feature in explanation.features:
        yield f"{title(feature, explanation.labels)} ({', '.join(feature.target.flags) or 'not flagged'})"
        yield from (f"  {line}" for line in _tools(explanation, feature))
        yield ""
    if not explanation.features:
        yield nothing_flagged(explanation)
    elif any(feature.selections for feature in explanation.features):
        claim = "the drug works in it" if explanation.controlled else "it goes with the outcome"
        yield f"AUC is cross-validated agreement with the feature, and no evidence that {claim}."
    if "patient" in explanation.tables:
        yield from _patient(explanation.tables["patient"], explanation.labels)


def _tools(explanation: "Explanation", feature: "Explained") -> Iterator[str]:
    from ctibp.report.explain import cannot_tell, how_to_score, marker, missed_sentences
    from ctibp.report.words import percent

    if feature.note:
        yield feature.note
    for number, panel in explanation.rows("panels", feature.feature).groupby("panel"):
        names = ", ".join(marker(row, explanation.labels) for row in panel.to_dict("records"))
        yield f"Panel {number} (AUC {panel['agreement'].iloc[0]:.2f}): {names}"
    if len(score := explanation.rows("score", feature.feature)):
        yield f"Points score (AUC {score['agreement'].iloc[0]:.2f})"
        yield from (f"  +{row.points}  {row.condition}" for row in score.itertuples())
        totals = explanation.rows("score_table", feature.feature).itertuples()
        yield "  Total to probability: " + ", ".join(f"{row.total}: {percent(row.probability)}" for row in totals)
        yield from (f"  {how_to_score(explanation, feature)}", f"  {cannot_tell(score)}")
    if len(rules := explanation.rows("rules", feature.feature)):
        yield f"Rule list, of which the first that holds decides (AUC {rules['agreement'].iloc[0]:.2f})"
        for row in rules.itertuples():
            yield f"  {percent(row.probability):>4}  {row.condition} ({row.support:,} patients)"
        yield f"  {cannot_tell(rules)}"
    yield from missed_sentences(explanation.rows("missed", feature.feature))


def _patient(table: "pd.DataFrame", labels: "Labels") -> Iterator[str]:
    from ctibp.report.words import percent

    if table.empty:
        yield "The run found no feature that this patient could belong to."
    for feature, rows in table.groupby("feature", sort=False):
        last = rows.iloc[-1]
        yield f"Patient {last['patient']}, {feature}: probability {percent(last['probability'])}, from log-odds of"
        for row in rows.head(SHOWN + 1).itertuples():
            value = f" = {labels.side(row.column, row.value)}" if row.value else ""
            yield f"  {row.contribution:+6.2f}  {labels.column(row.column)}{value}"
        if len(rest := rows.iloc[SHOWN + 1 :]):
            yield f"  {rest['contribution'].sum():+6.2f}  the other {len(rest):,}"
