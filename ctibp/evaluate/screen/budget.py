"""How the error rate is shared out among markers."""

from typing import Any, NamedTuple

import numpy as np

from ctibp.features.markers import Markers
from ctibp.stats.estimates import two_sided
from ctibp.stats.multiplicity import benjamini_hochberg

SPENT = 0.8  # of the false discovery rate; the rest is a margin for the tails' approximations
FEATURES_SHARE = 0.5
LARGEST_FAMILY = 100  # however wide a glob is, it gets no more than this many columns would


class Verdicts(NamedTuple):
    """One kind of test. Arrays are (owners,), and NaN for the untested."""

    leading: np.ndarray  # the marker or contrast that z is about; -1 if untested
    z: np.ndarray
    p: np.ndarray
    q: np.ndarray


def prior_shares(markers: Markers, tested: np.ndarray) -> np.ndarray:
    """(markers,) shares that add up to one, before any outcome is seen."""
    within = tested / np.maximum(np.bincount(markers.owner, tested), 1)[markers.owner]
    sizes = np.bincount(markers.family, within, minlength=2)
    families = np.minimum(sizes, LARGEST_FAMILY, dtype=float)
    families[1:] *= (1 - FEATURES_SHARE) / max(families[1:].sum(), 1)
    families[0] = FEATURES_SHARE * (sizes[0] > 0)
    return within * (families / np.maximum(sizes, 1))[markers.family] / (families.sum() or 1)


def leaders(markers: Markers, owner: np.ndarray, strength: np.ndarray) -> np.ndarray:
    """(owners,) the place of each one's greatest strength; -1 if all of its are NaN."""
    tested = np.flatnonzero(~np.isnan(strength))
    order = tested[np.lexsort((-strength[tested], owner[tested]))]
    owners, firsts = np.unique(owner[order], return_index=True)
    leading = np.full(markers.owners, -1)
    leading[owners] = order[firsts]
    return leading


def false_discovery_rates(markers: Markers, z: np.ndarray) -> Verdicts:
    """Weighted Benjamini-Hochberg (Genovese et al., Biometrika 2006), among features and among columns."""
    tested, leading = np.isfinite(z), leaders(markers, markers.owner, np.abs(z))
    p, share = two_sided(of_leading(z, leading)), of_leading(prior_shares(markers, tested), leading)
    q, is_feature = np.full(markers.owners, np.nan), np.arange(markers.owners) < len(markers.groups)
    for group in (is_feature & (leading >= 0), ~is_feature & (leading >= 0)):
        q[group] = benjamini_hochberg(p[group] / (SPENT * share[group] * group.sum()))
    p = np.minimum(p * np.bincount(markers.owner, tested, markers.owners), 1)
    return Verdicts(leading, of_leading(z, leading), p, np.clip(q, p, 1))


def of_leading(values: np.ndarray, leading: np.ndarray, untested: Any = np.nan) -> np.ndarray:
    return np.append(values, untested)[leading]
