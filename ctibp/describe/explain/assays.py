"""Panels and rules by their columns' names, so that they can be stored and applied to other patients."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ctibp.data.types import Measurements
from ctibp.describe.explain.conditions import MarkerCondition
from ctibp.describe.explain.panels import MarkerPanel
from ctibp.describe.explain.points import Score
from ctibp.describe.explain.rule_list import RuleList
from ctibp.describe.explain.tools import Tool, columns_of, selected
from ctibp.describe.explain.types import RULE_LIST
from ctibp.features.groups import Group
from ctibp.features.markers import Markers

Stored = dict[str, Any]
SIDES = ("selected", "not selected")


def to_json(tool: Tool, markers: Markers) -> Stored:
    """A column is its place in `columns`, and a level its place among the column's levels."""
    used = columns_of(tool, markers)

    def condition(each: MarkerCondition) -> Stored:
        return asdict(each) | {"column": used.index(each.column)}

    stored = {"columns": [markers.measurements.columns[index].name for index in used]}
    if isinstance(tool, MarkerPanel):
        return stored | {"levels": markers.level[tool.markers].tolist(), "weights": tool.weights.tolist()}
    stored |= {"chances": tool.chances.tolist()}
    if isinstance(tool, Score):
        return stored | {"conditions": list(map(condition, tool.conditions)), "points": tool.points.tolist()}
    return stored | {"rules": [list(map(condition, rule)) for rule in tool.rules]}


@dataclass(frozen=True)
class StoredTool:
    """One panel or rule, with the patients whose ranks are its scale."""

    target: str  # the feature, column or subgroup that it stands for
    tool_name: str  # "panel 1", "rule list", "rules 1 to 2"
    stored: Stored
    reference: Measurements

    @property
    def name(self) -> str:
        return f"{self.target} {self.tool_name}"

    @property
    def is_part(self) -> bool:
        """Whether it is only the first rules of a list."""
        return "rules" in self.stored and self.tool_name != RULE_LIST

    @property
    def columns(self) -> list[str]:
        return self.stored["columns"]

    @cached_property
    def markers(self) -> Markers:
        return Markers(self._own(self.reference))

    @cached_property
    def tool(self) -> Tool:
        stored = self.stored
        if "weights" in stored:
            pairs = list(zip(self.markers.column.tolist(), self.markers.level.tolist(), strict=True))
            return MarkerPanel(np.array([*map(pairs.index, enumerate(stored["levels"]))]), np.array(stored["weights"]))
        chances = np.array(stored["chances"])
        if "points" in stored:
            return Score(_conditions(stored["conditions"]), np.array(stored["points"]), chances)
        return RuleList(tuple(map(_conditions, stored["rules"])), chances)

    def applied(self, measurements: Measurements, memberships: Mapping[str, np.ndarray]) -> Group:
        """As `Split.applied`."""
        inside = selected(self.tool, self.markers.applied(self._own(measurements)))
        return Group(self.name, "subgroup", SIDES, membership=inside)

    def _own(self, measurements: Measurements) -> Measurements:
        return measurements.select(list(map(measurements.names.index, self.columns)))


def _conditions(stored: list[Stored]) -> tuple[MarkerCondition, ...]:
    return tuple(MarkerCondition(**each) for each in stored)
