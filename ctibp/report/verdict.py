"""What was and was not found, in the statistician's sentences, which follow the plain ones."""

from dataclasses import dataclass

import pandas as pd

from ctibp.evaluate.types import Analysis
from ctibp.features.groups import INSIDE
from ctibp.report import words
from ctibp.report.tables import records
from ctibp.report.terms import Terms
from ctibp.report.types import Results
from ctibp.report.words import Row
from ctibp.text import counted, listing

MOST_COLUMNS = 6  # with a sentence each


@dataclass(frozen=True)
class Verdict:
    overall: str
    declared: list[str]  # a sentence for each subgroup that was fixed in advance
    heterogeneity: str
    findings: list[str]  # of predictive features and columns
    prognostic: str


def verdict(results: Results, analysis: Analysis) -> Verdict:
    terms = results.terms
    return Verdict(
        overall=_overall(terms) if analysis.controlled else f"There were {_patients(terms)}.",
        declared=[_declared(row, terms, len(analysis.subgroups)) for row in records(analysis.subgroups)],
        heterogeneity=_heterogeneity(terms) if analysis.controlled else "",
        findings=_findings(analysis, terms),
        prognostic=_prognostic(results, analysis),
    )


def predictive_names(analysis: Analysis) -> list[str]:
    """What the exploration found: features, then the columns that their own test flagged."""
    found = analysis.summary["flagged"]["predictive"]
    return [*found["features"], *flagged_directly(analysis.biomarkers, "predictive").column]


def prognostic_names(analysis: Analysis) -> dict[str, Row]:
    """Features, then the columns that their own test flagged, each with its row."""
    features = analysis.features[analysis.features.prognostic].sort_values("prognostic_p", kind="stable")
    columns = flagged_directly(analysis.biomarkers, "prognostic")
    return {row.get("feature") or row["column"]: row for each in (features, columns) for row in records(each)}


def is_direct(biomarkers: pd.DataFrame, flag: str) -> pd.Series:
    return biomarkers[f"{flag}_evidence"].str.startswith("direct")


def flagged_directly(biomarkers: pd.DataFrame, flag: str) -> pd.DataFrame:
    """The columns that their own test flagged, strongest first."""
    return biomarkers[is_direct(biomarkers, flag)].sort_values([f"{flag}_q", f"{flag}_p"], kind="stable")


def _patients(terms: Terms) -> str:
    summary, event = terms.summary, terms.measure.event
    return counted(summary["patients"], "patient") + (f" with {counted(summary['events'], event)}" if event else "")


def _overall(terms: Terms) -> str:
    overall, measure = terms.summary["overall"], terms.measure
    effect = "could not be estimated"
    if words.is_number(overall[measure.key]):
        limits = words.interval(overall, measure.key, words.number).strip("()")
        test = words.equals(f"{measure.test} p", words.p_value(overall["p"]))
        effect = f"was {words.number(overall[measure.key])} (95% CI {limits}; {test})"
    text = f"In {_patients(terms)}, the {measure.name} of {terms.treated} against {terms.control} {effect}."
    if terms.changes_over_time:
        test = words.equals("proportional hazards p", words.p_value(overall["proportional_hazards_p"]))
        text += f" The ratio changes over time ({test}), so read it as an average."
    return text


def _declared(row: Row, terms: Terms, subgroups: int) -> str:
    name, test = terms.measure.name, "interaction" if terms.controlled else "prognostic"
    p = terms.test(f"{test} p", row[f"{test}_adjusted_p"])
    if subgroups > 1:
        p += f", adjusted for {subgroups} subgroups"
    if not words.is_number(row[f"{test}_p"]):
        p = "not tested"
    if row["withheld"]:
        p += ", flag withheld"
    if not terms.controlled:
        effect = _effect(row, "prognostic_effect", terms)
        return f"{row['subgroup']} ({p}): the {name} against the other patients was {effect}."
    return f"{row['subgroup']} ({p}): {_on_each_side(row, 'effect', terms)}."


def _heterogeneity(terms: Terms) -> str:
    summary = terms.summary
    found, tests = summary["flagged"]["predictive"], summary["tests"]
    counts = [(len(found["features"]), "feature"), (found["direct"], "column")]
    flagged = " and ".join(counted(*count) for count in counts if count[0]) or "none"
    verb = "were" if sum(count for count, _ in counts) > 1 else "was"
    test = terms.test("p", summary["heterogeneity_p"])
    opening = f"The global test of heterogeneity gave {test}. " if summary["heterogeneity_p"] is not None else ""
    return (
        f"{opening}Of {counted(tests['features'], 'feature')} and {counted(tests['columns'], 'column')} "
        f"tested, {flagged} {verb} flagged as predictive at the {words.exact_percent(terms.fdr)} level."
    )


def _findings(analysis: Analysis, terms: Terms) -> list[str]:
    markers, labels = analysis.biomarkers, terms.labels
    features = analysis.features[analysis.features.predictive].sort_values("predictive_p", kind="stable")
    direct = flagged_directly(markers, "predictive")
    through = markers[markers.predictive].drop(direct.index).sort_values("predictive_p", kind="stable")
    findings = [_finding(row["feature"], row, terms) for row in records(features)]
    for row in records(direct[:MOST_COLUMNS]):
        findings.append(_finding(labels.condition(row["column"], row["subgroup"]), row, terms))
    lists = {
        "Also flagged directly": direct[MOST_COLUMNS:],
        "Flagged at the lower bar of a feature that they mark": through,
    }
    return findings + [
        f"{opening}: {listing(list(map(labels.column, table.column)))}."
        for opening, table in lists.items()
        if len(table)
    ]


def _finding(title: str, row: Row, terms: Terms) -> str:
    shrunken = " and ".join(terms.effect(row[f"shrunken_{side}"]) for side in INSIDE)
    effects = _on_each_side(row, terms.measure.key, terms)
    return f"{title} ({terms.test('q', row['predictive_q'])}): {effects}; shrunken for selection, {shrunken}."


def _on_each_side(row: Row, name: str, terms: Terms) -> str:
    inside, outside = (_effect(row, f"{name}_{side}", terms) for side in INSIDE)
    return (
        f"the {terms.measure.name} was {inside} in these {counted(row['patients_inside'], 'patient')} "
        f"and {outside} in the {words.count(row['patients_outside'])} others"
    )


def _effect(row: Row, name: str, terms: Terms) -> str:
    return words.estimate(row, name, terms.effect) if words.is_number(row[name]) else "not estimable"


def _prognostic(results: Results, analysis: Analysis) -> str:
    names = [*analysis.summary["flagged"]["prognostic"]["subgroups"], *map(results.name_of, prognostic_names(analysis))]
    meaning = f"going with {results.terms.endpoint}"
    if analysis.controlled:
        meaning += ", averaged over the arms"
    return f"Prognostic ({meaning}): {listing(names, 6) or 'none flagged'}."
