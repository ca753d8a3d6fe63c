"""How the false discovery rate is shared out among markers, and the q-values that follow."""

import numpy as np
from scipy.special import ndtr

from ctibp.features.markers import Markers
from ctibp.stats.multiplicity import benjamini_hochberg

SPENT = 0.8  # of the stated rate; the rest is a margin for the tests' approximations
FEATURES_SHARE = (0.5, 0.8)  # with few columns and with many, which features sum up
FEW_AND_MANY_COLUMNS = (20, 80)
LARGEST_FAMILY = 100  # however wide a glob is, it gets no more than this many columns would

# A marker that changes the outcome in one arm shows in the pooled arms too, mostly in the same direction.
WITH_THE_TREND, AGAINST_THE_TREND = 2.5, 0.5
TREND_VARIANCE = 12.0  # of the prognostic z of a marker that matters


def prior_shares(markers: Markers, tested: np.ndarray) -> np.ndarray:
    """(markers,) shares that add up to one, before any outcome is seen."""
    within = tested / np.maximum(np.bincount(markers.owner, tested), 1)[markers.owner]
    sizes = np.bincount(markers.family, within, minlength=2)
    families = np.minimum(sizes, LARGEST_FAMILY, dtype=float)
    for_features = np.interp(sizes[1:].sum(), FEW_AND_MANY_COLUMNS, FEATURES_SHARE)
    families[1:] *= (1 - for_features) / max(families[1:].sum(), 1)
    families[0] = for_features * (sizes[0] > 0)
    return within * (families / np.maximum(sizes, 1))[markers.family] / (families.sum() or 1)


def even_shares(markers: Markers, z: np.ndarray) -> np.ndarray:
    """(2, markers) shares for a negative and for a positive z."""
    return np.tile(prior_shares(markers, np.isfinite(z)) / 2, (2, 1))


def guided_shares(markers: Markers, z: np.ndarray, trend: np.ndarray) -> np.ndarray:
    """Within each family, move shares towards markers with a prognostic `trend`, and towards its sign.

    Without an interaction the two statistics are independent (Dai et al., Biometrika 2012), so the error
    rate is kept.
    """
    even, trend = even_shares(markers, z), np.nan_to_num(trend)
    common = 5 / (np.bincount(markers.family)[markers.family] + 30)  # the expected share that matter
    against = np.sqrt(TREND_VARIANCE) * np.exp(-(trend**2) / 2 * (1 - 1 / TREND_VARIANCE))
    evidence = 1 / (common + (1 - common) * against)
    shares = even * (1 + evidence * np.where([trend < 0, trend > 0], WITH_THE_TREND, AGAINST_THE_TREND))
    before, after = (np.bincount(markers.family, each.sum(axis=0)) for each in (even, shares))
    return shares * (before / np.maximum(after, 1e-300))[markers.family]


def decide(markers: Markers, z: np.ndarray, shares: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each owner's leading marker (-1 if it has none), two-sided p-value and q-value.

    Weighted Benjamini-Hochberg (Genovese et al., Biometrika 2006), among features and among columns.
    """
    tested = np.flatnonzero(np.isfinite(z))
    owner, tail = markers.owner[tested], ndtr(-np.abs(z[tested]))
    cost = tail / (SPENT * shares[(z[tested] > 0).astype(int), tested])
    order = np.lexsort((cost, owner))
    owners, firsts, levels = np.unique(owner[order], return_index=True, return_counts=True)
    best = order[firsts]
    leading, p, q = np.full(markers.owners, -1), *np.full((2, markers.owners), np.nan)
    leading[owners], p[owners] = tested[best], np.minimum(2 * tail[best] * levels, 1)
    for group in (owners < len(markers.groups), owners >= len(markers.groups)):
        q[owners[group]] = benjamini_hochberg(cost[best[group]] / group.sum())
    return leading, p, np.clip(q, p, 1)
