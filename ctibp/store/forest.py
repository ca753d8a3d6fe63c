"""A benefit forest as JSON and plain arrays, so that loading it runs no code."""

import json
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ctibp.errors import InputError
from ctibp.evaluate.benefit.forest.inputs import Binning, Input
from ctibp.evaluate.benefit.forest.kernels.predict import Nodes
from ctibp.evaluate.benefit.forest.kernels.state import LEAF
from ctibp.evaluate.benefit.forest.model import Forest, PartDraws
from ctibp.store.archive import load_arrays

FOLDER, ABOUT, ARRAYS = "forest", "forest.json", "draws.npz"
FORMAT = 1
PARTS, TABLES = ("prognosis", "effect"), ("upper", "scores", "above")


class SavedForest(NamedTuple):
    question: str
    horizon: float | None  # of the restricted means
    forest: Forest


def save_forest(saved: SavedForest, folder: Path) -> None:
    forest = saved.forest
    about = {"format": FORMAT, "question": saved.question, "horizon": saved.horizon, "kind": forest.kind}
    about |= {"direction": forest.direction, "share_treated": forest.share_treated, "inputs": forest.binning.inputs}
    arrays: dict[str, Any] = {name: getattr(forest.binning, name) for name in TABLES} | {"baselines": forest.baselines}
    for part, draws in zip(PARTS, (forest.prognosis, forest.effect), strict=True):
        own = {"constant": draws.constant, "slopes": draws.slopes, **draws.nodes._asdict()}
        arrays |= {f"{part}.{name}": values for name, values in own.items()}
    folder.mkdir(parents=True)
    (folder / ABOUT).write_text(json.dumps(about), encoding="utf-8")
    np.savez_compressed(folder / ARRAYS, **arrays)


def load_forests(benefit: Path) -> list[SavedForest]:
    """Those in a run's benefit folder, with its own first; none if there is no such folder."""
    folders = [benefit / FOLDER, *sorted(benefit.glob(f"questions/*/{FOLDER}"))]
    return [_load(folder) for folder in folders if folder.is_dir()]


def _load(folder: Path) -> SavedForest:
    try:
        about = json.loads((folder / ABOUT).read_bytes())
        if about["format"] != FORMAT:
            raise ValueError("another version of ctibp wrote it")
        arrays = load_arrays(folder / ARRAYS)
        binning = Binning(tuple(Input(*each) for each in about["inputs"]), *(arrays[name] for name in TABLES))
        prognosis, effect = (_draws(arrays, part, len(binning.inputs)) for part in PARTS)
        facts = about["kind"], about["direction"], about["share_treated"]
        forest = Forest(*facts, binning, prognosis, effect, arrays["baselines"])
        return SavedForest(about["question"], about["horizon"], forest)
    except (PermissionError, MemoryError):
        raise
    except Exception as error:  # a damaged archive can raise almost anything
        raise InputError(f"{folder} is damaged ({error}). Make it again with `ctibp benefit`.") from None


def _draws(arrays: dict[str, np.ndarray], part: str, inputs: int) -> PartDraws:
    """Compiled code checks no index, so they are checked here."""
    nodes = Nodes(*(arrays[f"{part}.{name}"] for name in Nodes._fields))
    draws = PartDraws(arrays[f"{part}.constant"], arrays[f"{part}.slopes"], nodes)
    fits = draws.slopes.shape == (len(draws.constant), inputs) and nodes.rule.shape == (len(nodes.node), 3)
    inside = (nodes.draw >= 0) & (nodes.draw < len(draws.constant)) & (nodes.split >= LEAF) & (nodes.split < inputs)
    if not (fits and inside.all() and len(set(map(len, nodes))) == 1):
        raise ValueError("its files do not belong together")
    return draws
