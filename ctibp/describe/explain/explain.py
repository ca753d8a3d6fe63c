"""From a run's groups to the panels and rules that pick out their members."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from ctibp.data.cohort import Cohort
from ctibp.describe.explain.agreement import FOLDS, Validated
from ctibp.describe.explain.assays import to_json
from ctibp.describe.explain.patient import contributions
from ctibp.describe.explain.tables import selections, tool_rows
from ctibp.describe.explain.types import TABLES, Explained, Explanation, LabelledGroup
from ctibp.describe.labels import Labels
from ctibp.features.markers import Markers
from ctibp.features.types import Predictor
from ctibp.work import Progress, no_progress

STAGE = "Explaining"
TOO_SMALL = f"It has fewer than {FOLDS} likely members or others, too few to learn from and to check."
NOTHING_PREDICTS = "No allowed baseline column that members and others both have predicts it better than chance."
NO_STAND_IN = "No other baseline column can stand in for it."


def explain(
    cohort: Cohort,
    targets: Sequence[LabelledGroup],
    seed: int,
    excluded: Sequence[str] = (),
    size: int = 3,
    progress: Progress = no_progress,
) -> Explanation:
    """No outcome is used, so the panels and rules serve every question."""
    cells = cohort.measurements
    allowed = cells.select(np.flatnonzero(cells.at_baseline & ~cells.derived & ~pd.Index(cells.names).isin(excluded)))
    shared = Markers(allowed if any(target.group.kind != "column" for target in targets) else allowed.select([]))
    rows: dict[str, list[dict]] = {table: [] for table in TABLES if table != "patient"}
    explained = []
    for done, target in enumerate(targets):
        progress(STAGE, done, len(targets))
        group, markers = target.group, shared
        if group.kind == "column":  # it would only be found to predict itself
            markers = Markers(allowed.select(np.flatnonzero(pd.Index(allowed.names) != group.name)))
        eligible = (cohort.treated | (group.kind != "treatment")) & ~np.isnan(group.membership)
        if np.bincount(group.masks[0][eligible], minlength=2).min() < FOLDS:
            explained.append(Explained(target, TOO_SMALL, ()))
            continue
        found = Validated(markers, eligible, group.weights[0], size, seed)
        for table, row in tool_rows(found, eligible, group.weights[0]):
            rows[table].append({"feature": group.name} | row)
        note = "" if found.tools.by_name() else NO_STAND_IN if group.kind == "column" else NOTHING_PREDICTS
        tools = {name: to_json(tool, markers) for name, tool in found.tools.with_first_rules().items()}
        explained.append(Explained(target, note, tuple(selections(found)), tools))
    progress(STAGE, len(targets), len(targets))
    tables = {table: pd.DataFrame(found_rows, columns=TABLES[table]) for table, found_rows in rows.items()}
    return Explanation(
        tuple(explained), tables, tuple(excluded), len(allowed.columns), FOLDS, Labels(cohort), cohort.controlled
    )


def explain_patient(cohort: Cohort, model: Predictor, names: Sequence[str], patient: int) -> pd.DataFrame:
    """A control cannot belong to a treatment feature, so those are left out for one."""
    names = [name for name in names if cohort.treated[patient] or model.kind(name) == "global"]
    rows = [row for name in names for row in contributions(cohort, model, name, patient)]
    return pd.DataFrame(rows, columns=TABLES["patient"])
