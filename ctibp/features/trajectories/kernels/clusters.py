"""Who is in which cluster, and the clusters' curves, with the patients' deviations integrated out."""

import math

import numpy as np

from ctibp.compiled.draws import normal, uniform
from ctibp.compiled.options import step
from ctibp.features.trajectories.kernels.gaussian import (
    absorb,
    deepen,
    dot,
    draw,
    factorise,
    log_integral,
    log_marginal,
    quadratic,
    reset,
    solve_lower,
)
from ctibp.features.trajectories.kernels.state import TERMS, Gaussians, Priors, Scratch, State

MERGED = np.int64(2)  # the slot of `pooled` after a split's two sides; a literal would compile each callee again


@step
def update_labels(state: State, scratch: Scratch, priors: Priors) -> None:
    """Each patient's cluster and depth together, after Neal (2000), algorithms 2 and 8.

    A cluster in use is weighed with the depth integrated out. A new one is weighed at an auxiliary depth, with its
    curve integrated out. The evidence is left as it is at the new depth.
    """
    evidence, chances, spread = scratch.evidence, scratch.chances, priors.depth_spread
    for patient in range(len(state.labels)):
        state.sizes[state.labels[patient]] -= 1
        for slot in range(len(chances)):
            if state.sizes[slot]:
                mean, precision = _depth_given(evidence, patient, state.curves[slot], spread)
                chances[slot] = (mean * mean * precision - spread**-2 - math.log(precision * spread**2)) / 2
        if state.sizes[state.labels[patient]]:
            state.depths[patient] = 1 + spread * normal(state.stream)
        free = _free_slot(state.sizes)
        if free >= 0:
            chances[free] = _log_alone(scratch, patient, state.depths[patient])
        chosen = _choose(state, chances, free, priors.concentration)
        if chosen == free:
            draw(state.stream, scratch.root, scratch.vector, state.curves[free])
        else:
            mean, precision = _depth_given(evidence, patient, state.curves[chosen], spread)
            state.depths[patient] = mean + normal(state.stream) / math.sqrt(precision)
        deepen(evidence, patient, state.depths[patient], evidence.precision[patient], evidence.potential[patient])
        state.labels[patient] = chosen
        state.sizes[chosen] += 1


@step
def _depth_given(evidence: Gaussians, patient: int, curve: np.ndarray, spread: float) -> tuple[float, float]:
    """Its mean and precision."""
    precision = spread**-2 + quadratic(evidence.precision[patient], curve)
    return (spread**-2 + dot(evidence.potential[patient], curve)) / precision, precision


@step
def _log_alone(scratch: Scratch, patient: int, depth: float) -> float:
    deepen(scratch.evidence, patient, depth, scratch.root, scratch.vector)
    for a in range(TERMS):
        scratch.root[a, a] += 1
    return log_integral(scratch.root, scratch.vector)


@step
def _free_slot(sizes: np.ndarray) -> int:
    for slot in range(len(sizes)):
        if sizes[slot] == 0:
            return slot
    return -1


@step
def _choose(state: State, chances: np.ndarray, free: int, concentration: float) -> int:
    """`chances` come as log likelihoods, of the slots in use and of the free one."""
    highest, total = -math.inf, 0.0
    for slot in range(len(chances)):
        if state.sizes[slot] or slot == free:
            highest = max(highest, chances[slot])
    for slot in range(len(chances)):
        if state.sizes[slot] or slot == free:
            total += (concentration if slot == free else state.sizes[slot]) * math.exp(chances[slot] - highest)
        chances[slot] = total
    point, chosen = uniform(state.stream) * total, 0
    while chances[chosen] < point:
        chosen += 1
    return chosen


@step
def two_patients(state: State) -> tuple[int, int]:
    patients = len(state.labels)
    first = int(uniform(state.stream) * patients)
    return first, (first + 1 + int(uniform(state.stream) * (patients - 1))) % patients


@step
def split_or_merge(state: State, scratch: Scratch, concentration: float) -> None:
    """Two random patients' cluster is split, or their clusters are merged. The curves must be drawn afterwards."""
    patients = len(state.labels)
    first, second = two_patients(state)
    kept, other = state.labels[first], state.labels[second]
    splitting = kept == other
    target = _free_slot(state.sizes) if splitting else kept
    if target < 0:
        return
    odds = math.log(concentration) + _allocate(state, scratch, first, second)
    if math.log(uniform(state.stream)) < (odds if splitting else -odds):
        for patient in range(patients):
            if state.labels[patient] == other and scratch.sides[patient]:
                state.labels[patient] = target
                state.sizes[other] -= 1
                state.sizes[target] += 1


@step
def _allocate(state: State, scratch: Scratch, first: int, second: int) -> float:
    """Deals the two patients' fellows to two sides in turn, or retraces how they would have been dealt.

    Returns the log of the split's posterior odds over its chance of being proposed, less the concentration's part.
    """
    pooled, evidence, sides = scratch.pooled, scratch.evidence, scratch.sides
    root, vector, marginals = scratch.root, scratch.vector, scratch.chances
    labels = (state.labels[first], state.labels[second])
    for side in range(MERGED + 1):
        reset(pooled, side)
    for side in range(2):
        anchor = second if side else first
        marginals[side] = log_marginal(pooled, side, evidence, anchor, root, vector)
        absorb(pooled, side, evidence, anchor)
        sides[anchor] = side
    absorb(pooled, MERGED, evidence, first)
    odds, dealt, on_second = marginals[0] + marginals[1], 2, 1
    for patient in range(len(sides)):
        if patient in (first, second) or state.labels[patient] not in labels:
            continue
        for side in range(2):
            marginals[2 + side] = log_marginal(pooled, side, evidence, patient, root, vector)
        gain_first, gain_second = marginals[2] - marginals[0], marginals[3] - marginals[1]
        highest = max(gain_first, gain_second)
        to_second = on_second * math.exp(gain_second - highest)
        total = to_second + (dealt - on_second) * math.exp(gain_first - highest)
        odds += highest + math.log(total / dealt)
        if labels[0] == labels[1]:
            side = int(uniform(state.stream) * total < to_second)
        else:
            side = int(state.labels[patient] == labels[1])
        sides[patient], marginals[side] = side, marginals[2 + side]
        absorb(pooled, side, evidence, patient)
        absorb(pooled, MERGED, evidence, patient)
        dealt, on_second = dealt + 1, on_second + side
    return odds - log_marginal(pooled, MERGED, evidence, second, root, vector)


@step
def update_curves(state: State, scratch: Scratch) -> None:
    pooled = scratch.pooled
    for slot in range(len(state.sizes)):
        reset(pooled, slot)
    for patient in range(len(state.labels)):
        absorb(pooled, state.labels[patient], scratch.evidence, patient)
    for slot in range(len(state.sizes)):
        if state.sizes[slot]:
            factorise(pooled.precision[slot])
            solve_lower(pooled.precision[slot], pooled.potential[slot])
            draw(state.stream, pooled.precision[slot], pooled.potential[slot], state.curves[slot])
