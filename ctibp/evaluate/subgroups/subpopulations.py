"""Arms crossed with patterns of groups. A patient counts in each by the probability of having that pattern."""

from collections.abc import Iterator, Sequence
from itertools import product
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ctibp.data.cohort import Cohort
from ctibp.features.groups import Group, Split
from ctibp.outcomes.measures import MEASURES
from ctibp.outcomes.outcome import Outcome
from ctibp.outcomes.types import Panel
from ctibp.stats.bootstrap import percentiles, resample_counts
from ctibp.stats.estimates import divide, named, wald
from ctibp.text import unused_name

NOT_MEASURED = "not measured"
_ESTIMATES = ("size", "events", *(key for measure in MEASURES.values() for key in measure.summaries))
OWN_COLUMNS = ("subpopulation", "arm", "note", *(key for name in _ESTIMATES for key in named(name, 0, 0, 0)))


class _Pattern(NamedTuple):
    name: str  # "F1+ F2-"
    inside: dict[str, float]  # 0 or 1 under each group's key
    baseline: np.ndarray  # each patient's probability of the part that is known at baseline
    weights: np.ndarray  # and of the whole


def name_subpopulations(arms: Sequence[str] | np.ndarray, treated: np.ndarray, groups: Sequence[Group]) -> np.ndarray:
    """Each patient's likeliest subpopulation, such as "Drug F1+ F2-"."""
    arms = np.asarray(arms, dtype=str)
    names, unmeasured = arms, np.zeros(len(arms), dtype=bool)
    for group in groups:
        applies = treated | (group.kind != "treatment")
        tags = np.where(group.masks[0], f" {group.tag(True)}", f" {group.tag(False)}")
        names = np.strings.add(names, np.where(applies, tags, ""))
        unmeasured |= applies & np.isnan(group.membership)
    return np.strings.strip(np.where(unmeasured, np.strings.add(arms, f" {NOT_MEASURED}"), names))


def group_keys(groups: Sequence[Split]) -> list[str]:
    """Their columns' names in the table, where a user's `size` must not replace ours."""
    keys: list[str] = []
    for group in groups:
        keys.append(unused_name(group.name, [*OWN_COLUMNS, *keys]))
    return keys


def definition(groups: Sequence[Group]) -> dict[str, list]:
    """What summary.json says of the groups that define the subpopulations."""
    return {
        "subpopulation_features": [group.name for group in groups if group.is_feature],
        "subpopulation_groups": [group.to_json() for group in groups],
    }


def patient_table(cohort: Cohort, features: Sequence[Group], chosen: Sequence[Group]) -> pd.DataFrame:
    arms = np.array(cohort.arm_names)[cohort.arms]
    table = {
        "patient": cohort.patients,
        "arm": arms,
        "subpopulation": name_subpopulations(arms, cohort.treated, chosen),
    }
    scores = {score_column(feature.name): feature.score for feature in features}
    return pd.DataFrame(table | {feature.name: feature.membership for feature in features} | scores)


def score_column(feature: str) -> str:
    return f"{feature}_score"


def subpopulation_table(outcome: Outcome, chosen: Sequence[Group], seed: int, landmark: bool = True) -> pd.DataFrame:
    rows, keys = [], group_keys(chosen)
    for treated in (False, True)[not outcome.trial.controlled :]:
        arm, name = outcome.treated == treated, outcome.trial.arm_names[treated]
        rng = np.random.default_rng([seed, treated, *b"cells"])
        summarise, counts = outcome.summariser(arm, rng), resample_counts(arm.sum(), rng)
        groups = {key: group for key, group in zip(keys, chosen, strict=True) if treated or group.kind != "treatment"}
        on_treatment = landmark and any(group.kind == "treatment" for group in groups.values())
        for pattern in _patterns(groups, arm):
            row: dict[str, Any] = {"subpopulation": f"{name} {pattern.name}".strip(), "arm": name}
            row |= dict.fromkeys(keys, 0) | pattern.inside | _total("size", pattern.weights[arm], counts)
            if (events := outcome.trial.endpoint.events) is not None:
                row |= _total("events", (pattern.weights * events)[arm], counts)
            rows.append(row | summarise(_fair_weights(outcome, pattern) if on_treatment else pattern.weights))
    return pd.DataFrame(rows)


def subpopulation_panels(outcome: Outcome, chosen: Sequence[Group]) -> tuple[Panel, ...]:
    groups = {str(place): group for place, group in enumerate(chosen) if group.kind != "treatment"}
    patterns = _patterns(groups, outcome.everyone[:, 0])
    return tuple(outcome.panel(each.name, each.weights) for each in patterns if each.name not in ("", NOT_MEASURED))


def _patterns(groups: dict[str, Group], rows: np.ndarray) -> Iterator[_Pattern]:
    """Every pattern, and then the patients of these rows who cannot be given one."""
    for pattern in product((False, True), repeat=len(groups)):
        baseline, on_treatment = rows.astype(float), np.ones(len(rows))
        for group, inside in zip(groups.values(), pattern, strict=True):
            part = on_treatment if group.kind == "treatment" else baseline
            part *= group.weights[not inside]
        name = " ".join(group.tag(inside) for group, inside in zip(groups.values(), pattern, strict=True))
        yield _Pattern(name, dict(zip(groups, map(int, pattern), strict=True)), baseline, baseline * on_treatment)
    measured = np.all([rows, *(~np.isnan(group.membership) for group in groups.values())], axis=0)
    if (unmeasured := (rows & ~measured).astype(float)).any():
        yield _Pattern(NOT_MEASURED, dict.fromkeys(groups, np.nan), unmeasured, unmeasured)


def _fair_weights(outcome: Outcome, pattern: _Pattern) -> np.ndarray:
    """Share out those who left before the landmark as the later patients divide, whatever was measured.

    Otherwise a pattern that takes time to show, or to be measured, would look protective for having had that time.
    """
    later = outcome.after_landmark
    basis = later if pattern.baseline[later].sum() >= 0.5 else outcome.treated
    share = divide(pattern.weights[basis].sum(), pattern.baseline[basis].sum(), 0.0)
    return np.where(later, pattern.weights, pattern.baseline * share)


def _total(name: str, weights: np.ndarray, counts: np.ndarray | None) -> dict[str, float]:
    if counts is None:
        limits = wald(name, weights.sum(), weights.std() * np.sqrt(len(weights)))
        return {key: max(value, 0.0) for key, value in limits.items()}
    return named(name, weights.sum(), *percentiles(counts @ weights))
