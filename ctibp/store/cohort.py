"""The cohort as a run keeps it, so that later commands do not depend on exports that have grown."""

import json
from pathlib import Path
from typing import Any

import numpy as np

from ctibp.data.cohort import Cohort
from ctibp.data.endpoints import KINDS, Endpoint
from ctibp.data.types import Measurements, columns_from_json, columns_to_json
from ctibp.data.visits import Visits
from ctibp.store.formats import upgrade_cohort
from ctibp.store.omics import read_omics, save_omics

FOLDER = "trial"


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
    (folder / "names.json").write_text(json.dumps(names), encoding="utf-8")
    arrays: dict[str, Any] = {
        "arms": cohort.arms,
        "strata": cohort.strata,
        "values": cohort.measurements.values,
        "bounds": cohort.measurements.bounds,
        "subgroups": np.reshape(list(cohort.subgroups.values()), (-1, len(cohort.patients))),
    }
    for number, endpoint in enumerate(cohort.endpoints):
        arrays |= {f"{number}.{key}": value for key, value in vars(endpoint).items() if key not in endpoint.about}
    for number, visits in enumerate(cohort.visits):
        arrays |= {f"visits.{number}.{key}": value for key, value in vars(visits).items() if key not in _about(visits)}
    np.savez(folder / "arrays.npz", **arrays)
    save_omics(cohort.omics, folder)


def read_cohort(folder: Path, format_version: int) -> Cohort:
    names = json.loads((folder / "names.json").read_text(encoding="utf-8"))
    with np.load(folder / "arrays.npz", allow_pickle=False) as archive:
        names, arrays = upgrade_cohort(names, dict(archive), format_version)
    return Cohort(
        patients=tuple(names["patients"]),
        arms=arrays["arms"],
        arm_names=tuple(names["arms"]),
        strata=arrays["strata"],
        measurements=Measurements(columns_from_json(names["columns"]), arrays["values"], arrays["bounds"]),
        endpoints=tuple(_endpoint(about, arrays, f"{number}.") for number, about in enumerate(names["endpoints"])),
        subgroups=dict(zip(names["subgroups"], arrays["subgroups"], strict=True)),
        omics=read_omics(folder),
        visits=tuple(
            Visits(**_fields(about, arrays, f"visits.{number}."))
            for number, about in enumerate(names.get("visits", ()))
        ),
    )


def _about(visits: Visits) -> dict[str, Any]:
    return {key: value for key, value in vars(visits).items() if not isinstance(value, np.ndarray)}


def _fields(about: dict[str, Any], arrays: dict[str, Any], prefix: str) -> dict[str, Any]:
    return about | {key.removeprefix(prefix): values for key, values in arrays.items() if key.startswith(prefix)}


def _endpoint(about: dict[str, Any], arrays: dict[str, Any], prefix: str) -> Endpoint:
    fields = _fields(about, arrays, prefix)
    return KINDS[fields.pop("kind")](**fields)
