"""Patients' and samples' ids, which are text."""

import re
from collections.abc import Container, Iterable, Sequence
from itertools import combinations_with_replacement

import numpy as np
import pandas as pd

from ctibp.errors import InputError
from ctibp.text import fold, shorten

_PIECE = re.compile(r"\d+|[^\W\d_]+")
_MOST_PIECES = 30  # of a long path, the last


def numbered(ids: Sequence[str]) -> tuple[np.ndarray, list[str]]:
    """Each one's index among the distinct ones, which are in their first order."""
    codes, distinct = pd.factorize(np.array(ids, object))
    return codes, distinct.tolist()


def in_one_case(texts: list[str]) -> list[str]:
    """P01 and p01 are one patient, within a file as in a join."""
    spelled = {fold(text): text for text in sorted(texts, reverse=True)}
    return texts if len(spelled) == len(set(texts)) else [spelled[fold(text)] for text in texts]


def without_point_zero(ids: list[str]) -> list[str]:
    """A whole column of 1015.0 is a program's way of writing 1015."""
    if all(re.fullmatch(r"\d+[.,]0+|", text) for text in ids):
        return [re.split("[.,]", text)[0] for text in ids]
    return ids


def around_an_id(name: str, folded_ids: Container[str], likeliest_start: int = -1) -> tuple[str, str, str]:
    """As `str.partition`, at the longest id: `007` is in `007-T`, `007T` and `bam/007.bam`, but not in `0071`."""
    pieces = list(_PIECE.finditer(name))[-_MOST_PIECES:]
    spans = [(first.start(), last.end()) for first, last in combinations_with_replacement(pieces, 2)]
    spans = [(start, end) for start, end in spans if fold(name[start:end]) in folded_ids]
    spans = [span for span in spans if span[0] == likeliest_start] or spans
    start, end = max(spans, key=lambda span: span[1] - span[0], default=(len(name), len(name)))
    return name[:start], name[start:end], name[end:]


def refuse_lost_zeros(label: str, strays: Iterable[str], known_in: str, unmatched: Iterable[str]) -> None:
    """`strays` are the ids of one file that the other lacks, and `unmatched` the reverse."""
    bare = {fold(text).lstrip("0"): text for text in unmatched}
    for stray in strays:
        if twin := bare.get(fold(stray).lstrip("0")):
            raise InputError(
                f"{label} has the id '{shorten(stray)}' where {known_in} has '{shorten(twin)}'. "
                "Ids are text: restore the leading zeros, which spreadsheets drop."
            )


def refuse_samples_of(label: str, strays: Iterable[str], ids: Iterable[str]) -> None:
    """Where no row means wild type or no event, rows that miss their patient would give a wrong value."""
    folded = set(map(fold, ids))
    for stray in strays:
        if owner := around_an_id(stray, folded)[1]:
            raise InputError(
                f"{label} has the id '{shorten(stray)}', which looks like a sample of '{shorten(owner)}', who would "
                "count as not having its rows. Correct it, map it with `samples`, or leave it out with `where`."
            )
