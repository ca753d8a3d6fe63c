"""Updates of one network. Each builds a change of the curve in `scratch`, and tries it on the rows."""

import math

import numpy as np
from numpy import float32

from ctibp.compiled.draws import gamma, normal, uniform
from ctibp.compiled.options import kernel, step
from ctibp.compiled.regression import ALWAYS, Rows, draw_coefficient, shift, try_shift
from ctibp.compiled.special import ONE, ZERO, exp
from ctibp.evaluate.benefit.curves.kernels.net import MOST_UNITS, STRETCHES, WIDEST, Axis, Net

CONSTANT, SLOPE = -2, -1  # their turns, and their places in a net's `line`
JUMPS = 3  # births and deaths tried in a sweep
RATE_SHAPE = 3.0  # of the gamma prior on the intensities' rate


@kernel
def sweep(stream: np.ndarray, axis: Axis, rows: Rows, net: Net, sweeps: int) -> None:
    for _ in range(sweeps):
        _update_coefficients(stream, axis, rows, net)
        _update_shapes(stream, axis, rows, net)
        _update_rate(stream, net)


@step
def _update_coefficients(stream: np.ndarray, axis: Axis, rows: Rows, net: Net) -> None:
    """The line and each weight, and then births and deaths, in one loop so that it is compiled once."""
    present = net.size[0]
    for turn in range(CONSTANT, present + JUMPS):
        values, k, spread, log_odds = net.weights, turn, net.prior.weight, ALWAYS
        if turn == CONSTANT:
            values, spread = net.line, net.prior.constant
        elif turn == SLOPE:
            values, spread, log_odds = net.line, net.prior.slope, 0.0
        elif turn >= present:
            k = _choose_jump(stream, net)
            if k < 0:
                continue
            log_odds = math.log(net.intensity[_stretch(net.centres[k])] / net.size[0])
        for b in range(len(net.scratch)):
            net.scratch[b] = ONE if turn == CONSTANT else axis.scores[b] if turn == SLOPE else ZERO
        if turn >= 0:
            _add_unit(axis, net, net.centres[k], net.radii[k], net.intensity[_stretch(net.centres[k])], 1.0)
        _point_along(rows, net)
        old, values[k] = values[k], draw_coefficient(stream, rows, values[k], spread, log_odds)
        _keep(net, values[k] - old)
        if turn >= present and values[k] == 0:
            _remove(net, k)


@step
def _choose_jump(stream: np.ndarray, net: Net) -> int:
    """A unit that may die, or a new one of no weight that may live; -1 if there is none."""
    count = net.size[0]
    if uniform(stream) < 0.5:
        return int(uniform(stream) * count) if count else -1
    if count == MOST_UNITS:
        return -1
    net.centres[count], net.radii[count], net.weights[count] = uniform(stream), WIDEST * uniform(stream), 0
    net.size[0] += 1
    return count


@step
def _remove(net: Net, unit: int) -> None:
    last = net.size[0] = net.size[0] - 1
    net.centres[unit], net.radii[unit], net.weights[unit] = net.centres[last], net.radii[last], net.weights[last]


@step
def _update_shapes(stream: np.ndarray, axis: Axis, rows: Rows, net: Net) -> None:
    """Move one edge of each unit. Then draw each intensity as if it set no width, and let the likelihood accept it."""
    count = net.size[0]
    for turn in range(count + STRETCHES):
        if turn < count:
            move = 0.1 * uniform(stream) * normal(stream)
            centre, radius = net.centres[turn] + move, net.radii[turn] + (move if uniform(stream) < 0.5 else -move)
            if not (0 < centre < 1 and 0 < radius < WIDEST):
                continue
            intensity = net.intensity[_stretch(centre)]
            log_ratio = math.log(intensity / net.intensity[_stretch(net.centres[turn])])
        else:
            inside = _count_inside(net, turn - count)
            centre = radius = log_ratio = 0.0
            intensity = gamma(stream, 1.0 + inside) / (net.rate[0] + 1 / STRETCHES)
            if not inside:
                net.intensity[turn - count] = intensity
                continue
        for b in range(len(net.scratch)):
            net.scratch[b] = ZERO
        for unit in range(count):
            now, size = net.centres[unit], net.weights[unit]
            if unit == turn or _stretch(now) == turn - count:
                new_centre, new_radius = (centre, radius) if unit == turn else (now, net.radii[unit])
                _add_unit(axis, net, now, net.radii[unit], net.intensity[_stretch(now)], -size)
                _add_unit(axis, net, new_centre, new_radius, intensity, size)
        _point_along(rows, net)
        if math.log(uniform(stream)) < log_ratio + try_shift(rows, 1.0)[0]:
            shift(rows, 1.0)
            _keep(net, 1.0)
            if turn < count:
                net.centres[turn], net.radii[turn] = centre, radius
            else:
                net.intensity[turn - count] = intensity


@step
def _update_rate(stream: np.ndarray, net: Net) -> None:
    total = (RATE_SHAPE - 1) * net.prior.units
    for stretch in range(STRETCHES):
        total += net.intensity[stretch]
    net.rate[0] = gamma(stream, RATE_SHAPE + STRETCHES) / total


@step
def _add_unit(axis: Axis, net: Net, centre: float, radius: float, intensity: float, size: float) -> None:
    """Less its mean, so that it does not compete with the constant."""
    steepness, mean = float32(net.prior.sharpness * intensity), ZERO
    for b in range(len(net.scratch)):
        beyond = abs(axis.ranks[b] - float32(centre)) - float32(radius)
        height = float32(size) / (ONE + exp(steepness * beyond))
        net.scratch[b] += height
        mean += height
    for b in range(len(net.scratch)):
        net.scratch[b] -= mean / float32(len(net.scratch))


@step
def _point_along(rows: Rows, net: Net) -> None:
    bins = len(net.scratch)
    for arm in range(2):
        direction = rows.direction[arm * bins :]
        for b in range(bins):
            direction[b] = float32(net.coding[arm]) * net.scratch[b]


@step
def _keep(net: Net, distance: float) -> None:
    for b in range(len(net.scratch)):
        net.curve[b] += float32(distance) * net.scratch[b]


@step
def _count_inside(net: Net, stretch: int) -> int:
    inside = 0
    for unit in range(net.size[0]):
        inside += _stretch(net.centres[unit]) == stretch
    return inside


@step
def _stretch(centre: float) -> int:
    return int(centre * STRETCHES)
