"""The drug's effect along a continuous marker, with no cut-point to optimise."""

import numpy as np
import pandas as pd

from ctibp.evaluate.benefit.curves.fit import fit_curves
from ctibp.evaluate.benefit.curves.summary import curve_table, obstacle
from ctibp.evaluate.types import MarkerEffect
from ctibp.features.markers import Markers, is_skewed
from ctibp.outcomes.outcome import Outcome

MOST_MARKERS, CANDIDATES = 6, 50
FEWEST_VALUES, FEWEST_EVENTS = 10, 20
RUG, DRAWS = 200, 250


def effects_along(
    outcome: Outcome, markers: Markers, marker_table: pd.DataFrame, seed: int
) -> tuple[MarkerEffect, ...]:
    """For the continuous markers with the smallest predictive p."""
    continuous = marker_table[marker_table["type"].isin(["real", "positive", "count"])]
    effects: list[MarkerEffect] = []
    for marker in continuous.dropna(subset="predictive_p").nsmallest(CANDIDATES, "predictive_p")["marker"]:
        if len(effects) < MOST_MARKERS and (effect := effect_along(outcome, markers, marker, seed)):
            effects.append(effect)
    return tuple(effects)


def effect_along(outcome: Outcome, markers: Markers, marker: int, seed: int) -> MarkerEffect | None:
    """The curve of `ctibp benefit --marker`, from a shorter chain; None if the data cannot carry one."""
    column, rows = markers.column[marker], markers.present[:, marker]
    cells = markers.measurements.values[:, column]
    if len(np.unique(values := cells[rows])) < FEWEST_VALUES or obstacle(outcome, cells):
        return None
    rug = np.quantile(values, np.linspace(0.05, 0.95, min(RUG, len(values))), method="nearest")
    if min(outcome.counts(rows[:, None]).values()) < FEWEST_EVENTS or rug[0] == rug[-1]:
        return None
    curve = curve_table(outcome, fit_curves(outcome, cells, 1, DRAWS, seed))
    grid = np.unique(curve["value"].clip(rug[0], rug[-1]))
    effect, lower, upper = (np.interp(grid, curve["value"], curve[f"effect{end}"]) for end in ("", "_lower", "_upper"))
    name, shown = markers.measurements.columns[column].name, rug[(grid[0] <= rug) & (rug <= grid[-1])]
    return MarkerEffect(name, grid, effect, lower, upper, shown, is_skewed(values))
