"""Numbers as the page, the figures and the terminal all print them."""

import math
import re
from collections.abc import Callable, Mapping
from numbers import Real
from typing import Any

NOTHING = "\N{EN DASH}"
ENDS = ("", "_lower", "_upper")  # of the names of an estimate and its limits

Row = Mapping[str, Any]
Format = Callable[[Any], str]


def is_number(value: Any) -> bool:
    return isinstance(value, Real) and math.isfinite(value)


def number(value: Any, digits: int = 3) -> str:
    """To `digits` significant figures, but a whole part is never rounded: 0.695, 12.3, 2,018."""
    if not is_number(value):
        return NOTHING
    if value == 0:
        return "0"
    exponent = int(f"{value:.{digits - 1}e}".partition("e")[2])
    if not -5 < exponent < 9:
        return f"{value:.{digits - 1}e}"
    return f"{value:,.{max(digits - 1 - exponent, 0)}f}"


def measured(value: Any) -> str:
    """A value in a column's own units, where 2 is not 2.00."""
    text = number(value)
    is_exact = re.fullmatch(r"[-\d]+\.\d+", text) and float(text) == value
    return text.rstrip("0").rstrip(".") if is_exact else text


def fixed(value: Any, decimals: int = 2) -> str:
    return f"{value:z,.{decimals}f}" if is_number(value) else NOTHING


def count(value: Any) -> str:
    """Patients or events: one decimal if they were weighted by membership."""
    return fixed(value, 1).removesuffix(".0")


def percent(share: Any) -> str:
    if not is_number(share):
        return NOTHING
    return "<1%" if 0 < share < 0.005 else ">99%" if 0.995 <= share < 1 else f"{share:z.0%}"


def exact_percent(share: float) -> str:
    """For a level that was set, where 2.5% is not 2%."""
    return f"{100 * share:g}%"


def ratio(value: Any) -> str:
    """Two decimals, or more where that would leave under two figures."""
    return fixed(value) if is_number(value) and 0.1 <= value < 100 else number(value, 2)


def format_of(key: str) -> Format:
    """For an effect or a summary, by its key in the tables."""
    if key.endswith("_ratio"):
        return ratio
    return percent if key in ("rate", "risk_difference") else number


def alike(name: str, *rows: Row) -> Format:
    """For estimates and their limits, with the decimals that the largest needs: "6.0 (0.1 to 11.9)"."""
    values = (row[name + end] for row in rows for end in ENDS)
    largest = max(map(abs, filter(is_number, values)), default=0)
    if not 1e-3 < largest < 1e9:
        return number
    decimals = len(number(largest).partition(".")[2])
    return lambda value: fixed(value, decimals)


def signed(show: Format) -> Format:
    """For a difference, whose direction a reader must not miss."""

    def with_sign(value: Any) -> str:
        text = show(value)
        return f"+{text}" if text[0].isdigit() and value > 0 else text

    return with_sign


def summary_name(key: str, endpoint: str) -> str:
    return f"{'Rate of' if key == 'rate' else key.removesuffix('_time').capitalize()} {endpoint}"


def p_value(value: Any, threshold: float = 0.05) -> str:
    """Two significant figures, or as many more as keep it on its own side of `threshold`."""
    if not is_number(value):
        return NOTHING
    if value < min(1e-4, threshold):
        return f"<{min(1e-4, threshold):g}"
    texts = (number(value, digits) for digits in range(2, 18))
    return next(text for text in texts if (float(text) <= threshold) == (value <= threshold))


def interval(row: Row, name: str, show: Format) -> str:
    """The limits that a table keeps beside the estimate `name`."""
    lower, upper = show(row[f"{name}_lower"]), show(row[f"{name}_upper"])
    return "" if lower == upper == NOTHING else f"({lower} to {upper})"


def estimate(row: Row, name: str, show: Format) -> str:
    return f"{show(row[name])} {interval(row, name, show)}".strip()


def equals(name: str, text: str) -> str:
    """Join a name and a printed value: "p = 0.03", but "p < 0.0001"."""
    return f"{name} < {text[1:]}" if text.startswith("<") else f"{name} = {text}"


def with_article(noun: str) -> str:
    return f"{'an' if noun[0] in 'aeiou' else 'a'} {noun}"


def sentence(text: str) -> str:
    """With a capital, unless that could change a name, as in eGFR, p16 or β-blocker."""
    is_word = re.fullmatch(r"[a-z][^\d_]*", first := text.partition(" ")[0]) and first.islower()
    return text[0].upper() + text[1:] if is_word else text


def in_unit(name: str, unit: str) -> str:
    return f"{name} ({unit})" if unit else name
