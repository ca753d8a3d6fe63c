"""Finds "baseline" columns that were not known before randomization.

Evidence is in nats: minus the log of the probability of the like in a true baseline column.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ctibp.data.audit import wording
from ctibp.data.audit.copies import (
    ARM_AGREEMENT,
    STATUS_AGREEMENT,
    TIME_AGREEMENT,
    VALUE_AGREEMENT,
    Original,
    find_copies,
)
from ctibp.data.audit.follow_up import Course, bounds_the_time, martingale_residuals
from ctibp.data.audit.imbalance import divided, imbalance_evidence
from ctibp.data.endpoints import Binary, Endpoint, TimeToEvent
from ctibp.data.types import Column, Measurements
from ctibp.stats.ranks import mid_ranks
from ctibp.text import quoted
from ctibp.work import chunks

_MOST_PATIENTS = 4000  # a leak is as plain in these as in all
_MOST_SUSPECTS = 300  # columns that are examined one by one
_CHANCE = 1e-3  # of refusing any column of a trial, by one test
# Fitting a hazard ratio to each level shortens the waits, so that a far smaller share of trials reaches this.
_NOMINAL_CHANCE_OF_A_WAIT = 0.02
_TIE, _TIE_IN_A_BLOCK = 3.3, 5.0  # standard errors, that bear out a name; EFS and AES are also genes
_SCREEN = 3.0  # standard errors, that make a suspect of a column among many


def find_leaks(
    measurements: Measurements, arms: np.ndarray, endpoints: Sequence[Endpoint], strata: np.ndarray | None = None
) -> dict[int, str]:
    """What each leaking baseline column does, by its index. `arms` and `strata` are codes from 0."""
    baseline = np.flatnonzero(measurements.at_baseline)
    measurements, strata = measurements.baseline(), np.zeros_like(arms) if strata is None else strata
    if len(arms) > _MOST_PATIENTS:
        rows = np.random.default_rng(0).permutation(len(arms))[:_MOST_PATIENTS]
        measurements, arms, strata = measurements.of_patients(rows), arms[rows], strata[rows]
        endpoints = [endpoint.of_patients(rows) for endpoint in endpoints]
    search = _LeakSearch(measurements, arms, strata, [endpoint for endpoint in endpoints if endpoint.known.any()])
    leaks = find_copies(measurements, list(search.originals()))
    for index, fault in (*search.by_codes(), *search.by_arm(), *search.by_follow_up(), *search.by_name()):
        leaks.setdefault(index, fault)
    return {int(baseline[index]): fault for index, fault in sorted(leaks.items())}


@dataclass(frozen=True)
class _LeakSearch:
    measurements: Measurements
    arms: np.ndarray
    strata: np.ndarray
    endpoints: list[Endpoint]

    @cached_property
    def contrasts(self) -> list[np.ndarray]:
        """Each arm against the others."""
        codes = np.unique(self.arms)
        return [self.arms == code for code in (codes if len(codes) > 2 else codes[1:])]

    def originals(self) -> Iterator[Original]:
        for inside in self.contrasts:
            yield Original("the arm", inside.astype(float), ARM_AGREEMENT, binary=True)
        for endpoint in self.endpoints:
            name = "the endpoint" if len(self.endpoints) == 1 else f"the endpoint {endpoint.name}"
            if isinstance(endpoint, TimeToEvent):
                time, event = endpoint.time, np.where(endpoint.known, endpoint.event, np.nan)
                yield Original(f"{name}'s time", time, TIME_AGREEMENT, binary=False)
                yield Original(f"{name}'s time of events", np.where(event == 1, time, np.nan), TIME_AGREEMENT, False)
                yield Original(f"{name}'s status", event, STATUS_AGREEMENT, binary=True)
            else:
                binary = isinstance(endpoint, Binary)
                yield Original(name, endpoint.values, STATUS_AGREEMENT if binary else VALUE_AGREEMENT, binary)

    def by_codes(self) -> Iterator[tuple[int, str]]:
        """A maintenance trial enrols responders to an earlier treatment, so its codes include no progression."""
        coded = set(filter(wording.are_response_codes, {column.levels for column in self.measurements.columns}))
        for index, column in enumerate(self.measurements.columns if coded else ()):
            is_suspect = column.levels in coded and not wording.said_to_precede(column.name)
            if is_suspect and (wording.include_progression(column.levels) or self._is_tied(index)):
                yield index, f"holds codes of a response to treatment ({quoted(column.levels, 5)})"

    def by_arm(self) -> Iterator[tuple[int, str]]:
        """If even age or sex differs, the arms were not wholly randomized, and only patients alike in it compare."""
        evidence, strata = self._imbalances(self.strata), self.strata
        names = self.measurements.names
        uneven = [i for i, nats in evidence.items() if nats > -np.log(_CHANCE) and wording.is_unalterable(names[i])]
        for index in uneven:
            strata = divided(strata, self._values(index))
        for index, nats in (self._imbalances(strata) if uneven else evidence).items():
            if nats > self._needed(_CHANCE, len(self.contrasts)) and index not in uneven:
                yield index, "differs between the arms more than randomization allows"

    def _imbalances(self, strata: np.ndarray) -> dict[int, float]:
        evidence: dict[int, float] = {}
        for inside, ties in zip(self.contrasts, self._ties, strict=False):
            for index in self._suspects(ties):
                levels = _nominal(self.measurements.columns[index])
                nats = imbalance_evidence(self._values(index), levels, inside, strata)
                evidence[index] = max(nats, evidence.get(index, 0))
        return evidence

    def by_follow_up(self) -> Iterator[tuple[int, str]]:
        for endpoint, ties in zip(self.endpoints, self._ties[len(self.contrasts) :], strict=True):
            if isinstance(endpoint, TimeToEvent):
                for index in self._suspects(ties):
                    if fault := self._course_fault(index, endpoint):
                        yield index, fault

    def _course_fault(self, index: int, endpoint: TimeToEvent) -> str:
        values, time, event = self._values(index)[endpoint.known], *_known_times(endpoint)
        course = Course.of(values, time, event, nominal=bool(_nominal(self.measurements.columns[index])))
        wait = self._needed(_NOMINAL_CHANCE_OF_A_WAIT, len(self.endpoints))
        if course.tells_a_landmark():
            return f"tells who had an early {endpoint.name} event, as no baseline marker can"
        if course.guarantee_evidence() > wait:
            return f"has values that patients reach only by living long without an event of {endpoint.name}"
        if course.certainty_evidence() > self._needed(_CHANCE, len(self.endpoints)):
            return f"has a value that patients reach only after an event of {endpoint.name}"
        if bounds_the_time(values, time):
            return f"is never shorter, or never longer, than the {endpoint.name} time, as another outcome would be"
        gaps = Course.of(np.isnan(values).astype(float), time, event, nominal=True)
        if len(gaps.events) > 1 and (gaps.tells_a_landmark() or gaps.guarantee_evidence() > wait):
            return f"was measured, or not, according to how long patients lived without an event of {endpoint.name}"
        return ""

    def by_name(self) -> Iterator[tuple[int, str]]:
        for index in self._suspects(self._ties.max(axis=0, initial=0)):
            if wording.named_like_an_outcome(self.measurements.columns[index].name) and self._is_tied(index):
                followed = "the arm or an outcome" if self.contrasts else "an outcome"
                yield index, f"is named like a result of treatment, and follows {followed}"

    @cached_property
    def _scores(self) -> np.ndarray:
        """(contrasts + endpoints, patients)"""
        return np.array([*self.contrasts, *map(_score, self.endpoints)], float).reshape(-1, len(self.arms))

    @cached_property
    def _ties(self) -> np.ndarray:
        """(contrasts + endpoints, columns) how closely each column follows each score, or that endpoint's times."""
        values, scores = self.measurements.values, self._scores
        timed = [row for row, each in enumerate(self.endpoints, len(self.contrasts)) if isinstance(each, TimeToEvent)]
        times = [mid_ranks(each.time) for each in self.endpoints if isinstance(each, TimeToEvent)]
        ties = np.zeros((len(scores) + len(times), values.shape[1]))
        for chunk in chunks(values.shape[1], len(values)):
            ties[:, chunk] = _standardised(values[:, chunk], np.vstack([scores, *times]))
        ties[timed] = np.maximum(ties[timed], ties[len(scores) :])
        return ties[: len(scores)]

    def _is_tied(self, index: int) -> bool:
        values, levels = self._values(index), _nominal(self.measurements.columns[index])
        views = np.column_stack([values == level for level in range(levels)] or [mid_ranks(values)])
        views = np.where(np.isnan(values)[:, None], np.nan, views)
        needed = _TIE_IN_A_BLOCK if self.measurements.columns[index].block else _TIE
        return bool(_standardised(views, self._scores).max(initial=0) > needed)

    def _suspects(self, ties: np.ndarray) -> list[int]:
        """Every column of a narrow table. Of a wide one, those named singly and those with the closest ties."""
        columns = self.measurements.columns
        if len(columns) <= _MOST_SUSPECTS:
            return list(range(len(columns)))
        ties = ties + [_SCREEN * (not column.block) for column in columns]
        strongest = np.argsort(-ties, kind="stable")[:_MOST_SUSPECTS]
        return strongest[ties[strongest] >= _SCREEN].tolist()

    def _values(self, index: int) -> np.ndarray:
        return self.measurements.values[:, index]

    def _needed(self, chance: float, targets: int) -> float:
        """Bonferroni's bar, and no lower for a few columns than for twenty."""
        return float(np.log(max(len(self.measurements.columns) * targets, 20) / chance))


