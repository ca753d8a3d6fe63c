"""How well each feature comes back from other patients: two disjoint halves are each searched and fitted afresh."""

from dataclasses import replace
from functools import partial

import numpy as np

from ctibp.features.ibp.align import aligned_scores, correlations
from ctibp.features.ibp.chain import Average
from ctibp.features.ibp.problem import Stage
from ctibp.features.ibp.projection import projected
from ctibp.features.ibp.sampling import first_draws, started_chain, substantial
from ctibp.features.types import Options
from ctibp.work import Executor

DRAWS_DIVISOR, FEWEST_DRAWS = 10, 10  # a half's chain only has to average its loadings
SPARE_FEATURES = 1  # that a half may have beyond the whole's
FEWEST_PATIENTS = 4  # in a layer, to be halved


def replicability(
    stage: Stage, found: Average, options: Options, seed: np.random.SeedSequence, executor: Executor
) -> np.ndarray:
    """(features,) the correlation between the scores that two halves' fits give all patients, averaged over splits.

    Features of the ordinary columns are refitted without the wide blocks, on which they do not load.
    """
    figures, columns = np.zeros(len(found.layer)), int((~stage.by_column(stage.wide)).sum())
    is_wide = np.count_nonzero(found.loadings[:, columns:], axis=1) > 0
    narrow = replace(found, loadings=found.loadings[:, :columns], variance=found.variance[:columns]).select(~is_wide)
    if stage.problem.eligible.min() < FEWEST_PATIENTS:
        return figures
    if not is_wide.all():
        figures[~is_wide] = _mean_agreement(stage.without_wide_blocks(), narrow, options, seed, executor)
    if is_wide.any():
        figures[is_wide] = _mean_agreement(stage, found, options, seed, executor)[is_wide]
    return figures


def _mean_agreement(
    stage: Stage, found: Average, options: Options, seed: np.random.SeedSequence, executor: Executor
) -> np.ndarray:
    options = replace(options, max_features=min(options.max_features, len(found.layer) + SPARE_FEATURES))
    agreements = executor.map(partial(_agreement, stage, found, options), seed.spawn(_splits(stage)))
    return np.clip(np.mean(list(agreements), axis=0), 0, 1)


def _splits(stage: Stage) -> int:
    cells = stage.start.size
    return 6 if cells < 30_000 else 4 if cells < 300_000 else 2 if cells < 3e6 else 1


def _agreement(stage: Stage, found: Average, options: Options, seed: np.random.SeedSequence) -> np.ndarray:
    rng = np.random.default_rng(seed)
    first = _first_half(stage, rng)
    halves = [_fit_half(stage, kept, found, options, rng) for kept in (first, ~first)]
    whole = projected(found, stage)
    one, other = (aligned_scores(whole, projected(half, stage)) for half in halves)
    return correlations(one, other).diagonal()


def _first_half(stage: Stage, rng: np.random.Generator) -> np.ndarray:
    """(patients,) bool; each arm is halved."""
    arms = np.diff([0, *stage.problem.eligible[::-1]])
    return np.concatenate([rng.permutation(count) % 2 == 0 for count in arms])


def _fit_half(stage: Stage, kept: np.ndarray, found: Average, options: Options, rng: np.random.Generator) -> Average:
    """The question is where a feature points, not whether half the patients would have been enough to spot it.

    So each patient counts twice. Among a wide block's columns that would make features of noise, so there each counts
    once, and the whole trial's features are among the starting points.
    """
    rows = np.repeat(np.flatnonzero(kept), 1 if stage.wide.any() else 2)
    chain, _ = started_chain(stage.of_patients(rows), options, rng, hints=found.score[:, rows])
    chain.run(max(FEWEST_DRAWS, first_draws(stage, options) // DRAWS_DIVISOR))
    return substantial(chain.average())
