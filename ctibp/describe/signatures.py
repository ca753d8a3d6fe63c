"""How a feature's members differ from the others, column by column.

A column that helped to form the feature would differ by construction, so each column is tested by the
membership that all the other columns give. The values shown are those of the reported members and others.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import gammaincc

from ctibp.data.cohort import Cohort
from ctibp.data.types import Column, Measurements
from ctibp.describe.labels import phrase
from ctibp.describe.leave_out import LeftOut
from ctibp.describe.quantiles import nan_quantiles
from ctibp.features.markers import Markers, unlisted_blocks
from ctibp.features.types import Feature, Fit
from ctibp.stats.estimates import divide, two_sided, wald
from ctibp.stats.multiplicity import benjamini_hochberg
from ctibp.work import chunks

# A column flagged through a feature is false if either step erred, so this step spends only part of the rate.
SPENT = 0.5
LEADING = 3  # columns that name a feature
DEFINES = "defines the union"
STRONGEST = 100  # rows kept of a wide block, beside its significant ones
STATISTICS = {"real": "median", "positive": "median", "count": "mean", "ordinal": "share", "categorical": "share"}
QUARTILES = {"_q1": 0.25, "": 0.5, "_q3": 0.75}
NUMBERS = ("effect", "effect_lower", "effect_upper", "p", "q")
VALUES = ("members", "members_q1", "members_q3", "others", "others_q1", "others_q3")
TYPES = {
    **dict.fromkeys(("feature", "column", "level"), object),
    "n": int,
    **dict.fromkeys(NUMBERS, float),
    "significant": bool,
    "statistic": object,
    **dict.fromkeys(VALUES, float),
    "note": object,
}


def signature_table(cohort: Cohort, fit: Fit, fitted: Measurements, markers: Markers, fdr: float) -> pd.DataFrame:
    """Global features are described by `markers`, and treatment features by all of the treated's columns."""
    tables = [pd.DataFrame(columns=list(TYPES)).astype(TYPES)]
    for kind, eligible in (("global", np.ones_like(cohort.treated)), ("treatment", cohort.treated)):
        if not (features := [feature for feature in fit.features if feature.kind == kind]):
            continue
        described = markers if kind == "global" else Markers(cohort.measurements.of_patients(eligible))
        of_everyone = _Profiler(described, fitted.names, fdr)
        for feature in features:
            rows, profiler = eligible & np.isfinite(feature.membership), of_everyone
            if not rows[eligible].all():
                profiler = _Profiler(described.of_patients(rows[eligible]), fitted.names, fdr)
            others = LeftOut(fit.model.evidence(feature.name, fitted, cohort.treated), rows, len(fitted.columns))
            tables.append(profiler.table(feature, feature.membership[rows] > 0.5, others))
            del others  # as large as the data, so it must not outlast its turn
    return pd.concat(tables, ignore_index=True)


def feature_label(signature: pd.DataFrame, columns: Mapping[str, Column], most: int = LEADING) -> str:
    """A feature's name in words, from its leading columns."""
    leading = signature[signature["significant"]].head(most)
    words = [_in_words(columns[row.column], row.level, row.effect > 0) for row in leading.itertuples()]
    return ", ".join(words) or "no leading marker"


def union_label(feature: Feature, columns: Mapping[str, Column]) -> str:
    altered = ((columns[name], levels) for name, levels in feature.alterations)
    words = [phrase(column, " or ".join(column.levels[level] for level in levels)) for column, levels in altered]
    return "any of " + ", ".join(words)


def _in_words(column: Column, level: str, more: bool) -> str:
    if len(column.levels) == 2:
        return phrase(column, column.levels[int(more)])
    if column.type == "categorical":
        return phrase(column, level if more else f"not {level}")
    return f"{column.title} {'high' if more else 'low'}"


class _Contrast(NamedTuple):
    effect: np.ndarray
    z: np.ndarray
    p: np.ndarray


