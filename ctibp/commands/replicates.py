"""Invented outcomes for a trial's own patients, put through the tests of `ctibp run`."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple, cast

import numpy as np

from ctibp.data.endpoints import TimeToEvent
from ctibp.data.types import Trial
from ctibp.evaluate.screen.contrasts import MIDDLE, Contrasts
from ctibp.evaluate.screen.predictive import quick_verdict
from ctibp.evaluate.screen.prognosis import fit_prognosis
from ctibp.evaluate.screen.screen import prognostic_tests
from ctibp.features.markers import Markers
from ctibp.outcomes.kinds import outcome_of
from ctibp.simulation.designs import SCENARIOS
from ctibp.simulation.outcomes import deal_outcomes, drop_out, rerandomize, unmeasured

Kind = Literal["feature", "column", "middle", "crossover", "sum", "corner"]
Experiment = Callable[[np.random.Generator], tuple[bool, ...]]

UNIFORM_EFFECT = -np.log(0.6)  # a benefit, in units of the outcome's scale
SMALLEST_SIDE = 0.2  # of the patients, for a column to define a planted subgroup
TESTED_CELLS = 30_000  # beyond this, only the columns closest to a planted subgroup are tested
TOGETHER: dict[Kind, int] = {"sum": 10, "corner": 4}  # columns that modify the effect, in these kinds of target
LOW = -1.0  # a corner's patients have no score below this
HIDDEN = {
    "a random 30% do well whatever their risk": SCENARIOS["cure"],
    "risk also varies for unmeasured reasons": SCENARIOS["frailty"],
    "the drug helps a random 40%": SCENARIOS["responders"],
}
DROPOUT = "risk is curved in one column, and controls who are high in it leave early"


@dataclass(frozen=True)
class Target:
    """Where an effect is planted: in a feature, or along some of a family's columns, drawn anew in each trial."""

    name: str
    kind: Kind
    share: float  # of the patients who are in the subgroup, on average
    markers: np.ndarray  # to draw from


