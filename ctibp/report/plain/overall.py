"""The overall result in plain words."""

from collections.abc import Iterator

from ctibp.data.cohort import EVERYONE
from ctibp.evaluate.types import Analysis
from ctibp.outcomes.types import NOT_REACHED
from ctibp.report import words
from ctibp.report.plain import effects
from ctibp.report.tables import records
from ctibp.report.terms import Terms
from ctibp.report.words import Row

VERDICTS: dict[effects.Reading, str] = {
    "benefit": "A benefit was shown overall.",
    "harm": "Overall, treated patients did worse than controls.",
    "unclear": "No benefit was shown overall.",
    "unknown": "The overall effect could not be estimated.",
}


def overall_verdict(terms: Terms) -> str:
    return VERDICTS[effects.overall_reading(terms.summary["overall"], terms.measure.key, terms.measure, terms.good)]


def overall_result(analysis: Analysis, terms: Terms) -> str:
    sentences = [_typical(terms), _event_free(analysis, terms)]
    if terms.controlled:
        sentences += [*_gain(terms), _drift(analysis, terms)]
    return " ".join(filter(None, sentences))


def last_milestones(analysis: Analysis) -> dict[str, Row]:
    """Each group's event-free rates at the last milestone, by its title in the tables."""
    rows = records(analysis.more_tables["milestones"]) if "milestones" in analysis.more_tables else []
    return {row["group"]: row for row in rows}


def _typical(terms: Terms) -> str:
    found = {role: effects.typical(arm, terms) for role, arm in terms.summary["arms"].items()}
    name = words.summary_name(terms.typical, terms.endpoint)
    if terms.controlled and set(found.values()) == {NOT_REACHED}:
        return f"{name} was not reached in either arm."
    return f"{name} was {_by_arm(found, terms)}."


def _event_free(analysis: Analysis, terms: Terms) -> str:
    """Where a median is lacking, rates say more."""
    arms, row = terms.summary["arms"], last_milestones(analysis).get(EVERYONE)
    if row is None or all(words.is_number(arm[terms.typical]) for arm in arms.values()):
        return ""
    if not all(words.is_number(row[f"{role}_rate"]) for role in arms):
        return ""
    rates = _by_arm({role: words.percent(row[f"{role}_rate"]) for role in arms}, terms)
    return f"At {terms.with_unit(words.measured(row['time']))}, the share free of an event was {rates}."


def _by_arm(texts: dict[str, str], terms: Terms) -> str:
    if not terms.controlled:
        return texts["treated"]
    return f"{texts['treated']} with {terms.treated}, against {texts['control']} with {terms.control}"


def _gain(terms: Terms) -> Iterator[str]:
    if gain := effects.gain(terms.summary["overall"], terms):
        opening = f"Over the first {terms.horizon}, {terms.endpoint} with treatment was" if terms.timed else "That is"
        yield f"{opening} {gain}."
    if terms.timed:
        yield "Sooner is better." if terms.sooner_is_better else "Longer is taken to be better."
    else:
        yield effects.gain_meaning(terms)


def _drift(analysis: Analysis, terms: Terms) -> str:
    if not terms.changes_over_time:
        return ""
    row = analysis.more_tables["periods"].iloc[0]
    early, late, split = row["early_hazard_ratio"], row["late_hazard_ratio"], words.measured(row["split"])
    if not (words.is_number(early) and words.is_number(late)):
        return "The effect changes over time, so read the curves."
    better, worse = ("up to", "after") if terms.good * (early - late) > 0 else ("after", "before")
    return f"The effect changes over time: it is more favourable {better} {terms.with_unit(split)} than {worse}."
