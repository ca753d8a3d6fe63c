"""The fitted model: memberships, evidence, fitted distributions and filled-in cells, for any patients."""

from collections.abc import Callable
from functools import cached_property

import numpy as np
from scipy.special import ndtr

from ctibp.data.types import Column, Measurements
from ctibp.features.ibp.impute import fill_in
from ctibp.features.ibp.likelihood import level_probabilities
from ctibp.features.ibp.links import NO_LEVEL, to_latent
from ctibp.features.ibp.parameters import Parameters
from ctibp.features.ibp.posterior import LEAST_MEASURED, Posterior
from ctibp.features.ibp.unions import Union
from ctibp.features.types import KINDS, Evidence, Kind

Solved = tuple[Measurements, np.ndarray, dict[str, Posterior]]  # cells, arms and their posteriors by stage


class Model:
    """`stages` are the global one and perhaps the treatment one, or else the joint fit's only one."""

    def __init__(
        self,
        columns: tuple[Column, ...],
        stages: dict[str, Parameters],
        unions: dict[str, Union],
        solved: Solved | None = None,
    ) -> None:
        self.columns, self.stages, self.unions, self._latest = columns, stages, unions, solved

    @property
    def feature_names(self) -> list[str]:
        """Global features, then treatment ones."""
        return sorted([*self._homes, *self.unions], key=lambda name: self.kind(name) == "treatment")

    def kind(self, feature: str) -> Kind:
        if feature in self.unions:
            return "global"
        stage, row = self._homes[feature]
        return KINDS[self.stages[stage].layer[row]]

    @cached_property
    def _index(self) -> dict[str, int]:
        return {column.name: index for index, column in enumerate(self.columns)}

    @cached_property
    def _homes(self) -> dict[str, tuple[str, int]]:
        """The stage and row in which each reported feature was fitted."""
        return {
            str(parameters.name[row]): (stage, row)
            for stage, parameters in self.stages.items()
            for row in range(parameters.covariates, len(parameters.name))
            if parameters.name[row]
        }

    def memberships(self, measurements: Measurements) -> dict[str, np.ndarray]:
        """Of the global features, from the baseline columns alone. NaN for a patient who was not measured."""
        return self._at_baseline(measurements, Posterior.membership) | self._in_unions(measurements)

    def scores(self, measurements: Measurements) -> dict[str, np.ndarray]:
        """As `memberships`, but graded."""
        of_unions = {name: self.unions[name].score(each) for name, each in self._in_unions(measurements).items()}
        return self._at_baseline(measurements, Posterior.score) | of_unions

    def _in_unions(self, measurements: Measurements) -> dict[str, np.ndarray]:
        return {
            name: each.membership(self._conform(measurements), LEAST_MEASURED) for name, each in self.unions.items()
        }

    def _at_baseline(
        self, measurements: Measurements, read: Callable[[Posterior, int], np.ndarray]
    ) -> dict[str, np.ndarray]:
        rows = {name: row for name, (stage, row) in self._homes.items() if stage == "global"}
        if not rows:
            return {}
        covariates = np.ones((1, len(measurements.values)))
        posterior = Posterior(self.stages["global"].loaded_part(), self._conform(measurements), covariates)
        return {name: read(posterior, row) for name, row in rows.items()}

    def posteriors(self, measurements: Measurements, treated: np.ndarray) -> dict[str, Posterior]:
        """By stage. The latest are kept, since callers ask about one feature after another."""
        latest = self._latest
        if latest is None or latest[0] is not measurements or not np.array_equal(latest[1], treated):
            cells, posteriors = self._conform(measurements), dict[str, Posterior]()
            for stage, parameters in self.stages.items():
                rows = [np.ones(len(treated)), treated]
                rows += [
                    posteriors["global"].design[self._homes[n][1]] for n in parameters.name[2 : parameters.covariates]
                ]
                posteriors[stage] = Posterior(parameters, cells, np.array(rows[: parameters.covariates]))
            latest = self._latest = (measurements, treated.copy(), posteriors)
        return latest[2]

    def forget_patients(self) -> None:
        self._latest = None

    def evidence(self, feature: str, measurements: Measurements, treated: np.ndarray) -> Evidence:
        if feature in self.unions:
            evidence = self.unions[feature].evidence(self._conform(measurements))
        else:
            stage, row = self._homes[feature]
            evidence = self.posteriors(measurements, treated)[stage].evidence(row)
        given = self._positions(measurements)[evidence.columns]
        kept = given >= 0 if (given < 0).any() else slice(None)
        return Evidence(evidence.prior, given[kept], evidence.terms[:, kept], evidence.without[:, kept])

    def fitted_cdf(self, feature: str, column: str, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """NaN for a column that does not vary, and for a union, which is a rule and fits no distribution."""
        index, values = self._index[column], np.asarray(values, dtype=float)
        for parameters in self.stages.values():
            latent = np.flatnonzero(parameters.links.source == index)
            if len(latent) and feature not in self.unions:
                members, others = (_cdf(parameters, feature, side, latent, values) for side in self._sides(feature))
                return members, others
        return np.full(len(values), np.nan), np.full(len(values), np.nan)

    def _sides(self, feature: str) -> list[tuple[float, float]]:
        """The mean and variance of the score among members, then among the others. A continuum's are half-normal."""
        stage, row = self._homes[feature]
        gap, spread = self.stages[stage].gap[row], self.stages[stage].spread[row]
        if gap:
            return [(gap, spread**2), (0.0, spread**2)]
        return [(sign * spread * (2 / np.pi) ** 0.5, spread**2 * (1 - 2 / np.pi)) for sign in (1, -1)]

    def impute(self, measurements: Measurements, treated: np.ndarray, draws: int = 0, seed: int = 1) -> np.ndarray:
        """(max(draws, 1), patients, columns); without draws, best guesses. What cannot be filled stays NaN."""
        posteriors, given = self.posteriors(measurements, treated), self._positions(measurements)
        filled = fill_in(list(posteriors.values()), self._conform(measurements), treated, draws, seed)
        result = np.repeat(measurements.values[None], len(filled), axis=0)
        result[:, :, given[given >= 0]] = filled[:, :, given >= 0]
        return result

    def _positions(self, measurements: Measurements) -> np.ndarray:
        """Where each of the model's columns is among those given; -1 if absent."""
        if measurements.columns is self.columns:
            return np.arange(len(self.columns))
        given = {name: index for index, name in enumerate(measurements.names)}
        return np.array([given.get(name, -1) for name in self._index], dtype=int)

    def _conform(self, measurements: Measurements) -> Measurements:
        given = self._positions(measurements)
        if (given >= 0).all():
            return measurements.select(given)
        values = np.full((len(measurements.values), len(given)), np.nan)
        bounds = np.zeros(values.shape, dtype=np.int8)
        values[:, given >= 0] = measurements.values[:, given[given >= 0]]
        bounds[:, given >= 0] = measurements.bounds[:, given[given >= 0]]
        return Measurements(self.columns, values, bounds)


def _cdf(
    parameters: Parameters, feature: str, side: tuple[float, float], latent: np.ndarray, values: np.ndarray
) -> np.ndarray:
    """A mixture over the arms that have both the feature and the column; other features count as noise."""
    row, links, loadings = parameters.row(feature), parameters.links[latent], parameters.loadings[:, latent]
    covariates = np.repeat(parameters.share[: parameters.covariates, None], 2, axis=1)
    weights = np.array([0.0, 1.0])
    if parameters.covariates > 1:
        covariates[1] = [0, 1]
        if not (row is not None and parameters.layer[row] == 1) and not parameters.treated_only[latent[0]]:
            weights = np.array([1 - parameters.share[1], parameters.share[1]])
    design = parameters.prior_design(covariates)
    variance = parameters.score_variance[:, None] * parameters.possible(covariates)
    if row is not None:
        design[row], variance[row] = side
    mean, deviation = design.T @ loadings, np.sqrt(parameters.variance[latent] + variance.T @ loadings**2)
    if links.level[0] != NO_LEVEL:
        return weights @ level_probabilities(mean / deviation.mean()) @ (links.level[:, None] <= values)
    # A value between two levels has the lower one's threshold.
    below_all, upper = values < links.knots[0, 0], to_latent(links, values[None])[1]
    return np.where(below_all, 0, weights @ ndtr((upper - mean) / deviation))
