"""Yes-or-no questions about one column, with round cut-offs in its own units."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from ctibp.data.types import Measurements
from ctibp.describe.explain.panels import MarkerPanel
from ctibp.describe.explain.training import Training
from ctibp.describe.labels import side_in_words
from ctibp.features.groups import RANKED, is_inside
from ctibp.features.markers import side_names
from ctibp.stats.rounding import as_text, round_between

MOST_MARKERS = 12
WINDOWS = np.linspace(0.1, 0.9, 8)  # a cut-off lies between each two of these quantiles


@dataclass(frozen=True)
class MarkerCondition:
    column: int
    level: int  # RANKED if the column is ordered
    cut: float
    high: bool  # above the cut, or having the level; otherwise the opposite

    def truth(self, cells: Measurements) -> np.ndarray:
        """1 or 0, or NaN where it cannot be told."""
        inside = is_inside(cells.values[:, self.column], cells.bounds[:, self.column], self.level, self.cut)
        return inside if self.high else 1 - inside

    def words(self, cells: Measurements) -> str:
        column = cells.columns[self.column]
        if self.level != RANKED and not self.high and len(column.levels) > 2:
            return f"{column.title} is not {column.level_titles[self.level]}"
        return f"{column.title} is {side_in_words(column, side_names(column, self.level, self.cut)[not self.high])}"


def propose_conditions(training: Training, panels: Sequence[MarkerPanel]) -> list[MarkerCondition]:
    """Each points towards membership. They use the panels' markers, then others that stand out from noise."""
    signs = {
        int(marker): weight > 0
        for panel in panels[::-1]
        for marker, weight in zip(panel.markers, panel.weights[1:], strict=True)
    }
    order = [int(marker) for panel in panels for marker in panel.markers]
    clear = len(training.rows) * training.correlation**2 > 2 * np.log1p(20 * len(training.markers.column))
    for marker, correlation in zip(training.pool[clear].tolist(), training.correlation[clear], strict=True):
        signs.setdefault(marker, correlation > 0)
        order.append(marker)
    markers = list(dict.fromkeys(order))[:MOST_MARKERS]
    return [condition for marker in markers for condition in conditions_about(training, marker, bool(signs[marker]))]


def truth_table(conditions: Sequence[MarkerCondition], cells: Measurements) -> np.ndarray:
    """(conditions, patients)."""
    return np.array([c.truth(cells) for c in conditions]).reshape(-1, len(cells.values))


def all_hold(truths: np.ndarray) -> np.ndarray:
    """Along the first axis. One condition that fails settles it, even if another cannot be told."""
    return np.where((truths == 0).any(axis=0), 0.0, truths.prod(axis=0))


def look_up(chances: np.ndarray, places: np.ndarray) -> np.ndarray:
    """NaN where the place cannot be told."""
    return np.where(np.isnan(places), np.nan, chances[np.nan_to_num(places).astype(int)])


def conditions_about(training: Training, marker: int, high: bool) -> list[MarkerCondition]:
    markers = training.markers
    column, level = int(markers.column[marker]), int(markers.level[marker])
    values = markers.measurements.values[training.rows, column]
    cuts = _round_cuts(values, training.membership) if level == RANKED else [0.0]
    return [MarkerCondition(column, level, cut, high) for cut in cuts]


def _round_cuts(values: np.ndarray, membership: np.ndarray) -> Iterable[float]:
    """Members and others weigh the same, so that a rare feature gets cut-offs in its own range."""
    seen, share = ~np.isnan(values), membership.mean()
    distinct = np.unique(values[seen])
    if len(distinct) < 2:
        return []
    weights = membership / share + (1 - membership) / (1 - share)
    edges = np.quantile(values[seen], WINDOWS, weights=weights[seen], method="inverted_cdf")
    low = np.minimum(edges[:-1], distinct[-2])
    high = np.maximum(edges[1:], distinct[np.searchsorted(distinct, low) + 1])
    # Through text, so that the cut-off that is applied is the one that is printed.
    return sorted({float(as_text(cut)) for cut in round_between(low, high)})
