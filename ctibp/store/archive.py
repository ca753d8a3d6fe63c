"""Lists of dataclasses, stored as JSON and plain arrays so that loading them runs no code."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np


def arrays_of(items: Iterable[Any], prefix: str = "") -> dict[str, Any]:
    """Each item's arrays, under keys such as `visits.0.times`."""
    return {
        f"{prefix}{number}.{name}": value
        for number, item in enumerate(items)
        for name, value in vars(item).items()
        if isinstance(value, np.ndarray)
    }


def item_arrays(arrays: Mapping[str, np.ndarray], number: int, prefix: str = "") -> dict[str, Any]:
    """One item's, by the names of its fields."""
    start = f"{prefix}{number}."
    return {key.removeprefix(start): values for key, values in arrays.items() if key.startswith(start)}


def load_arrays(path: Path) -> dict[str, np.ndarray]:
    with np.load(path, allow_pickle=False) as archive:
        return dict(archive)
