"""The score statistic for the interaction of each contrast with the arm, among the patients who have it."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ctibp.evaluate.screen.tails import coin_tail, deviate
from ctibp.outcomes.working import Arms, WorkingModel, common_slope
from ctibp.stats.estimates import divide
from ctibp.stats.groups import Groups
from ctibp.work import chunks

CHUNK_CELLS = 1 << 16  # small enough to stay in the processor's cache
FEWEST_CASES = 5  # such as events, among those who have the marker
FEWEST_CASES_IN_ARM = 2
ROUNDING = 1e-9  # a standard error below this is zero
FREEDOM = 0.75  # degrees for each patient, set on simulated null markers down to p = 0.00001
SMALLEST_STRATUM = 10  # smaller ones are pooled, since each stratum costs one patient's information


class Interactions(NamedTuple):
    """Arrays are (contrasts,) and NaN where there is no test. Signs are as in `Screen`."""

    z: np.ndarray
    terms: np.ndarray  # (patients, contrasts) whose sum over a re-randomized treated arm has unit variance; or 0
    chance: np.ndarray  # (patients, 1) of being treated

    def correlation(self, single: "Interactions") -> np.ndarray:
        """Of each z with that of a single contrast, under re-randomization."""
        return (single.terms * self.chance * (1 - self.chance))[:, 0].astype(np.float32) @ self.terms

    def deviates(self, some: np.ndarray) -> np.ndarray:
        """The normal deviates of these contrasts' p-values."""
        z = self.z[some]
        for chunk in chunks(len(some), len(self.terms), CHUNK_CELLS):
            z[chunk] = deviate(coin_tail(self.terms[:, some[chunk]].astype(float), self.chance, z[chunk]), z[chunk])
        return z


class Scorer:
    """Tests on top of one risk model."""

    def __init__(self, model: WorkingModel, strata: np.ndarray) -> None:
        self.arms, self.model, self.strata = model.arms, model, Groups(strata[model.arms.order])
        self._allocation = self._by_arm(np.ones((len(strata), 1)))[1] / np.bincount(self.strata.index)[:, None]

    def test(self, values: np.ndarray, present: np.ndarray, chosen: np.ndarray) -> Interactions:
        """The `chosen` ones of standardised (patients, contrasts) values."""
        z, terms = np.full(len(chosen), np.nan), np.zeros(values.shape, dtype=np.float32, order="F")
        patients = np.argsort(self.arms.order)
        for some, x, there in in_chunks(self.arms, values, present, chosen):
            z[some], own_terms = self._test(x, there)
            terms.T[some] = own_terms.astype(np.float32).take(patients, axis=0).T
        return Interactions(z, terms, self._allocation[self.strata.index[patients]])

    def test_one(self, values: np.ndarray) -> Interactions:
        """Of (patients,) values, which all have."""
        standardised = (values[:, None] - values.mean()) / values.std()
        return self.test(standardised, np.ones(standardised.shape, dtype=bool), np.array([True]))

    def _test(self, x: np.ndarray, present: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The treated patients' score residuals for a slope that is common to the arms."""
        arms, (residuals, information, without) = self.arms, common_slope(self.model, x, present)
        # An arm with fewer events has smaller residuals. On each arm's own scale, they can change places.
        sizes, expected = arms.totals(present), np.maximum(arms.totals(without.weights), 1)
        scale = np.sqrt(sizes / expected)
        crossed = (scale * divide(sizes[::-1], sizes.sum(axis=0), 0.0)).sum(axis=0)  # terms' sum over the score
        terms, (controls, treated) = residuals * arms.spread(scale), self._by_arm(present)
        patients = np.maximum(controls + treated, 1)  # (strata, markers)
        terms -= (self.strata.sums(terms) / patients).take(self.strata.index, axis=0)
        terms *= present
        squares, chance = self._by_arm(terms * terms) * (patients / np.maximum(patients - 1, 1)), treated / patients
        variance = ((squares * (chance * (1 - chance))).sum(axis=1) / without.shortfall()).sum(axis=0)
        variance *= _unequal_spread(sizes, expected, without.variation(), crossed)
        unit = divide(1.0, np.sqrt(variance) * _informed(arms, present, information) - ROUNDING)
        z = _thinned(arms.sides[1] @ terms * unit, present.sum(axis=0))
        rerandomized = (self._allocation * (1 - self._allocation))[:, 0] @ squares.sum(axis=0)
        terms *= divide(np.isfinite(z), np.sqrt(rerandomized), 0.0)
        return z, terms

    def _by_arm(self, values: np.ndarray) -> np.ndarray:
        """(2, strata, markers) sums."""
        return np.array([self.strata.sums(values * side[:, None]) for side in self.arms.sides])


def in_chunks(
    arms: Arms, values: np.ndarray, present: np.ndarray, chosen: np.ndarray
) -> Iterator[tuple[np.ndarray, ...]]:
    """A few columns at a time: their indexes, and their values and who has them in the arms' order."""
    indexes = np.flatnonzero(chosen)
    for chunk in chunks(len(indexes), len(arms.order), CHUNK_CELLS):
        some = indexes[chunk]
        there = present[:, some]
        there = np.ones((len(there), 1)) if there.all() else there[arms.order].astype(float)
        yield some, values.T[some].T.take(arms.order, axis=0), there


def _informed(arms: Arms, present: np.ndarray, information: np.ndarray) -> np.ndarray:
    cases = arms.cases(present)
    enough = (cases.sum(axis=0) >= FEWEST_CASES) & (cases.min(axis=0) >= FEWEST_CASES_IN_ARM)
    return enough & (information.min(axis=0) > 1e-6)


def _unequal_spread(sizes: np.ndarray, expected: np.ndarray, variation: np.ndarray, crossed: np.ndarray) -> np.ndarray:
    """The sum's true variance over that under re-randomization, as Welch's test differs from Student's.

    It is about one unless the outcome is noisier in one arm than its expected values would have it.
    """
    true = (variation * (expected[::-1] / expected.sum(axis=0)) ** 2).sum(axis=0) * crossed**2
    exchanged = (variation * sizes / expected).sum(axis=0) * divide(sizes.prod(axis=0), sizes.sum(axis=0) ** 2, 0.0)
    return divide(true, exchanged, 1.0)


def _thinned(z: np.ndarray, patients: np.ndarray) -> np.ndarray:
    """Each arm's baseline takes up some of a chance interaction, which thickens the far tail as in Student's t."""
    freedom = FREEDOM * np.maximum(patients, 1)
    return np.sign(z) * np.sqrt(freedom * np.log1p(z * z / freedom))
