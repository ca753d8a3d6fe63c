"""Warm-up: a greedy search for a good starting point. None of its draws is kept.

Births from the prior seldom hit on a feature, so each round seeds continua from the residuals, keeps those that raise
the evidence, runs sweeps that turn them and find their shapes, and drops what has come to nothing.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ctibp.features.ibp.align import correlations
from ctibp.features.ibp.chain import Average, Chain, Newcomer, initial_state
from ctibp.features.ibp.kernels.state import CONTINUUM_SPREAD, LEAST_STRENGTH, Sparsity, State
from ctibp.features.ibp.kernels.sweep import CELLS, PARAMETERS, SCORES, SHAPES
from ctibp.features.ibp.problem import Stage
from ctibp.features.ibp.projection import projected
from ctibp.features.ibp.seeds import seed_scores
from ctibp.features.ibp.specific import belongs_to_the_treated
from ctibp.features.ibp.unmix import unmixed
from ctibp.features.ibp.variational import MeanField

SETTLING_CELLS, FEWEST_SWEEPS, MOST_SWEEPS = 5_000_000, 10, 100  # sweeps after a change, by the size of y
ASCENT_STEPS = 12
LONG_SHOT, LONG_SHOTS = -10.0, 2  # the bound understates the evidence, so sweeps get to try a few this far short
FEW_ANCHORS, MANY_ANCHORS = 512, 4096
CELL_DRAWS = 8
MOST_UNMIXINGS = 3
RELATED, DUPLICATE = 0.3, 0.8  # correlations of scores


class Candidate(NamedTuple):
    evidence: float
    newcomer: Newcomer
    loadings: np.ndarray  # on the columns that are being explored


def search(
    stage: Stage, max_features: int, rng: np.random.Generator, hints: np.ndarray | None = None
) -> tuple[State, bool]:
    """A state to sample from, and whether `max_features` held the search back.

    Ordinary columns go first and keep their features closed to wide blocks, which could take them over.
    `hints` are (hints, patients) scores to try in wide blocks, beside the search's own seeds.
    """
    seeker = _Search(stage, max_features, rng, hints)
    capped = [seeker.explore(blocks) for blocks in stage.groups]
    return seeker.chain.state, any(capped)


class _Search:
    def __init__(self, stage: Stage, max_features: int, rng: np.random.Generator, hints: np.ndarray | None) -> None:
        self.stage, self.problem, self.max_features, self.rng = stage, stage.problem, max_features, rng
        self.hints = np.empty((0, stage.problem.patients)) if hints is None else hints
        self.chain = Chain(stage.problem, initial_state(stage, max_features, rng))
        self.sweeps = int(np.clip(SETTLING_CELLS // stage.start.size, FEWEST_SWEEPS, MOST_SWEEPS))
        self.blocks, self.scope = stage.groups[0], SCORES
        self.chain.run(FEWEST_SWEEPS, PARAMETERS)
        self.average = self.chain.average()

    @property
    def own(self) -> np.ndarray:
        """(features,) whether each may load on the blocks that are being explored."""
        return self.chain.state.sparsity.rate[self.chain.features, self.blocks].max(axis=1) > 0

    @property
    def is_wide(self) -> bool:
        return bool(self.stage.wide[self.blocks[0]])

    def explore(self, blocks: np.ndarray) -> bool:
        """Add the features of a group of blocks. Returns whether there was no room for one.

        They stay continua at first, which turn freely: an early group would lock a blend of several features in.
        """
        self.blocks, self.scope = blocks, SCORES
        capped = self._grow(FEW_ANCHORS)
        self.scope = SHAPES
        if self.own.any():
            self._settle()
        capped = capped or self._grow(MANY_ANCHORS)
        for _ in range(MOST_UNMIXINGS):
            if not self._unmix():
                break
        if not self.stage.is_single_arm and self.own.any():
            self._hand_to_the_treated()
        return capped

    def _hand_to_the_treated(self) -> None:
        features = np.flatnonzero(self.own & belongs_to_the_treated(self.average, self.stage))
        if features.size:
            scores = _standardised(self.average.score[features, : self.problem.eligible[1]])
            sparsities = [rows[self.chain.features][features] for rows in self.chain.state.sparsity]
            self.chain.remove(features)
            for score, *sparsity in zip(scores, *sparsities, strict=True):
                self.chain.add(Newcomer(1, score, Sparsity(*sparsity)))
            self._settle()

    def _unmix(self) -> bool:
        changed, scores = False, projected(self.average, self.stage).score
        for layer, patients in enumerate(self.problem.eligible):
            features = np.flatnonzero(self.own & (self.average.layer == layer))
            for index, members in unmixed(scores[features, :patients]):
                self.chain.regroup(features[index], members, spread=0.3)
                changed = True
        if changed:
            self._settle()
        return changed

    def _grow(self, anchors: int) -> bool:
        """Until a round adds nothing that lasts. Returns whether there was no room for a feature."""
        capped, most = False, -1
        while self.own.sum() > most and not capped:
            most, found = self.own.sum(), self._find_features(anchors)
            room = max(0, min(self.max_features - most, len(self.chain.state.layer) - self.chain.features.stop))
            capped = bool(sum(candidate.evidence > 0 for candidate in found) > room)
            for candidate in found[:room]:
                self.chain.add(candidate.newcomer)
            if found[:room]:
                self._settle()
        return capped

    def _settle(self) -> None:
        self.chain.run(3, PARAMETERS)
        self.chain.run(self.sweeps, self.scope)
        self.chain.run(self.sweeps, self.scope)
        self.average = self.chain.average()
        if (spent := self._is_spent(self.average)).any():
            self.chain.remove(np.flatnonzero(spent))
            self._settle()

    def _is_spent(self, average: Average) -> np.ndarray:
        """Too weak, or of earlier blocks and found again here, where it can use their columns too."""
        repeated = (np.abs(correlations(average.score, average.score[self.own])) > DUPLICATE).any(axis=1)
        return (average.strength < LEAST_STRENGTH / 2) | (repeated & ~self.own)

    def _find_features(self, most_anchors: int) -> list[Candidate]:
        """Unrelated candidates, best first."""
        found: list[Candidate] = []
        for candidate in sorted(self._candidates(most_anchors), key=lambda candidate: -candidate.evidence):
            bar = LONG_SHOT if sum(other.evidence <= 0 for other in found) < LONG_SHOTS else 0
            if candidate.evidence > bar and not any(_related(candidate, other) for other in found):
                found.append(candidate)
        return found

    def _candidates(self, most_anchors: int) -> Iterator[Candidate]:
        stage, columns = self.stage, self.stage.columns_of(self.blocks)
        residuals, source = self._residuals(columns), stage.links.source[columns]
        for layer in reversed(
            range(stage.is_single_arm * (len(self.problem.eligible) - 1), len(self.problem.eligible))
        ):
            if layer == 0:  # columns that controls lack cannot show that a feature is common to both arms
                residuals[stage.by_column(stage.treated_only)[columns]] = 0
            patients = np.flatnonzero(stage.observed[columns, : self.problem.eligible[layer]].any(axis=0))
            if len(patients) < 3:
                continue
            arms = np.split(patients, np.searchsorted(patients, self.problem.eligible[1:]))
            y = _side_by_side([_standardised(residuals[:, arm]) for arm in arms if len(arm)])
            seeds = seed_scores(y, source, self.rng.permutation(len(y))[:most_anchors])
            if self.is_wide:
                seeds = np.vstack([seeds, _standardised(self.hints[:, patients])])
            fits = MeanField(y, seeds, self.is_wide, ASCENT_STEPS)
            for start, evidence in enumerate(fits.evidence()):
                if len(np.unique(source[fits.marks[start] > 0.5])) > 1 or fits.background[start] > 0:
                    yield Candidate(evidence, self._newcomer(fits, start, layer, patients), fits.loadings[start])

    def _residuals(self, columns: slice) -> np.ndarray:
        """Averaged over a few draws of the cells that are not observed exactly, and 0 for the missing ones."""
        state, used = self.chain.state, self.chain.features.stop
        latent = np.flatnonzero((np.diff(self.problem.cells.start) | ~self.problem.learns_variance)[columns])
        residuals = state.y[columns].copy()
        for _ in range(CELL_DRAWS - 1):
            self.chain.run(1, CELLS)
            residuals[latent] += state.y[columns][latent]
        residuals[latent] /= CELL_DRAWS
        residuals -= state.loadings[:used, columns].T @ state.design[:used]
        residuals[:, : self.problem.patients] *= self.stage.observed[columns]
        return residuals

    def _newcomer(self, fits: MeanField, start: int, layer: int, patients: np.ndarray) -> Newcomer:
        stage, blocks = self.stage, self.problem.blocks
        score = self.rng.standard_normal(self.problem.eligible[layer])
        score[patients] = fits.score[start] + np.sqrt(fits.doubt[start]) * score[patients]
        explored = np.isin(np.arange(len(stage.wide)), self.blocks)
        is_open = (explored | ~stage.wide | ~blocks.optional) & (~stage.treated_only | (layer == 1))
        rate = np.where(explored, fits.rate[start], 1 / (1 + blocks.sparsity)) * is_open
        slab = np.where(explored, fits.slab[start] / CONTINUUM_SPREAD**2, self.problem.priors.slab)
        learned = np.sqrt(fits.background[start] / fits.slab[start])
        return Newcomer(layer, score, Sparsity(rate, slab, np.where(stage.wide, explored * learned, blocks.background)))


def _standardised(rows: np.ndarray) -> np.ndarray:
    rows = np.ascontiguousarray(rows, dtype=np.float32)
    rows -= rows.mean(axis=1, keepdims=True)
    rows /= np.sqrt(np.einsum("dn,dn->d", rows, rows) / rows.shape[1])[:, None] + 1e-6
    return rows


def _side_by_side(parts: list[np.ndarray]) -> np.ndarray:
    return np.hstack(parts) if len(parts) > 1 else parts[0]


def _related(a: Candidate, b: Candidate) -> bool:
    shared = min(len(a.newcomer.score), len(b.newcomer.score))
    overlap = a.loadings @ b.loadings / np.linalg.norm(a.loadings) / np.linalg.norm(b.loadings)
    correlation = correlations(a.newcomer.score[None, :shared], b.newcomer.score[None, :shared])[0, 0]
    return max(abs(overlap), abs(correlation)) > RELATED
