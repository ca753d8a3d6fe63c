"""The draft as commented YAML."""

import json
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from ctibp.data.draft.conventions import STRATA, named_like
from ctibp.data.draft.doubts import Randomized, doubt_leaks
from ctibp.data.draft.endpoints import CENSORED, DraftEndpoint, find_endpoints, status_columns, time_columns
from ctibp.data.draft.entry import tally, texts_in
from ctibp.data.draft.labels import endpoint_label
from ctibp.data.draft.layout import Layout, lay_out
from ctibp.data.draft.omics import with_omics
from ctibp.data.draft.proposals import Proposal, propose
from ctibp.data.draft.roles import arm_columns, codes_in, self_evident
from ctibp.data.read.codes import glob_pattern
from ctibp.data.read.table import NO_CELL, Table
from ctibp.settings.files import ROW_NUMBER
from ctibp.settings.section import UNDECIDED
from ctibp.text import fold, listing, shorten

NO_ARM = "No column was recognised as the arm: name it, or remove `arm` if this is a single-arm cohort."


def draft(paths: Sequence[Path], folder: Path) -> str:
    """A pipeline file for these data, to be kept in `folder`."""
    layout = lay_out(paths, folder)
    arms, endpoints = arm_columns(layout.table), find_endpoints(layout)
    roles = [name for endpoint in endpoints if not endpoint.doubt for name in (*endpoint.columns, *endpoint.where)]
    trial = Randomized.of(layout.table, "".join(arms[:1]), endpoints)
    proposals = with_omics(layout, trial, propose(layout, [*arms[:1], *roles]))
    proposals += doubt_leaks(layout.table, trial, proposals)
    strata = named_like(layout.table.names, STRATA)[:4] or ["region"]
    lines = [
        "# Drafted by `ctibp init`. Settle what it could not know, review the rest, then run `ctibp check`.",
        *_data(layout),
        *(_arm(layout.table, arms) if arms else _no_arm(proposals)),
        *_endpoints(layout, endpoints),
        f"# strata: {_flow(strata)}  # the randomization's, if any",
        "",
        *_columns(layout, proposals),
        *_trajectories(layout),
    ]
    return "\n".join(lines) + "\n"


