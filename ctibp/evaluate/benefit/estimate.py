"""From one question to each patient's benefit, and the check of it."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from ctibp.evaluate.benefit.candidates import as_input, choose_markers
from ctibp.evaluate.benefit.check import FOLDS, HeldOut, deal_folds, held_out
from ctibp.evaluate.benefit.forest.fit import Schedule, fit_forest
from ctibp.evaluate.benefit.forest.inputs import Baseline, Binning
from ctibp.evaluate.benefit.forest.model import Forest, Prediction
from ctibp.evaluate.benefit.rules import Mimic, mimic, shares_explained
from ctibp.features.markers import Markers
from ctibp.outcomes.likelihoods import likelihood_of
from ctibp.outcomes.outcome import Outcome
from ctibp.work import SERIAL, Executor, Progress, no_progress

STAGE = "Growing forests"
LARGE = 5000  # patients
MANY_INPUTS = 50  # with more, the number of slopes wanders slowly, and intervals need longer chains
# For the forest itself and for each fold's: in smaller trials, and in large ones.
SCHEDULES = (
    (Schedule(chains=4, warm_up=200, draws=200, thinning=3), Schedule(chains=2, warm_up=150, draws=40, thinning=4)),
    (Schedule(chains=2, warm_up=300, draws=200, thinning=2), Schedule(chains=1, warm_up=200, draws=40, thinning=2)),
)


@dataclass(frozen=True)
class Benefit:
    forest: Forest
    prediction: Prediction  # for the whole cohort
    averages: np.ndarray  # (chains, draws) of the benefit, over the cohort
    spreads: np.ndarray  # (chains, draws) its standard deviation between patients
    shares: np.ndarray  # (inputs,) of the predictions' variance
    held_out: HeldOut  # for the question's patients
    mimic: Mimic | None


@dataclass(frozen=True)
class Grower:
    """Grows a forest from some of a question's patients, with every choice made on them alone."""

    outcome: Outcome
    baseline: Baseline  # of the question's patients
    markers: Markers  # their baseline columns
    seed: int

    def grow(self, patients: np.ndarray, schedule: Schedule, number: int = 0) -> Forest:
        observed = np.zeros(len(self.outcome.treated))
        observed[patients] = likelihood_of(self.outcome).observed_in(self.outcome, patients)
        chosen = np.flatnonzero(choose_markers(self.markers, observed, self.outcome.treated, patients))
        binning = Binning.of(self.baseline, [*self.baseline.derived, *map(partial(as_input, self.markers), chosen)])
        if not number and len(patients) <= LARGE and len(binning.inputs) > MANY_INPUTS:
            schedule = schedule._replace(warm_up=3 * schedule.warm_up, thinning=3 * schedule.thinning)
        return fit_forest(self.outcome, patients, binning, binning.bins(self.baseline), schedule, [self.seed, number])

    def grow_without(self, folds: np.ndarray, fold: int) -> Forest:
        """Fold -1 is nobody."""
        schedule = SCHEDULES[len(folds) > LARGE][fold >= 0]
        return self.grow(np.flatnonzero(folds != fold), schedule, fold + 1)

    def check(self, folds: np.ndarray, forests: list[Forest]) -> HeldOut:
        expected = np.empty((2, len(folds)))
        for fold, forest in enumerate(forests):
            found = forest.predict(self.baseline.of_patients(folds == fold))
            expected[:, folds == fold] = found.expected_control, found.expected_treated
        return held_out(self.outcome, expected, folds)


def estimate_benefit(
    outcome: Outcome,
    rows: np.ndarray,
    baseline: Baseline,
    markers: Markers,
    seed: int,
    executor: Executor = SERIAL,
    progress: Progress = no_progress,
) -> Benefit:
    """`baseline` and `markers` are the whole cohort's, and `rows` marks the outcome's patients in it."""
    grower = Grower(outcome, baseline.of_patients(rows), markers.of_patients(rows), seed)
    folds, forests = deal_folds(outcome.treated, seed), list[Forest]()
    progress(STAGE, 0, FOLDS + 1)
    for forest in executor.map(partial(grower.grow_without, folds), range(-1, FOLDS)):
        forests.append(forest)
        progress(STAGE, len(forests), FOLDS + 1)
    forest, chains = forests[0], SCHEDULES[len(folds) > LARGE][0].chains
    bins = forest.binning.bins(baseline)
    prediction, moments = forest.summarise(bins)
    shares = shares_explained(bins, prediction.benefit)
    rules = mimic(markers, prediction.benefit, _leading_markers(markers, forest, shares), seed)
    averages, spreads = moments.reshape(2, chains, -1)
    return Benefit(forest, prediction, averages, spreads, shares, grower.check(folds, forests[1:]), rules)


def _leading_markers(markers: Markers, forest: Forest, shares: np.ndarray) -> list[int]:
    numbers = {as_input(markers, marker): marker for marker in range(len(markers.column))}
    inputs = (forest.binning.inputs[k] for k in np.argsort(-shares, kind="stable"))
    return [numbers[each] for each in inputs if each in numbers]
