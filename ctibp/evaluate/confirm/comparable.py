"""Which of the second trial's questions is the same as one of the first's."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from ctibp.data.cohort import Cohort, Question
from ctibp.data.endpoints import Continuous
from ctibp.data.read.codes import meaning
from ctibp.errors import InputError
from ctibp.outcomes.confirmatory import Claim
from ctibp.settings.pipeline import Settings
from ctibp.settings.questions import EndpointSettings
from ctibp.text import fold, quoted, shorten

OTHER_SCALE = 5  # times the spread of a continuous outcome


class NotAskedError(InputError):
    """The second trial lacks the endpoint or the arm."""


class Source(NamedTuple):
    cohort: Cohort
    settings: Settings

    def declared(self, question: Question) -> EndpointSettings:
        return next(each for each in self.settings.endpoints if each.name == question.endpoint.name)


def counterpart(question: Question, claim: Claim, first: Source, second: Source, names: Mapping[str, str]) -> Question:
    """`names` are those that the user gave for the second trial, by the first's."""
    name, endpoints = question.endpoint.name, [each.name for each in second.cohort.endpoints]
    same = [each for each in second.cohort.questions if fold(each.endpoint.name) == fold(names.get(name, name))]
    if not same:
        raise NotAskedError(
            f"the second trial has no endpoint '{shorten(name)}', but {quoted(endpoints)}. If that is the same "
            f'outcome, add --map "{shorten(name)}={shorten(endpoints[0])}"'
        )
    arm = _treated_arm(question, claim, first, second, names)
    found = next(each for each in same if each.arm == arm)
    fault = _other_outcome(question, found) or (name not in names and _other_meaning(question, found, first, second))
    if fault:
        raise InputError(f"{shorten(name)} is not comparable between the trials: {fault}.")
    if found.obstacle:
        raise NotAskedError(f"in the second trial, {found.name} cannot be analysed: {found.obstacle.rstrip('.')}")
    return found


def _treated_arm(question: Question, claim: Claim, first: Source, second: Source, names: Mapping[str, str]) -> int:
    ours, theirs = first.cohort.arm_names, second.cohort.arm_names
    if claim == "predictive" and not second.cohort.controlled:
        raise InputError(
            "The second trial has no `arm`, so it cannot show who gains from the drug. Declare its arms, or test "
            "what goes with the outcome by --prognostic."
        )
    name, folded = ours[question.arm], list(map(fold, theirs))
    wanted = fold(names.get(name, name))
    if claim == "predictive" and wanted == folded[0] and not isinstance(meaning(wanted), float):
        raise InputError(
            f"'{shorten(name)}' is the treated arm of the first trial and the control of the second. Correct `arm`."
        )
    if wanted in folded[1:]:
        return folded.index(wanted, 1)
    if len(ours) == len(theirs) == 2:
        return 1
    raise NotAskedError(
        f"the second trial has no treated arm '{shorten(name)}', but {quoted(theirs[1:])}. If that is the same "
        f'treatment, add --map "{shorten(name)}={shorten(theirs[1])}"'
    )


def _other_outcome(question: Question, found: Question) -> str:
    ours, theirs = question.endpoint, found.endpoint
    if ours.kind != theirs.kind:
        return f"it is {ours.kind} in the first and {theirs.kind} in the second. Declare it alike in both"
    if ours.better != theirs.better:
        return f"{ours.better} is better in the first and {theirs.better} in the second. Correct `better`"
    if not (isinstance(ours, Continuous) and isinstance(theirs, Continuous)):
        return ""  # a ratio has no unit
    if ours.unit and theirs.unit and fold(ours.unit) != fold(theirs.unit):
        return f"it is in {quoted([ours.unit])} in the first and {quoted([theirs.unit])} in the second. Convert it"
    return ""


def _other_meaning(question: Question, found: Question, first: Source, second: Source) -> str:
    """What only suggests another outcome, so that the user may vouch for it."""
    vouch = f'If it is the same outcome all the same, add --map "{question.endpoint.name}={found.endpoint.name}"'
    if isinstance(question.endpoint, Continuous) and isinstance(found.endpoint, Continuous):
        ours, theirs = np.nanstd(question.endpoint.values), np.nanstd(found.endpoint.values)
        if max(ours, theirs) > OTHER_SCALE * min(ours, theirs):
            return f"its SD is {ours:.3g} in the first and {theirs:.3g} in the second. Check its unit. {vouch}"
    elif codes := _opposite_codes(first.declared(question), second.declared(found)):
        return f"the trials count {quoted(codes)} in opposite ways. Declare it alike in both. {vouch}"
    return ""


def _opposite_codes(ours: EndpointSettings, theirs: EndpointSettings) -> list[str]:
    """Numbers, yes and no mean what their column makes them mean, and 1 may be censored where 2 is an event."""
    (our_yes, our_no), (their_yes, their_no) = (
        [
            {meaning(code): code for code in codes or ()}
            for codes in (each.event or each.success, each.censored or each.failure)
        ]
        for each in (ours, theirs)
    )
    opposite = {
        key: code
        for own, other in ((our_yes, their_no), (our_no, their_yes))
        for key, code in own.items()
        if key in other
    }
    swapped = our_yes.keys() == their_no.keys() and our_no.keys() == their_yes.keys()
    if swapped and fold(ours.columns[-1]) == fold(theirs.columns[-1]):
        return list(opposite.values())
    return [code for key, code in opposite.items() if isinstance(key, str) and not swapped]
