"""From a run's features to the tables of `ctibp explain`."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ctibp.data.types import Trial
from ctibp.describe.explain.agreement import FOLDS, Validated
from ctibp.describe.explain.patient import contributions
from ctibp.describe.explain.tables import effect_rows, tool_rows
from ctibp.describe.explain.types import TABLES, Explained, Explanation
from ctibp.evaluate.subgroups.effects import Comparison
from ctibp.features.markers import Markers
from ctibp.features.types import Predictor
from ctibp.work import Progress, no_progress

STAGE = "Explaining"
TOO_SMALL = f"It has fewer than {FOLDS} likely members or others, too few to learn from and to check."
NOTHING_PREDICTS = "No baseline column that was allowed predicts it better than chance."


@dataclass(frozen=True)
class Findings:
    """What a run found."""

    features: pd.DataFrame  # as features.csv
    memberships: pd.DataFrame  # as patients.csv, in the trial's order
    horizon: float
    seed: int


def explain(
    trial: Trial,
    findings: Findings,
    names: Sequence[str],
    excluded: Sequence[str] = (),
    size: int = 3,
    progress: Progress = no_progress,
) -> Explanation:
    cells = trial.measurements
    allowed = np.flatnonzero(cells.at_baseline & ~pd.Index(cells.names).isin(excluded))
    markers, comparison = Markers(cells.select(allowed if names else [])), Comparison(trial)
    described = findings.features.set_index("feature")
    rows: dict[str, list[dict[str, Any]]] = {table: [] for table in TABLES if table != "patient"}
    explained = []
    for done, name in enumerate(names):
        progress(STAGE, done, len(names))
        about, membership = described.loc[name], findings.memberships[name].to_numpy(float)
        eligible = trial.treated | (about["kind"] == "global")
        note = TOO_SMALL
        if np.bincount(membership[eligible] > 0.5, minlength=2).min() >= FOLDS:
            found = Validated(markers, eligible, membership, size, findings.seed)
            peers = findings.memberships[described.index[described["kind"] == "global"].difference([name])]
            effects = effect_rows(found, comparison, peers.to_numpy(float) > 0.5, findings.horizon)
            for table, row in (*tool_rows(found, eligible, membership), *(("effects", row) for row in effects)):
                rows[table].append({"feature": name} | row)
            note = "" if found.tools.by_name() else NOTHING_PREDICTS
        flags = tuple(flag for flag in ("predictive", "prognostic") if about[flag])
        explained.append(Explained(name, about["label"], about["kind"], flags, note))
        progress(STAGE, done + 1, len(names))
    tables = {table: pd.DataFrame(found_rows, columns=TABLES[table]) for table, found_rows in rows.items()}
    return Explanation(tuple(explained), tables, tuple(excluded), len(allowed), FOLDS)


def explain_patient(trial: Trial, model: Predictor, names: Sequence[str], patient: int) -> pd.DataFrame:
    """A control cannot belong to a treatment feature, so those are left out for one."""
    names = [name for name in names if trial.treated[patient] or model.kind(name) == "global"]
    rows = [row for name in names for row in contributions(trial, model, name, patient)]
    return pd.DataFrame(rows, columns=TABLES["patient"])
