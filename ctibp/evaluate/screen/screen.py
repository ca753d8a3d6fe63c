"""Test every marker: is it prognostic, and is it predictive?"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from ctibp.evaluate.screen.budget import Verdicts, false_discovery_rates, of_leading
from ctibp.evaluate.screen.contrasts import SHAPES, Contrasts
from ctibp.evaluate.screen.predictive import Predictive, predictive_tests
from ctibp.evaluate.screen.prognostic import prognostic_z
from ctibp.evaluate.screen.support import bootstrap_support
from ctibp.features.markers import FEWEST_DIFFERING, Markers
from ctibp.outcomes.outcome import Outcome

NO_CONTROL = "no predictive test: there is no control arm"


@dataclass(frozen=True)
class Screen:
    """Both tables have `n`, `prognostic_z/p/q`, `predictive_z/p/q/shape`, `withheld`, `heterogeneity_share`,
    the prior `weight`, `support` and `note`.

    A flag is q <= fdr. z is positive if the hazard, the odds or the mean (prognostic), or the drug's effect on it
    (predictive), rises with the marker, or towards its middle. Of unordered levels it is about `prognostic_level`, or
    for predictive `level`.
    """

    features: pd.DataFrame  # a row for each of the markers' groups, named in `feature`
    columns: pd.DataFrame  # a row for each of their columns, named in `column`
    heterogeneity_p: float  # NaN if nothing could be tested


def screen(markers: Markers, outcome: Outcome, *, fdr: float, seed: int) -> Screen:
    """Only `support` depends on the seed."""
    contrasts, count = Contrasts(markers), len(markers.groups)
    prognostic, joint = prognostic_tests(markers, outcome), predictive_tests(contrasts, outcome)
    predictive = (
        joint.verdicts if joint else Verdicts(np.full(markers.owners, -1), *np.full((3, markers.owners), np.nan))
    )
    testable = np.bincount(markers.owner, markers.testable, markers.owners) > 0
    shared = {
        "n": markers.counts[np.unique(markers.owner, return_index=True)[1]],
        **_numbers("prognostic", prognostic),
        **_numbers("predictive", predictive),
        "predictive_shape": of_leading(SHAPES[contrasts.shape], predictive.leading, ""),
        **_of_the_joint_test(joint, markers.owners, outcome, fdr, seed),
        "note": why_untested(testable, prognostic.leading >= 0, predictive.leading >= 0, outcome),
    }
    of_features = {"feature": [group.name for group in markers.groups]}
    of_columns = {
        "column": markers.measurements.names,
        "level": _levels(markers, of_leading(markers.level[contrasts.marker], predictive.leading, -1)),
        "prognostic_level": _levels(markers, of_leading(markers.level, prognostic.leading, -1)),
    }
    return Screen(
        pd.DataFrame(of_features | {key: each[:count] for key, each in shared.items()}),
        pd.DataFrame(of_columns | {key: each[count:] for key, each in shared.items()}),
        joint.heterogeneity_p if joint else np.nan,
    )


def prognostic_tests(markers: Markers, outcome: Outcome) -> Verdicts:
    return false_discovery_rates(markers, prognostic_z(markers, outcome))


def why_untested(testable: np.ndarray, prognostic: np.ndarray, predictive: np.ndarray, outcome: Outcome) -> np.ndarray:
    """A note for each marker, from masks of those that vary enough and those that got each test."""
    in_an_arm = f"no predictive test: an arm, within strata, has {outcome.why_unknown} or no variation"
    reasons = {
        f"not tested: fewer than {FEWEST_DIFFERING} patients differ from the rest": ~testable,
        f"not tested: {outcome.why_unknown}, or no variation within the arms": ~prognostic,
        in_an_arm if outcome.trial.controlled else NO_CONTROL: ~predictive,
    }
    return np.array([*reasons, ""], dtype=object)[np.select(list(reasons.values()), range(len(reasons)), -1)]


def _numbers(kind: str, verdicts: Verdicts) -> dict[str, np.ndarray]:
    return {f"{kind}_z": verdicts.z, f"{kind}_p": verdicts.p, f"{kind}_q": verdicts.q}


def _of_the_joint_test(
    joint: Predictive | None, owners: int, outcome: Outcome, fdr: float, seed: int
) -> dict[str, np.ndarray]:
    return {
        "withheld": joint.withheld(fdr) if joint else np.full(owners, "", dtype=object),
        "heterogeneity_share": joint.shares if joint else np.full(owners, np.nan),
        "weight": joint.weights if joint else np.ones(owners),
        "support": bootstrap_support(joint, outcome.treated, fdr, seed) if joint else np.full(owners, np.nan),
    }


def _levels(markers: Markers, levels: np.ndarray) -> list[str]:
    pairs = zip(markers.measurements.columns, levels[len(markers.groups) :].tolist(), strict=True)
    return [column.levels[level] if level >= 0 else "" for column, level in pairs]
