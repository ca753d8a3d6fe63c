"""The first screen: whether the drug worked, in whom, by how much, how sure that is, and what to do next."""

from collections.abc import Iterator
from dataclasses import dataclass

from ctibp.data.cohort import EVERYONE
from ctibp.evaluate.subgroups.effects import ARMS
from ctibp.evaluate.types import Analysis
from ctibp.report import words
from ctibp.report.page import Cell, Table
from ctibp.report.plain import effects
from ctibp.report.plain.certainty import certainty, differs
from ctibp.report.plain.findings import Finding, findings
from ctibp.report.rows import groups
from ctibp.report.site import Step, steps
from ctibp.report.terms import Terms
from ctibp.report.types import Results
from ctibp.report.verdict import predictive_names, prognostic_names
from ctibp.report.words import Row
from ctibp.text import listing

MOST_FINDINGS = 3  # of the exploration
OVERALL: dict[effects.Reading, str] = {
    "benefit": "A benefit was shown overall.",
    "harm": "Overall, treated patients did worse than controls.",
    "unclear": "No benefit was shown overall.",
    "unknown": "The overall effect could not be estimated.",
}
NO_CONTROL = "With no control arm, this study cannot show whether treatment helps, or whom."


@dataclass(frozen=True)
class Summary:
    headline: str
    overall: str
    declared: list[Finding]
    other_declared: str  # the subgroups fixed in advance that were not flagged
    explored: list[Finding]
    other_explored: str  # what else the search found, or that it found nothing
    amounts: Table | None
    amounts_note: str
    certainty: list[str]
    advice: str
    steps: list[Step]


def plain_summary(results: Results, analysis: Analysis) -> Summary:
    terms, found = results.terms, findings(results, analysis)
    declared = [each for each in found if each.declared]
    explored = [each for each in found if not each.declared][:MOST_FINDINGS]
    shown = [*declared, *explored]
    return Summary(
        headline=_headline(shown, analysis, terms),
        overall=" ".join(filter(None, _overall(analysis, terms))),
        declared=declared,
        other_declared=_other_declared(analysis, terms),
        explored=explored,
        other_explored=_other_explored(explored, results, analysis),
        amounts=_amounts(shown, analysis, terms) if shown else None,
        amounts_note=effects.gain_meaning(terms) if shown else "",
        certainty=list(certainty(shown, results, analysis)),
        advice=_advice(shown, terms),
        steps=steps(results.question, found=bool(shown), controlled=results.cohort.controlled),
    )


def _headline(shown: list[Finding], analysis: Analysis, terms: Terms) -> str:
    if not terms.controlled:
        return NO_CONTROL
    overall = OVERALL[effects.overall_reading(terms.summary["overall"], terms.measure.key, terms.measure, terms.good)]
    if shown:
        source = "By a test fixed in advance" if shown[0].declared else "In an exploratory search"
        return f"{overall} {source}, {shown[0].direction}"
    if not words.is_number(terms.summary["heterogeneity_p"]):
        return f"{overall} Whether the effect differs between patients could not be tested."
    if differs(analysis):
        return f"{overall} The effect appears to differ between patients, but no one group can be named."
    return f"{overall} No group of patients was shown to gain more or less than the rest."


def _overall(analysis: Analysis, terms: Terms) -> Iterator[str]:
    arms, name = terms.summary["arms"], words.summary_name(terms.typical, terms.endpoint)
    treated = effects.typical(arms["treated"], terms)
    if not terms.controlled:
        yield f"{name} was {treated}, in {words.plural(terms.summary['patients'], 'patient')}."
        return
    control = effects.typical(arms["control"], terms)
    yield f"{name} was {treated} with {terms.treated} and {control} with {terms.control}."
    if gain := effects.gain(terms.summary["overall"], terms):
        opening = f"Over the first {terms.horizon}, {terms.endpoint} with treatment was" if terms.timed else "That is"
        yield f"{opening} {gain}."
    yield "" if terms.timed else effects.gain_meaning(terms)
    yield _drift(analysis, terms)


