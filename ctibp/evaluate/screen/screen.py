"""Test every marker: is it prognostic, and is it predictive?"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from ctibp.evaluate.screen import budget
from ctibp.evaluate.screen.statistics import Statistics, marker_statistics
from ctibp.evaluate.screen.support import bootstrap_support
from ctibp.features.markers import FEWEST_DIFFERING, Markers
from ctibp.outcomes.outcome import Outcome

FLAGS = ("prognostic", "predictive")
NO_CONTROL = "no predictive test: there is no control arm"


@dataclass(frozen=True)
class Screen:
    """Both tables have `n`, `prognostic_z/p/q`, `predictive_z/p/q`, `support` and `note`.

    A flag is q <= fdr. z is positive if the hazard, the odds or the mean (prognostic), or the drug's effect on it
    (predictive), rises with the marker. Of unordered levels it is about `prognostic_level`, or for predictive `level`.
    """

    features: pd.DataFrame  # a row for each of the markers' groups, named in `feature`
    columns: pd.DataFrame  # a row for each of their columns, named in `column`
    heterogeneity_p: float  # the smallest predictive q; NaN if nothing could be tested


class Verdicts(NamedTuple):
    """One kind of test, for each owner of markers."""

    leading: np.ndarray  # the marker that p is about; -1 if untested
    p: np.ndarray
    q: np.ndarray


class Tests(NamedTuple):
    prognostic: Verdicts
    predictive: Verdicts
    statistics: Statistics
    shares: np.ndarray  # of the predictive error budget


def screen(markers: Markers, outcome: Outcome, *, fdr: float, seed: int, support: bool = True) -> Screen:
    """Only `support` depends on the seed."""
    support = support and outcome.trial.controlled
    tests, count = run_tests(markers, outcome, keep_parts=support), len(markers.groups)
    supported = np.full(len(markers.owner), np.nan)
    if support:
        flagged = tests.predictive.q <= fdr
        supported = bootstrap_support(markers, tests.statistics, tests.shares, flagged, fdr, seed)
    shared = {
        "n": markers.counts[np.unique(markers.owner, return_index=True)[1]],
        **_numbers("prognostic", tests.prognostic, tests.statistics.prognostic),
        **_numbers("predictive", tests.predictive, tests.statistics.predictive),
        "support": _of_leading(supported, tests.predictive, np.nan),
        "note": _notes(markers, tests, outcome),
    }
    of_features = {"feature": [group.name for group in markers.groups]}
    of_columns = {
        "column": markers.measurements.names,
        "level": _levels(markers, tests.predictive),
        "prognostic_level": _levels(markers, tests.prognostic),
    }
    return Screen(
        pd.DataFrame(of_features | {key: each[:count] for key, each in shared.items()}),
        pd.DataFrame(of_columns | {key: each[count:] for key, each in shared.items()}),
        float(np.fmin.reduce(tests.predictive.q, initial=np.nan)),
    )


def run_tests(markers: Markers, outcome: Outcome, *, only: np.ndarray | None = None, keep_parts: bool = False) -> Tests:
    """The tests without their tables, for those who try many outcomes on the same patients.

    Markers outside the mask `only` keep their share of the budget, but are not tested.
    """
    prior = budget.prior_shares(markers, markers.testable)
    wanted = markers.testable if only is None else only
    statistics = marker_statistics(markers, outcome, prior, wanted, keep_parts)
    prognostic, predictive, trend, _ = statistics
    trend = np.where(np.abs(prognostic) > np.abs(trend), prognostic, trend)  # alone or adjusted, the plainer
    shares = budget.guided_shares(markers, predictive, trend)
    return Tests(
        Verdicts(*budget.decide(markers, prognostic, budget.even_shares(markers, prognostic))),
        Verdicts(*budget.decide(markers, predictive, shares)),
        statistics,
        shares,
    )


def why_untested(testable: np.ndarray, prognostic: np.ndarray, predictive: np.ndarray, outcome: Outcome) -> np.ndarray:
    """A note for each marker, from masks of those that vary enough and those that got each test."""
    in_an_arm = f"no predictive test: an arm, within strata, has {outcome.why_unknown} or no variation"
    reasons = {
        f"not tested: fewer than {FEWEST_DIFFERING} patients differ from the rest": ~testable,
        f"not tested: {outcome.why_unknown}, or no variation within the arms": ~prognostic,
        in_an_arm if outcome.trial.controlled else NO_CONTROL: ~predictive,
    }
    return np.array([*reasons, ""], dtype=object)[np.select(list(reasons.values()), range(len(reasons)), -1)]


def _numbers(kind: str, verdicts: Verdicts, z: np.ndarray) -> dict[str, np.ndarray]:
    return {f"{kind}_z": _of_leading(z, verdicts, np.nan), f"{kind}_p": verdicts.p, f"{kind}_q": verdicts.q}


def _of_leading(per_marker: np.ndarray, verdicts: Verdicts, untested: float) -> np.ndarray:
    return np.append(per_marker, untested)[verdicts.leading]


def _levels(markers: Markers, verdicts: Verdicts) -> list[str]:
    levels = _of_leading(markers.level, verdicts, -1)[len(markers.groups) :].tolist()
    return [c.levels[i] if i >= 0 else "" for c, i in zip(markers.measurements.columns, levels, strict=True)]


def _notes(markers: Markers, tests: Tests, outcome: Outcome) -> np.ndarray:
    testable = np.bincount(markers.owner, markers.testable, markers.owners) > 0
    return why_untested(testable, tests.prognostic.leading >= 0, tests.predictive.leading >= 0, outcome)
