"""benefit.html, which names no patient."""

import posixpath
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from ctibp.describe.labels import Labels
from ctibp.evaluate.benefit.check import FOLDS
from ctibp.outcomes.measures import MEASURES
from ctibp.report import site, words
from ctibp.report.benefit import figures
from ctibp.report.benefit.tables import Along, Findings
from ctibp.report.benefit.wording import Amounts, Wording
from ctibp.report.page import Cell, PageTable, write_page
from ctibp.report.tables import records
from ctibp.report.terms import good_direction

PAGE = "benefit.html"
MOST_INPUTS = 8


def write_benefit_page(
    findings: Findings, every: Sequence[Findings], staging: Path, published: Path, run: Path
) -> None:
    """`published` is where the benefit folder will be."""
    say, measure = Wording(findings), MEASURES[findings.question.endpoint.kind]
    write_page(
        PAGE,
        staging / PAGE,
        home=site.home(say.labels.trial, published / findings.place, run / findings.question.folder),
        say=say,
        findings=findings,
        measure=measure,
        folds=FOLDS,
        good_side="above" if good_direction(findings.question.endpoint.about) > 0 else "below",
        others=[_link(say.labels, findings, other) for other in every if other is not findings],
        benefits=figures.benefits(findings.patients, say.factor, say.axis),
        check=(figures.check(findings.check, say.factor, say.axis), check_table(say, findings.check)),
        rules=_rules(say),
        inputs=_inputs(say),
        curves=[
            (
                say.ranges(along),
                [figures.curve(along, name, *_axis_of(say, along), measure) for name in figures.HEADINGS],
            )
            for along in findings.curves
        ],
    )


def _link(labels: Labels, here: Findings, other: Findings) -> tuple[str, str]:
    return labels.question(other.question), posixpath.relpath(f"/{other.place}/{PAGE}", f"/{here.place}")


def _axis_of(say: Wording, along: Along) -> tuple[str, list[str]]:
    title = f"{along.name} score (percentile)" if along.kind == "feature" else say.labels.with_unit(along.name)
    return title, [say.labels.side(along.name, level) for level in along.levels]


def check_table(say: Amounts, groups: pd.DataFrame) -> PageTable:
    rows: list[list[str | Cell]] = [
        [
            str(row["group"]),
            words.count(row["patients"]),
            say.number(row["predicted"]),
            Cell(say.number(row["observed"]), words.interval(row, "observed", say.number)),
        ]
        for row in records(groups)
    ]
    return PageTable(["Group", "Patients", Cell("Predicted", say.unit), Cell("Observed", "(95% CI)")], rows)


def _rules(say: Wording) -> PageTable:
    rows = [
        [words.sentence(row.condition), words.count(row.patients), say.number(row.benefit)]
        for row in say.findings.rules.itertuples()
    ]
    return PageTable(["The first that holds", "Patients", Cell("Estimated benefit", say.unit)], rows)


def _inputs(say: Wording) -> PageTable:
    rows: list[list[str | Cell]] = [
        [
            Cell(say.labels.condition(row.input, row.level))
            if row.kind == "column"
            else Cell(f"{row.input} {row.kind}", below=say.findings.feature_labels.get(row.input, "")),
            words.percent(row.share),
        ]
        for row in say.findings.inputs.head(MOST_INPUTS).itertuples()
    ]
    return PageTable(["Taken alone", Cell("Share", "of the estimates' variance")], rows)
