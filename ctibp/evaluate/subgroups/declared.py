"""Subgroups that were fixed in advance. They have the whole error rate, and owe nothing to the exploration."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from ctibp.evaluate.screen.screen import why_untested
from ctibp.evaluate.screen.statistics import marker_statistics
from ctibp.evaluate.subgroups.effects import group_table
from ctibp.features.groups import Group
from ctibp.features.markers import Markers
from ctibp.outcomes.outcome import Outcome
from ctibp.stats.estimates import notes, two_sided
from ctibp.stats.multiplicity import holm


def subgroup_table(outcome: Outcome, subgroups: Sequence[Group], level: float) -> pd.DataFrame:
    """The tests adjust for no marker, so they depend neither on the declared columns nor on the seed."""
    markers = Markers(outcome.trial.measurements.select([])).with_groups(subgroups)
    z = marker_statistics(markers, outcome, np.zeros(len(subgroups)), markers.testable, keep_parts=False)
    # Nobody picked these for their results, so there is no selection to shrink for.
    table = group_table(outcome, subgroups).drop(columns=["shrunken_inside", "shrunken_outside"])
    table = table.rename(columns=lambda name: name.replace(outcome.measure.key, "effect"))
    for test, flag, deviates in (
        ("interaction", "predictive", z.predictive),
        ("prognostic", "prognostic", z.prognostic),
    ):
        table[f"{test}_p"] = two_sided(deviates)
        table[f"{test}_adjusted_p"] = holm(two_sided(deviates))
        table[flag] = table[f"{test}_adjusted_p"] <= level
    untested = why_untested(markers.testable, np.isfinite(z.prognostic), np.isfinite(z.predictive), outcome)
    return table.assign(
        subgroup=[group.name for group in subgroups],
        measure=outcome.measure.name,
        note=[notes(*pair) for pair in zip(untested, table["note"], strict=True)],
    )
