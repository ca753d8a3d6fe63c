"""Round numbers for cut-offs, ticks and the horizon."""

import numpy as np


def round_between(low: np.ndarray, high: np.ndarray) -> np.ndarray:
    """A short decimal from `low` up to, but not including, `high`: it cuts the data exactly as `low` does."""
    step = 10.0 ** np.floor(np.log10(high - low))
    cut = low
    for size in (step, 5 * step, 10 * step):
        candidate = np.ceil(low / size - 1e-9) * size + 0.0  # adding zero turns -0 into 0
        cut = np.where(candidate < high - 1e-9 * size, candidate, cut)
    return cut


def round_down(value: float, digits: int = 2) -> float:
    if value <= 0:
        return 0.0
    decimals = digits - 1 - int(np.floor(np.log10(value)))
    return min(value, round(float(np.floor(value * 10.0**decimals + 1e-9) / 10.0**decimals), decimals))


def round_ticks(end: float, unit: str) -> np.ndarray:
    """At most seven, from zero to the end. Months go by quarters and years."""
    if end <= 0:
        return np.zeros(1)
    steps = 10.0 ** np.floor(np.log10(end / 7)) * np.array([1, 2, 5, 10])
    if unit.casefold().startswith("mo") and 7 <= end < 420:
        steps = np.array([2.0, 3, 6, 12, 24, 36, 60])
    step = steps[np.argmax(end / steps < 7)]
    return np.round(step * np.arange(end // step + 1), 12)


def as_text(value: float) -> str:
    return f"{value:.12g}"