def _drift(analysis: Analysis, terms: Terms) -> str:
    p = terms.summary["overall"].get("proportional_hazards_p")
    if not words.is_number(p) or p > effects.LEVEL:
        return ""
    row = analysis.more_tables["periods"].iloc[0]
    early, late, split = row["early_hazard_ratio"], row["late_hazard_ratio"], words.measured(row["split"])
    if not (words.is_number(early) and words.is_number(late)):
        return "The effect changes over time, so read the curves."
    return (
        f"The effect changes over time: it is more favourable {'up to' if early < late else 'after'} "
        f"{terms.with_unit(split)} than {'after' if early < late else 'before'}."
    )


def _other_declared(analysis: Analysis, terms: Terms) -> str:
    table, test = analysis.subgroups, "interaction_p" if terms.controlled else "prognostic_p"
    flagged, tested = table["predictive" if terms.controlled else "prognostic"], table[test].notna()
    subject = "the effect" if terms.controlled else terms.endpoint
    sentences = {
        f"{words.sentence(subject)} differed from the other patients' in": flagged & (not terms.controlled),
        f"{words.sentence(subject)} was not shown to differ in": tested & ~flagged,
        "Too few patients to test": ~tested,
    }
    return " ".join(
        f"{text}: {listing(list(table['subgroup'][rows]))}." for text, rows in sentences.items() if rows.any()
    )


def _other_explored(explored: list[Finding], results: Results, analysis: Analysis) -> str:
    terms = results.terms
    if not terms.controlled:
        return _prognosis(results, analysis)
    told = {finding.sides.split.name for finding in explored}
    if rest := [results.name_of(name) for name in predictive_names(analysis) if name not in told]:
        return f"The effect also appears to vary with: {listing(rest, 5)}."
    if explored:
        return ""
    if differs(analysis):
        carriers = [results.name_of(name) for name in terms.summary.get("heterogeneity", {}).get("carriers", ())]
        leads = f" The strongest leads are: {listing(carriers[:3])}." if carriers else ""
        return f"Taken together, the measurements go with the drug's effect, but none stands out alone.{leads}"
    searched = words.plural(terms.summary["tests"]["columns"], "measurement")
    return f"A search of {searched} and of their patterns found no group that gains more or less than the rest."


def _prognosis(results: Results, analysis: Analysis) -> str:
    """Of a single arm: whose outcomes are better, with or without the drug's doing."""
    terms, ways = results.terms, []
    for name, row in prognostic_names(analysis).items():
        better = terms.good * (row[f"prognostic_{terms.measure.key}"] - terms.measure.no_effect) > 0
        contrast = row.get("prognostic_contrast", "").replace("per SD", "higher")
        who = f"{results.name_of(name)} {terms.labels.side(name, contrast)}".strip()
        ways += [f"{who} ({'better' if better else 'worse'})"] * words.is_number(row[f"prognostic_{terms.measure.key}"])
    if not ways:
        return f"No measurement was shown to go with {terms.endpoint}."
    return f"These go with {terms.endpoint}, and might do so without treatment too: {listing(ways, 5)}."


def _amounts(shown: list[Finding], analysis: Analysis, terms: Terms) -> Table:
    named: list[tuple[Cell, Row]] = [(Cell(EVERYONE), analysis.forest.to_dict("records")[0])]
    for finding in shown:
        titles = (Cell(title, link=finding.link) for title in terms.labels.sides(finding.sides.split))
        named += zip(titles, finding.sides[1:], strict=True)
    rows: list[list[str | Cell]] = [
        [
            title,
            words.count(row["patients"]),
            *(_point(groups.in_arm(row, arm, terms)) for arm in ARMS),
            groups.gain(row, terms),
        ]
        for title, row in named
    ]
    typical = groups.typical_heading(terms)
    arms = [
        Cell(role, ", ".join(filter(None, [typical.text.lower(), typical.aside]))) for role in ("Control", "Treated")
    ]
    return Table(["Patients", "n", *arms, groups.gain_heading(terms)], rows)


def _point(cell: Cell) -> str:
    return "not reached" if cell.text == "NR" else cell.text or cell.aside


def _advice(shown: list[Finding], terms: Terms) -> str:
    if not terms.controlled:
        return "Only a randomized trial can tell whom treatment helps."
    if not shown:
        return "These results give no reason to select patients for treatment: the overall result is the best guide."
    if all(finding.declared for finding in shown):
        return "If the protocol named the subgroup, this is a planned result: weigh it with the drug's harms."
    return "Do not select patients for treatment on this search alone: test the finding in another trial."
