"""Warm-up: a greedy search for a good starting point. None of its draws is kept.

Births from the prior almost never hit on a feature, so each round seeds candidates from the residuals, keeps those
that raise the evidence, recombines related features, runs Gibbs sweeps, and drops what has come to nothing.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ctibp.features.ibp.align import correlations, is_supported
from ctibp.features.ibp.chain import Average, Chain, initial_state
from ctibp.features.ibp.kernels.state import FEWEST_COLUMNS, LEAST_STRENGTH, State
from ctibp.features.ibp.kernels.sweep import CELLS, MEMBERSHIPS, PARAMETERS
from ctibp.features.ibp.links import NO_LEVEL
from ctibp.features.ibp.problem import Stage
from ctibp.features.ibp.recombine import recombinations
from ctibp.features.ibp.seeds import seed_memberships
from ctibp.features.ibp.variational import ascend

MOST_RECOMBINATIONS = 3  # in a round
PATIENCE = 2  # rounds in a row that may find nothing
SWEEPS = 20
LONG_SHOT = -10.0  # the bound understates the evidence, so Gibbs sweeps get to try a candidate this far short
FEW_ANCHORS, MANY_ANCHORS = 512, 4096
CELL_DRAWS = 6
LEVEL_SHARE = 0.75  # the evidence on a categorical is spread over its levels, and each alone would look too weak
DUPLICATE = 0.8  # a correlation of memberships


class Candidate(NamedTuple):
    evidence: float
    layer: int
    membership: np.ndarray  # of the layer's patients
    columns: slice | np.ndarray
    loadings: np.ndarray  # on those columns, in units of the noise


def search(stage: Stage, max_features: int, rng: np.random.Generator) -> tuple[State, bool]:
    """A state to sample from, and whether `max_features` held the search back.

    Ordinary columns go first and keep their features to themselves, or a wide block could take them over.
    """
    seeker = _Search(stage, max_features, rng)
    capped = [seeker.explore(blocks) for blocks in stage.groups]
    return seeker.chain.state, any(capped)


def pilot_search(stage: Stage, max_features: int) -> Average:
    """Of the ordinary columns. Like the links, what it finds shapes the model, so it ignores the seed."""
    seeker = _Search(stage, max_features, np.random.default_rng(0))
    seeker.explore(stage.groups[0])
    return seeker.average


class _Search:
    def __init__(self, stage: Stage, max_features: int, rng: np.random.Generator) -> None:
        self.stage, self.problem, self.max_features, self.rng = stage, stage.problem, max_features, rng
        self.chain = Chain(stage.problem, initial_state(stage, max_features, rng))
        self.blocks = stage.groups[0]
        self._settle()

    @property
    def own(self) -> np.ndarray:
        """(features,) whether each may load on the blocks that are being explored."""
        return self.chain.state.rate[self.chain.features, self.blocks].max(axis=1) > 0

    def explore(self, blocks: np.ndarray) -> bool:
        """Add the features of a group of blocks. Returns whether there was no room for one."""
        self.blocks, most, idle, capped = blocks, 0, 0, False
        while idle < PATIENCE and not capped:
            found = self._find_features(MANY_ANCHORS if idle else FEW_ANCHORS)
            room = max(0, self.max_features - self.own.sum())
            capped = bool(sum(candidate.evidence > 0 for candidate in found) > room)
            for candidate in found[:room]:
                self._add(candidate)
            if found[:room]:
                self._settle()
            for _ in range(MOST_RECOMBINATIONS):
                if not self._recombine(splits=idle > 0 and room > 0):
                    break
            idle, most = 0 if self.own.sum() > most else idle + 1, max(most, self.own.sum())
        return capped

    def _settle(self) -> None:
        self.chain.run(3, PARAMETERS)
        self.chain.run(SWEEPS // 2, MEMBERSHIPS)
        self.chain.run(SWEEPS // 2, MEMBERSHIPS)
        self.average = self.chain.average()
        spent = ~is_supported(self.average, self.stage, certainty=0.6, strength=LEAST_STRENGTH / 2)
        # A feature of earlier blocks gives way to the same one found here, which can use their columns too.
        membership = self.average.membership
        spent |= ~self.own & (np.abs(correlations(membership, membership[self.own])) > DUPLICATE).any(axis=1)
        if spent.any():
            self.chain.remove(np.flatnonzero(spent))
            self._settle()

    def _residuals(self, columns: slice) -> np.ndarray:
        """In units of the noise, and averaged over a few draws of the cells that are not observed exactly."""
        state, used = self.chain.state, self.chain.features.stop
        latent = np.flatnonzero((np.diff(self.problem.cell_start) | ~self.problem.learns_variance)[columns])
        residuals = state.y[columns].copy()
        for _ in range(CELL_DRAWS - 1):
            self.chain.run(1, CELLS)
            residuals[latent] += state.y[columns][latent]
        residuals[latent] /= CELL_DRAWS
        residuals -= state.loadings[:used, columns].T @ state.design[:used]
        residuals /= np.sqrt(state.variance[columns, None])
        # Averaging takes variance from missing and discrete cells, and their columns would look too quiet. A rare
        # level gets only some of it back, or it would pass for a feature.
        observed = self.stage.observed[columns][latent]
        kept = (residuals[latent] ** 2).sum(axis=1) / self.problem.patients
        expected = observed + (1 - observed) / CELL_DRAWS
        share = np.where(self.stage.continuous[columns][latent], expected, np.clip(kept, 0.65 * expected, expected))
        share *= np.where(self.stage.links.level[columns][latent] == NO_LEVEL, 1, LEVEL_SHARE)
        residuals[latent] /= np.sqrt(share)[:, None]
        return residuals

    def _find_features(self, most_anchors: int) -> list[Candidate]:
        """Unrelated candidates, best first."""
        found: list[Candidate] = []
        for candidate in sorted(self._candidates(most_anchors), key=lambda candidate: -candidate.evidence):
            bar = LONG_SHOT if sum(other.evidence <= 0 for other in found) < 2 else 0
            if candidate.evidence > bar and not any(_related(candidate, other) for other in found):
                found.append(candidate)
        return found

    def _candidates(self, most_anchors: int) -> Iterator[Candidate]:
        stage, columns = self.stage, self.stage.columns_of(self.blocks)
        residuals, source = self._residuals(columns), stage.links.source[columns]
        # A discrete column's averaged residuals are no guide to its variance.
        least_noise = np.where(stage.continuous, self.problem.least_noise / self.chain.state.variance, 1)[columns]
        for layer, patients in reversed(list(enumerate(self.problem.eligible))):
            if layer == 0:  # columns that controls lack cannot show that a feature is common to both arms
                residuals[stage.by_column(stage.treated_only)[columns]] = 0
            y = residuals[:, :patients]
            seeds = seed_memberships(y, source, self.rng.permutation(len(y))[:most_anchors])
            fits = ascend(y, least_noise, len(y), seeds[:, None], steps=12)
            for evidence, q, loadings in zip(fits.evidence, fits.membership, fits.loadings, strict=True):
                if len(np.unique(source[loadings[0] != 0])) >= FEWEST_COLUMNS:
                    yield Candidate(float(evidence), layer, q[0], columns, loadings[0])

    def _recombine(self, splits: bool) -> bool:
        moves = list(recombinations(self.average, self.stage, self.own, splits))
        if not moves:
            return False
        self.chain.remove(np.concatenate([move.replaced for move in moves]))
        for move in moves:
            for membership, loadings in zip(move.membership, move.loadings, strict=True):
                self._add(Candidate(0, self.average.layer[move.replaced[0]], membership, move.columns, loadings))
        self._settle()
        return True

    def _add(self, candidate: Candidate) -> None:
        members = self.rng.random(len(candidate.membership)) < candidate.membership
        if members.any() and not members.all():
            loadings = np.zeros_like(self.chain.state.variance)
            loadings[candidate.columns] = candidate.loadings * np.sqrt(self.chain.state.variance[candidate.columns])
            if members.mean() > 0.5:
                members, loadings = ~members, -loadings
            blocks = np.union1d(self.stage.groups[0], self.blocks)
            blocks = blocks if candidate.layer == 1 else blocks[~self.stage.treated_only[blocks]]
            self.chain.add(candidate.layer, members, loadings, blocks)


def _related(a: Candidate, b: Candidate) -> bool:
    shared = min(len(a.membership), len(b.membership))
    overlap = abs(a.loadings @ b.loadings) / np.linalg.norm(a.loadings) / np.linalg.norm(b.loadings)
    return overlap > 0.3 or abs(correlations(a.membership[None, :shared], b.membership[None, :shared])[0, 0]) > 0.3
