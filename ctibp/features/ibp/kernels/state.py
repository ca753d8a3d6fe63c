"""The arrays that a sweep reads and writes.

A *column* here is a latent one: a categorical column with three or more levels has one for each level.
A *slot* is a row of the design: the intercept, then fixed covariates, then the features.
Layer 0's features range over all patients; layer 1's over the treated, who then come first.
The patient axis is padded with zeros to a *width* that fills whole vector registers.
"""

from typing import NamedTuple

import numpy as np

TILE = 1024  # columns or cells handled at a time, to stay in the processor's cache
STRIP = 128  # the same for whole columns of y
COVARIATE = -1  # in place of a layer
MISSING_LEVEL = -1
QUANTITIES = ("total strength", "greatest strength", "mean share of patients", "noise variance", "alpha", "features")
FEWEST_MEMBERS, FEWEST_COLUMNS = 5, 2  # a smaller feature is nuisance
# So is one that makes its columns correlate no more than chance does. Its *strength* is the number of patients
# times the squares of those correlations, summed over pairs of columns.
LEAST_STRENGTH = 25.0


class Priors(NamedTuple):
    slab: float = 3.0  # a loading's variance, over its column's noise variance
    intercept: float = 9.0  # the same for the intercept
    noise_shape: float = 2.0  # noise variances are inverse gamma, above a floor
    noise_scale: float = 0.5
    alpha_shape: float = 1.0  # each layer's alpha is gamma
    alpha_rate: float = 10.0  # a looser prior only adds features that explain nothing, and slows mixing


class Problem(NamedTuple):
    """What the posterior conditions on. Chains share it."""

    patients: int
    covariates: int  # slots before the first feature
    eligible: np.ndarray  # (layers,) how many of the first patients may have the layer's features
    harmonic: np.ndarray  # (layers,) 1 + 1/2 + ... + 1/eligible
    cell_start: np.ndarray  # (columns + 1,) where each column's run of interval cells starts
    cell_patient: np.ndarray  # (cells,) uint32
    cell_low: np.ndarray  # (cells,) float32
    cell_high: np.ndarray  # (cells,) float32
    learns_variance: np.ndarray  # (columns,) bool
    least_noise: np.ndarray  # (columns,) float32, the floor
    choice_columns: np.ndarray  # (categoricals, 2) each one's first and past-the-last column
    choice: np.ndarray  # (categoricals, width) int32, the column of the patient's level
    block_start: np.ndarray  # (blocks + 1,) columns of a block share each slot's rate of loadings
    sparsity: np.ndarray  # (blocks,) a rate is Beta(1, sparsity); 0 makes every loading Gaussian
    optional: np.ndarray  # (blocks,) bool: half of all features have a rate of 0 here
    measured: np.ndarray  # (blocks, width) float32; 0 if the patient lacks the whole block
    priors: Priors


class State(NamedTuple):
    stream: np.ndarray  # (1,) uint64
    slots: np.ndarray  # (1,) how many are in use
    y: np.ndarray  # (columns, width) float32
    squares: np.ndarray  # (columns,) float32, each column's sum of y^2
    design: np.ndarray  # (capacity, width) float32
    layer: np.ndarray  # (capacity,)
    loadings: np.ndarray  # (capacity, columns) float32
    rate: np.ndarray  # (capacity, blocks) the chance of a loading; 0 and 1 are fixed
    variance: np.ndarray  # (columns,) float32
    alpha: np.ndarray  # (layers,)


class Scratch(NamedTuple):
    gram: np.ndarray  # (capacity, capacity) float32, design times design
    cross: np.ndarray  # (capacity, columns) float32, design times y
    weighted: np.ndarray  # (capacity, columns) float32, loadings over variance
    coupling: np.ndarray  # (blocks, capacity, capacity) float32, weighted times loadings
    field: np.ndarray  # (capacity, width) float32; after the memberships' update, their probabilities
    order: np.ndarray  # (capacity,)
    loaded: np.ndarray  # (STRIP + 1,) columns with a loading
    lines: np.ndarray  # (6, width + TILE) float32


class Totals(NamedTuple):
    """Sums over kept sweeps. A feature's sums start at its birth and go at its death."""

    membership: np.ndarray  # (capacity, width) float32
    loadings: np.ndarray  # (capacity, columns) float32
    included: np.ndarray  # (capacity, columns) float32
    moments: np.ndarray  # (3, columns) the noise variance, and y summed over each layer's patients
    refused_births: np.ndarray  # (1,) for want of a free slot