@dataclass(frozen=True)
class Bench:
    contrasts: Contrasts
    trial: Trial  # with the real arms and outcomes
    risk: np.ndarray  # (patients,) a linear predictor from the real outcomes, with the arms' difference taken out
    fdr: float

    @property
    def markers(self) -> Markers:
        return self.contrasts.markers

    @property
    def uniform_effect(self) -> float:
        return UNIFORM_EFFECT * self._benefit

    def rerandomized(self, rng: np.random.Generator) -> tuple[bool, ...]:
        """Whether any predictive flag is raised when patients keep their outcomes but not their arms."""
        return (self._any_predictive(replace(self.trial, treated=self._new_arms(rng))),)

    def uniform(self, rng: np.random.Generator) -> tuple[bool, ...]:
        """Whether any predictive flag (given controls) and any prognostic one is raised if only the arm matters."""
        trial = self._dealt(0 * self.risk, self.uniform_effect, rng)
        prognostic = bool(self._prognostic(trial).any())
        return (self._any_predictive(trial), prognostic) if trial.controlled else (prognostic,)

    def hidden(self, cause: str, rng: np.random.Generator) -> tuple[bool, ...]:
        """Whether any predictive flag is raised when markers tell of risk alone, and something that none tells of."""
        design = HIDDEN[cause]
        risk, drug = unmeasured(design, np.zeros(len(self.risk)), np.log(design.effect), rng)
        harm = -np.sign(self._benefit)
        return (self._any_predictive(self._dealt(self.risk + harm * risk, -self._benefit * drug, rng)),)

    def dropout(self, rng: np.random.Generator) -> tuple[bool, ...]:
        """Whether any predictive flag is raised when the drug is inert, but loss to follow-up goes with risk."""
        x = self.markers.values[:, rng.choice(self.dropout_markers)]
        linear, _, square = SCENARIOS["dropout"].slopes
        trial = self._dealt(self.risk + linear * x + square * x**2, 0.0, rng)
        endpoint = drop_out(cast(TimeToEvent, trial.endpoint), x, trial.treated, rng)
        return (self._any_predictive(replace(trial, endpoint=endpoint)),)

    @property
    def dropout_markers(self) -> np.ndarray:
        """The columns that dropout may follow; none if the outcome has no time, or the trial no controls."""
        can_leave = self.trial.controlled and isinstance(self.trial.endpoint, TimeToEvent)
        return np.flatnonzero(self.markers.testable & ~self.markers.two_valued & (self.markers.family > 0) & can_leave)

    def planted(self, target: Target, effect: float, rng: np.random.Generator) -> tuple[bool, ...]:
        """Whether the marker is flagged when the drug has this effect in its subgroup, and none outside.

        For several columns together it is enough that the joint test fires. In a single arm the subgroup just does
        better, and the flag to look for is the prognostic one.
        """
        drawn = rng.choice(target.markers, TOGETHER.get(target.kind, 1), replace=False)
        owner, chances = self.markers.owner[drawn[0]], self._chances(target, drawn, rng)
        drug = effect * (rng.random(len(chances)) < chances)
        if not self.trial.controlled:
            return (bool(self._prognostic(self._dealt(0 * self.risk, drug, rng))[owner]),)
        masking = drug / outcome_of(self.trial).scale * self.trial.treated.mean() * (target.kind == "crossover")
        tested = self.contrasts.among(self._closest(drawn))
        level = self.fdr * tested.shares(tested.testable).sum()  # the others' share is not to be had
        joint, flagged = quick_verdict(tested, outcome_of(self._dealt(self.risk - masking, drug, rng)), level)
        return (joint if target.kind in TOGETHER else bool(flagged[owner]),)

    @property
    def _benefit(self) -> float:
        outcome = outcome_of(self.trial)
        return outcome.benefit * outcome.scale

    def _any_predictive(self, trial: Trial) -> bool:
        return bool(quick_verdict(self.contrasts, outcome_of(trial), self.fdr)[1].any())

    def _prognostic(self, trial: Trial) -> np.ndarray:
        return prognostic_tests(self.markers, outcome_of(trial)).q <= self.fdr

    def _new_arms(self, rng: np.random.Generator) -> np.ndarray:
        return rerandomize(self.trial.treated, self.trial.strata, rng)

    def _dealt(self, risk: np.ndarray, drug: np.ndarray | float, rng: np.random.Generator) -> Trial:
        treated = self._new_arms(rng)
        return replace(self.trial, treated=treated, endpoint=deal_outcomes(self.trial, risk, treated * drug, rng))

    def _chances(self, target: Target, drawn: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Of being in the subgroup. That of one column is the smaller side of its mean score."""
        if target.kind == "sum":
            return self.markers.values[:, drawn] @ rng.choice([-1, 1], len(drawn)) > 0
        if target.kind == "corner":
            return self.markers.values[:, drawn].min(axis=1) >= LOW
        if target.kind in ("feature", "middle"):
            side = (self.markers.middle if target.kind == "middle" else self.markers.group)(drawn[0]).membership
        else:
            side = np.where(self.markers.present[:, drawn[0]], self.markers.values[:, drawn[0]] > 0, np.nan)
            side = side if np.nanmean(side) <= 0.5 else 1 - side
        return np.where(np.isnan(side), np.nanmean(side), side)

    def _closest(self, drawn: np.ndarray) -> np.ndarray:
        """Columns unrelated to the subgroup keep their share of the budget, but can be spared the test."""
        values, chosen = self.markers.values, self.markers.family == 0
        closeness, count = np.abs(values[:, drawn].T @ values).max(axis=0), TESTED_CELLS // len(values)
        contenders = np.flatnonzero(closeness >= np.sort(closeness)[-count:][0])  # far quicker than to rank them all
        chosen[contenders[np.argsort(-closeness[contenders], kind="stable")[:count]]] = True
        return chosen | np.isin(self.markers.owner, self.markers.owner[drawn])


class Batch(NamedTuple):
    number: int  # the experiment's
    replicates: range


def run_batch(experiments: list[Experiment], seed: int, batch: Batch) -> list[tuple[bool, ...]]:
    """It lives apart from the command, so that a worker need not import the sampler or the figures."""
    return [experiments[batch.number](np.random.default_rng([seed, batch.number, each])) for each in batch.replicates]


def make_bench(trial: Trial, markers: Markers, fdr: float) -> Bench:
    arms, contrasts = outcome_of(trial).working_models()[0], Contrasts(markers)
    return Bench(contrasts, trial, fit_prognosis(arms, contrasts, trial.strata).linear, fdr)


def find_targets(bench: Bench) -> list[Target]:
    markers = bench.markers
    targets = [
        Target(group.name, "feature", float(np.nanmean(group.membership)), np.array([index]))
        for index, group in enumerate(markers.groups)
        if markers.testable[index]
    ]
    high = (markers.values > 0).sum(axis=0) / np.maximum(markers.counts, 1)
    shares, columns = np.minimum(high, 1 - high) * markers.testable, []
    for family in np.unique(markers.family[markers.family > 0]):
        if len(usable := np.flatnonzero((markers.family == family) & (shares >= SMALLEST_SIDE))):
            block = markers.measurements.columns[markers.column[usable[0]]].block
            name = f"one column of {block}" if block else "one column"
            columns.append(Target(name, "column", float(shares[usable].mean()), usable))
    return (
        targets + columns + (_other_shapes(bench.contrasts, columns[0]) if columns and bench.trial.controlled else [])
    )


def _other_shapes(contrasts: Contrasts, column: Target) -> list[Target]:
    targets = [replace(column, name=f"{column.name}, with no trend in the pooled arms", kind="crossover")]
    if len(bent := np.intersect1d(column.markers, contrasts.marker[contrasts.shape == MIDDLE])):
        share = float((contrasts.markers.parts(bent) == 1).sum() / contrasts.markers.counts[bent].sum())
        targets.append(Target(f"the middle of {column.name}", "middle", share, bent))
    for kind, count in TOGETHER.items():
        if len(markers := bent if kind == "corner" else column.markers) >= count:
            name = column.name.replace("one column", f"a {kind} of {count} columns")
            targets.append(Target(name, kind, 0.5, markers))
    return targets
