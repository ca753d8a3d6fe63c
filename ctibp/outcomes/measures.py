"""How each kind of outcome measures an effect, and what it calls things."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ctibp.stats.estimates import wald


@dataclass(frozen=True)
class Measure:
    """An effect is treated against control. Ratios are estimated, tested and shrunken as their logarithms."""

    key: str  # of the effect, in tables
    abbreviation: str
    is_ratio: bool
    quantity: str  # what the effect compares
    gain: str | None  # the key of the effect on an absolute scale, if it is not on one already
    event: str | None  # what is counted beside the patients
    summaries: tuple[str, ...]  # the keys that describe one group's outcomes; the last is the most telling
    test: str  # of the overall effect
    model: str  # the regression

    @property
    def name(self) -> str:
        return self.key.replace("_", " ")

    @property
    def no_effect(self) -> float:
        return float(self.is_ratio)

    def shown(self, estimate: Any) -> Any:
        return np.exp(estimate) if self.is_ratio else estimate

    def interval(self, name: str, estimate: Any, error: Any) -> dict[str, Any]:
        """Table columns for an estimate; `{}` in the name stands for the key."""
        return {key: self.shown(value) for key, value in wald(name.format(self.key), estimate, error).items()}


MEASURES = {
    "survival": Measure(
        "hazard_ratio",
        "HR",
        True,
        "hazard",
        "mean_difference",
        "event",
        ("mean_time", "median_time"),
        "log-rank",
        "Cox",
    ),
    "binary": Measure(
        "odds_ratio", "OR", True, "odds", "risk_difference", "responder", ("rate",), "Mantel-Haenszel", "logistic"
    ),
    "continuous": Measure("mean_difference", "MD", False, "mean", None, None, ("mean",), "t-test", "linear"),
}
