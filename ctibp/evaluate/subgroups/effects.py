"""The drug's effect: overall, and inside and outside groups of patients."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from ctibp.evaluate.subgroups.shrinkage import UNINFORMED, Pooled, Weights, shrink
from ctibp.features.groups import INSIDE as SIDES
from ctibp.features.groups import Group, indicator
from ctibp.outcomes.outcome import Outcome
from ctibp.stats.estimates import Estimate, named, notes

NO_CONTROL_ARM = "there is no control arm"
ARMS = ("control", "treated")


def overall_effect(outcome: Outcome) -> dict[str, Any]:
    effect, p = outcome.compare(outcome.everyone[:, 0], outcome.treated)
    note = f"{outcome.why_unknown} in an arm for {_a_measure(outcome)}" if np.isnan(effect.estimate[0]) else ""
    return {
        **outcome.measure.interval("{}", effect.estimate[0], effect.error[0]),
        "p": p,
        **{name: values[0] for name, values in gain_columns(outcome, outcome.everyone).items()},
        **outcome.more_of_overall(effect),
        "note": note if outcome.trial.controlled else NO_CONTROL_ARM,
    }


def group_table(outcome: Outcome, groups: Sequence[Group], weights: Weights = 1.0) -> pd.DataFrame:
    """A row for each of a family of groups: the drug's effect on each side, and the group's own in each arm."""
    masks = np.reshape([group.masks for group in groups], (-1, 2, len(outcome.treated))).astype(bool)
    inside, outside = masks[:, 0].T, masks[:, 1].T
    slopes = prognostic_slopes(outcome, indicator(inside, outside))
    table = side_columns(outcome, inside, outside, Pooled(weights, *slopes[0]))
    table |= prognosis_columns(outcome, slopes) | {"unmeasured": (~inside & ~outside).sum(axis=0)}
    return pd.DataFrame(table)


def side_columns(
    outcome: Outcome, inside: np.ndarray, outside: np.ndarray, pooled: Pooled = UNINFORMED
) -> dict[str, Any]:
    """From (patients, groups) masks."""
    effects = outcome.drug_effects(inside), outcome.drug_effects(outside)
    table = outcome.counts(inside, "{}_inside") | outcome.counts(outside, "{}_outside")
    table |= effect_columns(outcome, *effects, pooled)
    reasons = [effect_notes(outcome, *effects)]
    for side, masks in zip(SIDES, (inside, outside), strict=True):
        table |= (gains := gain_columns(outcome, masks, f"_{side}"))
        if (gain := outcome.measure.gain) and outcome.trial.controlled:
            text = f"too few {side} for the interval of the {gain.replace('_', ' ')}"
            reasons.append(np.where(np.isnan(gains[f"{gain}_{side}_lower"]), text, ""))
    return table | {"note": np.array([notes(*parts) for parts in zip(*reasons, strict=True)], dtype=object)}


def effect_columns(outcome: Outcome, inside: Estimate, outside: Estimate, pooled: Pooled) -> dict[str, np.ndarray]:
    measure = outcome.measure
    shrunken = shrink(inside, outside, outcome.scale, pooled, float(outcome.treated.mean()))._asdict()
    table = measure.interval("{}_inside", *inside) | measure.interval("{}_outside", *outside)
    table |= {f"shrunken_{side}": measure.shown(shrunken[side].estimate) for side in SIDES}
    return table | {f"shrunken_{name}_error": each.error for name, each in shrunken.items()}


def gain_columns(outcome: Outcome, subgroups: np.ndarray, suffix: str = "") -> dict[str, np.ndarray]:
    if not outcome.measure.gain:
        return {}
    gains = np.reshape([outcome.gain(mask) for mask in subgroups.T], (-1, 3))
    return named(outcome.measure.gain + suffix, *gains.T)


def effect_notes(outcome: Outcome, inside: Estimate, outside: Estimate) -> np.ndarray:
    places = ("inside", "outside", "on either side")
    texts = [f"{outcome.why_unknown} in an arm for {_a_measure(outcome)} {place}" for place in places]
    unknown = np.isnan(inside.estimate) + 2 * np.isnan(outside.estimate)
    return np.array(["", *texts], dtype=object)[unknown * outcome.trial.controlled]


def prognostic_slopes(outcome: Outcome, scores: np.ndarray) -> np.ndarray:
    """(3, 2, markers) estimates and errors: within both arms, among controls, and among the treated."""
    both = outcome.slopes(scores)
    if not outcome.trial.controlled:
        return np.array([both, np.full_like(both, np.nan), both])
    return np.array([both, outcome.slopes(scores, False), outcome.slopes(scores, True)])


def prognosis_columns(outcome: Outcome, slopes: np.ndarray) -> dict[str, np.ndarray]:
    names = ("prognostic_{}", *(f"prognostic_{{}}_{arm}" for arm in ARMS))
    each = (outcome.measure.interval(name, *slope) for name, slope in zip(names, slopes, strict=True))
    return {key: values for columns in each for key, values in columns.items()}


def _a_measure(outcome: Outcome) -> str:
    return f"{'an' if outcome.measure.name[0] in 'aeiou' else 'a'} {outcome.measure.name}"
