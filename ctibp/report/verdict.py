"""What was and was not found, in the sentences that open both the page and the terminal summary."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from ctibp.evaluate.types import Analysis
from ctibp.outcomes.measures import Measure
from ctibp.outcomes.types import NOT_REACHED, TOO_FEW
from ctibp.report import words
from ctibp.report.words import Row, plural
from ctibp.text import listing

EXPLORATORY = (
    "This analysis is exploratory: the subgroups were found in this trial's own data, "
    "and a finding needs confirming in another trial."
)
BUT_FOR_DECLARED = "Only the subgroups fixed in advance are not exploratory."
NO_PROOF = "This is no proof of a uniform effect: a trial sized for its overall effect can miss a real subgroup."
NO_CONTROL = (
    "With no control arm, nothing can be called predictive: patients who do well on treatment "
    "might have done as well without it."
)


@dataclass(frozen=True)
class Verdict:
    headline: str
    overall: str
    declared: list[str]  # a sentence for each subgroup that was fixed in advance
    heterogeneity: str
    findings: list[str]  # of predictive features and columns
    prognostic: str
    caution: str


def verdict(analysis: Analysis) -> Verdict:
    summary = analysis.summary
    nothing = analysis.controlled and not (predictive_names(analysis) or summary["flagged"]["predictive"]["subgroups"])
    cautions = [*[NO_PROOF] * nothing, EXPLORATORY, *[BUT_FOR_DECLARED] * bool(len(analysis.subgroups))]
    return Verdict(
        headline=_headline(analysis) if analysis.controlled else NO_CONTROL,
        overall=_overall(analysis) if analysis.controlled else _single_arm(analysis),
        declared=[_declared(row, analysis) for row in analysis.subgroups.to_dict("records")],
        heterogeneity=_heterogeneity(summary) if analysis.controlled else "",
        findings=_findings(analysis),
        prognostic=_prognostic(analysis),
        caution=" ".join(cautions),
    )


def predictive_names(analysis: Analysis) -> list[str]:
    """What the exploration found: features, then the columns that their own test flagged."""
    found = analysis.summary["flagged"]["predictive"]
    return [*found["features"], *_directly(analysis.biomarkers, "predictive").column]


def is_direct(biomarkers: pd.DataFrame, flag: str) -> pd.Series:
    return biomarkers[f"{flag}_evidence"].str.startswith("direct")


def _directly(biomarkers: pd.DataFrame, flag: str) -> pd.DataFrame:
    """The columns that their own test flagged, strongest first."""
    return biomarkers[is_direct(biomarkers, flag)].sort_values([f"{flag}_q", f"{flag}_p"], kind="stable")


def _named(feature: Any) -> str:
    return f"{feature.feature} ({words.brief(feature.label)})"


def _typical(arm: Row, analysis: Analysis) -> str:
    key = analysis.measure.summaries[-1]
    if words.is_number(arm[key]):
        return f"{words.format_of(key)(arm[key])} {analysis.summary['endpoint']['unit']}".strip()
    return "not estimable" if TOO_FEW in arm["note"] else NOT_REACHED


def _headline(analysis: Analysis) -> str:
    summary = analysis.summary
    drug, endpoint = words.arm(summary["arms"]["treated"]["name"], True), summary["endpoint"]["name"]
    features = analysis.features[analysis.features.predictive].sort_values("predictive_p", kind="stable")
    names = [_named(row) for row in features.itertuples()] or list(_directly(analysis.biomarkers, "predictive").column)
    if names := [*summary["flagged"]["predictive"]["subgroups"], *names]:
        return f"There is evidence that the effect of {drug} on {endpoint} depends on {listing(names, 3)}."
    if not words.is_number(summary["heterogeneity_p"]):
        return f"Whether the effect of {drug} on {endpoint} differs between patients could not be tested."
    if summary["heterogeneity_p"] <= summary["fdr"]:
        return f"The effect of {drug} on {endpoint} may differ between patients, but no one marker was flagged."
    return (
        f"No evidence was found, at the {summary['fdr'] * 100:g}% level, that the effect of {drug} on "
        f"{endpoint} differs between patients."
    )


def _patients(analysis: Analysis) -> str:
    summary, event = analysis.summary, analysis.measure.event
    return plural(summary["patients"], "patient") + (f" with {plural(summary['events'], event)}" if event else "")


def _single_arm(analysis: Analysis) -> str:
    summary = analysis.summary
    typical = words.summary_name(analysis.measure.summaries[-1], summary["endpoint"]["name"])
    return f"{typical} was {_typical(summary['arms']['treated'], analysis)}, in {_patients(analysis)}."


def _overall(analysis: Analysis) -> str:
    summary, measure = analysis.summary, analysis.measure
    overall, control, treated = summary["overall"], summary["arms"]["control"], summary["arms"]["treated"]
    effect = "could not be estimated"
    if words.is_number(overall[measure.key]):
        limits = words.interval(overall, measure.key, words.number).strip("()")
        test = words.equals(f"{measure.test} p", words.p_value(overall["p"]))
        effect = f"was {words.number(overall[measure.key])} (95% CI {limits}; {test})"
    text = (
        f"In {_patients(analysis)}, the {measure.name} of {words.arm(treated['name'], True)} against "
        f"{words.arm(control['name'], False)} {effect}. "
        f"{words.summary_name(measure.summaries[-1], summary['endpoint']['name'])} was "
        f"{_typical(treated, analysis)} in treated patients and {_typical(control, analysis)} in controls."
    )
    check = overall.get("proportional_hazards_p")
    if words.is_number(check) and check <= 0.05:
        test = words.equals("proportional hazards p", words.p_value(check))
        text += f" The ratio changes over time ({test}), so read it as an average."
    return text


def _declared(row: Row, analysis: Analysis) -> str:
    level, measure = analysis.summary["fdr"], analysis.measure
    test = "interaction" if analysis.controlled else "prognostic"
    p = words.equals(f"{test} p", words.p_value(row[f"{test}_adjusted_p"], level))
    p += f", adjusted for {len(analysis.subgroups)} subgroups" * (len(analysis.subgroups) > 1)
    if not words.is_number(row[f"{test}_p"]):
        p = "not tested"
    if not analysis.controlled:
        effect = _effect(row, "prognostic_effect", measure)
        return f"{row['subgroup']} ({p}): the {measure.name} against the other patients was {effect}."
    inside, outside = (_effect(row, f"effect_{side}", measure) for side in ("inside", "outside"))
    return (
        f"{row['subgroup']} ({p}): the {measure.name} was {inside} in its {plural(row['patients_inside'], 'patient')} "
        f"and {outside} in the {words.count(row['patients_outside'])} others."
    )


def _heterogeneity(summary: Row) -> str:
    found, tests = summary["flagged"]["predictive"], summary["tests"]
    counts = [(len(found["features"]), "feature"), (found["direct"], "column")]
    flagged = " and ".join(plural(*count) for count in counts if count[0]) or "none"
    verb = "were" if sum(count for count, _ in counts) > 1 else "was"
    test = words.equals("p", words.p_value(summary["heterogeneity_p"], summary["fdr"]))
    opening = f"The global test of heterogeneity gave {test}. " if summary["heterogeneity_p"] is not None else ""
    return (
        f"{opening}Of {plural(tests['features'], 'feature')} and {plural(tests['columns'], 'column')} "
        f"tested, {flagged} {verb} flagged as predictive at a false discovery rate of "
        f"{summary['fdr'] * 100:g}%."
    )


def _findings(analysis: Analysis) -> list[str]:
    markers = analysis.biomarkers
    features = analysis.features[analysis.features.predictive].sort_values("predictive_p", kind="stable")
    findings = [_feature_finding(row, analysis) for row in features.to_dict("records")]
    direct = _directly(markers, "predictive")
    if len(direct):
        findings.append(f"Flagged directly: {listing(list(direct.column))}.")
    through = markers[markers.predictive].drop(direct.index).sort_values("predictive_p", kind="stable")
    if len(through):
        findings.append(f"Flagged at the lower bar of a feature that they mark: {listing(list(through.column))}.")
    return findings


def _effect(row: Row, name: str, measure: Measure) -> str:
    return words.estimate(row, name, words.format_of(measure.key)) if words.is_number(row[name]) else "not estimable"


def _feature_finding(row: Row, analysis: Analysis) -> str:
    measure, sides = analysis.measure, ("inside", "outside")
    inside, outside = (_effect(row, f"{measure.key}_{side}", measure) for side in sides)
    shrunken = " and ".join(words.format_of(measure.key)(row[f"shrunken_{side}"]) for side in sides)
    return (
        f"{row['feature']} ({words.equals('q', words.p_value(row['predictive_q'], analysis.summary['fdr']))}): the "
        f"{measure.name} was {inside} in its {words.count(row['patients_inside'])} members and {outside} in the "
        f"others; shrunken for selection, {shrunken}."
    )


def _prognostic(analysis: Analysis) -> str:
    summary = analysis.summary
    features = analysis.features[analysis.features.prognostic].sort_values("prognostic_p", kind="stable")
    # A predictive feature has been described already.
    names = [row.feature if row.predictive else _named(row) for row in features.itertuples()]
    names = [
        *summary["flagged"]["prognostic"]["subgroups"],
        *names,
        *_directly(analysis.biomarkers, "prognostic").column,
    ]
    meaning = f"going with {summary['endpoint']['name']}{', averaged over the arms' * analysis.controlled}"
    return f"Prognostic ({meaning}): {listing(names, 6) or 'none flagged'}."
