"""One group's panels and rules, and whom each of them selects."""

from dataclasses import dataclass

import numpy as np

from ctibp.describe.explain.panels import MarkerPanel
from ctibp.describe.explain.points import Score
from ctibp.describe.explain.rule_list import RuleList
from ctibp.describe.explain.types import RULE_LIST, SCORE
from ctibp.features.markers import Markers

Tool = MarkerPanel | Score | RuleList


@dataclass(frozen=True)
class Tools:
    panels: list[MarkerPanel]
    score: Score | None
    rule_list: RuleList | None

    def by_name(self) -> dict[str, Tool]:
        named = {f"panel {number}": panel for number, panel in enumerate(self.panels, 1)}
        rules = {SCORE: self.score, RULE_LIST: self.rule_list}
        return {name: tool for name, tool in (named | rules).items() if tool}

    def counterpart(self, name: str) -> Tool | None:
        """A panel is matched by its rank, never by its markers, which all patients helped to choose."""
        return self.by_name().get(name, self.panels[-1] if self.panels and name.startswith("panel") else None)

    def with_first_rules(self) -> dict[str, Tool]:
        """Also "rule 1", "rules 1 to 2" and so on, which select whoever meets one of those rules."""
        named, rules = self.by_name(), self.rule_list.rules if self.rule_list else ()
        for count in range(1, len(rules) + 1):
            name = f"rules 1 to {count}" if count > 1 else "rule 1"
            named[name] = RuleList(rules[:count], np.append(np.ones(count), 0))
        return named


def columns_of(tool: Tool, markers: Markers) -> list[int]:
    if isinstance(tool, MarkerPanel):
        return markers.column[tool.markers].tolist()
    rules = [tool.conditions] if isinstance(tool, Score) else tool.rules
    return list(dict.fromkeys(condition.column for rule in rules for condition in rule))


def selected(tool: Tool, markers: Markers) -> np.ndarray:
    """1 or 0 for those who have all its columns. Who else can be told could differ by arm, and pass for an effect."""
    chances = tool.probability(markers)
    lacking = np.isnan(markers.measurements.values[:, columns_of(tool, markers)]).any(axis=1)
    return np.where(lacking | np.isnan(chances), np.nan, chances > 0.5)
