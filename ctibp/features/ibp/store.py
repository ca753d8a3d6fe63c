"""The saved model: `model.json` and one NumPy archive, without pickles. docs/saved-model.md has the format."""

import hashlib
import io
import json
from dataclasses import fields
from pathlib import Path
from typing import Any

import numpy as np

from ctibp.data.types import columns_from_json, columns_to_json
from ctibp.errors import InputError
from ctibp.features.ibp.links import Links
from ctibp.features.ibp.parameters import Parameters
from ctibp.features.ibp.predict import Model
from ctibp.features.ibp.unions import Union

FORMAT_VERSION = 2
LINK_ARRAYS = [field.name for field in fields(Links)]
STAGE_ARRAYS = [field.name for field in fields(Parameters) if field.name != "links"]


def save(model: Model, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    arrays: dict[str, Any] = {}
    for stage, parameters in model.stages.items():
        arrays |= {f"{stage}.{name}": getattr(parameters.links, name) for name in LINK_ARRAYS}
        arrays |= {f"{stage}.{name}": getattr(parameters, name) for name in STAGE_ARRAYS}
    np.savez(folder / "parameters.npz", **arrays)
    description = {
        "format_version": FORMAT_VERSION,
        "stages": list(model.stages),
        "unions": {name: union.to_json() for name, union in model.unions.items()},
        "columns": columns_to_json(model.columns),
    }
    description["sha256"] = _digest(description, (folder / "parameters.npz").read_bytes())
    (folder / "model.json").write_text(json.dumps(description) + "\n", encoding="utf-8")


def load(folder: Path) -> Model:
    try:
        description = json.loads((folder / "model.json").read_bytes())
        if description["format_version"] > FORMAT_VERSION:
            raise InputError(
                f"{folder}: the model is in format {description['format_version']}, newer than format "
                f"{FORMAT_VERSION} that this version of ctibp reads. Upgrade ctibp."
            )
        content = (folder / "parameters.npz").read_bytes()
        if description.pop("sha256") != _digest(description, content):
            raise ValueError("its checksum does not match")
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise InputError(
            f"{folder}: the saved model is missing or damaged ({error}). Restore the folder from a copy, "
            "or make it again with `ctibp run --force`."
        ) from error
    arrays = dict(np.load(io.BytesIO(content), allow_pickle=False))
    if description["format_version"] == 1:  # its features were binary: a score was the membership
        for stage in description["stages"]:
            rows = len(arrays[f"{stage}.share"])
            arrays |= {f"{stage}.gap": np.ones(rows), f"{stage}.spread": np.zeros(rows)}
    stages = {
        stage: Parameters(
            Links(*(arrays[f"{stage}.{name}"] for name in LINK_ARRAYS)),
            *(arrays[f"{stage}.{name}"] for name in STAGE_ARRAYS),
        )
        for stage in description["stages"]
    }
    unions = {name: Union.from_json(stored) for name, stored in description.get("unions", {}).items()}
    return Model(columns_from_json(description["columns"]), stages, unions)


def _digest(description: dict, content: bytes) -> str:
    return hashlib.sha256(json.dumps(description, sort_keys=True).encode() + content).hexdigest()
