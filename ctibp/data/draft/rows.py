"""What a file's rows are when a patient has several: endpoints, measurements or visits."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ctibp.data.audit.wording import are_response_codes, said_to_precede
from ctibp.data.draft import conventions
from ctibp.data.draft.conventions import named_like
from ctibp.data.draft.entry import SEARCHED, Entry, numbers_in, tally, texts_in
from ctibp.data.read.long_names import measurement_names, mixed_names, qualifiers, text_twin
from ctibp.data.read.table import Table
from ctibp.settings.files import ROW_NUMBER
from ctibp.settings.questions import EndpointSettings
from ctibp.settings.section import UNDECIDED
from ctibp.text import fold, listing, quoted

_MOST_ENDPOINTS = 30
_REDCAP_ARM = re.compile(r"_arm_\d+$")


def is_adtte(entry: Entry) -> bool:
    return all(entry.first_named([name]) for name in ("paramcd", "aval", "cnsr"))


def _is_one_finding(entry: Entry) -> bool:
    """An ADLB or LB of a single test at baseline is long, though it repeats no patient."""
    marks = (conventions.LONG_NAME[:2], conventions.LONG_VALUE[:2], conventions.BASELINE_FLAG)
    return all(map(entry.first_named, marks)) and not entry.first_named(conventions.STATUS[:-1])


def select_rows(entry: Entry, key: str) -> None:
    """Bring a file down to one row for each patient, or for each patient and endpoint."""
    if "where" in entry.options:
        return
    repeated = key != ROW_NUMBER and max(entry.values(key).values(), default=1) > 1
    if key != ROW_NUMBER and (_adam_times(entry, key) or _responses(entry, key)):
        entry.later = "from the file of endpoints"
    elif (repeated or _is_one_finding(entry)) and not _stacked_times(entry, key):
        _select_baseline(entry, key)
        return
    if (flag := entry.first_named(["ittfl", "randfl", "fasfl"])) and "Y" in entry.values(flag):
        entry.keep(flag, "Y")


def _adam_times(entry: Entry, key: str) -> bool:
    if is_adtte(entry):
        parameter, time, status = (entry.named([name])[0] for name in ("paramcd", "aval", "cnsr"))
        seen = sorted(entry.values(parameter), key=lambda code: (code != "PFS", code != "OS", code))
        entry.notes.append(f"ADaM time-to-event data; {parameter} holds {listing(seen, 20)}")
        entry.endpoints = [
            _times(where, time, status) for code in seen for where in _narrowed(entry, key, parameter, code)
        ][:_MOST_ENDPOINTS]
    return bool(entry.endpoints)


def _responses(entry: Entry, key: str) -> bool:
    """An ADRS, or SDTM's RS: its best responses, and not those at each visit."""
    parameter, value = (
        entry.first_named(conventions.LONG_NAME),
        entry.first_named(["avalc", "..stresc", "value|result"]),
    )
    if not parameter or not value or not (codes := named_like(entry.values(parameter), conventions.RESPONSE)):
        return False
    seen = set(zip(texts_in(entry.table, parameter), texts_in(entry.table, value), strict=True))
    codes = [code for code in codes if are_response_codes([text for own, text in seen if own == code and text])]
    if not (codes := [code for code in codes if not said_to_precede(code)]):
        return False
    entry.notes.append(f"responses; {parameter} holds {listing(sorted(entry.values(parameter)), 20)}")
    entry.endpoints = [
        EndpointSettings(name=" ".join(where.values()), column=value, success=["1"], failure=["0"], where=where)  # type: ignore[arg-type]
        for code in codes
        for where in _narrowed(entry, key, parameter, code)
    ]
    entry.usable = bool(entry.endpoints)
    entry.notes += [] if entry.usable else ["derive one best response for each patient"]
    return True


def _stacked_times(entry: Entry, key: str) -> bool:
    """A row for each patient and kind of event, as in R's survival::colon."""
    status = entry.first_named(conventions.STATUS[:-1])
    time = next((name for name in entry.named(conventions.TIME[:-1]) if name != status), None)
    if not time or not status:
        return False
    ids = texts_in(entry.table, key)
    if len(set(zip(ids, texts_in(entry.table, time), strict=True))) == len(set(ids)):
        return False
    others = {key, time, status, *entry.named([*conventions.VISIT, *conventions.STUDY_DAY, *conventions.ARM])}
    for name in dict.fromkeys([*entry.named(conventions.EVENT_KIND), *entry.sheet.names[:SEARCHED]]):
        kinds = entry.values(name)
        if (
            name not in others
            and min(kinds.values(), default=0) > len(set(ids)) / 2
            and _tell_apart(entry.table, key, name)
        ):
            entry.notes.append(f"a row for each patient and {name}")
            entry.endpoints = [_times({name: kind}, time, status) for kind in sorted(kinds)][:_MOST_ENDPOINTS]
            return True
    return False


def _times(where: dict[str, str], time: str, status: str) -> EndpointSettings:
    name = " ".join(f"{column} {code}" if code.isdigit() else code for column, code in where.items())
    return EndpointSettings(name=name, time=time, status=status, event=["1"], censored=["0"], where=where)  # type: ignore[arg-type]


def _tell_apart(table: Table, *names: str) -> bool:
    rows = [row for row in zip(*(texts_in(table, name) for name in names), strict=True) if row[0]]
    return len(set(rows)) == len(rows)


