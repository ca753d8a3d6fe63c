"""Patients' memberships given a stage's parameters, and each column's part in them. Nothing here is random."""

from functools import cached_property

import numpy as np

from ctibp.data.types import Measurements
from ctibp.features.ibp.likelihood import parabolas
from ctibp.features.ibp.links import encode, runs
from ctibp.features.ibp.parameters import Parameters
from ctibp.features.ibp.variational import logistic
from ctibp.features.types import Evidence
from ctibp.work import chunks

ENUMERATED = 8  # features whose patterns are summed over exactly; further groups see each other's means
PASSES = 8
# A weighty column holds this much of the information on one feature, and a trace of that on another.
WEIGHTY, TRACE, MOST_SOLVED = 0.05, 0.005, 40
LEAST_MEASURED = 0.15  # of the information on a feature; a patient with less is not measured
CERTAIN = 12.0  # log-odds beyond which single precision no longer resolves a probability


class Posterior:
    def __init__(self, parameters: Parameters, measurements: Measurements, covariates: np.ndarray) -> None:
        """`measurements` has the columns that the links' sources refer to."""
        self.parameters = parameters
        self.design = parameters.prior_design(covariates)  # (rows, patients), in the end with posterior means
        self.shift, self.precision = parabolas(parameters, *encode(parameters.links, measurements), self.design)
        self.observed = ~np.isnan(measurements.values).T[parameters.links.source]
        self.possible = self.design > 0
        self._pairwise = self._pairwise_form()
        self.design[len(covariates) :] = _solve(*self._pairwise)

    def prior(self, row: int) -> float:
        share = np.clip(self.parameters.share[row], 1e-6, 1 - 1e-6)
        return float(np.log(share / (1 - share)))

    def is_measured(self, row: int) -> np.ndarray:
        """(patients,) whether each has enough of the feature's columns, weighted by what they tell of it."""
        information = self.parameters.loadings[row] ** 2 / self.parameters.variance
        loaded = np.flatnonzero(information)
        return information[loaded] @ self.observed[loaded] >= LEAST_MEASURED * information.sum()

    def membership(self, row: int) -> np.ndarray:
        return np.where(self.is_measured(row) | ~self.possible[row], self.design[row].astype(float), np.nan)

    def score(self, row: int) -> np.ndarray:
        return np.where(self.is_measured(row) & self.possible[row], self.evidence(row).log_odds, np.nan)

    def evidence(self, row: int) -> Evidence:
        """Of the feature in this row. Its columns are the links' sources."""
        parameters, q = self.parameters, self.design[row]
        latent = np.flatnonzero(parameters.loadings[row])
        loading, precision, halfway = parameters.loadings[row, latent, None], self.precision[latent], self.design.copy()
        halfway[row] = 0.5
        terms = loading * (self.shift[latent] - precision * (parameters.loadings[:, latent].T @ halfway))
        # The terms take the other features at their means. What that leaves of the exact log-odds is shared out.
        with np.errstate(divide="ignore"):
            exact = np.clip(np.log(q) - np.log1p(-np.minimum(q, 1)), -CERTAIN, CERTAIN)
        rest = exact - np.clip(self.prior(row) + terms.sum(axis=0), -CERTAIN, CERTAIN)
        precision *= loading**2
        terms += precision * (rest / np.maximum(precision.sum(axis=0), 1e-9))
        source = parameters.links.source[latent]
        starts = runs(source)
        terms = (np.add.reduceat(terms, starts) if len(starts) < len(source) else terms) * self.possible[row]
        without = logistic(self.prior(row) + terms.sum(axis=0) - terms) * self.possible[row]
        for column, design in self._without_weighty.items():
            without[source[starts] == column] = design[row]
        return Evidence(self.prior(row), source[starts], terms.T, without.T)

    def held_out_means(self) -> np.ndarray:
        """(columns, patients) latent means, from memberships that have not seen the measured column."""
        parameters, first = self.parameters, self.parameters.covariates
        means = parameters.loadings[:first].T @ self.design[:first]
        for row in range(first, len(self.design)):
            latent = np.flatnonzero(parameters.loadings[row])
            place = np.cumsum(np.diff(parameters.links.source[latent], prepend=-1) != 0) - 1
            means[latent] += parameters.loadings[row, latent, None] * self.evidence(row).without.T[place]
        return means

    @cached_property
    def _without_weighty(self) -> dict[int, np.ndarray]:
        """The design solved again without each weighty column.

        Taking a column's term off the log-odds would leave what it told about the other features that it loads on.
        """
        parameters, first, links = self.parameters, self.parameters.covariates, self.parameters.links
        information = parameters.loadings[first:] ** 2 * self.precision.mean(axis=1)
        shares = np.add.reduceat(information, runs(links.source), axis=1) / (information.sum(axis=1)[:, None] + 1e-9)
        second, most = np.sort(np.vstack([shares, np.zeros((2, shares.shape[1]))]), axis=0)[-2:]
        weighty = np.flatnonzero((most > WEIGHTY) & (second > TRACE))
        designs, (prior, field, coupling) = {}, self._pairwise
        for column in links.source[
            runs(links.source)[weighty[np.argsort(-most[weighty], kind="stable")[:MOST_SOLVED]]]
        ]:
            _, own_field, own_coupling = self._pairwise_form(np.flatnonzero(links.source == column))
            designs[int(column)] = np.vstack(
                [self.design[:first], _solve(prior, field - own_field, coupling - own_coupling)]
            )
        return designs

    def _pairwise_form(self, columns: slice | np.ndarray = slice(None)) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each patient's log posterior, from these columns, is prior.z + field.z - z.coupling.z / 2."""
        parameters, first = self.parameters, self.parameters.covariates
        loadings, precision = parameters.loadings[first:, columns], self.precision[columns]
        offset = parameters.loadings[:first, columns].T @ self.design[:first]
        field = (loadings @ (self.shift[columns] - precision * offset)).T
        coupling = np.empty((len(field), len(loadings), len(loadings)), dtype=np.float32)
        for k, row in enumerate(loadings):
            loaded = np.flatnonzero(row)
            coupling[:, k] = precision[loaded].T @ (loadings[:, loaded] * row[loaded]).T
        prior = [self.prior(row) for row in range(first, len(self.design))]
        return np.where(self.possible[first:].T, prior, -1e9), field, coupling


