"""`ctibp check`: the audit's figures, without a fit."""

from collections import Counter
from dataclasses import dataclass, replace

import numpy as np

from ctibp.data.cohort import Cohort
from ctibp.data.load import load_cohort
from ctibp.data.types import Audit, Exclusion
from ctibp.evaluate.subgroups.choice import check_requested, check_titles
from ctibp.outcomes.kinds import outcome_of
from ctibp.settings.pipeline import Settings


@dataclass(frozen=True)
class Declared:
    """A column, or all the columns of a glob."""

    name: str
    columns: int
    type: str
    measured_at: float | None
    missing: np.ndarray  # (2,) share among control and treated patients
    imbalance: float  # the largest in size, among a glob's columns


@dataclass(frozen=True)
class Checked:
    cohort: Cohort
    audit: Audit
    exclusions: dict[str, list[str]]  # patients by reason, the commonest first
    declared: list[Declared]


def check_requests(cohort: Cohort, settings: Settings) -> None:
    """Refuses a horizon past follow-up, and subpopulations that cannot be formed."""
    check_titles(cohort)
    check_requested(cohort, settings.subpopulations or ())
    without_columns = replace(cohort, measurements=cohort.measurements.select([]))
    for question in cohort.questions:
        if not question.obstacle and (horizon := settings.horizon_of(question.endpoint.name)):
            outcome_of(without_columns.trial(question), horizon)


def check(settings: Settings) -> Checked:
    cohort, audit = load_cohort(settings)
    check_requests(cohort, settings)
    left_out = list(audit.exclusions)
    for endpoint in cohort.endpoints:
        reasons = audit.lacking[endpoint.name]
        left_out += [Exclusion(cohort.patients[row], reasons[row]) for row in np.flatnonzero(~endpoint.known)]
    exclusions: dict[str, list[str]] = {
        reason: [] for reason, _ in Counter(item.reason for item in left_out).most_common()
    }
    for item in left_out:
        exclusions[item.reason].append(item.patient)
    columns = cohort.measurements.columns
    members: dict[str, list[int]] = {}
    for index, column in enumerate(columns):
        members.setdefault(column.block or column.name, []).append(index)
    declared = []
    for name, indexes in members.items():
        first, imbalance = columns[indexes[0]], audit.imbalance[indexes]
        largest = imbalance[np.nan_to_num(np.abs(imbalance)).argmax()]
        missing = audit.missing[:, indexes].mean(axis=1)
        declared.append(Declared(name, len(indexes), first.type, first.measured_at, missing, largest))
    return Checked(cohort, audit, exclusions, declared)
