"""The shapes in which a marker may change the drug's effect. Nothing here depends on arms or outcomes."""

import copy
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ctibp.evaluate.screen.budget import prior_shares
from ctibp.features.groups import RANKED, indicator
from ctibp.features.markers import FEWEST_DIFFERING, Markers, unlisted_blocks

SHAPES = np.array(["trend", "step", "middle"], dtype=object)
TREND, STEP, MIDDLE = range(3)
SHAPE_SHARES = np.array([2.0, 2.0, 1.0])  # of their marker's
AXES, POWER_ITERATIONS = 100, 2


class Axes(NamedTuple):
    weights: np.ndarray  # (markers, axes)
    weightiest: float  # the largest sum of one axis's squared weights


class Contrasts:
    """The markers themselves, and then their further shapes. Arrays are (contrasts,) unless they say otherwise.

    A feature is a step, and its graded score a trend. An ordered column is a trend; outside an omics panel it also
    has a step at its cut-off, and a middle.
    """

    def __init__(self, markers: Markers) -> None:
        self.markers, ordered = markers, _ordered(markers)
        further = [_graded(markers), _steps(markers, ordered), _middles(markers, ordered)]
        of_markers = np.concatenate([each for each, _ in further])
        scores = np.hstack([each for _, each in further])
        own_shape = np.where(markers.two_valued | (markers.family == 0), STEP, TREND)

        self.marker = np.r_[np.arange(len(markers.owner)), of_markers]
        self.shape = np.r_[own_shape, np.repeat([TREND, STEP, MIDDLE], [len(each) for each, _ in further])]
        self.values = np.vstack([markers.values.T, _standardised(scores).T]).T  # (patients, contrasts); 0 if missing
        self.present = np.vstack([markers.present.T, np.isfinite(scores).T]).T
        self.testable = markers.testable[self.marker]
        self.number = np.arange(len(self.marker))  # each one's place among all, if some are left out
        self.spared = np.zeros(len(markers.owner), dtype=bool)  # (markers,) left out, but keeping their shares

    @property
    def owner(self) -> np.ndarray:
        return self.markers.owner[self.marker]

    @cached_property
    def angle(self) -> np.ndarray:
        """Between a further shape and its marker. A marker's own is pi, as if it had nothing in common with any."""
        count = len(self.markers.owner)
        further, own = self.values[:, count:], self.markers.values[:, self.marker[count:]]
        cosine = (further * own).sum(axis=0) / np.maximum(self.markers.counts[self.marker[count:]], 1)
        return np.r_[np.full(count, np.pi), np.arccos(np.abs(cosine).clip(max=1))]

    @cached_property
    def axes(self) -> Axes:
        """The columns' leading principal components, each column scaled by its share."""
        scale = np.sqrt(prior_shares(self.markers, self.markers.testable) * (self.markers.family > 0))[:, None]
        used, values = np.flatnonzero(scale), self.markers.values
        if len(used) <= AXES:
            basis = scale * (np.arange(len(scale))[:, None] == used)
        else:
            basis = _leading_subspace(values, scale)
            basis *= scale
        scores = values @ basis
        weights = (basis @ np.linalg.eigh(scores.T @ scores).eigenvectors).astype(np.float32)
        return Axes(weights, np.einsum("ij,ij->j", weights, weights).max(initial=0))

    def among(self, markers: np.ndarray) -> "Contrasts":
        """Those of the markers of this mask alone. The other markers keep their shares."""
        if markers.all():
            return self
        fewer, kept = copy.copy(self), np.flatnonzero(markers[self.marker])
        for name in ("marker", "shape", "values", "present", "testable", "number", "angle"):
            setattr(fewer, name, getattr(self, name)[..., kept])
        fewer.axes = self.axes._replace(weights=self.axes.weights[markers])
        fewer.spared = self.markers.testable & ~markers
        return fewer

    def shares(self, tested: np.ndarray) -> np.ndarray:
        """They add up to one over the contrasts of this mask and the spared markers."""
        weights = SHAPE_SHARES[self.shape] * tested
        totals = np.bincount(self.marker, weights, len(self.markers.owner))
        shares = prior_shares(self.markers, (totals > 0) | self.spared)
        return weights * (shares[self.marker] / np.maximum(totals[self.marker], 1e-300))


def _leading_subspace(values: np.ndarray, scale: np.ndarray) -> np.ndarray:
    """By subspace iteration, from a fixed start."""
    basis = np.random.default_rng(0).standard_normal((len(scale), min(AXES, len(values))))
    for _ in range(POWER_ITERATIONS):
        basis *= scale  # in place, since a panel of genes makes it large
        np.matmul(values.T, np.linalg.qr(values @ basis).Q, out=basis)
        basis *= scale
    squares, vectors = np.linalg.eigh(basis.T @ basis)  # far quicker than QR, for a panel of genes
    spanned = squares > 1e-10 * squares[-1]
    return basis @ (vectors[:, spanned] / np.sqrt(squares[spanned]))


def _ordered(markers: Markers) -> np.ndarray:
    is_wide = np.append(unlisted_blocks(markers.measurements.columns), 1)[markers.column] > 0
    return np.flatnonzero(markers.testable & ~markers.two_valued & (markers.level == RANKED) & ~is_wide)


def _graded(markers: Markers) -> tuple[np.ndarray, np.ndarray]:
    scores = {place: group.score for place, group in enumerate(markers.groups) if group.score is not None}
    return np.array([*scores], dtype=int), np.reshape([*scores.values()], (-1, len(markers.values))).T


def _steps(markers: Markers, ordered: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    inside, outside = markers.sides(ordered)
    filled = np.minimum(inside.sum(axis=0), outside.sum(axis=0)) >= FEWEST_DIFFERING
    return ordered[filled], indicator(inside, outside)[:, filled]


def _middles(markers: Markers, ordered: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Closeness to the middle's mean score, less the part that is a trend."""
    parts = markers.parts(ordered)
    filled = np.min([(parts == part).sum(axis=0) for part in range(3)], axis=0) >= FEWEST_DIFFERING
    scores, present, inside = (
        markers.values[:, ordered[filled]],
        markers.present[:, ordered[filled]],
        parts[:, filled] == 1,
    )
    closeness = -np.abs(scores - (scores * inside).sum(axis=0) / inside.sum(axis=0))
    closeness -= scores * (closeness * scores).sum(axis=0) / present.sum(axis=0)
    return ordered[filled], np.where(present, closeness, np.nan)


def _standardised(scores: np.ndarray) -> np.ndarray:
    counts = np.maximum(np.isfinite(scores).sum(axis=0), 1)
    centred = np.nan_to_num(scores - np.nansum(scores, axis=0) / counts)
    return centred / np.maximum(np.sqrt((centred * centred).sum(axis=0) / counts), 1e-9)
