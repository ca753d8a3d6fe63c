"""Groups' outcomes, ready to be drawn and tabulated."""

from dataclasses import dataclass, field

import numpy as np

TOO_FEW = "too few to estimate"
NOT_REACHED = "not reached"
FEWEST_PATIENTS = 5  # for a median, a mean or a rate


@dataclass(frozen=True)
class Curve:
    """A Kaplan-Meier curve.

    survival[i] holds from time[i] until time[i + 1]. The first step is (start, 1) and the last is the end of
    follow-up. Very long curves are thinned. All four are empty if the group is.
    """

    time: np.ndarray
    survival: np.ndarray
    lower: np.ndarray
    upper: np.ndarray
    censored_time: np.ndarray  # marks, for patients who more likely than not belong to the group
    censored_survival: np.ndarray
    at_risk: np.ndarray  # (ticks,) patients with time at or after each tick; NaN before a landmark


@dataclass(frozen=True)
class Series:
    """One group's outcomes. Patients may count by their probability of belonging to it."""

    label: str  # the arm's name; "Members" or "Others" of a treatment feature
    treated: bool
    size: float
    events: float  # NaN if the outcome has none to count
    typical: float  # the median time, the rate or the mean; NaN if not reached, or if there are too few
    typical_lower: float
    typical_upper: float
    note: str  # "", NOT_REACHED or TOO_FEW
    curve: Curve | None = None  # of a time to an event


@dataclass(frozen=True)
class Panel:
    """Groups that share a plot."""

    title: str  # "All patients", "F1 members", "F1 others", "T1 from the landmark"
    series: tuple[Series, ...]  # control, then treated; of a treatment feature, others and then members
    ticks: np.ndarray = field(default_factory=lambda: np.empty(0))  # round times from 0, the same in every panel
    landmark: float | None = None  # where the curves start, if not at 0
