"""Moves two clusters apart or together, while the deviations give up or take over the variance between them.

A continuum fits almost as well in slices as whole. Gibbs steps alone take thousands of sweeps to pass from one to the
other, so a chain would report whichever it began with. This is a Metropolis walk on a group of scalings (Liu and
Sabatti, 2000), with the deviations integrated out, and also which of the two clusters each of their patients is in.
"""

import math
from typing import NamedTuple

import numpy as np

from ctibp.compiled.draws import gamma, normal, uniform
from ctibp.compiled.options import step
from ctibp.features.trajectories.kernels.clusters import two_patients
from ctibp.features.trajectories.kernels.gaussian import dot
from ctibp.features.trajectories.kernels.state import TERMS, Priors, Scratch, State

STEPS, STEP_SIZE = 2, 0.25  # in the logarithm of the factor


class Pair(NamedTuple):
    first: int  # two patients, who stay where they are so that neither cluster empties
    second: int
    share: float  # the first one's cluster's weight within the pair
    between: float  # times the square of the gap between the curves, the variance that it adds to all patients
    gap: np.ndarray  # (TERMS,) the first curve less the second
    centre: np.ndarray  # (TERMS,) their weighted mean, which stays
    pull: np.ndarray  # (TERMS,) the deviations' precision times the gap


@step
def stretch(state: State, scratch: Scratch, priors: Priors) -> bool:
    """Whether anything moved, which outdates the evidence."""
    first, second = two_patients(state)
    if state.labels[first] == state.labels[second]:
        return False
    pair = _pair(state, scratch, first, second)
    _project(state, scratch, pair)
    factor, density = 1.0, -math.inf
    for attempt in range(STEPS + 1):  # the first only weighs the start, so that the density is compiled once
        proposed = factor * math.exp(STEP_SIZE * normal(state.stream)) if attempt else factor
        found = _log_density(state, scratch, priors, pair, proposed)
        if math.log(uniform(state.stream)) < found - density:
            factor, density = proposed, found
    if factor != 1:
        _move(state, scratch, pair, factor)
    return factor != 1


@step
def _pair(state: State, scratch: Scratch, first: int, second: int) -> Pair:
    one, other = state.labels[first], state.labels[second]
    weight = gamma(state.stream, float(state.sizes[one]))
    share = weight / (weight + gamma(state.stream, float(state.sizes[other])))
    gap, centre, pull = scratch.gap, scratch.centre, scratch.pull
    for a in range(TERMS):
        gap[a] = state.curves[one, a] - state.curves[other, a]
        centre[a] = state.curves[other, a] + share * gap[a]
    for a in range(TERMS):
        pull[a] = dot(state.deviation_precision[a], gap)
    between = share * (1 - share) * (state.sizes[one] + state.sizes[other]) / len(state.labels)
    return Pair(first, second, share, between, gap, centre, pull)


@step
def _is_in(state: State, pair: Pair, patient: int) -> bool:
    return state.labels[patient] in (state.labels[pair.first], state.labels[pair.second])


@step
def _project(state: State, scratch: Scratch, pair: Pair) -> None:
    """Each patient's log likelihood along the gap: from the centre, or from a cluster outside the pair."""
    along = scratch.vector
    for patient in range(len(state.labels)):
        for a in range(TERMS):
            along[a] = dot(scratch.evidence.precision[patient, a], pair.gap)
        start = pair.centre if _is_in(state, pair, patient) else state.curves[state.labels[patient]]
        scratch.slope[patient] = dot(scratch.evidence.potential[patient], pair.gap) - dot(along, start)
        scratch.curvature[patient] = dot(along, pair.gap)


@step
def _log_density(state: State, scratch: Scratch, priors: Priors, pair: Pair, factor: float) -> float:
    """Of the factor's logarithm, with the Jacobian."""
    added = (1 - factor * factor) * pair.between
    growth = 1 + added * dot(pair.pull, pair.gap)  # of the determinant of the deviations' covariance
    if growth <= 0:
        return -math.inf
    total = TERMS * math.log(factor) - (priors.deviation_freedom + TERMS + 1) / 2 * math.log(growth)
    total += priors.deviation_scatter / 2 * added / growth * dot(pair.pull, pair.pull)
    for offset in (factor * (1 - pair.share), -factor * pair.share):
        total -= offset * dot(pair.centre, pair.gap) + offset * offset * dot(pair.gap, pair.gap) / 2
    for patient in range(len(state.labels)):
        outside, in_first, in_second = _log_likelihoods(state, scratch, pair, factor, patient)
        total += outside
        if patient in (pair.first, pair.second):
            total += in_first if patient == pair.first else in_second
        elif _is_in(state, pair, patient):
            share = pair.share if in_first > in_second else 1 - pair.share
            total += max(in_first, in_second) + math.log(share + (1 - share) * math.exp(-abs(in_first - in_second)))
    return total


@step
def _log_likelihoods(
    state: State, scratch: Scratch, pair: Pair, factor: float, patient: int
) -> tuple[float, float, float]:
    """What the added variance brings any patient, and what either cluster adds to that."""
    added = (1 - factor * factor) * pair.between / (state.patients.weights[patient] * state.depths[patient] ** 2)
    slope, curvature = scratch.slope[patient], scratch.curvature[patient]
    growth, up, down = 1 + added * curvature, factor * (1 - pair.share), -factor * pair.share
    return (
        (added * slope * slope / growth - math.log(growth)) / 2,
        up * (slope - up * curvature / 2) / growth,
        down * (slope - down * curvature / 2) / growth,
    )


@step
def _move(state: State, scratch: Scratch, pair: Pair, factor: float) -> None:
    one, other = state.labels[pair.first], state.labels[pair.second]
    for patient in range(len(state.labels)):
        if _is_in(state, pair, patient) and patient not in (pair.first, pair.second):
            _, in_first, in_second = _log_likelihoods(state, scratch, pair, factor, patient)
            chance = pair.share / (pair.share + (1 - pair.share) * math.exp(in_second - in_first))
            state.sizes[state.labels[patient]] -= 1
            state.labels[patient] = one if uniform(state.stream) < chance else other
            state.sizes[state.labels[patient]] += 1
    added = (1 - factor * factor) * pair.between
    lost = added / (1 + added * dot(pair.pull, pair.gap))  # by Sherman and Morrison's formula
    for a in range(TERMS):
        state.curves[one, a] = pair.centre[a] + factor * (1 - pair.share) * pair.gap[a]
        state.curves[other, a] = pair.centre[a] - factor * pair.share * pair.gap[a]
        for b in range(TERMS):
            state.deviation_precision[a, b] -= lost * pair.pull[a] * pair.pull[b]
