"""The typed trial as a run keeps it, so that later commands do not depend on exports that have grown."""

import json
from pathlib import Path

import numpy as np

from ctibp.data.types import Column, Endpoint, Measurements, Trial


def save_trial(trial: Trial, folder: Path) -> None:
    folder.mkdir(exist_ok=True)
    endpoint, measurements = trial.endpoint, trial.measurements
    names = {
        "patients": trial.patients,
        "arms": trial.arm_names,
        "endpoint": [endpoint.name, endpoint.unit],
        "columns": [[c.name, c.type, c.levels, c.measured_at, c.block] for c in measurements.columns],
    }
    (folder / "names.json").write_text(json.dumps(names), encoding="utf-8")
    np.savez(
        folder / "arrays.npz",
        treated=trial.treated,
        time=endpoint.time,
        event=endpoint.event,
        strata=trial.strata,
        values=measurements.values,
        bounds=measurements.bounds,
    )


def read_trial(folder: Path) -> Trial:
    names = json.loads((folder / "names.json").read_text(encoding="utf-8"))
    columns = tuple(
        Column(name, kind, tuple(levels), measured_at, block)
        for name, kind, levels, measured_at, block in names["columns"]
    )
    (control, treated), (endpoint, unit) = names["arms"], names["endpoint"]
    with np.load(folder / "arrays.npz", allow_pickle=False) as arrays:
        return Trial(
            patients=tuple(names["patients"]),
            treated=arrays["treated"],
            arm_names=(control, treated),
            endpoint=Endpoint(endpoint, unit, arrays["time"], arrays["event"]),
            strata=arrays["strata"],
            measurements=Measurements(columns, arrays["values"], arrays["bounds"]),
        )