def _solve(prior: np.ndarray, field: np.ndarray, coupling: np.ndarray) -> np.ndarray:
    """(features, patients) posterior means."""
    q = np.empty(field.shape)
    groups = _groups(np.abs(coupling).mean(axis=0))
    for rows in chunks(len(field), max(field.shape[1] ** 2, 2**ENUMERATED)):
        q[rows] = _solve_groups(prior[rows], field[rows].astype(float), coupling[rows].astype(float), groups)
    return q.T


def _solve_groups(prior: np.ndarray, field: np.ndarray, coupling: np.ndarray, groups: list[np.ndarray]) -> np.ndarray:
    q = logistic(prior)
    if len(groups) > 1:  # start from the Gaussian relaxation, which has one optimum
        stiffness = 1 / np.maximum(q * (1 - q), 1e-9)
        system = coupling + stiffness[:, :, None] * np.eye(q.shape[1])
        q = np.clip(np.linalg.solve(system, (field + stiffness * q)[:, :, None])[:, :, 0], 0, 1)
    for _ in range(PASSES if len(groups) > 1 else 1):
        for group in groups:
            patterns = (np.arange(2 ** len(group))[:, None] >> np.arange(len(group)) & 1).astype(float)
            pairs = (patterns[:, :, None] * patterns[:, None, :]).reshape(len(patterns), -1)
            q[:, group] = 0
            linear = (prior + field)[:, group] - (coupling[:, group] @ q[:, :, None])[:, :, 0]
            weight = linear @ patterns.T - coupling[:, group][:, :, group].reshape(len(q), -1) @ pairs.T / 2
            weight = np.exp(np.maximum(weight - weight.max(axis=1, keepdims=True), -200))
            q[:, group] = weight @ patterns / weight.sum(axis=1, keepdims=True)
    return q


def _groups(coupling: np.ndarray) -> list[np.ndarray]:
    """Join the most tightly coupled features first, as long as a group can still be enumerated."""
    group = np.arange(len(coupling))
    for flat in np.argsort(-coupling, axis=None, kind="stable"):
        i, j = divmod(flat, len(coupling))
        joined = (group == group[i]) | (group == group[j])
        if joined.sum() <= ENUMERATED:
            group[joined] = group[i]
    return [np.flatnonzero(group == label) for label in np.unique(group)]