class _Profiler:
    """What the features of one kind share: their patients' markers."""

    def __init__(self, markers: Markers, fitted: list[str], fdr: float) -> None:
        self.markers, self.fdr = markers, fdr
        columns = markers.measurements.columns
        self.names = np.array(markers.measurements.names, dtype=object)
        self.statistic = np.array([STATISTICS[column.type] for column in columns], dtype=object)
        self.block = unlisted_blocks(columns)
        self.fitted = pd.Index(fitted).get_indexer(self.names)[markers.column]  # each marker's column there
        self.seen = markers.present
        self.scores = markers.values
        self.skew = divide(np.einsum("ij,ij,ij->j", self.scores, self.scores, self.scores), markers.counts)

    def table(self, feature: Feature, members: np.ndarray, others: LeftOut) -> pd.DataFrame:
        """A union's own columns come first, untested: they are its definition, and each excludes the others."""
        defining = np.isin(self.names, [name for name, _ in feature.alterations])
        (effect, z, p), is_blind = self._contrasts(others, defining[self.markers.column])
        best = self.markers.strongest(z * (~defining[self.markers.column] | (z > 0)))
        levels = np.bincount(self.markers.column, np.isfinite(p), len(best))
        derived = self.markers.measurements.derived  # the feature's own columns again, which would vouch for it
        p = np.where(defining | derived, np.nan, np.minimum(p[best] * levels, 1))
        q = self._q_values(p)
        kept = self._kept(np.abs(z[best]), np.where(defining, 0, p), np.where(defining, 0, q))
        kept = kept[~derived[kept]]
        markers, is_share = best[kept], self.statistic[kept] == "share"
        level = np.full(len(kept), "", dtype=object)
        level[is_share] = [inside for inside, _ in self.markers.side_names(markers[is_share])]
        table = {
            "feature": feature.name,
            "column": self.names[kept],
            "level": level,
            "n": self.markers.counts[markers],
            **wald("effect", effect[markers], self._errors(markers, others, is_blind)),
            "p": p[kept],
            "q": q[kept],
            "significant": (q[kept] <= self.fdr) | defining[kept],
            "statistic": self.statistic[kept],
            **self._own_units(markers, members),
            "note": np.select([defining[kept], np.isnan(p[kept])], [DEFINES, "too little variation to compare"], ""),
        }
        return pd.DataFrame(table)[list(TYPES)].astype(TYPES)

    def _contrasts(self, others: LeftOut, defining: np.ndarray) -> tuple[_Contrast, np.ndarray]:
        """Of each marker, and whether it is by the memberships without its column.

        Without the column that tells two features apart, one can pass for the other. So no contrast may
        claim more than the reported memberships show.
        """
        membership, sums = others.all_columns, np.empty((4, len(self.skew)))
        powers = np.array([membership, membership**2, membership**3])
        for chunk in chunks(*self.scores.T.shape):
            sums[:3, chunk], sums[3, chunk] = powers @ self.seen[:, chunk], membership @ self.scores[:, chunk]
        n = np.where(self.markers.varies & (self.markers.counts >= 4), self.markers.counts, np.nan)
        reported = _contrast(sums / n, n, self.skew)
        loaded = np.flatnonzero(others.gave_evidence[self.fitted] & ~defining)
        for chunk in chunks(len(loaded), len(membership)):
            markers = loaded[chunk]
            own = others.without(self.fitted[markers]) * self.seen[:, markers]
            sums[:, markers] = [x.sum(axis=0) for x in (own, own**2, own**3, own * self.scores[:, markers])]
        blind = _contrast(sums / n, n, self.skew)
        is_blind = ~(np.abs(reported.z) < np.abs(blind.z))
        weaker = _Contrast(*np.where(is_blind, blind, reported))
        weaker.p[reported.z * blind.z < 0] = 1
        return weaker, is_blind & ~defining

    def _errors(self, markers: np.ndarray, others: LeftOut, is_blind: np.ndarray) -> np.ndarray:
        errors = np.empty(len(markers))
        for chunk in chunks(len(markers), len(self.scores)):
            some = markers[chunk]
            membership = np.where(is_blind[some], others.without(self.fitted[some]), others.all_columns[:, None])
            errors[chunk] = _standard_error(self.scores[:, some], membership, self.seen[:, some])
        return errors

    def _q_values(self, p: np.ndarray) -> np.ndarray:
        """Blocks share the error equally, so that 48,000 genes do not drown 80 clinical columns."""
        block = self.block[np.isfinite(p)]
        sizes, q = np.bincount(block), p.copy()
        weights = SPENT * len(block) / (np.count_nonzero(sizes) * sizes[block])
        q[np.isfinite(p)] = np.maximum(benjamini_hochberg(p[np.isfinite(p)] / weights), p[np.isfinite(p)])
        return q

    def _kept(self, strength: np.ndarray, p: np.ndarray, q: np.ndarray) -> np.ndarray:
        order = np.lexsort((-strength, p, ~(q <= self.fdr)))
        place = pd.Series(order).groupby(self.block[order]).cumcount().to_numpy()
        return order[(self.block[order] == 0) | (q[order] <= self.fdr) | (place < STRONGEST)]

    def _own_units(self, markers: np.ndarray, members: np.ndarray) -> dict[str, np.ndarray]:
        table = {name: np.full(len(markers), np.nan) for name in VALUES}
        for chunk in chunks(len(markers), len(self.scores)):
            statistic = self.statistic[self.markers.column[markers[chunk]]]
            values, is_median = self._values(markers[chunk], statistic == "share"), statistic == "median"
            for group, own in (("members", values[members]), ("others", values[~members])):
                for suffix, quartile in zip(QUARTILES, nan_quantiles(own, list(QUARTILES.values())), strict=True):
                    table[group + suffix][chunk] = np.where(is_median, quartile, np.nan)
                mean = divide(np.nansum(own, axis=0), np.isfinite(own).sum(axis=0))
                table[group][chunk] = np.where(is_median, table[group][chunk], mean)
        return table

    def _values(self, markers: np.ndarray, is_share: np.ndarray) -> np.ndarray:
        """(patients, markers) in the columns' units, or 1 and 0 for a share."""
        values = self.markers.measurements.values[:, self.markers.column[markers]]
        values[:, is_share] = self.markers.sides(markers[is_share])[0]
        return np.where(self.seen[:, markers], values, np.nan)


