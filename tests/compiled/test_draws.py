import numba
import numpy as np
import pytest
from scipy import special as exact
from scipy import stats

from ctibp.compiled import draws, special
from ctibp.features.ibp.kernels import linear


@numba.njit
def elementary(x, p):
    out = np.empty((4, len(x)))
    for i in range(len(x)):
        out[0, i], out[1, i] = special.exp(x[i]), special.normal_cdf(x[i])
        out[2, i], out[3, i] = special.log(p[i]), special.normal_quantile(p[i])
    return out


@numba.njit
def truncated(stream, low, high):
    out = np.empty_like(low)
    draws.fill_truncated(stream, low, high, out, len(out))
    return out


@numba.njit
def gammas(stream, shape, limit):
    return np.array([draws.gamma_below(stream, shape, limit) for _ in range(20_000)])


@numba.njit
def scalars(stream, size):
    """Gammas, betas and angles."""
    out = np.empty((3, 20_000))
    for i in range(out.shape[1]):
        out[:, i] = draws.gamma(stream, size), draws.beta(stream, size, 3.0), draws.von_mises(stream, size)
    return out


@numba.njit
def product(left, rows, right, first, last):
    out = np.zeros((len(left), len(right)), dtype=np.float32)
    linear.multiply(left, rows, right, len(right), first, last, out)
    return out[:rows]


def stream():
    return np.array([2027], dtype=np.uint64)


def test_polynomials_follow_the_exact_functions():
    x = np.linspace(-7.9, 5, 20_001, dtype=np.float32)
    p = exact.ndtr(x.astype(float)).astype(np.float32)
    exp, cdf, log, quantile = elementary(x, p)
    np.testing.assert_allclose(exp, np.exp(x.astype(float)), rtol=5e-6)
    np.testing.assert_allclose(cdf, exact.ndtr(x.astype(float)), rtol=5e-6)
    np.testing.assert_allclose(log, np.log(p.astype(float)), atol=5e-6)
    np.testing.assert_allclose(quantile, exact.ndtri(p.astype(float)), atol=1e-5)


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize(
    ("low", "high"),
    [
        (-1e6, 1e6),
        (0, 1e6),
        (-1, 2),
        (4.9, 1e6),
        (5.1, 1e6),
        (8, 8.5),
        (40, 1e6),
        (100, 100.1),
        (4.9, 4.93),
        (-0.001, 0.002),
        (3, 3.01),
        (0.5, 0.53),
    ],
)
def test_truncated_normals_hold_in_far_tails_and_on_narrow_intervals(low, high, sign):
    low, high = np.sort(np.float32([sign * low, sign * high]))
    x = truncated(stream(), np.full(50_000, low), np.full(50_000, high))
    assert low <= x.min() and x.max() <= high
    assert stats.kstest(x.astype(float), stats.truncnorm(float(low), float(high)).cdf).pvalue > 1e-3


def test_an_interval_of_no_width_gives_its_point():
    points = np.float32([-30, 0, 2])
    np.testing.assert_array_equal(truncated(stream(), points, points), points)


@pytest.mark.parametrize(("shape", "limit"), [(1, 1e9), (2.5, 1), (90, 95), (90, 86), (90, 60), (5000, 4900)])
def test_truncated_gammas(shape, limit):
    cdf = stats.gamma(shape).cdf
    assert stats.kstest(gammas(stream(), float(shape), float(limit)), lambda x: cdf(x) / cdf(limit)).pvalue > 1e-3


@pytest.mark.parametrize("size", [1, 2.5, 90, 5e4])
def test_gammas_betas_and_angles(size):
    exact_laws = stats.gamma(size), stats.beta(size, 3), stats.vonmises(size)
    for x, law in zip(scalars(stream(), float(size)), exact_laws, strict=True):
        assert stats.kstest(x, law.cdf).pvalue > 1e-3


@pytest.mark.parametrize(("rows", "columns"), [(1, 1), (5, 7), (8, 2)])
def test_the_matrix_product_is_numpys(rows, columns):
    rng = np.random.default_rng(0)
    left, right = rng.standard_normal((8, 150), np.float32), rng.standard_normal((columns, 150), np.float32)
    expected = left[:rows, 3:140] @ right[:, 3:140].T
    np.testing.assert_allclose(product(left, rows, right, 3, 140), expected, atol=1e-4)
