"""A linear term beside the nets."""

import numpy as np

from ctibp.compiled.options import kernel
from ctibp.compiled.regression import ALWAYS, Rows, draw_coefficient


@kernel
def draw_term(stream: np.ndarray, rows: Rows, value: float, spread: float) -> float:
    """The coefficient of `rows.direction`."""
    return draw_coefficient(stream, rows, value, spread, ALWAYS)
