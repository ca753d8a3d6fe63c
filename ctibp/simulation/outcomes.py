"""Randomization and outcomes."""

from dataclasses import replace

import numpy as np

from ctibp.data.endpoints import Binary, Endpoint, TimeToEvent
from ctibp.data.types import Trial
from ctibp.simulation.designs import Design
from ctibp.stats.groups import Groups

MEDIAN_MONTHS = 4.0  # at a log hazard of zero
WEIBULL_SHAPE = 1.2
CURED = -30.0  # a log hazard
DROPOUT = (0.4, 0.05)  # hazards against that of the event, in controls at x = 0 and in the treated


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


def unmeasured(
    design: Design, risk: np.ndarray, drug: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """The log hazards and the drug's log hazard ratios, with what no column tells of."""
    if design.responders < 1:
        drug = drug * (rng.random(len(risk)) < design.responders)
    if design.frailty:
        risk = risk + np.log(rng.gamma(1 / design.frailty, design.frailty, len(risk)))
    if design.cured:
        risk = risk + CURED * (rng.permutation(len(risk)) < design.cured * len(risk))
    return risk, drug


def draw_endpoint(
    design: Design, risk: np.ndarray, drug: np.ndarray, x: np.ndarray, treated: np.ndarray, rng: np.random.Generator
) -> TimeToEvent:
    """From the log hazards without the drug and its log hazard ratios."""
    risk, drug = unmeasured(design, risk, drug, rng)
    times = event_times(risk + treated * drug, rng)
    endpoint = follow_up(times, design.event_share, rng)
    if design.dropout:
        return _censored(endpoint, np.round(event_times(_log_dropout(x, treated), rng), 3))
    return endpoint


def drop_out(endpoint: TimeToEvent, x: np.ndarray, treated: np.ndarray, rng: np.random.Generator) -> TimeToEvent:
    """The `dropout` scenario's losses, on the scale of these patients' own times."""
    share_before = -np.expm1(-rng.exponential(np.exp(-_log_dropout(x, treated))))
    return _censored(endpoint, np.quantile(endpoint.time, share_before, method="higher"))


def _log_dropout(x: np.ndarray, treated: np.ndarray) -> np.ndarray:
    return np.where(treated, np.log(DROPOUT[1]), np.log(DROPOUT[0]) + x)


def _censored(endpoint: TimeToEvent, left: np.ndarray) -> TimeToEvent:
    return replace(endpoint, time=np.minimum(endpoint.time, left), event=endpoint.event & (endpoint.time <= left))


def follow_up(times: np.ndarray, event_share: float, rng: np.random.Generator) -> TimeToEvent:
    """Enrol evenly, and close the trial when this share of the patients have had their event."""
    time_on_study = rng.uniform(0.3, 1, len(times))
    time_on_study *= np.quantile(times / time_on_study, event_share)
    observed = np.round(np.minimum(times, time_on_study), 3)
    return TimeToEvent("PFS", "months", observed, times <= time_on_study)


def rerandomize(treated: np.ndarray, strata: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Shuffle the arms within each stratum."""
    shuffled = np.empty_like(treated)
    shuffled[np.lexsort((rng.random(len(strata)), strata))] = treated[np.argsort(strata, kind="stable")]
    return shuffled


def deal_outcomes(trial: Trial, risk: np.ndarray, effect: np.ndarray, rng: np.random.Generator) -> Endpoint:
    """Hand out a trial's own outcomes anew, by a linear predictor of `risk` and the drug's `effect` on each patient.

    The effect is a log ratio, or a difference in means. The risk of a continuous outcome is that of its normal scores.
    """
    endpoint = trial.endpoint
    if isinstance(endpoint, TimeToEvent):
        return _deal_times(endpoint, risk + effect, rng)
    if isinstance(endpoint, Binary):
        return replace(endpoint, values=_in_order_of(endpoint.values, risk + effect + rng.logistic(size=len(risk))))
    untreated = Groups(trial.treated).centred(endpoint.values, np.ones(len(risk)))
    noise = np.sqrt(max(1 - risk.var(), 0.05)) * rng.standard_normal(len(risk))
    return replace(endpoint, values=_in_order_of(untreated, risk + noise) + effect)


def _in_order_of(values: np.ndarray, latent: np.ndarray) -> np.ndarray:
    return np.sort(values)[latent.argsort().argsort()]


def _deal_times(endpoint: TimeToEvent, log_hazard: np.ndarray, rng: np.random.Generator) -> TimeToEvent:
    """The events, ties and censoring all stay as they were.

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
