"""The endpoints that the files seem to hold."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from ctibp.data.audit import wording
from ctibp.data.draft.conventions import RESPONSE, STATUS, TIME, named_like
from ctibp.data.draft.entry import SEARCHED
from ctibp.data.draft.layout import Layout
from ctibp.data.draft.roles import coded_columns, codes_in, has_codes, self_evident
from ctibp.data.endpoints import Binary, Endpoint, TimeToEvent
from ctibp.data.read.endpoint_rows import endpoint_table
from ctibp.data.read.numerals import NOT_A_NUMBER
from ctibp.data.read.table import Table
from ctibp.errors import InputError
from ctibp.text import fold

CENSORED = r"(\d:)?(censored|alive|living)"
_ROLE_WORDS = re.compile(r"time|days?|weeks?|months?|years?|status|stat|event|cens(or(ed)?)?|cnsr|flag|ind|\bto\b|\W")
_SYNONYMS = {"os": "death|dead|died|vital|surv(ival)?|overallsurvival", "pfs": "progress(ed|ion)", "rfs": "relapsed?"}


@dataclass
class DraftEndpoint:
    """With a `column`, a response; otherwise a time to an event, whose columns may be unknown."""

    name: str
    table: Table  # which has its columns, and a row for each patient
    time: str = ""
    status: str = ""
    column: str = ""
    where: dict[str, str] = field(default_factory=dict)
    doubt: str = ""  # why it comes commented out

    @property
    def columns(self) -> list[str]:
        return [name for name in (self.time, self.status, self.column) if name]

    @property
    def codes(self) -> dict[str, int]:
        return codes_in(self.table, name) if (name := self.status or self.column) else {}

    @property
    def successes(self) -> list[str]:
        return list(filter(wording.is_response, self.codes))

    def guessed(self) -> Endpoint | None:
        """With the likeliest coding. It serves to look for leaks, and is never written."""
        codes, table = list(self.codes), self.table
        if not codes or not (self.column or self.time):
            return None
        matches = table.match(table.column(self.status or self.column, ""), codes)
        if self.column:
            success = np.isin(matches, [codes.index(code) for code in self.successes])
            return Binary(self.name, "", np.where(matches < 0, np.nan, success))
        time = np.where(matches < 0, np.nan, table.numbers(table.column(self.time, ""))[0])
        if stated := self_evident(codes, CENSORED):
            event = matches == codes.index(stated[1])
        else:
            event = matches == 0 if fold(self.status) in ("cnsr", "censored") or len(codes) == 1 else matches > 0
        return TimeToEvent(self.name, "", time, event & ~np.isnan(time))


def find_endpoints(layout: Layout) -> list[DraftEndpoint]:
    """At least one, the main one first."""
    selected = list(_in_rows(layout))
    times = [endpoint for endpoint in selected if endpoint.time] or list(_in_columns(layout.table))
    responses = [endpoint for endpoint in selected if endpoint.column] or list(_responses(layout.table))
    for response in responses[1:]:
        response.doubt = "another assessment of response"
    sizes = [sum(endpoint.codes.values()) for endpoint in times]
    for endpoint, size in zip(times, sizes, strict=True):
        if size < 0.8 * max(sizes):
            endpoint.doubt = f"only {size:,} patients have it; if treatment decided who, the arms cannot be compared"
    complete = [endpoint for endpoint in times if endpoint.time and endpoint.status]
    endpoints = sorted(complete + responses, key=lambda endpoint: bool(endpoint.doubt)) or times
    for order, endpoint in enumerate(endpoints):
        if endpoint.name in (earlier.name for earlier in endpoints[:order]):
            endpoint.name += f" {order + 1}"
    return endpoints


def _in_rows(layout: Layout) -> Iterator[DraftEndpoint]:
    for entry in layout.entries:
        for each in entry.endpoints if entry.usable else ():
            where = {name: "".join(condition.is_ or ()) for name, condition in each.where.items()}
            try:
                table = endpoint_table(each, layout.endpoint_rows, layout.base.patients)
            except InputError as error:
                entry.notes.append(error.problems[0])
                continue
            yield DraftEndpoint(each.name, table, each.time or "", each.status or "", each.column or "", where)


def time_columns(table: Table) -> list[str]:
    return [name for name in named_like(table.names, TIME)[:20] if _holds_times(table, name)]


def status_columns(table: Table) -> list[str]:
    return coded_columns(table, STATUS, least=1)


def _holds_times(table: Table, name: str) -> bool:
    values, kinds = table.numbers(table.cells[table.find(name)[0]].clip(-1))
    return len(np.unique(values[values > 0])) > 2 and (kinds == NOT_A_NUMBER).mean() < 0.2


def _in_columns(table: Table) -> Iterator[DraftEndpoint]:
    """Times and statuses that are named alike, after the likeliest two if those are not."""
    statuses = status_columns(table)
    times = [name for name in time_columns(table) if name not in statuses[:1]]
    by_stem = {_stem(name): name for name in reversed(statuses)}
    pairs = [(time, by_stem.pop(_stem(time))) for time in times if time not in statuses and _stem(time) in by_stem]
    paired = {name for pair in pairs for name in pair}
    spare = ([name for name in times if name not in paired], [name for name in statuses if name not in paired])
    if not pairs or (spare[0][:1] == times[:1] and named_like(spare[1], STATUS[:-1])):
        pairs.insert(0, ("".join(spare[0][:1]), "".join(spare[1][:1])))
    for time, status in pairs:
        stem = _stem(time)
        name = stem.upper() if re.fullmatch(r"[pedr]fs|os|ttp|dss", stem) else "Survival" if len(pairs) == 1 else time
        yield DraftEndpoint(name or "Survival", table, time, status)


def _stem(name: str) -> str:
    stem = _ROLE_WORDS.sub("", wording.words(name))
    return next((short for short, others in _SYNONYMS.items() if re.fullmatch(others, stem)), stem)


def _responses(table: Table) -> Iterator[DraftEndpoint]:
    names = [*named_like(table.names, RESPONSE), *table.names[:SEARCHED]]
    for name in (name for name in dict.fromkeys(names) if has_codes(table, name, least=2)):
        endpoint = DraftEndpoint("Response", table, column=name)
        codes = list(endpoint.codes)
        progressed = wording.include_progression(codes)
        if (
            wording.are_response_codes(codes)
            and progressed
            and endpoint.successes
            and not wording.said_to_precede(name)
        ):
            yield endpoint
