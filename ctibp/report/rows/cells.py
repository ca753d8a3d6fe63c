"""The cells and headings that many tables share."""

from ctibp.outcomes.measures import Measure
from ctibp.outcomes.types import TOO_FEW
from ctibp.report import words
from ctibp.report.page import Cell
from ctibp.report.terms import Terms
from ctibp.report.words import Format, Row

NR = "NR"
CI = "(95%\N{NO-BREAK SPACE}CI)"

Rows = list[list[str | Cell]]


def estimate(row: Row, name: str, show: Format, below: str = "") -> Cell:
    return Cell(show(row[name]), words.interval(row, name, show), order(row[name]), below=below)


def value(number: float, show: Format) -> Cell:
    return Cell(show(number), order=order(number))


def order(number: float) -> float | None:
    return number if words.is_number(number) else None


def with_shrunken(row: Row, measure: Measure, suffix: str = "") -> Cell:
    """The drug's effect, with the shrunken one below it."""
    show, shrunken = words.format_of(measure.key), row[f"shrunken{suffix}"]
    return estimate(row, measure.key + suffix, show, f"shrunken {show(shrunken)}" if words.is_number(shrunken) else "")


def q_value(q: float, terms: Terms, flagged: bool, why_not: str = "") -> Cell:
    return Cell(terms.p_value(q), order=order(q), flagged=flagged, below="flagged" if flagged else why_not)


def summary(row: Row, name: str, key: str) -> Cell:
    """A median, a mean or a rate, which `row` has under `name`."""
    too_few = TOO_FEW in row.get("note", "")
    if not words.is_number(row[name]) and (too_few or key != "median_time"):
        return Cell("", "too few" if too_few else "follow-up too short")
    if not any(words.is_number(row[name + end]) for end in words.ENDS):
        return Cell(NR)
    return estimate(row, name, _median if key == "median_time" else words.format_of(key))


def summaries(row: Row, measure: Measure) -> list[Cell]:
    return [summary(row, key, key) for key in measure.summaries]


def summary_headings(terms: Terms) -> list[Cell]:
    return [Cell(words.summary_name(key, terms.endpoint), unit_and_interval(terms)) for key in terms.measure.summaries]


def unit_and_interval(terms: Terms) -> str:
    return f"{terms.unit} {CI}".strip()


def count_headings(measure: Measure, patients: str = "Patients") -> dict[str, str]:
    """By their keys."""
    return {"patients": patients} | ({"events": f"{measure.event.capitalize()}s"} if measure.event else {})


def events_of_patients(row: Row, pattern: str) -> str:
    """As "12 / 40". `{}` in the pattern stands for the count's name."""
    keys = (pattern.format(count) for count in ("events", "patients"))
    return " / ".join(words.count(row[key]) for key in keys if key in row)


def events_heading(measure: Measure) -> str:
    return f"{measure.event}s/n" if measure.event else "n"


def weight(patients: float) -> str:
    return words.fixed(patients, 1)


def _median(time: float) -> str:
    return words.number(time) if words.is_number(time) else NR
