"""Updates of how a feature's scores are distributed: a group with its share and spread, or a continuum."""

import math
from typing import NamedTuple

import numpy as np
from numpy import float32

from ctibp.compiled.draws import beta, uniform
from ctibp.compiled.options import step
from ctibp.compiled.special import HALF, ONE, exp, log
from ctibp.features.ibp.kernels.state import CONTINUUM_SPREAD, WIDEST_SPREAD, Priors, Sparsity

JUMPS = 0.25  # of the proposals change a group into a continuum, or back
SPREAD_ALONE = 0.4  # of a group's other proposals, since many markers pin its place and refuse nearly all the rest
TINY = float32(1e-20)


class Shape(NamedTuple):
    """In a proposal, the columns see shift + stretch x score where they saw the score."""

    share: float
    gap: float
    spread: float
    stretch: float
    shift: float


@step
def widest_spread(share: float) -> float:
    return WIDEST_SPREAD * math.sqrt(share * (1 - share))


@step
def _variance(share: float, gap: float, spread: float) -> float:
    return gap * share * (1 - share) + spread * spread


@step
def _jitter(stream: np.ndarray, reach: float) -> float:
    """Symmetric, and mostly far inside its reach, so that one proposal suits sharp and flat posteriors."""
    size = uniform(stream)
    return reach * size * size * (2 * uniform(stream) - 1)


@step
def draw_share(stream: np.ndarray, share: float, spread: float, size: float, eligible: int) -> float:
    """Given the members. The buffet's conditional is the proposal, and the spread's prior accepts it."""
    proposed = beta(stream, size, eligible - size + 1)
    limit = widest_spread(proposed)
    accepted = spread == 0 or (spread < limit and uniform(stream) * limit < widest_spread(share))
    return proposed if accepted else share


@step
def propose_shape(
    stream: np.ndarray, priors: Priors, now: Shape, eligible: int, harmonic: float, jumps: bool
) -> tuple[Shape, float]:
    """A shape, and the log ratio of its prior over its proposal. The columns keep about their means and variances."""
    error = 1 / math.sqrt(eligible + 50)
    share, gap, spread, odds = now.share, now.gap, now.spread, 0.0
    if jumps and priors.graded and uniform(stream) < JUMPS:
        gap, spread = 1 - gap, CONTINUUM_SPREAD
        if gap:
            share = uniform(stream)
            spread = uniform(stream) * widest_spread(share)
        odds = (2 * gap - 1) * math.log((1 - priors.continuum) / (priors.continuum * harmonic * share))
    elif gap:
        relative = abs(spread / widest_spread(share) + priors.graded * _jitter(stream, 12 * error))
        if priors.graded and uniform(stream) < SPREAD_ALONE:
            error = 0.0  # the share stays, and stretch and shift only keep the columns' moments
        share = 1 / (1 + (1 / share - 1) * math.exp(_jitter(stream, 25 * error)))
        spread = (1 - abs(1 - relative)) * widest_spread(share)
        odds = math.log((1 - share) / (1 - now.share))
    stretch = math.sqrt(_variance(now.share, now.gap, now.spread) / _variance(share, gap, spread))
    stretch *= math.exp(_jitter(stream, 6 * error))
    scale = (_variance(now.share, now.gap, now.spread) * _variance(share, gap, spread)) ** 0.25
    shift = now.gap * now.share - stretch * gap * share + math.sqrt(stretch) * scale * _jitter(stream, 6 * error)
    return Shape(share, gap, abs(spread), stretch, shift), odds


@step
def loadings_odds(
    priors: Priors, sparsity: Sparsity, starts: np.ndarray, coupling: np.ndarray, k: int, base: int, new: Shape
) -> float:
    """The log prior ratio and Jacobian as slot k's loadings stretch and its base shifts along them.

    A learned slab stretches with the loadings, and then only its own prior changes.
    """
    odds, growth = 0.0, 2 * math.log(new.stretch)
    for block in range(len(coupling)):
        if sparsity.rate[k, block] == 0:
            continue
        own, along, slab = coupling[block, k, k], coupling[block, k, base], sparsity.slab[k, block]
        odds -= new.shift * (along + new.shift * own / 2) / sparsity.slab[base, block]
        if priors.graded:
            odds += slab_odds(priors, slab, growth)
        else:
            odds += (1 - new.stretch**2) * own / (2 * slab) + (starts[block + 1] - starts[block]) * growth / 2
    return odds


@step
def slab_odds(priors: Priors, slab: float, growth: float) -> float:
    """The log prior ratio as a slab's logarithm grows."""
    return -growth * (math.log(slab / priors.slab) + growth / 2) / priors.slab_deviation**2


@step
def membership_odds(shape: Shape) -> float32:
    """A patient's log prior odds of being a member."""
    return float32(math.log(shape.share / (1 - shape.share)))


@step
def log_weights(shape: Shape, signal: float32, precision: float32) -> tuple[float32, float32, float32]:
    """A patient's log weights as a non-member and as a member, without the prior, and how the spread widens both."""
    widening = ONE + precision * float32((shape.stretch * shape.spread) ** 2)
    outside = signal - precision * float32(shape.shift)
    inside = outside - precision * float32(shape.stretch * shape.gap)
    scale = -HALF / (precision * widening + TINY)
    return scale * outside * outside, scale * inside * inside, widening


@step
def likelihood_odds(now: Shape, new: Shape, signal: np.ndarray, precision: np.ndarray, eligible: int) -> float:
    """The log likelihood ratio of two shapes, with the memberships and scores summed out."""
    prior_now, prior_new = membership_odds(now), membership_odds(new)
    total = float32(0)
    for n in range(eligible):
        out_now, in_now, widening_now = log_weights(now, signal[n], precision[n])
        out_new, in_new, widening_new = log_weights(new, signal[n], precision[n])
        in_now, in_new = in_now + prior_now, in_new + prior_new
        larger = (in_new if in_new > out_new else out_new) - (in_now if in_now > out_now else out_now)
        rest = (ONE + exp(-abs(in_new - out_new))) / (ONE + exp(-abs(in_now - out_now)))
        total += larger + log(rest * np.sqrt(widening_now / widening_new))
    return np.float64(total) + eligible * math.log((1 - new.share) / (1 - now.share))
