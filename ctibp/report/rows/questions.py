"""The overview of a run's questions."""

import pandas as pd

from ctibp.data.cohort import Question
from ctibp.outcomes.measures import MEASURES
from ctibp.report import words
from ctibp.report.page import Cell, PageTable
from ctibp.report.plain.effects import Reading, overall_reading
from ctibp.report.rows.cells import CI, estimate
from ctibp.report.site import REPORT
from ctibp.report.tables import records
from ctibp.report.terms import good_direction
from ctibp.report.types import Results
from ctibp.report.words import Row
from ctibp.text import listing

OVERALL: dict[Reading, str] = {
    "benefit": "benefit shown",
    "harm": "harm shown",
    "unclear": "no benefit shown",
    "unknown": "",
}


def questions(results: Results, overview: pd.DataFrame) -> PageTable:
    asked = zip(results.cohort.questions, records(overview), strict=True)
    if not results.cohort.controlled:
        return PageTable(["Question", "Result", "Patients"], [_of_one_arm(results, *each) for each in asked], 2)
    headings: list[str | Cell] = ["Question", "Overall", "Effect differs by", "Patients", Cell("Effect", CI), "p"]
    return PageTable([*headings, "Heterogeneity p"], [_row(results, *each) for each in asked], 3)


def _row(results: Results, question: Question, row: Row) -> list[str | Cell]:
    fdr, endpoint = results.provenance["settings"]["fdr"], question.endpoint
    reading = overall_reading(row, "effect", MEASURES[endpoint.kind], good_direction(endpoint.about))
    return [
        _link(results, question),
        OVERALL[reading] or row["note"],
        _predictive(results, row) or _otherwise(row["heterogeneity_p"], fdr),
        words.count(row["patients"]),
        estimate(row, "effect", words.number, row["measure"]),
        words.p_value(row["p"]),
        words.p_value(row["heterogeneity_p"], fdr),
    ]


def _of_one_arm(results: Results, question: Question, row: Row) -> list[str | Cell]:
    return [_link(results, question), row["note"] if question.obstacle else "analysed", words.count(row["patients"])]


def _link(results: Results, question: Question) -> Cell:
    return Cell(words.sentence(results.labels.question(question)), link=f"{question.folder}/{REPORT}")


def _predictive(results: Results, row: Row) -> str:
    declared = [f"{name} (fixed in advance)" for name in row["predictive_subgroups"].split("; ") if name]
    return listing([*declared, *(results.name_of(name) for name in row["predictive"].split("; ") if name)], 3)


def _otherwise(heterogeneity_p: float, fdr: float) -> str:
    if not words.is_number(heterogeneity_p):
        return ""
    return "no one measurement" if heterogeneity_p <= fdr else "nothing found"
