"""Arms crossed with feature patterns. A patient counts in each by the probability of having that pattern."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtr, stdtrit

from ctibp.data.types import Trial
from ctibp.errors import InputError
from ctibp.evaluate.types import NOT_REACHED, TOO_FEW, Panel
from ctibp.features.types import Feature
from ctibp.outcomes.survival.curves import arms_panel, why_no_mean
from ctibp.outcomes.survival.kaplan_meier import KaplanMeier
from ctibp.outcomes.survival.landmark import Landmark
from ctibp.stats.estimates import named, notes, wald
from ctibp.text import quoted

MOST_FEATURES = 3
RESAMPLES = 1000
LARGEST_RESAMPLED_ARM = 1000  # beyond it, the jackknife's formula gives the bootstrap's interval at no cost


def choose_features(
    features: Sequence[Feature], by_relevance: Sequence[str], requested: Sequence[str] | None = None
) -> list[Feature]:
    names = [feature.name for feature in features]
    if unknown := [name for name in requested or () if name not in names]:
        found = f"found {quoted(names, 30)}" if names else "found no features"
        raise InputError(
            f"subpopulations: names {quoted(unknown)}, but this fit {found}. Name only features that it "
            "found, or leave `subpopulations` out."
        )
    chosen = by_relevance[:MOST_FEATURES] if requested is None else requested
    return [feature for feature in features if feature.name in chosen]


def name_subpopulations(arms: Sequence[str] | np.ndarray, memberships: Mapping[str, np.ndarray]) -> np.ndarray:
    """Each patient's likeliest subpopulation, such as "Drug F1+ F2-". A NaN leaves that feature out."""
    names = np.asarray(arms, dtype=str)
    for feature, membership in memberships.items():
        sign = np.where(membership > 0.5, f" {feature}+", np.where(membership <= 0.5, f" {feature}-", ""))
        names = np.strings.add(names, sign)
    return np.strings.strip(names)


def patient_table(trial: Trial, features: Sequence[Feature], chosen: Sequence[Feature]) -> pd.DataFrame:
    arms = np.array(trial.arm_names)[trial.treated.astype(int)]
    patterns = {f.name: np.where(trial.treated | (f.kind == "global"), f.membership, np.nan) for f in chosen}
    table = {"patient": trial.patients, "arm": arms, "subpopulation": name_subpopulations(arms, patterns)}
    return pd.DataFrame(table | {feature.name: feature.membership for feature in features})


def subpopulation_table(
    trial: Trial, chosen: Sequence[Feature], horizon: float, seed: int, landmark: Landmark | None = None
) -> pd.DataFrame:
    rows = []
    for treated, name in enumerate(trial.arm_names):
        arm = _Arm(trial, trial.treated == treated, horizon, np.random.default_rng([seed, treated, *b"cells"]))
        features = [feature for feature in chosen if treated or feature.kind == "global"]
        for pattern, parent, weights in _patterns(features, len(trial.treated)):
            fair = weights
            if landmark and any(feature.kind == "treatment" for feature in features):
                fair = landmark.fair_weights(parent, weights)
            rows.append(
                {"subpopulation": _name(name, pattern), "arm": name}
                | {feature.name: pattern.get(feature.name, 0) for feature in chosen}
                | arm.total("size", weights[arm.rows])
                | arm.total("events", weights[arm.rows] * arm.event)
                | arm.times(fair[arm.rows])
            )
    return pd.DataFrame(rows)


def subpopulation_panels(trial: Trial, chosen: Sequence[Feature]) -> tuple[Panel, ...]:
    patterns = _patterns([feature for feature in chosen if feature.kind == "global"], len(trial.treated))
    return tuple(arms_panel(trial, _name("", pattern), weights) for pattern, _, weights in patterns if pattern)


def _name(arm: str, pattern: dict[str, int]) -> str:
    return str(name_subpopulations([arm], {name: np.array([has]) for name, has in pattern.items()})[0])


def _patterns(features: Sequence[Feature], patients: int) -> Iterator[tuple[dict[str, int], np.ndarray, np.ndarray]]:
    """Each pattern, with the probabilities of its global part and of the whole."""
    for pattern in product((0, 1), repeat=len(features)):
        parts = {"global": np.ones(patients), "treatment": np.ones(patients)}
        for feature, has in zip(features, pattern, strict=True):
            parts[feature.kind] *= feature.membership if has else 1 - feature.membership
        names = {feature.name: has for feature, has in zip(features, pattern, strict=True)}
        yield names, parts["global"], parts["global"] * parts["treatment"]


class _Arm:
    """One arm's patients and their resamples, which all its subpopulations share."""

    def __init__(self, trial: Trial, rows: np.ndarray, horizon: float, rng: np.random.Generator) -> None:
        self.rows, self.horizon = rows, horizon
        self.time, self.event = trial.endpoint.time[rows], trial.endpoint.event[rows]
        size = len(self.time)
        self.counts = None
        if size <= LARGEST_RESAMPLED_ARM:
            self.counts = rng.multinomial(size, np.full(size, 1 / size), RESAMPLES).astype(float)

    def total(self, name: str, weights: np.ndarray) -> dict[str, float]:
        if self.counts is None:
            limits = wald(name, weights.sum(), weights.std() * np.sqrt(len(weights)))
            return {key: max(value, 0.0) for key, value in limits.items()}
        return named(name, weights.sum(), *_percentiles(self.counts @ weights))

    def times(self, weights: np.ndarray) -> dict[str, Any]:
        estimate = KaplanMeier(self.time, self.event, weights)
        no_mean, unknown = why_no_mean(estimate, self.horizon), np.full(3, np.nan)
        if no_mean == TOO_FEW:
            return named("mean_time", *unknown) | named("median_time", *unknown) | {"note": TOO_FEW}
        mean, median = self._with_intervals(estimate, weights)
        if no_mean:
            mean = unknown
        elif estimate.events[estimate.time < self.horizon].sum() < 1:
            mean[1:], no_mean = np.nan, "no event before the horizon, so the mean has no interval"
        note = notes(NOT_REACHED if np.isnan(median[0]) else "", no_mean)
        return named("mean_time", *mean) | named("median_time", *median) | {"note": note}

    def _with_intervals(self, estimate: KaplanMeier, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        mean, median = estimate.mean(self.horizon), estimate.median()
        if self.counts is None:
            limits = list(wald("mean", mean, estimate.mean_error(self.horizon)).values())
            return np.clip(limits, 0, self.horizon), np.array([median, *estimate.median_interval()])
        resampled = KaplanMeier(self.time, self.event, self.counts * weights)
        peopled = resampled.followed[:, 0]
        means, medians = resampled.mean(self.horizon)[peopled], resampled.median()[peopled]
        # Plain percentiles are too narrow in small groups, so they are widened (Hesterberg, 2015).
        patients = weights.sum() ** 2 / (weights @ weights)
        tail = ndtr(np.sqrt(patients / (patients - 1)) * stdtrit(patients - 1, 0.025))
        return np.array([mean, *_percentiles(means, tail)]), np.array([median, *_percentiles(medians, tail)])


def _percentiles(values: np.ndarray, tail: float = 0.025) -> np.ndarray:
    """NaN, for a median that is not reached, sorts last."""
    beyond = max(round(tail * len(values)), 1)
    return np.sort(values)[[beyond - 1, -beyond]]
