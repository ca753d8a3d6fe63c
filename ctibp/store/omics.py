"""A run's normalised and adjusted blocks: their recipes, their cells as they were read, and their gene sets."""

import json
from pathlib import Path

import numpy as np

from ctibp.data.omics.types import Block, GeneSets, Omics, Recipe
from ctibp.data.types import columns_from_json, columns_to_json
from ctibp.store.archive import arrays_of, item_arrays, load_arrays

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
    arrays = arrays_of(recipes, "recipe.") | arrays_of(omics.blocks, "block.") | arrays_of(omics.gene_sets, "sets.")
    np.savez(folder / ARRAYS, **arrays)


def read_omics(folder: Path) -> Omics:
    if not (folder / NAMES).exists():
        return Omics()
    names = json.loads((folder / NAMES).read_text(encoding="utf-8"))
    arrays = load_arrays(folder / ARRAYS)
    blocks = []
    for number, about in enumerate(names["blocks"]):
        about |= {"columns": columns_from_json(about["columns"]), "batches": tuple(map(tuple, about["batches"]))}
        recipe = Recipe(**about, **item_arrays(arrays, number, "recipe."))
        blocks.append(Block(recipe, **item_arrays(arrays, number, "block.")))
    sets = []
    for number, about in enumerate(names["gene_sets"]):
        members = {name: np.array(genes) for name, genes in about["members"].items()}
        sets.append(GeneSets(about["block"], tuple(about["genes"]), members, **item_arrays(arrays, number, "sets.")))
    return Omics(tuple(blocks), tuple(sets))
