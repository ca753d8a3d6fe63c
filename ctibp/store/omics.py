"""A run's normalised and adjusted blocks: their recipes, their cells as they were read, and their gene sets."""

import json
from pathlib import Path
from typing import Any

import numpy as np

from ctibp.data.omics.types import Block, GeneSets, Omics, Recipe
from ctibp.data.types import columns_from_json, columns_to_json

NAMES, ARRAYS = "omics.json", "omics.npz"


def save_omics(omics: Omics, folder: Path) -> None:
    if not omics:
        return
    recipes = [block.recipe for block in omics.blocks]
    names = [
        {"name": each.name, "scale": each.scale, "batches": each.batches, "columns": columns_to_json(each.columns)}
        for each in recipes
    ]
    sets = [
        {"block": each.block, "genes": each.genes, "members": {k: genes.tolist() for k, genes in each.members.items()}}
        for each in omics.gene_sets
    ]
    (folder / NAMES).write_text(json.dumps({"blocks": names, "gene_sets": sets}), encoding="utf-8")
    arrays = _arrays("recipe", recipes) | _arrays("block", list(omics.blocks)) | _arrays("sets", list(omics.gene_sets))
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
    sets = []
    for number, about in enumerate(names["gene_sets"]):
        members = {name: np.array(genes) for name, genes in about["members"].items()}
        sets.append(GeneSets(about["block"], tuple(about["genes"]), members, **_fields(arrays, f"sets.{number}.")))
    return Omics(tuple(blocks), tuple(sets))


def _arrays(kind: str, items: list[Any]) -> dict[str, Any]:
    return {
        f"{kind}.{number}.{key}": value
        for number, item in enumerate(items)
        for key, value in vars(item).items()
        if isinstance(value, np.ndarray)
    }


def _fields(arrays: dict[str, Any], prefix: str) -> dict[str, Any]:
    return {key.removeprefix(prefix): values for key, values in arrays.items() if key.startswith(prefix)}
