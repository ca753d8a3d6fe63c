"""Subgroups that were fixed in advance. They have the whole error rate, and owe nothing to the exploration."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from ctibp.evaluate.screen.fixed import GroupTest, group_markers, interaction_tests
from ctibp.evaluate.screen.guard import PROGNOSIS, RANKS
from ctibp.evaluate.screen.prognostic import prognostic_z
from ctibp.evaluate.screen.screen import why_untested
from ctibp.evaluate.subgroups.effects import group_table
from ctibp.features.groups import Group
from ctibp.outcomes.outcome import Outcome
from ctibp.stats.estimates import notes, two_sided
from ctibp.stats.multiplicity import holm


def subgroup_table(outcome: Outcome, subgroups: Sequence[Group], level: float) -> pd.DataFrame:
    """The tests adjust for no marker, so they depend neither on the declared columns nor on the seed."""
    alone = [group_markers([group.membership], outcome.trial.measurements.select([])) for group in subgroups]
    testable = np.array([each.testable[0] for each in alone], dtype=bool)
    prognostic = np.array([prognostic_z(each, outcome)[0] for each in alone])
    tests = [interaction_tests(outcome, each) for each in alone]
    predictive, in_ranks, guarded = np.reshape(tests, (-1, len(GroupTest._fields))).T
    table = group_table(outcome, subgroups).rename(columns=lambda name: name.replace(outcome.measure.key, "effect"))
    # Nobody picked these for their results, so there is no selection to shrink for.
    table = table.drop(columns=table.filter(like="shrunken").columns)
    for test, z in (("interaction", predictive), ("prognostic", prognostic)):
        table[f"{test}_p"], table[f"{test}_adjusted_p"] = two_sided(z), holm(two_sided(z))
    apparent = table["interaction_adjusted_p"] <= level
    guards = {RANKS: two_sided(in_ranks) / 2, PROGNOSIS: two_sided(guarded)}
    failed = [apparent & (holm(np.maximum(p, two_sided(predictive))) > level) for p in guards.values()]
    withheld = np.select(failed, list(guards), "").astype(object)
    untested = why_untested(testable, np.isfinite(prognostic), np.isfinite(predictive), outcome)
    return table.assign(
        subgroup=[group.name for group in subgroups],
        measure=outcome.measure.name,
        predictive=apparent & (withheld == ""),
        withheld=withheld,
        prognostic=table["prognostic_adjusted_p"] <= level,
        note=[notes(*pair) for pair in zip(untested, table["note"], strict=True)],
    )
