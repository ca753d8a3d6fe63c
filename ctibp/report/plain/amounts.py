"""By how much: the two arms of each finding's or lead's sides, in one small table."""

from collections.abc import Iterator, Sequence

from ctibp.data.cohort import EVERYONE
from ctibp.evaluate.subgroups.effects import ARMS
from ctibp.evaluate.types import Analysis
from ctibp.report import words
from ctibp.report.page import Cell, PageTable
from ctibp.report.plain.effects import gain_meaning, gain_reading, reading
from ctibp.report.plain.overall import last_milestones
from ctibp.report.rows import groups
from ctibp.report.rows.cells import Rows
from ctibp.report.sides import Sides, links
from ctibp.report.tables import records
from ctibp.report.terms import Terms
from ctibp.report.words import Row
from ctibp.text import counted, listing


def amounts(shown: Sequence[Sides], analysis: Analysis, terms: Terms) -> PageTable:
    """Medians, rates or means. If a median was not reached, every row has event-free rates instead."""
    titles, rows = [Cell(EVERYONE)], records(analysis.forest)[:1]
    for sides in shown:
        link = links(analysis).get((sides.split.kind, sides.split.name), "")
        titles += [Cell(title, link=link) for title in terms.labels.sides(sides.split)]
        rows += sides[1:]
    what, arms = _typical(rows, terms)
    if terms.timed and not all(words.is_number(row[f"{arm}_{terms.typical}"]) for row in rows for arm in ARMS):
        what, arms = _event_free(shown, analysis, terms)
    lines: Rows = [
        [title, words.count(row["patients"]), *own, groups.gain(row, terms, rows)]
        for title, row, own in zip(titles, rows, arms, strict=True)
    ]
    return PageTable(
        ["Patients", "n", *(Cell(arm.capitalize(), what) for arm in ARMS), groups.gain_heading(terms)], lines
    )


def amounts_note(shown: Sequence[Sides], terms: Terms) -> str:
    """What a gain is of, who is on neither side, and where the table and the words may seem to differ."""
    known = {terms.labels.group(each.split): each.inside["patients"] + each.outside["patients"] for each in shown}
    lacking = {name: terms.summary["patients"] - count for name, count in known.items()}
    sentences = [gain_meaning(terms)]
    if unmeasured := [f"{name} in {counted(count, 'patient')}" for name, count in lacking.items() if count]:
        sentences.append(f"Not known: {listing(unmeasured)}.")
    if borderline := list(_borderline(shown, terms)):
        sentences.append(f"Borderline, since only one of this interval and the {terms.measure.name}'s shows an effect:")
        sentences.append(f"{'; '.join(borderline)}.")
    return " ".join(filter(None, sentences))


def _borderline(shown: Sequence[Sides], terms: Terms) -> Iterator[str]:
    for sides in shown:
        for title, row in zip(terms.labels.sides(sides.split), sides[1:], strict=True):
            readings = {reading(row, terms.measure.key, terms.measure, terms.good), gain_reading(row, terms)}
            if readings in ({"unclear", "benefit"}, {"unclear", "harm"}):
                yield title


def _typical(rows: Sequence[Row], terms: Terms) -> tuple[str, list[list[str]]]:
    what = ", ".join(filter(None, [terms.typical.removesuffix("_time"), terms.unit]))
    show = words.format_of(terms.typical)
    return what, [[show(row[f"{arm}_{terms.typical}"]) for arm in ARMS] for row in rows]


def _event_free(shown: Sequence[Sides], analysis: Analysis, terms: Terms) -> tuple[str, list[list[str]]]:
    last = last_milestones(analysis)
    rows = [last[title] for title in (EVERYONE, *(title for each in shown for title in each.split.titles))]
    what = f"event-free at {terms.with_unit(words.measured(rows[0]['time']))}"
    return what, [[words.percent(row[f"{arm}_rate"]) for arm in ARMS] for row in rows]
