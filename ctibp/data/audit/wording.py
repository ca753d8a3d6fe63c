"""What a column's name and levels say of when it was measured. Patterns are for `words`."""

import re
from collections.abc import Sequence

from ctibp.text import fold


def _any_word(pattern: str) -> re.Pattern[str]:
    return re.compile(rf"\b(?:{pattern})\b")


_BEFORE = _any_word(
    r"baseline|base|bl|prior\w*|prev(ious\w*)?|pre|hist(ory)?|hx|screening|entry|induction|family|(first|1st) ?line"
    r"|diagnosis|predicted|planned|expected|risk|score|signature|pathway"
)
# Not "adverse" (cytogenetics), "relapsed", "nadir", "eos" (eosinophils) or "interferon response", all baseline.
_LATER = _any_word(
    r"(best|overall|objective|confirmed|tumou?r|clinical|treatment|recist) ?resp\w*|^response|respon(ded|ders?)"
    r"|c?bor|orr|dcr|cbr|dcb|(^|clinical )benefit|cross(ed)? ?over|xover|switched|(n|num|total)?cycles|subsequent"
    r"|discontinu\w+|off ?(trt|treatment|study)|on ?(trt|treatment)|(cum|cumulative|total) ?dose|trough"
    r"|dose (reduc|intens|interrupt|delay)\w*|trtdur\w*|eo[st](stt|dy)|(trt|treatment) duration|p?chg|shrinkage"
    r"|adverse events?|(te|s|ir)?aes?|toxicity|os|pfs|efs|rfs|dfs|ttp|dor|progressed|censored|cnsr"
    r"|died|dead|(?<!cell )(?<!programmed )death|deceased|alive|vital status|dth(fl|dy|caus)"
)
_VISIT = _any_word(r"(wk|week|month) ?0*[1-9]\d*|(day|cycle) ?0*([2-9]|[1-9]\d+)")
_UNALTERABLE = re.compile(
    r"(\w+ )?(age|sex|gender|male|female|race|ethnic(ity)?|meno\w*|region|country)"
    r"( ?(years?|yrs?|gr\w*|cat\w*|at \w+|status|bl|\d+))?"
)

_RESPONDED = re.compile(
    r"[psn]?cr[iu]?|u?pr|vgpr|i[cp]r|(very good |stringent |unconfirmed )?(complete|partial) (response|remission)"
    r"( [cp]r)?|cr ?pr|pr cr|responders?|response|d?cb"
)
_PROGRESSED = re.compile(
    r"(i[cu])?pd|progressive( disease)?( pd)?|(clinical )?progression|non ?responders?|no response|nr|ncb|ndb"
)
_STABLE = re.compile(r"i?sd|stable( disease)?( sd)?|mr|(minor|minimal) response|non ?cr non ?pd|sd pd|pd sd|icb")


def words(text: str) -> str:
    """`best_response`, `BestResponse` and `best.response` alike."""
    return " ".join(re.findall(r"[^\W_]+", fold(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text))))


def said_to_precede(name: str) -> bool:
    return bool(_BEFORE.search(words(name)))


def named_like_an_outcome(name: str) -> bool:
    return bool(_LATER.search(words(name)) or _VISIT.search(words(name))) and not said_to_precede(name)


def is_unalterable(name: str) -> bool:
    """Whether no treatment could change it."""
    return bool(_UNALTERABLE.fullmatch(words(name)))


def _response_code(level: str) -> str:
    """Without a numbering, as in `1 = CR`."""
    return re.sub(r"^\d+ ", "", words(level))


def is_response(level: str) -> bool:
    return bool(_RESPONDED.fullmatch(_response_code(level)))


def include_progression(levels: Sequence[str]) -> bool:
    return any(map(_PROGRESSED.fullmatch, map(_response_code, levels)))


def are_response_codes(levels: Sequence[str]) -> bool:
    patterns = (_RESPONDED, _PROGRESSED, _STABLE)
    known = sum(any(pattern.fullmatch(code) for pattern in patterns) for code in map(_response_code, levels))
    return known >= max(2, len(levels) / 2)
