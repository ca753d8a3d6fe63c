"""The panels and rules that `explain` left in a run's folder."""

import json
from collections.abc import Iterator
from dataclasses import replace
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.optimize import brentq
from scipy.special import expit

from ctibp.data.types import Measurements
from ctibp.describe.explain.agreement import learning_rows
from ctibp.describe.explain.assays import StoredTool, to_json
from ctibp.describe.explain.conditions import MarkerCondition
from ctibp.describe.explain.panels import MarkerPanel
from ctibp.describe.explain.points import Score
from ctibp.describe.explain.rule_list import RuleList
from ctibp.describe.explain.tools import Tools
from ctibp.describe.explain.types import Explanation
from ctibp.errors import InputError
from ctibp.features.groups import RANKED, Group
from ctibp.features.markers import Markers, side_names
from ctibp.report.tables import read_csv
from ctibp.store.folder import Folder
from ctibp.store.stored import StoredRun
from ctibp.store.switch import digest

JOB, FILE = "explain", "tools.json"
TABLES = ("panels", "score", "score_table", "rules")


def save_assays(explanation: Explanation, folder: Path) -> None:
    stored = {each.feature: each.tools for each in explanation.features}
    (folder / FILE).write_text(json.dumps(stored, indent=1), encoding="utf-8")


def read_assays(run: StoredRun) -> list[StoredTool]:
    """None if `explain` was not run."""
    folder, cells = run.folder / JOB, run.cohort.measurements
    if not folder.is_dir():
        return []
    try:
        _check_unchanged(run.folder)
        stored = json.loads((folder / FILE).read_bytes()) if (folder / FILE).exists() else _from_format_1(run)
        return [
            StoredTool(target, name, tool, cells) for target, tools in stored.items() for name, tool in tools.items()
        ]
    except (FileNotFoundError, ValueError, KeyError, StopIteration) as error:
        raise InputError(f"{folder} is incomplete or damaged ({error}). Make it again with `ctibp explain`.") from None


def _check_unchanged(run: Path) -> None:
    written = Folder(run).files(JOB)
    for name in [f"{JOB}/{FILE}"] if f"{JOB}/{FILE}" in written else (f"{JOB}/{table}.csv" for table in TABLES):
        if name in written and digest(run / name) != written[name]:
            raise ValueError(f"{name} has changed since it was written")


def _from_format_1(run: StoredRun) -> dict[str, dict]:
    """It kept only the tables. They hold all but a panel's constant, which follows from its weights."""
    text = ("feature", "column", "level", "condition")
    tables = [read_csv(run.folder / JOB / f"{name}.csv", text) for name in TABLES]
    stored = {}
    for feature in run.features:
        panels, score, totals, rules = (table[table["feature"] == feature.name] for table in tables)
        texts, cells = [*panels["column"], *score["column"], *rules["condition"]], run.cohort.measurements
        named = "\n".join(texts)
        markers = Markers(cells.select([index for index, name in enumerate(cells.names) if name in named]))
        tools = Tools(
            [_panel(run, feature, markers, rows) for _, rows in panels.groupby("panel")],
            _score(markers.measurements, score, totals) if len(score) else None,
            _rule_list(markers.measurements, rules) if len(rules) else None,
        )
        stored[feature.name] = {name: to_json(tool, markers) for name, tool in tools.with_first_rules().items()}
    return stored


def _panel(run: StoredRun, feature: Group, markers: Markers, rows: pd.DataFrame) -> MarkerPanel:
    names, levels = markers.measurements.names, dict(zip(rows["column"], rows["level"], strict=True))
    chosen = markers.of_levels(levels.get(name, "") for name in names)[list(map(names.index, rows["column"]))]
    weights = rows["weight"].to_numpy(float) * np.where(rows["level"] == "", 1, markers.spread[chosen])
    eligible = run.cohort.treated | (feature.kind == "global")
    learned = learning_rows(eligible, feature.masks[0], run.settings.model.seed)
    odds, members = markers.values[np.ix_(learned, chosen)] @ weights, feature.membership[learned].sum()
    return MarkerPanel(
        chosen, np.append(brentq(lambda constant: expit(constant + odds).sum() - members, -99, 99), weights)
    )


def _score(cells: Measurements, rows: pd.DataFrame, totals: pd.DataFrame) -> Score:
    points = rows["points"].to_numpy(int)
    chances = np.interp(np.arange(points.sum() + 1), totals["total"], totals["probability"])
    return Score(tuple(_rule(cells, text)[0] for text in rows["condition"]), points, chances)


def _rule_list(cells: Measurements, rows: pd.DataFrame) -> RuleList:
    return RuleList(tuple(_rule(cells, text) for text in rows["condition"][:-1]), rows["probability"].to_numpy(float))


def _rule(cells: Measurements, text: str) -> tuple[MarkerCondition, ...]:
    """Names and levels may hold any word, so the text is matched against all that could have been written."""
    known = {words: each for words, each in _conditions(cells, text) if words in text}
    rules: dict[str, tuple[MarkerCondition, ...]] = {words: (each,) for words, each in known.items()}
    for pair in combinations(known, 2):
        rules |= {f"{one} and {other}": (known[one], known[other]) for one, other in (pair, pair[::-1])}
    return rules[text]


def _conditions(cells: Measurements, text: str) -> Iterator[tuple[str, MarkerCondition]]:
    numbers = pd.to_numeric(pd.Series(text.split()), errors="coerce").dropna().astype(float).tolist()
    for index, column in enumerate(cells.columns):
        places = range(len(column.levels))
        if column.type == "categorical":
            splits = [(level, 0.0) for level in places if level or len(places) > 2]
        else:
            splits = [(RANKED, float(cut)) for cut in places[:-1] or numbers * (not places)]
        for level, cut in splits:
            inside, outside = side_names(column, level, cut)
            outside = f"not {inside}" if level != RANKED and len(places) > 2 else outside
            yield f"{column.name} is {inside}", (condition := MarkerCondition(index, level, cut, high=True))
            yield f"{column.name} is {outside}", replace(condition, high=False)
