"""Whether new patients differ from the trial's, column by column.

Each column is cut at several of the trial's percentiles, or at each level, and the shares beyond each cut are
compared. That sees a change of centre, spread or unit in any type of column, and holds with few patients.
"""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from scipy.special import xlogy

from ctibp.data.types import Column, Measurements
from ctibp.describe.quantiles import nan_quantiles
from ctibp.stats.estimates import divide, two_sided
from ctibp.stats.multiplicity import benjamini_hochberg
from ctibp.text import quoted
from ctibp.work import chunks

LOWER_CUTS, UPPER_CUTS = (0, 0.1, 0.25, 0.5), (0.5, 0.75, 0.9, 1)
FALSE_ALARMS = 0.05  # the false discovery rate, so also the chance of any alarm when nothing has moved
LEAST_DIFFERENCE = 0.05  # between two shares; in large samples, less is certain but harmless


def shift_table(trial: Measurements, new: Measurements) -> pd.DataFrame:
    """A row per column, which both have in the same order: column, n, p, q, moved, and the telling `cut`."""
    nominal = np.array([column.type == "categorical" for column in trial.columns], dtype=bool)
    ordered = np.flatnonzero(~nominal)
    runs = chunks(len(ordered), len(trial.values) + len(new.values))
    parts = [_ordered(trial, new, ordered[chunk]) for chunk in runs]
    parts += [_nominal(trial, new, index) for index in np.flatnonzero(nominal).tolist()]
    table = pd.concat(parts).sort_index()
    q = _q_values(table["p"].to_numpy(), [column.block for column in trial.columns])
    differs = (table["new_share"] - table["trial_share"]).abs() >= LEAST_DIFFERENCE
    return pd.DataFrame(
        {
            "column": trial.names,
            "n": (~np.isnan(new.values)).sum(axis=0),
            "moved": ((q <= FALSE_ALARMS) & differs) | table["far_outside"],
            "cut": list(map(_describe, trial.columns, table["side"], table["at"])),
            **table[["trial_share", "new_share", "p"]],
            "q": q,
            "far_outside": table["far_outside"],
        }
    )


def unseen_notes(unseen: Mapping[str, Sequence[str]]) -> dict[str, str]:
    """By column, for the table's `note`."""
    return {name: f"unseen levels, taken as missing: {quoted(levels)}" for name, levels in unseen.items()}


def _ordered(trial: Measurements, new: Measurements, columns: np.ndarray) -> pd.DataFrame:
    theirs, ours = (np.ascontiguousarray(part.values[:, columns].T) for part in (trial, new))
    cuts = nan_quantiles(theirs.T, (*LOWER_CUTS, *UPPER_CUTS), observed=True)
    sides = np.array(["below"] * len(LOWER_CUTS) + ["above"] * len(UPPER_CUTS))
    beyond = [
        np.array(
            [
                (cells < cut[:, None] if side == "below" else cells > cut[:, None]).sum(axis=1)
                for side, cut in zip(sides, cuts, strict=True)
            ]
        )
        for cells in (theirs, ours)
    ]
    known = [(~np.isnan(cells)).sum(axis=1) for cells in (theirs, ours)]
    types = np.array([trial.columns[index].type for index in columns])
    far = _far_outside(cuts[0], cuts[-1], nan_quantiles(ours.T, [0.5], observed=True)[0], types)
    return _most_telling(np.array(beyond), np.array(known), sides, cuts, columns).assign(far_outside=far)


def _nominal(trial: Measurements, new: Measurements, column: int) -> pd.DataFrame:
    levels = max(1, len(trial.columns[column].levels))
    cells = (part.values[:, column] for part in (trial, new))
    counts = np.array([np.bincount(x[~np.isnan(x)].astype(int), minlength=levels) for x in cells])[..., None]
    sides, cuts = np.full(levels, "is"), np.arange(levels, dtype=float)[:, None]
    return _most_telling(counts, counts.sum(axis=1), sides, cuts, np.array([column])).assign(far_outside=False)


def _far_outside(lowest: np.ndarray, highest: np.ndarray, median: np.ndarray, types: np.ndarray) -> np.ndarray:
    """Beyond the trial's range by more than its width, as another unit is. It shows in a lone patient too."""
    values = np.array([lowest, highest, median])
    in_logs = (types != "real") & (lowest > 0) & (median > 0)
    lowest, highest, median = np.log(values, out=values, where=in_logs)
    beyond = np.maximum(median - highest, lowest - median)
    return (types != "ordinal") & (highest > lowest) & (beyond > highest - lowest)


def _most_telling(
    beyond: np.ndarray, known: np.ndarray, sides: np.ndarray, cuts: np.ndarray, columns: np.ndarray
) -> pd.DataFrame:
    """`beyond` is (2, cuts, columns) and `known` is (2, columns): the trial's patients, then the new ones."""
    z = _likelihood_ratio_z(beyond, known[:, None])
    shares = divide(beyond, known[:, None])
    # Ties in z, as when nothing can be said, go to the larger difference.
    best = np.lexsort((np.abs(shares[1] - shares[0]), z), axis=0)[-1], np.arange(len(columns))
    p = np.minimum(two_sided(z[best]) * len(cuts), 1)
    return pd.DataFrame(
        {
            "side": sides[best[0]],
            "at": cuts[best],
            "trial_share": shares[0][best],
            "new_share": shares[1][best],
            "p": np.where(known.all(axis=0), p, np.nan),
        },
        index=columns,
    )


def _likelihood_ratio_z(beyond: np.ndarray, known: np.ndarray) -> np.ndarray:
    """Of each 2 x 2 table, with Yates's correction. Pearson's fails in the tail with small counts."""
    observed = np.array([beyond, known - beyond], dtype=float)
    expected = observed.sum(axis=1, keepdims=True) * known / np.maximum(known.sum(axis=0), 1)
    observed -= np.clip(observed - expected, -0.5, 0.5)
    deviance = 2 * xlogy(observed, divide(observed, expected, 1)).sum(axis=(0, 1))
    return np.sqrt(np.maximum(deviance, 0))


def _q_values(p: np.ndarray, blocks: list[str]) -> np.ndarray:
    """Named columns and globs share the error equally, so that a wide block does not drown the others."""
    q, wide = np.full(len(p), np.nan), np.array(blocks, dtype=str) != ""
    families = [rows for rows in (wide & ~np.isnan(p), ~wide & ~np.isnan(p)) if rows.any()]
    for rows in families:
        q[rows] = np.minimum(benjamini_hochberg(p[rows]) * len(families), 1)
    return q


def _describe(column: Column, side: str, at: float) -> str:
    if np.isnan(at) or (side == "is" and not column.levels):
        return ""
    return f"{side} {column.levels[int(at)] if column.levels else f'{at:g}'}".removeprefix("is ")
