"""Frozen findings in a second trial: one-sided tests, one error rate for them all, and a verdict on each."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri

from ctibp.evaluate.confirm.findings import Finding, estimable
from ctibp.evaluate.screen.fixed import group_markers, interaction_tests
from ctibp.features.groups import INSIDE, Group, indicator
from ctibp.outcomes.confirmatory import Contrast, confirmatory, contrast
from ctibp.outcomes.outcome import Outcome
from ctibp.stats.estimates import Z, notes
from ctibp.stats.multiplicity import weighted_holm
from ctibp.text import listing

CONFIRMED, CONTRADICTED, INCONCLUSIVE = "confirmed", "contradicted", "inconclusive"
FEWEST_PATIENTS = 2  # of each arm, on each side
LEADERS_SHARE = 0.95  # of the error rate, at first
BY_RISK = "the sides differ, but not by more than the patients' risk alone could explain"
BY_SCALE = "the sides differ in the outcome's values, but not in its ranks"
INFINITE = "a ratio is infinite, so the test gives one patient the outcome that an arm lacks"


def _estimates(*names: str) -> list[str]:
    return [name + end for name in names for end in ("", "_lower", "_upper")]


_TRIAL = [
    *(f"{count}_{side}" for side in INSIDE for count in ("patients", "events")),
    "unmeasured",
    *_estimates("effect_inside", "effect_outside", "interaction"),
]
COLUMNS = [
    *("marker", "question", "kind", "claim", "inside", "outside", "better", "leading", "measure"),
    *_TRIAL,
    *("p", "adjusted_p", "guarded_p", "confirmed", "verdict", "power", "benefit_p"),
    *("forecast_inside", "forecast_outside", "forecast_interaction"),
    *(f"first_{name}" for name in _TRIAL),
    *("missing_columns", "information_kept", "note"),
]


class Loss(NamedTuple):
    """What the second trial's columns cost a finding."""

    missing: tuple[str, ...] = ()
    information: float = 1.0  # the share that is left
    difference: float = 1.0  # the share of the difference between the sides that is left
    doubt: str = ""  # why the patients may be on the wrong sides

    @classmethod
    def of(cls, missing: tuple[str, ...], membership: np.ndarray, without: np.ndarray, doubt: str) -> "Loss":
        """From the first trial's memberships with and without those columns."""
        told = ~np.isnan(membership + without)
        members, found = membership[told] > 0.5, without[told] > 0.5
        if len(set(members)) < 2 or len(set(found)) < 2:
            return cls(missing, 0.0, 0.0, doubt)
        information = np.corrcoef(members, found)[0, 1] ** 2 * told.sum() / np.isfinite(membership).sum()
        return cls(missing, information, max(members[found].mean() - members[~found].mean(), 0.0), doubt)


@dataclass(frozen=True)
class Attempt:
    """A finding among the second trial's patients. If it cannot be tried there, `obstacle` says why."""

    finding: Finding
    outcome: Outcome | None
    group: Group | None
    loss: Loss
    obstacle: str = ""

    @classmethod
    def of(cls, finding: Finding, outcome: Outcome, group: Group, loss: Loss) -> "Attempt":
        if not loss.information:
            return cls(finding, None, None, loss, f"the second trial lacks {listing(loss.missing)}")
        if np.isnan(finding.direction):
            return cls(
                finding, outcome, group, loss, "the first trial could not estimate it, so it claims no direction"
            )
        arms = (outcome.treated, ~outcome.treated) if finding.claim == "predictive" else (True,)
        for name, side in zip(INSIDE, group.masks, strict=True):
            if min((side & arm).sum() for arm in arms) < FEWEST_PATIENTS:
                return cls(
                    finding, outcome, group, loss, f"the second trial has too few patients {name} to compare the sides"
                )
        return cls(finding, outcome, group, loss)


