"""The prognostic and the predictive test of each marker, among the patients who have it."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri

from ctibp.evaluate.screen.prognosis import Prognosis, fit_prognosis
from ctibp.evaluate.screen.tails import coin_tail
from ctibp.features.markers import Markers
from ctibp.outcomes.outcome import Outcome
from ctibp.outcomes.working import Arms, WorkingModel, common_slope
from ctibp.stats.estimates import divide
from ctibp.stats.groups import Groups, pool_small
from ctibp.work import chunks

CHUNK_CELLS = 1 << 15  # small enough to stay in the processor's cache
FEWEST_CASES = 5  # such as events, among those who have the marker
FEWEST_CASES_IN_ARM = 2
ROUNDING = 1e-9  # a standard error below this is zero
SYMMETRIC = 0.05  # skewness
FREEDOM = 0.75  # degrees for each patient, set on simulated null markers down to p = 0.00001
SMALL_TRIAL = 120  # patients; below this the residuals' shortfall already covers part of that
MOST_MODIFIERS = 3
PLAIN_MODIFIER = 0.01  # a p-value, over the marker's share of the budget
RELATED = 0.2  # markers this correlated with a modifier keep their own test
SMALLEST_STRATUM = 10  # smaller ones are pooled, since each stratum costs one patient's information


class Statistics(NamedTuple):
    """Normal deviates of the p-values; their signs are as in `Screen`."""

    prognostic: np.ndarray  # (markers,) NaN if it cannot be tested
    predictive: np.ndarray
    trend: np.ndarray  # as in `Prognosis`
    parts: np.ndarray  # (patients, markers) of the predictive statistic; no rows unless asked for


def marker_statistics(
    markers: Markers, outcome: Outcome, prior: np.ndarray, wanted: np.ndarray, keep_parts: bool
) -> Statistics:
    """A testable marker that is not `wanted` gets z = 0."""
    arms, *other_scales = outcome.working_models()
    strata, wanted = pool_small(outcome.strata, SMALLEST_STRATUM), wanted & markers.testable
    prognostic, null = np.where(markers.testable, 0.0, np.nan), arms.model(np.zeros(len(strata)))
    for some, x, present in _chunks(arms, markers, wanted):
        prognostic[some] = _prognostic(null, x, present, markers.two_valued[some])
    parts = np.zeros((len(strata) * keep_parts, len(prior)), dtype=np.float32, order="F")
    if not outcome.trial.controlled:
        return Statistics(prognostic, np.full(len(prior), np.nan), prognostic, parts)
    predictive, trend = _interactions(arms, markers, strata, prior, wanted, parts)
    for scale in other_scales:
        other = _interactions(scale, markers, strata, prior, wanted, parts[:0])[0]
        predictive = np.sign(predictive) * np.clip(other * np.sign(predictive), 0, np.abs(predictive))
    return Statistics(prognostic, predictive, trend, parts)


def _interactions(
    arms: Arms, markers: Markers, pooled: np.ndarray, prior: np.ndarray, wanted: np.ndarray, parts: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each marker's predictive z and trend. `parts` is filled in."""
    prognosis, strata = fit_prognosis(arms, markers, prior, pooled), Groups(pooled[arms.order])
    predictive = np.where(markers.testable, 0.0, np.nan)

    def test(chosen: np.ndarray, prognosis: Prognosis) -> None:
        model = arms.model(prognosis.linear)
        for some, x, present in _chunks(arms, markers, chosen):
            predictive[some], found = _predictive(model, strata, x, present)
            parts[:, some] = found[: len(parts)]

    pending, modifiers = wanted.copy(), 0
    test(pending, prognosis)
    # A modifier left out of the model blurs the treated arm, and so flattens other markers' slopes there.
    while (plain := _plain(predictive, prior * pending)).any() and modifiers < MOST_MODIFIERS:
        modifier = markers.values[:, np.argmax(plain)]
        pending &= np.abs(modifier @ markers.values) < RELATED * np.sqrt(modifier @ modifier * markers.counts)
        prognosis, modifiers = prognosis.with_modifier(arms, modifier[arms.order]), modifiers + 1
        test(pending & (plain > 0), prognosis)
    if modifiers:
        test(pending, prognosis)
    return predictive, prognosis.trend


