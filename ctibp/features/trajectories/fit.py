"""Clusters the patients by the shape of their visits. It sees neither arms nor outcomes."""

import numpy as np

from ctibp.data.visits import Visits
from ctibp.features.trajectories.chain import Draws, pooled, run_chain
from ctibp.features.trajectories.design import SplineDesign, lay_out
from ctibp.features.trajectories.partition import best_partition, overlaps, probabilities
from ctibp.features.trajectories.types import Trajectory
from ctibp.work import SERIAL, Executor

CHAINS, POINTS = 4, 41
SLIGHT = 0.25  # of the largest movement of any cluster


def fit_trajectory(visits: Visits, patients: int, seed: int, executor: Executor = SERIAL) -> Trajectory:
    """`patients` is the size of the cohort."""
    visits = visits.followed()
    design = lay_out(visits)
    tasks = [(design.problem, each) for each in np.random.SeedSequence(seed).spawn(CHAINS)]
    chains = list(executor.map(run_chain, tasks))
    draws = pooled(chains)
    times = np.linspace(visits.times.min(), visits.times.max(), POINTS)
    basis = design.spline(times) * design.unit
    clusters = best_partition(draws)
    curves = _curves(draws, clusters, basis)
    order = np.argsort(curves[0, :, -1], kind="stable")
    clusters, curves = np.argsort(order)[clusters], curves[:, order]

    def of_cohort(values: np.ndarray) -> np.ndarray:
        spread = np.full(patients, np.nan)
        spread[np.unique(visits.rows)] = values
        return spread

    return Trajectory(
        visits=visits,
        scale=design.scale,
        shapes=tuple(_in_words(curve, SLIGHT * _largest_movement(curves[0], design)) for curve in curves[0]),
        clusters=of_cohort(clusters),
        probability=of_cohort(probabilities(draws, clusters)[np.arange(len(clusters)), clusters]),
        final_change=of_cohort(_as_change(draws.own_curves @ basis[-1], design)),
        changes=_as_change(_observed_changes(design, draws.own_curves), design),
        times=times,
        curves=_as_change(curves, design),
        agreement=min(float(np.mean(probabilities(chain, clusters).argmax(axis=1) == clusters)) for chain in chains),
    )


def _curves(draws: Draws, clusters: np.ndarray, basis: np.ndarray) -> np.ndarray:
    """In each draw, the mean of the components that count as the cluster, or else of those that hold its patients."""
    shared = overlaps(draws, clusters)
    owned = shared.argmax(axis=2)[:, :, None] == np.arange(shared.shape[2])
    weights = owned * shared.sum(axis=2, keepdims=True)
    weights = np.where(weights.any(axis=1, keepdims=True), weights, shared)
    curves = np.einsum("dsc,dst->dct", weights / weights.sum(axis=1, keepdims=True), draws.curves) @ basis.T
    return np.quantile(curves, [0.5, 0.025, 0.975], axis=0)


def _observed_changes(design: SplineDesign, own_curves: np.ndarray) -> np.ndarray:
    """From each patient's first value. One who lacks a baseline starts on their own curve."""
    first, counts = design.problem.starts[:-1], np.diff(design.problem.starts)
    missed = (design.problem.basis[first] * own_curves).sum(axis=1) * design.unit
    return design.scaled - np.repeat(design.scaled[first] - missed, counts)


def _as_change(difference: np.ndarray, design: SplineDesign) -> np.ndarray:
    return 100 * np.expm1(difference) if design.scale == "log" else difference


def _largest_movement(curves: np.ndarray, design: SplineDesign) -> float:
    """No less than patients' values usually move, so that a lone flat curve is not called rising."""
    return max(float(np.ptp(curves, axis=1).max()), 2 * design.unit)


def _in_words(curve: np.ndarray, slight: float) -> str:
    ends = curve[[0, -1]]
    dip, peak = ends.min() - curve.min(), curve.max() - ends.max()
    if max(dip, peak) > slight:
        return "falling, then rising" if dip > peak else "rising, then falling"
    if abs(curve[-1]) > slight:
        return "rising" if curve[-1] > 0 else "falling"
    return "little change"
