"""Estimates with their 95% intervals, under the names that the tables use."""

import functools
import math
from typing import Any, NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri

Z = float(ndtri(0.975))


class Estimate(NamedTuple):
    """Of many models, with their standard errors; NaN where there is none. A ratio is its logarithm."""

    estimate: np.ndarray
    error: np.ndarray


def named(name: str, estimate: Any, lower: Any, upper: Any) -> dict[str, Any]:
    return {name: estimate, f"{name}_lower": lower, f"{name}_upper": upper}


def wald(name: str, estimate: Any, error: Any) -> dict[str, Any]:
    return named(name, estimate, estimate - Z * error, estimate + Z * error)


def wilson(share: float, trials: float) -> tuple[float, float]:
    centre = (share * trials + Z**2 / 2) / (trials + Z**2)
    margin = Z * math.sqrt(trials * share * (1 - share) + Z**2 / 4) / (trials + Z**2)
    return max(centre - margin, 0.0), min(centre + margin, 1.0)


def effective_size(weights: np.ndarray) -> float:
    """How many whole patients are worth as much as these fractions (Kish, 1965)."""
    return float(weights.sum() ** 2 / (weights @ weights))


def two_sided(z: Any) -> Any:
    return 2 * ndtr(-np.abs(z))


def divide(top: Any, bottom: Any, otherwise: float = np.nan) -> Any:
    """top / bottom where the bottom is positive."""
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.where(np.greater(bottom, 0), np.divide(top, bottom), otherwise)[()]


@functools.cache  # tables of 48,000 rows repeat a few
def notes(*parts: str) -> str:
    return "; ".join(dict.fromkeys(part for part in parts if part))


def json_ready(value: Any) -> Any:
    """Plain Python throughout, with None for what is not finite."""
    if isinstance(value, dict):
        return {key: json_ready(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [json_ready(item) for item in value]
    if isinstance(value, np.generic | np.ndarray):
        value = value.item()
    return None if isinstance(value, float) and not math.isfinite(value) else value
