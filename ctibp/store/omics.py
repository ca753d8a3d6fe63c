"""A run's normalised and adjusted blocks: their recipes, and their cells as they were read."""

import json
from pathlib import Path
from typing import Any

import numpy as np

from ctibp.data.omics.types import Block, Omics, Recipe
from ctibp.data.types import columns_from_json, columns_to_json

NAMES, ARRAYS = "omics.json", "omics.npz"


def save_omics(omics: Omics, folder: Path) -> None:
    if not omics.blocks:
        return
    recipes = [block.recipe for block in omics.blocks]
    names = [
        {"name": each.name, "scale": each.scale, "batches": each.batches, "columns": columns_to_json(each.columns)}
        for each in recipes
    ]
    (folder / NAMES).write_text(json.dumps({"blocks": names}), encoding="utf-8")
    arrays = _arrays("recipe", recipes) | _arrays("block", list(omics.blocks))
    np.savez(folder / ARRAYS, **arrays)


def read_omics(folder: Path) -> Omics:
    if not (folder / NAMES).exists():
        return Omics()
    names = json.loads((folder / NAMES).read_text(encoding="utf-8"))
    with np.load(folder / ARRAYS, allow_pickle=False) as archive:
        arrays = dict(archive)
    blocks = []
    for number, about in enumerate(names["blocks"]):
        about |= {"columns": columns_from_json(about["columns"]), "batches": tuple(map(tuple, about["batches"]))}
        recipe = Recipe(**about, **_fields(arrays, f"recipe.{number}."))
        blocks.append(Block(recipe, **_fields(arrays, f"block.{number}.")))
    return Omics(tuple(blocks))


def _arrays(kind: str, items: list[Any]) -> dict[str, Any]:
    return {
        f"{kind}.{number}.{key}": value
        for number, item in enumerate(items)
        for key, value in vars(item).items()
        if isinstance(value, np.ndarray)
    }


def _fields(arrays: dict[str, Any], prefix: str) -> dict[str, Any]:
    return {key.removeprefix(prefix): values for key, values in arrays.items() if key.startswith(prefix)}
