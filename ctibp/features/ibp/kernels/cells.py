"""Gibbs updates of y where it is not observed: discrete, censored and missing cells."""

import numpy as np
from numpy import float32

from ctibp.compiled.draws import fill_truncated
from ctibp.compiled.options import step
from ctibp.compiled.special import ONE, ZERO
from ctibp.features.ibp.kernels.linear import add_scaled, dot, fill
from ctibp.features.ibp.kernels.state import MISSING_LEVEL, TILE, UNBOUNDED, CellLines, Cells, State


@step
def column_mean(design: np.ndarray, loadings: np.ndarray, slots: int, column: int, out: np.ndarray) -> None:
    fill(out, loadings[0, column], design.shape[1])
    for k in range(1, slots):
        if loadings[k, column] != ZERO:
            add_scaled(out, loadings[k, column], design[k])


@step
def _cell_means(
    design: np.ndarray,
    loadings: np.ndarray,
    slots: int,
    column: int,
    patients: np.ndarray,
    spare: np.ndarray,
    out: np.ndarray,
) -> None:
    """Beyond a few cells, it is quicker to work out the whole column in vector registers."""
    if 32 * len(patients) < design.shape[1]:
        for i in range(len(patients)):
            total = ZERO
            for k in range(slots):
                total += loadings[k, column] * design[k, patients[i]]
            out[i] = total
    else:
        column_mean(design, loadings, slots, column, spare)
        for i in range(len(patients)):
            out[i] = spare[patients[i]]


@step
def _standardise(limit: np.ndarray, mean: np.ndarray, scale: float32, out: np.ndarray) -> None:
    for i in range(len(limit)):
        out[i] = (limit[i] - mean[i]) * scale


@step
def update_intervals(cells: Cells, patients: int, state: State, lines: CellLines) -> None:
    """Draw the cells of several columns in one go, so that columns with few of them vectorise too."""
    starts, columns = cells.start, len(state.variance)
    fitted, mean, low, high, draw = lines
    first = 0
    while first < columns:
        last = first
        while last < columns and starts[last] - starts[first] < TILE:
            begin, end, at = starts[last], starts[last + 1], starts[last] - starts[first]
            if end > begin:
                rows, means = cells.patient[begin:end], mean[at:]
                if end - begin == patients:
                    column_mean(state.design, state.loadings, state.slots[0], last, means)
                else:
                    _cell_means(state.design, state.loadings, state.slots[0], last, rows, fitted, means)
                scale = ONE / np.sqrt(state.variance[last])
                _standardise(cells.low[begin:end], means, scale, low[at:])
                _standardise(cells.high[begin:end], means, scale, high[at:])
            last += 1
        fill_truncated(state.stream, low, high, draw, starts[last] - starts[first])
        for d in range(first, last):
            begin, end, at = starts[d], starts[d + 1], starts[d] - starts[first]
            if end > begin:
                y, rows, means, draws = state.y[d], cells.patient[begin:end], mean[at:], draw[at:]
                deviation = np.sqrt(state.variance[d])
                if end - begin == patients:
                    for i in range(end - begin):
                        y[i] = means[i] + deviation * draws[i]
                else:
                    for i in range(end - begin):
                        y[rows[i]] = means[i] + deviation * draws[i]
                state.squares[d] = dot(y, y)
        first = last


@step
def update_choices(cells: Cells, state: State, lines: CellLines) -> None:
    """Multinomial probit: the observed level's y is the largest. Draw it above the others, then them below it."""
    for c in range(len(cells.choice)):
        first, last = cells.choice_columns[c, 0], cells.choice_columns[c, 1]
        _draw_chosen(cells.choice[c], first, last, cells.limits, state, lines)
        for d in range(first, last):
            _draw_rival(cells.choice[c], d, cells.limits[d, 0], state, lines)


@step
def _draw_chosen(choice: np.ndarray, first: int, last: int, limits: np.ndarray, state: State, lines: CellLines) -> None:
    """Leaves the chosen levels' y in the line of means."""
    fitted, top, low, high, draw = lines
    width = state.y.shape[1]
    fill(low, -UNBOUNDED, width)
    fill(high, UNBOUNDED, width)
    fill(top, ZERO, width)
    for d in range(first, last):
        column_mean(state.design, state.loadings, state.slots[0], d, fitted)
        y, level, floor, ceiling = state.y[d], np.int32(d), limits[d, 0], limits[d, 1]
        for n in range(width):
            chosen, mean, rival, highest, previous = choice[n] == level, fitted[n], y[n], low[n], top[n]
            top[n] = mean if chosen else previous
            bar = floor if chosen else rival
            low[n] = highest if bar < highest else bar
        for n in range(width):
            room = high[n]
            high[n] = ceiling if choice[n] == level else room
    add_scaled(low, -ONE, top[:width])
    add_scaled(high, -ONE, top[:width])
    fill_truncated(state.stream, low, high, draw, width)
    add_scaled(top, ONE, draw[:width])


@step
def _draw_rival(choice: np.ndarray, d: int, floor: float32, state: State, lines: CellLines) -> None:
    fitted, top, low, high, draw = lines
    width = state.y.shape[1]
    column_mean(state.design, state.loadings, state.slots[0], d, fitted)
    for n in range(width):
        below, above, missing = floor - fitted[n], top[n] - fitted[n], choice[n] == MISSING_LEVEL
        low[n], high[n] = -UNBOUNDED if missing else below, UNBOUNDED if missing else above
    fill_truncated(state.stream, low, high, draw, width)
    y, level, is_patient = state.y[d], np.int32(d), state.design[0]
    for n in range(width):
        winner, loser = top[n], fitted[n] + draw[n]
        y[n] = is_patient[n] * (winner if choice[n] == level else loser)
