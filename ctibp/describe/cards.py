"""What is drawn for each feature: its leading columns, and how well the model fits them."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from ctibp.data.cohort import Cohort
from ctibp.data.types import Column
from ctibp.features.markers import is_skewed
from ctibp.features.types import Feature, Fit, Predictor
from ctibp.stats.estimates import divide
from ctibp.stats.rounding import as_text

MOST_ROWS, MOST_DISTRIBUTIONS, BINS = 12, 3, 14


@dataclass(frozen=True)
class Distribution:
    """A column's histogram among a feature's members and among the others, observed and as fitted."""

    column: str
    labels: tuple[str, ...]  # (bins,) of levels, small counts or widening ranges; otherwise empty
    edges: np.ndarray  # (bins + 1,) in the column's units if there are no labels; the end bins hold the tails
    log_scale: bool  # the edges are evenly spaced in their logarithm
    observed: np.ndarray  # (2, bins) shares, members first; each row sums to 1
    fitted: np.ndarray  # (2, bins)


@dataclass(frozen=True)
class Card:
    feature: str
    signature: pd.DataFrame  # its leading rows of `signatures`, strongest first
    distributions: tuple[Distribution, ...]  # of its leading columns


def make_cards(cohort: Cohort, fit: Fit, signatures: pd.DataFrame) -> tuple[Card, ...]:
    places = {name: index for index, name in enumerate(cohort.measurements.names)}
    cards = []
    for feature in fit.features:
        own = signatures[signatures["feature"] == feature.name].dropna(subset="effect")
        leading = own.head(int(np.clip(own["significant"].sum(), MOST_DISTRIBUTIONS, MOST_ROWS)))
        distributions = tuple(
            _distribution(cohort, fit.model, feature, places[name])
            for name in leading["column"].head(MOST_DISTRIBUTIONS)
        )
        cards.append(Card(feature.name, leading.reset_index(drop=True), distributions))
    return tuple(cards)


class _Bins(NamedTuple):
    cuts: np.ndarray  # the top of each bin but the last
    labels: tuple[str, ...] = ()
    edges: np.ndarray = np.empty(0)
    log_scale: bool = False


def _distribution(cohort: Cohort, model: Predictor, feature: Feature, index: int) -> Distribution:
    column, values = cohort.measurements.columns[index], cohort.measurements.values[:, index]
    rows = np.isfinite(values) & np.isfinite(feature.membership) & (cohort.treated | (feature.kind == "global"))
    values, members = values[rows], feature.membership[rows] > 0.5
    cuts, labels, edges, log_scale = _bins(column, values)
    bins = np.searchsorted(cuts, values)
    counts = np.array([np.bincount(bins[side], minlength=len(cuts) + 1) for side in (members, ~members)])
    fitted = np.diff(model.fitted_cdf(feature.name, column.name, cuts), prepend=0, append=1)
    observed = divide(counts, counts.sum(axis=1, keepdims=True), 0.0)
    return Distribution(column.name, labels, edges, log_scale, observed, fitted)


def _bins(column: Column, values: np.ndarray) -> _Bins:
    if column.levels:
        return _Bins(np.arange(len(column.levels) - 1.0), column.level_titles)
    low, middle, high = np.quantile(values, [0.01, 0.5, 0.99], method="nearest")
    if low == high:
        low, high = values.min(), values.max()
    whole = bool(np.all(values % 1 == 0))
    if whole and values.min() >= 0 and 0 < high <= BINS:
        return _labelled(np.arange(min(low, high - 1), high), values, whole)
    # Even bins would put nearly everyone in the first, and a logarithmic axis has no place for zero.
    if values.min() >= 0 and (low == 0 or (whole and low < 10)) and high > 4 * middle:
        return _labelled(_widening_cuts(values, high), values, whole)
    edges = np.linspace(low, high, BINS + 1)
    if skewed := is_skewed(values):
        edges = np.geomspace(low, high, BINS + 1)
    elif whole:  # every bin spans as many whole numbers as the next
        width = np.ceil((high - low + 1) / BINS)
        edges = low - 0.5 + width * np.arange(np.ceil((high - low + 1) / width) + 1)
    return _Bins(edges[1:-1], (), edges, skewed)


def _widening_cuts(values: np.ndarray, high: float) -> np.ndarray:
    """Zero, and at most seven of 1, 2, 5, 10, 20 and so on."""
    cuts = np.outer(10.0 ** (np.floor(np.log10(high)) + np.arange(-7, 1)), [1, 2, 5]).ravel()
    cuts = cuts[(values[values > 0].min() <= cuts) & (cuts < high)]
    cuts = cuts if len(cuts) < 8 else cuts[np.log10(cuts).round(9) % 1 == 0][-7:]
    return np.array([0.0] * int(values.min() == 0 or not len(cuts)) + [float(as_text(cut)) for cut in cuts])


def _labelled(cuts: np.ndarray, values: np.ndarray, whole: bool) -> _Bins:
    bottoms = [values.min(), *(cuts + whole)]
    labels = [
        as_text(top) if bottom == top else f"{as_text(bottom)}-{as_text(top)}"
        for bottom, top in zip(bottoms, cuts, strict=False)
    ]
    last = as_text(bottoms[-1]) if bottoms[-1] == values.max() else f">{as_text(cuts[-1])}"
    return _Bins(cuts, (*labels, last))
