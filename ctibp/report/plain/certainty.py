"""How sure the findings are, and what weakens them."""

from collections.abc import Iterator, Sequence

from ctibp.evaluate.types import Analysis
from ctibp.report import words
from ctibp.report.plain.findings import PlainFinding
from ctibp.report.terms import LEVEL, Terms
from ctibp.report.types import Results
from ctibp.report.words import Row
from ctibp.text import counted, listing

NO_PROOF = "This is no proof of a uniform effect: a trial sized for its overall effect can miss a real subgroup."
WITHHELD = {
    "prognosis": "it also marks who does well or badly anyway, and that alone could explain the difference",
    "ranks": "a drug that changes everyone's value in the same proportion would give it, as would a few extreme values",
}
FIRM, FRAIL = 0.8, 0.5  # shares of resamples; the first also of replicability


def differs(analysis: Analysis) -> bool:
    """Whether the global test finds that the effect differs between patients."""
    p = analysis.summary["heterogeneity_p"]
    return words.is_number(p) and p <= analysis.summary["fdr"]


def certainty(shown: Sequence[PlainFinding], results: Results, analysis: Analysis) -> Iterator[str]:
    terms = results.terms
    yield from (_declared(finding, terms) for finding in shown if finding.declared)
    if explored := [finding for finding in shown if not finding.declared]:
        yield _explored(explored[0], terms)
        yield from (
            sentence for each in explored if each.sides.split.is_feature for sentence in _of_feature(each.tests)
        )
    elif not terms.controlled:
        yield "Exploratory: whatever goes with the outcome here was found in this study's own data."
    elif differs(analysis):
        yield f"Exploratory. The variation {_not_chance('p', terms.summary['heterogeneity_p'], terms)}."
        yield "The leads were picked as the most extreme, so their differences are overstated."
    elif not shown:
        yield NO_PROOF
    yield from _withheld(results, analysis)
    yield from _doubts(results)


def _not_chance(name: str, value: float, terms: Terms) -> str:
    verdict = "is unlikely to be chance" if value <= LEVEL else "passes only the lenient level that was asked for"
    return f"{verdict} ({terms.test(name, value)})"


def _declared(finding: PlainFinding, terms: Terms) -> str:
    test = _not_chance("adjusted p", finding.tests["interaction_adjusted_p"], terms)
    return f"{finding.sides.split.name} was fixed in advance, and its difference {test}."


def _explored(finding: PlainFinding, terms: Terms) -> str:
    searched, support = counted(terms.summary["tests"]["columns"], "measurement"), finding.tests["support"]
    text = (
        f"Exploratory. {terms.labels.group(finding.sides.split)} came out of a search of {searched}, and even "
        f"allowing for that search it {_not_chance('q', finding.tests['predictive_q'], terms)}."
    )
    if words.is_number(support):
        firmness = "steady" if support >= FIRM else "not firm" if support >= FRAIL else "frail"
        text += f" It is {firmness}: it came back in {words.percent(support)} of resamples of the patients."
    return f"{text} Expect a smaller difference in a new trial."


def _of_feature(row: Row) -> Iterator[str]:
    if row["technical"]:
        yield f"{row['feature']} mirrors {row['technical']}, so it may tell how the data were made and not who gains."
    if row["replicability"] < FIRM:
        agreement = words.fixed(row["replicability"])
        yield f"Two halves of the patients draw {row['feature']} somewhat differently (agreement {agreement} of 1)."


def _withheld(results: Results, analysis: Analysis) -> Iterator[str]:
    withheld = analysis.summary["heterogeneity"]["withheld"]
    for reason, why in WITHHELD.items():
        if names := [results.name_of(name) for name in withheld if withheld[name] == reason]:
            yield f"The effect seems to vary with {listing(names, 3)}, but that is no finding: {why}."


def _doubts(results: Results) -> Iterator[str]:
    if (asked := len(results.cohort.questions)) > 1:
        yield f"This is one of {asked} questions asked of the trial, which makes a chance finding likelier."
    uneven = [results.labels.column(each.column) for each in results.audit.remarks if each.topic == "imbalance"]
    if uneven := list(filter(None, uneven)):
        yield f"The arms differed at baseline in {listing(uneven, 3)}, which weakens every comparison of them."
    if not results.fit.diagnostics.converged:
        yield "The search for groups of patients did not settle, so another run may draw them differently."
