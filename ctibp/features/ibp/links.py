"""The monotone maps between a column's values and its latent scale.

A link follows the column's own quantiles, so that on its own every column is a standard normal: skew, heavy
tails and outliers leave nothing for a feature to explain. A level, or a pile of equal values, is an interval.
Links are saved with the model, so no knot is one patient's value.
"""

from dataclasses import dataclass, fields

import numpy as np
from scipy.special import ndtr, ndtri

from ctibp.data.types import ABOVE, BELOW, EXACT, Measurements
from ctibp.work import chunks

KNOTS = 33
# Equal values are an interval if they hold more of the patients, and span more of the latent scale, than this.
SMALLEST_PILE, WIDEST_POINT = 0.02, 0.2
FEWEST_SHARERS = 3  # a knot is a value that this many patients share, or the mean of as many
NO_LEVEL = -1


@dataclass(frozen=True)
class Links:
    """One row for each latent column. A categorical column with three or more levels has one for each level."""

    source: np.ndarray  # (columns,) index of the measured column
    level: np.ndarray  # (columns,) the level that this column stands for, or NO_LEVEL
    knots: np.ndarray  # (columns, KNOTS) rising values; they repeat where there are fewer
    low: np.ndarray  # (columns, KNOTS) float32, where each knot's interval starts
    high: np.ndarray  # (columns, KNOTS) float32, where it ends; equal to `low` at a point

    def __len__(self) -> int:
        return len(self.source)

    def __getitem__(self, rows: np.ndarray | slice) -> "Links":
        return Links(*(getattr(self, field.name)[rows] for field in fields(self)))

    @property
    def is_binary(self) -> np.ndarray:
        return (self.knots[:, 1] == self.knots[:, -1]) & (self.high[:, 0] == self.low[:, -1])


def runs(source: np.ndarray) -> np.ndarray:
    """Where each measured column's run of latent columns starts."""
    return np.flatnonzero(np.diff(source, prepend=-1))


def fit_links(measurements: Measurements) -> Links:
    """Constant and empty columns get none."""
    source, level = _latent_columns(measurements)
    types = np.array([column.type for column in measurements.columns], dtype=str)[source]
    knots = np.empty((len(source), KNOTS))
    low, high = np.empty((2, len(source), KNOTS), dtype=np.float32)
    for rows in chunks(len(source), len(measurements.values)):
        values, _ = _cells(measurements, source[rows], level[rows])
        knots[rows], low[rows], high[rows] = _fit_knots(values, types[rows])
    return Links(source, level, knots, low, high)[knots[:, 0] < knots[:, -1]]


def encode(links: Links, measurements: Measurements) -> tuple[np.ndarray, np.ndarray]:
    """Each cell's interval of the latent scale, as two (columns, patients) arrays. A missing cell's is all of it."""
    low, high = np.empty((2, len(links), len(measurements.values)), dtype=np.float32)
    for rows in chunks(*low.shape):
        values, bounds = _cells(measurements, links.source[rows], links.level[rows])
        start, end = to_latent(links[rows], values)
        low[rows] = np.where(np.isnan(values) | (bounds == BELOW), -np.inf, start)
        high[rows] = np.where(np.isnan(values) | (bounds == ABOVE), np.inf, end)
    return low, high


