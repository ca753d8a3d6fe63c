"""What was and was not found, in the sentences that open both the page and the terminal summary."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from ctibp.evaluate.types import NOT_REACHED, TOO_FEW, Analysis
from ctibp.report import words
from ctibp.report.words import Row, plural
from ctibp.text import listing

EXPLORATORY = (
    "This analysis is exploratory: the subgroups were found in this trial's own data, "
    "and a finding needs confirming in another trial."
)
NO_PROOF = "This is no proof of a uniform effect: a trial sized for its overall effect can miss a real subgroup."


@dataclass(frozen=True)
class Verdict:
    headline: str
    overall: str
    heterogeneity: str
    findings: list[str]  # of predictive features and columns
    prognostic: str
    caution: str


def verdict(analysis: Analysis) -> Verdict:
    summary = analysis.summary
    found = summary["flagged"]["predictive"]
    anything = found["features"] or found["direct"]
    return Verdict(
        headline=_headline(analysis),
        overall=_overall(summary),
        heterogeneity=_heterogeneity(summary),
        findings=_findings(analysis),
        prognostic=_prognostic(analysis),
        caution=EXPLORATORY if anything else f"{NO_PROOF} {EXPLORATORY}",
    )


def is_direct(biomarkers: pd.DataFrame, flag: str) -> pd.Series:
    return biomarkers[f"{flag}_evidence"].str.startswith("direct")


def _directly(biomarkers: pd.DataFrame, flag: str) -> pd.DataFrame:
    """The columns that their own test flagged, strongest first."""
    return biomarkers[is_direct(biomarkers, flag)].sort_values([f"{flag}_q", f"{flag}_p"], kind="stable")


def _named(feature: Any) -> str:
    return f"{feature.feature} ({words.brief(feature.label)})"


def _median(arm: Row, unit: str) -> str:
    if words.is_number(arm["median_time"]):
        return f"{words.number(arm['median_time'])} {unit}".strip()
    return "not estimable" if TOO_FEW in arm["note"] else NOT_REACHED


def _headline(analysis: Analysis) -> str:
    summary = analysis.summary
    drug, endpoint = words.arm(summary["arms"]["treated"]["name"], True), summary["endpoint"]["name"]
    features = analysis.features[analysis.features.predictive].sort_values("predictive_p", kind="stable")
    names = [_named(row) for row in features.itertuples()]
    names = names or list(_directly(analysis.biomarkers, "predictive").column)
    if names:
        return f"There is evidence that the effect of {drug} on {endpoint} depends on {listing(names, 3)}."
    if not words.is_number(summary["heterogeneity_p"]):
        return f"Whether the effect of {drug} on {endpoint} differs between patients could not be tested."
    if summary["heterogeneity_p"] <= summary["fdr"]:
        return f"The effect of {drug} on {endpoint} may differ between patients, but no one marker was flagged."
    return (
        f"No evidence was found, at the {summary['fdr'] * 100:g}% level, that the effect of {drug} on "
        f"{endpoint} differs between patients."
    )


def _overall(summary: Row) -> str:
    overall, endpoint = summary["overall"], summary["endpoint"]
    control, treated = summary["arms"]["control"], summary["arms"]["treated"]
    ratio = "could not be estimated"
    if words.is_number(overall["hazard_ratio"]):
        limits = words.interval(overall, "hazard_ratio", words.number).strip("()")
        test = words.equals("log-rank p", words.p_value(overall["p"]))
        ratio = f"was {words.number(overall['hazard_ratio'])} (95% CI {limits}; {test})"
    text = (
        f"In {plural(summary['patients'], 'patient')} with {plural(summary['events'], 'event')}, the hazard "
        f"ratio of {words.arm(treated['name'], True)} against {words.arm(control['name'], False)} "
        f"{ratio}. Median {endpoint['name']} was {_median(treated, endpoint['unit'])} in treated "
        f"patients and {_median(control, endpoint['unit'])} in controls."
    )
    check = overall["proportional_hazards_p"]
    if words.is_number(check) and check <= 0.05:
        test = words.equals("proportional hazards p", words.p_value(check))
        text += f" The ratio changes over time ({test}), so read it as an average."
    return text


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
    fdr, markers = analysis.summary["fdr"], analysis.biomarkers
    features = analysis.features[analysis.features.predictive].sort_values("predictive_p", kind="stable")
    findings = [_feature_finding(row, fdr) for row in features.to_dict("records")]
    direct = _directly(markers, "predictive")
    if len(direct):
        findings.append(f"Flagged directly: {listing(list(direct.column))}.")
    through = markers[markers.predictive].drop(direct.index).sort_values("predictive_p", kind="stable")
    if len(through):
        findings.append(
            f"Flagged only through a feature, which they help to identify (a weaker claim): "
            f"{listing(list(through.column))}."
        )
    return findings


def _feature_finding(row: Row, fdr: float) -> str:
    inside, outside = (
        f"{words.estimate(row, f'hazard_ratio_{side}', words.ratio)}"
        if words.is_number(row[f"hazard_ratio_{side}"])
        else "not estimable"
        for side in ("inside", "outside")
    )
    shrunken = f"{words.ratio(row['shrunken_inside'])} and {words.ratio(row['shrunken_outside'])}"
    return (
        f"{row['feature']} ({words.equals('q', words.p_value(row['predictive_q'], fdr))}): the hazard "
        f"ratio was {inside} in its {words.count(row['patients_inside'])} members and {outside} in the others; "
        f"shrunken for selection, {shrunken}."
    )


def _prognostic(analysis: Analysis) -> str:
    summary = analysis.summary
    features = analysis.features[analysis.features.prognostic].sort_values("prognostic_p", kind="stable")
    # A predictive feature has been described already.
    names = [row.feature if row.predictive else _named(row) for row in features.itertuples()]
    names += list(_directly(analysis.biomarkers, "prognostic").column)
    meaning = f"going with {summary['endpoint']['name']}, averaged over the arms"
    return f"Prognostic ({meaning}): {listing(names, 6) or 'none flagged'}."