def _contrast(moments: np.ndarray, n: np.ndarray, score_skew: np.ndarray) -> _Contrast:
    """From the membership's first three moments and its covariance with a standardised score."""
    share, second, third, covariance = moments
    spread = np.sqrt(np.where(second - share**2 > 1e-10, second - share**2, np.nan))
    correlation = np.clip(covariance / spread, -1, 1)
    balance = np.where(np.isfinite(spread), share * (1 - share), np.nan)
    difference = covariance / balance
    z = correlation * np.sqrt(n - 1)
    skew = score_skew * (third - 3 * share * second + 2 * share**3) / spread**3 / np.sqrt(n)
    return _Contrast(difference / np.sqrt(_within(balance, difference)), z, _p_value(z, skew))


def _within(balance: np.ndarray, difference: np.ndarray) -> np.ndarray:
    """The variance of a standardised score within the two sides. A perfect split keeps a finite effect."""
    return np.maximum(1 - balance * difference**2, 0.01)


def _standard_error(scores: np.ndarray, membership: np.ndarray, seen: np.ndarray) -> np.ndarray:
    """Of each column's effect, by the delta method. A level's variance differs between the sides, so none is pooled."""
    n = seen.sum(axis=0)
    share = divide((membership * seen).sum(axis=0), n)
    centred, balance = (membership - share) * seen, share * (1 - share)
    difference = divide((scores * centred).sum(axis=0), n * balance)
    within = _within(balance, difference)
    of_balance = (1 - 2 * share) * centred
    of_difference = divide(scores * centred - difference * of_balance, balance) - difference
    of_within = scores**2 - 1 - difference * (difference * of_balance + 2 * balance * of_difference)
    influence = (of_difference - difference * of_within / (2 * within)) * seen
    return divide(np.sqrt((influence**2).sum(axis=0) / within), n)


def _p_value(z: np.ndarray, skew: np.ndarray) -> np.ndarray:
    """A rare level in a small feature has a long tail under shuffling, which a gamma of that skew matches."""
    p, long = two_sided(z), skew * np.sign(z) > 0.01
    shape = 4 / skew[long] ** 2
    p[long] = np.clip(2 * gammaincc(shape, shape + 2 * z[long] / skew[long]), p[long], 1)
    return p
