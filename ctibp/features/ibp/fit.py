"""Fits the case-control Indian buffet process: blinded in two stages, or jointly as published."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from ctibp.data.types import Measurements
from ctibp.features.ibp.align import Consensus, complement, is_supported, select
from ctibp.features.ibp.convergence import HIGHEST_R_HAT, LOWEST_ESS
from ctibp.features.ibp.describe import held_out_fit, shape_of
from ctibp.features.ibp.kernels.state import FEWEST_MEMBERS, LEAST_STRENGTH
from ctibp.features.ibp.parameters import Parameters, parameters_of
from ctibp.features.ibp.posterior import Posterior
from ctibp.features.ibp.predict import Model
from ctibp.features.ibp.problem import Stage, lay_out
from ctibp.features.ibp.sampling import sample
from ctibp.features.ibp.specific import is_specific
from ctibp.features.types import KINDS, Diagnostics, Feature, Fit, Options
from ctibp.work import SERIAL, Executor, Progress, no_progress

STAGES = ("global", "treatment", "joint")
LEAST_PRESENCE, LEAST_STABILITY, CERTAINTY = 0.7, 0.7, 0.9


def fit(
    measurements: Measurements,
    treated: np.ndarray,
    options: Options,
    executor: Executor = SERIAL,
    progress: Progress = no_progress,
) -> Fit:
    """Global features from the baseline columns alone, without the arms; then treatment features given those."""
    fitter = _Fitter(measurements, options, executor, progress)
    fitter.add("global", measurements.at_baseline, None)
    fitter.add("treatment", ~measurements.at_baseline, treated)
    return fitter.result(treated)


def fit_joint(
    measurements: Measurements,
    treated: np.ndarray,
    options: Options,
    executor: Executor = SERIAL,
    progress: Progress = no_progress,
) -> Fit:
    """Both kinds of feature from all columns at once."""
    fitter = _Fitter(measurements, options, executor, progress)
    fitter.add("joint", np.ones(len(measurements.columns), dtype=bool), treated)
    return fitter.result(treated)


@dataclass
class _Fitter:
    measurements: Measurements
    options: Options
    executor: Executor
    progress: Progress
    features: list[Feature] = field(default_factory=list)
    posteriors: dict[str, Posterior] = field(default_factory=dict)
    diagnostics: dict[str, dict[str, Any]] = field(default_factory=dict)

    def add(self, name: str, columns: np.ndarray, treated: np.ndarray | None) -> None:
        """Fit a stage to these columns, given the features so far. `treated` gives it a second layer."""
        names, rows = [""], [np.ones(len(self.measurements.values))]
        cells, order = self.measurements.select(np.flatnonzero(columns)), np.arange(len(rows[0]))
        if treated is not None:
            names += ["", *(feature.name for feature in self.features)]
            rows += [treated, *(self._expected(feature.name) for feature in self.features)]
            order = np.argsort(~treated, kind="stable")
            cells = cells.of_patients(order)
        covariates = np.array(rows, dtype=np.float32)
        stage = lay_out(cells, covariates[:, order], None if treated is None else int(treated.sum()))
        if stage is None:
            return
        stage = replace(stage, links=replace(stage.links, source=np.flatnonzero(columns)[stage.links.source]))
        seed = np.random.SeedSequence([self.options.seed, STAGES.index(name)])
        consensus, self.diagnostics[name] = sample(stage, self.options, seed, self.executor, self.progress, name)
        if name == "treatment" and stage.is_single_arm:  # both layers then range over the treated
            consensus = replace(consensus, average=replace(consensus.average, layer=consensus.average.layer | 1))
        consensus = _tidy(consensus, stage)
        parameters = parameters_of(consensus.average, stage, names)
        posterior = self.posteriors[name] = Posterior(parameters, self.measurements, covariates)
        self._report(posterior, consensus, _is_reportable(consensus, stage, posterior, name))

    def _expected(self, feature: str) -> np.ndarray:
        """A global feature's memberships, with its share of patients for those who were not measured."""
        posterior = self.posteriors["global"]
        return posterior.design[posterior.parameters.row(feature)]

    def _report(self, posterior: Posterior, consensus: Consensus, reportable: np.ndarray) -> None:
        for layer, kind in enumerate(KINDS):
            for number, k in enumerate(np.flatnonzero(reportable & (consensus.average.layer == layer)), 1):
                row, name = posterior.parameters.covariates + int(k), f"{'FT'[layer]}{number}"
                posterior.parameters.name[row] = name
                stability, shape = float(consensus.stability[k]), shape_of(posterior, row)
                self.features.append(
                    Feature(name, kind, posterior.membership(row), stability, shape, posterior.score(row))
                )

    def result(self, treated: np.ndarray) -> Fit:
        explained = np.full(len(self.measurements.columns), np.nan)
        for posterior in self.posteriors.values():
            columns, share = held_out_fit(posterior)
            explained[columns] = share
        stages: dict[str, Parameters] = {name: posterior.parameters for name, posterior in self.posteriors.items()}
        model = Model(self.measurements.columns, stages, solved=(self.measurements, treated.copy(), self.posteriors))
        converged = all(stage["converged"] for stage in self.diagnostics.values())
        warnings = [text for name, stage in self.diagnostics.items() for text in _warnings(name, stage, self.options)]
        return Fit(tuple(self.features), model, Diagnostics(converged, tuple(warnings), self.diagnostics, explained))


def _tidy(consensus: Consensus, stage: Stage) -> Consensus:
    """Each feature becomes its minority side, and those that explain most come first."""
    average, eligible = consensus.average, stage.problem.eligible
    share = average.membership.sum(axis=1) / eligible[average.layer]
    order = np.argsort(-share * (1 - share) * (average.loadings**2).sum(axis=1), kind="stable")
    average = select(complement(average, share > 0.5, eligible), order)
    return Consensus(average, consensus.presence[order], consensus.stability[order])


def _is_reportable(consensus: Consensus, stage: Stage, posterior: Posterior, name: str) -> np.ndarray:
    """The rest is nuisance: it stays in the model, unnamed."""
    average = consensus.average
    recurs = (consensus.presence >= LEAST_PRESENCE) & (consensus.stability >= LEAST_STABILITY)
    large = posterior.design[stage.problem.covariates :].sum(axis=1) >= FEWEST_MEMBERS
    # Structure that arises on treatment in both arms is neither a baseline subgroup nor the drug's doing.
    wanted = name != "treatment" or stage.is_single_arm or is_specific(average, stage)
    return recurs & large & wanted & is_supported(average, stage, CERTAINTY, LEAST_STRENGTH)


def _warnings(name: str, stage: dict[str, Any], options: Options) -> list[str]:
    warnings = []
    if not stage["converged"]:
        r_hat = max(quantity["r_hat"] for quantity in stage["quantities"].values())
        ess = min(quantity["ess"] for quantity in stage["quantities"].values())
        warnings.append(
            f"The {name} fit has not converged within its budget of {stage['budget']} draws a chain: R-hat is up to "
            f"{r_hat:.2f} (at most {HIGHEST_R_HAT} is wanted) and the effective sample size down to {ess:.0f} (at "
            f"least {LOWEST_ESS}). Only features that recur across chains are reported, and the tests stay valid. "
            "Raise model.max_draws to sample for longer."
        )
    if stage["hit_cap"]:
        warnings.append(
            f"The {name} fit reached its cap of {options.max_features} features for a block of columns, so weaker "
            "features may be missing. Raise model.max_features to look for them."
        )
    return warnings
