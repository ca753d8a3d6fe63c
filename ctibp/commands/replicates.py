"""Invented outcomes for a trial's own patients, put through the tests of `ctibp run`."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from ctibp.data.types import Trial
from ctibp.evaluate.screen.budget import prior_shares
from ctibp.evaluate.screen.markers import Markers, prepare
from ctibp.evaluate.screen.prognosis import fit_prognosis
from ctibp.evaluate.screen.screen import run_tests
from ctibp.evaluate.screen.statistics import Outcome
from ctibp.outcomes.survival.residuals import Arms
from ctibp.simulation.outcomes import deal_outcomes, rerandomize

UNIFORM_RATIO = 0.6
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
    memberships: tuple[np.ndarray, ...]
    outcome: Outcome  # the real one
    log_risk: np.ndarray  # (patients,) from the real outcomes, with the arms' difference taken out
    fdr: float

    def rerandomized(self, rng: np.random.Generator) -> tuple[bool, ...]:
        """Whether any predictive flag is raised when patients keep their outcomes but not their arms."""
        tests = run_tests(self.markers, self.outcome._replace(treated=self._new_arms(rng)))
        return (bool((tests.predictive.q <= self.fdr).any()),)

    def uniform(self, rng: np.random.Generator) -> tuple[bool, ...]:
        """Whether any predictive, and any prognostic, flag is raised when the arm alone matters."""
        tests = run_tests(self.markers, self._dealt(0.0, np.log(UNIFORM_RATIO), rng))
        return tuple(bool((each.q <= self.fdr).any()) for each in (tests.predictive, tests.prognostic))

    def planted(self, target: Target, ratio: float, rng: np.random.Generator) -> tuple[bool, ...]:
        """Whether the marker is flagged when the drug has this hazard ratio in its subgroup, and 1 outside."""
        marker = int(rng.choice(target.markers))
        subgroup = rng.random(len(self.log_risk)) < self._chances(marker)
        outcome = self._dealt(self.log_risk, np.log(ratio) * subgroup, rng)
        tests = run_tests(self.markers, outcome, only=self._closest(marker))
        return (bool(tests.predictive.q[self.markers.owner[marker]] <= self.fdr),)

    def _new_arms(self, rng: np.random.Generator) -> np.ndarray:
        return rerandomize(self.outcome.treated, self.outcome.strata, rng)

    def _dealt(self, risk: np.ndarray | float, drug: np.ndarray | float, rng: np.random.Generator) -> Outcome:
        treated = self._new_arms(rng)
        return Outcome(treated, deal_outcomes(self.outcome.endpoint, risk + treated * drug, rng), self.outcome.strata)

    def _chances(self, marker: int) -> np.ndarray:
        """Of being in the subgroup: a feature's membership, or the smaller side of a column's mean score."""
        if marker < self.markers.features:
            return self.memberships[marker]
        present, high = self.markers.present[:, marker], self.markers.values[:, marker] > 0
        side = high if high[present].mean() <= 0.5 else ~high
        return np.where(present, side, side[present].mean())

    def _closest(self, marker: int) -> np.ndarray:
        """Columns unrelated to the subgroup keep their share of the budget, but can be spared the test."""
        values, chosen = self.markers.values, self.markers.family == 0
        closest_first = np.argsort(-np.abs(values[:, marker] @ values), kind="stable")
        chosen[closest_first[: TESTED_CELLS // len(values)]] = True
        return chosen | (self.markers.owner == self.markers.owner[marker])


def make_bench(trial: Trial, features: dict[str, np.ndarray], fdr: float) -> Bench:
    markers, arms = prepare(trial.measurements, features), Arms(trial.endpoint, trial.treated)
    log_risk = np.empty(len(trial.treated))
    log_risk[arms.order] = fit_prognosis(arms, markers, prior_shares(markers, markers.varies), trial.strata).log_risk
    outcome = Outcome(trial.treated, trial.endpoint, trial.strata)
    return Bench(markers, tuple(features.values()), outcome, log_risk, fdr)


def find_targets(trial: Trial, features: dict[str, np.ndarray], markers: Markers) -> list[Target]:
    targets = [
        Target(name, "feature", float(membership.mean()), np.array([index]))
        for index, (name, membership) in enumerate(features.items())
    ]
    high = (markers.values > 0).sum(axis=0) / np.maximum(markers.counts, 1)
    shares = np.minimum(high, 1 - high) * markers.varies
    for family in np.unique(markers.family[markers.family > 0]):
        if len(usable := np.flatnonzero((markers.family == family) & (shares >= SMALLEST_SIDE))):
            block = trial.measurements.columns[markers.owner[usable[0]] - markers.features].block
            name = f"one column of {block}" if block else "one column"
            targets.append(Target(name, "column", float(shares[usable].mean()), usable))
    return targets
