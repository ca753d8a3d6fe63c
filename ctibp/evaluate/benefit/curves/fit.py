"""The posterior of both curves. Patients are pooled in bins, so a sweep costs the same in any trial."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from ctibp.compiled.regression import Rows, empty_rows
from ctibp.evaluate.benefit.allocation import allocation
from ctibp.evaluate.benefit.curves.kernels.net import Axis, Net, Prior, empty_net
from ctibp.evaluate.benefit.curves.kernels.sweep import sweep
from ctibp.evaluate.benefit.curves.kernels.term import draw_term
from ctibp.outcomes.likelihood import Layout, Likelihood
from ctibp.outcomes.likelihoods import likelihood_of
from ctibp.outcomes.outcome import Outcome
from ctibp.stats.ranks import bin_starts

BINS = 64
# In log ratios, or in standard deviations of a continuous outcome.
PRIOR = Prior(units=4.0, sharpness=20.0, weight=0.55, slope=0.4, constant=2.0)
CLIMBING, WARM_UP, SWEEPS_A_DRAW = 10, 40, 5
# A stratum's share treated is a prognostic term, as in the forest. Strata whose shares round alike are pooled.
ALLOCATION_STEP, ALLOCATION_SPREAD = 0.05, 3.0


class Chain:
    def __init__(
        self,
        axis: Axis,
        likelihood: Likelihood,
        nets: Sequence[Net],
        seed: Sequence[int],
        tilts: Sequence[float] = (0,),
    ) -> None:
        """The likelihood has the nets' rows once for each tilt, which is a share treated less the trial's."""
        self.axis, self.likelihood, self.nets = axis, likelihood, nets
        self.rng = np.random.default_rng([*seed, *b"curves"])
        self.stream = self.rng.integers(1 << 63, size=1, dtype=np.uint64)
        self.rows = empty_rows(2 * len(axis.ranks), likelihood.are_counts)
        self.cells, self.term = empty_rows(len(tilts) * len(self.rows.slope), likelihood.are_counts), 0.0
        self.cells.direction[:] = np.repeat(tilts, len(self.rows.slope))

    def advance(self, draws: int, climbing: bool = False) -> None:
        rows = self.rows._replace(climbing=climbing)
        for _ in range(draws):
            self._draw_the_rest(rows)
            for net in self.nets:
                sweep(self.stream, self.axis, rows, net, SWEEPS_A_DRAW)

    def _draw_the_rest(self, rows: Rows) -> None:
        cells, shape = self.cells._replace(climbing=rows.climbing), (-1, len(rows.slope))
        cells.predictor[:] = (rows.predictor + self.term * cells.direction.reshape(shape)).ravel()
        cells.slope[:], cells.curvature[:] = self.likelihood.draw(cells.predictor, self.rng)
        if len(cells.slope) > len(rows.slope):
            self.term = draw_term(self.stream, cells, self.term, ALLOCATION_SPREAD)
        rows.slope[:] = cells.slope.reshape(shape).sum(axis=0)
        rows.curvature[:] = cells.curvature.reshape(shape).sum(axis=0)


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
    steps, tilt = np.unique(np.round((allocation(outcome)[known] - share) / ALLOCATION_STEP), return_inverse=True)
    arms = np.tile(np.repeat([False, True], len(starts)), len(steps))
    layout = Layout(known, bins + len(starts) * (treated + 2 * tilt), arms)
    likelihood = likelihood_of(outcome).of(outcome, layout, proportional=True)
    kept = np.empty((2, chains, draws, len(starts)))
    for number in range(chains):
        nets = [empty_net(PRIOR, coding, len(starts)) for coding in ((1.0, 1.0), (-share, 1 - share))]
        chain = Chain(axis, likelihood, nets, [seed, number], (ALLOCATION_STEP * steps).tolist())
        chain.advance(CLIMBING, climbing=True)
        chain.advance(WARM_UP - CLIMBING)
        for draw in range(draws):
            chain.advance(1)
            kept[:, number, draw] = [net.curve for net in nets]
    average, effect = likelihood.unit * kept.reshape(2, -1, len(starts))
    control = average - share * effect
    medians, lowest, highest = ordered[starts + np.array([sizes // 2, 0 * sizes, sizes - 1])]
    return Curves(medians, lowest, highest, sizes, control - (control @ sizes / len(known))[:, None], effect)
