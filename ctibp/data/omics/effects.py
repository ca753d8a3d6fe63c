"""Each column's dependence on depth and batch, estimated by least squares and taken out."""

from typing import Literal

import numpy as np

from ctibp.work import chunks

# Reads are analysed as logarithms. They and other quantities are divided by their effects, so that zeros stay tied:
# subtracting would order a gene's zeros by batch.
Scale = Literal["reads", "ratio", "linear"]
_ROUNDS = 6  # one is exact for a complete column without zeros
_SETTLED = 1e-9


def adjusted(values: np.ndarray, shift: np.ndarray, scale: Scale) -> np.ndarray:
    if scale == "linear":
        return values - shift
    divided = values * np.exp(-shift)
    return np.log2(1 + divided) if scale == "reads" else divided


def restored(values: np.ndarray, shift: np.ndarray, scale: Scale) -> np.ndarray:
    """Undoes `adjusted`."""
    if scale == "linear":
        return values + shift
    return (np.exp2(values.clip(0)) - 1 if scale == "reads" else values) * np.exp(shift)


def fit_effects(
    values: np.ndarray, known: np.ndarray, design: np.ndarray, scale: Scale, centres: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """(terms, columns) effects that leave no column related to the design, and the columns' centres.

    `known` is the shift that is settled already. Given `centres`, the columns are moved to them.
    """
    solver, known = np.linalg.pinv(design), np.broadcast_to(known, values.shape)
    effects, found = np.zeros((design.shape[1], values.shape[1])), np.empty(values.shape[1])
    for chunk in chunks(values.shape[1], len(values)):
        for _ in range(_ROUNDS):
            working = _additive(adjusted(values[:, chunk], known[:, chunk] + design @ effects[:, chunk], scale), scale)
            found[chunk] = np.nansum(working, axis=0) / np.isfinite(working).sum(axis=0).clip(1)
            step = solver @ np.nan_to_num(working - (found if centres is None else centres)[chunk])
            effects[:, chunk] += step
            if np.abs(step).max(initial=0) < _SETTLED:
                break
    return effects, found


def _additive(values: np.ndarray, scale: Scale) -> np.ndarray:
    """In the units of a shift."""
    if scale == "ratio":
        return np.log(np.where(values > 0, values, np.nan))
    return values * np.log(2) if scale == "reads" else values
