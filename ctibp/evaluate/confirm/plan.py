"""The size of the next trial: for all comers, or enriched by a finding."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri

from ctibp.data.cohort import Question
from ctibp.evaluate.confirm.findings import Finding, estimable
from ctibp.evaluate.confirm.verdicts import LEADERS_SHARE
from ctibp.outcomes.outcome import Outcome
from ctibp.outcomes.sizing import Design

ALL_COMERS = "all comers"
CONFIRM_LEVEL = 0.05  # one-sided; the default of `confirm`
MOST_PATIENTS = 1_000_000
NO_BENEFIT = "no benefit is expected, so no size would do"
TOO_SMALL = f"the expected benefit is so small that it would take over {MOST_PATIENTS:,} patients"
_NORMAL = ndtri((np.arange(200) + 0.5) / 200)  # equally likely values

COLUMNS = [
    *("question", "marker", "kind", "enrol", "share", "measure", "observed_effect", "effect", "effect_lower"),
    *("effect_upper", "events", "patients", "screened", "power", "chance_of_success"),
    *("patients_to_confirm", "chance_to_confirm", "note"),
]


@dataclass(frozen=True)
class Aims:
    power: float = 0.8
    level: float = 0.025  # one-sided
    allocation: float = 1.0  # treated patients for each control
    patients: int | None = None  # a size that is given, and not to be found

    @property
    def treated_share(self) -> float:
        return self.allocation / (1 + self.allocation)


def plan(questions: Sequence[tuple[Question, Outcome]], findings: Sequence[Finding], aims: Aims) -> pd.DataFrame:
    """The table of plan.csv."""
    rows = []
    for question, outcome in questions:
        own = (_enriched(finding, aims) for finding in findings if finding.question.name == question.name)
        about = {"question": question.name, "measure": outcome.measure.name}
        rows += [about | row for row in (_all_comers(outcome, aims), *own)]
    return pd.DataFrame(rows, columns=COLUMNS)


def _all_comers(outcome: Outcome, aims: Aims) -> dict[str, Any]:
    """Nobody picked the overall effect from among others, so it is not shrunken."""
    (effect,), (error,) = outcome.drug_effects(outcome.everyone)
    about = {"marker": ALL_COMERS, "kind": "", "enrol": "All comers", "observed_effect": outcome.measure.shown(effect)}
    return about | _sized(outcome, outcome.everyone[:, 0], effect, error, aims)


def _enriched(finding: Finding, aims: Aims) -> dict[str, Any]:
    inside, outcome = finding.better_inside, finding.outcome
    about = {"marker": finding.name, "kind": finding.kind, "enrol": finding.titles[not inside]}
    about["observed_effect"] = outcome.measure.shown(finding.first.side(inside)[0])
    sized = _sized(outcome, finding.asked.masks[not inside], *finding.forecast.side(inside), aims)
    return about | sized | _to_confirm(finding, aims)


def _sized(outcome: Outcome, rows: np.ndarray, effect: float, error: float, aims: Aims) -> dict[str, Any]:
    row = {"share": rows.mean(), **outcome.measure.interval("effect", effect, error)}
    if not np.isfinite(effect + error):
        return row | {"note": f"{outcome.why_unknown} to estimate the effect"}
    design = Design(outcome, rows, aims.treated_share, aims.level)
    needed = aims.patients or design.patients(effect, aims.power)
    if not needed <= MOST_PATIENTS:
        return row | {"note": NO_BENEFIT if np.isnan(needed) else TOO_SMALL}
    patients = aims.patients or _whole_arms(needed, aims)
    return row | {
        "events": np.ceil(needed * design.event_share(effect)),
        "patients": patients,
        "screened": np.ceil(patients / rows.mean()),
        "power": float(design.power(effect, patients)),
        "chance_of_success": design.power(effect + error * _NORMAL, patients).mean(),
        "note": "",
    }


def _to_confirm(finding: Finding, aims: Aims) -> dict[str, float]:
    """All comers, for `confirm` to show that the sides differ when this finding alone is named."""
    treated, forecast = finding.outcome.treated, finding.forecast
    error = estimable(finding.outcome, finding.asked, finding.claim, finding.first).error
    # The error that one patient would give, at the new allocation.
    unit = error * np.sqrt(len(treated) * treated.var() / (aims.treated_share * (1 - aims.treated_share)))
    critical, difference = -ndtri(CONFIRM_LEVEL * LEADERS_SHARE), finding.expected
    needed = aims.patients or (unit * (critical + ndtri(aims.power)) / max(difference, 1e-12)) ** 2
    if not needed <= MOST_PATIENTS:
        return {}
    patients = aims.patients or _whole_arms(needed, aims)
    chances = ndtr((difference + forecast.error * _NORMAL) * np.sqrt(patients) / unit - critical)
    return {"patients_to_confirm": patients, "chance_to_confirm": chances.mean()}


def _whole_arms(patients: float, aims: Aims) -> float:
    return np.ceil(patients * aims.treated_share) + np.ceil(patients * (1 - aims.treated_share))
