"""Invented outcomes for a trial's own patients, put through the tests of `ctibp run`."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from ctibp.data.types import Trial
from ctibp.evaluate.screen.budget import prior_shares
from ctibp.evaluate.screen.prognosis import fit_prognosis
from ctibp.evaluate.screen.screen import Tests, Verdicts, run_tests
from ctibp.features.markers import Markers
from ctibp.outcomes.kinds import outcome_of
from ctibp.simulation.outcomes import deal_outcomes, rerandomize

UNIFORM_EFFECT = -np.log(0.6)  # a benefit, in units of the outcome's scale
SMALLEST_SIDE = 0.2  # of the patients, for a column to define a planted subgroup
TESTED_CELLS = 30_000  # beyond this, only the columns closest to a planted subgroup are tested


@dataclass(frozen=True)
class Target:
    """Where an effect is planted: a feature, or one of a family's columns, drawn anew in each trial."""

    name: str
    kind: Literal["feature", "column"]
    share: float  # of the patients who are in the subgroup, on average
    markers: np.ndarray  # to draw from


@dataclass(frozen=True)
class Bench:
    markers: Markers
    trial: Trial  # with the real arms and outcomes
    risk: np.ndarray  # (patients,) a linear predictor from the real outcomes, with the arms' difference taken out
    fdr: float

    @property
    def uniform_effect(self) -> float:
        outcome = outcome_of(self.trial)
        return UNIFORM_EFFECT * outcome.benefit * outcome.scale

    def rerandomized(self, rng: np.random.Generator) -> tuple[bool, ...]:
        """Whether any predictive flag is raised when patients keep their outcomes but not their arms."""
        return (self._any(self._tests(replace(self.trial, treated=self._new_arms(rng))).predictive),)

    def uniform(self, rng: np.random.Generator) -> tuple[bool, ...]:
        """Whether any predictive, and any prognostic, flag is raised when the arm alone matters."""
        tests = self._tests(self._dealt(0 * self.risk, self.uniform_effect, rng))
        return self._any(tests.predictive), self._any(tests.prognostic)

    def planted(self, target: Target, effect: float, rng: np.random.Generator) -> tuple[bool, ...]:
        """Whether the marker is flagged when the drug has this effect in its subgroup, and none outside.

        In a single arm the subgroup then just does better, and the flag to look for is the prognostic one.
        """
        marker, controlled = int(rng.choice(target.markers)), self.trial.controlled
        subgroup = rng.random(len(self.risk)) < self._chances(marker)
        tests = self._tests(self._dealt(self.risk * controlled, effect * subgroup, rng), self._closest(marker))
        return (bool((tests.predictive if controlled else tests.prognostic).q[self.markers.owner[marker]] <= self.fdr),)

    def _tests(self, trial: Trial, only: np.ndarray | None = None) -> Tests:
        return run_tests(self.markers, outcome_of(trial), only=only)

    def _any(self, verdicts: Verdicts) -> bool:
        return bool((verdicts.q <= self.fdr).any())

    def _new_arms(self, rng: np.random.Generator) -> np.ndarray:
        return rerandomize(self.trial.treated, self.trial.strata, rng)

    def _dealt(self, risk: np.ndarray, drug: np.ndarray | float, rng: np.random.Generator) -> Trial:
        treated = self._new_arms(rng)
        return replace(self.trial, treated=treated, endpoint=deal_outcomes(self.trial, risk, treated * drug, rng))

    def _chances(self, marker: int) -> np.ndarray:
        """Of being in the subgroup: a feature's membership, or the smaller side of a column's mean score."""
        present, high = self.markers.present[:, marker], self.markers.values[:, marker] > 0
        side = high if high[present].mean() <= 0.5 else ~high
        if marker < len(self.markers.groups):
            side = self.markers.groups[marker].membership
        return np.where(present, side, side[present].mean())

    def _closest(self, marker: int) -> np.ndarray:
        """Columns unrelated to the subgroup keep their share of the budget, but can be spared the test."""
        values, chosen = self.markers.values, self.markers.family == 0
        closest_first = np.argsort(-np.abs(values[:, marker] @ values), kind="stable")
        chosen[closest_first[: TESTED_CELLS // len(values)]] = True
        return chosen | (self.markers.owner == self.markers.owner[marker])


def make_bench(trial: Trial, markers: Markers, fdr: float) -> Bench:
    arms, risk = outcome_of(trial).working_models()[0], np.empty(len(trial.treated))
    risk[arms.order] = fit_prognosis(arms, markers, prior_shares(markers, markers.testable), trial.strata).linear
    return Bench(markers, trial, risk, fdr)


def find_targets(markers: Markers) -> list[Target]:
    targets = [
        Target(group.name, "feature", float(np.nanmean(group.membership)), np.array([index]))
        for index, group in enumerate(markers.groups)
        if markers.testable[index]
    ]
    high = (markers.values > 0).sum(axis=0) / np.maximum(markers.counts, 1)
    shares = np.minimum(high, 1 - high) * markers.testable
    for family in np.unique(markers.family[markers.family > 0]):
        if len(usable := np.flatnonzero((markers.family == family) & (shares >= SMALLEST_SIDE))):
            block = markers.measurements.columns[markers.column[usable[0]]].block
            name = f"one column of {block}" if block else "one column"
            targets.append(Target(name, "column", float(shares[usable].mean()), usable))
    return targets
