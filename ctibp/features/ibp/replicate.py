"""How well each feature comes back from other patients: two disjoint halves are each searched and fitted afresh."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from ctibp.features.ibp.align import aligned_scores, correlations
from ctibp.features.ibp.average import Average
from ctibp.features.ibp.effort import effort, first_draws
from ctibp.features.ibp.problem import Stage
from ctibp.features.ibp.projection import projected
from ctibp.features.ibp.reported import LEAST_REPLICABILITY
from ctibp.features.ibp.sampling import started_chain, substantial
from ctibp.features.types import Options
from ctibp.work import Executor

DRAWS_DIVISOR, FEWEST_DRAWS = 10, 20  # a half's chain only has to average its loadings
SPARE_FEATURES = 1  # that a half may have beyond the whole's
USUAL_DEVIATION = 0.2  # between splits; it counts as one more split, since a few can agree by luck
FEWEST_PATIENTS = 4  # in a layer, to be halved


def replicability(
    stage: Stage, found: Average, wanted: np.ndarray, options: Options, seed: np.random.SeedSequence, executor: Executor
) -> np.ndarray:
    """(features,) the correlation between the scores that two halves' fits give all patients; 0 if not `wanted`.

    The question is where a feature points, not whether half the patients would have been enough to spot it, so each
    counts twice. But that also makes features of chance correlations, which take over parts of real ones. So a feature
    that falls short is tried with each patient counting once, and so is any of a wide block.
    """
    figures, columns = np.zeros(len(found.layer)), int((~stage.by_column(stage.wide)).sum())
    if stage.problem.eligible.min() < FEWEST_PATIENTS:
        return figures
    is_wide = np.count_nonzero(found.loadings[:, columns:], axis=1) > 0
    narrow = replace(found, loadings=found.loadings[:, :columns], variance=found.variance[:columns]).select(~is_wide)
    for copies in (2, 1):
        if (short := wanted & ~is_wide & (figures < LEAST_REPLICABILITY)).any():
            halves = Halves(stage.without_wide_blocks(), narrow, options, copies)
            figures[short] = halves.agreement(short[~is_wide], seed, executor).clip(figures[short])
    if (wide := wanted & is_wide).any():
        figures[wide] = Halves(stage, found, options, copies=1).agreement(wide, seed, executor)
    return figures


@dataclass(frozen=True)
class Halves:
    stage: Stage
    found: Average  # in all the patients
    options: Options
    copies: int  # of each patient

    def agreement(self, wanted: np.ndarray, seed: np.random.SeedSequence, executor: Executor) -> np.ndarray:
        """Of the `wanted` features, over more splits while their luck could decide whether one is reported."""
        fewest, most = effort(self.stage).splits
        agreements = self.split(seed.spawn(fewest), executor)[:, wanted]
        while len(agreements) < most and _is_in_doubt(agreements).any():
            agreements = np.vstack([agreements, self.split(seed.spawn(fewest), executor)[:, wanted]])
        return agreements.mean(axis=0).clip(0, 1)

    def split(self, seeds: list[np.random.SeedSequence], executor: Executor) -> np.ndarray:
        """(seeds, features) correlations."""
        halves: list[tuple[np.ndarray, np.random.SeedSequence]] = []
        for seed in seeds:
            first = _first_half(self.stage, np.random.default_rng(seed))
            halves += zip((first, ~first), seed.spawn(2), strict=True)
        scores = list(executor.map(partial(self._scores, projected(self.found, self.stage)), halves))
        return np.array([correlations(*pair).diagonal() for pair in zip(scores[::2], scores[1::2], strict=True)])

    def _scores(self, whole: Average, half: tuple[np.ndarray, np.random.SeedSequence]) -> np.ndarray:
        """Of all patients, from a fit to one half. In a wide block the whole's features are among its starts."""
        (kept, seed), room = half, min(self.options.max_features, len(whole.layer) + SPARE_FEATURES)
        stage, hints = self.stage.of_patients(kept, self.copies), self.found.score[:, kept].repeat(self.copies, axis=1)
        chain, _ = started_chain(stage, replace(self.options, max_features=room), np.random.default_rng(seed), hints)
        chain.run(max(FEWEST_DRAWS, first_draws(self.stage, self.options) // DRAWS_DIVISOR))
        return aligned_scores(whole, projected(substantial(chain.average()), self.stage))


def _is_in_doubt(agreements: np.ndarray) -> np.ndarray:
    """(features,) from (splits, features)."""
    error = np.sqrt((agreements.var(axis=0) + USUAL_DEVIATION**2 / len(agreements)) / (len(agreements) - 1))
    return np.abs(agreements.mean(axis=0) - LEAST_REPLICABILITY) < 2.5 * error


def _first_half(stage: Stage, rng: np.random.Generator) -> np.ndarray:
    """(patients,) bool; each arm is halved."""
    arms = np.diff([0, *stage.problem.eligible[::-1]])
    return np.concatenate([rng.permutation(count) % 2 == 0 for count in arms])
