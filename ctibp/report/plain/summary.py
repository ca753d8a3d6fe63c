"""The first screen: whether the drug worked, in whom, by how much, how sure that is, and what to do next."""

from dataclasses import dataclass

from ctibp.evaluate.types import Analysis
from ctibp.report import words
from ctibp.report.page import PageTable
from ctibp.report.plain.amounts import amounts, amounts_note
from ctibp.report.plain.certainty import certainty, differs
from ctibp.report.plain.findings import PlainFinding, findings, leads
from ctibp.report.plain.others import other_declared, other_explored
from ctibp.report.plain.overall import overall_result, overall_verdict
from ctibp.report.site import Result, Step, steps
from ctibp.report.terms import Terms
from ctibp.report.types import Results

MOST_FINDINGS = 3  # of the exploration
NO_CONTROL = "With no control arm, this study cannot show whether treatment helps, or whom."


@dataclass(frozen=True)
class PlainSummary:
    headline: str
    overall: str
    declared: list[PlainFinding]
    other_declared: str  # the subgroups fixed in advance that are no findings
    explored: list[PlainFinding]
    other_explored: str  # what else the search found, or that it found nothing
    amounts: PageTable | None
    amounts_note: str
    certainty: list[str]
    advice: str
    result: Result
    steps: list[Step]


def plain_summary(results: Results, analysis: Analysis) -> PlainSummary:
    terms, found = results.terms, findings(results, analysis)
    declared = [each for each in found if each.declared]
    explored = [each for each in found if not each.declared][:MOST_FINDINGS]
    shown = [*declared, *explored]
    compared = [*(finding.sides for finding in shown), *leads(analysis)]
    result = _result(shown, analysis)
    markers = [sides.split.name for sides in compared] if result == "leads" else []
    return PlainSummary(
        headline=f"{overall_verdict(terms)} {_in_whom(shown, analysis)}" if terms.controlled else NO_CONTROL,
        overall=overall_result(analysis, terms),
        declared=declared,
        other_declared=other_declared(analysis, terms),
        explored=explored,
        other_explored=other_explored(explored, results, analysis),
        amounts=amounts(compared, analysis, terms) if compared else None,
        amounts_note=amounts_note(compared, terms) if compared else "",
        certainty=list(certainty(shown, results, analysis)),
        advice=_advice(shown, analysis, terms),
        result=result,
        steps=steps(results.question, result, markers, terms.controlled),
    )


def _result(shown: list[PlainFinding], analysis: Analysis) -> Result:
    if shown:
        return "finding"
    return "leads" if differs(analysis) else "nothing"


def _in_whom(shown: list[PlainFinding], analysis: Analysis) -> str:
    if shown:
        source = "By a test fixed in advance" if shown[0].declared else "In an exploratory search"
        return f"{source}, {shown[0].direction}"
    if not words.is_number(analysis.summary["heterogeneity_p"]):
        return "Whether the effect differs between patients could not be tested."
    if differs(analysis):
        return "The effect appears to differ between patients, but no one group can be named."
    return "No group of patients was shown to gain more or less than the rest."


def _advice(shown: list[PlainFinding], analysis: Analysis, terms: Terms) -> str:
    if not terms.controlled:
        return "Only a randomized trial can tell whom treatment helps."
    if not shown and differs(analysis):
        return "There is no marker to select patients by yet. Measure the leads in the next trial."
    if not shown:
        return "These results give no reason to select patients for treatment: the overall result is the best guide."
    if all(finding.declared for finding in shown):
        return "If the protocol named the subgroup, this is a planned result: weigh it with the drug's harms."
    return "Do not select patients for treatment on this search alone: test the finding in another trial."
