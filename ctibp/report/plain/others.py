"""What is said of the groups that get no paragraph of their own, and of a single arm's."""

from collections.abc import Sequence

from ctibp.evaluate.types import Analysis
from ctibp.features.markers import PER_DEVIATION
from ctibp.report import words
from ctibp.report.plain.certainty import differs
from ctibp.report.plain.findings import PlainFinding, better_side, leads, who_is_in
from ctibp.report.rows.markers import candidates
from ctibp.report.tables import records
from ctibp.report.terms import Terms
from ctibp.report.types import Results
from ctibp.report.verdict import predictive_names, prognostic_names
from ctibp.report.words import Row
from ctibp.text import counted, listing

NEAR = 0.2  # a q below this is worth a mention, though it is no flag


def other_declared(analysis: Analysis, terms: Terms) -> str:
    table = analysis.subgroups
    flag, test = ("predictive", "interaction_p") if terms.controlled else ("prognostic", "prognostic_p")
    subject = "The effect" if terms.controlled else words.sentence(terms.endpoint)
    flagged = [] if terms.controlled else records(table[table[flag]])
    untested, withheld = table[test].isna(), table["withheld"] != ""
    lists = {
        f"{subject} differed from that of the other patients in": [
            row["subgroup"] + _better_or_worse(row["prognostic_effect"], terms) for row in flagged
        ],
        "A difference was seen but not counted, for the reason below, in": list(table["subgroup"][withheld]),
        f"{subject} was not shown to differ in": list(table["subgroup"][~(untested | withheld | table[flag])]),
        "Too few patients to test": list(table["subgroup"][untested]),
    }
    return " ".join(f"{opening}: {listing(names)}." for opening, names in lists.items() if names)


def other_explored(told: Sequence[PlainFinding], results: Results, analysis: Analysis) -> str:
    if not analysis.controlled:
        return _prognosis(results, analysis)
    names = {finding.sides.split.name for finding in told}
    if rest := [results.name_of(name) for name in predictive_names(analysis) if name not in names]:
        return f"The effect also appears to vary with: {listing(rest, 5)}."
    if told:
        return ""
    return _jointly(results, analysis) if differs(analysis) else _nothing(results, analysis)


def _jointly(results: Results, analysis: Analysis) -> str:
    """A side with no event in one arm has no ratio, so neither side can be called the better."""
    terms, better, unknown = results.terms, [], []
    for sides in leads(analysis):
        who = who_is_in(sides, results)
        if all(words.is_number(row[terms.measure.key]) for row in sides[1:]):
            better.append(who[better_side(sides, terms)])
        else:
            unknown.append(who[0])
    ways = {"better": better, "better or worse (too few to say which)": unknown}
    text = "Taken together, the measurements go with the drug's effect, but none stands out alone."
    if found := [f"{way} in {_in_each(groups)}" for way, groups in ways.items() if groups]:
        text += f" As leads only, treatment seemed to do {', and '.join(found)}."
    return text


def _in_each(groups: Sequence[str]) -> str:
    *first, last = groups
    return f"{', in '.join(first)} and in {last}" if first else last


def _nothing(results: Results, analysis: Analysis) -> str:
    if not (searched := analysis.summary["tests"]["columns"]):
        return "No measurement could be tested: there are too few patients or events, or too little variation."
    text = f"A search of {counted(searched, 'measurement')} found no group that gains more or less than the rest."
    for row in candidates(analysis)[:1]:
        if analysis.summary["fdr"] < row["predictive_q"] < NEAR:
            name, test = results.name_of(_name(row)), results.terms.test("q", row["predictive_q"])
            text += f" The closest was {name}, which chance could still explain ({test})."
    return text


def _prognosis(results: Results, analysis: Analysis) -> str:
    """Whose outcomes are better, with or without the drug's doing."""
    terms = results.terms
    if not (rows := list(prognostic_names(analysis).values())):
        return f"No measurement was shown to go with {terms.endpoint}."
    ways = [_who(row, results) + _better_or_worse(row[f"prognostic_{terms.measure.key}"], terms) for row in rows[:5]]
    more = f", and {len(rows) - 5:,} more" if rows[5:] else ""
    return f"These go with {terms.endpoint}, and might do so without treatment too: {'; '.join(ways)}{more}."


def _who(row: Row, results: Results) -> str:
    name, contrast = _name(row), row.get("prognostic_contrast")
    if not contrast:
        return results.name_of(name)
    return results.labels.phrase(name, "higher" if contrast == PER_DEVIATION else contrast)


def _better_or_worse(effect: float, terms: Terms) -> str:
    if not words.is_number(effect):
        return ""
    return " (better)" if terms.good * (effect - terms.measure.no_effect) > 0 else " (worse)"


def _name(row: Row) -> str:
    return row.get("feature") or row["column"]
