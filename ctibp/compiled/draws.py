"""Random draws from a chain's own stream: SplitMix64 (Steele, Lea and Flood, 2014).

Its n-th number is a hash of n, so an array of them is one vectorised loop.
"""

import math

import numpy as np
from numpy import float32, int32, uint64

from ctibp.compiled.options import step
from ctibp.compiled.special import HALF, ZERO, clip, normal_cdf, normal_quantile

STRIDE = uint64(0x9E3779B97F4A7C15)
# Beyond these, single precision cannot invert the normal's distribution function.
FAR_TAIL, NARROW = float32(-5), float32(0.02)


@step
def _hash(x: uint64) -> uint64:
    x = (x ^ (x >> uint64(30))) * uint64(0xBF58476D1CE4E5B9)
    x = (x ^ (x >> uint64(27))) * uint64(0x94D049BB133111EB)
    return x ^ (x >> uint64(31))


@step
def uniform(stream: np.ndarray) -> float:
    stream[0] += STRIDE
    return (np.int64(_hash(stream[0]) >> uint64(12)) + 0.5) * 2.0**-52


@step
def fill_uniform(stream: np.ndarray, out: np.ndarray, count: int) -> None:
    position = stream[0]
    for i in range(count):
        position += STRIDE
        out[i] = (float32(int32(_hash(position) >> uint64(41))) + HALF) * float32(2.0**-23)
    stream[0] = position


@step
def fill_normal(stream: np.ndarray, out: np.ndarray, count: int) -> None:
    fill_uniform(stream, out, count)
    for i in range(count):
        out[i] = normal_quantile(out[i])


@step
def normal(stream: np.ndarray) -> float:
    return np.float64(normal_quantile(float32(uniform(stream))))


@step
def gamma(stream: np.ndarray, shape: float) -> float:
    """Unit scale and a shape of at least 1 (Marsaglia and Tsang, 2000)."""
    return gamma_from(stream, shape, normal(stream), uniform(stream))


@step
def gamma_from(stream: np.ndarray, shape: float, x: float, u: float) -> float:
    """With the first try's normal and uniform given, since many are drawn faster together."""
    d = shape - 1 / 3
    c = 1 / math.sqrt(9 * d)
    while True:
        root = 1 + c * x
        v = root * root * root
        if v > 0 and (u < 1 - 0.0331 * x * x * x * x or math.log(u) < x * x / 2 + d * (1 - v + math.log(v))):
            return d * v
        x, u = normal(stream), uniform(stream)


@step
def gamma_below(stream: np.ndarray, shape: float, limit: float) -> float:
    """A gamma draw under `limit`. If that lies well below the mode, the density's tangent there is the envelope."""
    slope = (shape - 1) / limit - 1
    while True:
        if slope * math.sqrt(shape) < 0.5:
            x = gamma(stream, shape)
            if x < limit:
                return x
        else:
            step_back = math.log(uniform(stream)) / slope / limit
            if step_back > -1 and math.log(uniform(stream)) < (shape - 1) * (math.log1p(step_back) - step_back):
                return limit * (1 + step_back)


@step
def beta(stream: np.ndarray, a: float, b: float) -> float:
    """Both shapes are at least 1."""
    first = gamma(stream, a)
    return first / (first + gamma(stream, b))


@step
def von_mises(stream: np.ndarray, concentration: float) -> float:
    """An angle about 0, by rejection from a wrapped Cauchy (Best and Fisher, 1979)."""
    envelope = (1 + math.sqrt(1 + 4 * concentration**2)) / (2 * concentration)
    while True:
        z = math.cos(math.pi * uniform(stream))
        cosine = (1 + envelope * z) / (envelope + z)
        c = concentration * (envelope - cosine)
        if uniform(stream) < c * math.exp(1 - c):
            return math.copysign(math.acos(min(cosine, 1.0)), uniform(stream) - 0.5)


@step
def shuffle(stream: np.ndarray, order: np.ndarray, first: int, last: int) -> None:
    """Fill order[first:last] with those indexes, in random order."""
    for i in range(first, last):
        j = first + int(uniform(stream) * (i - first + 1))
        order[i] = order[j]
        order[j] = i


@step
def _truncated_by_rejection(stream: np.ndarray, low: float, high: float) -> float:
    """A standard normal on a far or narrow interval, under an exponential envelope from its nearer end."""
    sign = 1.0 if low + high > 0 else -1.0
    near = low if sign > 0 else -high
    rate = near if near > 1 else 1.0
    mass = -math.expm1(-rate * (high - low))
    while True:
        offset = -math.log1p(-mass * uniform(stream)) / rate
        if math.log(uniform(stream)) < (rate - near) * (offset - (high - low)) - offset * offset / 2:
            return sign * (near + offset)


@step
def _needs_rejection(low: float32, high: float32) -> np.bool_:
    return (high < FAR_TAIL) | (-low < FAR_TAIL) | (high - low < NARROW)


@step
def fill_truncated(stream: np.ndarray, low: np.ndarray, high: np.ndarray, out: np.ndarray, count: int) -> None:
    """Standard normals, each between its `low` and `high`."""
    fill_uniform(stream, out, count)
    any_rejection = False
    # Mirrored into the lower tail, where small probabilities keep their precision. Two loops pipeline better.
    for i in range(count):
        a, b = low[i], high[i]
        below, upto = normal_cdf(-b if a + b > ZERO else a), normal_cdf(-a if a + b > ZERO else b)
        out[i] = below + out[i] * (upto - below)
        any_rejection |= _needs_rejection(a, b)
    for i in range(count):
        a, b, x = low[i], high[i], normal_quantile(out[i])
        out[i] = clip(-x if a + b > ZERO else x, a, b)
    if any_rejection:
        for i in range(count):
            if _needs_rejection(low[i], high[i]):
                a, b = low[i], high[i]
                out[i] = _truncated_by_rejection(stream, np.float64(a), np.float64(b)) if b > a else a
