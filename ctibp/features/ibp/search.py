"""Warm-up: a greedy search for a good starting point. None of its draws is kept.

Births from the prior seldom hit on a feature, so each round seeds continua from the residuals, keeps those that raise
the evidence, runs sweeps that turn them and find their shapes, and drops what has come to nothing.
"""

import numpy as np

from ctibp.features.ibp.align import correlations
from ctibp.features.ibp.candidates import Candidate, Candidates, standardise
from ctibp.features.ibp.chain import Chain, Newcomer, initial_state
from ctibp.features.ibp.kernels.state import LEAST_STRENGTH, Sparsity, State
from ctibp.features.ibp.kernels.sweep import PARAMETERS, SCORES, SHAPES
from ctibp.features.ibp.problem import Stage
from ctibp.features.ibp.projection import projected
from ctibp.features.ibp.reported import MARKED
from ctibp.features.ibp.specific import belongs_to_the_treated
from ctibp.features.ibp.unmix import unmixed

SETTLING_CELLS, FEWEST_SWEEPS, MOST_SWEEPS = 5_000_000, 10, 100  # sweeps after a change, by the size of y
FEW_ANCHORS, MANY_ANCHORS = 2048, 4096  # together they hold six columns of a feature that has 50 of 48,000
MOST_UNMIXINGS = 3
SAMPLE_RATIO, FEWEST_SAMPLED = 5, 1500
DUPLICATE = 0.8  # a correlation of scores


def search(
    stage: Stage, max_features: int, rng: np.random.Generator, hints: np.ndarray | None = None
) -> tuple[State, bool]:
    """A state to sample from, and whether `max_features` held the search back.

    Ordinary columns go first and keep their features closed to wide blocks, which could take them over.
    `hints` are (hints, patients) scores to try in wide blocks, beside the search's own seeds.
    """
    hints = np.empty((0, stage.problem.patients), dtype=np.float32) if hints is None else hints
    seeker = _Search(stage, max_features, rng, hints)
    if stage.problem.patients > SAMPLE_RATIO * FEWEST_SAMPLED:
        seeker.start_from_a_sample()
    capped = [seeker.explore(blocks) for blocks in stage.groups]
    return seeker.chain.state, any(capped)


class _Search:
    def __init__(self, stage: Stage, max_features: int, rng: np.random.Generator, hints: np.ndarray) -> None:
        self.stage, self.problem, self.max_features, self.rng = stage, stage.problem, max_features, rng
        self.hints = hints
        self.chain = Chain(stage.problem, initial_state(stage, max_features, rng))
        self.sweeps = int(np.clip(SETTLING_CELLS // stage.start.size, FEWEST_SWEEPS, MOST_SWEEPS))
        # Among many patients, a feature too faint to report takes hundreds of sweeps to fade.
        self.least_strength = max(LEAST_STRENGTH / 2, MARKED**2 * stage.problem.patients)
        self.blocks, self.scope = stage.groups[0], SCORES
        self.chain.run(FEWEST_SWEEPS, PARAMETERS)
        self.average = self.chain.average()

    @property
    def own(self) -> np.ndarray:
        """(features,) whether each may load on the blocks that are being explored."""
        return self.chain.state.sparsity.rate[self.chain.features, self.blocks].max(axis=1) > 0

    def start_from_a_sample(self) -> None:
        """A sweep moves a shape by about its standard error, so few patients cover the long way faster than many."""
        copies = self.stage.copies
        kept = (self.rng.random(self.problem.patients // copies) < 1 / SAMPLE_RATIO).repeat(copies)
        kept[: self.problem.eligible[-1]][:copies] = True  # no layer is empty
        sample = self.stage.of_patients(kept, 1)
        chain = Chain(sample.problem, search(sample, self.max_features, self.rng, self.hints[:, kept])[0])
        chain.run(MOST_SWEEPS, SHAPES)
        self.chain.take_parameters(chain.state, self.rng)
        self.chain.run(FEWEST_SWEEPS, SCORES)
        self.average = self.chain.average()

    def explore(self, blocks: np.ndarray) -> bool:
        """Add the features of a group of blocks. Returns whether there was no room for one.

        They stay continua at first, which turn freely: an early group would lock a blend of several features in.
        """
        self.blocks, self.scope = blocks, SCORES
        candidates = Candidates(self.stage, blocks, self.chain, self.rng)
        if candidates.is_wide:
            self._add(candidates.broad(self.room))
        capped = self._grow(candidates, FEW_ANCHORS)
        self.scope = SHAPES
        if self.own.any():
            self._settle()
        capped = capped or self._grow(candidates, MANY_ANCHORS)
        for _ in range(MOST_UNMIXINGS):
            if not self._unmix():
                break
        if not self.stage.is_single_arm and self.own.any():
            self._hand_to_the_treated()
        return capped

    def _hand_to_the_treated(self) -> None:
        features = np.flatnonzero(self.own & belongs_to_the_treated(self.average, self.stage))
        if features.size:
            scores = standardise(self.average.score[features, : self.problem.eligible[1]])
            sparsities = [rows[self.chain.features][features] for rows in self.chain.state.sparsity]
            self.chain.remove(features)
            for score, *sparsity in zip(scores, *sparsities, strict=True):
                self.chain.add(Newcomer(1, score, Sparsity(*sparsity)))
            self._settle()

    def _unmix(self) -> bool:
        changed, scores = False, projected(self.average, self.stage).score
        for layer, patients in enumerate(self.problem.eligible):
            features = np.flatnonzero(self.own & (self.average.layer == layer))
            for index, members in unmixed(scores[features, :patients], self.stage.copies):
                self.chain.regroup(features[index], members, spread=0.3)
                changed = True
        if changed:
            self._settle()
        return changed

    @property
    def room(self) -> int:
        """For more features of these blocks."""
        most = min(self.max_features, self.problem.blocks.room[self.blocks[0]])
        return max(0, min(most - self.own.sum(), len(self.chain.state.layer) - self.chain.features.stop))

    def _grow(self, candidates: Candidates, anchors: int) -> bool:
        """Until a round adds nothing that lasts. Returns whether `max_features` left no room for a feature."""
        most, block_room = -1, self.problem.blocks.room[self.blocks[0]]
        while most < self.own.sum() < block_room:
            most, found = self.own.sum(), candidates.seeded(anchors, self.hints)
            is_full = sum(candidate.evidence > 0 for candidate in found) > self.room
            self._add(found)
            if is_full:
                return bool(self.max_features < block_room)
        return False

    def _add(self, found: list[Candidate]) -> None:
        if added := found[: self.room]:
            for candidate in added:
                self.chain.add(candidate.newcomer)
            self._settle()

    def _settle(self) -> None:
        self.chain.run(3, PARAMETERS)
        self.chain.run(self.sweeps, self.scope)
        self.chain.run(self.sweeps, self.scope)
        self.average = self.chain.average()
        repeated = self._hand_over_repeated()
        spent = repeated | (self.average.strength < self.least_strength)
        self.chain.remove(np.flatnonzero(spent))
        self.average = self.average.select(~spent)
        if repeated.any():
            self._settle()

    def _hand_over_repeated(self) -> np.ndarray:
        """(features,) of earlier blocks and found again here. The new one is opened to their columns too."""
        scores, own = self.average.score, np.flatnonzero(self.own)
        is_same = (np.abs(correlations(scores, scores[own])) > DUPLICATE) & ~self.own[:, None]
        for earlier, later in np.argwhere(is_same):
            self.chain.open_like(own[later], earlier, self.stage.wide)
        return is_same.any(axis=1)
