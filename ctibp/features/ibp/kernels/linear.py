"""Vector and matrix arithmetic. At a trial's size, BLAS spends longer packing its operands than multiplying."""

import numpy as np
from numpy import float32

from ctibp.compiled import CACHE_LINE
from ctibp.compiled.lanes import LANES, add_product, load, plus_scaled, prefetch, zeros
from ctibp.compiled.options import step
from ctibp.compiled.special import ZERO
from ctibp.features.ibp.kernels.state import STRIP, TILE

ROWS_AT_ONCE = 4  # arrays of slots have this many rows to spare


@step
def fill(out: np.ndarray, value: float32, count: int) -> None:
    for i in range(count):
        out[i] = value


@step
def copy(out: np.ndarray, x: np.ndarray) -> None:
    for i in range(len(x)):
        out[i] = x[i]


@step
def add_scaled(out: np.ndarray, weight: float32, x: np.ndarray) -> None:
    for i in range(len(x)):
        out[i] += weight * x[i]


@step
def rescale(out: np.ndarray, factor: float32) -> None:
    for i in range(len(out)):
        out[i] *= factor


@step
def rotate(x: np.ndarray, y: np.ndarray, cosine: float32, into_x: float32, from_y: float32) -> None:
    for i in range(len(x)):
        x[i], y[i] = cosine * x[i] + into_x * y[i], cosine * y[i] - from_y * x[i]


@step
def dot(x: np.ndarray, y: np.ndarray) -> float32:
    total = ZERO
    for i in range(len(x)):
        total += x[i] * y[i]
    return total


@step
def subtract_rows(weights: np.ndarray, rows: np.ndarray, stop: int, first: int, last: int, out: np.ndarray) -> None:
    """out -= weights[1:stop] @ rows[1:stop, first:last], three rows a pass."""
    for j in range(1, stop, 3):
        a, b, c = rows[j][first:last], rows[j + (j + 1 < stop)][first:last], rows[j + 2 * (j + 2 < stop)][first:last]
        weight_a = weights[j]
        weight_b, weight_c = weights[j + 1] if j + 1 < stop else ZERO, weights[j + 2] if j + 2 < stop else ZERO
        for i in range(last - first):
            out[i] -= weight_a * a[i] + weight_b * b[i] + weight_c * c[i]


@step
def add_rows(
    weights: np.ndarray, k: int, rows: np.ndarray, picks: np.ndarray, mask: np.ndarray, out: np.ndarray
) -> None:
    """out[k : k + 4] += mask * (weights[k : k + 4, picks] @ rows[picks]). The rows fill whole lanes."""
    weights_0, weights_1, weights_2, weights_3 = weights[k], weights[k + 1], weights[k + 2], weights[k + 3]
    ahead = STRIP * len(mask) if len(mask) < TILE else 4 * LANES  # to the next strip of short rows, or along long ones
    for n in range(0, len(mask), LANES):
        total_0 = total_1 = total_2 = total_3 = zeros()
        for d in picks:
            x = load(rows[d], n)
            for line in range(0, LANES, CACHE_LINE):
                prefetch(rows[d], n + ahead + line)
            total_0, total_1 = plus_scaled(total_0, weights_0[d], x), plus_scaled(total_1, weights_1[d], x)
            total_2, total_3 = plus_scaled(total_2, weights_2[d], x), plus_scaled(total_3, weights_3[d], x)
        kept = load(mask, n)
        add_product(out[k], n, kept, total_0)
        add_product(out[k + 1], n, kept, total_1)
        add_product(out[k + 2], n, kept, total_2)
        add_product(out[k + 3], n, kept, total_3)


@step
def multiply(
    left: np.ndarray, rows: int, right: np.ndarray, columns: int, first: int, last: int, out: np.ndarray
) -> None:
    """out[k, d] = left[k, first:last] . right[d, first:last], for the first `rows` and `columns`."""
    for d in range(0, columns, 2):
        e = d + (d + 1 < columns)
        x, y = right[d][first:last], right[e][first:last]
        for k in range(0, rows, ROWS_AT_ONCE):  # eight sums stay in registers
            row_0, row_1 = left[k][first:last], left[k + 1][first:last]
            row_2, row_3 = left[k + 2][first:last], left[k + 3][first:last]
            x0 = x1 = x2 = x3 = y0 = y1 = y2 = y3 = ZERO
            for i in range(len(x)):
                a, b, c, f, u, v = row_0[i], row_1[i], row_2[i], row_3[i], x[i], y[i]
                x0, x1, x2, x3 = x0 + a * u, x1 + b * u, x2 + c * u, x3 + f * u
                y0, y1, y2, y3 = y0 + a * v, y1 + b * v, y2 + c * v, y3 + f * v
            out[k, d], out[k + 1, d], out[k + 2, d], out[k + 3, d] = x0, x1, x2, x3
            out[k, e], out[k + 1, e], out[k + 2, e], out[k + 3, e] = y0, y1, y2, y3
