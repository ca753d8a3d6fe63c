"""Whose stored sample to assay next, to learn most about how the drug's effect changes along that assay.

The choice sees baseline columns alone, and no arm or outcome. So the chosen are still a randomized trial, and a later
test needs no correction. Choosing by outcome would teach more, and bias every such test.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from ctibp.features.markers import Markers
from ctibp.work import chunks

FEWEST_ASSAYED, MOST_DONORS = 10, 500
MOST_PREDICTORS, FALSE_PREDICTORS = 30, 0.5
BANDWIDTH = 0.3  # of the assay's standard deviation
AXES, AXIS_MARKERS = 3, 300  # principal components of the other columns, and how many of these they are taken from
INFORMATION = 0.2  # that one patient has about a log ratio
# Prior standard deviations of the terms in the drug's effect.
CONSTANT, SLOPE, BEND, AXIS = 1.0, 0.3, 0.1, 0.03
MOST_ROUNDS = 300


class AssayChoice(NamedTuple):
    patients: np.ndarray  # (chosen,) the best first
    expected: np.ndarray  # (chosen,) the mean result of the assayed patients who are most like each
    # (chosen,) the variance of the effect along the assay that is left once each is assayed, as a share of today's
    variance_left: np.ndarray
    random_needed: float  # patients at random who would leave as little
    predictability: float  # the share of the assay's variance that the other columns predict, cross-validated


def choose_assays(markers: Markers, column: int, eligible: np.ndarray, count: int, seed: int) -> AssayChoice:
    """A greedy Bayesian design (Chaloner and Verdinelli, 1995). Each choice makes those like it worth less."""
    own, values = markers.column == column, markers.measurements.values[:, column]
    assayed, rng = np.flatnonzero(~np.isnan(values)), np.random.default_rng([seed, *b"assays"])
    results = markers.values[:, own]
    predicted, predictability = _predict(markers, results, assayed, ~own)
    bends = results**2 - 1 if not markers.two_valued[own].all() else results[:, :0]
    terms = np.hstack([SLOPE * results, BEND * bends / np.sqrt(2)])
    donors = rng.permutation(assayed)[:MOST_DONORS]
    products = (terms[donors, :, None] * terms[donors, None]).reshape(len(donors), -1)
    moments = _among_similar(predicted, donors, np.column_stack([values[donors], terms[donors], products]))
    expected, mean, square = np.split(moments, [1, 1 + terms.shape[1]], axis=1)
    mean[assayed] = terms[assayed]
    known = np.column_stack([np.full(len(values), CONSTANT), AXIS * _axes(markers, ~own, rng)])
    design = _Design(np.hstack([mean, known]), square.reshape(len(values), *[terms.shape[1]] * 2), terms[assayed])
    waiting = rng.permutation(np.flatnonzero(eligible & np.isnan(values)))
    chosen, left, needed = design.choose(assayed[eligible[assayed]], waiting, count)
    return AssayChoice(chosen, expected[chosen, 0], left, needed, predictability)


class _Design:
    """The effect is linear in some terms, each with a standard normal coefficient. The assay's come first."""

    def __init__(self, means: np.ndarray, squares: np.ndarray, seen: np.ndarray) -> None:
        self.means, self.own = means, slice(seen.shape[1])
        self.doubts = squares - means[:, self.own, None] * means[:, None, self.own]  # covariances of the unknown terms
        self.weights = np.diag(np.mean(means**2, axis=0))  # what an error in each coefficient costs
        self.weights[self.own, self.own] = seen.T @ seen / len(seen)
        self.weights[seen.shape[1], seen.shape[1]] = 0  # the overall effect is known without any assay

    def choose(self, assayed: np.ndarray, waiting: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray, float]:
        start = np.eye(len(self.weights)) + INFORMATION * self.means[assayed].T @ self.means[assayed]
        typical, precision, chosen, left = self._information(waiting) / len(waiting), start, [], []
        for batch in np.array_split(np.arange(min(count, len(waiting))), min(count, len(waiting), MOST_ROUNDS)):
            best = np.argsort(-self._worth(precision, waiting), kind="stable")[: len(batch)]
            for patient in waiting[best]:
                precision = precision + self._information(patient[None])
                chosen.append(patient)
                left.append(self._variance(precision))
            waiting = np.delete(waiting, best)
        counts = len(chosen) * np.geomspace(0.5, 20, 200)
        at_random = np.array([self._variance(start + each * typical) for each in counts])
        needed = min(np.interp(-left[-1], -at_random, counts), len(chosen) + len(waiting))
        return np.array(chosen), np.array(left) / self._variance(start), float(needed)

    def _information(self, patients: np.ndarray) -> np.ndarray:
        total = self.means[patients].T @ self.means[patients]
        total[self.own, self.own] += self.doubts[patients].sum(axis=0)
        return INFORMATION * total

    def _worth(self, precision: np.ndarray, patients: np.ndarray) -> np.ndarray:
        """How fast each would lower the weighted variance."""
        covariance, means = np.linalg.inv(precision), self.means[patients]
        slope = covariance @ self.weights @ covariance
        return (means @ slope * means).sum(axis=1) + np.tensordot(self.doubts[patients], slope[self.own, self.own])

    def _variance(self, precision: np.ndarray) -> float:
        return float(np.sum(np.linalg.inv(precision)[self.own, self.own] * self.weights[self.own, self.own]))


def _predict(
    markers: Markers, results: np.ndarray, assayed: np.ndarray, others: np.ndarray
) -> tuple[np.ndarray, float]:
    """Ridge regression on the columns that clearly go with the assay. The assayed are each left out of their own."""
    known = results[assayed]
    strength = np.abs(results.T @ markers.values).max(axis=0) / np.sqrt(len(assayed)) * others
    strongest = np.argsort(-strength, kind="stable")[:MOST_PREDICTORS]
    x = markers.values[:, strongest[strength[strongest] ** 2 > 2 * np.log1p(others.sum() / FALSE_PREDICTORS)]]
    x = x - x[assayed].mean(axis=0)
    left, lengths, right = np.linalg.svd(x[assayed], full_matrices=False)

    def left_out(ridge: float) -> np.ndarray:
        shrunk = left * lengths**2 / (lengths**2 + ridge)
        return known - (known - shrunk @ (left.T @ known)) / (1 - (shrunk * left).sum(axis=1, keepdims=True))

    ridge = min(np.geomspace(1, 1e4, 9).tolist(), key=lambda each: np.sum((known - left_out(each)) ** 2))
    predicted = x @ right.T * lengths / (lengths**2 + ridge) @ (left.T @ known)
    predicted[assayed] = left_out(ridge)
    return predicted, float(max(1 - np.sum((known - predicted[assayed]) ** 2) / np.sum(known**2), 0))


def _among_similar(predicted: np.ndarray, donors: np.ndarray, values: np.ndarray) -> np.ndarray:
    """For each patient, the mean of the donors' values, weighted by how near their predictions are."""
    means, theirs = np.empty((len(predicted), values.shape[1])), predicted[donors]
    for chunk in chunks(len(predicted), len(donors)):
        nearness = predicted[chunk] @ theirs.T - (theirs * theirs).sum(axis=1) / 2
        means[chunk] = softmax(nearness / BANDWIDTH**2, axis=1) @ values
    return means


def _axes(markers: Markers, others: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    x = markers.values[:, rng.permutation(np.flatnonzero(others))[:AXIS_MARKERS]]
    variances, directions = np.linalg.eigh(x.T @ x / len(x))
    return x @ directions[:, -AXES:] / np.sqrt(np.maximum(variances[-AXES:], 1e-6))
