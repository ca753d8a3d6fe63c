"""One feature's panels and rules as rows of the tables, and the patients whom they select."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from ctibp.describe.explain.agreement import Tool, Validated
from ctibp.describe.explain.panels import Panel
from ctibp.describe.explain.points import Score
from ctibp.describe.explain.rule_list import RuleList
from ctibp.describe.explain.types import RULE_LIST, SCORE, Selection
from ctibp.features.groups import RANKED
from ctibp.features.markers import Markers
from ctibp.stats.estimates import divide

Row = dict[str, Any]


def tool_rows(found: Validated, eligible: np.ndarray, membership: np.ndarray) -> Iterator[tuple[str, Row]]:
    """Each row with the name of its table."""
    markers, tools, cells = found.markers, found.tools, found.markers.measurements
    for number, panel in enumerate(tools.panels, 1):
        shared = {"panel": number, "recurrence": found.recurrence(panel)} | found.agreement(f"panel {number}")
        yield from (("panels", shared | row) for row in _members(markers, panel))
    if score := tools.score:
        agreement, totals = found.agreement(SCORE), score.totals(markers)
        for condition, points in zip(score.conditions, score.points, strict=True):
            column = cells.columns[condition.column].name
            yield ("score", {"column": column, "condition": condition.words(cells), "points": points} | agreement)
        for total in score.possible_totals():
            patients = membership[eligible & (totals == total)]
            row = {"total": total, "probability": score.chances[total], "patients": len(patients)}
            yield "score_table", row | {"members": (patients > 0.5).sum()}
    if rule_list := tools.rule_list:
        agreement, deciding = found.agreement(RULE_LIST), rule_list.deciding_rule(markers)
        texts = [" and ".join(condition.words(cells) for condition in rule) for rule in rule_list.rules]
        for place, text in enumerate([*texts, "otherwise"]):
            patients = membership[eligible & (deciding == place)]
            row = {"rule": place + 1, "condition": text, "probability": rule_list.chances[place]}
            yield "rules", row | {"support": len(patients), "members": (patients > 0.5).sum()} | agreement


def selections(found: Validated) -> Iterator[Selection]:
    for name, selected, measured in _groups(found):
        agreement = found.agreement(name) if name in found.tools.by_name() else {}
        yield Selection(name, selected & measured, ~selected & measured, agreement)


def _groups(found: Validated) -> Iterator[tuple[str, np.ndarray, np.ndarray]]:
    markers = found.markers
    for name, tool in found.tools.by_name().items():
        yield name, tool.probability(markers) > 0.5, _measured(markers, tool)
        if isinstance(tool, RuleList):
            deciding = tool.deciding_rule(markers)
            for count in range(1, len(tool.rules) + 1):
                group = f"rules 1 to {count}" if count > 1 else "rule 1"
                yield group, deciding < count, _measured(markers, replace(tool, rules=tool.rules[:count]))


def _measured(markers: Markers, tool: Tool) -> np.ndarray:
    """Who has all the tool's columns. A guess for the rest could differ by arm, and pass for an effect."""
    if isinstance(tool, Panel):
        columns = list(markers.column[tool.markers])
    else:
        rules = [tool.conditions] if isinstance(tool, Score) else tool.rules
        columns = [condition.column for rule in rules for condition in rule]
    return np.isfinite(markers.measurements.values[:, columns]).all(axis=1)


def _members(markers: Markers, panel: Panel) -> Iterator[Row]:
    columns = markers.measurements.columns
    for place in np.argsort(-np.abs(panel.weights[1:]), kind="stable"):
        marker, weight = panel.markers[place], panel.weights[1 + place]
        column, level = columns[markers.column[marker]], markers.level[marker]
        stand_ins = dict.fromkeys(columns[index].name for index in markers.column[panel.stand_ins[place]])
        yield {
            "column": column.name,
            "level": "" if level == RANKED else column.levels[level],
            "weight": weight if level == RANKED else divide(weight, markers.spread[marker]),
            "stand_ins": "; ".join(stand_ins),
        }
