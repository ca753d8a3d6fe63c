"""A flagged group in clinical terms: who its patients are, and what the drug does on each side."""

from collections.abc import Iterator
from dataclasses import dataclass

import pandas as pd

from ctibp.describe.signatures import LEADING
from ctibp.evaluate.highlights import lead_names
from ctibp.evaluate.types import Analysis
from ctibp.features.markers import ENDS, OTHER_LEVELS
from ctibp.report import words
from ctibp.report.plain import effects
from ctibp.report.sides import Sides, forest_sides, links
from ctibp.report.tables import records
from ctibp.report.terms import Terms
from ctibp.report.types import Results
from ctibp.report.verdict import flagged_directly
from ctibp.report.words import Row

# By the readings of the side that does better on the drug, and of the other.
DIRECTIONS = {
    ("benefit", "benefit"): "{better} appear to benefit more than the others.",
    ("benefit", "unclear"): "{better} appear to benefit; no benefit was shown in the others.",
    ("benefit", "harm"): "{better} appear to benefit, and {worse} appear to be harmed.",
    ("benefit", "unknown"): "{better} appear to benefit; the effect in the others could not be estimated.",
    ("unclear", "benefit"): "{better} appear to benefit more than the others, though by an uncertain amount.",
    ("unclear", "harm"): "{worse} appear to be harmed; no benefit was shown in the others.",
    ("harm", "harm"): "{worse} appear to be harmed more than the others.",
    ("unknown", "harm"): "{worse} appear to be harmed; the effect in the others could not be estimated.",
    ("unknown", "benefit"): "{worse} appear to benefit; the effect in the others could not be estimated.",
    ("harm", "unknown"): "{better} appear to be harmed; the effect in the others could not be estimated.",
    ("harm", "unclear"): "{better} appear to be harmed, and the others may be harmed more.",
    ("unclear", "unclear"): "treatment appears to do better in {better} than in the others, "
    "but neither benefit nor harm was shown in either group.",
}
TOO_FEW = "the effect appears to differ between {better} and the others, but there are too few to say how."
SHAPES = {
    "cut continuum": "The group is the upper half of a gradient, so its boundary is a convenience.",
    "union": "Any one of these makes a patient a member.",
}
CUT_OFF = "The cut-off only serves to show the effect, and is no threshold for treatment."


@dataclass(frozen=True)
class PlainFinding:
    sides: Sides
    tests: Row  # its row of the subgroups, the features or the biomarkers
    link: str
    direction: str
    profile: str

    @property
    def declared(self) -> bool:
        return self.sides.split.kind == "subgroup"


def findings(results: Results, analysis: Analysis) -> list[PlainFinding]:
    """Those fixed in advance, then features, then the columns that no flagged feature carries."""
    terms, sides, addresses = results.terms, forest_sides(analysis), links(analysis)
    return [
        PlainFinding(
            sides[key],
            tests,
            addresses[key],
            direction(sides[key], who_is_in(sides[key], results), terms),
            _profile(sides[key], tests, results),
        )
        for key, tests in _flagged(analysis)
        if key in addresses
    ]


def leads(analysis: Analysis) -> list[Sides]:
    sides = forest_sides(analysis)
    keys = ((kind, name) for name in lead_names(analysis.summary["heterogeneity"]) for kind in ("global", "column"))
    return [sides[key] for key in keys if key in sides]


def better_side(sides: Sides, terms: Terms) -> int:
    """0 if the drug does better inside the group, and 1 if outside."""
    return int(terms.good * (sides.inside[terms.measure.key] - sides.outside[terms.measure.key]) < 0)


def direction(sides: Sides, who: tuple[str, str], terms: Terms) -> str:
    key, better = terms.measure.key, better_side(sides, terms)
    worse = 1 - better
    readings = [effects.reading(row, key, terms.measure, terms.good) for row in sides[1:]]
    sentence = DIRECTIONS.get((readings[better], readings[worse]), TOO_FEW)
    return sentence.format(better=who[better], worse=who[worse])


def _flagged(analysis: Analysis) -> Iterator[tuple[tuple[str, str], Row]]:
    features = analysis.features[analysis.features["predictive"]].sort_values("predictive_p", kind="stable")
    columns = flagged_directly(analysis.biomarkers, "predictive")
    tables = {
        ("subgroup", "subgroup"): analysis.subgroups[analysis.subgroups["predictive"]],
        ("global", "feature"): features,
        ("column", "column"): columns[columns["predictive_evidence"] == "direct"],
    }
    for (kind, name), table in tables.items():
        yield from (((kind, row[name]), row) for row in records(table))


def who_is_in(sides: Sides, results: Results) -> tuple[str, str]:
    split, labels = sides.split, results.labels
    if split.kind == "subgroup":
        return f"patients in the subgroup {split.name}", f"patients outside the subgroup {split.name}"
    if split.is_feature:
        return (
            f"patients in group {results.name_of(split.name)}",
            f"patients outside group {results.name_of(split.name)}",
        )
    inside, outside = (labels.phrase(split.name, side) for side in split.sides)
    if split.sides[1] in (OTHER_LEVELS, ENDS):
        return f"patients with {inside}", f"patients other than those with {inside}"
    return f"patients with {inside}", f"patients with {outside}"


def _profile(sides: Sides, tests: Row, results: Results) -> str:
    split = sides.split
    if not split.is_feature:
        return CUT_OFF if tests.get("type") in ("real", "positive", "count") else ""
    signatures = results.study.description.signatures
    leading = signatures[(signatures["feature"] == split.name) & signatures["significant"]].head(LEADING)
    traits = f"Members against the others: {_traits(leading, results)}." if len(leading) else ""
    return " ".join(filter(None, [traits, SHAPES.get(tests["shape"])]))


def _traits(signature: pd.DataFrame, results: Results) -> str:
    return "; ".join(_trait(row, results) for row in records(signature))


def _trait(row: Row, results: Results) -> str:
    labels, name, members, others = results.labels, row["column"], row["members"], row["others"]
    if row["statistic"] != "share":
        typical = f"{words.measured(members)} {labels.unit(name)}".strip()
        return f"{row['statistic']} {labels.column(name)} {typical} against {words.measured(others)}"
    level, levels = row["level"], labels.levels(name)
    if len(levels) == 2 and members < others:
        level, members, others = levels[0], 1 - members, 1 - others
    return f"{labels.phrase(name, level)} in {words.percent(members)} against {words.percent(others)}"
