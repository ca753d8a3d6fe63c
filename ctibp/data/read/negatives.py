"""The values that plainly mean no, in an `any_of` column that does not list them."""

import re
from collections.abc import Sequence
from difflib import get_close_matches

import numpy as np

from ctibp.data.read.codes import NOT_KNOWN, SCALES, SPREADSHEET_ERROR, UNMATCHED, match_codes, meaning
from ctibp.data.read.sentinels import CODES
from ctibp.data.read.table import Table
from ctibp.text import fold

_NO = re.compile(
    r"no?|false|none|neg(ative)?|absent|normal|wt|wild([ _-]?type)?|(un|non-?|not )(mutated|mutant|detected)"
)
_YES = re.compile(r"y(es)?|true|pos(itive)?|present|detected|mut.*|(p\.)?[a-z]\d+[a-z*]")  # the last as in G12D


def evident_negatives(table: Table, cells: np.ndarray, wanted: Sequence[str], missing: Sequence[str]) -> list[str]:
    """Words for no, other steps of the scale that `wanted` is on, and a value that is its columns' only other one."""
    codes, texts = table.labels(cells)
    unlisted = match_codes(texts, wanted, missing) == UNMATCHED
    others = [{meaning(texts[code]) for code in np.unique(own) if unlisted[code]} for own in codes]
    accompanied = set().union(*(found for found in others if len(found) > 1))
    spelled = {meaning(text): text for text, other in zip(texts, unlisted, strict=True) if other}
    folded = list(map(fold, wanted))
    return sorted(text for key, text in spelled.items() if _means_no(text, folded, alone=key not in accompanied))


def _means_no(text: str, wanted: list[str], alone: bool) -> bool:
    word = fold(text)
    if isinstance(number := meaning(text), float):
        on_their_scale = all(isinstance(meaning(code), float) for code in wanted)
        return number == 0 or (on_their_scale and number not in CODES)
    if _NO.fullmatch(word):
        return not any(map(_NO.fullmatch, wanted))
    if any({word, *wanted} <= set(scale) for scale in SCALES):
        return True
    like_yes = _YES.fullmatch(word) and not any(map(_NO.fullmatch, wanted))
    misspelt = get_close_matches(word, wanted, cutoff=0.85)
    return alone and not (like_yes or misspelt or NOT_KNOWN.fullmatch(word) or SPREADSHEET_ERROR.fullmatch(text))
