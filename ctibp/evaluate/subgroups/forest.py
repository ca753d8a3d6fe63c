"""The rows of the forest plot: everyone, and then both sides of each group that is shown."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from ctibp.data.cohort import EVERYONE
from ctibp.evaluate.subgroups.effects import ARMS, NO_CONTROL_ARM, gain_columns
from ctibp.features.groups import Group
from ctibp.outcomes.outcome import Outcome
from ctibp.outcomes.types import TOO_FEW
from ctibp.stats.estimates import named

KINDS = {"global": "feature", "subgroup": "subgroup", "column": "marker"}


class Entry(NamedTuple):
    """A group, with what its own table says of it."""

    group: Group
    interaction_p: float
    predictive: bool
    shrunken: tuple[float, float] = (np.nan, np.nan)


def shown_patients(outcome: Outcome, entries: Sequence[Entry]) -> dict[str, np.ndarray]:
    sides = (side for entry in entries for side in zip(entry.group.titles, entry.group.masks, strict=True))
    return {EVERYONE: outcome.everyone[:, 0]} | dict(sides)


def forest_table(outcome: Outcome, entries: Sequence[Entry]) -> pd.DataFrame:
    rows = [("overall", "", EVERYONE, np.nan, np.nan, False)] + [
        (KINDS[entry.group.kind], entry.group.name, side, shrunken, entry.interaction_p, entry.predictive)
        for entry in entries
        for side, shrunken in zip(entry.group.sides, entry.shrunken, strict=True)
    ]
    masks = np.column_stack([outcome.everyone, *(mask for entry in entries for mask in entry.group.masks)])
    effects, numbers = outcome.drug_effects(masks), outcome.counts(masks)
    for treated, arm in enumerate(ARMS):
        numbers |= outcome.counts(masks & (outcome.treated == treated)[:, None], f"{arm}_{{}}")
    numbers |= outcome.measure.interval("{}", *effects) | gain_columns(outcome, masks) | _in_each_arm(outcome, masks)
    table = pd.DataFrame(rows, columns=["kind", "name", "subgroup", "shrunken", "interaction_p", "predictive"])
    why_unknown = TOO_FEW if outcome.trial.controlled else NO_CONTROL_ARM
    return table.assign(**numbers, note=np.where(np.isnan(effects.estimate), why_unknown, ""))


def _in_each_arm(outcome: Outcome, masks: np.ndarray) -> dict[str, np.ndarray]:
    """The median, rate or mean of each arm's patients on each side."""
    found = np.full((len(ARMS), 3, masks.shape[1]), np.nan)
    for side, mask in enumerate(masks.T):
        for arm in outcome.panel("", mask.astype(float)).series:
            found[int(arm.treated), :, side] = arm.typical, arm.typical_lower, arm.typical_upper
    control, treated = (
        named(f"{arm}_{outcome.measure.summaries[-1]}", *own) for arm, own in zip(ARMS, found, strict=True)
    )
    return control | treated
