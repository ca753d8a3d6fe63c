"""Runs the forest's chains."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ctibp.compiled.regression import empty_rows
from ctibp.evaluate.benefit.allocation import allocation
from ctibp.evaluate.benefit.forest.inputs import Binning
from ctibp.evaluate.benefit.forest.kernels.state import BinnedInputs, ForestPart, Prior, empty_part, empty_scratch
from ctibp.evaluate.benefit.forest.kernels.sweep import sweep
from ctibp.evaluate.benefit.forest.model import Forest, PartDraws
from ctibp.outcomes.likelihood import Layout, Likelihood
from ctibp.outcomes.likelihoods import likelihood_of
from ctibp.outcomes.outcome import Outcome

# In log ratios, or in standard deviations of a continuous outcome.
PROGNOSIS = Prior(
    trees=30, rounds=1, splitting=0.5, windows=0.2, variety=10.0, scale=0.8, slopes=(0.3, 0.3), sloping=0.5, fixed=3.0
)
EFFECT = Prior(
    trees=5, rounds=4, splitting=0.6, windows=0.3, variety=4.0, scale=1.1, slopes=(0.25, 0.12), sloping=0.4, fixed=1.5
)
CLIMBING = 25  # the first sweeps of the warm-up


class Schedule(NamedTuple):
    chains: int
    warm_up: int  # sweeps
    draws: int  # kept from each chain
    thinning: int


class Chain:
    def __init__(
        self, design: BinnedInputs, likelihood: Likelihood, parts: Sequence[ForestPart], seed: Sequence[int]
    ) -> None:
        self.design, self.likelihood, self.parts = design, likelihood, parts
        self.rng = np.random.default_rng([*seed, *b"forest"])
        self.stream = self.rng.integers(1 << 63, size=1, dtype=np.uint64)
        patients = design.bins.shape[1]
        self.rows, self.scratch = empty_rows(patients, likelihood.are_counts), empty_scratch(patients)

    def advance(self, sweeps: int, climbing: bool = False) -> None:
        rows = self.rows._replace(climbing=climbing)
        for _ in range(sweeps):
            rows.slope[:], rows.curvature[:] = self.likelihood.draw(rows.predictor, self.rng)
            for part in self.parts:
                sweep(self.stream, self.design, rows, part, self.scratch)


def fit_forest(
    outcome: Outcome, patients: np.ndarray, binning: Binning, bins: np.ndarray, schedule: Schedule, seed: Sequence[int]
) -> Forest:
    """Learn from the outcomes of these patients alone. `bins` has everyone's."""
    patients = patients[np.argsort(outcome.treated[patients], kind="stable")]
    treated, kind = outcome.treated[patients], likelihood_of(outcome)
    design, share = binning.design(bins[:, patients], int((~treated).sum())), float(treated.mean())
    # Where strata were allocated in different ratios, this term keeps their prognosis out of the effect.
    terms = np.array([np.ones(len(patients)), allocation(outcome)[patients] - outcome.treated.mean()])
    likelihood = kind.of(outcome, Layout(patients, np.arange(len(patients)), treated), proportional=False)
    kept = []
    for number in range(schedule.chains):
        prognosis = empty_part(PROGNOSIS, (1.0, 1.0), terms, len(bins))
        effect = empty_part(EFFECT, (-share, 1 - share), terms[:1], len(bins))
        chain = Chain(design, likelihood, (prognosis, effect), [*seed, number])
        chain.advance(CLIMBING, climbing=True)
        chain.advance(schedule.warm_up - CLIMBING)
        for _ in range(schedule.draws):
            chain.advance(schedule.thinning)
            kept.append((PartDraws.of(prognosis), PartDraws.of(effect), likelihood.baseline.copy()))
    prognoses, effects, baselines = zip(*kept, strict=True)
    draws = PartDraws.joined(prognoses), PartDraws.joined(effects), np.array(baselines)
    return Forest(outcome.trial.endpoint.kind, kind.direction(outcome), share, binning, *draws)