def _plain(z: np.ndarray, prior: np.ndarray) -> np.ndarray:
    """How far each marker's z lies past that of a plain modifier; 0 if it does not."""
    return np.fmax(np.abs(z) + ndtri(PLAIN_MODIFIER * prior / 2), 0)


def _chunks(arms: Arms, markers: Markers, chosen: np.ndarray) -> Iterator[tuple[np.ndarray, ...]]:
    """A few markers at a time: their indexes, and their values and who has them in the arms' order."""
    indexes = np.flatnonzero(chosen)
    for chunk in chunks(len(indexes), len(arms.order), CHUNK_CELLS):
        some = indexes[chunk]
        present = markers.present[:, some]
        present = np.ones((len(present), 1)) if present.all() else present[arms.order].astype(float)
        yield some, markers.values[:, some][arms.order], present


def _prognostic(null: WorkingModel, x: np.ndarray, present: np.ndarray, two_valued: np.ndarray) -> np.ndarray:
    """The score within arms, against the marker's values permuted within each arm."""
    arms, residuals = null.arms, (null if present.all() else null.among(present)).residuals
    patients = arms.totals(present)
    x = (x - arms.spread(arms.totals(x) / np.maximum(patients, 1))) * present
    squares = x * x
    variance = arms.totals(squares) / np.maximum(patients - 1, 1)
    terms = residuals * arms.spread(np.sqrt(variance))
    z = divide((residuals * x).sum(axis=0), np.sqrt((terms * terms).sum(axis=0)) - ROUNDING)
    # The marker stands in as a coin of the same skewness, which is exact if it has two values.
    skewness = divide((squares * x).mean(axis=0), squares.mean(axis=0) ** 1.5, 0.0)
    skewness *= np.sqrt(present.mean(axis=0))
    chance = 0.5 - skewness / (2 * np.sqrt(skewness**2 + 4))
    tail, uneven = ndtr(-np.abs(z)), two_valued | (np.abs(skewness) > SYMMETRIC)
    coin = coin_tail(terms[:, uneven], chance[uneven], z[uneven])
    tail[uneven] = np.maximum(coin, tail[uneven] * ~two_valued[uneven])
    return np.where(arms.cases(present).sum(axis=0) >= FEWEST_CASES, _deviate(tail, z), np.nan)


def _predictive(
    model: WorkingModel, strata: Groups, x: np.ndarray, present: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Score residuals of the treated, against arms randomized anew within strata; and each one's part."""
    arms = model.arms
    residuals, information, without = common_slope(model, x, present)
    cases = arms.cases(present)
    informed = (cases.sum(axis=0) >= FEWEST_CASES) & (cases.min(axis=0) >= FEWEST_CASES_IN_ARM)
    informed = informed & (information.min(axis=0) > 1e-6)
    # An arm with fewer events has smaller residuals. On each arm's own scale, they can change places.
    scale = np.sqrt(arms.totals(present) / np.maximum(without.variation(), 1))
    terms = residuals * arms.spread(scale)
    patients = np.maximum(strata.totals(present), 1)
    terms -= strata.totals(terms) / patients
    terms *= present
    chance = strata.totals(present * arms.treated[:, None]) / patients
    parts = terms * (arms.treated[:, None] - chance)
    terms *= np.sqrt(patients / np.maximum(patients - 1, 1)) * arms.spread(without.shortfall() ** -0.5)
    parts = divide(parts, np.sqrt((terms * terms * (chance * (1 - chance))).sum(axis=0)) * informed - ROUNDING)
    z = parts.sum(axis=0)
    z = _deviate(coin_tail(terms, chance, z), z)
    # Each arm's baseline takes up some of a chance interaction, which thickens the far tail as in Student's t.
    freedom = FREEDOM * np.maximum(present.sum(axis=0), SMALL_TRIAL)
    return np.sign(z) * np.sqrt(freedom * np.log1p(z * z / freedom)), parts


def _deviate(tail: np.ndarray, z: np.ndarray) -> np.ndarray:
    """Past the smallest tail that a float can hold, the statistic itself serves."""
    return np.where(tail > 1e-300, -ndtri(tail) * np.sign(z), z)
