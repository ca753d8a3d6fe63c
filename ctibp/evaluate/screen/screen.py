"""Test every global feature and every baseline column: is it prognostic, and is it predictive?"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from ctibp.data.types import Trial
from ctibp.evaluate.screen import budget
from ctibp.evaluate.screen.markers import FEWEST_DIFFERING, Markers, prepare
from ctibp.evaluate.screen.statistics import Outcome, Statistics, marker_statistics
from ctibp.evaluate.screen.support import bootstrap_support


@dataclass(frozen=True)
class Screen:
    """Both tables have `n`, `prognostic_z/p/q`, `predictive_z/p/q`, `support` and `note`.

    A flag is q <= fdr. z is positive if the hazard (prognostic), or the drug's hazard ratio (predictive),
    rises with the marker. Of unordered levels it is about `prognostic_level`, or for predictive `level`.
    """

    features: pd.DataFrame  # a row per global feature, named in `feature`
    columns: pd.DataFrame  # a row per declared column, in order, named in `column`
    heterogeneity_p: float  # the smallest predictive q; NaN if nothing could be tested


class Verdicts(NamedTuple):
    """One kind of test, for the features and then the declared columns."""

    leading: np.ndarray  # the marker that p is about; -1 if untested
    p: np.ndarray
    q: np.ndarray


class Tests(NamedTuple):
    prognostic: Verdicts
    predictive: Verdicts
    statistics: Statistics
    shares: np.ndarray  # of the predictive error budget


def screen(trial: Trial, features: Mapping[str, np.ndarray], *, fdr: float, seed: int, support: bool = True) -> Screen:
    """Only `support` depends on the seed."""
    markers = prepare(trial.measurements, features)
    tests = run_tests(markers, Outcome(trial.treated, trial.endpoint, trial.strata), keep_parts=support)
    supported = np.full(len(markers.owner), np.nan)
    if support:
        flagged = tests.predictive.q <= fdr
        supported = bootstrap_support(markers, tests.statistics, tests.shares, flagged, fdr, seed)
    shared = {
        "n": np.r_[[len(trial.treated)] * len(features), (~np.isnan(trial.measurements.values)).sum(axis=0)],
        **_numbers("prognostic", tests.prognostic, tests.statistics.prognostic),
        **_numbers("predictive", tests.predictive, tests.statistics.predictive),
        "support": _of_leading(supported, tests.predictive, np.nan),
        "note": _notes(markers, tests),
    }
    shared["n"] = shared["n"].astype(int)
    of_features = {"feature": list(features)} | {key: each[: len(features)] for key, each in shared.items()}
    of_columns = {
        "column": trial.measurements.names,
        "level": _levels(trial, markers, tests.predictive),
        "prognostic_level": _levels(trial, markers, tests.prognostic),
    } | {key: each[len(features) :] for key, each in shared.items()}
    smallest = np.fmin.reduce(tests.predictive.q, initial=np.nan)
    return Screen(pd.DataFrame(of_features), pd.DataFrame(of_columns), float(smallest))


def run_tests(markers: Markers, outcome: Outcome, *, only: np.ndarray | None = None, keep_parts: bool = False) -> Tests:
    """The tests without their tables, for those who try many outcomes on the same patients.

    Markers outside the mask `only` keep their share of the budget, but are not tested.
    """
    prior = budget.prior_shares(markers, markers.varies)
    wanted = markers.varies if only is None else only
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


def _numbers(kind: str, verdicts: Verdicts, z: np.ndarray) -> dict[str, np.ndarray]:
    return {f"{kind}_z": _of_leading(z, verdicts, np.nan), f"{kind}_p": verdicts.p, f"{kind}_q": verdicts.q}


def _of_leading(per_marker: np.ndarray, verdicts: Verdicts, untested: float) -> np.ndarray:
    return np.append(per_marker, untested)[verdicts.leading]


def _levels(trial: Trial, markers: Markers, verdicts: Verdicts) -> list[str]:
    levels = _of_leading(markers.level, verdicts, -1)[markers.features :].tolist()
    return [c.levels[i] if i >= 0 else "" for c, i in zip(trial.measurements.columns, levels, strict=True)]


def _notes(markers: Markers, tests: Tests) -> np.ndarray:
    reasons = {
        "measured on treatment, so not tested": np.bincount(markers.owner, minlength=markers.owners) == 0,
        f"not tested: fewer than {FEWEST_DIFFERING} patients differ from the rest": (
            np.bincount(markers.owner, markers.varies, markers.owners) == 0
        ),
        "not tested: too few events, or no variation within the arms": tests.prognostic.leading < 0,
        "no predictive test: an arm, within strata, has too few events or no variation": tests.predictive.leading < 0,
    }
    return np.array([*reasons, ""], dtype=object)[np.select(list(reasons.values()), range(len(reasons)), -1)]