def _flow(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_flow(key)}: {_flow(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(_flow, value)) + "]"
    text = str(value)
    plain = re.fullmatch(r"(\w|\.\.?/)([\w ./+-]*[\w+])?", text) and text != "null"
    return text if plain else json.dumps(text, ensure_ascii=not text.isprintable())


def _line(text: str, *notes: str) -> str:
    note = "; ".join(filter(None, notes))
    return f"{text}  # {shorten(note, 600)}" if note else text


def _data(layout: Layout) -> Iterator[str]:
    yield "data:  # the first file defines the patients"
    for entry in (*layout.entries, *(each.entry for each in layout.summarised)):
        yield _line(f"  {'-' if entry.usable else '# -'} {_flow(entry.written_options)}", *entry.notes)
    yield _line(
        f"patient: {_flow(layout.reading.patient)}",
        "no column of ids was found" if layout.reading.patient == ROW_NUMBER else "",
    )


def _choice(key: str, candidates: list[str], otherwise: str) -> str:
    if not candidates:
        return _line(f"{key}: {UNDECIDED}", otherwise, "then remove it from `columns`")
    return _line(f"{key}: {_flow(candidates[0])}", f"or {listing(candidates[1:])}" if candidates[1:] else "")


def _seen(codes: dict[str, int]) -> str:
    return "# patients by value: " + ", ".join(f"{_flow(code)} ({count:,})" for code, count in codes.items())


def _arm(table: Table, candidates: list[str]) -> Iterator[str]:
    codes = codes_in(table, candidates[0])
    control, treated = self_evident(list(codes), "placebo|control") or (UNDECIDED, UNDECIDED)
    yield "\narm:"
    yield f"  {_choice('column', candidates, '')}"
    yield f"  {_seen(codes)}"
    yield f"  control: [{_flow(control)}]"
    yield f"  treated: [{_flow(treated)}]  # several are pooled; arms in neither list are left out"
    if len(codes) > 2:
        yield "  # compare: each  # each treated arm against the control, in place of pooling them"


def _no_arm(proposals: list[Proposal]) -> Iterator[str]:
    few = [f"{p.name} {_flow(p.settings['levels'])}" for p in proposals if 0 < len(p.settings.get("levels", ())) < 6]
    yield f"\n# {NO_ARM}"
    yield "arm:"
    yield _line(f"  column: {UNDECIDED}", f"perhaps {listing(few)}" if few else "", "then remove it from `columns`")
    yield f"  control: [{UNDECIDED}]"
    yield f"  treated: [{UNDECIDED}]"


def _endpoints(layout: Layout, endpoints: list[DraftEndpoint]) -> Iterator[str]:
    if len(endpoints) == 1:
        yield "\nendpoint:"
        yield from (f"  {line}" for line in _endpoint(layout, endpoints[0], alone=True))
        return
    yield "\nendpoints:  # the first is the main one; remove any that you do not need"
    for endpoint in endpoints:
        first, *rest = _endpoint(layout, endpoint, alone=False)
        margin = "  # " if endpoint.doubt else "  "
        yield _line(f"{margin}- {first}", endpoint.doubt)
        yield from (f"{margin}  {line}" for line in rest)


def _endpoint(layout: Layout, endpoint: DraftEndpoint, alone: bool) -> Iterator[str]:
    unnamed = endpoint.name == "Survival" or (endpoint.name[-1].isdigit() and not endpoint.doubt)
    yield _line(f"name: {_flow(endpoint.name)}", "as the report will call it, such as PFS" * unnamed)
    if endpoint.where:
        if label := endpoint_label(_own_rows(layout, endpoint)):
            yield f"label: {_flow(label)}"
        yield f"where: {_flow(endpoint.where)}"
    if endpoint.column:
        yield f"column: {_flow(endpoint.column)}"
        yield _seen(endpoint.codes)
        yield f"success: {_flow(endpoint.successes)}"
        failures = [code for code in endpoint.codes if code not in endpoint.successes]
        yield f"failure: {_flow(failures)}  # a patient without a value is left out"
    else:
        yield from _time_to_event(endpoint, _own_rows(layout, endpoint), alternatives=alone and not endpoint.where)


def _time_to_event(endpoint: DraftEndpoint, rows: Table, alternatives: bool) -> Iterator[str]:
    def candidates(chosen: str, find: Callable[[Table], list[str]]) -> list[str]:
        others = [name for name in find(rows) if name not in endpoint.columns] if alternatives else []
        return [chosen, *others] if chosen else []

    yield _choice("time", candidates(endpoint.time, time_columns), "the column of times to the event or to censoring")
    stated = [endpoint.time, *(text for name in ("AVALU", "PARAM") if rows.find(name) for text in tally(rows, name))]
    unit = re.search("day|week|month|year", fold(" ".join(stated)))
    yield f"unit: {unit[0]}s" if unit else "# unit: days"
    yield _choice("status", candidates(endpoint.status, status_columns), "the column that tells events from censoring")
    if codes := endpoint.codes:
        yield _seen(codes)
        yield from _described(rows, endpoint.status, list(codes))
    censored, event = self_evident(list(codes), CENSORED) or (UNDECIDED, UNDECIDED)
    hint = "in ADaM, 0 is the event and other codes are censored" if fold(endpoint.status) == "cnsr" else ""
    yield _line(f"event: [{_flow(event)}]", hint)
    yield f"censored: [{_flow(censored)}]"


def _own_rows(layout: Layout, endpoint: DraftEndpoint) -> Table:
    """With the columns that describe the endpoint."""
    if not endpoint.where:
        return replace(layout.table, cells=layout.table.cells.clip(NO_CELL)) if layout.table.faults else layout.table
    table = next(entry.table for entry in layout.entries if entry.sheet.label == endpoint.table.label)
    meets = [np.array(texts_in(table, name)) == code for name, code in endpoint.where.items()]
    return table.of_rows(np.flatnonzero(np.all(meets, axis=0)))


def _described(table: Table, status: str, codes: list[str]) -> Iterator[str]:
    """What an ADTTE itself says of each status code."""
    if found := table.find("EVNTDESC"):
        matches = table.match(table.cells[table.find(status)[0]], codes)
        for index, code in enumerate(codes):
            texts = sorted(set(table.texts(table.cells[found[0], matches == index])) - {""})
            yield f"# EVNTDESC at {_flow(code)}: {listing(texts, 4)}"


def _columns(layout: Layout, proposals: list[Proposal]) -> Iterator[str]:
    yield "columns:  # real, positive, count, ordinal or categorical; add `measured_at` if on treatment"
    summaries = {each.glob: each.declaration for each in layout.summarised if each.entry.usable}
    yield from (f"  {_flow(glob)}: {_flow(each)}  # from `summaries`" for glob, each in summaries.items())
    yield from (_line(f"  {_declaration(p)}", p.note) for p in proposals if not p.doubt)
    doubted = sorted((p for p in proposals if p.doubt), key=lambda p: not p.doubt.startswith("may be"))
    globs = [glob_pattern(proposal.name) for proposal in proposals if proposal.is_block]
    if doubted:
        yield "\n  # Left out:"
    for proposal in {proposal.name: proposal for proposal in doubted}.values():
        caught = any(glob.fullmatch(fold(proposal.name)) for glob in globs)
        text = f"{_flow(proposal.name)}: ignore" if caught else f"# {_declaration(proposal)}"
        yield _line(f"  {text}", proposal.doubt, proposal.note)


def _trajectories(layout: Layout) -> Iterator[str]:
    if drafted := [each.trajectory for each in layout.summarised if each.trajectory]:
        yield "\n# trajectories:  # to cluster the patients by their course; `until` should allow three visits or more"
        yield from (f"#   - {_flow(each)}" for each in drafted)


def _declaration(proposal: Proposal) -> str:
    settings = proposal.settings
    return f"{_flow(proposal.name)}: {_flow(settings if len(settings) > 1 else settings['type'])}"
