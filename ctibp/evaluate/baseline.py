"""Baseline characteristics by arm."""

from typing import Any

import numpy as np
import pandas as pd

from ctibp.data.types import Column, Trial
from ctibp.evaluate.subgroups.effects import ARMS
from ctibp.features.markers import unlisted_blocks
from ctibp.stats.estimates import divide, named

MOST_COLUMNS = 100
FIELDS = [
    *("column", "level", "statistic"),
    *(arm + part for arm in ARMS for part in ("", "_lower", "_upper", "_share", "_missing")),
]


def baseline_table(trial: Trial) -> pd.DataFrame:
    cells, rows = trial.measurements, []
    for index in np.flatnonzero(cells.at_baseline & (unlisted_blocks(cells.columns) == 0))[:MOST_COLUMNS]:
        column, values = cells.columns[index], cells.values[:, index]
        control, treated = (_describe(column, values[trial.treated == place], arm) for place, arm in enumerate(ARMS))
        rows += [{"column": column.name} | one | other for one, other in zip(control, treated, strict=True)]
    return pd.DataFrame(rows, columns=FIELDS)


def _describe(column: Column, values: np.ndarray, arm: str) -> list[dict[str, Any]]:
    seen = values[np.isfinite(values)]
    missing = {f"{arm}_missing": len(values) - len(seen)}
    if not column.levels:
        quartiles = np.quantile(seen, [0.5, 0.25, 0.75]) if len(seen) else np.full(3, np.nan)
        return [{"level": "", "statistic": "median"} | named(arm, *quartiles) | missing]
    counts = np.bincount(seen.astype(int), minlength=len(column.levels))
    return [
        {"level": level, "statistic": "count", arm: count, f"{arm}_share": divide(count, len(seen))} | missing
        for level, count in zip(column.levels, counts, strict=True)
    ]
