"""Logarithmic axes, drawn as linear ones over logarithms: matplotlib's own are slower, and use mathtext."""

import numpy as np
from matplotlib.axis import Axis, XAxis
from matplotlib.ticker import MaxNLocator

from ctibp.outcomes.measures import Measure
from ctibp.report import style

RATIO_LIMIT = 20.0  # an interval that reaches further would squeeze the others


def effect_range(measure: Measure, *effects: np.ndarray) -> tuple[float, float]:
    """Limits that hold the given effects, within reason, and some way either side of no effect."""
    values = np.concatenate([[0.5, 2.0] if measure.is_ratio else [0.0], *effects])
    values = values[np.isfinite(values)]
    if not measure.is_ratio:
        margin = 0.08 * np.ptp(values) or 1.0
        return values.min() - margin, values.max() + margin
    values = values.clip(1 / RATIO_LIMIT, RATIO_LIMIT)
    return values.min() / 1.15, values.max() * 1.15


def place(values: np.ndarray | float, log: bool) -> np.ndarray:
    return np.log10(np.maximum(values, np.finfo(float).tiny)) if log else np.asarray(values)


def mark(axis: Axis, low: float, high: float, log: bool, most: int = 5) -> None:
    """Put at most `most` round ticks between two values, on an axis whose points went through `place`."""
    ticks = round_values(low, high, log, most)
    labels = [tick_label(tick) for tick in ticks]
    spots, span = place(ticks, log), np.ptp(place(np.array([low, high]), log))
    room = np.diff(spots).min(initial=span) / span * axis.axes.bbox.width
    step = 2 if isinstance(axis, XAxis) and max(map(style.text_width, labels), default=0) > room else 1
    axis.set_ticks(spots[::step], labels[::step])


def round_values(low: float, high: float, log: bool, most: int) -> np.ndarray:
    ticks = _log_ticks(low, high, most) if log else np.empty(0)
    if len(ticks) < 2:
        ticks = np.asarray(MaxNLocator(most - 1, steps=[1, 2, 5, 10]).tick_values(low, high))
    return ticks[(ticks >= low) & (ticks <= high)]


def tick_label(value: float) -> str:
    return f"{value:z,.8g}"


def _log_ticks(low: float, high: float, most: int) -> np.ndarray:
    decades = 10.0 ** np.arange(np.floor(np.log10(low)), np.ceil(np.log10(high)) + 1)
    for steps in ([1, 2, 5], [1, 3], [1]):
        ticks = np.outer(decades, steps).ravel()
        ticks = ticks[(ticks >= low) & (ticks <= high)]
        if len(ticks) <= most:
            return ticks
    return ticks[:: -(-len(ticks) // most)]
