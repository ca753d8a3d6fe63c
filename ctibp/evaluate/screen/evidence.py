"""Likelihood ratios for the ways in which the drug's effect may vary, each times its prior weight.

Their sum is the most powerful statistic on average over those ways. Weights may use the pooled arms' prognostic trends,
which are independent of the interactions if there are none (Dai et al., Biometrika 2012).
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

DIFFUSE = 0.1  # the prior of many weak modifiers, against one contrast
DIFFUSE_SIZE = 3.0  # what they add to the sum of squared statistics, in its standard deviations

STEEPENED = 0.8  # the chance that the drug steepens the slope of a modifier that is prognostic too
PROGNOSTIC_SPREAD = 5.0  # of a prognostic marker's z
LARGEST_TREND = 12.0
IMAGINED = 10  # contrasts that join each family, of which one is prognostic
LEVEL = 0.05  # each likelihood ratio aims at the effect that a test at its share of this would just detect
LARGEST_EXPONENT = 60.0  # keeps single precision finite


@dataclass(frozen=True)
class Singles:
    """One contrast modifies the effect. Arrays are (contrasts,)."""

    tilt: np.ndarray  # the expected |z|
    falling: np.ndarray  # the weight of a negative z, times exp(-tilt ** 2 / 2)
    rising: np.ndarray

    @classmethod
    def weighted(cls, share: np.ndarray, trend: np.ndarray, family: np.ndarray, treated: float) -> "Singles":
        """A modifier acts only under the drug, cancels out in the pooled arms or is prognostic too, at even odds.

        `treated` is that arm's share of the patients.
        """
        trend = np.clip(np.nan_to_num(trend), -LARGEST_TREND, LARGEST_TREND)
        none, prognostic = _density(trend, 1), _density(trend, PROGNOSTIC_SPREAD)
        common = _share_prognostic(prognostic / none, family, share > 0)
        implied = _detectable(share) * np.sqrt(treated / (1 - treated))
        under_the_drug = _density(np.array([trend + implied, trend - implied]), 1)
        prognostic_too = 2 * prognostic * np.where([trend < 0, trend > 0], STEEPENED, 1 - STEEPENED)
        sides = share * (under_the_drug + none + prognostic_too) / ((1 - common) * none + common * prognostic)
        sides /= sides.sum()
        tilt = _detectable(sides.sum(axis=0))
        return cls(*np.array([tilt, *(1 - DIFFUSE) * sides * np.exp(-tilt * tilt / 2)], dtype=np.float32))

    @property
    def weights(self) -> np.ndarray:
        return (self.falling + self.rising) * np.exp(self.tilt.astype(float) ** 2 / 2)

    def of(self, z: np.ndarray, some: slice = slice(None)) -> np.ndarray:
        """z is (..., contrasts)."""
        ratio = z * self.tilt[some]
        np.exp(ratio.clip(-LARGEST_EXPONENT, LARGEST_EXPONENT, out=ratio), out=ratio)
        return self.rising[some] * ratio + self.falling[some] / ratio

    def thresholds(self, evidence: float) -> tuple[np.ndarray, np.ndarray]:
        """The negative and the positive z that give this much."""
        with np.errstate(divide="ignore"):
            return np.log(self.falling / evidence) / self.tilt, np.log(evidence / self.rising) / self.tilt


class Diffuse(NamedTuple):
    """Every column modifies the effect a little, by a normal amount. Arrays are (components,), taken as independent."""

    variance: np.ndarray  # of the expected z
    mean_given_trend: np.ndarray  # if the columns act only under the drug
    variance_given_trend: np.ndarray

    @classmethod
    def weighted(cls, spread: np.ndarray, trend: np.ndarray, treated: float) -> "Diffuse":
        """`spread` is each component's share of the variance."""
        variance = spread * DIFFUSE_SIZE * np.sqrt(2 / max(spread @ spread, 1e-9))
        odds = treated / (1 - treated)
        given = variance / (1 + odds * variance)
        return cls(variance, given * np.sqrt(odds) * trend, given)

    def of(self, z: np.ndarray) -> np.ndarray:
        """z is (..., components)."""
        if not self.variance.any():
            return np.zeros(z.shape[:-1])
        mean = np.array([self.mean_given_trend, 0 * self.variance])
        return DIFFUSE * _normal_ratios(z, mean, np.array([self.variance_given_trend, self.variance])).mean(axis=-1)

    def posterior(self, z: np.ndarray) -> np.ndarray:
        """The expected z of each component, given the one that was seen."""
        return z * self.variance / (1 + self.variance)


def _normal_ratios(z: np.ndarray, mean: np.ndarray, variance: np.ndarray) -> np.ndarray:
    """(..., alternatives) of z ~ N(mean, 1 + variance) against N(0, 1). Both are (alternatives, components)."""
    z, precision = z.astype(float), 1 / (1 + variance.astype(float))
    constant = (mean * mean * precision - np.log(precision)).sum(axis=1)
    exponent = ((z * z) @ (1 - precision).T - constant) / 2 + z @ (mean * precision).T
    return np.exp(np.minimum(exponent, LARGEST_EXPONENT))


def _detectable(share: np.ndarray) -> np.ndarray:
    return -ndtri(LEVEL * np.maximum(share, 1e-12) / 2)


def _density(z: np.ndarray, spread: float) -> np.ndarray:
    return np.exp(-((z / spread) ** 2) / 2) / spread


def _share_prognostic(ratio: np.ndarray, family: np.ndarray, tested: np.ndarray) -> np.ndarray:
    """In each contrast's family, by EM from the likelihood ratios."""
    sizes, common = np.bincount(family, tested) + IMAGINED, np.full(len(family), 0.1)
    for _ in range(10):
        chance = common * ratio / (common * ratio + 1 - common)
        common = ((np.bincount(family, chance * tested) + 1) / sizes)[family]
    return common
