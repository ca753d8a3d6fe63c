"""A fitted forest: its posterior draws, and what they expect of any patient."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ctibp.evaluate.benefit.forest.inputs import Baseline, Binning
from ctibp.evaluate.benefit.forest.kernels.predict import Nodes, add_trees
from ctibp.evaluate.benefit.forest.kernels.state import ABSENT, LEAF, ForestPart
from ctibp.outcomes.likelihoods import LIKELIHOODS
from ctibp.stats.bootstrap import percentiles
from ctibp.work import chunks


class PartDraws(NamedTuple):
    """Of one part."""

    constant: np.ndarray  # (draws,) float32
    slopes: np.ndarray  # (draws, inputs) float32
    nodes: Nodes

    @classmethod
    def of(cls, part: ForestPart) -> "PartDraws":
        """The current state, as one draw. A tree without a split is a constant."""
        bare, values = part.split[:, 1] == LEAF, (part.scale * part.value).astype(np.float32)
        at = np.nonzero((part.split != ABSENT) & ~bare[:, None])
        draw, node = np.zeros(len(at[1]), dtype=np.int32), at[1].astype(np.uint8)
        nodes = Nodes(draw, node, part.split[at], part.rule[at], values[at])
        constant = np.array([part.fixed[0] + values[bare, 1].sum()], dtype=np.float32)
        return cls(constant, part.slopes[None].astype(np.float32), nodes)

    @classmethod
    def joined(cls, runs: Sequence["PartDraws"]) -> "PartDraws":
        constants, slopes, nodes = zip(*runs, strict=True)
        firsts = np.cumsum([0, *map(len, constants[:-1])], dtype=np.int32)
        nodes = tuple(each._replace(draw=each.draw + first) for each, first in zip(nodes, firsts, strict=True))
        joined = Nodes(*map(np.concatenate, zip(*nodes, strict=True)))
        return cls(np.concatenate(constants), np.concatenate(slopes), joined)

    def at(self, bins: np.ndarray, scores: np.ndarray) -> np.ndarray:
        """(draws, patients)."""
        totals = self.constant[:, None] + self.slopes @ scores
        add_trees(self.nodes, bins, np.empty(bins.shape[1], dtype=np.uint8), totals)
        return totals


class Prediction(NamedTuple):
    """(patients,) posterior means and 95% limits. A benefit is positive where the drug is better."""

    benefit: np.ndarray
    benefit_lower: np.ndarray
    benefit_upper: np.ndarray
    probability_of_benefit: np.ndarray
    expected_control: np.ndarray
    expected_treated: np.ndarray


@dataclass(frozen=True)
class Forest:
    kind: str  # of the endpoint
    direction: int  # 1 if a higher outcome is better, else -1
    share_treated: float
    binning: Binning
    prognosis: PartDraws
    effect: PartDraws
    baselines: np.ndarray  # (draws, ...) the likelihood's own parameters

    def predict(self, baseline: Baseline) -> Prediction:
        return self.summarise(self.binning.bins(baseline))[0]

    def summarise(self, bins: np.ndarray) -> tuple[Prediction, np.ndarray]:
        """Also each draw's mean and standard deviation of the benefit over these patients, as (2, draws)."""
        draws, patients = len(self.baselines), bins.shape[1]
        found, moments = np.empty((len(Prediction._fields), patients)), np.zeros((2, draws))
        for chunk in chunks(patients, draws):
            control, treated = self.expected(np.ascontiguousarray(bins[:, chunk]))
            benefit = self.direction * (treated - control).astype(float)
            moments += benefit.sum(axis=1), (benefit * benefit).sum(axis=1)
            found[0, chunk] = benefit.mean(axis=0)
            found[1:3, chunk] = percentiles(np.ascontiguousarray(benefit.T, dtype=np.float32)).T
            found[3:, chunk] = (benefit > 0).mean(axis=0), control.mean(axis=0), treated.mean(axis=0)
        mean, square = moments / max(patients, 1)
        return Prediction(*found), np.array([mean, np.sqrt(np.maximum(square - mean * mean, 0))])

    def expected(self, bins: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """(draws, patients) outcomes without the drug and with it."""
        scores, likelihood = self.binning.linear(bins), LIKELIHOODS[self.kind]
        effect = self.effect.at(bins, scores)
        control = self.prognosis.at(bins, scores) - self.share_treated * effect
        arms = (control, False), (control + effect, True)
        without, with_drug = (likelihood.expected(predictor, self.baselines, arm) for predictor, arm in arms)
        return without, with_drug
