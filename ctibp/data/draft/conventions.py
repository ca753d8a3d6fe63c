"""What column names usually mean, in ADaM and elsewhere. Patterns are tried in order, on folded names."""

import re
from collections.abc import Iterable, Sequence

from ctibp.text import fold

ID_NAMES = ("USUBJID", "patient_id", "patient", "subject_id", "subject", "SUBJID", "record_id", "id")
PATIENT = (*map(fold, ID_NAMES), r"(pat|pt|pid|subj|partic|case|sample).*(id|no|num|number)|pid", r".*[_ .]id")
ARM = (
    r"trt0?1p|trtp",
    r"(.*[_ .])?arms?",
    r"(trt|treat|treated|treatment|rx|therapy|drug|allocation|group)",
    r"(trt|treat|rand).*|redcap_event_name",
)
CONTROL_CODE = re.compile("placebo|^control$")
ARM_AGAIN = re.compile(r"(act)?arm(cd|n)?|trt\d*[pa]n?")
TIME = (
    r"aval",
    r"(pfs|efs|rfs|dfs)([_ .]?(time|days|weeks|months|years))?",
    r"(os|surv|survival|fu|d|follow[_ -]?up)?[_ .]?(time|days|weeks|months|years)|os",
    r".*(time|days|weeks|months).*",
)
STATUS = (
    r"cnsr",
    r"(pfs|efs|rfs|dfs)[_ .]?(status|event|cens.*|cnsr)|progress(ed|ion)|relapsed?|recurrence",
    r"(os[_ .]?|fu)?(status|stat|event|cens|censor|censored)|died|dead|death",
    r".*(status|event|cens|cnsr).*",
)
RESPONSE = (r"bor|best.*", r".*bor.*|.*best.*", r".*resp.*|ovr|orr")
EVENT_KIND = (r"e(vent)?[_ .]?type|endpoint|outcome|param(cd)?|type",)
ASSESSOR = (r"parqual|a?eval|..eval|reader|evaluator|assessor", r"parcat\d|anl\d+fl")
STRATA = (r"strat.*",)

# Long files: the columns of names and values, and the flag and the study day that mark baseline rows.
LONG_NAME = (
    r"paramcd",
    r"..testcd",
    r"olinkid",
    r"param(eter)?|test|analyte|marker|assay|gene|hugo_symbol|variable|name",
)
LONG_VALUE = (r"aval", r"..stresn", r"value|result|expression|level|npx")
BASELINE_FLAG = (r"ablfl", r"..blfl")
STUDY_DAY = (r"ady", r"..dy", r"(study[_ .]?)?day")
VISIT = (r"a?visit", r"time[_ .]?point|week|cycle")
EARLY_VISIT = re.compile("baseline|screen|enrol|random")

_WORD = r"(?:^|[\W_])(?:{})(?:$|[\W_])"
LATER_VISIT = re.compile(
    _WORD.format(r"(?:w|wk|week|month|cycle|visit)[_ .]?0*[1-9]\d*|(?:d|day)[_ .]?0*(?:[2-9]|[1-9]\d+)|c\d+d\d+")
)
AFTER_BASELINE = re.compile(
    r"^(trt|eos|eot|dth|ldd|dcs|dcd|dsr|lstalv|visnumen|avgdd|comp\d+fl)"  # ADaM and SDTM
    r"|cumdose|offtrt|discon|death|progress|relapse|surviv|follow.?up|respon|adverse|withdr|on.?treat|trough|cens"
    r"|cross.?over|cycles|toxicit|subsequent|evntdesc|cnsdtdsc|^src(dom|var|seq)$|^aseq$|^avalc?$"
    + "|"
    + _WORD.format("os|pfs|efs|rfs|dfs|ttp|bor|orr|died|dead|dose|post|change|chg|pchg|auc|cmax|cmin|ae|event")
    + r"|^(outcome|improved)\b|post.?(treat|dose|rand|baseline)"
)
BEFORE_BASELINE = re.compile(r"baseline|prior|previous|history|screening|" + _WORD.format("bl|base|pre|hx"))
CLINICAL = re.compile(_WORD.format("age|weight|height|bmi|ecog|kps|grade|stage"))
POPULATION_FLAG = re.compile(r"(saf|itt|eff|fas|pprot|rand|enrl|compl)fl")
IDENTIFIER = re.compile(r"(usubj|subj|study|site|inv)id|(.*[_ .])?id|unnamed_\d+|row.?names?")
DATE_NAME = re.compile(r".*(dt|dtc|dtm|dtf|tmf)|.*date|date[_ .].*")
DATE = re.compile(r"\d{4}-\d\d.*|\d\d?[/.-]\d\d?[/.-]\d{2,4}\b.*|\d\d?[ -]?[a-z]{3}[ -]?\d{2,4}\b.*")
# ADaM repeats a column as a number (RACEN) and in groups (AGEGR1, AGEGR1N).
RECODING = re.compile(r"(?P<stem>.+?)(?:(?P<grouped>c?gr\d+n?)|n)")


def named_like(names: Iterable[str], patterns: Sequence[str]) -> list[str]:
    """The names that fit a pattern, the likeliest first."""
    folded = {name: fold(name) for name in names}
    fitting = (name for pattern in map(re.compile, patterns) for name in folded if pattern.fullmatch(folded[name]))
    return list(dict.fromkeys(fitting))
