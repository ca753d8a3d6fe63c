"""Randomization and times to event."""

from dataclasses import replace

import numpy as np

from ctibp.data.types import Endpoint

MEDIAN_MONTHS = 4.0  # at a log hazard of zero
WEIBULL_SHAPE = 1.2


def randomize(strata: np.ndarray, allocation: float, rng: np.random.Generator) -> np.ndarray:
    """Treat `allocation` patients for each control, in every stratum as nearly as whole numbers allow."""
    share = allocation / (1 + allocation)
    in_turn = np.diff(np.floor(np.arange(len(strata) + 1) * share + 0.5)) > 0
    treated = np.empty(len(strata), dtype=bool)
    treated[np.lexsort((rng.random(len(strata)), strata))] = in_turn
    return treated


def event_times(log_hazard: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    cumulative_hazard = rng.exponential(size=len(log_hazard)) * np.exp(-log_hazard)
    return MEDIAN_MONTHS * (cumulative_hazard / np.log(2)) ** (1 / WEIBULL_SHAPE)


def follow_up(times: np.ndarray, event_share: float, rng: np.random.Generator) -> Endpoint:
    """Enrol evenly, and close the trial when this share of the patients have had their event."""
    time_on_study = rng.uniform(0.3, 1, len(times))
    time_on_study *= np.quantile(times / time_on_study, event_share)
    observed = np.round(np.minimum(times, time_on_study), 3)
    return Endpoint("PFS", "months", observed, times <= time_on_study)


def rerandomize(treated: np.ndarray, strata: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Shuffle the arms within each stratum."""
    shuffled = np.empty_like(treated)
    shuffled[np.lexsort((rng.random(len(strata)), strata))] = treated[np.argsort(strata, kind="stable")]
    return shuffled


def deal_outcomes(endpoint: Endpoint, log_hazard: np.ndarray, rng: np.random.Generator) -> Endpoint:
    """Hand out a trial's own times anew, so that its events, ties and censoring all stay as they were.

    From first to last, an event goes to a waiting patient in proportion to their hazard, and a censored time
    to any of them (Sylvestre and Abrahamowicz, Statistics in Medicine 2008).
    """
    patients = len(log_hazard)
    by_chance = iter(rng.permutation(patients).tolist())
    by_hazard = iter(np.argsort(event_times(log_hazard, rng)).tolist())
    earliest_first = np.lexsort((~endpoint.event, endpoint.time))
    dealt = [-1] * patients
    for outcome, is_event in zip(earliest_first.tolist(), endpoint.event[earliest_first].tolist(), strict=True):
        for patient in by_hazard if is_event else by_chance:
            if dealt[patient] < 0:
                dealt[patient] = outcome
                break
    return replace(endpoint, time=endpoint.time[dealt], event=endpoint.event[dealt])
