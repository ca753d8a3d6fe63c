"""Estimates with their 95% intervals, under the names that the tables use."""

import functools
import math
from typing import Any

import numpy as np
from scipy.special import ndtr, ndtri

Z = float(ndtri(0.975))


def named(name: str, estimate: Any, lower: Any, upper: Any) -> dict[str, Any]:
    return {name: estimate, f"{name}_lower": lower, f"{name}_upper": upper}


def wald(name: str, estimate: Any, error: Any) -> dict[str, Any]:
    return named(name, estimate, estimate - Z * error, estimate + Z * error)


def ratio(name: str, log_ratio: Any, error: Any) -> dict[str, Any]:
    return {key: np.exp(value) for key, value in wald(name, log_ratio, error).items()}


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
    if isinstance(value, np.generic):
        value = value.item()
    return None if isinstance(value, float) and not math.isfinite(value) else value