def to_latent(links: Links, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Between knots the link is straight; beyond the last it stays put, so that a wild value cannot dominate."""
    left, right = _neighbours(links.knots, values)
    start, end = links.knots.take(left), links.knots.take(right)
    between = (start < values) & (values < end)
    floor = links.high.take(left)
    with np.errstate(invalid="ignore", divide="ignore"):
        point = floor + (values - start) / (end - start) * (links.low.take(right) - floor)
    return np.where(between, point, links.low.take(left)), np.where(between, point, floor)


def to_values(links: Links, latent: np.ndarray) -> np.ndarray:
    """The inverse of `to_latent`."""
    left, right = _neighbours(links.low, latent)
    floor, ceiling, start = links.high.take(left), links.low.take(right), links.knots.take(left)
    with np.errstate(invalid="ignore", divide="ignore"):
        value = start + (latent - floor) / (ceiling - floor) * (links.knots.take(right) - start)
    return np.where((floor < latent) & (latent < ceiling), value, start)


def typical_latent(low: np.ndarray, high: np.ndarray) -> np.ndarray:
    """A standard normal's median on each interval."""
    latent, inexact = low.copy(), low < high
    latent[inexact] = ndtri((ndtr(low[inexact].astype(float)) + ndtr(high[inexact].astype(float))) / 2)
    return latent


def _neighbours(knots: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Flat indexes of the last knot at or below each value, and of the next."""
    position = np.zeros(values.shape, dtype=np.int8)
    for knot in knots.T[1:]:
        position += values >= knot[:, None]
    left = position + KNOTS * np.arange(len(knots))[:, None]
    return left, left + (position < KNOTS - 1)


def _latent_columns(measurements: Measurements) -> tuple[np.ndarray, np.ndarray]:
    pairs = []
    for index, column in enumerate(measurements.columns):
        levels = [NO_LEVEL]
        if column.type == "categorical":
            values = measurements.values[:, index]
            seen = np.flatnonzero(np.bincount(values[~np.isnan(values)].astype(int)))
            levels = list(seen) if len(seen) > 2 else levels
        pairs += [(index, level) for level in levels]
    source, level = np.array(pairs, dtype=np.int64).reshape(-1, 2).T
    return source, level


def _cells(measurements: Measurements, source: np.ndarray, level: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    values = np.ascontiguousarray(measurements.values[:, source].T)
    bounds = np.ascontiguousarray(measurements.bounds[:, source].T)
    censored = bounds != EXACT  # "<5" ranks just under 5
    values[censored] = np.nextafter(values[censored], bounds[censored] * np.inf)
    rows = level != NO_LEVEL
    values[rows] = np.where(np.isnan(values[rows]), np.nan, values[rows] == level[rows, None])
    return values, bounds


def _fit_knots(values: np.ndarray, types: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    ordered = np.sort(values, axis=1)
    observed = np.maximum((~np.isnan(ordered)).sum(axis=1, keepdims=True), 1)
    starts_run = np.ones(ordered.shape, dtype=bool)
    starts_run[:, 1:] = ordered[:, 1:] != ordered[:, :-1]
    position, few = _positions(starts_run, observed)
    below, through, is_shared = _sharers(starts_run, observed, position, np.isin(types, ("ordinal", "categorical")))
    low, high, middle = (ndtri(below / observed), ndtri(through / observed), ndtri((below + through) / observed / 2))
    pile = (through - below > SMALLEST_PILE * observed) & (high - low > WIDEST_POINT)
    interval = is_shared & (pile | (few & ~np.isin(types, ("real", "positive")))[:, None])
    knots = np.where(is_shared, np.take_along_axis(ordered, below, axis=1), _means(ordered, below, through))
    return knots, np.where(interval, low, middle), np.where(interval, high, middle)


def _positions(starts_run: np.ndarray, observed: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The knots' ranks: evenly spaced on the latent scale, or every distinct value in the columns that have few."""
    position = (ndtr(np.linspace(1, -1, KNOTS) * ndtri(0.5 / observed)) * observed).astype(int)
    distinct = (starts_run & (np.arange(starts_run.shape[1]) < observed)).sum(axis=1)
    few = distinct <= KNOTS
    nth = np.minimum(np.arange(KNOTS), distinct[few, None] - 1)
    position[few] = np.take_along_axis(np.argsort(~starts_run[few], axis=1, kind="stable"), nth, axis=1)
    return position, few


def _sharers(
    starts_run: np.ndarray, observed: np.ndarray, position: np.ndarray, has_levels: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The ranks from which and up to which each knot's patients lie, and whether they share one value.

    Rarer values are taken in threes, and the last of a stretch up to five. A shorter stretch yields to its neighbour.
    """
    first, last = _extents(starts_run)
    shared = (last - first >= FEWEST_SHARERS) | has_levels[:, None] | (first >= observed)
    first, last = _extents(starts_run & (shared | np.roll(shared, 1, axis=1)))
    start, end, is_shared = (np.take_along_axis(each, position, axis=1) for each in (first, last, shared))
    yields = ~is_shared & (end - start < FEWEST_SHARERS) & (end - start < observed)
    position = np.where(yields, np.where(start > 0, start - 1, end), position)
    start, end, is_shared = (np.take_along_axis(each, position, axis=1) for each in (first, last, shared))
    sets = np.where(is_shared, 1, np.maximum((end - start) // FEWEST_SHARERS, 1))
    own = np.minimum((position - start) // FEWEST_SHARERS, sets - 1)
    below = start + FEWEST_SHARERS * own
    return below, np.where(own == sets - 1, end, below + FEWEST_SHARERS), is_shared


def _extents(starts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each place in a row, where its run begins and ends. A row's first place always begins one."""
    index = np.arange(starts.shape[1], dtype=np.int32)
    ends = np.where(np.roll(starts, -1, axis=1), index + 1, len(index))
    return np.maximum.accumulate(starts * index, axis=1), np.minimum.accumulate(ends[:, ::-1], axis=1)[:, ::-1]


def _means(ordered: np.ndarray, below: np.ndarray, through: np.ndarray) -> np.ndarray:
    """Of the values between these ranks, where those are at most five."""
    means = np.zeros(below.shape)
    for step in range(2 * FEWEST_SHARERS - 1):
        value = np.take_along_axis(ordered, np.minimum(below + step, through - 1), axis=1)
        means += np.where(below + step < through, value / (through - below), 0)
    return means
