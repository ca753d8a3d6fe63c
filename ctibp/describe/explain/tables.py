"""One feature's panels and rules as rows of the tables, and the patients whom they select."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from ctibp.describe.explain.agreement import Validated
from ctibp.describe.explain.missed import missed_parts
from ctibp.describe.explain.panels import MarkerPanel
from ctibp.describe.explain.points import Score
from ctibp.describe.explain.rule_list import RuleList
from ctibp.describe.explain.tools import selected
from ctibp.describe.explain.types import Selection, with_direction
from ctibp.describe.labels import side_in_words
from ctibp.features.groups import RANKED
from ctibp.features.markers import Markers
from ctibp.stats.estimates import divide

Row = dict[str, Any]


def tool_rows(found: Validated, eligible: np.ndarray, membership: np.ndarray) -> Iterator[tuple[str, Row]]:
    """Each row with the name of its table."""
    markers, members = found.markers, membership > 0.5
    for name, tool in found.tools.by_name().items():
        chances = tool.probability(markers)
        shared = found.agreement(name) | {"cannot_tell": np.isnan(chances[eligible]).sum()}
        if isinstance(tool, MarkerPanel):
            shared |= {"panel": int(name.split()[-1]), "recurrence": found.recurrence(tool)}
            yield from (("panels", shared | row) for row in _members(markers, tool))
        elif isinstance(tool, Score):
            yield from (("score", shared | row) for row in _conditions(markers, tool))
            yield from (
                ("score_table", row) for row in _totals(tool, tool.totals(markers)[eligible], members[eligible])
            )
        else:
            yield from (("rules", shared | row) for row in _rules(markers, tool, eligible, members))
        yield from (("missed", {"group": name} | row) for row in missed_parts(markers, chances, eligible, members))


def _conditions(markers: Markers, score: Score) -> Iterator[Row]:
    cells = markers.measurements
    for condition, points in zip(score.conditions, score.points, strict=True):
        yield {"column": cells.columns[condition.column].name, "condition": condition.words(cells), "points": points}


def _totals(score: Score, totals: np.ndarray, members: np.ndarray) -> Iterator[Row]:
    for total in score.possible_totals():
        patients = members[totals == total]
        yield {
            "total": total,
            "probability": score.chances[total],
            "patients": len(patients),
            "members": patients.sum(),
        }


def _rules(markers: Markers, rule_list: RuleList, eligible: np.ndarray, members: np.ndarray) -> Iterator[Row]:
    deciding = rule_list.deciding_rule(markers)
    for place, text in enumerate(rule_list.words(markers.measurements)):
        patients = members[eligible & (deciding == place)]
        row = {"rule": place + 1, "condition": text, "probability": rule_list.chances[place]}
        yield row | {"support": len(patients), "members": patients.sum()}


def selections(found: Validated) -> Iterator[Selection]:
    for name, tool in found.tools.with_first_rules().items():
        agreement = found.agreement(name) if name in found.tools.by_name() else {}
        inside = selected(tool, found.markers)
        yield Selection(name, inside == 1, inside == 0, agreement)


def _members(markers: Markers, panel: MarkerPanel) -> Iterator[Row]:
    columns = markers.measurements.columns
    for place in np.argsort(-np.abs(panel.weights[1:]), kind="stable"):
        marker, weight = panel.markers[place], panel.weights[1 + place]
        column, level = columns[markers.column[marker]], markers.level[marker]
        stand_ins: dict[str, str] = {}
        for other, raises in panel.stand_ins[place].items():
            own = columns[markers.column[other]]
            stand_ins.setdefault(
                own.name, with_direction(own.title, side_in_words(own, direction(markers, other, raises)))
            )
        yield {
            "column": column.name,
            "level": "" if level == RANKED else column.levels[level],
            "weight": weight if level == RANKED else divide(weight, markers.spread[marker]),
            "stand_ins": "; ".join(stand_ins),
            "direction": direction(markers, marker, weight > 0),
            "signed_stand_ins": "; ".join(stand_ins.values()),
        }


def direction(markers: Markers, marker: int, raises: bool) -> str:
    """What points to membership."""
    level, levels = markers.level[marker], markers.measurements.columns[markers.column[marker]].levels
    if level == RANKED:
        return "higher" if raises else "lower"
    return levels[level] if raises else levels[0] if len(levels) == 2 else f"not {levels[level]}"
