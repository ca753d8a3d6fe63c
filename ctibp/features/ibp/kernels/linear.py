"""Vector and matrix arithmetic. At a trial's size, BLAS spends longer packing its operands than multiplying."""

import numpy as np
from numpy import float32

from ctibp.compiled.options import step
from ctibp.compiled.special import ZERO

START = np.int64(0)  # for a literal 0, numba would compile the callee once more
ROWS_AT_ONCE = 4  # arrays of slots hold a multiple of this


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
def _picked(weights: np.ndarray, picks: np.ndarray, count: int, i: int) -> tuple[float32, int]:
    """The i-th pick's weight and row. Past the last pick, the first row with no weight."""
    return (weights[picks[i]], picks[i]) if i < count else (ZERO, picks[0])


@step
def add_rows(
    weights: np.ndarray, rows: np.ndarray, picks: np.ndarray, count: int, mask: np.ndarray, out: np.ndarray
) -> None:
    """out += mask * (weights[picks] @ rows[picks]) for the first `count` picks, six rows a pass."""
    for i in range(0, count, 6):
        (u0, j0), (u1, j1) = _picked(weights, picks, count, i), _picked(weights, picks, count, i + 1)
        (u2, j2), (u3, j3) = _picked(weights, picks, count, i + 2), _picked(weights, picks, count, i + 3)
        (u4, j4), (u5, j5) = _picked(weights, picks, count, i + 4), _picked(weights, picks, count, i + 5)
        x0, x1, x2, x3, x4, x5 = rows[j0], rows[j1], rows[j2], rows[j3], rows[j4], rows[j5]
        for n in range(len(out)):
            out[n] += mask[n] * (u0 * x0[n] + u1 * x1[n] + u2 * x2[n] + u3 * x3[n] + u4 * x4[n] + u5 * x5[n])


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
