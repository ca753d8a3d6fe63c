"""Text as users type it: decoding it, comparing it and quoting it in messages."""

import difflib
import re
import unicodedata
from collections.abc import Collection, Iterable, Sequence

from ctibp.errors import InputError

ENCODINGS = ["ascii", "utf_8", "utf_16", "cp1252"]  # the likelier first
# What a terminal obeys, but for tabs and line feeds, and what reverses the direction of the text after it.
CONTROL_CODES = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def to_utf8(data: bytes, label: str, encoding: str | None = None) -> tuple[bytes, str]:
    """The text in UTF-8, and the name of the encoding that it had."""
    if not encoding and data.isascii():  # spares a large file three copies
        return data, "ascii"
    import charset_normalizer

    allowed = [encoding] if encoding else ENCODINGS
    readings = charset_normalizer.from_bytes(  # an encoding that the text only mentions says nothing of its own
        data, cp_isolation=allowed, threshold=100, enable_fallback=False, preemptive_behaviour=False
    )
    if not readings:
        raise InputError(
            f"{label} is not text in {encoding or 'UTF-8, UTF-16 or Windows-1252'}. Save it as UTF-8, "
            "or give a data file its own extension or `encoding:`."
        )
    best = min(readings, key=lambda reading: reading.encoding not in ("ascii", "utf_8"))
    return str(best).encode(), best.encoding


def tidy(text: str) -> str:
    """Without stray spaces or padding, and with accents in one form."""
    if text.isascii() and text.isprintable() and " " not in text:  # as most of 48,000 names are
        return text
    return " ".join(unicodedata.normalize("NFC", text).replace("\0", "").replace("\u200b", "").split())


def fold(text: str) -> str:
    """What two spellings of one name share, whatever their case and spacing."""
    return tidy(text if text.isascii() else unicodedata.normalize("NFKC", text)).casefold()


def shorten(text: str, width: int = 60) -> str:
    """Safe for one line of a terminal."""
    shown = "".join(letter if letter.isprintable() else repr(letter)[1:-1] for letter in text[: width + 1])
    return shown if len(text) <= width else shown[:width] + "..."


def printable(text: str) -> str:
    """On one line, and without control codes, which terminals obey and XML forbids."""
    return text if text.isprintable() else "".join(letter if letter.isprintable() else " " for letter in text)


def inert(text: str) -> str:
    """With control codes spelt out."""
    return CONTROL_CODES.sub(lambda found: ascii(found[0])[1:-1], text)


def listing(items: Sequence[object], most: int = 8) -> str:
    shown = ", ".join(shorten(str(item), 120) for item in items[:most])
    return shown if len(items) <= most else f"{shown} and {len(items) - most:,} more"


def quoted(texts: Iterable[str], most: int = 8) -> str:
    return listing([f"'{text[:100]}'" for text in texts], most)


def counted(number: float, noun: str) -> str:
    """With one decimal if they were weighted by membership."""
    text = f"{number:,.1f}".removesuffix(".0")
    return f"{text} {noun}" if text == "1" else f"{text} {noun}s"


def suggestion(word: str, known: Sequence[str]) -> str:
    """A sentence that offers the near match, or else what there is."""
    by_fold = {fold(name): name for name in known[:5000]}
    near = difflib.get_close_matches(fold(word), by_fold, n=1)
    return f"Did you mean '{shorten(by_fold[near[0]])}'?" if near else f"Choose from {quoted(known, 16)}."


def unused_name(name: str, taken: Collection[str]) -> str:
    """For a column of ours among the user's, or one of theirs among ours."""
    while name in taken:
        name += "_"
    return name
