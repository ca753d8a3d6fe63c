"""The cohort as a run keeps it, so that later commands do not depend on exports that have grown."""

import json
from pathlib import Path
from typing import Any

import numpy as np

from ctibp.data.cohort import Cohort
from ctibp.data.endpoints import KINDS
from ctibp.data.types import Measurements, columns_from_json, columns_to_json
from ctibp.data.visits import Visits
from ctibp.store.archive import arrays_of, item_arrays, load_arrays
from ctibp.store.formats import upgrade_cohort
from ctibp.store.omics import read_omics, save_omics

FOLDER, NAMES, ARRAYS = "trial", "names.json", "arrays.npz"
VISITS = "visits."


def save_cohort(cohort: Cohort, folder: Path) -> None:
    folder.mkdir(exist_ok=True)
    names = {
        "patients": cohort.patients,
        "arms": cohort.arm_names,
        "endpoints": [endpoint.about for endpoint in cohort.endpoints],
        "subgroups": list(cohort.subgroups),
        "columns": columns_to_json(cohort.measurements.columns),
        "visits": [_about(visits) for visits in cohort.visits],
    }
    (folder / NAMES).write_text(json.dumps(names), encoding="utf-8")
    arrays: dict[str, Any] = {
        "arms": cohort.arms,
        "strata": cohort.strata,
        "values": cohort.measurements.values,
        "bounds": cohort.measurements.bounds,
        "subgroups": np.reshape(list(cohort.subgroups.values()), (-1, len(cohort.patients))),
    }
    arrays |= arrays_of(cohort.endpoints) | arrays_of(cohort.visits, VISITS)
    np.savez(folder / ARRAYS, **arrays)
    save_omics(cohort.omics, folder)


def read_cohort(folder: Path, format_version: int) -> Cohort:
    names = json.loads((folder / NAMES).read_text(encoding="utf-8"))
    names, arrays = upgrade_cohort(names, load_arrays(folder / ARRAYS), format_version)
    endpoints = (about | item_arrays(arrays, number) for number, about in enumerate(names["endpoints"]))
    visits = (about | item_arrays(arrays, number, VISITS) for number, about in enumerate(names.get("visits", ())))
    return Cohort(
        patients=tuple(names["patients"]),
        arms=arrays["arms"],
        arm_names=tuple(names["arms"]),
        strata=arrays["strata"],
        measurements=Measurements(columns_from_json(names["columns"]), arrays["values"], arrays["bounds"]),
        endpoints=tuple(KINDS[fields.pop("kind")](**fields) for fields in endpoints),
        subgroups=dict(zip(names["subgroups"], arrays["subgroups"], strict=True)),
        omics=read_omics(folder),
        visits=tuple(Visits(**fields) for fields in visits),
    )


def _about(visits: Visits) -> dict[str, Any]:
    return {key: value for key, value in vars(visits).items() if not isinstance(value, np.ndarray)}