def _nominal(column: Column) -> int:
    return len(column.levels) if column.type == "categorical" else 0


def _known_times(endpoint: TimeToEvent) -> tuple[np.ndarray, np.ndarray]:
    return endpoint.time[endpoint.known], endpoint.event[endpoint.known]


def _score(endpoint: Endpoint) -> np.ndarray:
    score = np.full(len(endpoint.known), np.nan)
    if isinstance(endpoint, TimeToEvent):
        score[endpoint.known] = martingale_residuals(*_known_times(endpoint))
    else:
        score[endpoint.known] = mid_ranks(endpoint.values[endpoint.known])
    return score


def _standardised(values: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """(scores, columns) the size of each correlation among the patients who have both, in standard errors."""
    has_x, has_y = ~np.isnan(values) * 1.0, ~np.isnan(scores) * 1.0
    x = np.nan_to_num(values - np.fmax.reduce(values, axis=0), copy=False)  # so that a constant is exactly zero
    y = np.nan_to_num(scores)
    counts, sum_x, sum_y = np.maximum(has_y @ has_x, 1), has_y @ x, y @ has_x
    spread_x = has_y @ x**2 - sum_x**2 / counts
    spread_y = y**2 @ has_x - sum_y**2 / counts
    return np.abs(y @ x - sum_x * sum_y / counts) * np.sqrt(counts / np.maximum(spread_x * spread_y, 1e-12))
