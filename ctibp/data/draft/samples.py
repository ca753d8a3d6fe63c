"""How a file of samples reaches the first file's patients: by a table of samples, or by a pattern of their names."""

import os
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

from ctibp.data.draft import conventions
from ctibp.data.draft.entry import SEARCHED, Entry, texts_in
from ctibp.data.read.ids import around_an_id
from ctibp.data.read.samples import SAMPLE_NAMES, sample_pattern
from ctibp.settings.files import PATIENT_MARK
from ctibp.settings.section import UNDECIDED
from ctibp.text import fold, quoted

SAMPLE = tuple(re.escape(fold(name)) for name in SAMPLE_NAMES)
_KIND = (r".*type", *conventions.VISIT, r".*(time|visit).*", r".*")
_MOST_NAMES = 2000
_MOST_KINDS = 12
_CHOICE = "a patient has several samples: choose those taken before treatment"


def find_samples(entry: Entry, others: Sequence[Entry], ids: set[str]) -> str | None:
    """Gives the entry its `samples`, and returns their column: empty for the header, None if there are none."""
    columns = {name: list(entry.values(name)) for name in entry.named([*SAMPLE, *conventions.PATIENT])}
    places = {"": entry.sheet.names} | columns
    for way in (_by_table, _by_pattern):
        for place, names in places.items():
            if way(entry, names[:_MOST_NAMES], others, ids):
                return place
    return None


def _by_table(entry: Entry, names: list[str], others: Sequence[Entry], ids: set[str]) -> bool:
    for table in (other for other in others if other is not entry and len(other.sheet.names) <= SEARCHED):
        sample, patient = _column_of(table, set(names)), _column_of(table, ids)
        if sample and patient and set(table.values(sample).values()) == {1}:
            file = {key: table.options[key] for key in ("path", "sheet") if key in table.options}
            entry.options["samples"] = file | {"sample": sample, "patient": patient}
            _choose_kind(entry, table, patient)
            return True
    return False


def _column_of(table: Entry, texts: set[str]) -> str | None:
    """The one that holds most of them, if they are many of its own."""
    overlap = {name: len(texts & table.values(name).keys()) for name in table.sheet.names}
    best = max(overlap, key=overlap.__getitem__)
    return best if overlap[best] > max(1, min(len(texts), len(table.values(best))) / 2) else None


def _choose_kind(entry: Entry, table: Entry, patient: str) -> None:
    patients = texts_in(table.table, patient)
    if len(set(patients)) == len(patients):
        return
    for name in table.named(_KIND):
        kinds = table.values(name)
        pairs = set(zip(patients, texts_in(table.table, name), strict=True))
        if 1 < len(kinds) <= _MOST_KINDS and len(pairs) == len(patients):
            samples: dict[str, Any] = entry.options["samples"]
            entry.options["samples"] = samples | {"where": {name: kinds.most_common(1)[0][0]}}
            entry.open["samples"] = samples | {"where": {name: UNDECIDED}}
            entry.notes.append(f"{_CHOICE}; {name} holds {quoted(kinds, _MOST_KINDS)}")
            return


def _by_pattern(entry: Entry, names: list[str], others: Sequence[Entry], ids: set[str]) -> bool:
    folded = set(map(fold, ids))
    split = {name: parts for name in names if (parts := around_an_id(name, folded))[1]}
    if len({patient for _, patient, _ in split.values()}) <= max(1, min(len(names), len(ids)) / 4):
        return False
    owners = {name: patient for name, (_, patient, _) in split.items()}
    befores, _, afters = zip(*split.values(), strict=True)
    for start in _starts(befores):
        for end in _ends(afters):
            if _owners_by(start + PATIENT_MARK + end, owners) == owners:
                entry.options["samples"] = start + PATIENT_MARK + end
                _narrow(entry, start, afters, owners)
                return True
    return False


def _starts(befores: Sequence[str]) -> Iterator[str]:
    yield from {befores[0]} if len(set(befores)) == 1 else ()
    yield "*" + os.path.commonprefix([text[::-1] for text in befores])[::-1]  # noqa: RUF071


def _ends(afters: Sequence[str]) -> Iterator[str]:
    yield from {afters[0]} if len(set(afters)) == 1 else ()
    yield os.path.commonprefix(list(afters)) + "*"  # noqa: RUF071
    yield afters[0][:1] + "?" * (len(afters[0]) - 1)


def _owners_by(match: str, names: dict[str, str]) -> dict[str, str]:
    return {name: found[1] for name in names if (found := sample_pattern(match).fullmatch(name))}


def _narrow(entry: Entry, start: str, afters: Sequence[str], owners: dict[str, str]) -> None:
    """Where patients have several samples, the word after the id may tell them apart."""
    if len(set(owners.values())) == len(owners):
        return
    words = Counter(found[0] for text in afters if (found := re.match(r"[\W_]*[^\W_]+[\W_]?", text)))
    kinds = sorted(
        dict(words.most_common(_MOST_KINDS)), key=lambda word: not conventions.BEFORE_BASELINE.search(fold(word))
    )
    patterns = [f"{start}{PATIENT_MARK}{word}*" for word in kinds]
    if patterns:
        entry.options["samples"], entry.open["samples"] = patterns[0], UNDECIDED
        entry.notes.append(f"{_CHOICE}, by a pattern such as {quoted(patterns)}")
