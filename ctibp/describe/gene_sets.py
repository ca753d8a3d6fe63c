"""The gene sets that a feature carries: those whose genes follow its score more than the block's other genes do.

The test is competitive, and after CAMERA (Wu and Smyth, 2012) it allows for a set's genes being correlated. Only
sampling error is shared between them, so the correlation inflates that part of the variance alone.
"""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import stdtr

from ctibp.data.cohort import Cohort
from ctibp.data.omics.types import GeneSets
from ctibp.features.types import Feature
from ctibp.stats.multiplicity import benjamini_hochberg
from ctibp.stats.ranks import normal_scores

MOST_LEADING = 100  # columns of a signature
FEWEST_LEADING = 3  # of them that a block needs to be tested, and a set to name the feature
STRONGEST = 100  # rows kept of a feature, beside its significant ones
TYPES = {
    **dict.fromkeys(("feature", "gene_set", "block"), object),
    "genes": int,
    "direction": object,
    **dict.fromkeys(("correlation", "p", "q"), float),
    "significant": bool,
    "leading": int,
    "leading_columns": object,
}


def gene_set_table(cohort: Cohort, features: Sequence[Feature], signatures: pd.DataFrame, fdr: float) -> pd.DataFrame:
    tests = [SetTest(sets, sets.cells(cohort.measurements)) for sets in cohort.omics.gene_sets]
    tables = [pd.DataFrame(columns=list(TYPES)).astype(TYPES)]
    for feature in features:
        own = signatures[(signatures["feature"] == feature.name) & signatures["significant"]].head(MOST_LEADING)
        carried = [test for test in tests if own["column"].isin(test.sets.genes).sum() >= FEWEST_LEADING]
        if carried:
            table = pd.concat([test.table(feature.score) for test in carried], ignore_index=True)
            table = table.assign(feature=feature.name, q=benjamini_hochberg(table["p"].to_numpy()))
            table = table.assign(significant=table["q"] <= fdr).sort_values("p", kind="stable")
            tables.append(_with_leading(table.head(max(STRONGEST, table["significant"].sum())), own, carried))
    return pd.concat(tables, ignore_index=True)


def naming_set(table: pd.DataFrame, feature: str) -> str:
    """As "NAME high". It must hold some of the feature's own leading genes."""
    own = table[(table["feature"] == feature) & table["significant"] & (table["leading"] >= FEWEST_LEADING)]
    return f"{own['gene_set'].iat[0]} {own['direction'].iat[0]}" if len(own) else ""


class SetTest:
    """Of one block's sets. `values` are (patients, genes)."""

    def __init__(self, sets: GeneSets, values: np.ndarray) -> None:
        self.sets, self.scores = sets, normal_scores(values)
        self.sizes = np.array([len(genes) for genes in sets.members.values()])
        columns, starts = np.concatenate(list(sets.members.values())), np.r_[0, np.cumsum(self.sizes)]
        self.means = sparse.csr_array(
            (np.repeat(1 / self.sizes, self.sizes), columns, starts), shape=(len(self.sizes), len(sets.genes))
        )

    def table(self, score: np.ndarray) -> pd.DataFrame:
        rows = np.isfinite(score) & np.isfinite(self.scores).any(axis=1)
        genes, along = _unit(self.scores[rows]), _unit(score[rows, None])
        correlation = (along.T @ genes)[0].clip(-0.999, 0.999)
        z = np.arctanh(correlation) * np.sqrt(max(rows.sum() - 3, 1))
        shared = ((self.means @ _unit(genes - along * correlation).T) ** 2).sum(axis=1) - 1 / self.sizes
        # Ranks keep one extreme gene from carrying a small set. On their scale, sampling error is 1 / var(z).
        variance = 1 / self.sizes - 1 / len(z) + shared.clip(0) / max(z.var(), 1)
        t = self.means @ normal_scores(z[:, None])[:, 0] / np.sqrt(variance)
        table = {
            "gene_set": list(self.sets.members),
            "block": self.sets.block,
            "genes": self.sizes,
            "direction": np.where(t > 0, "high", "low"),
            "correlation": self.means @ correlation,
            "p": 2 * stdtr(max(rows.sum() - 2, 1), -np.abs(t)),
        }
        return pd.DataFrame(table)


def _unit(values: np.ndarray) -> np.ndarray:
    """Centred columns of length 1, with 0 where missing."""
    centred = np.nan_to_num(values - np.nansum(values, axis=0) / np.isfinite(values).sum(axis=0).clip(1))
    return centred / np.linalg.norm(centred, axis=0).clip(1e-12)


def _with_leading(table: pd.DataFrame, signature: pd.DataFrame, tests: Sequence[SetTest]) -> pd.DataFrame:
    """With the signature's leading columns that are in each set and go its way."""
    names, high = signature["column"].to_numpy(), signature["effect"].to_numpy() > 0
    blocks = {test.sets.block: (test.sets.members, pd.Index(test.sets.genes).get_indexer(names)) for test in tests}
    leading = [
        names[np.isin(blocks[block][1], blocks[block][0][name]) & (high == (direction == "high"))]
        for block, name, direction in zip(table["block"], table["gene_set"], table["direction"], strict=True)
    ]
    listed = table.assign(leading=list(map(len, leading)), leading_columns=["; ".join(each[:10]) for each in leading])
    return listed[list(TYPES)].astype(TYPES)
