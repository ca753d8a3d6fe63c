"""Units of time, as pipeline files spell them and as columns' names show them."""

import re

from ctibp.text import fold

DAYS_IN_MONTH = 365.25 / 12
_DAYS = {
    "s(ec(ond)?s?)?": 1 / 86_400,
    "min(ute)?s?": 1 / 1440,
    "h(rs?|ours?)?": 1 / 24,
    "d(ays?)?": 1.0,
    "w(ks?|eeks?)?": 7.0,
    "m(os?|onths?)?": DAYS_IN_MONTH,
    "y(rs?|ears?)?": 365.25,
}
_UNIT_WORD = re.compile(r"(hour|day|week|month|year|(?<![a-z])(?:wk|mo|yr))s?(?![a-z])")
_MILESTONE = re.compile(rf"\d[_ ]?{_UNIT_WORD.pattern}|{_UNIT_WORD.pattern}[_ ]?\d")  # `os_5year` may be in days
_STUDY_DAY = re.compile(r"[a-z]{1,4}dy")


def days_in(unit: str) -> float | None:
    return next((days for pattern, days in _DAYS.items() if re.fullmatch(pattern, fold(unit))), None)


def unit_named(column: str) -> str:
    """As in `month` and `days_on_study`, or CDISC's study days, ADY and AESTDY. Empty if in doubt."""
    if _STUDY_DAY.fullmatch(fold(column)):
        return "day"
    found = set(_UNIT_WORD.findall(_MILESTONE.sub("", fold(column))))
    return found.pop() if len(found) == 1 else ""
