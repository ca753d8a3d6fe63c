"""A proposed type for each column, or the reason to leave it out."""

import re
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from ctibp.data.audit.wording import named_like_an_outcome
from ctibp.data.draft import conventions
from ctibp.data.draft.entry import stem_of
from ctibp.data.draft.labels import label_of
from ctibp.data.draft.layout import MANY_COLUMNS, Layout
from ctibp.data.omics.batches import BATCH_NAME
from ctibp.data.read.codes import ABSENT, NOT_KNOWN, SCALES, is_missing, meaning
from ctibp.data.read.columns import levels_of
from ctibp.data.read.declared import matching
from ctibp.data.read.numerals import NOT_A_NUMBER, as_text
from ctibp.data.read.sentinels import far_codes
from ctibp.data.read.table import NO_CELL, Table
from ctibp.settings.section import UNDECIDED
from ctibp.text import counted, fold, quoted
from ctibp.work import chunks

_BLOCK = 50  # columns that start alike and are worth a glob
_MOST_PROPOSED_LEVELS = 30
_ORDINAL = 7  # whole numbers of at most this many values are taken for a scale


@dataclass
class Proposal:
    name: str  # or a glob
    indexes: list[int]
    settings: dict[str, Any] = field(default_factory=dict)
    note: str = ""
    doubt: str = ""  # why it comes commented out
    is_block: bool = False

    @property
    def is_raw(self) -> bool:
        """Whether its values are analysed otherwise than they are read, or may be."""
        return "normalise" in self.settings or "adjust_for" in self.settings

    def suspect_later(self, why: str) -> None:
        self.doubt = f"may be post-baseline: {why}"
        self.settings["measured_at"] = UNDECIDED


def propose(layout: Layout, roles: Collection[str]) -> list[Proposal]:
    table = layout.table
    free = [index for index, name in enumerate(table.names) if name not in roles]
    faulty = table.cells.min(axis=1) < NO_CELL
    prefixes = sorted({fold(entry.options.get("prefix", "")) for entry in layout.entries} - {""}, reverse=True)
    blocks = list(_blocks(table, [i for i in free if not faulty[i] and table.names[i] not in layout.later], prefixes))
    covered = {index for block in blocks for index in block.indexes}
    singles = [_single(table, index) for index in free if index not in covered]
    descriptions = {name: text for sheet in table.sheets for name, text in sheet.descriptions.items()}
    for proposal in singles:
        proposal.settings |= label_of(table, proposal.indexes[0], proposal.settings["type"])
        _judge_name(proposal, table, descriptions.get(proposal.name, ""))
        proposal.doubt = layout.later.get(proposal.name, proposal.doubt)
    _suspect_later_visits(singles, table)
    return singles + blocks


def _blocks(table: Table, free: list[int], prefixes: list[str]) -> Iterator[Proposal]:
    """Globs for many numeric columns that start alike, and one for the rest if they are still many."""
    stems = Counter(stem_of(table.folded[index]) for index in free)
    left = set(free)
    for stem in [*prefixes, *(stem for stem, count in stems.items() if len(stem) > 1 and count >= _BLOCK), ""]:
        members = [index for index in matching(table, stem + "*") if index in left] if len(left) >= _BLOCK else []
        members = [index for index in members if not conventions.LATER_VISIT.search(table.folded[index])]
        if not stem:  # among unrelated names, those that speak for themselves are judged one by one
            members = [index for index in members if not _has_telling_name(table.folded[index])]
        if len(members) < (_BLOCK if stem else MANY_COLUMNS):
            continue
        members, kind = _block_type(table, members)
        if len(members) >= _BLOCK:
            left -= set(members)
            glob = table.names[members[0]][: len(stem)] + "*"
            note = f"{counted(len(members), 'column')}: {quoted([table.names[i] for i in members[:2]])}, ..."
            yield Proposal(glob, members, {"type": kind}, note, is_block=True)


def _has_telling_name(name: str) -> bool:
    whole, words = (conventions.IDENTIFIER, BATCH_NAME), (conventions.AFTER_BASELINE, conventions.CLINICAL)
    return any(each.fullmatch(name) for each in whole) or any(each.search(name) for each in words)


def _block_type(table: Table, members: list[int]) -> tuple[list[int], str]:
    """The numeric members, or all if most are not, and the type that suits them together."""
    textual, low, high, whole, skews = [], np.inf, -np.inf, True, []
    for chunk in chunks(len(members), table.cells.shape[1]):
        values, kinds = table.numbers(table.cells[members[chunk]])
        textual += (kinds == NOT_A_NUMBER).any(axis=1).tolist()
        low, high = np.fmin.reduce(values, None, initial=low), np.fmax.reduce(values, None, initial=high)
        whole = whole and not (values > np.floor(values)).any()
        skews.append(_skew(values[0]))
    if np.mean(textual) > 0.5:
        return members, "real" if high > low else "categorical"
    numeric = [index for index, text in zip(members, textual, strict=True) if not text]
    if whole and high - low < _ORDINAL:
        return numeric, "ordinal"
    return numeric, "real" if low < 0 else "count" if whole else "positive" if np.median(skews) > 1 else "real"


def _skew(values: np.ndarray) -> float:
    return float(np.nan_to_num(pd.Series(values).skew()))


