"""What was measured on treatment: does it differ between the arms, and is it related to the outcome within each?

Neither makes a column predictive, since nobody randomized it. Each of the two kinds of test has the error rate `fdr`
to itself, so plain drug effects cannot loosen the threshold for the outcome.
"""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtr

from ctibp.evaluate.immortal_time import fully_followed, guarded_p
from ctibp.evaluate.screen.prognostic import prognostic_z
from ctibp.evaluate.screen.tails import coin_tail
from ctibp.evaluate.subgroups.effects import ARMS
from ctibp.features.markers import PER_DEVIATION, Markers
from ctibp.outcomes.outcome import Outcome
from ctibp.outcomes.types import FEWEST_PATIENTS
from ctibp.stats.estimates import Z, divide, named, notes, two_sided, wilson
from ctibp.stats.groups import Groups
from ctibp.stats.multiplicity import benjamini_hochberg
from ctibp.work import chunks

WITHHELD = "follow-up"


def on_treatment_table(outcome: Outcome, fdr: float, first_ends: np.ndarray) -> pd.DataFrame:
    """A row for each column, or for each of its unordered levels if it has more than two."""
    markers = Markers(outcome.trial.measurements.on_treatment())
    if not markers.owners:
        return pd.DataFrame()
    inside, outside = markers.sides(slice(None))
    side = np.where(inside | outside, inside, np.nan)
    table = _described(markers)
    table = table.assign(**_by_arm(markers, side, table["statistic"].to_numpy() == "share", outcome.treated))
    table["difference_p"] = _difference_p(markers, outcome)
    scores = np.where(markers.two_valued, side, markers.scores(slice(None)))
    for arm in (False, True):
        table = table.assign(**_from_landmark(markers, scores, outcome, arm))
    table["difference_q"] = benjamini_hochberg(table["difference_p"].to_numpy())
    table = table.assign(differs=table["difference_q"] <= fdr, **_relations(table, markers, outcome, first_ends, fdr))
    return table.assign(note=_notes(table, markers, outcome))


def on_treatment_facts(table: pd.DataFrame) -> dict[str, Any] | None:
    """For summary.json."""
    if table.empty:
        return None
    flagged = {flag: table["column"][table[flag]].unique().tolist() for flag in table.select_dtypes(bool)}
    return {"columns": table["column"].nunique(), **flagged}


def _described(markers: Markers) -> pd.DataFrame:
    columns = [markers.measurements.columns[index] for index in markers.column]
    is_share = markers.two_valued | np.array([bool(column.levels) for column in columns])
    sides = np.array([inside for inside, _ in markers.side_names(np.arange(len(columns)))], dtype=object)
    return pd.DataFrame(
        {
            "column": [column.name for column in columns],
            "level": np.where(is_share, sides, ""),
            "measured_at": [column.measured_at for column in columns],
            "statistic": np.where(is_share, "share", "median").astype(object),
            "contrast": np.where(markers.two_valued, sides, PER_DEVIATION),
        }
    )


def _by_arm(markers: Markers, side: np.ndarray, is_share: np.ndarray, treated: np.ndarray) -> dict[str, np.ndarray]:
    """The difference's interval is built from the arms' own, as Newcombe (1998) does for shares."""
    values, table, found = markers.measurements.values[:, markers.column], {}, []
    for arm, rows in zip(ARMS, (~treated, treated), strict=True):
        estimates = _medians(values[rows])
        for marker in np.flatnonzero(is_share):
            estimates[:, marker] = _share(side[rows, marker])
        table[f"measured_{arm}"] = measured = markers.present[rows].sum(axis=0)
        found.append(np.where(measured >= FEWEST_PATIENTS, estimates, np.nan))
        table |= named(arm, *found[-1])
    (control, control_lower, control_upper), (drug, drug_lower, drug_upper) = found
    below = np.hypot(drug - drug_lower, control_upper - control)
    above = np.hypot(drug_upper - drug, control - control_lower)
    return table | named("difference", drug - control, drug - control - below, drug - control + above)


def _share(inside: np.ndarray) -> tuple[float, ...]:
    known = inside[~np.isnan(inside)]
    return (known.mean(), *wilson(known.mean(), len(known))) if known.size else (np.nan,) * 3


