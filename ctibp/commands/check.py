"""`ctibp check`: the audit's figures, without a fit."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from ctibp.data.load import load_trial
from ctibp.data.types import Audit, Trial
from ctibp.outcomes.survival.curves import choose_horizon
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
    trial: Trial
    audit: Audit
    exclusions: dict[str, list[str]]  # patients by reason, the commonest first
    declared: list[Declared]


def check(settings: Settings) -> Checked:
    trial, audit = load_trial(settings)
    choose_horizon(trial, settings.horizon)  # refuses one that `run` would refuse
    exclusions: dict[str, list[str]] = {
        reason: [] for reason, _ in Counter(item.reason for item in audit.exclusions).most_common()
    }
    for item in audit.exclusions:
        exclusions[item.reason].append(item.patient)
    columns = trial.measurements.columns
    members: dict[str, list[int]] = {}
    for index, column in enumerate(columns):
        members.setdefault(column.block or column.name, []).append(index)
    declared = []
    for name, indexes in members.items():
        first, imbalance = columns[indexes[0]], audit.imbalance[indexes]
        largest = imbalance[np.nan_to_num(np.abs(imbalance)).argmax()]
        missing = audit.missing[:, indexes].mean(axis=1)
        declared.append(Declared(name, len(indexes), first.type, first.measured_at, missing, largest))
    return Checked(trial, audit, exclusions, declared)
