"""Twenty-five mixed columns with no subpopulation behind them: four correlated blocks of five, and five alone.

Risk follows x, which lies in a block, and v. The drug's effect follows m. Neither v nor m goes with another column.
"""

import numpy as np
from scipy.special import ndtri

from ctibp.data.types import Column

BLOCKS, SIZE, CORRELATION = 4, 5, 0.5
X, M, V = 0, 20, 21
GRADES = ndtri([0.25, 0.5, 0.75])
# Two columns of each five, with the sign that each has in the sum.
SUMMED, SIGNS = np.array([1, 2, 5, 8, 10, 14, 16, 17, 20, 23]), np.array([1, 1, -1, -1, 1, 1, -1, -1, 1, -1])


def _columns(block: str, first: str, second: str) -> tuple[Column, ...]:
    return (
        Column(first, "real"),
        Column(second, "real"),
        Column(f"{block}_skewed", "positive"),
        Column(f"{block}_binary", "categorical", ("absent", "present")),
        Column(f"{block}_grade", "ordinal", ("1", "2", "3", "4")),
    )


COLUMNS = (
    *_columns("a", "x", "a_2"),
    *(column for block in "bcd" for column in _columns(block, f"{block}_1", f"{block}_2")),
    *_columns("lone", "m", "v"),
)


def draw(patients: int, rng: np.random.Generator) -> np.ndarray:
    """The standard normal value behind each cell."""
    latent, shared = rng.standard_normal((patients, len(COLUMNS))), rng.standard_normal((patients, BLOCKS))
    latent[:, : BLOCKS * SIZE] *= np.sqrt(1 - CORRELATION)
    latent[:, : BLOCKS * SIZE] += np.sqrt(CORRELATION) * np.repeat(shared, SIZE, axis=1)
    return latent


def measure(latent: np.ndarray) -> np.ndarray:
    values = latent.copy()
    values[:, 2::SIZE] = np.exp(latent[:, 2::SIZE])
    values[:, 3::SIZE] = latent[:, 3::SIZE] > 0
    values[:, 4::SIZE] = np.searchsorted(GRADES, latent[:, 4::SIZE])
    return values


def benefit(shape: str, latent: np.ndarray) -> tuple[np.ndarray, tuple[str, ...]]:
    """How much of the subgroup's effect each patient has, and the columns that go with it."""
    if shape == "sum":
        total = latent[:, SUMMED] @ SIGNS
        return (total.mean() - total) / total.std(), _names(*sorted({*range(BLOCKS * SIZE), *SUMMED.tolist()}))
    return np.abs(latent[:, M]) < GRADES[2] if shape == "middle" else latent[:, M] > 0, _names(M)


def risk(slopes: tuple[float, float, float], latent: np.ndarray) -> tuple[np.ndarray, tuple[str, ...]]:
    """Log hazards, and the columns that go with them."""
    terms = np.column_stack([latent[:, X], latent[:, V], latent[:, X] ** 2])
    return terms @ slopes, _names(*range(SIZE), *[V] * bool(slopes[1]))


def _names(*columns: int) -> tuple[str, ...]:
    return tuple(COLUMNS[column].name for column in columns)
