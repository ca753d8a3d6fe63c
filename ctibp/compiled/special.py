"""Single-precision exp, log and normal tails without calls or branches, so that loops over them vectorise.

The polynomials interpolate the exact functions at Chebyshev points; all are good to a few parts in a million.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic
from numpy import float32, int32
from numpy.polynomial import Chebyshev
from numpy.polynomial.chebyshev import cheb2poly
from scipy.special import erfcx, ndtri

from ctibp.compiled.options import step

ZERO, HALF, ONE = float32(0), float32(0.5), float32(1)
LOG_2, LOG2_E = float32(np.log(2)), float32(1 / np.log(2))
MANTISSA_BITS, ONE_AS_BITS = 23, 0x3F800000
FARTHEST = 9.0  # in standard deviations; the normal's mass beyond is 1e-19
SMALLEST_TAIL = float32(1e-15)


def _polynomial(exact: Callable[[np.ndarray], np.ndarray], low: float, high: float, degree: int) -> Any:
    """A compiled function that follows `exact` from `low` to `high`."""
    coefficients = cheb2poly(Chebyshev.interpolate(exact, degree, domain=[low, high]).coef)

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        def constant(value: float) -> Any:
            return ir.Constant(ir.FloatType(), float(float32(value)))

        def multiply_add(a: Any, b: Any, c: float) -> Any:
            return builder.fadd(builder.fmul(a, b, flags=["contract"]), constant(c), flags=["contract"])

        x = multiply_add(arguments[0], constant(2 / (high - low)), -(high + low) / (high - low))
        value = constant(coefficients[-1])
        for coefficient in coefficients[-2::-1]:
            value = multiply_add(value, x, coefficient)
        return value

    return intrinsic(lambda context, x: (types.float32(types.float32), emit))


def _reinterpret(source: Any, target: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.bitcast(arguments[0], context.get_value_type(target))

    return intrinsic(lambda context, x: (target(source), emit))


_as_float = _reinterpret(types.int32, types.float32)
_as_bits = _reinterpret(types.float32, types.int32)
_exp2_of_fraction = _polynomial(np.exp2, 0, 1, 5)
_log_of_mantissa = _polynomial(np.log, 1, 2, 7)
# Phi(-x) exp(x^2 / 2) / t, in t = 1 / (3 + x)
_scaled_tail = _polynomial(lambda t: erfcx((1 / t - 3) / np.sqrt(2)) / 2 / t, 1 / (3 + FARTHEST), 1 / 3, 7)
# -t Phi^-1(tail), in t = 1 / sqrt(-log(tail))
_scaled_quantile = _polynomial(lambda t: -t * ndtri(np.exp(-1 / t**2)), (-np.log(1e-15)) ** -0.5, np.log(2) ** -0.5, 9)


@step
def clip(x: float32, low: float32, high: float32) -> float32:
    x = x if x > low else low
    return x if x < high else high


@step
def exp(x: float32) -> float32:
    power = clip(x * LOG2_E, float32(-100), float32(100))
    whole = np.floor(power)
    return _exp2_of_fraction(power - whole) * _as_float(int32((int32(whole) << MANTISSA_BITS) + ONE_AS_BITS))


@step
def log(x: float32) -> float32:
    bits = _as_bits(x)
    exponent = int32((bits >> MANTISSA_BITS) - 127)
    mantissa = _as_float(int32((bits & 0x7FFFFF) | ONE_AS_BITS))
    return float32(exponent) * LOG_2 + _log_of_mantissa(mantissa)


@step
def normal_cdf(x: float32) -> float32:
    distance = clip(abs(x), ZERO, float32(FARTHEST))
    t = ONE / (float32(3) + distance)
    tail = t * _scaled_tail(t) * exp(-HALF * distance * distance)
    return tail if x < ZERO else ONE - tail


@step
def normal_quantile(p: float32) -> float32:
    tail = p if p < HALF else clip(ONE - p, float32(2.0**-25), HALF)
    root = np.sqrt(-log(clip(tail, SMALLEST_TAIL, HALF)))
    distance = root * _scaled_quantile(ONE / root)
    return -distance if p < HALF else distance
