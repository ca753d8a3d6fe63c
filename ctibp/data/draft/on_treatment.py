"""Summaries of what ADaM's laboratory, tumour and adverse-event files record on treatment."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ctibp.data.draft.entry import Entry, numbers_in, texts_in
from ctibp.data.read.ledger import Ledger
from ctibp.data.read.reading import Reading
from ctibp.data.read.reshape import reshape
from ctibp.errors import InputError
from ctibp.settings.section import UNDECIDED
from ctibp.text import fold

USUAL_WINDOW = 63  # days; it holds a first assessment at 6, 8 or 9 weeks
MOST_EVENTS, FEWEST_PATIENTS = 8, 5
_SUM_OF_DIAMETERS = re.compile(r"sdiam|sumdiam|sod|sld|.*sum.*diam.*")


@dataclass(frozen=True)
class Summarised:
    """One more item of `data:`, with the line of `columns:` that declares what it gives."""

    entry: Entry
    glob: str
    declaration: str | dict[str, Any]
    trajectory: dict[str, Any] | None = None


def lists_adverse_events(entry: Entry) -> bool:
    return all(entry.first_named([name]) for name in ("aedecod", "astdy|aestdy"))


def summarise(entries: Sequence[Entry], reading: Reading) -> Iterator[Summarised]:
    """All get one window, so that they share a landmark."""
    measured = [entry for entry in entries if entry.usable and _has_later_measurements(entry)]
    until = int(min([USUAL_WINDOW, *(_usual_last_day(entry) for entry in measured)]))
    drafted = [_measurements(entry, reading.patient, until) for entry in measured]
    drafted += [_events(entry, reading.patient, until) for entry in entries if lists_adverse_events(entry)]
    for each in filter(None, drafted):
        _try_out(each.entry, reading)
        yield each


def _has_later_measurements(entry: Entry) -> bool:
    if "long" not in entry.options or not all(entry.first_named([name]) for name in ("paramcd", "aval", "ady")):
        return False
    return bool((numbers_in(entry.table, "ady") > 1).any())


def _usual_last_day(entry: Entry) -> float:
    days = numbers_in(entry.table, "ady")
    return float(np.quantile(days[days > 1], 0.9))


def _measurements(entry: Entry, patient: str, until: int) -> Summarised | None:
    parameter, value, day = (entry.named([name])[0] for name in ("paramcd", "aval", "ady"))
    days, known = numbers_in(entry.table, day), ~np.isnan(numbers_in(entry.table, value))
    before, after = (
        _pairs(entry, patient, parameter, known & rows) for rows in (days <= 1, (days > 1) & (days <= until))
    )
    counts = Counter(code for code, _ in before & after)
    codes = sorted(code for code, count in counts.items() if count >= max(counts.values()) / 2)
    if not codes:
        return None
    series: dict[str, Any] = {"value": value, "time": day, "baseline": 1, "until": until}
    where = _observed_rows(entry)
    if not (sums := [code for code in codes if _SUM_OF_DIAMETERS.fullmatch(fold(code))]):
        summary = {"by": parameter, "name": f"change_day{until}", "take": "change", **series}
        return Summarised(_with(entry, where | {parameter: codes}, summary), f"*_{summary['name']}", "real")
    where |= {parameter: sums[0]}
    summary = {"name": f"best_tumour_change_day{until}", "take": "min", "of": "percent_change", **series}
    trajectory = {"name": "tumour size", **_file(entry), "where": where, **series, "until": UNDECIDED}
    return Summarised(_with(entry, where, summary), summary["name"], {"type": "real", "unit": "%"}, trajectory)


def _events(entry: Entry, patient: str, until: int) -> Summarised | None:
    term, day = entry.named(["aedecod"])[0], entry.named(["astdy", "aestdy"])[0]
    days = numbers_in(entry.table, day)
    counts = Counter(name for name, _ in sorted(_pairs(entry, patient, term, (days > 0) & (days <= until))))
    if not (terms := [name for name, count in counts.most_common(MOST_EVENTS) if count >= FEWEST_PATIENTS]):
        return None
    summary = {"by": term, "name": f"by_day{until}", "take": "any", "time": day, "until": until}
    declaration = {"type": "categorical", "levels": ["no", "yes"]}
    return Summarised(_with(entry, {term: terms}, summary), f"*_{summary['name']}", declaration)


def _observed_rows(entry: Entry) -> dict[str, Any]:
    """Without rows that ADaM derives, such as a value carried forward."""
    derived = entry.first_named(["dtype"])
    return {derived: ""} if derived and 0 < entry.values(derived).total() < len(entry.sheet.rows) else {}


def _file(entry: Entry) -> dict[str, Any]:
    return {key: entry.options[key] for key in ("path", "sheet", "patient") if key in entry.options}


def _with(entry: Entry, where: dict[str, Any], summary: dict[str, Any]) -> Entry:
    note = "on treatment; fix `until`, the landmark, before you look at outcomes"
    return Entry(entry.sheet, _file(entry) | {"where": where, "summaries": [summary]}, [note])


def _try_out(entry: Entry, reading: Reading) -> None:
    ledger = Ledger()
    try:
        reshape(entry.sheet, entry.source, reading, ledger)
        ledger.stop_if_refused()
    except InputError as error:
        entry.usable = False
        entry.notes.append(error.problems[0])


def _pairs(entry: Entry, patient: str, kind: str, rows: np.ndarray) -> set[tuple[str, str]]:
    """The kinds of row that each patient has."""
    table, key = entry.table.of_rows(np.flatnonzero(rows)), entry.options.get("patient", patient)
    pairs = zip(texts_in(table, kind), texts_in(table, key), strict=True) if table.find(key) else ()
    return {pair for pair in pairs if all(pair)}
