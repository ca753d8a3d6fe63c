"""What was observed of each patient's outcome. NaN marks a patient who lacks it."""

from dataclasses import dataclass, replace
from typing import ClassVar, Literal, Self

import numpy as np

from ctibp.data.limits import LEAST_EVENTS
from ctibp.text import counted


@dataclass(frozen=True)
class _Endpoint:
    kind: ClassVar[str]
    name: str  # "PFS"
    unit: str  # "months"; may be empty

    @property
    def about(self) -> dict[str, str]:
        """All but the patients' values."""
        return {"kind": self.kind} | {key: value for key, value in vars(self).items() if isinstance(value, str)}


@dataclass(frozen=True)
class TimeToEvent(_Endpoint):
    kind: ClassVar = "survival"
    time: np.ndarray  # (patients,) float64
    event: np.ndarray  # (patients,) bool; False if censored
    better: Literal["higher", "lower"] = "higher"  # lower for a time to something wanted, such as recovery

    @property
    def known(self) -> np.ndarray:
        return ~np.isnan(self.time)

    @property
    def events(self) -> np.ndarray:
        return self.event

    def of_patients(self, rows: np.ndarray) -> Self:
        return replace(self, time=self.time[rows], event=self.event[rows])

    def shortage(self) -> str:
        """Why there is too little to analyse; empty if there is enough."""
        if self.event.sum() >= LEAST_EVENTS:
            return ""
        return (
            f"too few events. {self.name} has {self.event.sum()} among {counted(len(self.event), 'patient')}, and "
            f"needs at least {LEAST_EVENTS}. Check the `event` codes, choose another endpoint, or wait for longer "
            "follow-up."
        )


@dataclass(frozen=True)
class _OneValue(_Endpoint):
    values: np.ndarray  # (patients,) float64

    @property
    def known(self) -> np.ndarray:
        return ~np.isnan(self.values)

    def of_patients(self, rows: np.ndarray) -> Self:
        return replace(self, values=self.values[rows])


@dataclass(frozen=True)
class Binary(_OneValue):
    """A success is 1 and a failure 0."""

    kind: ClassVar = "binary"
    better: ClassVar = "higher"

    @property
    def events(self) -> np.ndarray:
        return self.values == 1

    def shortage(self) -> str:
        for noun, number in (("successes", self.events.sum()), ("failures", (self.values == 0).sum())):
            if number < LEAST_EVENTS:
                return (
                    f"too few {noun}. {self.name} has {number} among {counted(len(self.values), 'patient')}, and needs "
                    f"at least {LEAST_EVENTS}. Check the `success` and `failure` codes, or choose another endpoint."
                )
        return ""


@dataclass(frozen=True)
class Continuous(_OneValue):
    kind: ClassVar = "continuous"
    events: ClassVar = None
    better: Literal["higher", "lower"] = "higher"

    def shortage(self) -> str:
        commonest = np.unique(self.values, return_counts=True)[1].max(initial=0)
        if (differing := len(self.values) - commonest) >= LEAST_EVENTS:
            return ""
        return (
            f"too little variation. In {self.name}, {differing} of {counted(len(self.values), 'patient')} differ from "
            f"the rest, and at least {LEAST_EVENTS} must. Check its column, or choose another endpoint."
        )


Endpoint = TimeToEvent | Binary | Continuous
KINDS: dict[str, type[Endpoint]] = {kind.kind: kind for kind in (TimeToEvent, Binary, Continuous)}