def judge(attempts: Sequence[Attempt], level: float) -> pd.DataFrame:
    """The table of confirmation.csv."""
    table = pd.DataFrame([_row(each) for each in attempts], columns=[*COLUMNS, "z", "forecast_z"], dtype=object)
    table = table.infer_objects()
    p, z, forecast_z = (table[name].to_numpy(float) for name in ("p", "z", "forecast_z"))
    # Whether a finding can be tried depends on no outcome, so one that cannot costs the others nothing.
    tried, leading = np.array([not each.obstacle for each in attempts], bool), table["leading"].to_numpy(bool)
    among_peers = tried / np.maximum(np.where(leading, (tried & leading).sum(), (tried & ~leading).sum()), 1)
    weights = among_peers * np.where(leading, LEADERS_SHARE, 1 - LEADERS_SHARE)
    guards = _guards(attempts)
    adjusted, in_values, in_ranks, guarded = (
        np.where(np.isnan(p), np.nan, weighted_holm(np.nan_to_num(np.fmax(p, each), nan=1), weights))
        for each in (p, *guards)
    )
    own_level = level * np.where(leading, weights / (weights.sum() or 1), among_peers)
    trusted = np.array([not each.loss.doubt for each in attempts], bool)
    ruled_out = (p > level) & (z + Z < forecast_z) & trusted
    confirmed, by_scale = guarded <= level, (in_values <= level) & (in_ranks > level)
    withheld = np.select([confirmed, by_scale, adjusted <= level], ["", BY_SCALE, BY_RISK], "").tolist()
    return table.assign(
        adjusted_p=adjusted,
        guarded_p=guards[-1],
        confirmed=confirmed,
        verdict=np.select([confirmed, ruled_out], [CONFIRMED, CONTRADICTED], INCONCLUSIVE),
        note=list(map(notes, withheld, table["note"])),
        power=ndtr(forecast_z + ndtri(own_level)),
    )[COLUMNS]


def _guards(attempts: Sequence[Attempt]) -> np.ndarray:
    """(3, attempts) one-sided p-values of the run's own test, as in `GroupTest`, on the second trial's risk model.

    A large trial would otherwise confirm many a prognostic marker.
    """
    sides: dict[Outcome, dict[int, np.ndarray]] = {}
    for place, each in enumerate(attempts):
        if each.outcome and each.group and not each.obstacle and each.finding.claim == "predictive":
            sides.setdefault(each.outcome, {})[place] = indicator(*each.group.masks)
    p = np.full((3, len(attempts)), np.nan)
    for outcome, own in sides.items():
        markers = group_markers(list(own.values()), outcome.trial.measurements.baseline())
        for place, test in zip(own, interaction_tests(outcome, markers), strict=True):
            p[:, place] = ndtr(-attempts[place].finding.direction * np.array(test))
    return p


def _row(attempt: Attempt) -> dict[str, Any]:
    finding, loss = attempt.finding, attempt.loss
    measure, first = finding.outcome.measure, _trial(finding, finding.outcome, finding.asked, finding.first)
    forecast = finding.forecast.inside, finding.forecast.outside, finding.forecast.difference
    row = {
        "marker": finding.name,
        "question": finding.question.name,
        "kind": finding.kind,
        "claim": finding.claim,
        **dict(zip(INSIDE, finding.titles, strict=True)),
        "better": INSIDE[not finding.better_inside] if np.isfinite(finding.direction) else "",
        "leading": finding.leads,
        "measure": measure.name,
        **{
            f"forecast_{name}": measure.shown(value)
            for name, value in zip((*INSIDE, "interaction"), forecast, strict=True)
        },
        **{f"first_{name}": value for name, value in first.items()},
        "missing_columns": "; ".join(loss.missing),
        "information_kept": loss.information,
        "note": attempt.obstacle,
    }
    if attempt.outcome and attempt.group:
        row |= _second(attempt, attempt.outcome, attempt.group)
    return row


def _second(attempt: Attempt, outcome: Outcome, group: Group) -> dict[str, Any]:
    finding = attempt.finding
    found = contrast(outcome, group, finding.claim)
    if finding.leads:
        found = confirmatory(outcome, group, finding.claim, found)
    row = _trial(finding, outcome, group, found)
    if finding.claim == "predictive":
        effect, error = found.side(finding.better_inside)
        row["benefit_p"] = ndtr(-outcome.benefit * effect / error)
    if attempt.obstacle:
        return row
    tested = estimable(outcome, group, finding.claim, found)
    z = finding.direction * tested.difference / tested.error
    forecast = finding.expected * attempt.loss.difference
    trouble = f"{outcome.why_unknown} on one side" if np.isnan(z) else INFINITE if tested is not found else ""
    return row | {
        "z": z,
        "p": ndtr(-z),
        "forecast_z": forecast / tested.error,
        "note": notes(trouble, attempt.loss.doubt),
    }


def _trial(finding: Finding, outcome: Outcome, group: Group, found: Contrast) -> dict[str, Any]:
    inside, outside = group.masks
    counts = outcome.counts(inside[:, None], "{}_inside") | outcome.counts(outside[:, None], "{}_outside")
    return {
        **{name: values[0] for name, values in counts.items()},
        "unmeasured": (~inside & ~outside).sum(),
        **outcome.measure.interval("effect_inside", *found.side(True)),
        **outcome.measure.interval("effect_outside", *found.side(False)),
        **outcome.measure.interval("interaction", found.difference, found.error),
    }
