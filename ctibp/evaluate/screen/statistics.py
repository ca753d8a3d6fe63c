"""The prognostic and the predictive test of each marker, among the patients who have it."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri

from ctibp.data.types import Endpoint
from ctibp.evaluate.screen.markers import Markers
from ctibp.evaluate.screen.prognosis import Prognosis, fit_prognosis
from ctibp.evaluate.screen.tails import coin_tail
from ctibp.outcomes.survival.residuals import Arms, Groups, Hazards, common_slope, model_hazards
from ctibp.stats.estimates import divide
from ctibp.work import chunks

CHUNK_CELLS = 1 << 15  # small enough to stay in the processor's cache
FEWEST_EVENTS = 5  # among those who have the marker
FEWEST_EVENTS_IN_ARM = 2
ROUNDING = 1e-9  # a standard error below this is zero
SYMMETRIC = 0.05  # skewness
FREEDOM = 0.75  # degrees for each patient, set on simulated null markers down to p = 0.00001
SMALL_TRIAL = 120  # patients; below this the residuals' shortfall already covers part of that
MOST_MODIFIERS = 3
PLAIN_MODIFIER = 0.01  # a p-value, over the marker's share of the budget
RELATED = 0.2  # markers this correlated with a modifier keep their own test
SMALLEST_STRATUM = 10  # smaller ones are pooled, since each stratum costs one patient's information


class Outcome(NamedTuple):
    treated: np.ndarray
    endpoint: Endpoint
    strata: np.ndarray


class Statistics(NamedTuple):
    """Normal deviates of the p-values; positive if the hazard, or the drug's ratio, rises with the marker."""

    prognostic: np.ndarray  # (markers,) NaN if it cannot be tested
    predictive: np.ndarray
    trend: np.ndarray  # as in `Prognosis`
    parts: np.ndarray  # (patients, markers) of the predictive statistic; no rows unless asked for


def marker_statistics(
    markers: Markers, outcome: Outcome, prior: np.ndarray, wanted: np.ndarray, keep_parts: bool
) -> Statistics:
    """A marker that varies but is not `wanted` gets z = 0."""
    arms = Arms(outcome.endpoint, outcome.treated)
    pooled = np.where(np.bincount(outcome.strata)[outcome.strata] < SMALLEST_STRATUM, 0, outcome.strata + 1)
    prognosis, strata = fit_prognosis(arms, markers, prior, pooled), Groups(pooled[arms.order])
    prognostic, predictive = np.tile(np.where(markers.varies, 0.0, np.nan), (2, 1))
    parts = np.zeros((len(pooled) * keep_parts, len(prior)), dtype=np.float32, order="F")

    def test(chosen: np.ndarray, prognosis: Prognosis) -> None:
        model = model_hazards(arms, prognosis.log_risk)
        for some, x, present in _chunks(arms, markers, chosen):
            predictive[some], found = _predictive(model, strata, x, present)
            parts[:, some] = found[: len(parts)]

    pending, modifiers = markers.varies & wanted, 0
    for some, x, present in _chunks(arms, markers, pending):
        prognostic[some] = _prognostic(arms, x, present, markers.two_valued[some])
    test(pending, prognosis)
    # A modifier left out of the model blurs the treated arm, and so flattens other markers' slopes there.
    while (plain := _plain(predictive, prior * pending)).any() and modifiers < MOST_MODIFIERS:
        modifier = markers.values[:, np.argmax(plain)]
        pending &= np.abs(modifier @ markers.values) < RELATED * np.sqrt(modifier @ modifier * markers.counts)
        prognosis, modifiers = prognosis.with_modifier(arms, modifier[arms.order]), modifiers + 1
        test(pending & (plain > 0), prognosis)
    if modifiers:
        test(pending, prognosis)
    return Statistics(prognostic, predictive, prognosis.trend, parts)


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


def _prognostic(arms: Arms, x: np.ndarray, present: np.ndarray, two_valued: np.ndarray) -> np.ndarray:
    """The arm-stratified log-rank score, against markers dealt out at random within each arm."""
    martingale = Hazards(arms, np.ones((len(x), 1)), present).martingale
    patients = arms.totals(present)
    x = (x - arms.spread(arms.totals(x) / np.maximum(patients, 1))) * present
    squares = x * x
    variance = arms.totals(squares) / np.maximum(patients - 1, 1)
    terms = martingale * arms.spread(np.sqrt(variance))
    z = divide((martingale * x).sum(axis=0), np.sqrt((terms * terms).sum(axis=0)) - ROUNDING)
    # The marker stands in as a coin of the same skewness, which is exact if it has two values.
    skewness = divide((squares * x).mean(axis=0), squares.mean(axis=0) ** 1.5, 0.0)
    skewness *= np.sqrt(present.mean(axis=0))
    chance = 0.5 - skewness / (2 * np.sqrt(skewness**2 + 4))
    tail, uneven = ndtr(-np.abs(z)), two_valued | (np.abs(skewness) > SYMMETRIC)
    coin = coin_tail(terms[:, uneven], chance[uneven], z[uneven])
    tail[uneven] = np.maximum(coin, tail[uneven] * ~two_valued[uneven])
    return np.where(present[arms.events].sum(axis=0) >= FEWEST_EVENTS, _deviate(tail, z), np.nan)


def _predictive(model: Hazards, strata: Groups, x: np.ndarray, present: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Score residuals of the treated, against arms randomized anew within strata; and each one's part."""
    arms = model.arms
    residuals, information, shortfall = common_slope(model, x, present)
    events = arms.event_totals(present[arms.events])
    informed = (events.sum(axis=0) >= FEWEST_EVENTS) & (events.min(axis=0) >= FEWEST_EVENTS_IN_ARM)
    informed = informed & (information.min(axis=0) > 1e-6)
    # An arm with fewer events has smaller residuals. On each arm's own scale, they can change places.
    scale = np.sqrt(arms.totals(present) / np.maximum(events, 1))
    terms = residuals * arms.spread(scale)
    patients = np.maximum(strata.totals(present), 1)
    terms -= strata.totals(terms) / patients
    terms *= present
    chance = strata.totals(present * arms.treated[:, None]) / patients
    parts = terms * (arms.treated[:, None] - chance)
    terms *= np.sqrt(patients / np.maximum(patients - 1, 1)) * arms.spread(shortfall**-0.5)
    parts = divide(parts, np.sqrt((terms * terms * (chance * (1 - chance))).sum(axis=0)) * informed - ROUNDING)
    z = parts.sum(axis=0)
    z = _deviate(coin_tail(terms, chance, z), z)
    # Each arm's baseline takes up some of a chance interaction, which thickens the far tail as in Student's t.
    freedom = FREEDOM * np.maximum(present.sum(axis=0), SMALL_TRIAL)
    return np.sign(z) * np.sqrt(freedom * np.log1p(z * z / freedom)), parts


def _deviate(tail: np.ndarray, z: np.ndarray) -> np.ndarray:
    """Past the smallest tail that a float can hold, the statistic itself serves."""
    return np.where(tail > 1e-300, -ndtri(tail) * np.sign(z), z)
