"""The draft as commented YAML."""

import json
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from ctibp.data.draft.conventions import STRATA, named_like
from ctibp.data.draft.layout import Layout, lay_out, tally, written_options
from ctibp.data.draft.proposals import Proposal, propose
from ctibp.data.draft.roles import Roles, codes_in, doubt_copies, find_roles, self_evident
from ctibp.data.read.codes import glob_pattern
from ctibp.data.read.table import Table
from ctibp.settings.files import ROW_NUMBER
from ctibp.settings.section import UNDECIDED
from ctibp.text import fold, listing, shorten


def draft(paths: Sequence[Path], folder: Path) -> str:
    """A pipeline file for these data, to be kept in `folder`."""
    layout = lay_out(paths, folder)
    roles = find_roles(layout)
    proposals = propose(layout, roles.chosen)
    proposals += doubt_copies(layout.table, roles, proposals)
    strata = named_like(layout.table.names, STRATA)[:4] or ["region"]
    lines = [
        "# Drafted by `ctibp init`. Settle what it could not know, review the rest, then run `ctibp check`.",
        *_data(layout),
        *_arm(layout.table, roles, proposals),
        *_endpoint(layout, roles),
        f"# strata: {_flow(strata)}  # the randomization's, if any",
        "",
        *_columns(proposals),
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
    for entry in layout.entries:
        yield _line(f"  {'-' if entry.usable else '# -'} {_flow(written_options(entry))}", *entry.notes)
    yield _line(
        f"patient: {_flow(layout.patient)}", "no column of ids was found" if layout.patient == ROW_NUMBER else ""
    )


def _choice(key: str, candidates: list[str], otherwise: str) -> str:
    if not candidates:
        return _line(f"  {key}: {UNDECIDED}", otherwise, "then remove it from `columns`")
    return _line(f"  {key}: {_flow(candidates[0])}", f"or {listing(candidates[1:])}" if candidates[1:] else "")


def _seen(codes: dict[str, int]) -> str:
    return "  # patients by value: " + ", ".join(f"{_flow(code)} ({count:,})" for code, count in codes.items())


def _arm(table: Table, roles: Roles, proposals: list[Proposal]) -> Iterator[str]:
    yield "\narm:"
    few = [f"{p.name} {_flow(p.settings['levels'])}" for p in proposals if 0 < len(p.settings.get("levels", ())) < 6]
    yield _choice("column", roles.arm, f"perhaps {listing(few)}" if few else "the randomized arm")
    codes = codes_in(table, roles.arm[0]) if roles.arm else {}
    if codes:
        yield _seen(codes)
    control, treated = self_evident(list(codes), "placebo|control") or (UNDECIDED, UNDECIDED)
    yield f"  control: [{_flow(control)}]"
    yield f"  treated: [{_flow(treated)}]  # several are pooled; arms in neither list are left out"


def _endpoint(layout: Layout, roles: Roles) -> Iterator[str]:
    table, time = layout.table, "".join(roles.time[:1])
    yield "\nendpoint:"
    adam = next((entry for entry in layout.entries if entry.is_adtte and entry.usable), None)
    named = re.findall(r"(?<![a-z])(?:pfs|efs|rfs|dfs|os)(?![a-z])", fold(time))
    if adam:
        yield f"  name: {_flow(next(iter(written_options(adam)['where'].values())))}"
    else:
        yield (
            f"  name: {named[0].upper()}" if named else "  name: Survival  # as the report will call it, such as PFS"
        )
    yield _choice("time", roles.time, "the column of times to the event or to censoring")
    stated = " ".join([time, *(tally(table, "AVALU") if table.find("AVALU") else ())])
    unit = re.search("day|week|month|year", fold(stated))
    yield f"  unit: {unit[0]}s" if unit else "  # unit: days"
    yield _choice("status", roles.status, "the column that tells events from censoring")
    codes = codes_in(table, roles.status[0]) if roles.status else {}
    if codes:
        yield _seen(codes)
        yield from _described(table, roles.status[0], list(codes))
    censored, event = self_evident(list(codes), r"(\d:)?(censored|alive|living)") or (UNDECIDED, UNDECIDED)
    hint = "in ADaM, 0 is the event and other codes are censored" if adam else ""
    yield _line(f"  event: [{_flow(event)}]", hint)
    yield f"  censored: [{_flow(censored)}]"


def _described(table: Table, status: str, codes: list[str]) -> Iterator[str]:
    """What an ADTTE itself says of each status code."""
    if found := table.find("EVNTDESC"):
        matches = table.match(table.cells[table.find(status)[0]], codes)
        for index, code in enumerate(codes):
            texts = sorted(set(table.texts(table.cells[found[0], matches == index])) - {""})
            yield f"  # EVNTDESC at {_flow(code)}: {listing(texts, 4)}"


def _columns(proposals: list[Proposal]) -> Iterator[str]:
    yield "columns:  # real, positive, count, ordinal or categorical; add `measured_at` if on treatment"
    yield from (_line(f"  {_declaration(p)}", p.note) for p in proposals if not p.doubt)
    doubted = sorted((p for p in proposals if p.doubt), key=lambda p: not p.doubt.startswith("may be"))
    globs = [glob_pattern(proposal.name) for proposal in proposals if proposal.is_block]
    if doubted:
        yield "\n  # Left out:"
    for proposal in {proposal.name: proposal for proposal in doubted}.values():
        caught = any(glob.fullmatch(fold(proposal.name)) for glob in globs)
        text = f"{_flow(proposal.name)}: ignore" if caught else f"# {_declaration(proposal)}"
        yield _line(f"  {text}", proposal.doubt, proposal.note)


def _declaration(proposal: Proposal) -> str:
    settings = proposal.settings
    return f"{_flow(proposal.name)}: {_flow(settings if len(settings) > 1 else settings['type'])}"
