"""A treatment feature is known once the last on-treatment column is measured, so its clock starts there."""

import numpy as np

from ctibp.data.types import Trial


def find_landmark(trial: Trial) -> tuple[float, str]:
    """Its time, and the column that set it."""
    cells = trial.measurements.on_treatment()
    measured = np.isfinite(cells.values[trial.treated]).any(axis=0)
    columns = [column for column, has_values in zip(cells.columns, measured, strict=True) if has_values]
    last = max(columns, key=lambda column: column.measured_at or 0.0, default=None)
    return (0.0, "") if last is None else (last.measured_at or 0.0, last.name)
