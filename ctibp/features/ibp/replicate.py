"""How well each feature comes back from other patients: two disjoint halves are each searched and fitted afresh."""

from dataclasses import replace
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

DRAWS_DIVISOR, FEWEST_DRAWS = 10, 10  # a half's chain only has to average its loadings
SPARE_FEATURES = 1  # that a half may have beyond the whole's
USUAL_DEVIATION = 0.2  # between splits; it counts as one more split, since a few can agree by luck
FEWEST_PATIENTS = 4  # in a layer, to be halved


def replicability(
    stage: Stage, found: Average, wanted: np.ndarray, options: Options, seed: np.random.SeedSequence, executor: Executor
) -> np.ndarray:
    """(features,) the correlation between the scores that two halves' fits give all patients; 0 if not `wanted`.

    Features of the ordinary columns are refitted without the wide blocks, on which they do not load.
    """
    figures, columns = np.zeros(len(found.layer)), int((~stage.by_column(stage.wide)).sum())
    if stage.problem.eligible.min() < FEWEST_PATIENTS:
        return figures
    is_wide = np.count_nonzero(found.loadings[:, columns:], axis=1) > 0
    if wanted[~is_wide].any():
        narrow = replace(found, loadings=found.loadings[:, :columns], variance=found.variance[:columns])
        figures[~is_wide] = _mean_agreement(
            stage.without_wide_blocks(), narrow.select(~is_wide), wanted[~is_wide], options, seed, executor
        )
    if wanted[is_wide].any():
        figures[is_wide] = _mean_agreement(stage, found, wanted & is_wide, options, seed, executor)[is_wide]
    return wanted * figures


def _mean_agreement(
    stage: Stage, found: Average, wanted: np.ndarray, options: Options, seed: np.random.SeedSequence, executor: Executor
) -> np.ndarray:
    """Over more splits while the luck of the splits could decide whether a wanted feature is reported."""
    options = replace(options, max_features=min(options.max_features, len(found.layer) + SPARE_FEATURES))
    fewest, most = effort(stage).splits
    agreements: list[np.ndarray] = []
    while len(agreements) < fewest or (len(agreements) < most and _is_in_doubt(np.array(agreements))[wanted].any()):
        agreements += _agreements(stage, found, options, seed.spawn(fewest), executor)
    return np.clip(np.mean(agreements, axis=0), 0, 1)


def _is_in_doubt(agreements: np.ndarray) -> np.ndarray:
    """(features,) from (splits, features)."""
    error = np.sqrt((agreements.var(axis=0) + USUAL_DEVIATION**2 / len(agreements)) / (len(agreements) - 1))
    return np.abs(agreements.mean(axis=0) - LEAST_REPLICABILITY) < 2.5 * error


def _agreements(
    stage: Stage, found: Average, options: Options, seeds: list[np.random.SeedSequence], executor: Executor
) -> list[np.ndarray]:
    """For each seed's split, (features,)."""
    halves: list[tuple[np.ndarray, np.random.SeedSequence]] = []
    for seed in seeds:
        first = _first_half(stage, np.random.default_rng(seed))
        halves += zip((first, ~first), seed.spawn(2), strict=True)
    scores = list(executor.map(partial(_scores_from_half, stage, found, projected(found, stage), options), halves))
    return [correlations(one, other).diagonal() for one, other in zip(scores[::2], scores[1::2], strict=True)]


def _first_half(stage: Stage, rng: np.random.Generator) -> np.ndarray:
    """(patients,) bool; each arm is halved."""
    arms = np.diff([0, *stage.problem.eligible[::-1]])
    return np.concatenate([rng.permutation(count) % 2 == 0 for count in arms])


def _scores_from_half(
    stage: Stage, found: Average, whole: Average, options: Options, half: tuple[np.ndarray, np.random.SeedSequence]
) -> np.ndarray:
    kept, seed = half
    fitted = _fit_half(stage, kept, found, options, np.random.default_rng(seed))
    return aligned_scores(whole, projected(fitted, stage))


def _fit_half(stage: Stage, kept: np.ndarray, found: Average, options: Options, rng: np.random.Generator) -> Average:
    """The question is where a feature points, not whether half the patients would have been enough to spot it.

    So each patient counts twice. Among a wide block's columns that would make features of noise, so there each counts
    once, and the whole trial's features are among the starting points.
    """
    copies = 1 if stage.wide.any() else 2
    hints = found.score[:, kept].repeat(copies, axis=1)
    chain, _ = started_chain(stage.of_patients(kept, copies), options, rng, hints)
    chain.run(max(FEWEST_DRAWS, first_draws(stage, options) // DRAWS_DIVISOR))
    return substantial(chain.average())