def _narrowed(entry: Entry, key: str, parameter: str, code: str) -> list[dict[str, str]]:
    """Conditions that each leave a patient one row of this parameter: one for each reader, say."""
    table = entry.table.of_rows(np.flatnonzero(np.array(texts_in(entry.table, parameter)) == code))
    if _tell_apart(table, key):
        return [{parameter: code}]
    for name in entry.named(conventions.ASSESSOR):
        marked = table.of_rows(np.flatnonzero(np.array(texts_in(table, name)) != ""))
        if marked.cells.size and _tell_apart(marked, key, name):
            return [{parameter: code, name: kind} for kind in sorted(tally(table, name))]
    return []


def _select_baseline(entry: Entry, key: str) -> None:
    name, value = entry.first_named(conventions.LONG_NAME), entry.first_named(conventions.LONG_VALUE)
    flag, day = entry.first_named(conventions.BASELINE_FLAG), entry.first_named(conventions.STUDY_DAY)
    visit = entry.first_named([*conventions.VISIT, "time"] if name and value else conventions.VISIT)
    _without_controls(entry)
    if flag and "Y" in entry.values(flag):
        entry.keep(flag, "Y", "rows flagged as baseline")
        _first_period(entry, day)
    elif day and (numbers_in(entry.table, day) <= 1).any():
        entry.keep(day, {"max": 1}, "the last value up to day 1; check that it precedes the first dose")
    elif visit and (seen := list(entry.values(visit))):
        entry.undecided = visit
        entry.keep(visit, seen[0], f"choose the baseline visit; {visit} holds {quoted(seen, 20)}")
    if name and value:
        _pivot(entry, name, value, day)
    elif not _tell_apart(entry.kept, key):
        entry.repeats, entry.undecided = True, entry.undecided or UNDECIDED
        entry.usable = entry.first_named(conventions.ARM) is not None
        entry.notes.append("repeats patients; give a `where` or `long` that leaves one row for each")


def _without_controls(entry: Entry) -> None:
    """Olink lists its control samples and control assays among the others."""
    for pattern, wanted in (("sample_?type", "SAMPLE"), ("assay_?type", "assay")):
        if (name := entry.first_named([pattern])) and {wanted} < entry.values(name).keys():
            entry.keep(name, wanted, f"{name} leaves out the controls")


def _first_period(entry: Entry, day: str | None) -> None:
    """A crossover or an extension has a baseline of its own, which follows randomization."""
    period, kind = entry.first_named(["aperiod"]), entry.first_named(["basetype"])
    if day and (numbers_in(entry.kept, day) <= 1).any():
        if (numbers_in(entry.kept, day) > 1).any():
            entry.keep(day, {"max": 1}, "not those after day 1")
    elif period and len(periods := tally(entry.kept, period)) > 1:
        entry.keep(period, min(periods), "of the first period")
    elif kind and len(kinds := list(tally(entry.kept, kind))) > 1:
        entry.undecided = kind
        entry.keep(kind, kinds[0], f"choose the baseline before randomization; {kind} holds {quoted(kinds, 20)}")


def _pivot(entry: Entry, name: str, value: str, day: str | None) -> None:
    table, names = entry.kept, [name]
    values = [value, twin] if (twin := text_twin(table, value)) else [value]
    for qualifier in qualifiers(table.names, value, [name, *values]):
        if mixed_names(table, qualifier, measurement_names(table, names, "long.name")[0]):
            names.append(qualifier)
            entry.notes.append(f"split by {qualifier}, which differs within a name")
    long = {"name": _lone(names), "value": _lone(values)} | ({"last_by": day} if day else {})
    entry.options |= {"long": long, "prefix": entry.prefix_for(list(entry.values(name)))}


def _lone(names: list[str]) -> str | list[str]:
    return names if len(names) > 1 else names[0]


def redcap_events(entry: Entry) -> list[Entry]:
    """A longitudinal REDCap export as an entry for each event that has something to add; any other file as it is."""
    if (instance := entry.first_named(["redcap_repeat_instance"])) and entry.values(instance):
        entry.keep(instance, "", "without repeating instruments")
    if not (column := entry.first_named(["redcap_event_name"])):
        return [entry]
    events: dict[str, list[str]] = {}
    for name in entry.values(column):
        events.setdefault(_REDCAP_ARM.sub("", name), []).append(name)
    entries: list[Entry] = []
    filled: Counter[str] = Counter()
    for event, names in events.items():
        own = replace(entry, options=dict(entry.options), notes=list(entry.notes))
        own.keep(column, _lone(names))
        columns = _filled(own.kept)
        if entries and not conventions.EARLY_VISIT.search(fold(event)):
            own.later = f"recorded at {event}"
            if not _adds_a_role([name for name in columns if not filled[name]]):
                continue
        again = [name for name in columns if filled[name] and name != entry.sheet.names[0]]
        own.options["rename"] = {name: f"{event}_{name}" for name in again}
        filled.update(columns)
        entries.append(own)
    return entries or [entry]


def _filled(table: Table) -> list[str]:
    return [name for name, codes in zip(table.names, table.labels(table.cells)[0], strict=True) if codes.any()]


def _adds_a_role(names: Sequence[str]) -> bool:
    return bool(named_like(names, [*conventions.ARM, *conventions.TIME, *conventions.STATUS, *conventions.RESPONSE]))
