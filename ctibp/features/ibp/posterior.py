"""Patients' scores and memberships given a stage's parameters, and each column's part in them. Nothing is random."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import log_ndtr, ndtr

from ctibp.data.types import Measurements
from ctibp.features.ibp.likelihood import cavity, parabolas
from ctibp.features.ibp.links import encode, runs
from ctibp.features.ibp.parameters import Parameters
from ctibp.features.ibp.solve import Moments, Quadratic, exact, fitted_variances, prior_log_odds, quadratic, relaxed
from ctibp.features.ibp.variational import logistic
from ctibp.features.types import CERTAIN, Evidence
from ctibp.work import chunks

# A weighty column holds this much of the information on one feature, and a trace of that on another.
WEIGHTY, TRACE, MOST_SOLVED = 0.05, 0.005, 40
LEAST_MEASURED = 0.15  # of the information on a feature; a patient with less is not measured


class Solution(NamedTuple):
    design: np.ndarray  # (rows, patients) float32: the covariates, then the mean scores
    memberships: np.ndarray  # (rows, patients) float32; 0 for a covariate


class Posterior:
    def __init__(self, parameters: Parameters, measurements: Measurements, covariates: np.ndarray) -> None:
        """`measurements` has the columns that the links' sources refer to."""
        self.parameters, self.first, self.covariates = parameters, len(covariates), covariates.astype(np.float32)
        self.possible = parameters.possible(self.covariates)
        self.observed = ~np.isnan(measurements.values).T[parameters.links.source]
        self.shift, self.precision = parabolas(parameters, *encode(parameters.links, measurements), self.covariates)
        self._likelihood = quadratic(parameters, self.covariates, self.shift, self.precision)
        self.scores, (self.design, self._memberships) = self._solve(self._likelihood)

    def is_measured(self, row: int) -> np.ndarray:
        """(patients,) whether each has enough of the feature's columns, weighted by what they tell of it."""
        information = self.parameters.loadings[row] ** 2 / self.parameters.variance
        loaded = np.flatnonzero(information)
        return information[loaded] @ self.observed[loaded] >= LEAST_MEASURED * information.sum()

    def membership(self, row: int) -> np.ndarray:
        return np.where(self.is_measured(row) | ~self.possible[row], self._memberships[row].astype(float), np.nan)

    def score(self, row: int) -> np.ndarray:
        """The posterior mean, in standard deviations from the trial's mean."""
        parameters = self.parameters
        centred = self.design[row].astype(float) - parameters.gap[row] * parameters.share[row]
        standard = centred / np.sqrt(parameters.score_variance[row])
        return np.where(self.is_measured(row) & self.possible[row], standard, np.nan)

    def evidence(self, row: int) -> Evidence:
        """Of the feature in this row. Its columns are the links' sources."""
        latent = np.flatnonzero(self.parameters.loadings[row])
        source = self.parameters.links.source[latent]
        starts = runs(source)
        terms, without = self._terms(row, latent), self._without(row, latent)
        if len(starts) < len(source):  # a categorical's levels are one column, which is solved again below
            terms, without = np.add.reduceat(terms, starts), without[starts]
        for column, solution in self._without_weighty.items():
            without[source[starts] == column] = solution.memberships[row]
        terms *= self.possible[row]
        without *= self.possible[row]
        return Evidence(self._prior(row), source[starts], terms.T, without.T)

    def held_out_means(self, columns: slice) -> np.ndarray:
        """(columns, patients) latent means, from scores that have not seen the measured column."""
        parameters = self.parameters
        means, _ = cavity(*(each[columns] for each in (*self._fitted, self.shift, self.precision)))
        for column, solution in self._without_weighty.items():
            own = parameters.links.source[columns] == column
            means[own] = parameters.loadings[:, columns][:, own].T @ solution.design
        return means

    def _prior(self, row: int) -> float:
        return float(prior_log_odds(self.parameters.share[row]))

    def _solve(self, likelihood: Quadratic) -> tuple[Moments, Solution]:
        possible = self.possible[self.first :]
        scores, memberships = exact(self.parameters, possible, likelihood)
        above_the_cut = ndtr(scores.mean / np.sqrt(scores.covariance.diagonal(axis1=1, axis2=2) + 1e-12))
        memberships = np.where(self.parameters.gap[self.first :] > 0, memberships, above_the_cut).T * possible
        design = np.vstack([self.covariates, scores.mean.T], dtype=np.float32)
        return scores, Solution(design, np.vstack([0 * self.covariates, memberships], dtype=np.float32))

    def _terms(self, row: int, latent: np.ndarray) -> np.ndarray:
        """Each cell's pull on the score at the boundary, with the other features at their means, as log-odds."""
        parameters, k = self.parameters, row - self.first
        loading, precision = parameters.loadings[row, latent, None], self.precision[latent]
        boundary = self.design.copy()
        boundary[row] = parameters.gap[row] / 2
        terms = loading * (self.shift[latent] - precision * (parameters.loadings[:, latent].T @ boundary))
        slope = parameters.gap[row] or self._log_odds_slope(k)
        terms *= (slope / (1 + self._likelihood.coupling[:, k, k] * parameters.spread[row] ** 2)).astype(np.float32)
        precision *= loading**2  # what those leave of the exact log-odds is shared out by information
        rest = self._rest(row, self._prior(row) + terms.sum(axis=0))
        return terms + precision * (rest / np.maximum(precision.sum(axis=0), 1e-9)).astype(np.float32)

    def _log_odds_slope(self, k: int) -> np.ndarray:
        """A continuum's log-odds of membership over its mean score."""
        deviation = np.sqrt(self.scores.covariance[:, k, k] + 1e-12)
        z = np.maximum(np.abs(self.scores.mean[:, k]) / deviation, 1e-3)
        return (log_ndtr(z) - log_ndtr(-z)) / z / deviation

    def _rest(self, row: int, log_odds: np.ndarray) -> np.ndarray:
        """What these log-odds lack of the exact ones."""
        q = self._memberships[row]
        with np.errstate(divide="ignore"):
            exact_odds = np.log(q) - np.log1p(-np.minimum(q, 1))
        return np.clip(exact_odds, -CERTAIN, CERTAIN) - np.clip(log_odds, -CERTAIN, CERTAIN)

    def _without(self, row: int, latent: np.ndarray) -> np.ndarray:
        """The memberships without each cell. Its effect is worked out as if all scores were Gaussian."""
        k, scores = row - self.first, self._relaxed
        without = np.empty((len(latent), len(scores.mean)), dtype=np.float32)
        for part in chunks(*without.shape):
            columns = latent[part]
            (fitted, doubt), precision = (each[columns] for each in self._fitted), self.precision[columns]
            covariance = self.parameters.loadings[self.first :, columns].T @ scores.covariance[:, k].T
            gain = covariance / np.maximum(1 - precision * doubt, 1e-3)
            move, widening = gain * (precision * fitted - self.shift[columns]), gain * covariance * precision
            without[part] = self._moved_memberships(row, move, widening)
        return without

    def _moved_memberships(self, row: int, move: np.ndarray, widening: np.ndarray) -> np.ndarray:
        k = row - self.first
        if self.parameters.gap[row] == 0:
            variance = self.scores.covariance[:, k, k] + widening
            return ndtr((self.scores.mean[:, k] + move) / np.sqrt(variance + 1e-12))
        mean, variance = self._relaxed.mean[:, k], self._relaxed.covariance[:, k, k] + 1e-12
        rest = self._rest(row, self._group_log_odds(row, mean, variance))
        return logistic(self._group_log_odds(row, mean + move, variance + widening) + rest)

    def _group_log_odds(self, row: int, mean: np.ndarray, variance: np.ndarray) -> np.ndarray:
        """From a relaxed score's moments, by trading its Gaussian prior for the group's."""
        parameters = self.parameters
        gap, spread, prior_variance = parameters.gap[row], parameters.spread[row], parameters.score_variance[row]
        precision = 1 / variance - 1 / prior_variance
        signal = mean / variance - gap * parameters.share[row] / prior_variance
        return self._prior(row) + gap * (signal - precision * gap / 2) / (1 + precision * spread**2)

    @cached_property
    def _relaxed(self) -> Moments:
        return relaxed(self.parameters, self.possible[self.first :], self._likelihood)

    @cached_property
    def _fitted(self) -> tuple[np.ndarray, np.ndarray]:
        """(columns, patients) mean and variance of each cell's latent mean, under the relaxed scores."""
        loadings = self.parameters.loadings
        design = np.vstack([self.covariates, self._relaxed.mean.T], dtype=np.float32)
        return loadings.T @ design, fitted_variances(loadings[self.first :], self._relaxed.covariance)

    @cached_property
    def _without_weighty(self) -> dict[int, Solution]:
        """Solved again without each column that the Gaussian shortcut would not remove cleanly."""
        parameters, source, solutions = self.parameters, self.parameters.links.source, {}
        for column in self._weighty_columns():
            own = quadratic(parameters, self.covariates, self.shift, self.precision, np.flatnonzero(source == column))
            others = Quadratic(self._likelihood.field - own.field, self._likelihood.coupling - own.coupling)
            solutions[int(column)] = self._solve(others)[1]
        return solutions

    def _weighty_columns(self) -> np.ndarray:
        """Those that tell much of one feature and some of another, and categoricals with several latent columns."""
        source = self.parameters.links.source
        starts = runs(source)
        information = self.parameters.loadings[self.first :] ** 2 * self.precision.mean(axis=1)
        shares = np.add.reduceat(information, starts, axis=1) / (information.sum(axis=1)[:, None] + 1e-9)
        second, most = np.sort(np.vstack([shares, np.zeros((2, len(starts)))]), axis=0)[-2:]
        shared = np.flatnonzero((most > WEIGHTY) & (second > TRACE))
        shared = shared[np.argsort(-most[shared], kind="stable")[:MOST_SOLVED]]
        has_levels = np.flatnonzero((np.diff(starts, append=len(source)) > 1) & (most > 0))
        return source[starts[np.union1d(shared, has_levels)]]
