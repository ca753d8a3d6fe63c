"""Simulated visits with known shapes."""

import numpy as np

from ctibp.data.visits import Visits

UNTIL = 12.0
# Log tumour size against months: growth, lasting shrinkage, and shrinkage with regrowth.
SHAPES = (
    lambda t: 0.06 * t,
    lambda t: -0.9 * (1 - np.exp(-t / 2.5)),
    lambda t: np.log(np.exp(-0.45 * t) + np.exp(0.07 * t) - 1),
)


def schedule(rng, patients, fewest=3, most=8):
    """A baseline, and irregular later visits: one in each of as many equal periods."""
    counts = rng.integers(fewest, most + 1, patients)
    times = [
        np.r_[0, (np.arange(count - 1) + rng.uniform(0.3, 1, count - 1)) * UNTIL / (count - 1)] for count in counts
    ]
    return np.repeat(np.arange(patients), counts), np.concatenate(times)


def three_shapes(seed, patients=400, fewest=3, most=8, noise=0.08):
    """Sizes with skewed levels. Patients differ in the depth of their shape, and in a slope of their own."""
    rng = np.random.default_rng(seed)
    rows, times = schedule(rng, patients, fewest, most)
    truth = rng.choice(3, patients, p=[0.4, 0.35, 0.25])
    shape = np.choose(truth[rows], [curve(times) for curve in SHAPES])
    own = shape * rng.normal(1, 0.15, patients)[rows] + times * rng.normal(0, 0.008, patients)[rows]
    sizes = np.exp(rng.normal(4, 0.6, patients)[rows] + own + rng.normal(0, noise, len(rows)))
    return Visits("size", UNTIL, None, rows, times, sizes), truth


def one_shape(seed, patients=400, additive=False):
    """Log-normal levels and noise from Student's t with 3 degrees, which multiply the level or add to it."""
    rng = np.random.default_rng(seed)
    rows, times = schedule(rng, patients)
    levels = rng.lognormal(4, 0.8, patients)[rows]
    own = SHAPES[2](times) * rng.normal(1, 0.15, patients)[rows] + times * rng.normal(0, 0.008, patients)[rows]
    change = own + 0.08 * rng.standard_t(3, len(rows))
    return Visits("size", UNTIL, None, rows, times, 30 + levels + 20 * change if additive else levels * np.exp(change))


def continuum(seed, patients=400):
    """Straight lines whose slopes are normal about 0, which a poorly mixing sampler leaves in slices."""
    rng = np.random.default_rng(seed)
    rows, times = schedule(rng, patients)
    logs = rng.normal(4, 0.6, patients)[rows] + rng.normal(0, 0.04, patients)[rows] * times
    return Visits("size", UNTIL, None, rows, times, np.exp(logs + rng.normal(0, 0.2, len(rows))))