def _medians(values: np.ndarray) -> np.ndarray:
    """(3, columns) with the order statistics that a sign test accepts."""
    ordered = np.sort(np.vstack([values, np.full(values.shape[1], np.nan)]), axis=0)
    last = np.maximum(np.isfinite(values).sum(axis=0) - 1, 0)
    low = np.maximum(np.round((last + 1 - Z * np.sqrt(last + 1)) / 2).astype(int) - 1, 0)
    places = np.array([last // 2, (last + 1) // 2, low, last - low])
    below, above, lower, upper = np.take_along_axis(ordered, places, axis=0)
    return np.array([(below + above) / 2, lower, upper])


def _difference_p(markers: Markers, outcome: Outcome) -> np.ndarray:
    """The treated patients' sum of normal scores, against arms randomized anew within strata."""
    strata, p = Groups(outcome.strata), np.full(len(markers.column), np.nan)
    for chunk in chunks(len(p), len(outcome.treated)):
        present = 1.0 * markers.present[:, chunk]
        patients = np.maximum(strata.totals(present), 1)
        chance = strata.totals(present * outcome.treated[:, None]) / patients
        terms = strata.centred(markers.values[:, chunk], present) * present
        total = terms[outcome.treated].sum(axis=0)
        terms *= np.sqrt(patients / np.maximum(patients - 1, 1))
        z = divide(total, np.sqrt((terms * terms * chance * (1 - chance)).sum(axis=0)) - 1e-9)
        p[chunk] = 2 * np.maximum(coin_tail(terms, chance, z), ndtr(-np.abs(z)))
    return np.where(markers.testable, p, np.nan)


def _from_landmark(markers: Markers, scores: np.ndarray, outcome: Outcome, arm: bool) -> dict[str, np.ndarray]:
    """Among one arm's patients who were still followed when the column became known."""
    followed = _followed(markers, outcome, arm)
    counted = followed[:, markers.column] & markers.present
    estimate, error, z = np.full((3, len(markers.column)), np.nan)
    if counted.any():
        z = _z_among(markers, followed, outcome)
        tested = np.flatnonzero(np.isfinite(z))
        for chunk in chunks(len(tested), len(scores)):
            some = tested[chunk]
            estimate[some], error[some] = outcome.slopes(np.where(counted[:, some], scores[:, some], np.nan), arm)
    return {
        **outcome.counts(counted, f"landmark_{{}}_{ARMS[arm]}"),
        **outcome.measure.interval(f"landmark_{{}}_{ARMS[arm]}", estimate, error),
        f"landmark_z_{ARMS[arm]}": z,
        f"landmark_p_{ARMS[arm]}": two_sided(z),
    }


def _landmarks(markers: Markers) -> np.ndarray:
    return np.array([column.measured_at for column in markers.measurements.columns])


def _followed(markers: Markers, outcome: Outcome, arm: bool) -> np.ndarray:
    """(patients, columns)"""
    return outcome.followed_past(_landmarks(markers)) & (outcome.treated == arm)[:, None]


def _z_among(markers: Markers, counted: np.ndarray, outcome: Outcome) -> np.ndarray:
    cells = markers.measurements
    return prognostic_z(Markers(replace(cells, values=np.where(counted, cells.values, np.nan))), outcome)


def _relations(
    table: pd.DataFrame, markers: Markers, outcome: Outcome, first_ends: np.ndarray, fdr: float
) -> dict[str, np.ndarray]:
    z = table[[f"landmark_z_{arm}" for arm in ARMS]].to_numpy().T
    again = np.array([_z_of_fully_followed(markers, outcome, bool(arm), first_ends, own) for arm, own in enumerate(z)])
    q = benjamini_hochberg(guarded_p(two_sided(z), z, two_sided(again), again))
    related, apparent = q <= fdr, benjamini_hochberg(two_sided(z)) <= fdr
    return {
        **{f"landmark_q_{arm}": own for arm, own in zip(ARMS, q, strict=True)},
        **{f"related_{arm}": own for arm, own in zip(ARMS, related, strict=True)},
        "withheld": np.where(apparent.any(axis=0) & ~related.any(axis=0), WITHHELD, ""),
    }


def _z_of_fully_followed(
    markers: Markers, outcome: Outcome, arm: bool, first_ends: np.ndarray, z_of_all: np.ndarray
) -> np.ndarray:
    followed = _followed(markers, outcome, arm)
    fully = followed & fully_followed(first_ends, _landmarks(markers))
    if np.array_equal(fully, followed):
        return z_of_all
    return _z_among(markers, fully, outcome) if fully.any() else np.full_like(z_of_all, np.nan)


def _notes(table: pd.DataFrame, markers: Markers, outcome: Outcome) -> list[str]:
    reasons = {}
    if outcome.trial.controlled:
        reasons["the arms cannot be compared: one has too few values"] = table["difference_p"].isna()
    for arm in ARMS[not outcome.trial.controlled :]:
        untested, unbounded = table[f"landmark_p_{arm}"].isna(), table[f"landmark_{outcome.measure.key}_{arm}"].isna()
        reasons[f"{arm} arm: {outcome.why_unknown} or too little variation for a test"] = untested
        reasons[f"{arm} arm: no finite {outcome.measure.name}"] = unbounded & ~untested
    texts = zip(*(np.where(applies, reason, "").tolist() for reason, applies in reasons.items()), strict=True)
    constant = "not tested: too few patients differ from the rest"
    return [notes(*parts) if varies else constant for parts, varies in zip(texts, markers.testable, strict=True)]
