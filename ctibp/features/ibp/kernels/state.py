"""The arrays that a sweep reads and writes.

A *column* here is a latent one: a categorical column with three or more levels has one for each level.
A *slot* is a row of the design: the intercept, then fixed covariates, then the features.
A feature's row holds its patients' *scores*: gap x membership + spread x Normal. A group's gap is 1, a continuum's 0.
Layer 0's features range over all patients; layer 1's over the treated, who then come first. A layer's *base* is the
slot of the same number, the intercept or the arm.
The patient axis is padded with zeros to a *width* that fills whole vector registers.
"""

import math
from typing import NamedTuple

import numpy as np

TILE = 1024  # columns or cells handled at a time, to stay in the processor's cache
STRIP = 48  # the same for whole columns of y
BINS = 64  # of a wide block's histogram of signals
COVARIATE = -1  # in place of a layer
MISSING_LEVEL = -1
UNBOUNDED = np.float32(1e6)  # stands for infinity, whose differences would be NaN
QUANTITIES = ("total strength", "greatest strength", "mean share of patients", "noise variance", "alpha", "features")
FEWEST_MEMBERS = 5  # a smaller group is nuisance
LEAST_STRENGTH = 25.0  # so is a feature that makes its columns correlate no more than chance does
CONTINUUM_SPREAD = 0.5  # the standard deviation of an even split, so that loadings mean the same in both shapes
# A group's spread over its membership's standard deviation, at most. The membership then holds 2 / pi of the score's
# variance, which is the most that any cut of a Gaussian holds.
WIDEST_SPREAD = math.sqrt(math.pi / 2 - 1)


class Priors(NamedTuple):
    graded: bool = True  # False gives the published model's features: no spread, no continuum and a fixed slab
    continuum: float = 0.2  # the chance that a feature is one; the buffet spends most of the rest on tiny groups
    slab: float = 3.0  # the median variance of a marker's loading, over its column's noise variance
    slab_deviation: float = 0.7  # of that variance's logarithm
    intercept: float = 9.0  # the intercept's variance, in the same unit
    noise_shape: float = 2.0  # noise variances are inverse gamma
    noise_scale: float = 0.5
    doubters: float = 0.25  # imagined patients, for each one who has a column, in whom it is all noise
    alpha_shape: float = 1.0  # each layer's alpha is gamma
    alpha_rate: float = 100.0  # a looser prior only adds features that explain nothing, and slows mixing


class Cells(NamedTuple):
    """What is seen of y where it is not a point."""

    start: np.ndarray  # (columns + 1,) where each column's run of interval cells starts
    patient: np.ndarray  # (cells,) uint32
    low: np.ndarray  # (cells,) float32
    high: np.ndarray  # (cells,) float32
    choice_columns: np.ndarray  # (categoricals, 2) each one's first and past-the-last column
    choice: np.ndarray  # (categoricals, width) int32, the column of the patient's level
    limits: np.ndarray  # (columns, 2) float32, between which an observed level's y lies


class Blocks(NamedTuple):
    """Runs of columns whose loadings on a slot share a prior."""

    start: np.ndarray  # (blocks + 1,)
    sparsity: np.ndarray  # (blocks,) a rate of markers is Beta(1, sparsity); 0 makes every column one
    background: np.ndarray  # (blocks,) the other loadings' deviation over the markers'; 0 where each slot learns it
    optional: np.ndarray  # (blocks,) bool: half of all features are closed to the block
    room: np.ndarray  # (blocks,) the most features that may be open to it
    measured: np.ndarray  # (blocks, width) float32; 0 if the patient lacks the whole block


class Problem(NamedTuple):
    """What the posterior conditions on. Chains share it."""

    patients: int
    covariates: int  # slots before the first feature
    eligible: np.ndarray  # (layers,) how many of the first patients may have the layer's features
    harmonic: np.ndarray  # (layers,) 1 + 1/2 + ... + 1/eligible
    learns_variance: np.ndarray  # (columns,) bool
    usual_noise: np.ndarray  # (columns,) float32, the variance that a column has without features
    coverage: np.ndarray  # (layers, columns) float32, the square root of how many of the layer's patients have a cell
    cells: Cells
    blocks: Blocks
    priors: Priors


class Shapes(NamedTuple):
    """How each feature's scores are distributed."""

    share: np.ndarray  # (capacity,) the chance of membership; idle in a continuum
    gap: np.ndarray  # (capacity,)
    spread: np.ndarray  # (capacity,)
    members: np.ndarray  # (capacity, width) float32; all 0 in a continuum


class Sparsity(NamedTuple):
    """How each slot's loadings are distributed in each block."""

    rate: np.ndarray  # (capacity, blocks) the chance that a column is a marker; 0 closes the block, and 1 is fixed too
    slab: np.ndarray  # (capacity, blocks) the variance of a marker's loading, over the noise's
    background: np.ndarray  # (capacity, blocks) as in Blocks; at or below 0, the other loadings are exactly 0


class State(NamedTuple):
    stream: np.ndarray  # (1,) uint64
    slots: np.ndarray  # (1,) how many are in use
    y: np.ndarray  # (columns, width) float32
    squares: np.ndarray  # (columns,) float32, each column's sum of y^2
    design: np.ndarray  # (capacity, width) float32
    layer: np.ndarray  # (room,) for the slots that may be used, which can be fewer than the capacity
    loadings: np.ndarray  # (capacity, columns) float32
    variance: np.ndarray  # (columns,) float32
    alpha: np.ndarray  # (layers,)
    shapes: Shapes
    sparsity: Sparsity


class CellLines(NamedTuple):
    """Each (width + TILE,) float32."""

    fitted: np.ndarray
    mean: np.ndarray
    low: np.ndarray
    high: np.ndarray
    draw: np.ndarray


class Scratch(NamedTuple):
    """All float32 but `order` and `loaded`. A *line* is as long as the longer of a column and a row of y."""

    gram: np.ndarray  # (capacity, capacity) design times design
    cross: np.ndarray  # (capacity, columns) design times y
    weighted: np.ndarray  # (capacity, columns) loadings over variance
    tightness: np.ndarray  # (capacity, columns) each loading's prior precision, times its noise; 0 for an exact zero
    coupling: np.ndarray  # (blocks, capacity, capacity) weighted times loadings
    field: np.ndarray  # (capacity, width) weighted times y; after the scores' update, their conditional means
    order: np.ndarray  # (capacity,) of the slots' updates
    loaded: np.ndarray  # (STRIP + 1,) columns with a loading
    bin_counts: np.ndarray  # (BINS,)
    bin_means: np.ndarray  # (BINS,)
    signal: np.ndarray  # a line: the residuals that the other slots leave, seen along one slot
    precision: np.ndarray  # a line
    total: np.ndarray  # a line
    uniforms: np.ndarray  # a line
    normals: np.ndarray  # a line


class Totals(NamedTuple):
    """Sums over kept sweeps, with scores scaled to unit variance. A feature's sums last as long as it does."""

    score: np.ndarray  # (capacity, width) float32
    loadings: np.ndarray  # (capacity, columns) float32
    strength: np.ndarray  # (capacity,)
    grouped: np.ndarray  # (capacity,) sweeps as a group; the next three are sums over those
    share: np.ndarray  # (capacity,)
    gap: np.ndarray  # (capacity,)
    spread: np.ndarray  # (capacity,)
    variance: np.ndarray  # (columns,) float32
    sums: np.ndarray  # (layers, columns) float32, of y over each layer's patients
    refused_births: np.ndarray  # (1,) for want of a free slot
