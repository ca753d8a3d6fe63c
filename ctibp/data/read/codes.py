"""Matching what a pipeline file says to what a file holds: column names, codes and missing values."""

import re
from collections.abc import Callable, Hashable, Sequence
from functools import lru_cache

import numpy as np

from ctibp.data.read.numerals import MISSING, as_number
from ctibp.text import fold

UNMATCHED, ABSENT = -1, -2
# Folded words for a value that nobody knows. They are missing only where declared so.
NOT_KNOWN = re.compile(
    r"unk(nown)?|missing|n/?d|ne|qns|pending|fail(ed|ure)?|invalid|indeterminate|equivocal|inconclusive|untested|[?]"
    r"|not[ _](done|available|evaluable|evaluated|tested|assessed|reported|known|applicable)|\[not .*\]|'?--?"
    r"|not[ _](performed|determined|analy[sz]ed|collected|measured|sequenced|profiled|recorded)|undetermined"
    r"|(insufficient|inadequate).*|.* failed|no[ _](result|sample|tissue|data|call)s?"
)
SPREADSHEET_ERROR = re.compile(r"#[¡¿]?([^\W\d_]|/0|[ /.])+[!?]|Err:5\d\d")  # #REF!, #DIV/0!, #WERT!, #¿NOMBRE?
SCALES = (
    ("0", "i", "ia", "ib", "ic", "ii", "iia", "iib", "iic", "iii", "iiia", "iiib", "iiic", "iv", "iva", "ivb"),
    ("none", "negative", "low", "intermediate", "medium", "high"),
    ("none", "absent", "mild", "moderate", "severe"),
    ("never", "former", "current"),
    ("0", "1+", "2+", "3+"),
)


@lru_cache(maxsize=4096)
def meaning(text: str) -> str | float:
    """What two spellings of one code share: `Male` and `MALE.`, or `1` and `1.0`."""
    number = as_number(text)
    return re.sub(r"(?<=\w)\.$", "", fold(text)) if number is None else number


def _numbered(text: str) -> str | float:
    """1 for `1:PROGRESSION`, as cBioPortal writes a status."""
    match = re.fullmatch(r"(\d+) ?: ?[^\W\d].*", text)
    return meaning(match[1] if match else text)


def is_missing(texts: Sequence[str], missing: Sequence[str]) -> np.ndarray:
    declared = set(map(meaning, missing))
    return np.array([fold(t) in MISSING or (bool(declared) and meaning(t) in declared) for t in texts], bool)


def match_codes(texts: Sequence[str], codes: Sequence[str], missing: Sequence[str] = ()) -> np.ndarray:
    """Each text's index in `codes`, else ABSENT if it is missing, else UNMATCHED.

    The strictest comparison that finds a code decides, and it must find just one.
    """
    found = np.where(is_missing(texts, missing), ABSENT, UNMATCHED)
    comparisons: list[tuple[Callable[[str], Hashable], Callable[[str], Hashable]]] = [
        (_numbered, meaning),
        (meaning, meaning),
        (fold, fold),
        (str, str),
    ]
    for text_key, code_key in comparisons:
        keys = [code_key(code) for code in codes]
        index = {key: keys.index(key) if keys.count(key) == 1 else UNMATCHED for key in keys}
        found = np.array([index.get(text_key(text), old) for text, old in zip(texts, found, strict=True)], int)
    return found


def unused_codes(codes: Sequence[str], matches: np.ndarray) -> list[str]:
    return [codes[index] for index in np.setdiff1d(np.arange(len(codes)), matches)]


def is_glob(name: str) -> bool:
    return "*" in name or "?" in name


def glob_pattern(glob: str) -> re.Pattern[str]:
    """For folded names. Brackets stay text, since names hold units such as [g/dL]."""
    return re.compile(re.escape(fold(glob)).replace(r"\*", ".*").replace(r"\?", "."))


def levels_not_known(levels: Sequence[str]) -> list[int]:
    """The places of those that say there is no result."""
    return [code for code, level in enumerate(levels) if NOT_KNOWN.fullmatch(fold(level))]
