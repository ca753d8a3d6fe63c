"""The posterior of both curves. Patients are pooled in bins, so a sweep costs the same in any trial."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from ctibp.compiled.regression import empty_rows
from ctibp.evaluate.benefit.curves.kernels.net import Axis, Net, Prior, empty_net
from ctibp.evaluate.benefit.curves.kernels.sweep import sweep
from ctibp.outcomes.likelihood import Layout, Likelihood
from ctibp.outcomes.likelihoods import likelihood_of
from ctibp.outcomes.outcome import Outcome
from ctibp.stats.ranks import bin_starts

BINS = 64
# In log ratios, or in standard deviations of a continuous outcome.
PRIOR = Prior(units=4.0, sharpness=20.0, weight=0.55, slope=0.4, constant=2.0)
CLIMBING, WARM_UP, SWEEPS_A_DRAW = 10, 40, 5


class Chain:
    def __init__(self, axis: Axis, likelihood: Likelihood, nets: Sequence[Net], seed: Sequence[int]) -> None:
        self.axis, self.likelihood, self.nets = axis, likelihood, nets
        self.rng = np.random.default_rng([*seed, *b"curves"])
        self.stream = self.rng.integers(1 << 63, size=1, dtype=np.uint64)
        self.rows = empty_rows(2 * len(axis.ranks), likelihood.are_counts)

    def advance(self, draws: int, climbing: bool = False) -> None:
        rows = self.rows._replace(climbing=climbing)
        for _ in range(draws):
            rows.slope[:], rows.curvature[:] = self.likelihood.draw(rows.predictor, self.rng)
            for net in self.nets:
                sweep(self.stream, self.axis, rows, net, SWEEPS_A_DRAW)


class Curves(NamedTuple):
    """Draws are (draws, bins), in the effect measure or its logarithm."""

    values: np.ndarray  # (bins,) the marker's median in each
    lowest: np.ndarray  # (bins,)
    highest: np.ndarray  # (bins,)
    patients: np.ndarray  # (bins,)
    prognosis: np.ndarray  # without the drug, against the average patient
    effect: np.ndarray


def fit_curves(outcome: Outcome, values: np.ndarray, chains: int, draws: int, seed: int) -> Curves:
    """`values` are NaN where missing, and vary."""
    known = np.flatnonzero(~np.isnan(values))
    ordered = np.sort(values[known])
    starts = np.r_[0, bin_starts(ordered, BINS)]
    sizes, bins = np.diff(starts, append=len(known)), np.searchsorted(ordered[starts], values[known], "right") - 1
    ranks, treated = (starts + sizes / 2) / len(known), outcome.treated[known]
    axis, share = Axis(*np.array([ranks, ndtri(ranks)], dtype=np.float32)), float(treated.mean())
    layout = Layout(known, bins + len(starts) * treated, np.repeat([False, True], len(starts)))
    likelihood = likelihood_of(outcome).of(outcome, layout, proportional=True)
    kept = np.empty((2, chains, draws, len(starts)))
    for number in range(chains):
        nets = [empty_net(PRIOR, coding, len(starts)) for coding in ((1.0, 1.0), (-share, 1 - share))]
        chain = Chain(axis, likelihood, nets, [seed, number])
        chain.advance(CLIMBING, climbing=True)
        chain.advance(WARM_UP - CLIMBING)
        for draw in range(draws):
            chain.advance(1)
            kept[:, number, draw] = [net.curve for net in nets]
    average, effect = likelihood.unit * kept.reshape(2, -1, len(starts))
    control = average - share * effect
    medians, lowest, highest = ordered[starts + np.array([sizes // 2, 0 * sizes, sizes - 1])]
    return Curves(medians, lowest, highest, sizes, control - (control @ sizes / len(known))[:, None], effect)