def _single(table: Table, index: int) -> Proposal:
    proposal = Proposal(table.names[index], [index], {"type": "categorical"})
    if faults := table.faults_in(table.cells[index]):
        proposal.doubt = re.sub(r"^.*?, rows? [^:]*: ", "", faults[0])  # without the place
        return proposal
    values, kinds = table.numbers(table.cells[index])
    is_text = kinds == NOT_A_NUMBER
    words = Counter(table.texts(table.cells[index, is_text]))
    coded = far_codes(values)
    numbers = values[~np.isnan(values) & ~coded]
    if len(np.unique(numbers)) > _ORDINAL and len(words) <= 3:
        proposal.settings["type"] = _numeric_type(numbers)
        if words:
            proposal.settings["missing"] = sorted(words)
        if any(not NOT_KNOWN.fullmatch(fold(word)) for word in words):
            proposal.doubt = f"numbers mixed with {quoted(words)}; is that missing?"
    else:
        _propose_levels(proposal, Counter(table.texts(table.cells[index, ~coded])))
    if codes := list(map(as_text, np.unique(values[coded]))):
        proposal.settings["missing"] = [*proposal.settings.get("missing", ()), *codes]
        proposal.note = f"{quoted(codes)} looks like a code for a missing value"
    if len(table.find(proposal.name)) > 1:
        proposal.doubt = "several columns have this name"
    return proposal


def _numeric_type(numbers: np.ndarray) -> str:
    if numbers.min() < 0 or _skew(numbers) < 1:
        return "real"
    return "count" if not (numbers % 1).any() and np.median(numbers) <= 10 else "positive"


def _propose_levels(proposal: Proposal, counts: Counter[str]) -> None:
    gaps = [text for text, gap in zip(counts, is_missing(list(counts), ()), strict=True) if gap]
    unknown = sorted(text for text in counts if NOT_KNOWN.fullmatch(fold(text)) and text != "-")
    levels = levels_of({text: count for text, count in counts.items() if text not in gaps + unknown})
    folded = list(map(fold, levels))
    scale = next((scale for scale in SCALES if set(folded) <= set(scale)), None)
    if len(levels) < 2:
        proposal.doubt = f"always {quoted(levels)} where given" if levels else "empty"
    elif np.mean([bool(conventions.DATE.fullmatch(level)) for level in folded]) > 0.8:
        proposal.doubt = "a date"
    elif len(levels) > min(_MOST_PROPOSED_LEVELS, max(counts.total() / 2, _ORDINAL)):
        proposal.doubt = f"an id or free text: {len(levels):,} different values"
    elif len(levels) > 2 and scale:
        proposal.settings = {"type": "ordinal", "levels": sorted(levels, key=lambda text: scale.index(fold(text)))}
    elif len(levels) > 2 and all(isinstance(meaning(level), float) for level in levels):
        proposal.settings = {"type": "ordinal", "levels": list(levels)}
        proposal.note = "categorical if these are codes without an order"
    else:
        proposal.settings["levels"] = list(levels)
        if "NA" in gaps and not all(isinstance(meaning(level), float) for level in levels):
            proposal.note = "NA is read as missing unless you add it to the levels"
    if unknown:
        proposal.settings["missing"] = unknown


def _judge_name(proposal: Proposal, table: Table, description: str) -> None:
    name, words = fold(proposal.name), f"{fold(proposal.name)} {fold(description)}"
    recoding = conventions.RECODING.fullmatch(name)
    if proposal.doubt:
        return
    if conventions.IDENTIFIER.fullmatch(name):
        proposal.doubt = "an id"
    elif conventions.DATE_NAME.fullmatch(name):
        proposal.doubt = "a date"
    elif conventions.ARM_AGAIN.fullmatch(name):
        proposal.doubt = "another column for the arm"
    elif conventions.POPULATION_FLAG.fullmatch(name):
        proposal.doubt = "an analysis population, for `where`"
    elif recoding and proposal.name.isupper() and (recoding["grouped"] or table.find(recoding["stem"])):
        proposal.doubt = "recodes another column"
    elif conventions.LATER_VISIT.search(words):
        proposal.suspect_later("its name has a visit")
    elif named_like_an_outcome(proposal.name) or (
        conventions.AFTER_BASELINE.search(words) and not conventions.BEFORE_BASELINE.search(words)
    ):
        proposal.suspect_later("its name suggests treatment or outcome")


def _suspect_later_visits(singles: list[Proposal], table: Table) -> None:
    """cd420 beside cd40 is a later visit, and so is a flag of whether cd420 was measured."""
    for first in singles:
        stem = first.name.removesuffix("0")
        if stem == first.name or not stem:
            continue
        later = {int(p.name[len(stem) :]): p for p in singles if re.fullmatch(re.escape(stem) + r"[1-9]\d*", p.name)}
        if 1 not in later:  # marker10 beside marker11 is only a numbering
            for proposal in later.values():
                if not proposal.doubt:
                    proposal.suspect_later(f"it looks like a later visit of {first.name}")
    measured: dict[bytes, str] = {}
    for proposal in singles:
        if "measured_at" in proposal.settings:
            gaps = table.match(table.cells[proposal.indexes[0]], ()) == ABSENT
            measured |= {gaps.tobytes(): proposal.name, (~gaps).tobytes(): proposal.name}
    for proposal in singles:
        if not proposal.doubt and len(levels := proposal.settings.get("levels", ())) == 2:
            pattern = table.match(table.cells[proposal.indexes[0]], levels) == 0
            if name := measured.get(pattern.tobytes()):
                proposal.suspect_later(f"it says whether {name} was measured")
