"""An effect in plain words: which way it goes, and by how much in time, rates or the endpoint's unit."""

from typing import Literal

from ctibp.outcomes.measures import Measure
from ctibp.outcomes.types import NOT_REACHED, TOO_FEW
from ctibp.report import words
from ctibp.report.terms import LEVEL, Terms
from ctibp.report.words import Format, Row
from ctibp.settings.units import DAYS_IN_MONTH, days_in

Reading = Literal["benefit", "harm", "unclear", "unknown"]


def reading(row: Row, name: str, measure: Measure, good: int) -> Reading:
    """What the effect's 95% interval says by itself."""
    return _reading(row, name, measure.no_effect, good)


def gain_reading(row: Row, terms: Terms) -> Reading:
    """What the gain's interval says. A longer time is a lower hazard, so its good side is the ratio's other."""
    return _reading(row, terms.gain, 0, -terms.good if terms.timed else terms.good)


def _reading(row: Row, name: str, no_effect: float, good: int) -> Reading:
    limits = row[f"{name}_lower"], row[f"{name}_upper"]
    if not all(map(words.is_number, limits)):
        return "unknown"
    worst, best = sorted(good * (limit - no_effect) for limit in limits)
    if worst > 0:
        return "benefit"
    return "harm" if best < 0 else "unclear"


def overall_reading(row: Row, name: str, measure: Measure, good: int) -> Reading:
    """The trial's own test must agree with the interval."""
    found = reading(row, name, measure, good)
    return found if found == "unknown" or (words.is_number(row["p"]) and row["p"] <= LEVEL) else "unclear"


def typical(arm: Row, terms: Terms) -> str:
    """An arm's median, rate or mean."""
    value = arm[terms.typical]
    if not words.is_number(value):
        return "not estimable" if TOO_FEW in arm["note"] else NOT_REACHED
    return words.percent(value) if terms.typical == "rate" else amount(value, terms)


def amount(value: float, terms: Terms, show: Format = words.number) -> str:
    """With its unit. Long times in days or weeks are given in months too."""
    text, days = terms.with_unit(show(value)), days_in(terms.unit) if terms.timed else None
    if days and days < DAYS_IN_MONTH and (months := value * days / DAYS_IN_MONTH) >= 2:
        return f"{text} ({words.fixed(months, 1)} months)"
    return text


def gain(row: Row, terms: Terms) -> str:
    """Treated against control: "4.2 months longer on average (95% CI 0.3 shorter to 8.7 longer)", or nothing."""
    value, lower, upper = (row[terms.gain + end] for end in words.ENDS)
    if not all(map(words.is_number, (value, lower, upper))):
        return ""
    show = (lambda share: words.fixed(100 * share, 0)) if terms.typical == "rate" else words.alike(terms.gain, row)
    interval = "95% CI " + " to ".join(f"{show(abs(limit))} {_way(limit, terms)}" for limit in (lower, upper))
    if terms.typical == "rate":
        return f"{show(abs(value))} {_way(value, terms)} in 100 patients ({interval})"
    return f"{amount(abs(value), terms, show)} {_way(value, terms)} on average ({interval})"


def gain_meaning(terms: Terms) -> str:
    """What a gain is of."""
    if terms.timed:
        return f"{terms.times_gained} are of {terms.endpoint} within the first {terms.horizon}."
    return "" if terms.typical == "rate" else f"{'Higher' if terms.good > 0 else 'Lower'} is better."


def _way(value: float, terms: Terms) -> str:
    ways = {"median_time": ("longer", "shorter"), "rate": ("more", "fewer"), "mean": ("higher", "lower")}
    return ways[terms.typical][int(value < 0)]
