"""The patients split in two: by a feature, a declared subgroup or a column."""

from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from typing import Any, Literal, Self

import numpy as np

from ctibp.data.types import ABOVE, BELOW, Measurements
from ctibp.features.types import Feature

GroupKind = Literal["global", "treatment", "subgroup", "column"]
RANKED = -1  # in place of a level, for a column whose values have an order
MEMBERS, INSIDE = ("members", "others"), ("inside", "outside")


@dataclass(frozen=True)
class Split:
    """A group's definition, which can be stored and applied to other patients."""

    name: str
    kind: GroupKind
    sides: tuple[str, str]  # in words, the inside first: ("Mutant", "Wild"), ("above 70", "70 or below")
    level: int = RANKED  # of a column: the level that is inside
    cut: float | None = None  # or the value above which patients are
    upper: float | None = None  # unless they are above this one too

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "Split":
        return replace(cls(**stored), sides=tuple(stored["sides"]))

    def to_json(self) -> dict[str, Any]:
        return {each.name: getattr(self, each.name) for each in fields(Split)}

    @property
    def is_feature(self) -> bool:
        return self.kind in ("global", "treatment")

    @property
    def titles(self) -> tuple[str, str]:
        """Of the inside and the outside, on their own."""
        if self.kind == "subgroup":
            return self.name, f"Not {self.name}"
        inside, outside = (f"{self.name}{'' if self.is_feature else ':'} {side}" for side in self.sides)
        return inside, outside

    def tag(self, inside: bool) -> str:
        """In a subpopulation's name. A column names its side, since `ras+` could be either level."""
        return f"{self.name} ({self.sides[not inside]})" if self.kind == "column" else self.name + "-+"[inside]

    def applied(self, measurements: Measurements, memberships: Mapping[str, np.ndarray]) -> "Group":
        """`memberships` are those of features and subgroups, by name."""
        if self.kind != "column":
            return Group(**self.to_json(), membership=memberships[self.name])
        index = measurements.names.index(self.name)
        cells = measurements.values[:, index], measurements.bounds[:, index]
        inside = is_inside(*cells, self.level, self.cut)
        if self.upper is not None:
            inside -= is_inside(*cells, RANKED, self.upper)
        return Group(**self.to_json(), membership=inside)


@dataclass(frozen=True, kw_only=True)
class Group(Split):
    membership: np.ndarray  # (patients,) the probability of being inside; NaN if it cannot be told
    score: np.ndarray | None = None  # (patients,) of a feature: graded, and higher for members

    @classmethod
    def of_feature(cls, feature: Feature) -> "Group":
        return cls(feature.name, feature.kind, MEMBERS, membership=feature.membership, score=feature.score)

    @classmethod
    def of_subgroup(cls, name: str, membership: np.ndarray) -> "Group":
        return cls(name, "subgroup", INSIDE, membership=membership)

    @property
    def masks(self) -> tuple[np.ndarray, np.ndarray]:
        """Who is more likely inside than not, and who outside. The unmeasured are in neither."""
        return self.membership > 0.5, self.membership <= 0.5

    @property
    def weights(self) -> tuple[np.ndarray, np.ndarray]:
        return np.nan_to_num(self.membership), np.nan_to_num(1 - self.membership)

    def of_patients(self, rows: np.ndarray) -> Self:
        return replace(self, membership=self.membership[rows], score=None if self.score is None else self.score[rows])


def indicator(inside: np.ndarray, outside: np.ndarray) -> np.ndarray:
    """From the masks of both sides: 1 inside, 0 outside, and NaN for a patient on neither."""
    return np.where(inside | outside, inside, np.nan)


def is_inside(values: np.ndarray, bounds: np.ndarray, level: Any, cut: Any) -> np.ndarray:
    """1 for having the level or being above the cut, else 0. NaN if missing, or if "<50" meets a cut of 10."""
    cut = np.nan if cut is None else cut
    above = (values > cut) | ((bounds == ABOVE) & (values == cut))
    unknown = np.isnan(values) | ((bounds == BELOW) & above) | ((bounds == ABOVE) & ~above)
    return np.where(unknown, np.nan, np.where(level == RANKED, above, values == level))
