"""Candidates for new features: continua that are fitted to what a chain's features leave of some blocks' columns."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from ctibp.features.ibp.align import correlations
from ctibp.features.ibp.chain import Chain, Newcomer
from ctibp.features.ibp.components import component_scores
from ctibp.features.ibp.kernels.state import CONTINUUM_SPREAD, Sparsity
from ctibp.features.ibp.kernels.sweep import CELLS
from ctibp.features.ibp.problem import Stage
from ctibp.features.ibp.seeds import seed_scores
from ctibp.features.ibp.variational import MeanField

ASCENT_STEPS = 12
LONG_SHOT, LONG_SHOTS = -10.0, 2  # the bound understates the evidence, so sweeps get to try a few this far short
CELL_DRAWS = 8
RELATED = 0.3  # a correlation of scores or of loadings

# Scores to start from, given the standardised residuals and the patients that they are of.
Starts = Callable[[np.ndarray, np.ndarray], np.ndarray]


class Candidate(NamedTuple):
    evidence: float
    newcomer: Newcomer
    loadings: np.ndarray  # on the columns that are being explored


class Candidates:
    """Each method gives the best first."""

    def __init__(self, stage: Stage, blocks: np.ndarray, chain: Chain, rng: np.random.Generator) -> None:
        self.stage, self.problem, self.chain, self.rng = stage, stage.problem, chain, rng
        self.explored, self.columns = np.isin(np.arange(len(stage.wide)), blocks), stage.columns_of(blocks)
        self.is_wide, self.source = bool(stage.wide[blocks[0]]), stage.links.source[self.columns]

    def broad(self, most: int) -> list[Candidate]:
        """From the principal components. An ascent would take them all to the first."""
        return self._ranked(lambda y, _: component_scores(y, most, self.rng), steps=1)

    def seeded(self, most_anchors: int, hints: np.ndarray) -> list[Candidate]:
        """Unrelated ones, from groups of correlated columns, and in a wide block from the `hints` too."""

        def starts(y: np.ndarray, patients: np.ndarray) -> np.ndarray:
            seeds = seed_scores(y, self.source, self.rng.permutation(len(y))[:most_anchors])
            return np.vstack([seeds, standardise(hints[:, patients])]) if self.is_wide else seeds

        found: list[Candidate] = []
        for candidate in self._ranked(starts, ASCENT_STEPS):
            has_room = candidate.evidence > 0 or sum(other.evidence <= 0 for other in found) < LONG_SHOTS
            if has_room and not any(_related(candidate, other) for other in found):
                found.append(candidate)
        return found

    def _ranked(self, starts: Starts, steps: int) -> list[Candidate]:
        found = []
        for layer, patients, y in self._layers():
            fits = MeanField(y, starts(y, patients), self.is_wide, steps)
            for start, evidence in enumerate(fits.evidence()):
                is_shared = len(np.unique(self.source[fits.marks[start] > 0.5])) > 1 or fits.background[start] > 0
                if is_shared and evidence > LONG_SHOT:
                    newcomer = self._newcomer(fits, start, layer, patients)
                    found.append(Candidate(evidence, newcomer, fits.loadings[start]))
        return sorted(found, key=lambda candidate: -candidate.evidence)

    def _layers(self) -> Iterator[tuple[int, np.ndarray, np.ndarray]]:
        """Each layer, its patients who have any of the columns, and their residuals, standardised within each arm."""
        stage, eligible, residuals = self.stage, self.problem.eligible, self._residuals()
        layers = [len(eligible) - 1] if stage.is_single_arm else [1, 0]
        for layer in layers:
            if layer == 0:  # columns that controls lack cannot show that a feature is common to both arms
                residuals[stage.by_column(stage.treated_only)[self.columns]] = 0
            patients = np.flatnonzero(stage.observed[self.columns, : eligible[layer]].any(axis=0))
            if len(patients) < 3:
                continue
            y = residuals if len(patients) == residuals.shape[1] else residuals.take(patients, axis=1)
            for arm in np.split(y, np.searchsorted(patients, eligible[1:]), axis=1):
                if arm.size:
                    standardise(arm)
            yield layer, patients, y

    def _residuals(self) -> np.ndarray:
        """Averaged over a few draws of the cells that are not observed exactly, and 0 for the missing ones."""
        state, used, patients = self.chain.state, self.chain.features.stop, self.problem.patients
        latent = np.flatnonzero(self.stage.is_drawn[self.columns])
        y = state.y[self.columns, :patients]
        residuals = -state.loadings[:used, self.columns].T @ state.design[:used, :patients]
        averaged = residuals[latent] + y[latent] / CELL_DRAWS
        for _ in range(CELL_DRAWS - 1):
            self.chain.run(1, CELLS)
            averaged += y[latent] / CELL_DRAWS
        residuals += y
        residuals[latent] = averaged
        residuals *= self.stage.observed[self.columns]
        return residuals

    def _newcomer(self, fits: MeanField, start: int, layer: int, patients: np.ndarray) -> Newcomer:
        stage, blocks, explored = self.stage, self.problem.blocks, self.explored
        score = self.rng.standard_normal(self.problem.eligible[layer])
        score[patients] = fits.score[start] + np.sqrt(fits.doubt[start]) * score[patients]
        is_open = (explored | ~stage.wide | ~blocks.optional) & (~stage.treated_only | (layer == 1))
        rate = np.where(explored, fits.rate[start], 1 / (1 + blocks.sparsity)) * is_open
        slab = np.where(explored, fits.slab[start] / CONTINUUM_SPREAD**2, self.problem.priors.slab)
        learned = np.sqrt(fits.background[start] / fits.slab[start])
        return Newcomer(layer, score, Sparsity(rate, slab, np.where(stage.wide, explored * learned, blocks.background)))


def standardise(rows: np.ndarray) -> np.ndarray:
    """In place."""
    rows -= rows.mean(axis=1, keepdims=True)
    rows /= np.sqrt(np.einsum("dn,dn->d", rows, rows) / rows.shape[1])[:, None] + 1e-6
    return rows


def _related(a: Candidate, b: Candidate) -> bool:
    shared = min(len(a.newcomer.score), len(b.newcomer.score))
    overlap = a.loadings @ b.loadings / np.linalg.norm(a.loadings) / np.linalg.norm(b.loadings)
    correlation = correlations(a.newcomer.score[None, :shared], b.newcomer.score[None, :shared])[0, 0]
    return max(abs(overlap), abs(correlation)) > RELATED
