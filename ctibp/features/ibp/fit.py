"""Fits the case-control Indian buffet process: blinded in two stages, or jointly as published."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from ctibp.data.types import Measurements
from ctibp.features.ibp.advice import stage_warnings
from ctibp.features.ibp.align import Consensus
from ctibp.features.ibp.exclusion import Found
from ctibp.features.ibp.held_out import held_out_fit
from ctibp.features.ibp.parameters import is_group, parameters_of
from ctibp.features.ibp.posterior import LEAST_MEASURED, Posterior
from ctibp.features.ibp.predict import Model
from ctibp.features.ibp.problem import Stage, lay_out
from ctibp.features.ibp.replicate import replicability
from ctibp.features.ibp.reported import LEAST_REPLICABILITY, is_candidate, is_one_alteration, replicable_unions, tidied
from ctibp.features.ibp.sampling import sample
from ctibp.features.ibp.specific import is_specific
from ctibp.features.ibp.unions import Union
from ctibp.features.types import KINDS, Diagnostics, Feature, Fit, Options
from ctibp.memory import return_freed_memory
from ctibp.work import SERIAL, Executor, Progress, no_progress

STAGES = ("global", "treatment", "joint")


def fit(
    measurements: Measurements,
    treated: np.ndarray,
    options: Options,
    executor: Executor = SERIAL,
    progress: Progress = no_progress,
) -> Fit:
    """Global features from the baseline columns alone, without the arms; then treatment features given those."""
    fitter = _Fitter(measurements, options, executor, progress)
    if options.loadings == "sparse":
        fitter.found = replicable_unions(measurements, np.random.default_rng([options.seed, len(STAGES)]))
    fitter.add("global", measurements.at_baseline & ~measurements.derived, None)
    fitter.add_unions()
    fitter.add("treatment", ~measurements.at_baseline, treated)
    return fitter.result(treated)


def fit_joint(
    measurements: Measurements,
    treated: np.ndarray,
    options: Options,
    executor: Executor = SERIAL,
    progress: Progress = no_progress,
) -> Fit:
    """Both kinds of feature from all columns at once. With a single arm, all are global."""
    fitter = _Fitter(measurements, options, executor, progress)
    fitter.add("joint", ~measurements.derived, None if treated.all() else treated)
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
    warnings: list[str] = field(default_factory=list)
    found: list[Found] = field(default_factory=list)  # unions, which no stage's feature may repeat
    unions: dict[str, Union] = field(default_factory=dict)  # the same, once they have names

    def add_unions(self) -> None:
        """They are numbered after the other global features."""
        for union, _, figure in self.found:
            name, membership = f"F{len(self.features) + 1}", union.membership(self.measurements, LEAST_MEASURED)
            alterations = tuple((self.measurements.names[column], levels) for column, levels in union.alterations)
            score, self.unions[name] = union.score(membership), union
            self.features.append(
                Feature(name, "global", membership, 1.0, "union", score, figure, alterations=alterations)
            )

    def add(self, name: str, columns: np.ndarray, treated: np.ndarray | None) -> None:
        """Fit a stage to these columns, given the features so far. `treated` gives it a second layer."""
        names, covariates = self._covariates(treated)
        stage = self._lay_out(np.flatnonzero(columns), covariates, treated)
        if stage is None:
            return
        chains_seed, halves_seed = np.random.SeedSequence([self.options.seed, STAGES.index(name)]).spawn(2)
        consensus, self.diagnostics[name] = sample(stage, self.options, chains_seed, self.executor, self.progress, name)
        consensus = tidied(consensus, stage, of_treated=name == "treatment" and stage.is_single_arm)
        replicable = self._replicability(name, stage, consensus, halves_seed)
        parameters = parameters_of(consensus.average, stage, names)
        posterior = self.posteriors[name] = Posterior(parameters, self.measurements, covariates)
        features = _named_features(posterior, consensus, replicable)
        self.features += features
        disputed = [str(each) for each in parameters.name[posterior.first :][consensus.is_disputed] if each]
        self.warnings += stage_warnings(name, self.diagnostics[name], features, disputed, self.options)

    def _covariates(self, treated: np.ndarray | None) -> tuple[list[str], np.ndarray]:
        """The rows' names and values: the intercept, and in a second layer the arm and the global features' scores."""
        names, rows = [""], [np.ones(len(self.measurements.values))]
        if treated is not None:
            names, rows = [*names, ""], [*rows, treated]
            if baseline := self.posteriors.get("global"):
                reported = np.flatnonzero(baseline.parameters.name != "")
                names, rows = [*names, *baseline.parameters.name[reported]], [*rows, *baseline.design[reported]]
        return names, np.array(rows, dtype=np.float32)

    def _lay_out(self, columns: np.ndarray, covariates: np.ndarray, treated: np.ndarray | None) -> Stage | None:
        cells = self.measurements.select(columns)
        if treated is None:
            stage = lay_out(cells, covariates, None)
        else:
            order = np.argsort(~treated, kind="stable")
            stage = lay_out(cells.of_patients(order), covariates[:, order], int(treated.sum()))
        return stage and replace(stage, links=replace(stage.links, source=columns[stage.links.source]))

    def _replicability(self, name: str, stage: Stage, consensus: Consensus, seed: np.random.SeedSequence) -> np.ndarray:
        """(features,) 0 for those that could not be reported in any case."""
        wanted = is_candidate(consensus, stage)
        wanted &= ~is_one_alteration(consensus.average, stage, self.measurements, self.found)
        if name == "treatment" and not stage.is_single_arm:
            # Structure that arises on treatment in both arms is neither a baseline subgroup nor the drug's doing.
            wanted &= is_specific(consensus.average, stage)
        if not wanted.any():
            return np.zeros(len(wanted))
        self.progress(f"Refitting {name} features in halves", 0, 1)
        return_freed_memory()  # a wide run's peaks are here and just after
        replicable = replicability(stage, consensus.average, wanted, self.options, seed, self.executor)
        return_freed_memory()
        self.progress(f"Refitting {name} features in halves", 1, 1)
        return replicable

    def result(self, treated: np.ndarray) -> Fit:
        explained = np.full(len(self.measurements.columns), np.nan)
        for posterior in self.posteriors.values():
            columns, share = held_out_fit(posterior)
            explained[columns] = share
        stages = {name: posterior.parameters for name, posterior in self.posteriors.items()}
        model = Model(
            self.measurements.columns, stages, self.unions, solved=(self.measurements, treated.copy(), self.posteriors)
        )
        converged = all(stage["converged"] for stage in self.diagnostics.values())
        diagnostics = Diagnostics(converged, tuple(self.warnings), self.diagnostics, explained)
        return Fit(tuple(self.features), model, diagnostics)


def _named_features(posterior: Posterior, consensus: Consensus, replicable: np.ndarray) -> list[Feature]:
    """The replicable ones get their names in the parameters. The rest stay in the model as nuisance."""
    features, average = [], consensus.average
    for layer, kind in enumerate(KINDS):
        for number, k in enumerate(np.flatnonzero((replicable >= LEAST_REPLICABILITY) & (average.layer == layer)), 1):
            row, name, group = posterior.first + int(k), f"{'FT'[layer]}{number}", is_group(average)[k]
            posterior.parameters.name[row] = name
            feature = Feature(
                name=name,
                kind=kind,
                membership=posterior.membership(row),
                stability=float(consensus.stability[k]),
                shape="distinct group" if group else "cut continuum",
                score=posterior.score(row),
                replicability=float(replicable[k]),
                group_probability=float(average.grouped[k]),
                cut=None if group else 0.0,
            )
            features.append(feature)
    return features
