"""`ctibp check`: the audit's figures, without a fit."""

import logging
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from ctibp.data.cohort import Cohort, Question
from ctibp.data.endpoints import TimeToEvent
from ctibp.data.load import load_cohort
from ctibp.data.omics.types import Recipe
from ctibp.data.types import Audit
from ctibp.describe.labels import Labels
from ctibp.errors import InputError
from ctibp.evaluate.subgroups.choice import check_requested, check_titles
from ctibp.outcomes.kinds import outcome_of
from ctibp.settings.pipeline import Settings

SHORTER_HORIZON = "%s is not followed up to the horizon of %g, so its means end earlier. Its own results say when."

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Declared:
    """A column, or all the columns of a glob."""

    name: str
    columns: int
    type: str  # as it was declared, with what was done to it
    measured_at: float | None
    missing: np.ndarray  # (2,) share among control and treated patients
    imbalance: float  # the largest in size, among a glob's columns


@dataclass(frozen=True)
class Checked:
    cohort: Cohort
    audit: Audit
    exclusions: dict[str, list[str]]  # patients by reason, the commonest first
    declared: list[Declared]
    labels: Labels


def check_requests(cohort: Cohort, settings: Settings) -> None:
    """Refuses what cannot be shown or formed, and a horizon that no question's follow-up reaches."""
    check_titles(cohort)
    check_requested(cohort, settings.subpopulations or ())
    timed = [each for each in cohort.questions if not each.obstacle and isinstance(each.endpoint, TimeToEvent)]
    asked = [(each, settings.horizon_of(each.endpoint.name), _why_unreached(cohort, each, settings)) for each in timed]
    reached = {horizon for _, horizon, why in asked if not why}
    for question, horizon, why in asked:
        if horizon not in reached:
            raise InputError(why)
        if why:
            log.warning(SHORTER_HORIZON, question.name, horizon)


def horizon_for(cohort: Cohort, question: Question, settings: Settings) -> float | None:
    """The one that was asked for; None, for the default, if this question's follow-up ends sooner."""
    return None if _why_unreached(cohort, question, settings) else settings.horizon_of(question.endpoint.name)


def _why_unreached(cohort: Cohort, question: Question, settings: Settings) -> str:
    without_columns = replace(cohort, measurements=cohort.measurements.select([]))
    try:
        outcome_of(without_columns.trial(question), settings.horizon_of(question.endpoint.name))
    except InputError as error:
        return str(error)
    return ""


def check(settings: Settings) -> Checked:
    cohort, audit = load_cohort(settings)
    check_requests(cohort, settings)
    return Checked(cohort, audit, _exclusions(cohort, audit), list(_declared(cohort, audit)), Labels(cohort))


def _exclusions(cohort: Cohort, audit: Audit) -> dict[str, list[str]]:
    patients = defaultdict(list)
    for each in audit.exclusions:
        patients[each.reason].append(each.patient)
    for endpoint in cohort.endpoints:
        for row in np.flatnonzero(~endpoint.known):
            patients[audit.lacking[endpoint.name][row]].append(cohort.patients[row])
    return dict(sorted(patients.items(), key=lambda item: -len(item[1])))


def _declared(cohort: Cohort, audit: Audit) -> Iterator[Declared]:
    columns, members = cohort.measurements.columns, defaultdict(list)
    for index, column in enumerate(columns):
        members[column.block or column.name, column.measured_at].append(index)
    prepared = {block.recipe.name: _prepared_type(block.recipe) for block in cohort.omics.blocks}
    for (name, measured_at), indexes in members.items():
        imbalance, missing = audit.imbalance[indexes], audit.missing[:, indexes].mean(axis=1)
        largest = imbalance[np.nan_to_num(np.abs(imbalance)).argmax()]
        yield Declared(name, len(indexes), prepared.get(name, columns[indexes[0]].type), measured_at, missing, largest)


def _prepared_type(recipe: Recipe) -> str:
    return f"{recipe.columns[0].type}, {'normalised' if recipe.scale == 'reads' else 'adjusted'}"
